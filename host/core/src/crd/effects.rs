//! What a preview has found that one revision would do for one parent.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use crate::{abi::error::Cause, object::Id};

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub creates: BTreeSet<Id>,
    pub updates: BTreeSet<Id>,
    /// A hash of each content that it would give to an object which it keeps up to date, and of each rerun's token.
    pub contents: BTreeSet<(Id, u64)>,
    /// Includes replacements and evictions.
    pub deletions: BTreeSet<Id>,
    pub replacements: BTreeSet<Id>,
    pub evictions: BTreeSet<Id>,
    /// Children that a later pass would delete, once nothing blocks that.
    pub pending_deletions: BTreeSet<Id>,
    /// Children whose fate is open: an incomplete plan keeps them, their write is blocked or failed, or the running
    /// revision is about to write them.
    pub undecided: BTreeSet<Id>,
    /// The fields that a child would lose as it is taken over.
    pub removals: BTreeMap<Id, Vec<String>>,
    /// Objects whose write the API server would refuse.
    pub refused: BTreeMap<Id, Cause>,
    pub failure: Option<String>,
    /// The pass failed before it had a plan.
    pub has_no_plan: bool,
    /// A read failed, so the plan or the list of children may be incomplete.
    pub has_failed_read: bool,
    /// The pass stopped early, since something changed under it.
    pub is_stale: bool,
    /// The HTTP request that was not sent because it has side effects.
    pub withheld: Option<String>,
    /// Each create that was begun in the journal, and each other request that was not sent.
    pub outside: BTreeSet<String>,
}

impl Effects {
    /// Whether a real pass would do the same, to all but the `undecided` children.
    pub fn is_conclusive(&self) -> bool {
        self.withheld.is_none() && !self.has_no_plan && !self.has_failed_read && !self.is_stale
    }

    /// Only the deletions and the removed fields that are certain.
    pub fn losses(&self) -> Self {
        Self {
            deletions: &self.deletions | &self.delayed_deletions(),
            removals: self.removals.clone(),
            ..Self::default()
        }
    }

    pub(super) fn delayed_deletions(&self) -> BTreeSet<Id> {
        &self.pending_deletions - &self.undecided
    }

    /// Forgets what would become of any other child.
    pub fn limit_to(&mut self, children: &BTreeSet<Id>) {
        for set in [&mut self.deletions, &mut self.pending_deletions, &mut self.undecided] {
            set.retain(|id| children.contains(id));
        }
        self.removals.retain(|id, _| children.contains(id));
    }

    /// For children that the revision may not lose yet, so that its wish to is no excuse for another's.
    pub fn leave_undecided(&mut self, children: BTreeSet<Id>) {
        self.deletions.retain(|id| !children.contains(id));
        self.removals.retain(|id, _| !children.contains(id));
        self.undecided.extend(children);
    }

    /// What `running` is about to write may be so by this revision's first pass, and be lost only then.
    pub fn allow_for_writes_of(&mut self, running: &Self) {
        let is_open = |id: &&Id| !self.deletions.contains(id) && !self.pending_deletions.contains(id);
        let written = running.creates.iter().chain(&running.updates).chain(&running.replacements);
        let open = Vec::from_iter(written.filter(is_open).cloned());
        self.undecided.extend(open);
    }

    /// What of this excuses the same in `pending`. What a revision does for want of an answer is not what it does in a
    /// real pass.
    pub(super) fn as_excuse_for(&self, pending: &Self) -> Cow<'_, Self> {
        if self.withheld.is_some() && pending.withheld.is_none() {
            return Cow::default();
        }
        // Having no plan casts no doubt: what a failed `finalize` puts off is known from the marks.
        if !(self.has_failed_read || self.is_stale) || !pending.is_conclusive() {
            return Cow::Borrowed(self);
        }
        let (deletions, pending_deletions, removals) = Default::default();
        Cow::Owned(Self { deletions, pending_deletions, removals, ..self.clone() })
    }

    /// A child that `other` would write too, such as one that has drifted, counts if the two would write it differently.
    pub(super) fn updates_beyond(&self, other: &Self) -> BTreeSet<Id> {
        let is_theirs =
            |id: &&Id| [&other.creates, &other.updates, &other.deletions].iter().any(|set| set.contains(id));
        let rewritten = self.contents.difference(&other.contents).map(|(id, _)| id).filter(is_theirs);
        self.updates.difference(&other.updates).chain(rewritten).cloned().collect()
    }

    /// A replacement excuses only the same replacement, and an eviction, which a budget may refuse, only an eviction.
    pub(super) fn deletions_beyond(&self, other: &Self) -> BTreeSet<Id> {
        // A child that `other` keeps for want of a complete plan may be one that it still wants.
        let delayed = &self.delayed_deletions() - &other.delayed_deletions();
        let deleted = &(&self.deletions | &delayed) | &(&self.pending_deletions - &other.pending_deletions);
        let mut milder = &(&other.replacements - &self.replacements) | &(&other.evictions - &self.evictions);
        let rewritten = self.contents.difference(&other.contents).map(|(id, _)| id);
        milder.extend(rewritten.filter(|id| other.replacements.contains(id)).cloned());
        &deleted - &(&other.deletions - &milder)
    }

    /// A refusal with another cause, such as a timeout, excuses nothing.
    pub(super) fn refusals_beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Id> {
        self.refused.iter().filter(|(id, cause)| other.refused.get(id) != Some(cause)).map(|(id, _)| id)
    }

    pub(super) fn fails_worse_than(&self, other: &Self) -> bool {
        (self.has_no_plan, self.failure.is_some()) > (other.has_no_plan, other.failure.is_some())
            || self.refusals_beyond(other).next().is_some()
    }
}
