//! The journal as a plugin uses it, for what it creates outside the cluster.
//!
//! Guarantee: `begin` and `renew` return only once they are stored under a resourceVersion precondition, so a stale cache,
//! a former leader or a refused write means no create. A crash after that leaves a pending entry, which never reads as
//! "nothing exists". Assumed: the plugin sends a create only after one of the two, and nobody removes the annotation.

use std::time::Instant;

use async_trait::async_trait;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::JournalEntry,
    },
    journal::{self, Journal, Resource, check_id, check_key},
    object::Object,
    plugin::limits::{JOURNAL_LEAD, JOURNAL_WRITES},
    status::error::Stale,
};
use windlass_sandbox::JournalImports;

use super::{
    error::{StepError, StepResult},
    parent::Pass,
};

impl Pass {
    /// Counts a request that may have changed something, which keeps `cancel` from removing an entry.
    pub(crate) fn note_effect(&self) {
        self.journal.lock().effects += 1;
    }

    /// Comes before a request with side effects. A late create could land after a search has given it up.
    pub(crate) fn check_not_late(&self) -> Result<(), Error> {
        if self.journal.lock().stamped.take().is_none_or(|stamped| stamped.elapsed() <= JOURNAL_LEAD) {
            return Ok(());
        }
        let message = format!("the journal's entry for this request is more than {JOURNAL_LEAD:?} old");
        Err(journal::not_sent(Error::new(Cause::Unavailable, message)))
    }

    fn told(&self, error: StepError) -> Error {
        match error {
            StepError::Api(error) => self.note_doubt(Error::new(error.cause, self.context.mask(&error.message))),
            StepError::Stale(stale) => {
                self.journal.lock().stale = Some(stale);
                Error::new(Cause::Conflict, "the parent has changed since this pass began")
            }
        }
    }

    fn count_write(&self) -> Result<(), Error> {
        let mut notes = self.journal.lock();
        notes.writes += 1;
        if notes.writes <= JOURNAL_WRITES {
            return Ok(());
        }
        let message = format!("one pass may write the journal {JOURNAL_WRITES} times; leave the rest to the next");
        Err(Error::new(Cause::TooLarge, message))
    }

    /// A new entry needs a `finalize` that is still to come.
    fn check_may_add(&self) -> Result<(), Error> {
        let controller = self.context.controller();
        if !controller.finalize {
            let message = "nothing would delete what the journal stands for; give the controller a `finalize`";
            return Err(Error::new(Cause::NotDeclared, message));
        }
        if self.parent.object.terminating || !controller.selects(&self.parent.object) {
            return Err(Error::new(Cause::Conflict, "nothing is created for a parent that is being cleaned up"));
        }
        Ok(())
    }

    fn new_resource(&self, key: &str, id: Option<String>) -> Resource {
        let seed = self.options.environment.random_seed.map(|seed| format!("{seed} {key}"));
        Resource::new(journal::token(seed), id, self.now())
    }

    async fn resource(&self, key: &str) -> Result<Option<Resource>, Error> {
        check_key(key)?;
        let journal = self.read_journal()?;
        let resource = match journal.resources.get(key) {
            None => None,
            Some(entry) => match journal.resource(&self.signer(false).await?, key) {
                Ok(resource) => {
                    // The key that signed it is back.
                    if entry.in_doubt && entry.unverified().id.is_some() {
                        self.flag(key, entry.unverified(), false).await?;
                    }
                    resource.cloned()
                }
                Err(unsigned) => {
                    self.flag(key, entry.unverified(), true).await?;
                    return Err(self.note_doubt(unsigned));
                }
            },
        };
        self.journal.lock().seen.insert(key.into(), resource.clone());
        Ok(resource)
    }

    /// What the plugin takes the entry to be.
    async fn seen(&self, key: &str) -> Result<Option<Resource>, Error> {
        let seen = self.journal.lock().seen.get(key).cloned();
        match seen {
            Some(seen) => Ok(seen),
            None => self.resource(key).await,
        }
    }

    async fn pending(&self, key: &str) -> Result<Resource, Error> {
        let pending = self.seen(key).await?.filter(|resource| resource.id.is_none());
        pending.ok_or_else(|| Error::invalid(format!("the journal has no pending entry {key:?}; call `begin` first")))
    }

