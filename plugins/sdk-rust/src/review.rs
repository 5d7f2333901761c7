//! What an admission hook is asked, and what it answers.

use std::{cell::RefCell, fmt, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    error::Result,
    json::{decode_own, parse},
};

/// A sort of write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// One reason for which a write is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// A path such as `spec.replicas`, or empty if it is about the whole object.
    pub field: String,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.field, self.message)
    }
}

/// A write, before it has types.
#[derive(Clone)]
pub struct Write {
    pub operation: Operation,
    pub object: Value,
    /// As text, because few hooks look at it.
    pub old_object: Option<String>,
    pub user: String,
    pub groups: Vec<String>,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Verdict {
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// The object as the types hold it, before and after.
    pub change: Option<(Value, Value)>,
}

/// A write of a `K` that the API server is about to make. It is admitted unless the hook [refuses](Self::refuse) it.
pub struct Review<K> {
    write: Write,
    verdict: RefCell<Verdict>,
    kind: PhantomData<K>,
}

impl<K> Review<K> {
    pub(crate) fn new(write: Write) -> Self {
        Self { write, verdict: RefCell::default(), kind: PhantomData }
    }

    /// Refuses the write. `field` is a path such as `spec.replicas`, or empty. Each call adds a reason, so that the user
    /// learns of every mistake at once.
    pub fn refuse(&self, field: impl Into<String>, message: impl Into<String>) {
        self.verdict.borrow_mut().refusals.push(Refusal { field: field.into(), message: message.into() });
    }

    /// Shows this to whoever made the request, whether or not the write is admitted.
    pub fn warn(&self, message: impl Into<String>) {
        self.verdict.borrow_mut().warnings.push(message.into());
    }

    /// What is done to the object.
    pub fn operation(&self) -> Operation {
        self.write.operation
    }

    /// For an update: the object as it is stored. It is decoded only now, so a hook that does not ask lets an update
    /// mend an object that no longer fits the type.
    pub fn old(&self) -> Result<Option<K>>
    where
        K: DeserializeOwned,
    {
        let decode = |text: &String| decode_own(parse(text.as_bytes())?);
        self.write.old_object.as_ref().map(decode).transpose().map_err(|error| error.about("the stored object"))
    }

    /// Who asks for the write.
    pub fn user(&self) -> &str {
        &self.write.user
    }

    /// The user's groups.
    pub fn groups(&self) -> &[String] {
        &self.write.groups
    }

    /// Whether nothing will be stored.
    pub fn is_dry_run(&self) -> bool {
        self.write.dry_run
    }

    /// A refusal stands even if the hook fails later, or else a failure policy of `Ignore` would admit the write.
    pub(crate) fn conclude(self, change: Result<Option<(Value, Value)>>) -> Result<Verdict> {
        let verdict = self.verdict.into_inner();
        if verdict.refusals.is_empty() { Ok(Verdict { change: change?, ..verdict }) } else { Ok(verdict) }
    }
}
