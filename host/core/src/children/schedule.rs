//! Decides what to do next about a parent's children, from the plan and the results so far.
//!
//! Writes go first, in the order of `after`. The deletions that the plan asks for follow, in the reverse order. Stale
//! children, which have left the plan, are pruned last. The caller carries out each batch of steps, records the results
//! and asks again, until there is no step left.

use super::{
    decide::{DeleteReason, may_delete},
    desired::DesiredChild,
    order,
    pruning::{self, Pending, Turn},
    result::{ChildResult, Existing, OwnedChild},
};
use crate::{
    abi::{
        plan::{Lifetime, Mode},
        report::State,
    },
    object::{
        Id, Kind,
        mark::Mark,
        owner::{Claim, Owner},
    },
};

/// Each step has the index of a child. The planned children come first, and the stale ones after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Write(usize),
    /// Reads a required child live. A deletion depends on its absence, so the cache is not enough.
    CheckAbsent(usize),
    /// Looks up the object that has the name of a child that is to be deleted.
    Find(usize),
    Delete(usize, DeleteReason),
}

/// What the steps have shown about one child.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// From `Write` or `Delete`.
    pub result: Option<ChildResult>,
    /// Whether the result is from `Delete`.
    pub deleting: bool,
    /// From `CheckAbsent`.
    pub absent: Option<bool>,
    /// From `Find`.
    pub existing: Option<Existing>,
}

pub struct Schedule<'a> {
    owner: &'a Owner,
    planned: &'a [DesiredChild],
    stale: &'a [OwnedChild],
    /// For each stale child: why it is to go, or none if it must stay.
    stale_reasons: Vec<Option<DeleteReason>>,
    pub progress: Vec<Progress>,
}

/// A child that is to be deleted.
struct Deletion {
    index: usize,
    /// None if it may not go yet.
    reason: Option<DeleteReason>,
    /// It lacks a child that it requires, or is in another's way, so it does not wait for a child that may not go yet.
    urgent: bool,
    /// A child that has to be gone first.
    waits_for: Option<usize>,
}

impl<'a> Schedule<'a> {
    pub fn new(
        owner: &'a Owner,
        planned: &'a [DesiredChild],
        stale: &'a [OwnedChild],
        stale_reason: impl Fn(&Mark) -> Option<DeleteReason>,
    ) -> Self {
        let mut progress = vec![Progress::default(); planned.len()];
        for child in stale {
            progress.push(Progress { existing: Some(Ok(Some(child.object.clone()))), ..Progress::default() });
        }
        let stale_reasons = stale.iter().map(|child| stale_reason(&child.mark)).collect();
        Self { owner, planned, stale, stale_reasons, progress }
    }

    /// Steps that may run side by side. There are none once the pass has done all that it can.
    pub fn next(&self) -> Vec<Step> {
        let untried = || (0..self.planned.len()).filter(|&index| self.result(index).is_none());
        let writable = |&index: &usize| !self.is_delete(index) && self.awaited(index).is_none();
        let writes: Vec<_> = untried().filter(writable).map(Step::Write).collect();
        if !writes.is_empty() || (self.stale.is_empty() && untried().next().is_none()) {
            return writes;
        }

        let mut required: Vec<usize> = untried()
            .filter(|&index| !self.is_delete(index))
            .flat_map(|index| self.planned[index].requires.iter().copied())
            .filter(|&index| self.progress[index].absent.is_none() && !self.exists(index))
            .collect();
        required.sort_unstable();
        required.dedup();
        if !required.is_empty() {
            return required.into_iter().map(Step::CheckAbsent).collect();
        }

        let deletions = self.deletions();
        let unseen = deletions.iter().filter(|deletion| self.progress[deletion.index].existing.is_none());
        let finds: Vec<_> = unseen.map(|deletion| Step::Find(deletion.index)).collect();
        if !finds.is_empty() {
            return finds;
        }

        let ready = deletions.iter().filter(|it| self.result(it.index).is_none() && it.waits_for.is_none());
        let (planned, stale): (Vec<_>, Vec<_>) = ready.partition(|it| it.index < self.planned.len());
        let steps = |batch: Vec<&Deletion>| -> Vec<Step> {
            batch.iter().filter_map(|it| Some(Step::Delete(it.index, it.reason?))).collect()
        };
        if planned.is_empty() { steps(stale) } else { steps(planned) }
    }

