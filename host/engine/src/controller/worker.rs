//! One running controller. It outlasts reloads: a swap changes only what the next pass runs, so the queue keeps every
//! wake and still gives each parent one pass at a time.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::{Arc, Weak, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use windlass_cluster::{Cache, Listener};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::{Next, State},
    },
    object::{
        Key, Object,
        mark::{self, Reading},
    },
    rate_limit,
    status::merge,
};

use super::{
    client::LiveClient,
    guarded,
    informers::Informers,
    instruments::Instruments,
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
    informers: RwLock<Arc<Informers>>,
    queue: Mutex<Queue>,
    reads: Arc<Mutex<ReadIndex>>,
    work_arrived: Notify,
    winding_down: CancellationToken,
    /// Why reads of each cache fail, as last seen.
    failing: Mutex<HashMap<u64, Cause>>,
    /// Why the controller has not started.
    waiting: Mutex<Option<Error>>,
    /// The UID hashes of parents seen with the `orphan` finalizer, which is often gone again before their pass begins.
    orphaning: Mutex<HashSet<u64>>,
    started: Instant,
    instruments: Instruments,
}

impl Controller {
    pub fn new(informers: Arc<Informers>) -> Arc<Self> {
        let controller = Arc::new(Self {
            instruments: Instruments::new(&informers.spec, &informers.host.metrics),
            informers: RwLock::new(informers.clone()),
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
        controller.attach(&informers);
        controller
    }

    pub fn informers(&self) -> Arc<Informers> {
        self.informers.read().clone()
    }

    fn attach(self: &Arc<Self>, informers: &Informers) {
        informers.listen(Arc::downgrade(self) as Weak<dyn Listener>);
        let failing = informers
            .all()
            .into_iter()
            .filter_map(|informer| Some((informer.cache().id, informer.availability()?.err()?.cause)));
        *self.failing.lock() = failing.collect();
    }

    pub fn swap(self: &Arc<Self>, informers: Arc<Informers>) {
        informers.inherit(&self.informers());
        self.attach(&informers);
        *self.informers.write() = informers;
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

    fn wake(&self, key: &Key, priority: Priority, own_write: Option<OwnWrite>) {
        self.queue.lock().wake(key, priority, own_write, Instant::now());
        self.work_arrived.notify_one();
    }

    pub fn resync(&self) {
        let informers = self.informers();
        informers.parents_changed.store(true, Ordering::Relaxed);
        for parent in informers.all_parents() {
            informers.note_parent(&parent);
            if informers.needs_pass(&parent) {
                self.wake(&parent.key, priority_of(&informers, &parent), None);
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
        let informers = self.informers();
        let mut loaded = std::pin::pin!(informers.warm_up());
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
        let informers = self.informers();
        let key = job.key.clone();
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
                finish = Box::pin(self.pass(informers, client.clone(), job)) => finish,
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
    ) -> Finish {
        let started = Instant::now();
        let parent = match informers.parent(&key).await {
            Ok(Some(parent)) => parent,
            Ok(None) => {
                self.reads.lock().keep_only(&key, HashMap::new());
                return Finish::default();
            }
            // The cache's return wakes every parent; the timer covers one that was only slow to load.
            Err(_) => {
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
        let result = match guarded::run(&informers, client.clone(), parent, options, &mut state).await {
            Ok(result) => result,
            Err(error) => {
                tracing::debug!(%error, "pass skipped");
                state.failures = state.failures.saturating_add(1);
                let again_at = Some(Instant::now() + rate_limit::backoff(state.failures));
                return Finish { state: Some(state), again_at, ..Finish::default() };
            }
        };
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
fn priority_of(informers: &Informers, parent: &Object) -> Priority {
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

/// Some built-in kinds have no generation.
fn is_edit(old: &Object, new: &Object) -> bool {
    let respecified = || !new.full || old.field("spec") != new.field("spec");
    old.generation != new.generation
        || old.terminating != new.terminating
        || (new.generation.is_none() && respecified())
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

impl Listener for Controller {
    fn changed(&self, cache: &Cache, old: Option<&Object>, new: Option<&Object>) {
        let states: Vec<&Object> = old.into_iter().chain(new).collect();
        let Some(latest) = states.last() else { return };
        let informers = self.informers();
        let plugin = informers.spec.plugin_name();
        let controller = informers.spec.controller();
        let own_write = Some((latest.uid_hash, new.map_or(0, |new| new.version)));
        let is_only_status =
            old.zip(new).is_some_and(|(old, new)| new.substance().is_some_and(|it| old.substance() == Some(it)));
        if informers.holds_parents(cache.id) {
            for parent in &states {
                informers.note_parent(parent);
            }
            if new.is_none() {
                informers.forget_parent(&latest.key);
            }
        }
        if informers.holds_parents(cache.id) && states.iter().any(|parent| informers.needs_pass(parent)) {
            if new.is_none() {
                self.orphaning.lock().remove(&latest.uid_hash);
            } else if latest.terminating && latest.meta().is_orphaning() {
                self.orphaning.lock().insert(latest.uid_hash);
            }
            let priority = match old.zip(new) {
                Some((old, new)) if is_edit(old, new) => Priority::Edit,
                Some(_) if is_only_status => Priority::Change,
                _ => Priority::Parent,
            };
            self.wake(&latest.key, priority, own_write);
        }
        let is_its_crd = |name: &str| {
            name == controller.parent.resource()
                || informers.spec.revision.manifest().crds.iter().any(|crd| crd["metadata"]["name"] == name)
        };
        if cache.id == informers.host.schemas.crds().cache().id && is_its_crd(latest.key.name()) {
            self.resync();
        }
        let mut woken = None;
        // The host's own decisions never depend on a child's status, and a plugin that has read it has subscribed.
        for child in states.iter().filter(|child| !is_only_status && child.label(mark::LABEL) == Some(plugin)) {
            if woken.replace(&child.owners) != Some(&child.owners)
                && let Reading::Mark(mark) = child.meta().mark()
                && mark.controller == controller.name
                && informers.may_cover(&mark.parent.key)
                && mark.child.key == child.key
                && mark.child.kind == cache.key.kind.kind
            {
                self.wake(&mark.parent.key, Priority::Change, own_write);
            }
        }
        let readers = self.reads.lock().concerned(cache.id, &states);
        for (parent, by_desire) in readers {
            self.wake(&parent, Priority::Change, if by_desire { None } else { own_write });
        }
    }

    fn reset(&self, cache: &Cache) {
        if self.informers().holds_parents(cache.id) {
            self.queue.lock().forget_history();
            self.orphaning.lock().clear();
        }
    }

    fn loading(&self, cache: &Cache, object: &Object) {
        let informers = self.informers();
        if informers.holds_parents(cache.id)
            && informers.covers(object)
            && priority_of(&informers, object) == Priority::Edit
        {
            self.wake(&object.key, Priority::Edit, None);
        }
    }

    fn availability_changed(&self, cache: &Cache) {
        let informers = self.informers();
        let ours = informers.all().into_iter().find(|informer| informer.cache().id == cache.id);
        let Some(availability) = ours.and_then(|informer| informer.availability()) else { return };
        let cause = availability.err().map(|failure| failure.cause);
        let before = match &cause {
            Some(cause) => self.failing.lock().insert(cache.id, cause.clone()),
            None => self.failing.lock().remove(&cache.id),
        };
        if before != cause || informers.holds_parents(cache.id) {
            self.resync();
        }
    }
}
