//! Carries out the steps that the schedule gives, until it gives none.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::{Lifetime, Mode},
        report::State,
    },
    children::{
        decide::{DeleteReason, is_undecided, may_delete},
        desired::{Desired, DesiredChild},
        result::{AppliedChild, ChildResult, Existing},
        schedule::{Schedule, Step},
    },
    object::{Object, mark::Mark, owner::Owner, write::ApiError},
    status::{
        conclude::Attempt,
        error::{Reason, Stale},
    },
};

use super::{
    delete::delete,
    error::unless_stale,
    finalizer,
    observe::Observed,
    parent::Pass,
    remove_unused::remove_unused,
    room::CHILDREN_AT_ONCE,
    state::ParentState,
    update::restore_reference,
    write::{ChildWrite, find, write_child},
};
use crate::{client::Lookup, guest::ReadSet, heavy};

/// Nothing that the host watches announces that a disruption budget has room again.
const EVICTION_RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Applied {
    pub attempt: Attempt,
    /// In the order of the attempt's outcomes.
    pub children: Vec<AppliedChild>,
}

impl Applied {
    /// For a pass that has no plan to apply. The plugin is told why.
    pub fn failed(error: Error) -> Self {
        let mut applied = Self::default();
        applied.attempt.outcomes.error = Some(error);
        applied
    }

    pub fn stale(stale: Stale) -> Self {
        let mut applied = Self::failed(Error::new(Cause::Conflict, "the parent has changed since this pass began"));
        applied.attempt.stale = Some(stale);
        applied
    }

    pub fn refused(error: Error) -> Self {
        let mut applied = Self::failed(error.clone());
        applied.attempt.error = Some(Reason::PlanRefused.because(error));
        applied
    }

    pub fn push(&mut self, child: AppliedChild) {
        self.attempt.outcomes.children.push(child.outcome.clone());
        self.children.push(child);
    }
}

pub(super) async fn apply(
    pass: &Pass,
    desired: &Desired,
    observed: Observed,
    reads: &ReadSet,
    at_once: usize,
    state: &mut ParentState,
) -> Applied {
    state.note_inputs(reads.hash);
    if desired.need_finalizer() {
        match unless_stale(finalizer::add(pass).await) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return Applied::failed(error.into()),
            Err(stale) => return Applied::stale(stale),
        }
    }
    let prunes = |mark: &Mark| (observed.error.is_none() && desired.prunes(&mark.key)).then_some(DeleteReason::Pruned);
    let mut schedule = Schedule::new(&pass.context.owner, &desired.children, &observed.stale, prunes);
    let ran = run_schedule(pass, &mut schedule, &desired.children, reads, at_once, state).await;

    let mut applied = collect(pass, &schedule, &desired.children, ran).await;
    let kept = observed.stale.iter().filter(|it| it.mark.lifetime == Lifetime::Managed && prunes(&it.mark).is_none());
    applied.attempt.undecided.extend(kept.map(|child| child.mark.child.clone()));
    applied.attempt.error = observed.error.clone().map(|error| Reason::CannotPrune.because(error));
    if applied.attempt.stale.is_none() {
        applied.attempt = remove_unused(pass, desired, &observed, &schedule, applied.attempt, state).await;
    }
    let mut outcomes = desired.children.iter().zip(&applied.attempt.outcomes.children);
    if outcomes.any(|(child, outcome)| child.options.mode == Mode::Evict && matches!(outcome.state, State::Blocked(_)))
    {
        let recheck = &mut applied.attempt.recheck_after;
        *recheck = Some(recheck.unwrap_or(EVICTION_RETRY).min(EVICTION_RETRY));
    }
    applied
}

/// What one step has shown.
enum Stepped {
    Written(ChildWrite),
    Absent(bool),
    Found(Existing),
    Deleted(ChildResult),
}

/// The schedule keeps the results of the steps that ran before the pass turned out to be stale.
pub(super) async fn run_schedule(
    pass: &Pass,
    schedule: &mut Schedule<'_>,
    planned: &[DesiredChild],
    reads: &ReadSet,
    at_once: usize,
    state: &mut ParentState,
) -> Result<(), Stale> {
    loop {
        let mut steps = schedule.next();
        if steps.is_empty() {
            return Ok(());
        }
        let deleting = matches!(steps[0], Step::Delete(..));
        pass.refusals.begin_wave();
        if !deleting && steps.len() > at_once {
            // Writes stop after some refusals, so each retry has to begin with other children.
            let start = state.failures as usize * at_once % steps.len();
            steps.rotate_left(start);
        }
        for batch in steps.chunks(if deleting { CHILDREN_AT_ONCE } else { steps.len() }) {
            let confirmed = if deleting && batch.iter().any(|step| schedule.sends_deletion(*step)) {
                unless_stale(pass.parent.confirm_unchanged().await)?
            } else {
                Ok(())
            };
            let run = |step: &Step| run_step(pass, schedule, planned, *step, &confirmed, reads, state);
            let running = stream::iter(0..batch.len()).map(|index| run(&batch[index]));
            let results: Vec<_> = running.buffer_unordered(at_once).collect().await;
            let stale = results.iter().find_map(|result| result.as_ref().err().copied());
            for (index, stepped) in results.into_iter().flatten() {
                let progress = &mut schedule.progress[index];
                match stepped {
                    Stepped::Written(write) => {
                        state.note_write(&planned[index], write.note, Instant::now());
                        progress.result = Some(write.result);
                    }
                    Stepped::Absent(absent) => progress.absent = Some(absent),
                    Stepped::Found(existing) => progress.existing = Some(existing),
                    Stepped::Deleted(result) => {
                        progress.result = Some(result);
                        progress.deleting = true;
                    }
                }
            }
            if let Some(stale) = stale {
                return Err(stale);
            }
        }
    }
}

