//! Shares the CPU between guests and the rest of the host, and ends a guest that runs out of time.
//!
//! Guests run on the host's async workers and yield at every tick. Most passes are over within a tick or two and never
//! wait. A pass that has used more needs a permit for each slice, so only a few are runnable however many spin.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    task::Poll,
    thread::{self, Thread},
    time::Duration,
};

use rustix::time::{ClockId, clock_gettime};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};
use wasmtime::{Engine, Store, UpdateDeadline};
use windlass_core::plugin::limits::Limits;

use crate::{memory::Share, trap::Trap, waits::Waits};

const TICK: Duration = Duration::from_millis(2);
/// A pass that has used this much CPU needs a permit to run.
const BUSY: Duration = Duration::from_millis(5);
/// A pass that has used this much moves to a separate queue, so that large passes do not wait behind endless loops.
const GREEDY: Duration = Duration::from_millis(200);
/// How far a guest that has queued may run past its `timeout`.
const TIMEOUT_PRECISION: Duration = Duration::from_millis(20);

pub(crate) struct Scheduler {
    activity: Arc<Activity>,
    ticker: Thread,
    busy: Semaphore,
    greedy: Semaphore,
}

#[derive(Default)]
struct Activity {
    running: AtomicUsize,
    stopped: AtomicBool,
}

impl Scheduler {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let activity = Arc::new(Activity::default());
        let watched = activity.clone();
        let ticker = thread::Builder::new().name("epoch".into()).spawn(move || {
            while !watched.stopped.load(SeqCst) {
                if watched.running.load(SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            activity,
            ticker: ticker.thread().clone(),
            busy: Semaphore::new((cores - 1).max(1)),
            greedy: Semaphore::new((cores / 2).max(1)),
        })
    }

    async fn permit(&self, cpu_used: Duration, waits: Option<&Waits>) -> Option<SemaphorePermit<'_>> {
        let permits = match cpu_used {
            used if used < BUSY => return None,
            used if used < GREEDY => &self.busy,
            _ => &self.greedy,
        };
        let _waiting = waits.map(Waits::begin);
        permits.acquire().await.ok()
    }

    /// Runs guest code with the ticker awake, and measures the CPU that it takes.
    fn slice<T>(&self, run: impl FnOnce() -> T) -> (T, Duration) {
        struct Running<'a>(&'a AtomicUsize);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }
        self.activity.running.fetch_add(1, SeqCst);
        let _running = Running(&self.activity.running);
        self.ticker.unpark();
        let start = thread_cpu_time();
        (run(), thread_cpu_time().saturating_sub(start))
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.activity.stopped.store(true, SeqCst);
        self.ticker.unpark();
    }
}

/// Unlike the wall clock, this does not blame a guest for a throttled or crowded host.
fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The time that one instance has used, summed over its calls.
pub struct Meter {
    scheduler: Arc<Scheduler>,
    preempted: Arc<AtomicBool>,
    cpu_limit: Duration,
    timeout: Duration,
    cpu: Duration,
    elapsed: Duration,
    /// What a resident plugin has used in earlier turns since it was last idle.
    streak: Duration,
    /// None for a resident plugin.
    share: Option<Arc<Share>>,
    /// What does not count against `timeout`.
    waits: Option<Arc<Waits>>,
}

