//! Cuts a pass short when its controller stops. That is as safe as a crash, and leaves no write on its way.

use tokio::sync::watch;
use windlass_core::{
    abi::error::{Cause, Error},
    object::write::ApiError,
};

#[derive(Default)]
pub(super) struct WindDown(watch::Sender<State>);

#[derive(Default)]
struct State {
    writes: usize,
    has_reached_outside: bool,
    is_closed: bool,
}

/// A write that is on its way.
pub(super) struct Sending<'a>(&'a WindDown);

impl WindDown {
    fn while_open(&self, change: impl FnOnce(&mut State)) -> Result<(), ApiError> {
        let is_open = self.0.send_if_modified(|state| (!state.is_closed).then(|| change(state)).is_some());
        let closed = || Error::new(Cause::Unavailable, "the controller is stopping").into();
        is_open.then_some(()).ok_or_else(closed)
    }

    pub fn begin_write(&self) -> Result<Sending<'_>, ApiError> {
        self.while_open(|state| state.writes += 1).map(|()| Sending(self))
    }

    /// The pass may now be alone in knowing what an outside call has done, so it is left to finish.
    pub fn reach_outside(&self) -> Result<(), ApiError> {
        self.while_open(|state| state.has_reached_outside = true)
    }

    /// Ends once the pass can be dropped, which may be never. `closed` is to fail the requests that have not begun.
    pub async fn run(&self, closed: impl FnOnce()) {
        self.0.send_modify(|state| state.is_closed = !state.has_reached_outside);
        if self.0.borrow().is_closed {
            closed();
        }
        _ = self.0.subscribe().wait_for(|state| state.is_closed && state.writes == 0).await;
    }
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.writes -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_pass_is_dropped_only_with_no_write_on_its_way_and_nothing_begun_outside() {
        let pass = WindDown::default();
        let sending = pass.begin_write().unwrap();
        let mut ended = pin!(pass.run(|| ()));
        assert!(ended.as_mut().now_or_never().is_none());
        assert!(pass.begin_write().is_err() && pass.reach_outside().is_err());
        drop(sending);
        assert!(ended.now_or_never().is_some());

        let pass = WindDown::default();
        pass.reach_outside().unwrap();
        assert!(pass.run(|| panic!("it was closed")).now_or_never().is_none());
        assert!(pass.begin_write().is_ok());
    }
}
