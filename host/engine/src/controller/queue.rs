//! Which parent runs next. One pass at a time per parent; people's edits first, then other changes, then timers and
//! start-up.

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
/// A parent whose last pass took this long is taken to wait for something that hangs.
const SLOW_PASS: Duration = Duration::from_secs(2);
/// One in this many workers is kept for latecomers, since a crowd that is woken together may all turn out to be slow.
const RESERVE_PERIOD: usize = 8;
/// A latecomer was woken at least this long after a parent that is still in its pass.
const LATE: Duration = Duration::from_millis(500);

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

const HIGHEST_FIRST: [Priority; 6] =
    [Priority::Edit, Priority::Parent, Priority::Change, Priority::Timer, Priority::Slow, Priority::Resync];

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
        let reserve = workers / RESERVE_PERIOD;
        let free = workers - self.active.len();
        let (key, priority, since) = match free {
            free if free > reserve => self.next_in_turn(workers, open)?,
            free => self.latecomer(free == 1)?,
        };
        let is_lone_edit = priority == Priority::Edit && self.active.values().all(|pass| pass.priority < priority);
        self.depth -= 1;
        self.set_timer(&key, None);
        self.active.insert(key.clone(), ActivePass { priority, queued: since, started: now, wakes: HashSet::new() });
        let state = std::mem::take(&mut self.entries.get_mut(&key)?.state);
        Some(Job { key, state, waited: now - since, is_urgent: is_lone_edit || free <= reserve })
    }

    fn next_in_turn(&mut self, workers: usize, open: bool) -> Option<(Key, Priority, Instant)> {
        let has_room = |up_to: Priority, most: usize| {
            open && self.active.values().filter(|pass| pass.priority <= up_to).count() < most.max(1)
        };
        // Timers leave a worker free, since passes that wait for a slow service are mostly retries.
        let may_time = has_room(Priority::Timer, workers - 1);
        let may_be_slow = may_time && has_room(Priority::Slow, workers * 3 / 4);
        let may_resync = may_be_slow && has_room(Priority::Resync, workers.div_ceil(4));
        let may = [may_resync, may_be_slow, may_time, open, open, true];
        let mut order = HIGHEST_FIRST;
        if self.taken % LOW_PRIORITY_PERIOD == LOW_PRIORITY_PERIOD - 1 {
            // Each of the lower levels has its turn at being first.
            let turn = (self.taken / LOW_PRIORITY_PERIOD) as usize;
            order.rotate_left(1 + turn % (HIGHEST_FIRST.len() - 1));
        }
        let next = order.into_iter().filter(|level| may[*level as usize]).find_map(|level| self.pop(level))?;
        self.taken = self.taken.wrapping_add(1);
        Some(next)
    }

    /// The parent that was woken last, if it is no part of the crowd that has the other workers. The last worker is only
    /// for what a person has done, and not for the next in a stream of the same.
    fn latecomer(&mut self, is_last_worker: bool) -> Option<(Key, Priority, Instant)> {
        let oldest = self.active.values().map(|pass| pass.queued).min()?;
        let levels = if self.stage != Stage::Open { 1 } else { 3 - usize::from(is_last_worker) };
        HIGHEST_FIRST[..levels].iter().find_map(|&level| {
            let queued_at =
                |key: &Key| self.entries.get(key)?.queued.filter(|(at, _)| *at == level).map(|(_, since)| since);
            let keys = &mut self.levels[level as usize];
            while queued_at(keys.back()?).is_none() {
                keys.pop_back();
            }
            let alike = self.active.values().filter(|pass| is_last_worker && pass.priority == level);
            let before = || keys.iter().rev().nth(1).and_then(queued_at).unwrap_or(oldest);
            let crowd = alike.map(|pass| pass.queued).max().map_or(oldest, |latest| latest.max(before()));
            let queued = &mut self.entries.get_mut(keys.back()?)?.queued;
            let (_, since) = queued.take_if(|(_, since)| *since >= crowd + LATE)?;
            Some((keys.pop_back()?, level, since))
        })
    }

    fn pauses_for_congestion(&self, now: Instant) -> bool {
        self.congested
            && self.active.len() >= PASSES_IN_CONGESTION
            && self.active.values().any(|pass| now < pass.started + PAUSE_IN_CONGESTION)
    }

    fn pop(&mut self, from: Priority) -> Option<(Key, Priority, Instant)> {
        loop {
            let key = self.levels[from as usize].pop_front()?;
            let queued =
                self.entries.get_mut(&key).and_then(|entry| entry.queued.take_if(|(priority, _)| *priority == from));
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
        assert_eq!(std::iter::from_fn(|| queue.take(16, start)).count(), 14);
        let later = start + PAUSE_IN_CONGESTION;
        queue.congested = true;
        queue.wake(&key("edited"), Priority::Edit, None, later);
        assert_eq!(queue.take(16, later).unwrap().key, key("edited"));
    }

    #[test]
    fn an_edit_goes_ahead_of_new_parents_and_those_ahead_of_woken_ones() {
        let (mut queue, now) = (open(), Instant::now());
        for (name, priority) in [("c", Priority::Change), ("b", Priority::Parent), ("a", Priority::Edit)] {
            queue.wake(&key(name), priority, None, now);
        }
        let taken = std::iter::from_fn(|| queue.take(16, now)).map(|job| job.key.name().to_owned());
        assert_eq!(String::from_iter(taken), "abc");
    }

    #[test]
    fn a_crowd_that_hangs_leaves_workers_for_those_who_come_later() {
        for priority in [Priority::Change, Priority::Parent, Priority::Edit] {
            let (mut queue, start) = (open(), Instant::now());
            (0..100).for_each(|index| queue.wake(&key(&index.to_string()), priority, None, start));
            assert_eq!(std::iter::from_fn(|| queue.take(16, start)).count(), 14);
            for (name, priority) in [("woken", Priority::Change), ("edited", Priority::Edit)] {
                queue.wake(&key(name), priority, None, start + LATE);
                assert_eq!(queue.take(16, start + LATE).unwrap().key, key(name));
            }
        }
    }

    #[test]
    fn a_crowd_that_comes_one_by_one_leaves_the_last_worker_too() {
        let (mut queue, mut now) = (open(), Instant::now());
        for index in 0..100 {
            now += LATE / 5;
            queue.wake(&key(&index.to_string()), Priority::Edit, None, now);
            queue.take(16, now);
        }
        queue.wake(&key("later"), Priority::Edit, None, now + LATE);
        assert_eq!(queue.take(16, now + LATE).unwrap().key, key("later"));
    }

    #[test]
    fn parents_that_were_slow_get_three_quarters_of_the_workers() {
        let (mut queue, mut now) = (open(), Instant::now());
        let crowd = Vec::from_iter((0..30).map(|index| key(&index.to_string())));
        for key in &crowd {
            queue.wake(key, Priority::Change, None, now);
            queue.take(16, now).unwrap();
            now += SLOW_PASS;
            queue.finish(key, wrote(Vec::new()), now);
        }
        crowd.iter().for_each(|key| queue.wake(key, Priority::Change, None, now));
        assert_eq!(std::iter::from_fn(|| queue.take(16, now)).count(), 12);
    }

    #[test]
    fn no_wake_is_lost_and_no_parent_has_two_passes_at_once() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut now, workers) = (open(), Instant::now(), random.usize(1..20));
            let (mut woken, mut active) = (HashSet::new(), Vec::new());
            for step in 0..2000 {
                now += Duration::from_millis(random.u64(..200));
                if step < 1000 {
                    let name = key(&random.u8(..40).to_string());
                    queue.wake(&name, random.choice(HIGHEST_FIRST).unwrap(), None, now);
                    woken.insert(name);
                }
                while let Some(job) = queue.take(workers, now) {
                    assert!(!active.contains(&job.key) && active.len() < workers, "seed {seed}");
                    woken.remove(&job.key);
                    active.push(job.key);
                }
                if let Some(index) = random.choice(0..active.len()).filter(|_| random.bool()) {
                    queue.finish(&active.swap_remove(index), wrote(Vec::new()), now);
                }
            }
            assert!(woken.is_empty() && queue.depth() == 0, "seed {seed}: {woken:?}");
        }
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
