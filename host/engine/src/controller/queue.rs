//! Which parent runs next. One pass at a time per parent, and real changes ahead of start-up and timers.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use windlass_core::{
    object::Key,
    rate_limit::{BUSY, Streak},
};

use crate::pass::ParentState;

/// One in this many passes is taken from a lower priority, so that a stream of changes cannot starve timers.
const LOW_PRIORITY_PERIOD: u32 = 8;
/// While requests wait for a permit, more passes would only wait too, each with its memory.
const PASSES_IN_CONGESTION: usize = 2;
/// After this long, one more pass starts anyway, since the active ones may be waiting for something else.
const PAUSE_IN_CONGESTION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Start-up and reload, which use only some of the workers and so leave room for changes.
    Resync,
    Timer,
    Change,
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
    /// Writes of the last pass that it overwrote itself, which a lagging watch will still report.
    overtaken: Box<[OwnWrite]>,
    state: ParentState,
}

struct ActivePass {
    priority: Priority,
    started: Instant,
    /// With the state that caused each, if that may turn out to be the pass's own write.
    wakes: HashSet<(u8, Option<OwnWrite>)>,
}

pub(crate) struct Job {
    pub key: Key,
    pub state: ParentState,
    pub waited: Duration,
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
    /// By `level`. A key stays behind in a lower level when it is promoted, and is skipped there.
    levels: [VecDeque<Key>; 3],
    timers: BTreeSet<(Instant, Key)>,
    active: HashMap<Key, ActivePass>,
    depth: usize,
    taken: u32,
    pub stage: Stage,
    /// Requests to the API server are waiting for a permit.
    pub congested: bool,
    pub adds: u64,
}

const PRIORITIES: [Priority; 4] = [Priority::Resync, Priority::Timer, Priority::Change, Priority::Edit];

fn level(priority: Priority) -> usize {
    (priority as usize).min(2)
}

