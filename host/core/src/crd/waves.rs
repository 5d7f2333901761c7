//! Decides which parents a new revision gets next, and when it has to stop.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;

use super::{
    rollout_spec::Staging,
    rollout_status::{Hashes, RolloutStatus, ShortHash, Stop},
};
use crate::{object::Id, text::some_of};

/// The status has to hold each. Any others get the new revision when these are healthy.
pub const MOST_STAGED: usize = 10_000;
/// A parent has to be healthy for this long, so that a pass which another's write sets off is judged too.
const SETTLING: Duration = Duration::from_secs(1);
/// What a wave gets from a new leader, whose predecessor may have died before it wrote anything.
const GRACE: Duration = Duration::from_secs(60);
/// Among many parents some are always being edited or scaled, so one in this many may be unhealthy again after it was seen
/// healthy in the wave.
const RELAPSE_PERIOD: usize = 10;
const EXAMPLES: usize = 3;

/// From best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Good,
    /// It is paused or being deleted, so it shows nothing about a revision.
    Unjudged,
    Bad(String),
    /// The revision that it was given to has not finished a pass for it.
    Unserved,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub id: Id,
    /// Its place in the order of the waves.
    pub rank: ShortHash,
    pub is_canary: bool,
    pub health: Health,
}

/// The parents that exist and are in scope.
pub type Survey = HashMap<ShortHash, Seen>;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub now: Timestamp,
    /// For how long this process has run the rollout.
    pub running_for: Duration,
}

/// What has been seen of the parents since the wave began. A new leader starts afresh.
#[derive(Debug, Default)]
pub struct Evidence {
    healthy_since: HashMap<ShortHash, Timestamp>,
    proven: HashSet<ShortHash>,
}

impl Evidence {
    pub fn add(&mut self, survey: &Survey, now: Timestamp) {
        for (hash, seen) in survey {
            if seen.health != Health::Good {
                self.healthy_since.remove(hash);
            } else if *self.healthy_since.entry(*hash).or_insert(now) + SETTLING <= now {
                self.proven.insert(*hash);
            }
        }
    }
}

impl RolloutStatus {
    /// Lines up the parents that differ, with the canaries first so that none is left out.
    pub fn line_up(&mut self, changed: &HashSet<ShortHash>, survey: &Survey) {
        let inherited = self.inherited.to_set();
        let mut parents = Vec::from_iter(survey.iter().filter(|(hash, _)| changed.contains(hash)));
        parents.sort_by_key(|(hash, seen)| {
            (!seen.is_canary, !inherited.contains(hash), seen.health != Health::Good, seen.rank)
        });
        self.waiting = Hashes(parents.into_iter().map(|(hash, _)| *hash).take(MOST_STAGED).collect());
        let waiting = self.waiting.to_set();
        self.excused.0.retain(|hash| waiting.contains(hash));
        self.inherited.0.retain(|hash| waiting.contains(hash));
    }

