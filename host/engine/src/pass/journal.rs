//! Reads and writes the journal on the parent, and keeps what the pass has learnt about it.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use windlass_core::{
    abi::error::{Cause, Error},
    children::op::Op,
    journal::{Journal, Resource, Signer, is_in_doubt},
    object::Object,
    status::{
        conclude::Attempt,
        error::{Reason, Stale},
    },
    text::some_of,
};

use super::{
    error::{StepError, StepResult},
    parent::Pass,
};

const NO_DEPLOYMENT: &str = "a Deployment cannot hold one, since a rollback brings back its old annotations; the \
                             journal, once and restore need a parent of another kind";

#[derive(Default)]
pub(super) struct Notes {
    signer: Option<Signer>,
    /// Each entry as the plugin was last shown it, or last stored it.
    pub seen: BTreeMap<String, Option<Resource>>,
    /// The keys that this pass began, each with `effects` at that time.
    pub begun: BTreeMap<String, usize>,
    /// How many requests may have changed something.
    pub effects: usize,
    pub writes: usize,
    /// When the entry of the next create got its time.
    pub stamped: Option<Instant>,
    /// Entries with an id that is not known to be stored.
    pub unsettled: BTreeMap<String, Resource>,
    /// Set if the plugin worked from an entry that has changed.
    pub stale: Option<Stale>,
    doubts: Vec<String>,
}

impl Pass {
    fn journal_on(&self, parent: &Object) -> Result<Journal, Error> {
        let owner = &self.context.owner;
        Journal::read(&owner.journal_annotation(), &owner.parent, parent).map_err(|error| self.note_doubt(error))
    }

    /// After this pass's own writes and live reads.
    pub(super) fn read_journal(&self) -> Result<Journal, Error> {
        self.journal_on(&self.parent.latest())
    }

    pub(super) async fn signer(&self, to_sign: bool) -> Result<Signer, Error> {
        if let Some(signer) = self.journal.lock().signer.clone() {
            return Ok(signer);
        }
        let signer = self.context.reader.journal_signer(to_sign).await?;
        if !matches!(signer, Signer::NoKey) {
            self.journal.lock().signer = Some(signer.clone());
        }
        Ok(signer)
    }

    /// Stores what `edit` makes of the latest journal, under a precondition. After a conflict it edits the newer one.
    pub(super) async fn edit_journal(
        &self,
        begins: Option<&str>,
        edit: impl Fn(&mut Journal, &Object) -> StepResult<()>,
    ) -> StepResult<()> {
        let mut refusal = None;
        let op = |parent: &Object| {
            let edited = || -> StepResult<_> {
                let before = self.journal_on(parent)?;
                let mut after = before.clone();
                edit(&mut after, parent)?;
                if !after.is_empty() && self.context.controller().parent.is("apps", "Deployment") {
                    return Err(Error::invalid(NO_DEPLOYMENT).into());
                }
                let begins = begins.map(str::to_owned);
                Ok((after != before).then(|| Op::Journal { patch: after.patch(parent), begins }))
            };
            edited().unwrap_or_else(|error| {
                refusal = Some(error);
                None
            })
        };
        self.parent.write(op).await.map_err(|error| error.about("cannot write the journal"))?;
        refusal.map_or(Ok(()), Err)
    }

    /// Stores an id even on a parent that keeps changing, since only this process knows it.
    pub(super) async fn store_id(&self, key: &str, settled: &Resource) -> StepResult<()> {
        let signer = self.signer(true).await?;
        let edit = |journal: &mut Journal, _: &Object| -> StepResult<()> {
            match journal.resource(&signer, key)? {
                Some(stored) if stored.id == settled.id => {}
                Some(stored) if stored.id.is_some() || stored.token != settled.token => {
                    return Err(Error::new(Cause::Conflict, format!("the journal's entry {key:?} is another's")).into());
                }
                _ => journal.put_resource(&signer, key, settled.clone()),
            }
            Ok(())
        };
        match self.edit_journal(None, edit).await {
            Err(StepError::Stale(Stale::Retries)) => {
                let (mut journal, parent): (_, Arc<Object>) = (self.read_journal()?, self.parent.latest());
                edit(&mut journal, &parent)?;
                let op = Op::Journal { patch: journal.forced_patch(&parent), begins: None };
                self.parent.write(|_| Some(op.clone())).await.map(drop)
            }
            written => written,
        }
    }

    /// Comes before the plugin runs again, which would otherwise find these entries pending.
    pub(super) async fn store_unsettled(&self, unsettled: &mut BTreeMap<String, Resource>) -> Result<(), Attempt> {
        for (key, settled) in unsettled.clone() {
            match self.store_id(&key, &settled).await {
                Ok(()) => {}
                // A person has settled the entry in another way. The id is in the log.
                Err(StepError::Api(error)) if error.cause == Cause::Conflict => {}
                Err(error) => return Err(error.into_attempt(Reason::JournalNotWritten)),
            }
            unsettled.remove(&key);
        }
        Ok(())
    }

    /// The host reports a doubt itself, whatever the plugin makes of the error.
    pub(super) fn note_doubt(&self, error: Error) -> Error {
        let doubts = &mut self.journal.lock().doubts;
        if is_in_doubt(&error) && !doubts.contains(&error.message) {
            doubts.push(error.message.clone());
        }
        error
    }

    /// Adds what the plugin may have kept to itself, and hands over the ids that are still to be stored.
    pub(super) fn report_journal(&self, attempt: &mut Attempt, unsettled: &mut BTreeMap<String, Resource>) {
        let mut notes = self.journal.lock();
        attempt.stale = attempt.stale.or(notes.stale);
        if !notes.doubts.is_empty() {
            attempt.error = Some(Reason::CreateUnconfirmed.because(some_of(&notes.doubts, 3)));
        }
        for (key, settled) in std::mem::take(&mut notes.unsettled) {
            let message = format!("the id of {key:?} is not stored yet");
            attempt.error.get_or_insert(Reason::JournalNotWritten.because(message));
            let id = self.context.mask(settled.id.as_deref().unwrap_or_default());
            tracing::error!(key = self.context.mask(&key), id, "an outside resource exists and its id is not stored");
            unsettled.insert(key, settled);
        }
    }

    /// An error while the journal stands for something outside the cluster, which the finalizer is there for.
    pub(super) fn check_nothing_outside(&self) -> Result<(), Error> {
        let journal = self.read_journal()?;
        let Some(key) = journal.resources.keys().next() else { return Ok(()) };
        Err(Error::invalid(format!(
            "the plugin has not cleaned up {key:?}, which is still in the journal; to leave it behind, run \
             `{} --forget --force`",
            journal.resolve_command(key)
        )))
    }
}
