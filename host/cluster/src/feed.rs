//! Every change of some caches, in order, for a reader that takes them at its own pace.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use windlass_core::object::Packed;

/// The object before and after.
pub type Change = (Option<Arc<Packed>>, Option<Arc<Packed>>);

pub struct Feed {
    state: Mutex<Result<VecDeque<Change>, Interruption>>,
    deletions_only: bool,
    /// Called under a cache's lock.
    wake: Box<dyn Fn() + Send + Sync>,
}

/// Why a feed has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// More than `Feed::CAPACITY` changes were waiting.
    Overflow,
    /// The cluster has gone back to an older revision.
    Restore,
}

impl Feed {
    pub const CAPACITY: usize = 100_000;

    /// `wake` is called when there is something to take where there was nothing.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(Ok(VecDeque::new())), deletions_only: false, wake: Box::new(wake) })
    }

    pub fn of_deletions() -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(Ok(VecDeque::new())), deletions_only: true, wake: Box::new(|| {}) })
    }

    pub fn check(&self) -> Result<(), Interruption> {
        self.state.lock().as_ref().map(drop).map_err(|why| *why)
    }

    pub fn take(&self) -> Result<Option<Change>, Interruption> {
        let mut state = self.state.lock();
        let queue = state.as_mut().map_err(|why| *why)?;
        if queue.is_empty() {
            queue.shrink_to(64);
        }
        Ok(queue.pop_front())
    }

    /// All that is waiting, which stays.
    pub fn waiting(&self) -> Vec<Change> {
        self.state.lock().iter().flatten().cloned().collect()
    }

    pub(crate) fn push(&self, change: &Change) {
        if self.deletions_only && change.1.is_some() {
            return;
        }
        let mut state = self.state.lock();
        let Ok(queue) = &mut *state else { return };
        queue.push_back(change.clone());
        let waiting = queue.len();
        drop(state);
        if waiting > Self::CAPACITY {
            self.interrupt(Interruption::Overflow);
        } else if waiting == 1 {
            (self.wake)();
        }
    }

    pub(crate) fn interrupt(&self, why: Interruption) {
        *self.state.lock() = Err(why);
        (self.wake)();
    }
}
