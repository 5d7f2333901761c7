//! One running controller. It outlasts reloads: a swap changes only what the next pass runs, so the queue keeps every
//! wake and still gives each parent one pass at a time.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::{Arc, Weak, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::{FutureExt, future::join_all};
use parking_lot::{Mutex, RwLock};
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use windlass_cluster::Listener;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::{Next, State},
    },
    crd::rollout_status::ShortHash,
    object::{Key, Object},
    rate_limit,
    status::merge,
};

use super::{
    client::LiveClient,
    guarded,
    informers::Informers,
    instruments::Instruments,
    lineup::{Lineup, Turns},
    queue::{Finish, Job, OwnWrite, Priority, Queue, Stage},
    reads::ReadIndex,
};
use crate::{
    metrics::{Sample, Sampled},
    pass::{Options, ParentState, ReconcileResult},
};

/// A pass that nothing asks for, in case an event was lost in a way that nobody has thought of. It writes nothing.
const RESYNC: Duration = Duration::from_secs(10 * 3600);
/// The API server drops an Event after an hour by default, and nothing announces that.
const WARNING_CHECK_INTERVAL: Duration = Duration::from_secs(300);
const SHORTEST_DELAY: Duration = Duration::from_millis(100);
/// When the controller stops, passes get this long before they are cut short.
const PATIENCE: Duration = Duration::from_secs(5);
/// Those with a write on its way, or an outside call to record, get this long in all.
const GRACE: Duration = Duration::from_secs(20);
/// Caches that load sooner than this make live reads pointless.
const SLOW_START: Duration = Duration::from_millis(100);
const KIND_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Nothing announces the end of congestion.
const CONGESTION_CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Controller {
    lineup: RwLock<Arc<Lineup>>,
    turns: Arc<Turns>,
    pub(super) queue: Mutex<Queue>,
    pub(super) reads: Arc<Mutex<ReadIndex>>,
    work_arrived: Notify,
    winding_down: CancellationToken,
    /// Why reads of each cache fail, as last seen.
    pub(super) failing: Mutex<HashMap<u64, Cause>>,
    /// Why the controller has not started.
    waiting: Mutex<Option<Error>>,
    /// The UID hashes of parents seen with the `orphan` finalizer, which is often gone again before their pass begins.
    pub(super) orphaning: Mutex<HashSet<u64>>,
    started: Instant,
    pub(super) instruments: Instruments,
}

impl Controller {
    pub fn new(lineup: Lineup, turns: Arc<Turns>) -> Arc<Self> {
        let lineup = Arc::new(lineup);
        let informers = lineup.first();
        let controller = Arc::new(Self {
            instruments: Instruments::new(&informers.spec, &informers.host.metrics),
            lineup: RwLock::new(lineup.clone()),
            turns,
            queue: Mutex::default(),
            reads: Arc::default(),
            work_arrived: Notify::new(),
            winding_down: CancellationToken::new(),
            failing: Mutex::default(),
            waiting: Mutex::default(),
            orphaning: Mutex::default(),
            started: Instant::now(),
        });
        informers.host.register(Arc::downgrade(&controller) as Weak<dyn Sample>);
        controller.attach(&lineup);
        controller
    }

    pub(super) fn lineup(&self) -> Arc<Lineup> {
        self.lineup.read().clone()
    }

    /// For what does not differ between two revisions that run side by side.
    pub fn informers(&self) -> Arc<Informers> {
        self.lineup.read().first().clone()
    }

    fn attach(self: &Arc<Self>, lineup: &Lineup) {
        for informers in lineup.all() {
            informers.listen(Arc::downgrade(self) as Weak<dyn Listener>);
        }
        let failing = lineup
            .all()
            .flat_map(|informers| informers.all())
            .filter_map(|informer| Some((informer.cache().id, informer.availability()?.err()?.cause)));
        *self.failing.lock() = failing.collect();
    }

    pub fn swap(self: &Arc<Self>, lineup: Lineup) {
        for earlier in self.lineup().all() {
            lineup.all().for_each(|informers| informers.inherit(earlier));
        }
        self.attach(&lineup);
        *self.lineup.write() = lineup.into();
        self.resync();
    }

    /// Waits for the passes that are under way now.
    pub async fn passes_ended(&self) {
        let since = Instant::now();
        while self.queue.lock().has_pass_from_before(since) {
            tokio::time::sleep(SHORTEST_DELAY).await;
        }
    }

    pub fn waiting(&self) -> Option<Error> {
        self.waiting.lock().clone().or_else(|| self.informers().parents_unreadable())
    }

    pub(super) fn wake(&self, key: &Key, priority: Priority, own_write: Option<OwnWrite>) {
        self.queue.lock().wake(key, priority, own_write, Instant::now());
        self.work_arrived.notify_one();
    }

