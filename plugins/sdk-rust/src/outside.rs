//! One resource outside the cluster whose id the service assigns.

use crate::{
    duration::Duration,
    error::{Cause, Error, Result},
    journal::{Journal, JournalEntry},
};

type Create<'a> = Box<dyn Fn(&str) -> Result<String> + 'a>;
type Search<'a> = Box<dyn Fn(&str) -> Result<Option<String>> + 'a>;

/// A resource outside the cluster, which is created at most once and deleted with its parent, whatever crashes.
///
/// Make it with [`Context::outside`](crate::Context::outside), in a function that `desire` and `finalize` share. If the
/// answer to a create is lost, the next pass recovers by [`idempotent_for`](Self::idempotent_for) or
/// [`search`](Self::search). With neither, the parent says `CreateUnconfirmed` until a person runs `windlass resolve`.
#[must_use]
pub struct Outside<'a> {
    journal: Journal<'a>,
    key: String,
    create: Create<'a>,
    search: Option<Search<'a>>,
    idempotent_for: Duration,
    grace: Duration,
}

impl<'a> Outside<'a> {
    pub(crate) fn new(journal: Journal<'a>, key: String, create: Create<'a>) -> Self {
        Self { journal, key, create, search: None, idempotent_for: Duration::default(), grace: Duration::seconds(30) }
    }

    /// The create sends its token as an idempotency key, which the service remembers for this long. Within that time a
    /// lost create is sent again, by `finalize` too, which needs the id.
    pub fn idempotent_for(self, time: Duration) -> Self {
        Self { idempotent_for: time, ..self }
    }

    /// The create stores its token in the resource, and this function finds the id by the token.
    pub fn search(self, search: impl Fn(&str) -> Result<Option<String>> + 'a) -> Self {
        Self { search: Some(Box::new(search)), ..self }
    }

    /// How long the service may take to show a resource, counted from when its create is sent. Until then "not found"
    /// means wait. The default is 30 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The resource's id, after creating it if need be.
    pub fn id(&self) -> Result<String> {
        match self.journal.recall(&self.key)? {
            Some(JournalEntry { id: Some(id), .. }) => Ok(id),
            Some(pending) => self.recover(&pending)?.map_or_else(|| self.create_again(&pending), Ok),
            None => self.create(),
        }
    }

    /// As [`id`](Self::id), with what `read` makes of the resource. `read` gives none if the service says that there is
    /// no such id, and the resource is then created anew.
    pub fn ensure<T>(&self, read: impl Fn(&str) -> Result<Option<T>>) -> Result<(String, T)> {
        let id = self.id()?;
        if let Some(found) = read(&id)? {
            return Ok((id, found));
        }
        self.forget_missing()?;
        let id = self.create()?;
        read(&id)?.map(|found| (id, found)).ok_or_else(|| self.not_shown_yet())
    }

    /// Deletes the resource if there is one. `delete` gives true once it is deleted, and false if there is no such id.
    pub fn delete(&self, delete: impl FnOnce(&str) -> Result<bool>) -> Result {
        let id = match self.journal.recall(&self.key)? {
            Some(JournalEntry { id: Some(id), .. }) => Some(id),
            Some(pending) => self.recover(&pending)?,
            None => return Ok(()),
        };
        match id {
            Some(id) if !delete(&id)? => self.forget_missing(),
            _ => self.journal.forget(&self.key),
        }
    }

    fn create(&self) -> Result<String> {
        let token = self.journal.begin(&self.key)?;
        match (self.create)(&token) {
            Ok(id) => self.settle(id),
            Err(error) => self.journal.cancel(&self.key).and(Err(error)),
        }
    }

    /// A refusal of this attempt says nothing about the earlier one, so the entry stays.
    fn create_again(&self, pending: &JournalEntry) -> Result<String> {
        self.journal.renew(&self.key)?;
        self.settle((self.create)(&pending.token)?)
    }

    /// The id that a pending create led to, or none if it surely led to nothing.
    fn recover(&self, pending: &JournalEntry) -> Result<Option<String>> {
        let may_repeat = pending.age < self.idempotent_for;
        if let Some(search) = &self.search {
            match search(&pending.token)? {
                Some(id) => return self.settle(id).map(Some),
                None if pending.idle >= self.grace => return Ok(None),
                None if !may_repeat => return Err(self.not_shown_yet()),
                None => {}
            }
        }
        if may_repeat { self.create_again(pending).map(Some) } else { Err(self.journal.doubt(&self.key)) }
    }

    fn settle(&self, id: String) -> Result<String> {
        self.journal.settle(&self.key, &id).map(|()| id)
    }

    fn forget_missing(&self) -> Result {
        match self.journal.recall(&self.key)? {
            Some(entry) if entry.idle < self.grace => Err(self.not_shown_yet()),
            _ => self.journal.forget(&self.key),
        }
    }

    fn not_shown_yet(&self) -> Error {
        let message = format!("the service does not show {:?}, and may take {} to do so", self.key, self.grace);
        Error::new(Cause::Unavailable, message)
    }
}
