//! Decides when a request may start. Each request takes a connection, so a hundred plugins that start together must not all send at once.

use std::{pin::Pin, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout},
};

const PERMITS: usize = 64;
/// A slower request goes on without its permit, so that a plugin whose writes hang does not hold up the others.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// A request that is not being polled cannot give up its permit, so none waits for one for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Pacer {
    permits: Semaphore,
    requests_per_second: Option<f64>,
    next_slot: Mutex<Instant>,
}

impl Pacer {
    pub fn new(requests_per_second: Option<f64>) -> Self {
        Self { permits: Semaphore::new(PERMITS), requests_per_second, next_slot: Mutex::new(Instant::now()) }
    }

    pub async fn run<F: Future>(&self, mut request: Pin<&mut F>) -> F::Output {
        self.wait_for_slot().await;
        let permit = timeout(LONGEST_WAIT, self.permits.acquire()).await;
        if let Ok(answer) = timeout(LONGEST_HOLD, &mut request).await {
            return answer;
        }
        drop(permit);
        request.await
    }

    pub fn is_congested(&self) -> bool {
        self.permits.available_permits() == 0
    }

    async fn wait_for_slot(&self) {
        let Some(rate) = self.requests_per_second else { return };
        let slot = {
            let mut next = self.next_slot.lock();
            // Unused slots of the last second make a burst.
            let slot = (*next).max(Instant::now().checked_sub(Duration::from_secs(1)).unwrap_or(*next));
            *next = slot + Duration::from_secs_f64(rate.recip());
            slot
        };
        sleep_until(slot).await;
    }
}

#[cfg(test)]
mod tests {
    use std::{
        future::{pending, ready},
        pin::pin,
    };

    use futures::FutureExt;
    use tokio::task::unconstrained;

    use super::*;

    #[tokio::test]
    async fn a_request_waits_for_a_permit_but_not_for_those_that_hang() {
        for (hanging, waits) in [(PERMITS - 1, false), (PERMITS, true)] {
            let pacer = Pacer::new(None);
            let hang = |_| Box::pin(async { pacer.run(pin!(pending::<()>())).await });
            let mut hanging = Vec::from_iter((0..hanging).map(hang));
            hanging.iter_mut().for_each(|request| assert!(unconstrained(request).now_or_never().is_none()));
            assert_eq!(pacer.is_congested(), waits);
            let quick = || async { pacer.run(pin!(ready(()))).await };
            assert_eq!(unconstrained(quick()).now_or_never().is_none(), waits);
            // The hanging requests give up their permits only if they are polled.
            timeout(Duration::from_secs(60), quick()).await.unwrap();
            hanging.iter_mut().for_each(|request| assert!(unconstrained(request).now_or_never().is_none()));
            assert!(unconstrained(quick()).now_or_never().is_some());
            assert!(!pacer.is_congested());
        }
    }
}
