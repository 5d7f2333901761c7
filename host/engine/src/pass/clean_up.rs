//! For a parent that is being deleted or has left the selector. It works from the marks alone and never calls `desire`,
//! so it succeeds even when the plan can no longer be made.

use windlass_core::{
    abi::{error::Error, plan::Lifetime, report::State},
    children::{
        decide::{DeleteReason, may_delete},
        order,
        result::{ChildResult, OwnedChild},
        schedule::Schedule,
    },
    status::{conclude::Attempt, error::Reason},
};

use super::{
    apply::{Applied, run_schedule},
    delete::withdraw_patches,
    error::StepResult,
    finalizer,
    parent::Pass,
    room::CHILDREN_AT_ONCE,
    state::ParentState,
};
use crate::guest::{Guest, ReadSet};

pub(super) async fn clean_up(pass: &Pass, guest: &mut Guest, state: &mut ParentState) -> Attempt {
    let attempt = release(pass, guest, state).await.unwrap_or_else(|error| error.into_attempt(Reason::CleanupFailed));
    Attempt { cleaning_up: true, ..attempt }
}

async fn release(pass: &Pass, guest: &mut Guest, state: &mut ParentState) -> StepResult<Attempt> {
    let context = &pass.context;
    let finalizers = context.spec.finalizer_names();
    pass.parent.confirm_unchanged().await?;
    if finalizer::is_orphaning(pass).await? {
        tracing::info!("the parent was deleted with --cascade=orphan, so nothing is cleaned up");
        finalizer::remove(pass, &finalizers).await?;
        return Ok(Attempt::default());
    }
    let terminating = pass.parent.object.terminating;
    if context.controller().finalize
        && finalizer::is_held(context, &pass.parent.object)
        && (terminating || !state.finalized)
    {
        let unfinished = match guest.finalize().await {
            Ok(None) => pass.check_nothing_outside().err().map(left_outside),
            Ok(report) => Some(Attempt { report, ..Attempt::default() }),
            Err(error) => Some(Attempt::failed(error)),
        };
        if let Some(attempt) = unfinished {
            let mut children = context.children(|_| true).await.found;
            children.retain(|child| {
                child.mark.lifetime == Lifetime::Managed || (terminating && child.mark.lifetime == Lifetime::Parent)
            });
            return Ok(Attempt {
                pending_deletions: children.into_iter().map(|it| it.mark.child).collect(),
                ..attempt
            });
        }
        state.finalized = true;
    } else if finalizer::is_held(context, &pass.parent.object)
        && let Err(error) = pass.check_nothing_outside()
    {
        // An earlier revision had a `finalize`.
        return Ok(left_outside(error));
    }

    let mut attempt = delete_children(pass, state).await?;
    let all_gone =
        attempt.outcomes.children.iter().all(|it| matches!(it.state, State::Deleted | State::Absent | State::Kept));
    if attempt.stale.is_none() {
        let finished: StepResult<()> = async {
            attempt.warnings = withdraw_patches(pass, |_, _| true, state).await?;
            // A parent that has only left the selector keeps the finalizer for the children that are to go with it.
            let needs_it = |child: &OwnedChild| child.mark.lifetime == Lifetime::Parent && child.mark.needs_finalizer();
            if all_gone && (terminating || !context.children(|_| true).await.complete()?.iter().any(needs_it)) {
                attempt.recheck_after = finalizer::release(pass, &finalizers, state).await?;
            }
            Ok(())
        }
        .await;
        if let Err(error) = finished {
            attempt.interrupt(error.into_attempt(Reason::CleanupFailed));
        }
    }
    Ok(attempt)
}

fn left_outside(error: Error) -> Attempt {
    Attempt::failed(Reason::FinalizeFailed.because(error))
}

async fn delete_children(pass: &Pass, state: &mut ParentState) -> StepResult<Attempt> {
    let owner = &pass.context.owner;
    let reason =
        if pass.parent.object.terminating { DeleteReason::ParentDeleted } else { DeleteReason::ParentDeselected };
    let mut children = pass.context.children(|_| true).await.complete()?;
    children.retain(|child| may_delete(owner, &child.mark.child, &child.object, reason) != Err(State::Kept));
    if reason == DeleteReason::ParentDeleted {
        children = order::deleted_by_host(children);
    }
    let mut schedule = Schedule::new(owner, &[], &children, |_| Some(reason));
    let mut applied = Applied::default();
    applied.attempt.stale =
        run_schedule(pass, &mut schedule, &[], &ReadSet::default(), CHILDREN_AT_ONCE, state).await.err();
    for (child, (state, object)) in children.iter().zip(schedule.finish()) {
        applied.push(ChildResult { state, object: object.unwrap_or(Ok(None)) }.applied(&child.kind, &child.mark));
    }
    Ok(applied.attempt)
}