    /// Lets `windlass status` find the entry, even on a kind that has no conditions.
    async fn flag(&self, key: &str, seen: &Resource, in_doubt: bool) -> Result<(), Error> {
        let edit = |journal: &mut Journal, _: &Object| -> StepResult<()> {
            let entry = journal.resources.get_mut(key).filter(|entry| entry.unverified() == seen);
            entry.ok_or(Stale::Parent)?.in_doubt = in_doubt;
            Ok(())
        };
        self.edit_journal(None, edit).await.map_err(|error| self.told(error))
    }

    /// Changes an entry, provided that it is still as the plugin saw it.
    async fn swap(&self, key: &str, old: Option<&Resource>, new: Option<Resource>) -> Result<(), Error> {
        self.count_write()?;
        self.journal.lock().stamped = new.as_ref().filter(|new| new.id.is_none()).map(|_| Instant::now());
        let signer = self.signer(new.is_some()).await?;
        let edit = |journal: &mut Journal, parent: &Object| -> StepResult<()> {
            if journal.resource(&signer, key)? != old || (old.is_none() && parent.terminating) {
                return Err(Stale::Parent.into());
            }
            match &new {
                Some(new) => journal.put_resource(&signer, key, new.clone()),
                None => _ = journal.resources.remove(key),
            }
            if old.is_none() {
                journal.check_size()?;
            }
            Ok(())
        };
        self.edit_journal(new.is_some().then_some(key), edit).await.map_err(|error| self.told(error))?;
        self.journal.lock().seen.insert(key.into(), new);
        Ok(())
    }
}

#[async_trait]
impl JournalImports for Pass {
    async fn recall(&self, key: &str) -> Result<Option<JournalEntry>, Error> {
        Ok(self.resource(key).await?.map(|resource| resource.entry(self.now())))
    }

    fn keys(&self) -> Result<Vec<String>, Error> {
        Ok(self.read_journal()?.resources.into_keys().collect())
    }

    async fn begin(&self, key: &str) -> Result<String, Error> {
        self.check_may_add()?;
        if self.seen(key).await?.is_some() {
            return Err(Error::new(Cause::Conflict, format!("the journal has an entry {key:?} already; recall it")));
        }
        let resource = self.new_resource(key, None);
        self.swap(key, None, Some(resource.clone())).await?;
        let mut notes = self.journal.lock();
        let effects = notes.effects;
        notes.begun.insert(key.into(), effects);
        Ok(resource.token)
    }

    async fn renew(&self, key: &str) -> Result<(), Error> {
        let pending = self.pending(key).await?;
        self.swap(key, Some(&pending), Some(Resource { changed: self.now(), ..pending.clone() })).await
    }

    async fn settle(&self, key: &str, id: &str) -> Result<(), Error> {
        check_id(id)?;
        let id = Some(id.to_owned());
        let settled = match self.seen(key).await? {
            Some(stored) if stored.id == id => return Ok(()),
            Some(Resource { id: Some(_), .. }) => {
                return Err(Error::new(Cause::Conflict, format!("the entry {key:?} has another id; forget it first")));
            }
            Some(pending) => Resource { id, changed: self.now(), ..pending },
            None => {
                self.check_may_add()?;
                return self.swap(key, None, Some(self.new_resource(key, id))).await;
            }
        };
        // Before the write, since the call is dropped if the pass runs out of time.
        self.journal.lock().unsettled.insert(key.into(), settled.clone());
        self.store_id(key, &settled).await.map_err(|error| self.told(error))?;
        let mut notes = self.journal.lock();
        notes.unsettled.remove(key);
        notes.seen.insert(key.into(), Some(settled));
        Ok(())
    }

    async fn cancel(&self, key: &str) -> Result<(), Error> {
        let had_no_effect = {
            let notes = self.journal.lock();
            notes.begun.get(key) == Some(&notes.effects)
        };
        match self.seen(key).await? {
            Some(pending) if had_no_effect && pending.id.is_none() => self.swap(key, Some(&pending), None).await,
            _ => Ok(()),
        }
    }

    async fn forget(&self, key: &str) -> Result<(), Error> {
        match self.seen(key).await? {
            Some(seen) => self.swap(key, Some(&seen), None).await,
            None => Ok(()),
        }
    }

    async fn doubt(&self, key: &str) -> Error {
        let flagged = async {
            self.flag(key, &self.pending(key).await?, true).await?;
            Ok(self.note_doubt(self.read_journal()?.unconfirmed(key)))
        };
        flagged.await.unwrap_or_else(|error: Error| error)
    }
}
