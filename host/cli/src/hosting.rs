//! What `run`, `dev` and `serve` have in common: the options, probes and signals of a host process.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio_util::sync::CancellationToken;
use windlass_cluster::{Api, WriteDeadline};
use windlass_core::plugin::limits::{MIB, parse_size};
use windlass_engine::Host;
use windlass_resident::Residents;
use windlass_runtime::{LogOptions, Observed, serve_endpoints, shutdown_signal};
use windlass_sandbox::MemoryBudget;
use windlass_webhooks::{CertificateSource, Webhooks};

use crate::cache::CacheOptions;

#[derive(clap::Args)]
pub struct HostOptions {
    #[command(flatten)]
    pub cache: CacheOptions,
    /// Where to serve /metrics; 0 turns it off [default: :8080 for serve, otherwise 0]
    #[arg(long, value_name = "ADDRESS")]
    metrics_bind_address: Option<String>,
    /// Where to serve /healthz and /readyz; 0 turns them off [default: :8081 for serve, otherwise 0]
    #[arg(long, value_name = "ADDRESS")]
    health_probe_bind_address: Option<String>,
    /// Where to serve plugins' hooks, once one has any; 0 turns them off [default: :9443 for serve, otherwise a free
    /// port on 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    webhook_bind_address: Option<String>,
    /// The most requests a second to send to the API server [default: no limit]
    #[arg(long, value_name = "N", value_parser = rate)]
    kube_api_qps: Option<f64>,
    /// The deadline of each request to the API server; a watch is renewed within twice this
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    kube_api_timeout: Duration,
    /// The memory that this process may use, which passes wait for rather than exceed [default: the container's limit]
    #[arg(long, value_name = "SIZE", env = "WINDLASS_MEMORY_LIMIT", value_parser = memory)]
    memory_limit: Option<usize>,
    #[command(flatten)]
    pub log: LogOptions,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.1..=1e6).contains(rate)).ok_or("give a number from 0.1 to 1000000")
}

fn memory(text: &str) -> Result<usize, &'static str> {
    parse_size(text).filter(|bytes| *bytes >= 64 * MIB).ok_or("give a size of 64Mi or more, such as 512Mi or 2Gi")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let sensible = |time: &Duration| (1..=3600).contains(&time.as_secs());
    humantime::parse_duration(text).ok().filter(sensible).ok_or("give a time from 1s to 1h")
}

/// What the probes report.
pub struct Health {
    host: Arc<Host>,
    webhooks: Arc<Webhooks>,
    pub residents: Arc<Residents>,
    /// An error says what this process is waiting for.
    ready: Mutex<Result<(), String>>,
}

impl HostOptions {
    pub async fn connect(
        &self,
        config: kube::Config,
        write_deadline: Option<WriteDeadline>,
    ) -> anyhow::Result<Arc<Host>> {
        if let Some(bytes) = self.memory_limit {
            MemoryBudget::of_process().set_limit(bytes);
        }
        let timeout = self.kube_api_timeout;
        let requests_per_second = self.kube_api_qps;
        let options = windlass_cluster::Options { timeout, requests_per_second, write_deadline, ..Default::default() };
        Ok(Host::connect(Api::new(config, options)?).await?)
    }

    pub fn webhooks(&self, host: &Arc<Host>, default_address: &str, source: CertificateSource) -> Arc<Webhooks> {
        Webhooks::new(host.clone(), self.webhook_bind_address.as_deref().unwrap_or(default_address), source)
    }

    /// `defaults` are the addresses for metrics and for probes.
    pub fn serve_endpoints(
        &self,
        host: &Arc<Host>,
        webhooks: &Arc<Webhooks>,
        defaults: (&str, &str),
    ) -> anyhow::Result<Arc<Health>> {
        let ready = Mutex::new(Err("starting".into()));
        let health =
            Arc::new(Health { host: host.clone(), webhooks: webhooks.clone(), residents: Arc::default(), ready });
        let metrics = self.metrics_bind_address.as_deref().unwrap_or(defaults.0);
        serve_endpoints(metrics, self.health_probe_bind_address.as_deref().unwrap_or(defaults.1), health.clone())?;
        Ok(health)
    }
}

impl Health {
    pub fn mark_started(&self) {
        self.set_ready(Ok(()));
    }

    pub fn set_ready(&self, ready: Result<(), String>) {
        *self.ready.lock().expect("nothing panics under this lock") = ready;
    }
}

impl Observed for Health {
    fn metrics(&self) -> String {
        self.residents.add_metrics(self.host.scrape())
    }

    /// A restart mends neither an API server that is away nor a plugin, so only a stuck process counts.
    fn live(&self) -> Result<(), String> {
        self.host.liveness()
    }

    fn ready(&self) -> Result<(), String> {
        self.ready.lock().expect("nothing panics under this lock").clone()?;
        self.webhooks.readiness()?;
        // A cache may be stale for want of the very conversion that only a ready replica is asked for.
        if self.webhooks.is_serving() { Ok(()) } else { self.host.freshness() }
    }
}

pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let signal = shutdown_signal()?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });
    Ok(stop)
}
