//! One running controller. It outlasts reloads: a swap changes only what the next pass runs, so the queue keeps every
//! wake and still gives each parent one pass at a time.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use windlass_cluster::{Cache, Listener};
use windlass_core::{
    failure::{Cause, Failure},
    mark::{self, Reading},
    object::{Key, Object},
    pace,
    report::{Next, State},
    status,
};
use windlass_sandbox::Surroundings;

use super::{
    Access, LiveWorld,
    instruments::Instruments,
    queue::{Echo, Finish, Job, Queue, Stage, Urgency},
    reads::ReadIndex,
};
use crate::{
    metrics::{Sample, Sampled},
    pass::{self, Memory, Verdict},
};

/// A pass that nothing asks for, in case an event was lost in a way that nobody has thought of. It writes nothing.
const RESYNC: Duration = Duration::from_secs(10 * 3600);
const SHORTEST_DELAY: Duration = Duration::from_millis(100);
/// How long passes under way may take to finish when the controller stops.
const GRACE: Duration = Duration::from_secs(20);
/// Caches that load sooner than this make live reads pointless.
const SLOW_START: Duration = Duration::from_millis(100);
const KIND_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Nothing announces the end of congestion.
const CONGESTION_CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Controller {
    access: RwLock<Arc<Access>>,
    queue: Mutex<Queue>,
    reads: Arc<Mutex<ReadIndex>>,
    work_arrived: Notify,
    /// Why reads of each cache fail, as last seen.
    failing: Mutex<HashMap<u64, Cause>>,
    /// Why it has not begun.
    waiting: Mutex<Option<Failure>>,
    /// Incarnations of parents seen with the `orphan` finalizer, which is often gone again before their pass begins.
    orphaning: Mutex<HashSet<u64>>,
    instruments: Instruments,
}

impl Controller {
    pub fn new(access: Arc<Access>) -> Arc<Self> {
        let controller = Arc::new(Self {
            instruments: Instruments::new(&access.program, &access.host.metrics),
            access: RwLock::new(access.clone()),
            queue: Mutex::default(),
            reads: Arc::default(),
            work_arrived: Notify::new(),
            failing: Mutex::default(),
            waiting: Mutex::default(),
            orphaning: Mutex::default(),
        });
        access.host.enrol(Arc::downgrade(&controller) as Weak<dyn Sample>);
        controller.attach(&access);
        controller
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.read().clone()
    }

    fn attach(self: &Arc<Self>, access: &Access) {
        access.listen(Arc::downgrade(self) as Weak<dyn Listener>);
        let failing =
            access.all().into_iter().filter_map(|share| Some((share.cache().id, share.availability()?.err()?.cause)));
        *self.failing.lock() = failing.collect();
    }

    pub fn swap(self: &Arc<Self>, access: Arc<Access>) {
        access.inherit(&self.access());
        self.attach(&access);
        *self.access.write() = access;
        self.sweep();
    }

    /// Waits for the passes that are under way now.
    pub async fn passes_ended(&self) {
        let since = Instant::now();
        while self.queue.lock().has_pass_from_before(since) {
            tokio::time::sleep(SHORTEST_DELAY).await;
        }
    }

    pub fn waiting(&self) -> Option<Failure> {
        self.waiting.lock().clone().or_else(|| self.access().parents_unreadable())
    }

    fn wake(&self, key: &Key, urgency: Urgency, echo: Option<Echo>) {
        self.queue.lock().wake(key, urgency, echo, Instant::now());
        self.work_arrived.notify_one();
    }

    fn sweep(&self) {
        let access = self.access();
        for parent in access.parents_last_seen() {
            self.wake(&parent.key, urgency_of(&access, &parent), None);
        }
    }

    fn enter(&self, stage: Stage) {
        self.queue.lock().stage = stage;
        self.work_arrived.notify_one();
        self.sweep();
    }

    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut passes = JoinSet::new();
        stop.run_until_cancelled(async {
            self.wait_until_able().await;
            tokio::join!(self.warm_up(), self.dispatch(&mut passes))
        })
        .await;
        if tokio::time::timeout(GRACE, async { while passes.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!(passes = passes.len(), "abandoning passes that did not finish in time");
            passes.shutdown().await;
            *self.access().host.last_abandoned.lock() = Some(Instant::now());
        }
    }

