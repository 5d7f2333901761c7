//! Ends the apply stage: removes the patches, stored values and finalizer that the plan no longer needs.

use windlass_core::{
    abi::{plan::Mode, report::State},
    children::{desired::Desired, schedule::Schedule},
    object::{Id, mark::STASH_KEY},
    status::{conclude::Attempt, error::Reason, merge::is_behind},
    text::some_of,
};

use super::{
    delete::withdraw_patches, error::StepResult, finalizer, initial, observe::Observed, once::forget_former_runs,
    parent::Pass, state::ParentState,
};

pub(super) async fn remove_unused(
    pass: &Pass,
    desired: &Desired,
    observed: &Observed,
    schedule: &Schedule<'_>,
    mut attempt: Attempt,
    state: &mut ParentState,
) -> Attempt {
    let complete = desired.is_complete() && observed.error.is_none();
    let delayed =
        Vec::from_iter(schedule.delayed().iter().map(|(stale, failed)| format!("{stale} waits for {failed}")));
    if !delayed.is_empty() {
        let message = format!(
            "a child that has left the plan stays until one that may replace it is in place: {}",
            some_of(&delayed, 3)
        );
        attempt.warnings.push(Reason::PruneDelayed.because(message));
    }
    if complete {
        let pending = schedule.pending();
        let waits = |id: &Id| pending.iter().any(|it| it.could_replace(None, id.key.namespace()));
        let is_planned = |id: &Id, part| {
            let mut entries = desired.children.iter().filter(|child| child.options.mode != Mode::Evict);
            entries.any(|child| child.id() == id && child.options.subresource == part)
        };
        if let Err(error) = forget_former_runs(pass, desired).await {
            attempt.interrupt(error.into_attempt(Reason::JournalNotWritten));
        }
        match withdraw_patches(pass, |id, part| !is_planned(id, part) && !waits(id), state).await {
            Ok(warnings) => attempt.warnings.extend(warnings),
            Err(error) => attempt.interrupt(error.into_attempt(Reason::CannotPrune)),
        }
    }
    let states = || attempt.outcomes.children.iter().map(|outcome| &outcome.state);
    let changed = states().any(|state| matches!(state, State::Created | State::Updated | State::Deleted));
    let settled = states().all(|state| matches!(state, State::Unchanged | State::Kept | State::Absent));
    if let Err(error) = forget_initial_values(pass, desired, observed, &attempt, complete).await {
        attempt.interrupt(error.into_attempt(Reason::CannotPrune));
    }
    if state.inherited_creates_until.is_some() && settled && complete && !status_is_behind(pass) {
        // The earlier process finished its last pass, and left nothing to create.
        state.inherited_creates_until = None;
    }
    if complete && attempt.stale.is_none() && attempt.failure().is_none() && !desired.need_finalizer() {
        match finalizer::release_if_needless(pass, state).await {
            Ok(wait) => attempt.recheck_after = wait,
            Err(error) => attempt.interrupt(error.into_attempt(Reason::FinalizerNotRemoved)),
        }
    }
    if attempt.stale.is_none()
        && finalizer::is_held(&pass.context, &pass.parent.latest())
        && let Err(error) = finalizer::renew_witness(pass, changed || status_is_behind(pass)).await
    {
        attempt.interrupt(error.into_attempt(Reason::FinalizerNotAdded));
    }
    attempt
}

fn status_is_behind(pass: &Pass) -> bool {
    let parent = &pass.parent.object;
    pass.context.controller().owns_status && is_behind(&parent.field("status"), parent.generation)
}

async fn forget_initial_values(
    pass: &Pass,
    desired: &Desired,
    observed: &Observed,
    attempt: &Attempt,
    complete: bool,
) -> StepResult<()> {
    let mut finished = Vec::new();
    let mut unfinished = Vec::new();
    let mut replaced = false;
    for (child, outcome) in desired.children.iter().zip(&attempt.outcomes.children) {
        match outcome.state {
            _ if child.options.mode.is_unmarked() => {}
            State::Created | State::Updated | State::Unchanged => finished.push(child.id()),
            _ => unfinished.push(child.id()),
        }
        replaced |= outcome.state == State::Created && child.options.replace && !child.options.initial.is_empty();
    }
    // This pass may have stored some after it observed.
    let mut stashes = if replaced { pass.context.children(|_| true).await.found } else { observed.stashes.clone() };
    stashes.retain(|child| child.mark.key == STASH_KEY);
    // A plan that is not complete says nothing about a child that it leaves out.
    let keep = if complete { initial::Keep::Only(&unfinished) } else { initial::Keep::AllBut(&finished) };
    initial::forget(pass, &stashes, keep).await
}
