//! Every change of some caches, in order, for a reader that takes them at its own pace.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use windlass_core::object::Packed;

/// The object before and after.
pub type Change = (Option<Arc<Packed>>, Option<Arc<Packed>>);

pub struct Feed {
    state: Mutex<Result<Queue, Interruption>>,
    capacity_bytes: usize,
    deletions_only: bool,
    /// Called under a cache's lock.
    wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct Queue {
    changes: VecDeque<Change>,
    bytes: usize,
}

/// The new state is either still in the cache, or the old one of a later change.
fn size((old, _): &Change) -> usize {
    size_of::<Change>() + old.as_ref().map_or(0, |old| old.size())
}

/// Why a feed has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// The changes that were waiting have outgrown its capacity.
    Overflow,
    /// The cluster has gone back to an older revision.
    Restore,
}

impl Feed {
    /// `wake` is called when there is something to take where there was nothing.
    pub fn new(capacity_bytes: usize, wake: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(Ok(Queue::default())),
            capacity_bytes,
            deletions_only: false,
            wake: Box::new(wake),
        })
    }

    pub fn of_deletions(capacity_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(Ok(Queue::default())),
            capacity_bytes,
            deletions_only: true,
            wake: Box::new(|| {}),
        })
    }

    pub fn check(&self) -> Result<(), Interruption> {
        self.state.lock().as_ref().map(drop).map_err(|why| *why)
    }

    pub fn take(&self) -> Result<Option<Change>, Interruption> {
        let mut state = self.state.lock();
        let queue = state.as_mut().map_err(|why| *why)?;
        if queue.changes.is_empty() {
            queue.changes.shrink_to(64);
        }
        Ok(queue.changes.pop_front().inspect(|change| queue.bytes -= size(change)))
    }

    /// All that is waiting, which stays.
    pub fn waiting(&self) -> Vec<Change> {
        self.state.lock().iter().flat_map(|queue| &queue.changes).cloned().collect()
    }

    pub(crate) fn push(&self, change: &Change) {
        if self.deletions_only && change.1.is_some() {
            return;
        }
        let mut state = self.state.lock();
        let Ok(queue) = &mut *state else { return };
        queue.changes.push_back(change.clone());
        queue.bytes += size(change);
        let (waiting, bytes) = (queue.changes.len(), queue.bytes);
        drop(state);
        if bytes > self.capacity_bytes {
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
