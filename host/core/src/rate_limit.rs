//! How soon a parent runs again when it fails or will not settle.

use std::time::{Duration, Instant};

/// The wait after the `failures`-th failed pass in a row.
pub fn backoff(failures: u32) -> Duration {
    doubling(Duration::from_millis(250), failures.saturating_sub(1), Duration::from_secs(60))
}

pub fn doubling(first: Duration, steps: u32, most: Duration) -> Duration {
    first.saturating_mul(1 << steps.min(20)).min(most)
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    tolerated: u32,
    /// How long a calm ends the streak, beyond the current delay.
    calm: Duration,
    longest_delay: Duration,
}

/// Writes of one child for which the plugin's inputs give no reason.
pub const CONTESTED: Rule =
    Rule { tolerated: 5, calm: Duration::from_secs(10), longest_delay: Duration::from_secs(20) };
/// Passes that write, back to back, for one generation of a parent.
pub const BUSY: Rule = Rule { tolerated: 30, calm: Duration::from_millis(500), longest_delay: Duration::from_secs(2) };

#[derive(Clone, Copy, Debug)]
pub struct Streak {
    count: u32,
    last: Instant,
}

impl Streak {
    pub fn extend(earlier: Option<Self>, rule: Rule, now: Instant) -> Self {
        let count = earlier.filter(|streak| now < streak.ends(rule)).map_or(0, |streak| streak.count);
        Self { count: count.saturating_add(1), last: now }
    }

    fn delay(&self, rule: Rule) -> Option<Duration> {
        let excess = self.count.checked_sub(rule.tolerated + 1)?;
        Some(doubling(Duration::from_millis(500), excess, rule.longest_delay))
    }

    /// None while the streak is tolerated.
    pub fn slowed_until(&self, rule: Rule) -> Option<Instant> {
        Some(self.last + self.delay(rule)?)
    }

    pub fn ends(&self, rule: Rule) -> Instant {
        self.last + self.delay(rule).unwrap_or_default() + rule.calm
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_a_minute() {
        assert_eq!([1, 2, 3, u32::MAX].map(|failures| backoff(failures).as_millis()), [250, 500, 1000, 60_000]);
    }

    #[test]
    fn a_streak_slows_after_its_tolerance_and_ends_in_calm() {
        let now = Instant::now();
        let after = |writes| (0..writes).fold(None, |streak, _| Some(Streak::extend(streak, CONTESTED, now))).unwrap();
        assert_eq!(after(5).slowed_until(CONTESTED), None);
        assert_eq!(after(7).slowed_until(CONTESTED), Some(now + Duration::from_secs(1)));
        assert_eq!(Streak::extend(Some(after(7)), CONTESTED, after(7).ends(CONTESTED)).slowed_until(CONTESTED), None);
    }
}
