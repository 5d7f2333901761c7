//! What all plugins of one process share.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use windlass_cluster::{Api, Caches, Schemas};
use windlass_core::{
    abi::error::{Cause, Error},
    journal::Signer,
};
use windlass_sandbox::{MemoryBudget, MemoryUse};

use crate::metrics::{Metrics, Sample, WebhookMetrics, of_plugin, set_or_remove};
use crate::signing_key;

/// A runtime that has not run a trivial task for this long is stuck.
const LONGEST_STALL: Duration = Duration::from_secs(120);
/// Every pass of a parent with a journal needs the key, and a restore may replace it.
const KEY_LIFETIME: Duration = Duration::from_secs(10);

/// What a ControllerPlugin's status says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PluginHealth {
    pub is_ready: bool,
    pub is_stalled: bool,
    pub is_degraded: bool,
    pub failing_migrations: usize,
}

/// How far a staged rollout has come, in parents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RolloutProgress {
    pub total: usize,
    pub updated: usize,
    pub is_stopped: bool,
    pub is_paused: bool,
}

pub struct Host {
    /// The host's own identity.
    pub api: Api,
    pub(crate) metrics: Metrics,
    pub(crate) caches: Arc<Caches>,
    pub(crate) schemas: Schemas,
    /// Where the signing key is kept.
    namespace: OnceLock<String>,
    /// Where a host with no namespace keeps the key for journals.
    key_namespace: OnceLock<String>,
    journal_key: Mutex<Option<(String, Instant)>>,
    samplers: Mutex<Vec<Weak<dyn Sample>>>,
    last_tick: Mutex<Instant>,
    /// When a pass was last cut off, perhaps with a write on its way.
    pub(crate) last_abandoned: Mutex<Option<Instant>>,
}

impl Host {
    /// Fails, with the remedy, if the cluster does not answer.
    pub async fn connect(api: Api) -> Result<Arc<Self>, Error> {
        if let Err(error) = api.get_json("/api").await {
            let remedy =
                "check that the cluster is running, and that the kubeconfig, its context and its credentials are right";
            return Err(Error::new(error.cause.clone(), format!("{error}; {remedy}")));
        }
        let caches = Arc::new(Caches::default());
        let metrics = Metrics::new(api.metrics());
        let schemas = Schemas::new(api.clone(), caches.clone());
        let last_tick = Mutex::new(Instant::now());
        let host = Arc::new(Self {
            api,
            metrics,
            caches,
            schemas,
            namespace: OnceLock::new(),
            key_namespace: OnceLock::new(),
            journal_key: Mutex::default(),
            samplers: Mutex::default(),
            last_tick,
            last_abandoned: Mutex::default(),
        });
        let ticking = Arc::downgrade(&host);
        tokio::spawn(async move {
            while ticking.upgrade().map(|host| *host.last_tick.lock() = Instant::now()).is_some() {
                tokio::time::sleep(LONGEST_STALL / 12).await;
            }
        });
        Ok(host)
    }

    /// An error if the tasks of this process no longer run.
    pub fn liveness(&self) -> Result<(), String> {
        let silence = self.last_tick.lock().elapsed();
        if silence < LONGEST_STALL { Ok(()) } else { Err(format!("no task has run for {} s", silence.as_secs())) }
    }

    /// Whether the API server may still be working on a write that nobody waits for.
    pub fn may_have_writes_in_flight(&self) -> bool {
        self.last_abandoned.lock().is_some_and(|at| at.elapsed() < self.api.timeout())
    }

    pub fn note_abandoned_write(&self) {
        *self.last_abandoned.lock() = Some(Instant::now());
    }

    pub fn count_reload(&self, name: &str, result: &str) {
        self.metrics.reloads.get_or_create(&vec![("controllerplugin", name.into()), ("result", result.into())]).inc();
    }

    /// None once this process no longer runs it.
    pub fn set_plugin_state(&self, name: &str, health: Option<PluginHealth>) {
        let (labels, gauges) = (of_plugin(name), &self.metrics);
        set_or_remove(&gauges.plugin_ready, &labels, health.map(|health| health.is_ready.into()));
        set_or_remove(&gauges.plugin_stalled, &labels, health.map(|health| health.is_stalled.into()));
        set_or_remove(&gauges.plugin_degraded, &labels, health.map(|health| health.is_degraded.into()));
        set_or_remove(&gauges.failing_migrations, &labels, health.map(|health| health.failing_migrations as f64));
    }