    async fn wait_until_able(&self) {
        while let Err(failure) = self.access().check_parent_kind().await {
            if self.waiting.lock().replace(failure.clone()).as_ref() != Some(&failure) {
                let program = &self.access().program;
                tracing::warn!(plugin = program.plugin_name(), controller = program.controller().name, error = %failure, "controller waiting");
            }
            tokio::time::sleep(KIND_CHECK_INTERVAL).await;
        }
        self.waiting.lock().take();
    }

    /// Loading the caches of a large cluster takes many seconds, and an edit does not wait for that.
    async fn warm_up(&self) {
        let access = self.access();
        let mut loaded = std::pin::pin!(access.warm_up());
        if tokio::time::timeout(SLOW_START, &mut loaded).await.is_err() {
            self.enter(Stage::EditsOnly);
            loaded.await;
        }
        self.enter(Stage::Open);
    }

    async fn dispatch(self: &Arc<Self>, passes: &mut JoinSet<()>) {
        loop {
            let (workers, congested) = {
                let access = self.access();
                (access.program.limits.workers, access.host.api.is_congested())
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
        let (access, key) = (self.access(), job.key.clone());
        let span = tracing::info_span!(
            parent: None,
            "pass",
            plugin = access.program.plugin_name(),
            controller = access.program.controller().name,
            namespace = key.namespace(),
            name = key.name(),
            pass_id = format!("{:016x}", fastrand::u64(..)),
        );
        // A fault of the host's own must not leave the parent marked as under way for ever.
        let finish = AssertUnwindSafe(Box::pin(self.pass(access, job)).instrument(span))
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Finish {
                memory: Some(Memory::default()),
                again_at: Some(Instant::now() + pace::backoff(u32::MAX)),
                own_writes: Vec::new(),
            });
        self.queue.lock().finish(&key, finish, Instant::now());
    }

    async fn pass(&self, access: Arc<Access>, Job { key, mut memory, waited }: Job) -> Finish {
        let started = Instant::now();
        let parent = match access.parent(&key).await {
            Ok(Some(parent)) => parent,
            Ok(None) => {
                self.reads.lock().keep_only(&key, &HashMap::new());
                return Finish::default();
            }
            // The cache's return wakes every parent; the timer covers one that was only slow to load.
            Err(_) => {
                return Finish {
                    memory: Some(memory),
                    again_at: Some(started + pace::backoff(u32::MAX)),
                    ..Finish::default()
                };
            }
        };
        memory = memory.for_parent(&parent);
        memory.orphaning |= self.orphaning.lock().contains(&parent.incarnation);
        let world = Arc::new(LiveWorld::subscribed(access.clone(), self.reads.clone(), key.clone()));
        let verdict =
            pass::run(world.clone(), access.program.clone(), parent, Surroundings::default(), &mut memory).await;
        let (trace, failure) = (world.take_trace(), verdict.failure());
        if failure.is_none() && !verdict.superseded {
            self.reads.lock().keep_only(&key, &trace.reads);
        }
        let retrying = failure.is_some() || verdict.next == Some(Next::Retry);
        memory.failures = if retrying { memory.failures.saturating_add(1) } else { 0 };
        let delay = match verdict.next {
            Some(Next::Retry) if verdict.superseded => pace::backoff(1),
            Some(Next::Retry) => pace::backoff(memory.failures),
            Some(Next::After(delay)) => delay.clamp(SHORTEST_DELAY, RESYNC),
            Some(Next::WhenChanged) | None => RESYNC.mul_f64(0.9 + fastrand::f64() / 10.0),
        };
        log(&verdict, failure, trace.writes_sent);
        self.instruments.count_pass(&access.host.metrics, &verdict, trace.writes_sent, waited, started.elapsed());
        Finish { memory: Some(memory), again_at: Some(Instant::now() + delay), own_writes: trace.own_writes }
    }
}

fn log(verdict: &Verdict, failure: Option<String>, writes: u64) {
    for outcome in verdict.outcomes.children.iter().filter(|outcome| outcome.state == State::Deleted) {
        tracing::info!(kind = outcome.kind, child = outcome.name, "child deleted");
    }
    match failure {
        Some(error) => tracing::warn!(error, "pass failed"),
        None if writes > 0 => tracing::info!(writes, "reconciled"),
        None => tracing::debug!("nothing to do"),
    }
}

/// Parents that visibly changed while nobody was watching go first.
fn urgency_of(access: &Access, parent: &Object) -> Urgency {
    let (controller, status) = (access.program.controller(), parent.field("status"));
    let behind =
        controller.owns_status && status::is_behind(&status, parent.generation) && parent.matches(&controller.selector);
    match (behind, status.is_null()) {
        _ if parent.terminating => Urgency::Change,
        (true, false) => Urgency::Edit,
        (true, true) => Urgency::Change,
        (false, _) => Urgency::Sweep,
    }
}

/// Some built-in kinds have no generation.
fn is_edit(old: &Object, new: &Object) -> bool {
    let respecified = || !new.whole || old.field("spec") != new.field("spec");
    old.generation != new.generation
        || old.terminating != new.terminating
        || (new.generation.is_none() && respecified())
}

impl Sample for Controller {
    fn sample(&self, sampled: &Sampled) {
        let access = self.access();
        self.instruments.sample(&access.host.metrics, sampled, &mut self.queue.lock(), access.program.limits.workers);
    }
}

impl Listener for Controller {
    fn changed(&self, cache: &Cache, old: Option<&Object>, new: Option<&Object>) {
        let states: Vec<&Object> = old.into_iter().chain(new).collect();
        let Some(latest) = states.last() else { return };
        let access = self.access();
        let (plugin, controller) = (access.program.plugin_name(), access.program.controller());
        let echo = Some((latest.incarnation, new.map_or(0, |new| new.version)));
        if access.holds_parents(cache.id) && states.iter().any(|parent| access.covers(parent)) {
            if new.is_none() {
                self.orphaning.lock().remove(&latest.incarnation);
            } else if latest.terminating && latest.meta().is_orphaning() {
                self.orphaning.lock().insert(latest.incarnation);
            }
            let edited = old.zip(new).is_some_and(|(old, new)| is_edit(old, new));
            self.wake(&latest.key, if edited { Urgency::Edit } else { Urgency::Change }, echo);
        }
        if cache.id == access.host.schemas.crds().cache().id && latest.key.name() == controller.parent.resource() {
            self.sweep();
        }
        let mut woken = None;
        for child in states.iter().filter(|child| child.label(mark::LABEL) == Some(plugin)) {
            if woken.replace(&child.owners) != Some(&child.owners)
                && let Reading::Mark(mark) = Reading::of(child.meta().annotations.mark.as_deref())
                && mark.controller == controller.name
                && access.may_cover(&mark.parent.key)
                && mark.child.key == child.key
                && mark.child.kind == cache.key.kind.kind
            {
                self.wake(&mark.parent.key, Urgency::Change, echo);
            }
        }
        let readers = self.reads.lock().concerned(cache.id, &states);
        for (parent, by_desire) in readers {
            self.wake(&parent, Urgency::Change, echo.filter(|_| !by_desire));
        }
    }

    fn loading(&self, cache: &Cache, object: &Object) {
        let access = self.access();
        if access.holds_parents(cache.id) && access.covers(object) && urgency_of(&access, object) == Urgency::Edit {
            self.wake(&object.key, Urgency::Edit, None);
        }
    }

    fn availability_changed(&self, cache: &Cache) {
        let access = self.access();
        let ours = access.all().into_iter().find(|share| share.cache().id == cache.id);
        let Some(availability) = ours.and_then(|share| share.availability()) else { return };
        let cause = availability.err().map(|failure| failure.cause);
        let before = match &cause {
            Some(cause) => self.failing.lock().insert(cache.id, cause.clone()),
            None => self.failing.lock().remove(&cache.id),
        };
        if before != cause || access.holds_parents(cache.id) {
            self.sweep();
        }
    }
}
