//! Creates a child once for a token. The journal has the intent before the create and the fact after it, so a crash in
//! between never leads to a second run: the child shows that there was a first, or else the parent says that it is in doubt.

use std::{sync::Arc, time::Instant};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::State,
    },
    children::{
        decide::{Action, DeleteReason, decide},
        desired::{Desired, DesiredChild},
        result::ChildResult,
    },
    journal::{Journal, Run, RunStep},
    object::{Object, write::ApiError},
    status::error::Stale,
};

use super::{
    delete::delete,
    error::{StepResult, unless_stale},
    parent::Pass,
    replace::create,
    state::WriteNote,
    update::correct_metadata,
    write::ChildWrite,
};
use crate::client::Lookup;

pub(super) async fn create_once(pass: &Pass, child: &DesiredChild, token: &str) -> StepResult<ChildWrite> {
    let context = &pass.context;
    let key = Run::key(&child.mark.key);
    if Run::next(pass.read_journal()?.runs.get(&key), token, false) == RunStep::Nothing {
        let cached = context.reader.get(&child.kind, child.key(), Lookup::Child).await?.object();
        return has_run(pass, child, cached).await;
    }
    pass.parent.confirm_alive().await?;
    let stored = pass.read_journal()?.runs.remove(&key);
    let live = context.fetch(&child.kind, child.key(), None).await?;
    let failed = |error: Error| Ok(ChildResult::new(State::Failed(error.about(child.id())), None).into());
    let begun = Run { token: token.into(), begun: pass.now(), done: false, in_doubt: false };
    match (Run::next(stored.as_ref(), token, live.is_some()), live) {
        (RunStep::Nothing, live) => return has_run(pass, child, live).await,
        (_, Some(live)) if !context.owns(child.id(), &live) => {
            let message = "conflict: it exists and is not owned by this parent; delete it, or use another name";
            return failed(Error::new(Cause::Conflict, message));
        }
        (RunStep::Record, live) => {
            swap(pass, &key, stored.as_ref(), Some(Run { done: true, ..begun })).await?;
            return has_run(pass, child, live).await;
        }
        (RunStep::Doubt, _) => {
            swap(pass, &key, stored.as_ref(), stored.clone().map(|run| Run { in_doubt: true, ..run })).await?;
            return failed(pass.note_doubt(pass.read_journal()?.unconfirmed_run(&key)));
        }
        (RunStep::Delete, Some(earlier)) => {
            pass.parent.confirm_unchanged().await?;
            let result = delete(pass, &child.kind, child.id(), earlier, DeleteReason::of(child)).await;
            if !result.is_gone() {
                return Ok(result.into());
            }
        }
        (RunStep::Create | RunStep::Delete, _) => {}
    }

    // The token comes from the cached parent, which may be older than the run in the journal.
    pass.parent.confirm_unchanged().await?;
    swap(pass, &key, stored.as_ref(), Some(begun.clone())).await?;
    match unless_stale(create(pass, child).await)? {
        Ok(created) => {
            swap(pass, &key, Some(&begun), Some(Run { done: true, ..begun.clone() })).await?;
            Ok(ChildResult::new(State::Created, Some(created)).into())
        }
        Err(error) if may_have_landed(&error) => {
            let lands_until = child.mark.needs_finalizer().then(|| Instant::now() + pass.options.request_timeout);
            Ok(ChildWrite { note: WriteNote::Uncertain { lands_until }, ..failed(error.into())? })
        }
        Err(refusal) => {
            swap(pass, &key, Some(&begun), stored).await?;
            failed(refusal.into())
        }
    }
}

/// Admission comes before storage, so a webhook that is down is as good as a refusal.
fn may_have_landed(error: &ApiError) -> bool {
    error.is_uncertain() && !(error.is(500) && error.message.contains("failed calling webhook"))
}

async fn has_run(pass: &Pass, child: &DesiredChild, existing: Option<Arc<Object>>) -> StepResult<ChildWrite> {
    let mut object = existing.filter(|object| pass.context.owns(child.id(), object));
    if let Some(live) = &object
        && decide(&pass.context.owner, child, Some(live), |_| false) == Action::CorrectMetadata
    {
        object = Some(correct_metadata(pass, &child.kind, &child.mark, live).await?);
    }
    Ok(ChildResult::new(State::Unchanged, object).into())
}

/// Changes the entry, provided that it is still `old`.
async fn swap(pass: &Pass, key: &str, old: Option<&Run>, new: Option<Run>) -> StepResult<()> {
    let edit = |journal: &mut Journal, _: &Object| -> StepResult<()> {
        if journal.runs.get(key) != old {
            return Err(Stale::Parent.into());
        }
        match &new {
            Some(new) => _ = journal.runs.insert(key.into(), new.clone()),
            None => _ = journal.runs.remove(key),
        }
        if old.is_none() {
            journal.check_size()?;
        }
        Ok(())
    };
    pass.edit_journal(None, edit).await
}

/// For a complete plan.
pub(super) async fn forget_former_runs(pass: &Pass, desired: &Desired) -> StepResult<()> {
    let planned = || Vec::from_iter(desired.children.iter().map(|child| Run::key(&child.mark.key)));
    let trim = |journal: &mut Journal, _: &Object| {
        if !journal.runs.is_empty() {
            journal.trim_runs(&planned());
        }
        Ok(())
    };
    pass.edit_journal(None, trim).await
}