    pub fn resync(&self) {
        for informers in self.lineup().all() {
            informers.parents_changed.store(true, Ordering::Relaxed);
            for parent in informers.all_parents() {
                informers.note_parent(&parent);
                if informers.needs_pass(&parent) {
                    self.wake(&parent.key, priority_of(informers, &parent), None);
                }
            }
        }
        // The pass of one that has gone unseen, or has left the scope, takes it out of the gauges.
        self.instruments.troubles.parents().iter().for_each(|key| self.wake(key, Priority::Resync, None));
    }

    pub fn wake_all(&self, parents: &HashSet<ShortHash>) {
        let lineup = self.lineup();
        for parent in lineup.all().flat_map(|informers| informers.all_parents()) {
            if parents.contains(&ShortHash::of_parent(&lineup.id_of(&parent.key))) {
                self.wake(&parent.key, Priority::Change, None);
            }
        }
    }

    fn enter(&self, stage: Stage) {
        self.queue.lock().stage = stage;
        self.work_arrived.notify_one();
        self.resync();
    }

    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut passes = JoinSet::new();
        stop.run_until_cancelled(async {
            // Boxed, so that a controller that has started no longer has room for them.
            Box::pin(self.wait_until_able()).await;
            tokio::join!(Box::pin(self.warm_up()), self.dispatch(&mut passes))
        })
        .await;
        _ = tokio::time::timeout(PATIENCE, async { while passes.join_next().await.is_some() {} }).await;
        self.winding_down.cancel();
        if !passes.is_empty() {
            tracing::info!(passes = passes.len(), "cutting passes short, once their writes have been answered");
        }
        if tokio::time::timeout(GRACE - PATIENCE, async { while passes.join_next().await.is_some() {} }).await.is_err()
        {
            tracing::warn!(passes = passes.len(), "abandoning passes that did not finish in time");
            passes.shutdown().await;
            *self.informers().host.last_abandoned.lock() = Some(Instant::now());
        }
    }

    async fn wait_until_able(&self) {
        while let Err(failure) = self.informers().check_parent_kind().await {
            if self.waiting.lock().replace(failure.clone()).as_ref() != Some(&failure) {
                let spec = &self.informers().spec;
                tracing::warn!(plugin = spec.plugin_name(), controller = spec.controller().name, error = %failure, "controller waiting");
            }
            tokio::time::sleep(KIND_CHECK_INTERVAL).await;
        }
        self.waiting.lock().take();
    }

    /// Loading the caches of a large cluster takes many seconds, and an edit does not wait for that.
    async fn warm_up(&self) {
        let lineup = self.lineup();
        let mut loaded = Box::pin(join_all(lineup.all().map(|informers| informers.warm_up())));
        if tokio::time::timeout(SLOW_START, &mut loaded).await.is_err() {
            self.enter(Stage::EditsOnly);
            loaded.await;
        }
        self.enter(Stage::Open);
    }

    async fn dispatch(self: &Arc<Self>, passes: &mut JoinSet<()>) {
        loop {
            let (workers, congested) = {
                let informers = self.informers();
                (informers.spec.limits.workers, informers.host.api.is_congested())
            };
            let look_again = Instant::now() + if congested { CONGESTION_CHECK_INTERVAL } else { RESYNC };
            let next_timer = {
                let mut queue = self.queue.lock();
                queue.congested = congested;
                while let Some(job) = queue.take(workers, Instant::now()) {
                    passes.spawn(self.clone().work(job));
                }
                queue.next_timer().map_or(look_again, |timer| timer.min(look_again))
            };
            tokio::select! {
                () = self.work_arrived.notified() => {}
                () = tokio::time::sleep_until(next_timer.into()) => {}
                Some(_) = passes.join_next() => {}
            }
        }
    }

    async fn work(self: Arc<Self>, job: Job) {
        let key = job.key.clone();
        let parent = self.lineup().id_of(&key);
        let serving = || {
            let lineup = self.lineup();
            let informers = lineup.serving(&key)?;
            Some((informers.revision, (informers.clone(), lineup.is_next(informers))))
        };
        let Some(((informers, has_moved), _turn)) = self.turns.take(parent, serving).await else {
            self.reads.lock().keep_only(&key, HashMap::new());
            self.instruments.troubles.forget(&key);
            return self.queue.lock().finish(&key, Finish::default(), Instant::now());
        };
        let span = tracing::info_span!(
            parent: None,
            "pass",
            plugin = informers.spec.plugin_name(),
            controller = informers.spec.controller().name,
            namespace = key.namespace(),
            name = key.name(),
            pass_id = format!("{:016x}", fastrand::u64(..)),
        );
        let epoch = informers.host.caches.epoch();
        let client = Arc::new(LiveClient::subscribed(informers.clone(), self.reads.clone(), &job));
        let pass = async {
            tokio::select! {
                biased;
                () = async { self.winding_down.cancelled().await; client.wind_down().await } => Finish::default(),
                finish = Box::pin(self.pass(informers, client.clone(), job, has_moved)) => finish,
            }
        };
        // A fault of the host's own must not leave the parent marked as under way for ever.
        let mut finish = AssertUnwindSafe(pass.instrument(span)).catch_unwind().await.unwrap_or_else(|_| Finish {
            state: Some(ParentState::default()),
            again_at: Some(Instant::now() + rate_limit::backoff(u32::MAX)),
            own_writes: Vec::new(),
        });
        if self.informers().host.caches.epoch() != epoch {
            // etcd was restored during the pass, so what the pass has learnt may be undone.
            finish =
                Finish { state: Some(ParentState::default()), again_at: Some(Instant::now()), ..Finish::default() };
        }
        self.queue.lock().finish(&key, finish, Instant::now());
    }

    async fn pass(
        &self,
        informers: Arc<Informers>,
        client: Arc<LiveClient>,
        Job { key, mut state, waited, .. }: Job,
        has_moved: bool,
    ) -> Finish {
        let started = Instant::now();
        let parent = match informers.parent(&key).await {
            Ok(Some(parent)) => parent,
            Ok(None) => {
                self.reads.lock().keep_only(&key, HashMap::new());
                self.instruments.troubles.forget(&key);
                return Finish::default();
            }
            // The cache's return wakes every parent; the timer covers one that was only slow to load.
            Err(_) => {
                self.instruments.troubles.forget(&key);
                return Finish {
                    state: Some(state),
                    again_at: Some(started + rate_limit::backoff(u32::MAX)),
                    ..Finish::default()
                };
            }
        };
        let options = Options {
            seen_orphaning: self.orphaning.lock().contains(&parent.uid_hash),
            request_timeout: informers.api.timeout(),
            started: Some(self.started),
            ..Options::default()
        };
        let was_terminating = parent.terminating;
        let result = match guarded::run(&informers, client.clone(), parent, options, &mut state).await {
            Ok(result) => result,
            Err(error) => {
                tracing::debug!(%error, "pass skipped");
                state.failures = state.failures.saturating_add(1);
                let again_at = Some(Instant::now() + rate_limit::backoff(state.failures));
                return Finish { state: Some(state), again_at, ..Finish::default() };
            }
        };
        informers.note_pass(&key, &result, has_moved);
        self.instruments.troubles.note(&informers, &key, was_terminating, &result, &state).await;
        let trace = client.take_trace();
        let failure = result.failure();
        if failure.is_none() && result.stale.is_none() {
            self.reads.lock().keep_only(&key, trace.reads);
        }
        if informers.stand_in.is_some() && result.stale.is_none() {
            informers.failure.lock().clone_from(&failure);
        }
        if failure.is_some() && result.plan.is_none() {
            informers.unplanned.lock().insert(key);
        } else {
            informers.unplanned.lock().remove(&key);
        }
        let retrying = failure.is_some() || result.next == Some(Next::Retry);
        state.failures = if retrying { state.failures.saturating_add(1) } else { 0 };
        let delay = match result.next {
            Some(Next::Retry) if result.stale.is_some() => rate_limit::backoff(1),
            Some(Next::Retry) => rate_limit::backoff(state.failures),
            Some(Next::After(delay)) => delay.clamp(SHORTEST_DELAY, RESYNC),
            Some(Next::WhenChanged) | None => RESYNC.mul_f64(0.9 + fastrand::f64() / 10.0),
        };
        let delay = if state.has_warning() { delay.min(WARNING_CHECK_INTERVAL) } else { delay };
        log(&result, failure, trace.writes_sent);
        self.instruments.count_pass(&informers.host.metrics, &result, trace.writes_sent, waited, started.elapsed());
        Finish { state: Some(state), again_at: Some(Instant::now() + delay), own_writes: trace.own_writes }
    }
}