    /// Those of `parents` whose health counts.
    fn judged<'a>(&self, parents: &'a Hashes, survey: &'a Survey) -> impl Iterator<Item = (ShortHash, &'a Seen)> {
        let excused = self.excused.to_set();
        parents.0.iter().filter(move |hash| !excused.contains(hash)).filter_map(|hash| Some((*hash, survey.get(hash)?)))
    }

    /// The parents that wait and could show that the revision is bad.
    pub fn witnesses(&self, survey: &Survey) -> Vec<ShortHash> {
        let inherited = self.inherited.to_set();
        let was_healthy = |(hash, seen): &(ShortHash, &Seen)| {
            seen.health == Health::Good || (seen.health != Health::Unjudged && inherited.contains(hash))
        };
        self.judged(&self.waiting, survey).filter(was_healthy).map(|(hash, _)| hash).collect()
    }

    /// The moved parents that are worse than before, each with the reason.
    pub fn ailing(&self, survey: &Survey, evidence: &Evidence) -> Vec<(ShortHash, String)> {
        let describe = |(hash, seen): (ShortHash, &Seen)| match &seen.health {
            Health::Good | Health::Unjudged => None,
            Health::Bad(why) => Some((hash, format!("{}: {why}", seen.id))),
            Health::Unserved => Some((hash, format!("{}: it has had no pass yet", seen.id))),
        };
        let mut ailing = Vec::from_iter(self.judged(&self.moved, survey).filter_map(describe));
        let relapses = ailing.iter().filter(|(hash, _)| evidence.proven.contains(hash)).count();
        if relapses <= self.judged(&self.moved, survey).count() / RELAPSE_PERIOD {
            ailing.retain(|(hash, _)| !evidence.proven.contains(hash));
        }
        ailing
    }

    /// Empty if none is left, or in the first wave if no canary would change. Only parents that are healthy count towards
    /// a wave's size, since the others prove nothing, and the others go last.
    pub fn next_wave(&self, staging: &Staging, survey: &Survey) -> Vec<ShortHash> {
        let waiting = self.waiting.0.iter().copied().filter(|hash| survey.contains_key(hash));
        if self.wave == 0 && staging.canary.is_some() {
            return waiting.filter(|hash| survey[hash].is_canary).collect();
        }
        let proven = self.judged(&self.moved, survey).filter(|(_, seen)| seen.health != Health::Unjudged).count();
        let total = self.moved.0.len() + self.waiting.0.len();
        let goal = staging.waves.iter().map(|size| size.of(total)).filter(|goal| *goal > proven).min();
        let mut healthy = self.witnesses(survey);
        match goal {
            Some(goal) if !healthy.is_empty() => {
                healthy.truncate(goal - proven);
                healthy
            }
            _ => waiting.collect(),
        }
    }

    pub fn begin_wave(&mut self, wave: &[ShortHash], survey: &Survey, now: Timestamp) {
        let settled = &self.excused.to_set() | &HashSet::from_iter(self.witnesses(survey));
        self.excused.0.extend(wave.iter().filter(|hash| !settled.contains(hash)));
        self.moved.0.extend(wave);
        let moved = self.moved.to_set();
        self.waiting.0.retain(|hash| survey.contains_key(hash) && !moved.contains(hash));
        self.wave += 1;
        self.wave_started = Some(now.to_string());
        self.updated = self.moved.0.len() as i64;
        self.parents = self.updated + self.waiting.0.len() as i64;
        self.unhealthy = self.judged(&Hashes(wave.to_vec()), survey).count() as i64;
    }

    /// Runs the deadline, and sets or lifts the stop. Returns whether the next wave may start. A stop outlasts a
    /// recovery, since a workload that keeps crashing looks healthy now and then.
    pub fn judge(&mut self, staging: &Staging, survey: &Survey, evidence: &Evidence, clock: Clock) -> bool {
        let answered = |answer: &Option<String>| self.stop.as_ref().is_some_and(|it| Some(&it.id) == answer.as_ref());
        let (is_retried, is_skipped) = (answered(&staging.retry), answered(&staging.skip));
        if is_skipped {
            let ailing = self.ailing(survey, evidence);
            self.excused.0.extend(ailing.iter().map(|(hash, _)| *hash));
        }
        if is_retried || is_skipped {
            self.stop = None;
        }
        let ailing = Vec::from_iter(self.ailing(survey, evidence).into_iter().map(|(_, why)| why));
        self.unhealthy = ailing.len() as i64;
        if self.stop.is_some() || staging.is_paused {
            self.wave_started = None;
            return false;
        }
        let started = self.wave_started.get_or_insert_with(|| clock.now.to_string());
        let age = clock.now.duration_since(started.parse().unwrap_or(Timestamp::MIN));
        let is_overdue = Duration::try_from(age).is_ok_and(|age| age >= staging.deadline);
        if !ailing.is_empty() && is_overdue && clock.running_for >= GRACE.min(staging.deadline) {
            let deadline = humantime::format_duration(staging.deadline);
            self.wave_started = None;
            self.stop = Some(Stop {
                id: format!("{}-{:x}", self.target.record.revision, clock.now.as_millisecond()),
                message: format!(
                    "wave {} was not healthy within {deadline}: {}",
                    self.wave,
                    some_of(&ailing, EXAMPLES)
                ),
            });
        }
        let is_settled =
            |(hash, seen): (ShortHash, &Seen)| seen.health == Health::Unjudged || evidence.proven.contains(&hash);
        ailing.is_empty() && self.judged(&self.moved, survey).all(is_settled)
    }
}