impl Queue {
    pub fn wake(&mut self, key: &Key, priority: Priority, own_write: Option<OwnWrite>, now: Instant) {
        if own_write
            .is_some_and(|own_write| self.entries.get(key).is_some_and(|entry| entry.overtaken.contains(&own_write)))
        {
            return;
        }
        if let Some(pass) = self.active.get_mut(key) {
            pass.wakes.insert((priority as u8, own_write));
            return;
        }
        let entry = self.entries.entry(key.clone()).or_default();
        let priority =
            if priority == Priority::Change && self.stage != Stage::Open { Priority::Timer } else { priority };
        if priority == Priority::Edit {
            entry.slowed_until = None;
            entry.busy = None;
        }
        if let Some(until) = entry.slowed_until.filter(|until| now < *until) {
            return self.set_timer(key, Some(until));
        }
        match entry.queued {
            Some((queued, _)) if level(queued) >= level(priority) => return,
            Some((_, since)) => entry.queued = Some((priority, since)),
            None => {
                entry.queued = Some((priority, now));
                self.depth += 1;
                self.adds += 1;
            }
        }
        self.levels[level(priority)].push_back(key.clone());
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

    pub fn take(&mut self, workers: usize, now: Instant) -> Option<Job> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_timer(&key, None);
            self.wake(&key, Priority::Timer, None, now);
        }
        let (workers, open) = match self.stage {
            Stage::Closed => (0, false),
            Stage::EditsOnly => (workers.div_ceil(4), false),
            Stage::Open => (workers, true),
        };
        if self.active.len() >= workers || self.pauses_for_congestion(now) {
            return None;
        }
        let running = |most: Priority| self.active.values().filter(|pass| pass.priority <= most).count();
        let may_resync = running(Priority::Resync) < workers.div_ceil(4);
        // Timers leave a worker free, since passes that wait for a slow service are mostly retries.
        let may_time = open && running(Priority::Timer) < (workers - 1).max(1);
        self.taken = self.taken.wrapping_add(1);
        let order = match (self.taken % LOW_PRIORITY_PERIOD, self.taken / LOW_PRIORITY_PERIOD % 2) {
            (0, 0) => [0, 1, 2],
            (0, _) => [1, 0, 2],
            _ => [2, 1, 0],
        };
        let mut levels = order.into_iter().filter(|level| [may_resync && may_time, may_time, true][*level]);
        let (key, priority, since) = levels.find_map(|level| self.pop(level))?;
        self.depth -= 1;
        self.set_timer(&key, None);
        self.active.insert(key.clone(), ActivePass { priority, started: now, wakes: HashSet::new() });
        let state = std::mem::take(&mut self.entries.get_mut(&key)?.state);
        Some(Job { key, state, waited: now - since })
    }

    fn pauses_for_congestion(&self, now: Instant) -> bool {
        self.congested
            && self.active.len() >= PASSES_IN_CONGESTION
            && self.active.values().any(|pass| now < pass.started + PAUSE_IN_CONGESTION)
    }

    fn pop(&mut self, from: usize) -> Option<(Key, Priority, Instant)> {
        loop {
            let key = self.levels[from].pop_front()?;
            let queued = self
                .entries
                .get_mut(&key)
                .and_then(|entry| entry.queued.take_if(|(priority, _)| level(*priority) == from));
            if let Some((priority, since)) = queued {
                return Some((key, priority, since));
            }
        }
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
                let again_at = [finish.again_at, state.contest_ends()].into_iter().flatten().min();
                entry.state = state;
                self.set_timer(key, again_at);
            }
            _ => _ = self.entries.remove(key),
        }
        let own: HashSet<OwnWrite> = finish.own_writes.into_iter().collect();
        let others =
            pass.wakes.into_iter().filter(|(_, own_write)| own_write.is_none_or(|own_write| !own.contains(&own_write)));
        if let Some(priority) = others.map(|(priority, _)| priority).max() {
            self.wake(key, PRIORITIES[priority as usize], None, now);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        Key::new("n", name)
    }

    fn open() -> Queue {
        Queue { stage: Stage::Open, ..Queue::default() }
    }

    fn wrote(own_writes: Vec<OwnWrite>) -> Finish {
        Finish { state: Some(ParentState::default()), again_at: None, own_writes }
    }

    #[test]
    fn a_change_overtakes_a_sweep_which_leaves_workers_free() {
        let (mut queue, now) = (open(), Instant::now());
        ["a", "b", "c"].iter().for_each(|name| queue.wake(&key(name), Priority::Resync, None, now));
        assert_eq!(queue.take(4, now).unwrap().key, key("a"));
        assert!(queue.take(4, now).is_none());
        queue.wake(&key("c"), Priority::Change, None, now);
        assert_eq!(queue.take(4, now).unwrap().key, key("c"));
        assert_eq!(queue.depth(), 1);
    }

    #[test]
    fn while_caches_load_only_edits_run_and_no_other_wake_is_lost() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        for (name, priority) in [("a", Priority::Change), ("b", Priority::Edit), ("c", Priority::Resync)] {
            queue.wake(&key(name), priority, None, now);
        }
        let mut taken_at = |stage| {
            queue.stage = stage;
            Vec::from_iter(std::iter::from_fn(|| queue.take(16, now)).map(|job| job.key.name().to_owned())).concat()
        };
        assert_eq!([Stage::Closed, Stage::EditsOnly, Stage::Open].map(&mut taken_at), ["", "b", "ac"]);
    }

    #[test]
    fn congestion_allows_two_passes_and_then_one_more_every_two_seconds_up_to_the_workers() {
        for (workers, expected) in [(1, [1, 0, 0, 0, 0]), (3, [2, 0, 1, 0, 0]), (16, [2, 0, 1, 1, 4])] {
            let (mut queue, start) = (open(), Instant::now());
            (0..8).for_each(|index| queue.wake(&key(&index.to_string()), Priority::Edit, None, start));
            let started =
                [(0, true), (1999, true), (2000, true), (4000, true), (4000, false)].map(|(ms, congested)| {
                    queue.congested = congested;
                    std::iter::from_fn(|| queue.take(workers, start + Duration::from_millis(ms))).count()
                });
            assert_eq!(started, expected, "{workers} workers");
        }
    }

    #[test]
    fn slow_retries_do_not_hold_back_an_edit_in_congestion() {
        let (mut queue, start) = (open(), Instant::now());
        (0..20).for_each(|index| queue.wake(&key(&index.to_string()), Priority::Timer, None, start));
        assert_eq!(std::iter::from_fn(|| queue.take(16, start)).count(), 15);
        let later = start + PAUSE_IN_CONGESTION;
        queue.congested = true;
        queue.wake(&key("edited"), Priority::Edit, None, later);
        assert_eq!(queue.take(16, later).unwrap().key, key("edited"));
    }

    #[test]
    fn a_wake_during_a_pass_runs_after_it_unless_it_was_the_passs_own_write() {
        for (own, runs_again) in [((1, 7), false), ((1, 6), true)] {
            let (mut queue, now) = (open(), Instant::now());
            queue.wake(&key("a"), Priority::Change, None, now);
            queue.take(4, now).unwrap();
            queue.wake(&key("a"), Priority::Change, Some((1, 7)), now);
            assert!(queue.take(4, now).is_none());
            queue.finish(&key("a"), wrote(vec![own]), now);
            assert_eq!(queue.take(4, now).is_some(), runs_again);
        }
    }

    #[test]
    fn after_a_restore_no_change_is_taken_for_an_own_write_and_no_state_is_kept() {
        let now = Instant::now();
        let mut queue = open();
        queue.wake(&key("a"), Priority::Change, None, now);
        let mut state = queue.take(4, now).unwrap().state;
        state.failures = 3;
        queue.finish(&key("a"), Finish { state: Some(state), ..wrote(vec![(1, 6), (1, 7)]) }, now);
        queue.wake(&key("a"), Priority::Change, Some((1, 6)), now);
        assert!(queue.take(4, now).is_none());

        queue.forget_history();
        queue.wake(&key("a"), Priority::Change, Some((1, 6)), now);
        assert_eq!(queue.take(4, now).unwrap().state.failures, 0);
    }

    #[test]
    fn a_parent_that_never_settles_is_slowed_but_an_edit_is_not() {
        let (mut queue, now) = (open(), Instant::now());
        let mut passes = 0;
        queue.wake(&key("a"), Priority::Change, None, now);
        while queue.take(4, now).is_some() {
            passes += 1;
            queue.finish(&key("a"), wrote(vec![(1, passes)]), now);
            queue.wake(&key("a"), Priority::Change, None, now);
        }
        assert_eq!((passes, queue.next_timer()), (31, Some(now + Duration::from_millis(500))));
        queue.wake(&key("a"), Priority::Edit, None, now);
        assert!(queue.take(4, now).is_some());
    }
}
