//! The parents that are due, each with one pass at a time, and what is remembered of them between passes.

#[cfg(test)]
mod tests;
mod turns;

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use windlass_core::{
    object::Key,
    rate_limit::{BUSY, Streak},
};

use crate::pass::ParentState;

/// A parent whose last pass took this long is taken to wait for something that hangs.
const SLOW_PASS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Start-up and reload, which use only some of the workers and so leave room for changes.
    Resync,
    /// A timer or a change, for a parent whose last pass was slow.
    Slow,
    Timer,
    Change,
    /// The parent is new or has gone, or its metadata has changed.
    Parent,
    /// The parent's spec has changed, which also ends any slowing down.
    Edit,
}

/// Which parents may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Closed,
    /// The caches are loading, so each pass costs live reads.
    EditsOnly,
    Open,
}

/// One state of one object: the hash of its UID, and its resourceVersion or 0 once it has gone.
pub(crate) type OwnWrite = (u64, u64);

#[derive(Default)]
struct Entry {
    queued: Option<(Priority, Instant)>,
    timer: Option<Instant>,
    slowed_until: Option<Instant>,
    busy: Option<Streak>,
    was_slow: bool,
    /// Writes of the last pass that it overwrote itself, which a lagging watch will still report.
    overtaken: Box<[OwnWrite]>,
    state: ParentState,
}

struct ActivePass {
    priority: Priority,
    queued: Instant,
    started: Instant,
    /// With the state that caused each, if that may turn out to be the pass's own write.
    wakes: HashSet<(Priority, Option<OwnWrite>)>,
}

pub(crate) struct Job {
    pub key: Key,
    pub state: ParentState,
    pub waited: Duration,
    /// A latecomer or a lone edit, which is not to wait for the memory that the other passes hold.
    pub is_urgent: bool,
}

#[derive(Default)]
pub(crate) struct Finish {
    /// None if the parent has gone.
    pub state: Option<ParentState>,
    pub again_at: Option<Instant>,
    pub own_writes: Vec<OwnWrite>,
}

#[derive(Default)]
pub(crate) struct Queue {
    entries: HashMap<Key, Entry>,
    /// By priority. A key stays behind in a lower level when it is promoted, and is skipped there.
    levels: [VecDeque<Key>; 6],
    timers: BTreeSet<(Instant, Key)>,
    active: HashMap<Key, ActivePass>,
    depth: usize,
    taken: u32,
    pub stage: Stage,
    /// Requests to the API server are waiting for a permit.
    pub congested: bool,
    pub adds: u64,
}

impl Queue {
    pub fn wake(&mut self, key: &Key, priority: Priority, own_write: Option<OwnWrite>, now: Instant) {
        if own_write
            .is_some_and(|own_write| self.entries.get(key).is_some_and(|entry| entry.overtaken.contains(&own_write)))
        {
            return;
        }
        if let Some(pass) = self.active.get_mut(key) {
            pass.wakes.insert((priority, own_write));
            return;
        }
        let entry = self.entries.entry(key.clone()).or_default();
        let priority = match priority {
            Priority::Timer | Priority::Change if entry.was_slow => Priority::Slow,
            other => other,
        };
        if priority == Priority::Edit {
            entry.slowed_until = None;
            entry.busy = None;
        }
        if let Some(until) = entry.slowed_until.filter(|until| now < *until) {
            return self.set_timer(key, Some(until));
        }
        match entry.queued {
            Some((queued, _)) if queued >= priority => return,
            Some((_, since)) if priority < Priority::Parent => entry.queued = Some((priority, since)),
            // A person has come only now, however long the parent has been waiting.
            Some(_) => entry.queued = Some((priority, now)),
            None => {
                entry.queued = Some((priority, now));
                self.depth += 1;
                self.adds += 1;
            }
        }
        self.levels[priority as usize].push_back(key.clone());
    }

    fn set_timer(&mut self, key: &Key, at: Option<Instant>) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        if let Some(old) = std::mem::replace(&mut entry.timer, at) {
            self.timers.remove(&(old, key.clone()));
        }
        if let Some(at) = at {
            self.timers.insert((at, key.clone()));
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn finish(&mut self, key: &Key, finish: Finish, now: Instant) {
        let Some(pass) = self.active.remove(key) else { return };
        match (finish.state, self.entries.get_mut(key)) {
            (Some(state), Some(entry)) => {
                if !finish.own_writes.is_empty() {
                    entry.busy = Some(Streak::extend(entry.busy, BUSY, now));
                    let last: HashMap<u64, u64> = finish.own_writes.iter().copied().collect();
                    entry.overtaken = finish
                        .own_writes
                        .iter()
                        .copied()
                        .filter(|(object, version)| last[object] != *version)
                        .collect();
                }
                entry.slowed_until = state.slowed_until().max(entry.busy.and_then(|busy| busy.slowed_until(BUSY)));
                // A pass that does nothing, as for a paused parent, leaves an ended contest in the state.
                let contest_ends = state.contest_ends().filter(|end| *end > pass.started);
                let again_at = [finish.again_at, contest_ends].into_iter().flatten().min();
                entry.state = state;
                entry.was_slow = now - pass.started >= SLOW_PASS;
                self.set_timer(key, again_at);
            }
            _ => _ = self.entries.remove(key),
        }
        let own: HashSet<OwnWrite> = finish.own_writes.into_iter().collect();
        let others =
            pass.wakes.into_iter().filter(|(_, own_write)| own_write.is_none_or(|own_write| !own.contains(&own_write)));
        if let Some(priority) = others.map(|(priority, _)| priority).max() {
            self.wake(key, priority, None, now);
        }
    }

    pub fn has_pass_from_before(&self, moment: Instant) -> bool {
        self.active.values().any(|pass| pass.started <= moment)
    }

    /// Drops what is remembered of each parent, and of the host's own writes for it.
    pub fn forget_history(&mut self) {
        for entry in self.entries.values_mut() {
            *entry = Entry { queued: entry.queued, timer: entry.timer, ..Entry::default() };
        }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How long each active pass has run.
    pub fn ages(&self, now: Instant) -> Vec<Duration> {
        self.active.values().map(|pass| now - pass.started).collect()
    }
}
