//! The time that a guest spends queueing for the CPU or for memory, which is not its fault.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct Waits(Mutex<State>);

#[derive(Default)]
struct State {
    ended: Duration,
    /// Waits may overlap.
    open: usize,
    since: Option<Instant>,
}

pub(crate) struct Waiting<'a>(&'a Waits);

impl Waits {
    pub fn begin(&self) -> Waiting<'_> {
        let mut state = self.0.lock();
        state.open += 1;
        state.since.get_or_insert_with(Instant::now);
        Waiting(self)
    }

    pub fn total(&self) -> Duration {
        let state = self.0.lock();
        state.ended + state.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.open -= 1;
        if state.open == 0
            && let Some(since) = state.since.take()
        {
            state.ended += since.elapsed();
        }
    }
}