fn log(result: &ReconcileResult, failure: Option<String>, writes: u64) {
    for outcome in result.outcomes.children.iter().filter(|outcome| outcome.state == State::Deleted) {
        tracing::info!(kind = outcome.kind, child = outcome.name, "child deleted");
    }
    match failure {
        Some(error) => tracing::warn!(error, "pass failed"),
        None if writes > 0 => tracing::info!(writes, "reconciled"),
        None => tracing::debug!("nothing to do"),
    }
}

/// Parents that visibly changed while nobody was watching go first.
pub(super) fn priority_of(informers: &Informers, parent: &Object) -> Priority {
    let controller = informers.spec.controller();
    let status = parent.field("status");
    let behind = controller.owns_status && merge::is_behind(&status, parent.generation) && controller.selects(parent);
    match (behind, status.is_null()) {
        _ if parent.terminating => Priority::Parent,
        (true, false) => Priority::Edit,
        (true, true) => Priority::Parent,
        (false, _) => Priority::Resync,
    }
}

impl Sample for Controller {
    fn sample(&self, sampled: &Sampled) {
        let informers = self.informers();
        self.instruments.sample(
            &informers.host.metrics,
            sampled,
            &mut self.queue.lock(),
            informers.spec.limits.workers,
        );
    }
}
