//! What the host keeps in memory about a parent between passes.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use windlass_core::{
    children::{
        decide::{Action, Why},
        desired::DesiredChild,
    },
    journal::Resource,
    object::{Id, Key, Kind, Object, quick_hash},
    rate_limit::{self, CONTESTED, Streak},
    status::{
        error::{PassError, Reason},
        merge::Update,
    },
    text::some_of,
};

#[derive(Debug, Default)]
pub struct ParentState {
    uid_hash: u64,
    /// Failed passes in a row.
    pub failures: u32,
    /// A hash of what the last `desire` was given and read.
    inputs: u64,
    /// Whether the `desire` before it had the same inputs.
    same_inputs: bool,
    /// The Events that the last pass reported. None before the first pass of this process.
    pub(super) events: Option<Vec<RecordedEvent>>,
    pub(super) unstored: Option<Box<UnstoredStatus>>,
    /// By key: the journal's entries whose ids could not be stored.
    pub(super) unsettled: BTreeMap<String, Resource>,
    /// `finalize` has finished for a parent that left the selector and keeps the finalizer for its children.
    pub(super) finalized: bool,
    /// A hash of a status that the API server stores differently, together with how it stores it.
    pub(super) accepted_status: Option<u64>,
    /// By child key: the `decide::fingerprint` of a child that looks drifted even after a write.
    accepted: BTreeMap<String, u64>,
    /// By child key.
    rewrites: BTreeMap<String, Rewrites>,
    /// Writes that got no clear answer, whose result no cache may show yet. The create of a child that needs the
    /// finalizer has the time until which it may land.
    pub(super) uncertain: BTreeMap<(Kind, Key), Option<Instant>>,
    /// Until when a create that an earlier process sent may land.
    pub(super) inherited_creates_until: Option<Instant>,
    /// The resourceVersion at which the API server refused to withdraw a patch, with the warning about it.
    pub(super) refused_withdrawals: BTreeMap<Id, (u64, PassError)>,
}

#[derive(Clone, Debug)]
pub(super) struct RecordedEvent {
    pub hash: u64,
    /// None if the API server refused it.
    pub key: Option<Key>,
    pub warning: bool,
    /// When it was last known to exist.
    pub checked: Instant,
}

/// A status that could not be written, and that may hold the only record of an outside call.
#[derive(Clone, Debug)]
pub(super) struct UnstoredStatus {
    pub update: Update,
    pub generation: Option<i64>,
}

/// Writes of one child for which the plugin's inputs give no reason.
#[derive(Debug)]
struct Rewrites {
    streak: Streak,
    body_hash: u64,
    description: String,
}

/// What a later pass needs to know of one child's write.
pub(super) enum WriteNote {
    Nothing,
    Uncertain { lands_until: Option<Instant> },
    Written { action: Action, accepted: Option<u64>, other_managers: Vec<String> },
}

impl ParentState {
    /// Nothing carries over to a parent that was created again under the same name.
    pub(super) fn belong_to(&mut self, parent: &Object, inherited_creates_until: Option<Instant>) {
        if self.uid_hash != parent.uid_hash {
            *self = Self { uid_hash: parent.uid_hash, inherited_creates_until, ..Self::default() };
        }
    }

    /// An expired deadline still counts, until a pass has checked whether the create succeeded.
    pub(super) fn creates_in_flight_until(&self) -> Option<Instant> {
        self.uncertain.values().copied().chain([self.inherited_creates_until]).flatten().max()
    }

    /// Whether the last pass left a Warning, which has to be renewed when it expires.
    pub fn has_warning(&self) -> bool {
        self.events.iter().flatten().any(|event| event.warning)
    }

    pub(super) fn note_inputs(&mut self, hash: u64) {
        self.same_inputs = self.inputs == hash;
        self.inputs = hash;
    }

    pub(super) fn has_accepted(&self, child: &DesiredChild, fingerprint: u64) -> bool {
        self.accepted.get(&child.mark.key) == Some(&fingerprint)
    }

    pub(super) fn was_rewritten(&self, child: &DesiredChild) -> bool {
        self.rewrites.contains_key(&child.mark.key)
    }

    pub(super) fn note_write(&mut self, child: &DesiredChild, note: WriteNote, now: Instant) {
        let key = &child.mark.key;
        match note {
            WriteNote::Nothing => {}
            WriteNote::Uncertain { lands_until } => {
                let known = self.uncertain.entry((child.kind.clone(), child.key().clone())).or_default();
                *known = lands_until.max(*known);
            }
            WriteNote::Written { action, accepted, other_managers } => {
                self.accepted.extend(accepted.map(|fingerprint| (key.clone(), fingerprint)));
                let Some(description) = self.describe_rewrite(child.id(), &action, &other_managers) else { return };
                let body_hash = quick_hash(child.enforced().to_string());
                let earlier = self.rewrites.get(key).filter(|it| self.same_inputs || it.body_hash == body_hash);
                let streak = Streak::extend(earlier.map(|it| it.streak), CONTESTED, now);
                self.rewrites.insert(key.clone(), Rewrites { streak, body_hash, description });
            }
        }
    }

    /// None for a write that a change of the plugin's inputs explains.
    fn describe_rewrite(&self, id: &Id, action: &Action, other_managers: &[String]) -> Option<String> {
        Some(match action {
            Action::Update(Why::Drifted(path)) if other_managers.is_empty() => {
                format!("another writer keeps removing {path} of {id}")
            }
            Action::Update(Why::Drifted(path)) => format!(
                "manager {} keeps changing {path} of {id}; stop it, or leave the field to it",
                other_managers.join(" or ")
            ),
            Action::Patch => format!("the patch of {id} keeps being undone or changing"),
            Action::Create if self.same_inputs => format!("another writer keeps deleting {id}"),
            Action::Update(Why::Changed) if self.same_inputs => format!(
                "the plan for {id} differs on every pass though its inputs do not; keep random values and times out of it"
            ),
            _ => return None,
        })
    }

    pub(super) fn next_backoff(&self) -> Duration {
        rate_limit::backoff(self.failures + 1)
    }

    /// The children that are rewritten too often, each with the time until which it slows the parent down.
    fn contests(&self) -> impl Iterator<Item = (&Rewrites, Instant)> {
        self.rewrites.values().filter_map(|rewrites| Some((rewrites, rewrites.streak.slowed_until(CONTESTED)?)))
    }

    pub(super) fn contested(&mut self, now: Instant) -> Option<PassError> {
        self.rewrites.retain(|_, rewrites| now < rewrites.streak.ends(CONTESTED));
        let mut descriptions: Vec<_> = self.contests().map(|(rewrites, _)| rewrites.description.clone()).collect();
        if descriptions.is_empty() {
            return None;
        }
        descriptions.sort();
        Some(Reason::Contested.because(format!("writes are slowed down: {}", some_of(&descriptions, 3))))
    }

    pub fn slowed_until(&self) -> Option<Instant> {
        self.contests().map(|(_, until)| until).max()
    }

    /// When a pass is needed to report that no child is contested any more.
    pub fn contest_ends(&self) -> Option<Instant> {
        self.contests().map(|(rewrites, _)| rewrites.streak.ends(CONTESTED)).max()
    }
}
