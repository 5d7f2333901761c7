//! Keeps a host that has lost its Lease from changing anything outside the cluster.

use std::time::Duration;

use windlass_core::{
    abi::error::{Cause, Error},
    journal::not_sent,
    object::write::ApiError,
};

/// Runs `request` only while `time_left` gives a time. A slow connection must not carry it out after the Lease has gone.
pub(super) async fn while_leading<T>(
    time_left: impl Fn() -> Result<Duration, ApiError>,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    time_left().map_err(|error| not_sent(error.into()))?;
    let lost = async {
        while let Ok(left) = time_left() {
            tokio::time::sleep(left).await;
        }
    };
    tokio::select! {
        biased;
        () = lost => Err(Error::new(Cause::Unavailable, "this host lost the lease during the request")),
        answer = request => answer,
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn lease(checks: u32) -> impl Fn() -> Result<Duration, ApiError> {
        let left = Cell::new(checks);
        move || match left.replace(left.get().saturating_sub(1)) {
            0 => Err(Error::new(Cause::Unavailable, "no lease").into()),
            _ => Ok(Duration::from_millis(1)),
        }
    }

    #[tokio::test]
    async fn a_request_is_started_and_continued_only_under_the_lease() {
        let started = Cell::new(false);
        let request = async |time| {
            started.set(true);
            tokio::time::sleep(Duration::from_millis(time)).await;
            Ok(())
        };
        let refused = while_leading(lease(0), request(0)).await.unwrap_err();
        assert!(!started.get() && refused.message.ends_with("nothing was sent"), "{refused}");
        let cut_off = while_leading(lease(3), request(60_000)).await.unwrap_err();
        assert!(started.get() && cut_off.message.ends_with("during the request"), "{cut_off}");
        assert_eq!(while_leading(lease(u32::MAX), request(10)).await, Ok(()));
    }
}
