//! What one pass, or one call of a hook, holds of the budget.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use windlass_core::{
    abi::error::{Cause, Error},
    object::quick_hash,
    plugin::limits::KIB,
};

use super::{
    MemoryBudget, SAMPLE_LIFETIME,
    ledger::{Answer, Holder},
};
use crate::waits::Waits;

/// Taken at a time, so that small amounts need not go to the shared ledger.
const STEP: usize = 256 * KIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the host has too little memory for this plugin; make the plugin read or plan less, or raise the memory limit of \
     the host's container"
)]
pub struct Exhausted;

impl From<Exhausted> for Error {
    fn from(exhausted: Exhausted) -> Self {
        Self::new(Cause::Unavailable, exhausted.to_string())
    }
}

/// It only grows, and gives everything back when it is dropped.
pub struct Share {
    budget: &'static MemoryBudget,
    holder: Holder,
    held: Mutex<Held>,
    /// None if someone waits for the answer, so that waiting counts against `timeout`.
    pub(crate) waits: Option<Arc<Waits>>,
}

#[derive(Default)]
struct Held {
    lasting: usize,
    /// The most that was needed for a moment.
    scratch: usize,
    reserved: usize,
    /// Something was added that did not fit.
    owes: bool,
}

impl Held {
    fn shortfall(&self, lasting: usize, scratch: usize) -> usize {
        (self.lasting + lasting + self.scratch.max(scratch)).saturating_sub(self.reserved).next_multiple_of(STEP)
    }

    fn note(&mut self, lasting: usize, scratch: usize, reserved: usize) {
        self.lasting += lasting;
        self.scratch = self.scratch.max(scratch);
        self.reserved += reserved;
    }
}

struct InLine<'a>(&'a Share);

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.0.budget.state.lock().ledger.leave_line(self.0.holder);
        self.0.budget.changed.notify_waiters();
    }
}

impl Share {
    fn new(budget: &'static MemoryBudget, account: u64, waits: Option<Arc<Waits>>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let holder = Holder { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), account };
        Arc::new(Self { budget, holder, held: Mutex::default(), waits })
    }

    pub fn for_pass(plugin: &str) -> Arc<Self> {
        Self::new(MemoryBudget::of_process(), quick_hash(plugin), Some(Arc::default()))
    }

    /// It does not wait behind the plugin's other passes, which may hang.
    pub fn for_urgent_pass(plugin: &str) -> Arc<Self> {
        Self::new(MemoryBudget::of_process(), quick_hash((plugin, "urgent")), Some(Arc::default()))
    }

    /// A plugin's hooks do not wait behind its passes, which may be waiting for them.
    pub fn for_hook(plugin: &str) -> Arc<Self> {
        Self::new(MemoryBudget::of_process(), quick_hash((plugin, "hooks")), None)
    }

    /// Waits for room for bytes that stay until the end.
    pub async fn hold(&self, bytes: usize) -> Result<(), Exhausted> {
        self.reserve(bytes, 0).await
    }

    /// Waits for room for bytes that are let go before the next such call.
    pub async fn borrow(&self, bytes: usize) -> Result<(), Exhausted> {
        self.reserve(0, bytes).await
    }

    /// For bytes that are in use already. If they do not fit, the next `settle`, `hold` or `borrow` waits.
    pub fn add(&self, bytes: usize) {
        let mut held = self.held.lock();
        let more = held.shortfall(bytes, 0);
        if more > 0 {
            let ledger = &mut self.budget.current().ledger;
            held.owes |= !ledger.fits(self.holder, more);
            ledger.take(self.holder, more);
        }
        held.note(bytes, 0, more);
    }

    pub async fn settle(&self) -> Result<(), Exhausted> {
        self.reserve(0, 0).await
    }

    async fn reserve(&self, lasting: usize, scratch: usize) -> Result<(), Exhausted> {
        match self.try_reserve(lasting, scratch, false) {
            Some(result) => result,
            None => Box::pin(self.wait_in_line(lasting, scratch)).await,
        }
    }

    async fn wait_in_line(&self, lasting: usize, scratch: usize) -> Result<(), Exhausted> {
        let _waiting = (InLine(self), self.waits.as_deref().map(Waits::begin));
        loop {
            let changed = self.budget.changed.notified();
            if let Some(result) = self.try_reserve(lasting, scratch, true) {
                return result;
            }
            // Nothing announces that the rest of the host has shrunk.
            _ = tokio::time::timeout(SAMPLE_LIFETIME * 4, changed).await;
        }
    }

    /// None means that it has to wait.
    fn try_reserve(&self, lasting: usize, scratch: usize, is_in_line: bool) -> Option<Result<(), Exhausted>> {
        let mut held = self.held.lock();
        let more = held.shortfall(lasting, scratch);
        if more > 0 || held.owes {
            let mut state = self.budget.current();
            if !state.ledger.fits(self.holder, more) {
                match is_in_line.then(|| state.ledger.ask(self.holder, held.reserved, more))? {
                    Answer::Wait => return None,
                    Answer::Refused if state.limit.is_some() => return Some(Err(Exhausted)),
                    Answer::Refused | Answer::Granted => {}
                }
            }
            state.ledger.take(self.holder, more);
            held.owes = false;
        }
        held.note(lasting, scratch, more);
        Some(Ok(()))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut state = self.budget.state.lock();
        state.ledger.release(self.holder, self.held.get_mut().reserved);
        if state.ledger.waiting() > 0 {
            self.budget.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Waker},
    };

    use windlass_core::plugin::limits::MIB;

    use super::*;

    fn shares(limit: Option<usize>) -> impl Fn() -> Arc<Share> {
        let budget: &MemoryBudget = Box::leak(MemoryBudget::new(limit, |_| 0).into());
        move || Share::new(budget, 0, None)
    }

    #[tokio::test]
    async fn a_pass_waits_for_another_to_end_and_fails_only_if_it_could_never_fit() {
        let share = shares(Some(128 * MIB));
        let (first, second) = (share(), share());
        first.hold(70 * MIB).await.unwrap();
        second.add(70 * MIB);
        let mut waiting = pin!(second.settle());
        assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(first);
        assert_eq!(waiting.await, Ok(()));
        for _ in 0..3 {
            assert_eq!(second.borrow(10 * MIB).await, Ok(()));
        }
        assert_eq!(second.hold(10 * MIB).await, Err(Exhausted));
    }

    #[tokio::test]
    async fn with_no_limit_no_pass_is_refused() {
        assert_eq!(shares(None)().hold(8192 * MIB).await, Ok(()));
    }
}