    /// None once no rollout is under way, or this process no longer runs the plugin.
    pub fn set_rollout(&self, controllerplugin: &str, progress: Option<RolloutProgress>) {
        let (labels, gauges) = (of_plugin(controllerplugin), &self.metrics.rollouts);
        set_or_remove(&gauges.parents, &labels, progress.map(|progress| progress.total as f64));
        set_or_remove(&gauges.updated, &labels, progress.map(|progress| progress.updated as f64));
        set_or_remove(&gauges.stopped, &labels, progress.map(|progress| progress.is_stopped.into()));
        set_or_remove(&gauges.paused, &labels, progress.map(|progress| progress.is_paused.into()));
    }

    /// Gives the host a namespace of its own, which only those who are trusted with the host can read.
    pub fn set_namespace(&self, namespace: &str) {
        self.namespace.get_or_init(|| namespace.into());
    }

    pub(crate) async fn signing_key(&self) -> Result<Option<String>, Error> {
        match self.namespace.get() {
            Some(namespace) => signing_key::load_or_create(&self.api, namespace).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn set_key_namespace(&self, namespace: &str) {
        self.key_namespace.get_or_init(|| namespace.into());
    }

    /// Only signing creates the key, so that a restore which brings the parents back first can still bring it back.
    pub(crate) async fn journal_signer(&self, to_sign: bool) -> Result<Signer, Error> {
        if let Some((key, _)) = self.journal_key.lock().clone().filter(|(_, at)| at.elapsed() < KEY_LIFETIME) {
            return Ok(Signer::Key(key));
        }
        let namespace = self.namespace.get().or(self.key_namespace.get());
        let namespace = namespace.map_or(signing_key::DEFAULT_NAMESPACE, String::as_str);
        let loaded = match to_sign {
            true => signing_key::load_or_create(&self.api, namespace).await.map(Some),
            false => signing_key::load(&self.api, namespace).await,
        };
        let key = loaded.map_err(|error| match error.cause {
            Cause::Forbidden | Cause::Invalid if self.namespace.get().is_none() => {
                let remedy = "pass --signing-key-namespace with a namespace in which you may get and create Leases";
                Error { message: format!("{error}; {remedy}"), ..error }
            }
            _ => error,
        })?;
        *self.journal_key.lock() = key.clone().map(|key| (key, Instant::now()));
        Ok(key.map_or(Signer::NoKey, Signer::Key))
    }

    pub fn webhook_metrics(&self) -> &WebhookMetrics {
        &self.metrics.webhooks
    }

    pub fn caches(&self) -> &Caches {
        &self.caches
    }

    pub fn set_leader(&self, lease: &str, leading: bool) {
        self.metrics.leader.get_or_create(&vec![("name", lease.into())]).set(leading.into());
    }

    /// Has it asked at each scrape, for as long as it lives.
    pub fn register(&self, sampler: Weak<dyn Sample>) {
        let mut samplers = self.samplers.lock();
        samplers.retain(|other| other.strong_count() > 0);
        samplers.push(sampler);
    }

    /// In Prometheus's text format.
    pub fn scrape(&self) -> String {
        // Held throughout, so that one scrape does not see another's cleared gauges.
        let samplers = self.samplers.lock();
        let sampled = &self.metrics.sampled;
        sampled.clear();
        for sampler in samplers.iter().filter_map(Weak::upgrade) {
            sampler.sample(sampled);
        }
        for cache in self.caches.all() {
            let labels = vec![("resource", cache.key.kind.resource())];
            let (objects, bytes) = cache.size();
            sampled.cache_objects.get_or_create(&labels).inc_by(objects as f64);
            sampled.cache_bytes.get_or_create(&labels).inc_by(bytes as f64);
            let version = sampled.cache_version.get_or_create(&labels);
            version.set(version.get().max(cache.resource_version() as f64));
            let staleness = sampled.cache_staleness.get_or_create(&labels);
            staleness.set(staleness.get().max(cache.staleness().as_secs_f64()));
        }
        let MemoryUse { available, held, waiting } = MemoryBudget::of_process().usage();
        for (gauges, value) in
            [(&sampled.memory_available, available), (&sampled.memory_held, held), (&sampled.memory_waiting, waiting)]
        {
            gauges.get_or_create(&Vec::new()).set(value as f64);
        }
        self.metrics.encode()
    }

    /// An error while passes act on caches that have long been without a working watch.
    pub fn freshness(&self) -> Result<(), String> {
        match self.caches.all().iter().find(|cache| cache.staleness() > self.api.timeout() * 2) {
            Some(cache) => Err(format!("the cache of {} is stale: its watch does not work", cache.key.kind.resource())),
            None => Ok(()),
        }
    }
}
