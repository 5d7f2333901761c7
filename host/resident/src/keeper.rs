//! Keeps one instance of a resident plugin running in the role that is wanted, and restarts it with backoff.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Deserialize;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use windlass_core::{rate_limit, text::cut};

use crate::{
    gateway::Gateway,
    guest::Instance,
    handover::Handover,
    launch::Problem,
    process::Process,
    resident::{Shared, Wanted},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// An instance that has worked for this long starts the backoff anew.
const STABLE: Duration = Duration::from_secs(120);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const FAILED_PROBES: u32 = 3;
const SOURCES_INTERVAL: Duration = Duration::from_secs(30);
/// For the passes under way, and then for `main` to return. Together they stay within a Pod's usual grace period.
const PASSES_TIMEOUT: Duration = Duration::from_secs(15);
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long deletions are kept for the event handlers of a new leader.
const HANDOVER_TIME: Duration = Duration::from_secs(120);

pub(crate) struct Keeper {
    shared: Arc<Shared>,
    wanted: watch::Receiver<Wanted>,
    failures: u32,
    /// After a failure as the leader, the next instance may serve webhooks sooner than it leads. Users can then still
    /// mend the object that it fails on.
    leads_from: Instant,
}

/// Ends an instance when its keeper goes on or is dropped.
struct Owned(Arc<Instance>);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.end();
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Health {
    not_live: String,
    not_ready: String,
}

impl Keeper {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { wanted: shared.wanted.subscribe(), shared, failures: 0, leads_from: Instant::now() }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            let result = self.run_instance().await;
            let mut had_led = false;
            self.shared.state.send_modify(|state| {
                (state.instance, state.not_ready, state.leading_since) = (None, None, None);
                had_led = std::mem::take(&mut state.leads);
            });
            let Err(problem) = result else { continue };
            self.failures = if began.elapsed() > STABLE { 0 } else { self.failures + 1 };
            let backoff = rate_limit::doubling(FIRST_BACKOFF, self.failures, LONGEST_BACKOFF);
            tracing::error!(reason = problem.reason, error = problem.message, ?backoff, "plugin failed; restarting");
            self.shared.note_failure(problem);
            self.leads_from = Instant::now() + backoff;
            let serves_meanwhile = had_led && self.shared.launch.revision.manifest().has_webhooks();
            sleep(if serves_meanwhile { FIRST_BACKOFF } else { backoff }).await;
        }
    }

    fn should_lead(&self) -> bool {
        self.wanted.borrow().leads && Instant::now() >= self.leads_from
    }

    /// Resolves when `should_lead` is no longer `leads`.
    async fn role_changed(&self, leads: bool) {
        if !leads {
            sleep_until(self.leads_from).await;
        }
        _ = self.wanted.clone().wait_for(|wanted| wanted.leads != leads).await;
    }

    /// False if the instance cannot lead. `Leadership::stop` goes by `state.leads`, so that is set before the last look.
    fn let_write(&self, instance: &Instance) -> bool {
        self.shared.state.send_modify(|state| state.leads = true);
        let may = self.should_lead() && instance.gateway.lead();
        self.shared.state.send_modify(|state| state.leads = may);
        may
    }

    /// Returns when the instance has to make way for another.
    async fn run_instance(&mut self) -> Result<(), Problem> {
        let launch = &self.shared.launch;
        let process = Process::resolve(launch).await?;
        let gateway = Arc::new(Gateway::live(launch.clone(), self.shared.counts.clone()));
        let Owned(instance) = &Owned(Arc::new(Instance::new(gateway, &process)));
        let leads = self.should_lead() && self.let_write(instance);
        tokio::select! {
            started = instance.start() => started?,
            // Its `main` has run, or is waiting, in the other role.
            () = self.role_changed(leads) => return Ok(()),
        }
        self.shared.state.send_modify(|state| state.instance = Some(instance.clone()));
        let result = tokio::select! {
            () = self.follow_role(instance, leads) => Ok(()),
            () = sources_changed(&self.shared, &process) => Ok(()),
            problem = probe(&self.shared, instance, &process) => Err(problem),
            ending = instance.ended() => Err(ending.problem),
        };
        if result.is_ok() {
            self.stop(instance).await;
        }
        instance.end();
        instance.gateway.drain(EXIT_TIMEOUT).await;
        result
    }

    /// Raises the instance to the role that is wanted. Returns when that takes another instance.
    async fn follow_role(&self, instance: &Instance, leads: bool) {
        if !leads {
            let stand_by = async {
                _ = self.wanted.clone().wait_for(|wanted| wanted.stands_by).await;
                _ = instance.ask("stand-by", "", Bytes::new()).await;
                std::future::pending().await
            };
            tokio::select! {
                () = stand_by => {}
                () = self.role_changed(false) => {}
            }
            if !self.let_write(instance) {
                return;
            }
        }
        let handover = std::mem::take(&mut *self.shared.handover.lock());
        *instance.gateway.handover.lock() = handover.clone();
        let lead = async {
            _ = instance.ask("lead", "", handover.owed.clone()).await;
            drop(handover);
            self.shared.state.send_modify(|state| state.leading_since = Some(Instant::now()));
            sleep(HANDOVER_TIME).await;
            *instance.gateway.handover.lock() = Handover::default();
            std::future::pending().await
        };
        tokio::select! {
            () = lead => {}
            () = self.role_changed(true) => {}
        }
    }

    /// Lets the passes under way end, as SIGTERM does for a process, and keeps what is left for the next leader.
    async fn stop(&self, instance: &Instance) {
        let gateway = &instance.gateway;
        let mut handover = Handover::begin(gateway.collections.informers(), gateway.ledger.backlog_bytes());
        match timeout(PASSES_TIMEOUT, instance.ask("stop", "", Bytes::new())).await {
            Ok(Ok((200, owed))) => {
                handover.owed = owed;
                _ = timeout(EXIT_TIMEOUT, instance.ended()).await;
            }
            Ok(_) => {}
            Err(_) => tracing::warn!("the program did not stop within {PASSES_TIMEOUT:?}, so its queue is lost"),
        }
        if self.shared.state.borrow().leading_since.is_some() {
            let earlier = std::mem::take(&mut *gateway.handover.lock());
            *self.shared.handover.lock() = handover.after(earlier);
        }
    }
}