impl Meter {
    pub(crate) fn attach<T>(
        store: &mut Store<T>,
        scheduler: Arc<Scheduler>,
        limits: &Limits,
        share: Option<Arc<Share>>,
    ) -> Self {
        let preempted = Arc::new(AtomicBool::new(false));
        let flag = preempted.clone();
        store.epoch_deadline_callback(move |_| {
            flag.store(true, SeqCst);
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store.set_epoch_deadline(1);
        Self {
            scheduler,
            preempted,
            cpu_limit: limits.cpu,
            timeout: limits.timeout,
            cpu: Duration::ZERO,
            elapsed: Duration::ZERO,
            streak: Duration::ZERO,
            waits: share.as_ref().map_or_else(|| Some(Arc::default()), |share| share.waits.clone()),
            share,
        }
    }

    /// Gives a resident plugin its limits anew. Until it has been idle, it waits for the CPU as one long pass would.
    pub fn next_turn(&mut self, was_idle: bool) {
        self.streak = if was_idle { Duration::ZERO } else { self.streak + self.cpu };
        (self.cpu, self.elapsed) = Default::default();
    }

    /// Drives one call into the guest. At a limit the call is dropped, which unwinds the guest.
    pub async fn run<T>(&mut self, call: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
        let (waits, limit, earlier) = (self.waits.clone(), self.timeout, self.elapsed);
        let waited = || waits.as_deref().map_or(Duration::ZERO, Waits::total);
        let (start, waited_before) = (Instant::now(), waited());
        let elapsed = || earlier + start.elapsed().saturating_sub(waited() - waited_before);
        let expired = async {
            while let Some(left) = limit.checked_sub(elapsed()) {
                tokio::time::sleep(left.max(TIMEOUT_PRECISION)).await;
            }
        };
        let result = tokio::select! {
            biased;
            result = self.in_slices(call) => result,
            () = expired => Err(Trap::Timeout(limit).into()),
        };
        self.elapsed = elapsed();
        result
    }

    async fn in_slices<T>(&mut self, call: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
        let mut call = pin!(call);
        loop {
            // Calls that hand the host something cannot wait for room, so the guest does that here.
            if let Some(share) = &self.share {
                share.settle().await.map_err(Trap::from)?;
            }
            let permit = self.scheduler.permit(self.streak + self.cpu, self.waits.as_deref()).await;
            let (polled, cpu) = poll_fn(|cx| Poll::Ready(self.scheduler.slice(|| call.as_mut().poll(cx)))).await;
            self.cpu += cpu;
            match polled {
                Poll::Ready(result) => return result,
                Poll::Pending if self.cpu > self.cpu_limit => return Err(Trap::CpuLimit(self.cpu_limit).into()),
                Poll::Pending => {}
            }
            // A guest that waits for the host gives up its permit at once. A preempted one keeps it through the yield:
            // the worker then runs dry and serves its sockets and timers before the next spinner starts.
            let was_preempted = self.preempted.swap(false, SeqCst);
            let _permit = permit.filter(|_| was_preempted);
            until_woken().await;
        }
    }
}

/// Waits for the wake-up that the call has already arranged.
async fn until_woken() {
    let mut woken = false;
    poll_fn(|_| if std::mem::replace(&mut woken, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

#[cfg(test)]
mod tests {
    use std::{
        future::pending,
        task::{Context, Waker},
    };

    use super::*;

    #[tokio::test]
    async fn a_busy_guest_that_waits_for_the_host_holds_no_permit() {
        let engine = Engine::default();
        let scheduler = Arc::new(Scheduler::start(engine.clone()).unwrap());
        let mut meter = Meter::attach(&mut Store::new(&engine, ()), scheduler.clone(), &Limits::default(), None);
        meter.cpu = BUSY;
        let permits = scheduler.busy.available_permits();
        let mut waiting = pin!(meter.run(pending::<wasmtime::Result<()>>()));
        assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(scheduler.busy.available_permits(), permits);
    }

    #[tokio::test]
    async fn queueing_for_the_cpu_counts_against_the_timeout_of_a_hook_but_not_of_a_pass() {
        let engine = Engine::default();
        let scheduler = Arc::new(Scheduler::start(engine.clone()).unwrap());
        let limits = Limits { timeout: Duration::from_millis(200), ..Limits::default() };
        let run = async |share| {
            let mut meter = Meter::attach(&mut Store::new(&engine, ()), scheduler.clone(), &limits, Some(share));
            meter.cpu = BUSY;
            meter.run(async { Ok(()) }).await.is_ok()
        };
        let taken = scheduler.busy.acquire_many(scheduler.busy.available_permits() as u32).await;
        let hooks = async {
            let finished = [run(Share::for_hook("p")).await, run(Share::for_hook("p")).await];
            drop(taken);
            finished
        };
        assert_eq!(tokio::join!(run(Share::for_pass("p")), hooks), (true, [false, false]));
    }
}
