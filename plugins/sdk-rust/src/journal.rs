//! The host's journal of what has been created outside the cluster.

use crate::{
    duration::Duration,
    error::{Cause, Error, Result},
};

/// What the journal holds about one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalEntry {
    /// A random UUID, which stands for this create in every attempt at it.
    pub token: String,
    /// None while the entry is pending: the resource may or may not exist.
    pub id: Option<String>,
    /// The time since it was begun.
    pub age: Duration,
    /// The time since the last attempt, or since the id was stored.
    pub idle: Duration,
}

/// One request that changes an entry.
pub enum Edit<'a> {
    Renew,
    Settle(&'a str),
    Cancel,
    Forget,
}

/// The journal's part of the host.
pub trait JournalHost {
    fn recall(&self, key: &str) -> Result<Option<JournalEntry>>;
    fn keys(&self) -> Result<Vec<String>>;
    fn begin(&self, key: &str) -> Result<String>;
    fn edit(&self, key: &str, edit: Edit) -> Result;
    fn doubt(&self, key: &str) -> Error;
}

/// The single steps that [`Outside`](crate::Outside) is made of, for a service that it does not fit.
///
/// The journal is stored on the parent, and needs a [`finalize`](crate::Declaration::finalize) that empties it.
#[derive(Clone, Copy)]
pub struct Journal<'a>(pub(crate) &'a dyn JournalHost);

impl Journal<'_> {
    /// The entry under this key, if any.
    pub fn recall(self, key: &str) -> Result<Option<JournalEntry>> {
        self.0.recall(key).map_err(with_reason)
    }

    /// The key of every entry, sorted.
    pub fn keys(self) -> Result<Vec<String>> {
        self.0.keys().map_err(with_reason)
    }

    /// Stores a pending entry and returns its token. Send the create only after that.
    pub fn begin(self, key: &str) -> Result<String> {
        self.0.begin(key)
    }

    /// Stores that another attempt at a pending create is about to be sent.
    pub fn renew(self, key: &str) -> Result {
        self.0.edit(key, Edit::Renew)
    }

    /// Stores the id. With no entry, this imports a resource that exists.
    pub fn settle(self, key: &str, id: &str) -> Result {
        self.0.edit(key, Edit::Settle(id))
    }

    /// For a create that failed: removes an entry that this pass began, if the host knows that no request since then has
    /// had an effect.
    pub fn cancel(self, key: &str) -> Result {
        self.0.edit(key, Edit::Cancel)
    }

    /// Removes the entry of a resource that is known not to exist, or that is to be left behind.
    pub fn forget(self, key: &str) -> Result {
        self.0.edit(key, Edit::Forget)
    }

    /// Says that only a person can tell what became of a pending create, and gives the error to return.
    pub fn doubt(self, key: &str) -> Error {
        with_reason(self.0.doubt(key))
    }
}

/// The plugin's own condition then has the same reason as the host's.
fn with_reason(error: Error) -> Error {
    match error.cause() {
        Cause::Other(name) if name == "in-doubt" => Error::refuse("CreateUnconfirmed", error.message()),
        _ => error,
    }
}
