//! The host's metrics. Those that mean the same as controller-runtime's have its names and labels.

use std::{ops::Range, sync::atomic::AtomicU64};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

pub type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;
type Histograms = Family<Labels, Histogram>;

pub struct Metrics {
    registry: Registry,
    pub reconciles: Counters,
    pub errors: Counters,
    pub reconcile_time: Histograms,
    pub queue_adds: Counters,
    pub queue_retries: Counters,
    pub queue_wait: Histograms,
    pub queue_work: Histograms,
    pub sandbox_time: Histograms,
    pub sandbox_memory: Histograms,
    pub sandbox_faults: Counters,
    pub writes: Counters,
    pub skipped_writes: Counters,
    pub reloads: Counters,
    pub leader: Gauges,
    pub plugin_ready: Gauges,
    pub plugin_stalled: Gauges,
    pub plugin_degraded: Gauges,
    pub failing_migrations: Gauges,
    pub rollouts: RolloutMetrics,
    pub webhooks: WebhookMetrics,
    pub sampled: Sampled,
}

pub struct RolloutMetrics {
    pub parents: Gauges,
    pub updated: Gauges,
    pub stopped: Gauges,
    pub paused: Gauges,
}

pub struct WebhookMetrics {
    pub requests: Counters,
    pub in_flight: Gauges,
    pub latency: Histograms,
    pub traps: Counter,
}

/// Gauges that are set afresh for each scrape.
pub struct Sampled {
    pub(crate) active_workers: Gauges,
    pub(crate) workers: Gauges,
    pub(crate) queue_depth: Gauges,
    pub(crate) queue_unfinished: Gauges,
    pub(crate) queue_longest: Gauges,
    pub(crate) next_pass: Gauges,
    pub(crate) cache_version: Gauges,
    pub(crate) cache_objects: Gauges,
    pub(crate) cache_bytes: Gauges,
    pub(crate) cache_staleness: Gauges,
    pub(crate) memory_available: Gauges,
    pub(crate) memory_held: Gauges,
    pub(crate) memory_waiting: Gauges,
    pub(crate) troubled_parents: Gauges,
    pub(crate) longest_trouble: Gauges,
    assigned: Gauges,
    standby_ready: Gauges,
    hooks_ready: Gauges,
    certificate_expiry: Gauges,
    certificate_lifetime: Gauges,
}

fn add<M: Metric + Clone>(registry: &mut Registry, metric: M, name: &str, help: &str) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Without a value, the series goes.
pub(crate) fn set_or_remove(gauges: &Gauges, labels: &Labels, value: Option<f64>) {
    match value {
        Some(value) => _ = gauges.get_or_create(labels).set(value),
        None => _ = gauges.remove(labels),
    }
}

fn seconds() -> Histograms {
    let buckets =
        || Histogram::new([0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0]);
    Family::new_with_constructor(buckets)
}

/// Gauges that start at infinity, for keeping the least of several values.
fn minimum() -> Gauges {
    Family::new_with_constructor(|| {
        let gauge = Gauge::default();
        gauge.set(f64::INFINITY);
        gauge
    })
}

