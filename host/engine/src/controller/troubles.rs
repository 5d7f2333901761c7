//! The parents of one controller that may need a person. The gauges count them by state, and never name one.

use std::{collections::HashMap, time::Instant};

use parking_lot::Mutex;
use windlass_core::{
    abi::{
        error::Cause,
        report::{Outcome, State},
    },
    object::{Key, Object},
    status::error::Reason,
};

use super::informers::Informers;
use crate::{
    metrics::{Labels, Sampled},
    pass::{ParentState, ReconcileResult},
};

/// Each has its own remedy. A parent is in the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    InDoubt,
    Deleting,
    Held,
    Contested,
    Failing,
}

impl Trouble {
    const ALL: [Self; 5] = [Self::InDoubt, Self::Deleting, Self::Held, Self::Contested, Self::Failing];

    fn label(self) -> &'static str {
        match self {
            Self::InDoubt => "in_doubt",
            Self::Deleting => "deleting",
            Self::Held => "held",
            Self::Contested => "contested",
            Self::Failing => "failing",
        }
    }

    /// A parent that goes back and forth between these has not been well in between.
    fn is_fault(self) -> bool {
        matches!(self, Self::InDoubt | Self::Contested | Self::Failing)
    }

    /// What the pass alone shows.
    fn of_pass(result: &ReconcileResult, is_fought_over: bool) -> Option<Self> {
        let is_anothers = |it: &Outcome| matches!(&it.state, State::Failed(error) if error.cause == Cause::Conflict);
        match result.error.as_ref().map(|error| error.reason) {
            Some(Reason::CreateUnconfirmed) => Some(Self::InDoubt),
            Some(Reason::Held) => Some(Self::Held),
            _ if is_fought_over || result.outcomes.children.iter().any(is_anothers) => Some(Self::Contested),
            _ => result.failure().map(|_| Self::Failing),
        }
    }

    /// Adds what the parent shows as it is now.
    fn of_parent(shown: Option<Self>, informers: &Informers, parent: &Object) -> Option<Self> {
        let is_held = || informers.safeguards.as_ref().is_some_and(|it| it.gate.is_held(&informers.tag(&parent.key)));
        let has_finalizer = || informers.spec.finalizer_names().iter().any(|it| parent.meta().finalizers.contains(it));
        match shown {
            _ if parent.terminating && !has_finalizer() => None,
            Some(Self::InDoubt) => shown,
            _ if parent.terminating => Some(Self::Deleting),
            // A loss that is withheld until it is approved fails the pass too.
            Some(_) if is_held() => Some(Self::Held),
            _ => shown,
        }
    }
}

/// Each with the time since which it has been so. A parent that is well has no entry.
#[derive(Default)]
pub(super) struct Troubles(Mutex<HashMap<Key, (Trouble, Instant)>>);

impl Troubles {
    /// For the end of a pass. A stale one shows nothing.
    pub async fn note(
        &self,
        informers: &Informers,
        key: &Key,
        was_terminating: bool,
        result: &ReconcileResult,
        state: &ParentState,
    ) {
        if result.stale.is_some() {
            return;
        }
        let now = Instant::now();
        let shown = Trouble::of_pass(result, state.contest_ends().is_some_and(|end| now < end));
        if shown.is_none() && !was_terminating {
            return self.forget(key);
        }
        let latest = async || informers.parent(key).await.ok().flatten();
        let Some(trouble) = latest().await.and_then(|parent| Trouble::of_parent(shown, informers, &parent)) else {
            return self.forget(key);
        };
        self.set(key, trouble, now);
        // A parent that went just now was forgotten before it was entered.
        if latest().await.is_none() {
            self.forget(key);
        }
    }

    fn set(&self, key: &Key, trouble: Trouble, now: Instant) {
        let mut all = self.0.lock();
        let goes_on = |earlier: Trouble| earlier == trouble || (earlier.is_fault() && trouble.is_fault());
        let since = all.get(key).filter(|(earlier, _)| goes_on(*earlier)).map_or(now, |(_, since)| *since);
        all.insert(key.clone(), (trouble, since));
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    pub fn parents(&self) -> Vec<Key> {
        self.0.lock().keys().cloned().collect()
    }

    /// Shards of one plugin in one process have the same labels, so this adds to what is there.
    pub fn sample(&self, sampled: &Sampled, controller: &Labels) {
        let all = self.0.lock();
        for trouble in Trouble::ALL {
            let labels = [&controller[..], &[("state", trouble.label().to_owned())]].concat();
            let starts = all.values().filter(|(it, _)| *it == trouble).map(|(_, since)| since);
            sampled.troubled_parents.get_or_create(&labels).inc_by(starts.clone().count() as f64);
            let longest = sampled.longest_trouble.get_or_create(&labels);
            longest.set(starts.min().map_or(0.0, |since| since.elapsed().as_secs_f64()).max(longest.get()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_time_goes_on_between_faults_and_starts_anew_for_a_deletion_or_after_a_recovery() {
        let (troubles, key, start) = (Troubles::default(), Key::new("shop", "web"), Instant::now());
        let since = |trouble, second| {
            troubles.set(&key, trouble, start + Duration::from_secs(second));
            (troubles.0.lock()[&key].1 - start).as_secs()
        };
        assert_eq!([since(Trouble::Held, 1), since(Trouble::Held, 2)], [1, 1]);
        assert_eq!([since(Trouble::Failing, 3), since(Trouble::Contested, 4), since(Trouble::Failing, 5)], [3; 3]);
        troubles.forget(&key);
        assert_eq!([since(Trouble::Failing, 6), since(Trouble::Deleting, 7)], [6, 7]);
    }
}
