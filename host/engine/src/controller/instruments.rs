//! One controller's metrics.

use std::time::{Duration, Instant};

use windlass_core::abi::report::{Next, State};

use super::{
    queue::{Queue, Stage},
    troubles::Troubles,
};
use crate::{
    metrics::{Labels, Metrics, Sampled},
    pass::ReconcileResult,
    revision::ControllerSpec,
};

pub(super) struct Instruments {
    labels: Labels,
    /// controller-runtime's queue metrics have the controller's name twice.
    queue_labels: Labels,
    pub troubles: Troubles,
}

impl Instruments {
    /// Counters start at zero, so that a rate is there before the first failure.
    pub fn new(spec: &ControllerSpec, metrics: &Metrics) -> Self {
        let plugin = spec.plugin_name();
        let controller = &spec.controller().name;
        let name = if plugin == controller { plugin.to_owned() } else { format!("{plugin}/{controller}") };
        let labels = vec![("controller", name.clone())];
        let queue_labels = vec![("controller", name.clone()), ("name", name)];
        let instruments = Self { labels, queue_labels, troubles: Troubles::default() };
        for result in ["success", "error", "requeue", "requeue_after"] {
            drop(metrics.reconciles.get_or_create(&instruments.with("result", result)));
        }
        drop(metrics.sandbox_faults.get_or_create(&instruments.with("reason", "Trap")));
        for family in [&metrics.errors, &metrics.writes, &metrics.skipped_writes] {
            drop(family.get_or_create(&instruments.labels));
        }
        for family in [&metrics.queue_adds, &metrics.queue_retries] {
            drop(family.get_or_create(&instruments.queue_labels));
        }
        instruments
    }

    fn with(&self, name: &'static str, value: &str) -> Labels {
        [&self.labels[..], &[(name, value.to_owned())]].concat()
    }

    pub fn count_pass(
        &self,
        metrics: &Metrics,
        result: &ReconcileResult,
        writes: u64,
        waited: Duration,
        took: Duration,
    ) {
        let label = match result.next {
            _ if result.failure().is_some() => "error",
            Some(Next::Retry) => "requeue",
            Some(Next::After(_)) => "requeue_after",
            Some(Next::WhenChanged) | None => "success",
        };
        let skipped = result.outcomes.children.iter().filter(|outcome| outcome.state == State::Unchanged).count();
        metrics.reconciles.get_or_create(&self.with("result", label)).inc();
        metrics.errors.get_or_create(&self.labels).inc_by((label == "error").into());
        metrics.queue_retries.get_or_create(&self.queue_labels).inc_by((result.next == Some(Next::Retry)).into());
        metrics.writes.get_or_create(&self.labels).inc_by(writes);
        metrics.skipped_writes.get_or_create(&self.labels).inc_by(skipped as u64);
        metrics.reconcile_time.get_or_create(&self.labels).observe(took.as_secs_f64());
        metrics.queue_work.get_or_create(&self.queue_labels).observe(took.as_secs_f64());
        metrics.queue_wait.get_or_create(&self.queue_labels).observe(waited.as_secs_f64());
        if !result.guest.time.is_zero() {
            metrics.sandbox_time.get_or_create(&self.labels).observe(result.guest.time.as_secs_f64());
        }
        if result.guest.memory > 0 {
            metrics.sandbox_memory.get_or_create(&self.labels).observe(result.guest.memory as f64);
        }
        if let Some(reason) = result.trap() {
            metrics.sandbox_faults.get_or_create(&self.with("reason", reason)).inc();
        }
    }

    pub fn sample(&self, metrics: &Metrics, sampled: &Sampled, queue: &mut Queue, workers: usize) {
        self.troubles.sample(sampled, &self.labels);
        let ages: Vec<f64> = queue.ages(Instant::now()).iter().map(Duration::as_secs_f64).collect();
        metrics.queue_adds.get_or_create(&self.queue_labels).inc_by(std::mem::take(&mut queue.adds));
        sampled.workers.get_or_create(&self.labels).inc_by(workers as f64);
        sampled.active_workers.get_or_create(&self.labels).inc_by(ages.len() as f64);
        sampled.queue_depth.get_or_create(&self.queue_labels).inc_by(queue.depth() as f64);
        sampled.queue_unfinished.get_or_create(&self.queue_labels).inc_by(ages.iter().sum());
        if queue.stage != Stage::Open || queue.depth() > 0 {
            sampled.next_pass.get_or_create(&self.labels).set(0.0);
        } else {
            let wait = queue.next_timer().map(|timer| timer.saturating_duration_since(Instant::now()));
            let next = sampled.next_pass.get_or_create(&self.labels);
            next.set(wait.map_or(f64::INFINITY, |wait| wait.as_secs_f64()).min(next.get()));
        }
        let longest = sampled.queue_longest.get_or_create(&self.queue_labels);
        longest.set(ages.into_iter().fold(longest.get(), f64::max));
    }
}
