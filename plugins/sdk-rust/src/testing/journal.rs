//! The journal in memory. It lasts from pass to pass, and every parent of the cluster shares it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use k8s_openapi::jiff::Timestamp;

use super::reads::View;
use crate::{
    duration::Duration,
    error::{Cause, Error, Result},
    host::Host,
    http::{Request, Response},
    journal::{Edit, JournalEntry, JournalHost},
};

struct Stored {
    token: String,
    id: Option<String>,
    begun: Timestamp,
    changed: Timestamp,
    /// `effects` when it was begun.
    effects: usize,
}

#[derive(Default)]
pub struct Entries {
    stored: RefCell<BTreeMap<String, Stored>>,
    /// How many requests may have changed something.
    effects: Cell<usize>,
}

impl Entries {
    pub fn note_call(&self, request: &Request, answer: &Result<Response>) {
        let is_free = request.side_effect_free.unwrap_or(["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str()));
        let is_refused = match answer {
            Ok(response) => (400..500).contains(&response.status) && !matches!(response.status, 408 | 409 | 499),
            Err(error) => matches!(error.cause(), Cause::NotDeclared | Cause::Invalid),
        };
        self.effects.set(self.effects.get() + usize::from(!is_free && !is_refused));
    }
}

impl JournalHost for View<'_> {
    fn recall(&self, key: &str) -> Result<Option<JournalEntry>> {
        let since = |then| Duration::millis(self.now().duration_since(then).as_millis().try_into().unwrap_or(0));
        Ok(self.store.journal.stored.borrow().get(key).map(|stored| JournalEntry {
            token: stored.token.clone(),
            id: stored.id.clone(),
            age: since(stored.begun),
            idle: since(stored.changed),
        }))
    }

    fn keys(&self) -> Result<Vec<String>> {
        Ok(self.store.journal.stored.borrow().keys().cloned().collect())
    }

    fn begin(&self, key: &str) -> Result<String> {
        if self.recall(key)?.is_some() {
            return Err(Error::new(Cause::Conflict, format!("the journal has an entry {key:?} already")));
        }
        let Entries { stored, effects } = &self.store.journal;
        let token = format!("token-{}", self.random_bytes(1)[0]);
        let now = self.now();
        let entry = Stored { token: token.clone(), id: None, begun: now, changed: now, effects: effects.get() };
        stored.borrow_mut().insert(key.into(), entry);
        Ok(token)
    }

    fn edit(&self, key: &str, edit: Edit) -> Result {
        if matches!(edit, Edit::Settle(_)) && self.recall(key)?.is_none() {
            self.begin(key)?;
        }
        let Entries { stored, effects } = &self.store.journal;
        let mut stored = stored.borrow_mut();
        let Some(entry) = stored.get_mut(key) else { return Ok(()) };
        match edit {
            Edit::Renew => entry.changed = self.now(),
            Edit::Settle(id) => (entry.id, entry.changed) = (Some(id.into()), self.now()),
            Edit::Cancel if entry.id.is_some() || entry.effects != effects.get() => {}
            Edit::Cancel | Edit::Forget => _ = stored.remove(key),
        }
        Ok(())
    }

    fn doubt(&self, key: &str) -> Error {
        Error::new(Cause::Other("in-doubt".into()), format!("the create of {key:?} is in doubt"))
    }
}
