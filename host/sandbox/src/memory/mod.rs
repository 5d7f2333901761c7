//! The memory that all passes and hooks of a process may hold together.
//!
//! Half of what the rest of the host leaves is a pool, of which no plugin gets more than it leaves free. A pass that
//! does not fit waits. The one that has waited longest may overdraw, and never waits again, so some pass always ends.

mod ledger;
mod share;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use windlass_core::plugin::limits::MIB;

use self::ledger::Ledger;
pub use self::share::{Exhausted, Share};
use crate::cgroup;

/// What passes share in a process that has no limit.
const WITHOUT_LIMIT: usize = 2048 * MIB;
const SAMPLE_LIFETIME: Duration = Duration::from_millis(250);

pub struct MemoryBudget {
    state: Mutex<State>,
    changed: Notify,
    /// What the process uses of a limit.
    measure: fn(usize) -> usize,
}

struct State {
    limit: Option<usize>,
    sampled: Option<Instant>,
    /// What the rest of the host uses.
    others: usize,
    ledger: Ledger,
}

/// For metrics.
pub struct MemoryUse {
    pub available: usize,
    pub held: usize,
    pub waiting: usize,
}

/// The compiler's process is in the container too.
fn used_of(limit: usize) -> usize {
    let by_container = cgroup::free_memory().map_or(0, |free| limit.saturating_sub(free as usize));
    by_container.max(cgroup::own_memory() as usize)
}

impl MemoryBudget {
    fn new(limit: Option<usize>, measure: fn(usize) -> usize) -> Self {
        let ledger = Ledger::new(WITHOUT_LIMIT);
        Self { state: Mutex::new(State { limit, sampled: None, others: 0, ledger }), changed: Notify::new(), measure }
    }

    /// Its limit is the container's, until `set_limit` is called.
    pub fn of_process() -> &'static Self {
        static BUDGET: LazyLock<MemoryBudget> =
            LazyLock::new(|| MemoryBudget::new(cgroup::memory_limit().map(|limit| limit as usize), used_of));
        &BUDGET
    }

    pub fn set_limit(&self, bytes: usize) {
        let mut state = self.state.lock();
        (state.limit, state.sampled) = (Some(bytes), None);
    }

    /// An eighth of the limit is for what nothing counts. Passes get another eighth however large the caches are.
    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if let Some(limit) = state.limit
            && state.sampled.is_none_or(|sampled| sampled.elapsed() > SAMPLE_LIFETIME)
        {
            let held = state.ledger.held();
            let others = (self.measure)(limit).saturating_sub(held);
            // What is held may not have been touched yet, and would then make the rest of the host look smaller.
            state.others = if held <= limit / 32 { others } else { others.max(state.others) };
            state.ledger.available = (limit / 8 * 7).saturating_sub(state.others).max(limit / 8);
            state.sampled = Some(Instant::now());
        }
        state
    }

    /// For memory that will not be given back, as that of a resident plugin. It must leave passes their eighth. Neither
    /// passes nor the compiler count, since they end.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        let state = self.state.lock();
        let lasting = || (cgroup::own_memory() as usize).saturating_sub(state.ledger.held());
        state.limit.is_none_or(|limit| lasting() + bytes <= limit / 4 * 3)
    }

    pub fn usage(&self) -> MemoryUse {
        let ledger = &self.current().ledger;
        MemoryUse { available: ledger.available, held: ledger.held(), waiting: ledger.waiting() }
    }
}
