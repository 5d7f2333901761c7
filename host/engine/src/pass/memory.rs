//! What the host remembers of a parent between passes. Losing it costs at most a needless request.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use serde_json::Value;
use windlass_core::{
    object::{Key, Kind, Object},
    rate_limit::{self, FIGHT, Streak},
    text::some_of,
};

use super::Trouble;

#[derive(Debug, Default)]
pub struct Memory {
    uid_hash: u64,
    /// Failed passes in a row.
    pub failures: u32,
    /// The parent has been seen to be deleted with `--cascade=orphan`, of which it keeps no sign.
    pub orphaning: bool,
    /// A hash of what the last `desire` was given and read.
    pub(super) inputs: u64,
    /// Whether those were the same as the time before.
    pub(super) same_inputs: bool,
    /// Hashes of the Events that the last pass reported; none before the first pass of this process.
    pub(super) events: Option<Vec<u64>>,
    /// A hash of a status that the API server stores differently, together with how it stores it.
    pub(super) accepted_status: u64,
    pub(super) rare: Option<Box<Rare>>,
}

/// What most parents never need.
#[derive(Debug, Default)]
pub(super) struct Rare {
    /// By child key: see `action::fingerprint`.
    pub accepted: HashMap<String, u64>,
    pub rewrites: HashMap<String, Rewrites>,
    /// Writes that got no clear answer, whose result no cache may show yet.
    pub uncertain: BTreeSet<(Kind, Key)>,
    /// By child key: the body of a replacement, with its `initial` values, until it has been created.
    pub carried: HashMap<String, Value>,
}

#[derive(Debug)]
pub(super) struct Rewrites {
    pub streak: Streak,
    pub desired: u64,
    pub description: String,
}

impl Memory {
    /// Nothing carries over to a parent that was made again under the same name.
    pub fn for_parent(self, parent: &Object) -> Self {
        if self.uid_hash == parent.uid_hash { self } else { Self { uid_hash: parent.uid_hash, ..Self::default() } }
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn next_backoff(&self) -> Duration {
        rate_limit::backoff(self.failures + 1)
    }

    fn fights(&self) -> impl Iterator<Item = (&Rewrites, Instant)> {
        let rewrites = self.rare.iter().flat_map(|rare| rare.rewrites.values());
        rewrites.filter_map(|rewrites| Some((rewrites, rewrites.streak.slowed_until(FIGHT)?)))
    }

    pub(super) fn fight(&mut self, now: Instant) -> Option<Trouble> {
        let rare = self.rare.as_mut()?;
        rare.rewrites.retain(|_, rewrites| now < rewrites.streak.ends(FIGHT));
        let mut descriptions: Vec<_> = self.fights().map(|(rewrites, _)| rewrites.description.clone()).collect();
        descriptions.sort();
        let message = format!("writes are slowed down: {}", some_of(&descriptions, 3));
        (!descriptions.is_empty()).then(|| Trouble::new("Contested", message))
    }

    pub fn slowed_until(&self) -> Option<Instant> {
        self.fights().map(|(_, until)| until).max()
    }

    /// When a pass is needed to say that a fight is over.
    pub fn fight_ends(&self) -> Option<Instant> {
        self.fights().map(|(rewrites, _)| rewrites.streak.ends(FIGHT)).max()
    }
}