    /// The state of every child once the steps have ended. `object` is none if no step has looked at the child.
    pub fn finish(&self) -> Vec<(State, Option<Existing>)> {
        let mut waits_for = vec![None; self.progress.len()];
        if self.progress.iter().any(|progress| progress.result.is_none()) {
            for deletion in self.deletions().into_iter().filter(|deletion| deletion.reason.is_some()) {
                waits_for[deletion.index] = deletion.waits_for;
            }
        }
        let finish = |(index, progress): (usize, &Progress)| match (&progress.result, waits_for[index]) {
            (Some(result), _) if self.lost_dependency(index) && matches!(result.state, State::Absent | State::Kept) => {
                (self.blocked(index), Some(result.object.clone()))
            }
            (Some(result), _) => (result.state.clone(), Some(result.object.clone())),
            (None, Some(other)) => {
                let message = format!("it waits for {} to be gone", self.child(other).1.child);
                (State::Blocked(message), progress.existing.clone())
            }
            (None, None) if index < self.planned.len() => (self.blocked(index), progress.existing.clone()),
            (None, None) => (State::Kept, progress.existing.clone()),
        };
        self.progress.iter().enumerate().map(finish).collect()
    }

    pub fn child(&self, index: usize) -> (&'a Kind, &'a Mark) {
        match self.planned.get(index) {
            Some(child) => (&child.kind, &child.mark),
            None => {
                let child = &self.stale[index - self.planned.len()];
                (&child.kind, &child.mark)
            }
        }
    }

    /// Whether the step would send a request that deletes something.
    pub fn sends_deletion(&self, step: Step) -> bool {
        let Step::Delete(index, reason) = step else { return false };
        let Some(Ok(Some(object))) = &self.progress[index].existing else { return false };
        may_delete(self.owner, &self.child(index).1.child, object, reason).is_ok()
    }

