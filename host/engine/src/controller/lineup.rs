//! Which revision serves which parent while two run side by side.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use windlass_core::{
    crd::rollout_status::ShortHash,
    object::{Id, Key, quick_hash},
};

use super::informers::Informers;

/// The parents that the next revision has. Every other stays with the running one.
pub struct Split(RwLock<HashSet<ShortHash>>);

impl Split {
    pub fn new(moved: HashSet<ShortHash>) -> Arc<Self> {
        Arc::new(Self(moved.into()))
    }

    /// Returns those that were not there before.
    pub fn set(&self, moved: HashSet<ShortHash>) -> HashSet<ShortHash> {
        let mut present = self.0.write();
        let added = &moved - &present;
        *present = moved;
        added
    }

    fn has_moved(&self, parent: &Id) -> bool {
        self.0.read().contains(&ShortHash::of_parent(parent))
    }
}

/// One controller in the running revision, the next or both.
pub(crate) struct Lineup {
    running: Option<Arc<Informers>>,
    next: Option<Arc<Informers>>,
    split: Option<Arc<Split>>,
    /// The next revision has loaded, and lacks this controller.
    is_dropped: bool,
}

impl Lineup {
    pub fn alone(informers: &Arc<Informers>) -> Self {
        Self { running: Some(informers.clone()), next: None, split: None, is_dropped: false }
    }

    /// A controller with no parent, or with parents of a kind that the running revision does not have, has nobody to
    /// leave behind. The next revision has it at once.
    pub fn pair(running: &[Arc<Informers>], next: Option<&[Arc<Informers>]>, split: &Arc<Split>) -> Vec<Self> {
        let has_loaded = next.is_some();
        let next = next.unwrap_or_default();
        let is_same = |a: &Informers, b: &Informers| a.spec.is_same_controller(&b.spec);
        let staged = Vec::from_iter(running.iter().filter(|it| it.spec.controller().has_parent()));
        let mut all = Vec::from_iter(staged.iter().map(|old| Self {
            running: Some(Arc::clone(old)),
            next: next.iter().find(|new| is_same(old, new)).cloned(),
            split: Some(split.clone()),
            is_dropped: has_loaded && !next.iter().any(|new| is_same(old, new)),
        }));
        for new in next.iter().filter(|new| !staged.iter().any(|old| is_same(old, new))) {
            let kind = &new.spec.controller().parent;
            all.push(match staged.iter().any(|old| old.spec.controller().parent.same_objects(kind)) {
                true => Self { running: None, next: Some(new.clone()), split: Some(split.clone()), is_dropped: false },
                false => Self::alone(new),
            });
        }
        all
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Informers>> {
        self.running.iter().chain(&self.next)
    }

    /// For what both revisions have in common.
    pub fn first(&self) -> &Arc<Informers> {
        self.all().next().expect("a lineup has a revision")
    }

    pub fn id_of(&self, parent: &Key) -> Id {
        Id::new(&self.first().spec.controller().parent, parent)
    }

    pub fn has_moved(&self, parent: &Key) -> bool {
        self.split.as_ref().is_some_and(|split| split.has_moved(&self.id_of(parent)))
    }

    /// None if the parent's revision lacks the controller, or has not loaded.
    pub fn serving(&self, parent: &Key) -> Option<&Arc<Informers>> {
        match self.has_moved(parent) {
            false => self.running.as_ref(),
            // Nobody else would take its finalizer off before the rollout ends.
            true if self.is_dropped => self.running.as_ref().filter(|running| running.is_terminating(parent)),
            true => self.next.as_ref(),
        }
    }

    pub fn is_next(&self, informers: &Arc<Informers>) -> bool {
        self.next.as_ref().is_some_and(|next| Arc::ptr_eq(next, informers))
    }
}

/// The revision that is at work on each parent. A queue gives a parent one pass at a time, but a plugin may have several
/// controllers for one kind, and each has a queue.
#[derive(Default)]
pub(crate) struct Turns {
    /// By a hash of the parent: the revision, and the number of its passes.
    taken: Mutex<HashMap<u64, (u64, usize)>>,
    ended: Notify,
}

pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    parent: u64,
}

impl Turns {
    /// Waits until no revision but the one that `serving` names has a pass under way for the parent.
    pub async fn take<T>(
        &self,
        parent: impl std::hash::Hash,
        serving: impl Fn() -> Option<(u64, T)>,
    ) -> Option<(T, Turn<'_>)> {
        let parent = quick_hash(parent);
        loop {
            let ended = self.ended.notified();
            {
                let mut taken = self.taken.lock();
                let (revision, chosen) = serving()?;
                let (holder, passes) = taken.entry(parent).or_insert((revision, 0));
                if *holder == revision {
                    *passes += 1;
                    return Some((chosen, Turn { turns: self, parent }));
                }
            }
            ended.await;
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut entry) = self.turns.taken.lock().entry(self.parent) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                entry.remove();
                self.turns.ended.notify_waiters();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_revision_waits_for_every_pass_of_the_other_and_only_for_that_parent() {
        let turns = Turns::default();
        let take = |parent: &'static str, revision: u64| Box::pin(turns.take(parent, move || Some((revision, ()))));
        let first = take("a", 1).now_or_never().unwrap();
        let second = take("a", 1).now_or_never().unwrap();
        assert!(take("b", 2).now_or_never().is_some());

        let mut waiting = take("a", 2);
        assert!((&mut waiting).now_or_never().is_none());
        drop(first);
        assert!((&mut waiting).now_or_never().is_none());
        drop(second);
        let third = waiting.now_or_never().unwrap();
        assert!(third.is_some() && take("a", 1).now_or_never().is_none());
    }
}