impl Metrics {
    pub fn new(requests: &windlass_cluster::Metrics) -> Self {
        let mut registry = Registry::default();
        requests.register(&mut registry);
        let r = &mut registry;
        let counter = Counters::default;
        let gauge = Gauges::default;
        let bytes = Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(1_048_576.0, 2.0, 11)));
        Self {
            reconciles: add(r, counter(), "controller_runtime_reconcile", "Passes, by result"),
            errors: add(r, counter(), "controller_runtime_reconcile_errors", "Passes in which something failed"),
            reconcile_time: add(r, seconds(), "controller_runtime_reconcile_time_seconds", "Length of a pass"),
            queue_adds: add(r, counter(), "workqueue_adds", "Parents put in the queue"),
            queue_retries: add(r, counter(), "workqueue_retries", "Passes put off by backoff"),
            queue_wait: add(r, seconds(), "workqueue_queue_duration_seconds", "Time that a parent waited in the queue"),
            queue_work: add(r, seconds(), "workqueue_work_duration_seconds", "Time that a parent held a worker"),
            sandbox_time: add(r, seconds(), "windlass_sandbox_time_seconds", "Time of a pass spent in the plugin"),
            sandbox_memory: add(r, bytes, "windlass_sandbox_memory_bytes", "Memory of the plugin at the end of a pass"),
            sandbox_faults: add(r, counter(), "windlass_sandbox_faults", "Traps and limits reached, by reason"),
            writes: add(r, counter(), "windlass_writes_sent", "Writes sent to the API server"),
            skipped_writes: add(r, counter(), "windlass_writes_skipped", "Children that needed no write"),
            reloads: add(r, counter(), "windlass_reloads", "New revisions, by result: swapped, held or failed"),
            leader: add(r, gauge(), "leader_election_master_status", "1 while this process holds the lease"),
            plugin_ready: add(r, gauge(), "windlass_plugin_ready", "1 while a revision of the ControllerPlugin runs"),
            plugin_stalled: add(
                r,
                gauge(),
                "windlass_plugin_stalled",
                "1 while the wanted revision is held or unusable",
            ),
            plugin_degraded: add(r, gauge(), "windlass_plugin_degraded", "1 while it is Degraded or Unverified"),
            failing_migrations: add(r, gauge(), "windlass_failing_migrations", "CRDs whose storage migration fails"),
            rollouts: RolloutMetrics {
                parents: add(r, gauge(), "windlass_rollout_parents", "Parents that a rollout has to reach"),
                updated: add(r, gauge(), "windlass_rollout_updated_parents", "Parents on the new revision"),
                stopped: add(r, gauge(), "windlass_rollout_stopped", "1 while a failed wave has stopped the rollout"),
                paused: add(r, gauge(), "windlass_rollout_paused", "1 while the rollout is paused"),
            },
            webhooks: WebhookMetrics {
                requests: add(r, counter(), "controller_runtime_webhook_requests", "Requests to hooks, by HTTP status"),
                in_flight: add(r, gauge(), "controller_runtime_webhook_requests_in_flight", "Requests under way"),
                latency: add(r, seconds(), "controller_runtime_webhook_latency_seconds", "Length of a request"),
                traps: add(r, Counter::default(), "controller_runtime_webhook_panics", "Traps and limits reached"),
            },
            sampled: Sampled {
                active_workers: add(r, gauge(), "controller_runtime_active_workers", "Passes under way"),
                workers: add(r, gauge(), "controller_runtime_max_concurrent_reconciles", "Most passes at once"),
                queue_depth: add(r, gauge(), "workqueue_depth", "Parents waiting for a pass"),
                queue_unfinished: add(
                    r,
                    gauge(),
                    "workqueue_unfinished_work_seconds",
                    "Summed age of passes under way",
                ),
                queue_longest: add(r, gauge(), "workqueue_longest_running_processor_seconds", "Age of the oldest pass"),
                next_pass: add(r, minimum(), "windlass_next_pass_seconds", "Time until the next scheduled pass"),
                memory_available: add(r, gauge(), "windlass_memory_budget_bytes", "What passes and hooks may hold"),
                memory_held: add(r, gauge(), "windlass_memory_held_bytes", "What passes and hooks hold"),
                memory_waiting: add(
                    r,
                    gauge(),
                    "windlass_memory_waiting_passes",
                    "Passes and hooks that wait for memory",
                ),
                cache_version: add(r, gauge(), "windlass_cache_resource_version", "How far the watches have come"),
                cache_objects: add(r, gauge(), "windlass_cache_objects", "Objects in caches"),
                cache_bytes: add(r, gauge(), "windlass_cache_bytes", "Text held in caches"),
                cache_staleness: add(r, gauge(), "windlass_cache_staleness_seconds", "Time without a working watch"),
                troubled_parents: add(r, gauge(), "windlass_troubled_parents", "Parents that may need a person"),
                longest_trouble: add(r, gauge(), "windlass_longest_trouble_seconds", "Longest time of one of those"),
                assigned: add(r, gauge(), "windlass_plugin_assigned", "1 if it belongs to this host's shard"),
                standby_ready: add(r, gauge(), "windlass_standby_plugin_ready", "1 if this standby could run it"),
                hooks_ready: add(r, gauge(), "windlass_hooks_ready", "1 while this replica can serve its hooks"),
                certificate_expiry: add(
                    r,
                    gauge(),
                    "windlass_webhook_certificate_expiry_timestamp_seconds",
                    "When the certificate in service ends",
                ),
                certificate_lifetime: add(
                    r,
                    gauge(),
                    "windlass_webhook_certificate_lifetime_seconds",
                    "Its time from start to end",
                ),
            },
            registry,
        }
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }
}

/// Sets its part of the gauges at each scrape, so its series go when it does.
pub trait Sample: Send + Sync {
    fn sample(&self, sampled: &Sampled);
}

pub(crate) fn of_plugin(controllerplugin: &str) -> Labels {
    vec![("controllerplugin", controllerplugin.to_owned())]
}

impl Sampled {
    pub fn set_assigned(&self, controllerplugin: &str, is_ours: bool) {
        self.assigned.get_or_create(&of_plugin(controllerplugin)).set(is_ours.into());
    }

    pub fn set_standby_ready(&self, controllerplugin: &str, is_ready: bool) {
        self.standby_ready.get_or_create(&of_plugin(controllerplugin)).set(is_ready.into());
    }

    pub fn set_hooks_ready(&self, controllerplugin: &str, are_ready: bool) {
        self.hooks_ready.get_or_create(&of_plugin(controllerplugin)).set(are_ready.into());
    }

    /// From when and until when it is valid, in Unix seconds.
    pub fn set_certificate(&self, validity: Range<u64>) {
        self.certificate_expiry.get_or_create(&Vec::new()).set(validity.end as f64);
        self.certificate_lifetime.get_or_create(&Vec::new()).set(validity.end.saturating_sub(validity.start) as f64);
    }

    pub(crate) fn clear(&self) {
        let queues =
            [&self.active_workers, &self.workers, &self.queue_depth, &self.queue_unfinished, &self.queue_longest];
        let parents = [&self.next_pass, &self.troubled_parents, &self.longest_trouble];
        let caches = [&self.cache_version, &self.cache_objects, &self.cache_bytes, &self.cache_staleness];
        let plugins = [&self.assigned, &self.standby_ready, &self.hooks_ready];
        let certificate = [&self.certificate_expiry, &self.certificate_lifetime];
        queues.into_iter().chain(parents).chain(caches).chain(plugins).chain(certificate).for_each(Family::clear);
    }
}
