//! Which parent runs next: people's edits first, then other changes, then timers and start-up.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use windlass_core::object::Key;

use super::{ActivePass, Job, Priority, Queue, Stage};

/// One in this many passes is taken from a lower priority, so that a stream of changes cannot starve timers.
const LOW_PRIORITY_PERIOD: u32 = 8;
/// While requests wait for a permit, more passes would only wait too, each with its memory.
const PASSES_IN_CONGESTION: usize = 2;
/// After this long, one more pass starts anyway, since the active ones may be waiting for something else.
pub(super) const PAUSE_IN_CONGESTION: Duration = Duration::from_secs(2);
/// One in this many workers is kept for latecomers, since a crowd that is woken together may all turn out to be slow.
const RESERVE_PERIOD: usize = 8;
/// A latecomer was woken at least this long after a parent that is still in its pass.
pub(super) const LATE: Duration = Duration::from_millis(500);

pub(super) const HIGHEST_FIRST: [Priority; 6] =
    [Priority::Edit, Priority::Parent, Priority::Change, Priority::Timer, Priority::Slow, Priority::Resync];

impl Queue {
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
}