/// A Pod would have to be restarted by hand.
async fn sources_changed(shared: &Shared, process: &Process) {
    if !process.has_references {
        return std::future::pending().await;
    }
    loop {
        sleep(SOURCES_INTERVAL).await;
        if Process::resolve(&shared.launch).await.is_ok_and(|now| now != *process) {
            return tracing::info!("a Secret or a ConfigMap of its settings has changed; restarting");
        }
    }
}

/// Runs the program's own checks and collects its metrics. Returns when it is no longer alive.
async fn probe(shared: &Shared, instance: &Instance, process: &Process) -> Problem {
    let ask = async |kind| match timeout(PROBE_TIMEOUT, instance.ask(kind, "", Bytes::new())).await {
        Ok(Ok((200, body))) => Some(body),
        _ => None,
    };
    let masker = process.masker();
    let mut failures = 0;
    loop {
        let health = ask("health").await.and_then(|body| serde_json::from_slice(&body).ok());
        let silent = || Health { not_live: format!("no answer within {PROBE_TIMEOUT:?}"), ..Health::default() };
        let Health { not_live, not_ready } = health.unwrap_or_else(silent);
        let shown = |text: &str| cut(&instance.gateway.secrets.mask(&masker.mask(text)), 1024);
        failures = if not_live.is_empty() { 0 } else { failures + 1 };
        if failures == FAILED_PROBES {
            return Problem::new(
                "NotLive",
                format!("its liveness check has failed {FAILED_PROBES} times: {}", shown(&not_live)),
            );
        }
        let metrics = ask("metrics").await.unwrap_or_default();
        shared.state.send_modify(|state| {
            state.not_ready = (!not_ready.is_empty()).then(|| shown(&not_ready));
            state.metrics = metrics;
        });
        sleep(PROBE_INTERVAL).await;
    }
}