    /// The planned children that hold up pruning.
    pub fn pending(&self) -> Vec<Pending<'_>> {
        let pending = (0..self.planned.len()).filter(|&index| self.is_pending(index));
        let error = |index: usize| match &self.result(index)?.state {
            State::Failed(error) => Some(error),
            _ => None,
        };
        pending.map(|index| Pending { child: &self.planned[index], error: error(index) }).collect()
    }

    /// The stale children that would have been pruned, each with a child that it waits for. A child that is
    /// terminating is not named, since that is an ordinary step of a replacement.
    pub fn delayed(&self) -> Vec<(&Id, &Id)> {
        let mut failed = self.pending();
        let is_terminating = |child: &DesiredChild| {
            let mut objects = self.progress.iter().filter_map(|it| it.result.as_ref()?.object.as_ref().ok()?.as_ref());
            objects.any(|object| object.terminating && object.key == *child.key())
        };
        failed.retain(|pending| !is_terminating(pending.child));
        let mut delayed = Vec::new();
        for (offset, OwnedChild { mark, .. }) in self.stale.iter().enumerate() {
            let is_due = mark.lifetime == Lifetime::Managed && self.stale_reasons[offset].is_some();
            let blocker = failed.iter().find(|it| it.could_replace(Some(&mark.key), mark.child.key.namespace()));
            if let (true, None, Some(blocker)) = (is_due, self.result(self.planned.len() + offset), blocker) {
                delayed.push((&mark.child, blocker.child.id()));
            }
        }
        delayed
    }

    /// Whether a child that the plan wants is not in place.
    fn is_pending(&self, index: usize) -> bool {
        match self.result(index).map(|result| &result.state) {
            _ if self.is_delete(index) || self.is_eviction(index) => false,
            None | Some(State::Blocked(_) | State::Failed(_)) => true,
            Some(_) => self.lost_dependency(index),
        }
    }

    fn result(&self, index: usize) -> Option<&ChildResult> {
        self.progress[index].result.as_ref()
    }

    fn exists(&self, index: usize) -> bool {
        self.result(index).is_some_and(ChildResult::exists)
    }

    fn is_delete(&self, index: usize) -> bool {
        self.planned[index].options.mode == Mode::Delete
    }

    /// An eviction takes its turn among the writes.
    fn is_eviction(&self, index: usize) -> bool {
        self.planned[index].options.mode == Mode::Evict
    }

    /// Whether the plan wants the child to exist.
    fn is_wanted(&self, index: usize) -> bool {
        index < self.planned.len() && !self.is_delete(index)
    }

    /// Whether a wanted child has been deleted, because one that it requires is absent.
    fn lost_dependency(&self, index: usize) -> bool {
        self.is_wanted(index) && self.progress[index].deleting
    }

    fn succeeded(&self, index: usize) -> bool {
        match self.result(index).map(|result| &result.state) {
            _ if self.lost_dependency(index) => false,
            Some(State::Deleted | State::Absent) => self.is_delete(index) || self.is_eviction(index),
            Some(State::Created | State::Updated | State::Unchanged | State::Kept) => true,
            Some(State::Blocked(_) | State::Failed(_)) | None => false,
        }
    }

    /// An earlier child that this one waits for. Two deletions are ordered the other way round, by `deletions`.
    fn awaited(&self, index: usize) -> Option<usize> {
        let child = &self.planned[index];
        child.after.iter().copied().find(|&earlier| match (self.is_delete(index), self.is_delete(earlier)) {
            (true, true) => false,
            (false, true) if child.requires.contains(&earlier) => true,
            _ => !self.succeeded(earlier),
        })
    }

    fn blocked(&self, index: usize) -> State {
        State::Blocked(match self.awaited(index).map(|earlier| &self.planned[earlier]) {
            Some(earlier) => format!("it waits for {} (child {:?})", earlier.id(), earlier.mark.key),
            None => "it waits for the next pass".into(),
        })
    }

    /// The planned children that are to go: by their mode, or because a child that they require is absent or going.
    fn planned_deletions(&self) -> Vec<usize> {
        let after: Vec<&[usize]> = self.planned.iter().map(|child| &child.after[..]).collect();
        let mut going = vec![false; self.planned.len()];
        for index in order::waves(&after).into_iter().flatten() {
            let missing =
                |&other: &usize| going[other] || (self.progress[other].absent == Some(true) && !self.exists(other));
            going[index] = if self.is_delete(index) {
                self.awaited(index).is_none()
            } else if self.result(index).is_some() {
                self.lost_dependency(index)
            } else {
                self.planned[index].requires.iter().any(missing)
            };
        }
        (0..going.len()).filter(|&index| going[index]).collect()
    }

    /// Stale children are included even if they may not go yet, because others may have to wait for them.
    fn deletions(&self) -> Vec<Deletion> {
        let deletion = |index, reason, urgent| Deletion { index, reason, urgent, waits_for: None };
        let mut all = Vec::new();
        for index in self.planned_deletions() {
            all.push(deletion(index, Some(DeleteReason::of(&self.planned[index])), self.is_wanted(index)));
        }
        let pending = self.pending();
        let gates = pruning::gate(self.stale, &pending);
        for (offset, (child, gate)) in self.stale.iter().zip(gates).enumerate() {
            let reason = self.stale_reasons[offset];
            if child.mark.lifetime == Lifetime::Managed || reason == Some(DeleteReason::ParentDeleted) {
                let reason = if gate == Turn::Waits { None } else { reason };
                all.push(deletion(self.planned.len() + offset, reason, gate == Turn::GoesFirst));
            }
        }

        let keyed: Vec<_> = all.iter().map(|it| (self.child(it.index).1.key.as_str(), self.after(it.index))).collect();
        for (position, followers) in order::removal_order(&keyed).into_iter().enumerate() {
            let index = all[position].index;
            if self.claim(index).is_some_and(|claim| matches!(claim, Claim::Ours(_))) {
                let counts = |other: &&Deletion| !all[position].urgent || other.reason.is_some();
                let mut others = followers.iter().map(|&follower| &all[follower]).filter(counts);
                all[position].waits_for = others.find(|other| self.remains(other.index)).map(|other| other.index);
            }
        }
        all
    }

    fn claim(&self, index: usize) -> Option<Claim<'_>> {
        let object = self.progress[index].existing.as_ref()?.as_ref().ok()?.as_ref()?;
        Some(self.owner.claim(&self.child(index).1.child, object.meta()))
    }

    /// The plan that wrote a child may have ordered it, though the plan that deletes it does not.
    fn after(&self, index: usize) -> &[String] {
        let after = &self.child(index).1.after;
        match self.claim(index) {
            Some(Claim::Ours(Some(written))) if after.is_empty() => &written.after,
            _ => after,
        }
    }

    /// A deletion gives `Kept` for an object that is not ours, which nothing waits for.
    fn remains(&self, index: usize) -> bool {
        !self.result(index).is_some_and(|result| result.is_gone() || result.state == State::Kept)
    }
}