/// A deletion needs a live read of the parent first, and `confirmed` is the result of that read.
async fn run_step(
    pass: &Pass,
    schedule: &Schedule<'_>,
    planned: &[DesiredChild],
    step: Step,
    confirmed: &Result<(), ApiError>,
    reads: &ReadSet,
    state: &ParentState,
) -> Result<(usize, Stepped), Stale> {
    Ok(match step {
        Step::Write(index) => {
            let (child, context) = (&planned[index], &pass.context);
            if let Err(exhausted) = context.share.settle().await {
                return Ok((index, Stepped::Written(ChildResult::unknown(child.id(), exhausted.into()).into())));
            }
            // Children that need no write would otherwise all be compared without a pause.
            let bytes = child.options.object.len();
            heavy::pause((index + 1) * bytes, bytes).await;
            let mut write = write_child(pass, child, reads, state).await?;
            if let Ok(Some(object)) = &mut write.result.object {
                *object = context.reader.shed(&child.kind, object.clone());
                context.share.add(object.size());
            }
            (index, Stepped::Written(write))
        }
        Step::CheckAbsent(index) => {
            // An error is not absence.
            let absent = match pass.context.fetch(&planned[index].kind, planned[index].key(), None).await {
                Ok(live) => live.is_none(),
                Err(error) => error.cause == Cause::NotInstalled,
            };
            (index, Stepped::Absent(absent))
        }
        Step::Find(index) => (index, Stepped::Found(find(&pass.context, &planned[index]).await)),
        Step::Delete(index, reason) => {
            let (kind, mark) = schedule.child(index);
            let result = match schedule.progress[index].existing.clone().unwrap_or(Ok(None)) {
                Ok(Some(object)) => match confirmed {
                    Ok(()) => delete(pass, kind, &mark.child, object, reason).await,
                    Err(error) => ChildResult::new(State::Failed(error.clone().about(&mark.child)), Some(object)),
                },
                Ok(None) => ChildResult::new(State::Absent, None),
                Err(error) => ChildResult::unknown(&mark.child, error),
            };
            (index, Stepped::Deleted(result))
        }
    })
}

/// Gives every child its outcome, whether or not a step has reached it.
async fn collect(pass: &Pass, schedule: &Schedule<'_>, planned: &[DesiredChild], ran: Result<(), Stale>) -> Applied {
    let mut applied = Applied::default();
    applied.attempt.stale = ran.err();
    for (index, (state, existing)) in schedule.finish().into_iter().enumerate() {
        let (kind, mark) = schedule.child(index);
        let object = match existing {
            Some(existing) => existing,
            None => own_object(pass, &planned[index]).await,
        };
        let mut result = ChildResult { state, object };
        let is_to_go = match planned.get(index) {
            Some(child) => {
                child.options.mode == Mode::Delete
                    && matches!(result.state, State::Blocked(_))
                    && !matches!(&result.object, Ok(Some(live)) if is_never_deleted(&pass.context.owner, child, live))
            }
            None => mark.lifetime == Lifetime::Managed,
        };
        if is_to_go && result.exists() {
            applied.attempt.pending_deletions.push(mark.child.clone());
        } else if let Some(child) = planned.get(index)
            && result.object.as_ref().map_or(true, |object| is_undecided(child, &result.state, object.as_deref()))
        {
            applied.attempt.undecided.push(mark.child.clone());
        }
        if result.state == State::Kept
            && applied.attempt.stale.is_none()
            && let Ok(Some(live)) = &result.object
        {
            match unless_stale(restore_reference(pass, kind, &mark.child, live.clone()).await) {
                Ok(Ok(object)) => result.object = Ok(Some(object)),
                Ok(Err(error)) => result.state = State::Failed(error.about(&mark.child)),
                Err(stale) => applied.attempt.stale = Some(stale),
            }
        }
        applied.push(result.applied(kind, mark));
    }
    applied
}

/// As when its lifetime is forever. No wait ends that, so it must not pass for a deletion that is only put off.
fn is_never_deleted(owner: &Owner, child: &DesiredChild, live: &Object) -> bool {
    !live.terminating && may_delete(owner, child.id(), live, DeleteReason::of(child)).is_err()
}

/// The object of a child that is still waiting for its turn, if it is ours.
async fn own_object(pass: &Pass, child: &DesiredChild) -> Existing {
    if child.options.mode.is_unmarked() {
        return Ok(None);
    }
    match pass.context.reader.get(&child.kind, child.key(), Lookup::Child).await {
        Ok(found) => Ok(found.object().filter(|object| pass.context.owns(child.id(), object))),
        Err(error) => ChildResult::unknown(child.id(), error).object,
    }
}
