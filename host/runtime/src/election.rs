//! Leader election with a Lease, by client-go's rules.
//!
//! A leader may write until [`RENEW_DEADLINE`] after it *sent* its last successful renewal. A standby takes over
//! [`LEASE_DURATION`] after it *received* the last change, which is later. Each reads only its own monotonic clock, so
//! clocks need not agree, and the five seconds between are for writes in flight. Every change carries the Lease's
//! resourceVersion, so of two candidates one wins. Leadership that is lost is never regained: the process must exit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep_until, timeout, timeout_at};

use crate::{error::Error, thread::spawn_with_runtime};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// A standby looks more often than the leader renews, so that a released Lease is taken at once.
const STANDBY_PERIOD: Duration = Duration::from_secs(1);
/// Leaves time for a second attempt before the deadline when one hangs.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Role {
    Standby,
    Leader { until: Instant },
    Out,
}

/// Dropping it stops the renewals and lets the Lease expire.
pub struct Election {
    role: watch::Receiver<Role>,
    release: oneshot::Sender<()>,
}

impl Election {
    /// `connect` is called on the election's own thread. Its client must not retry, since a late renewal is no renewal.
    pub fn start<E: ToString>(
        connect: impl FnOnce() -> Result<kube::Client, E> + Send + 'static,
        namespace: &str,
        lease: &str,
    ) -> Result<Self, Error> {
        let (announce, role) = watch::channel(Role::Standby);
        let (release, released) = oneshot::channel();
        let namespace = namespace.to_owned();
        let name = lease.to_owned();
        spawn_with_runtime("election", move || {
            let client = connect().map_err(|error| Error::LeaseClient(error.to_string()))?;
            let leases = Api::namespaced(client, &namespace);
            Ok(Candidate { leases, name, identity: identity(), held: None, seen: None }.run(announce, released))
        })?;
        Ok(Self { role, release })
    }

    pub async fn won(&self) {
        if self.role.clone().wait_for(|role| !matches!(role, Role::Standby)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Resolves when the Lease has become another's, or the deadline has passed.
    pub async fn lost(&self) {
        // An error means that the thread is gone, and nothing renews the Lease.
        let _ = self.role.clone().wait_for(|role| matches!(role, Role::Out)).await;
    }

    /// Until when writes may be sent; `None` while this process does not lead.
    pub fn deadline(&self) -> Arc<dyn Fn() -> Option<Instant> + Send + Sync> {
        let role = self.role.clone();
        Arc::new(move || match *role.borrow() {
            Role::Leader { until } if Instant::now() < until => Some(until),
            _ => None,
        })
    }

    /// Hands the Lease over at once. Call it only when the last write has been answered.
    pub async fn release(mut self) {
        let _ = self.release.send(());
        while self.role.changed().await.is_ok() {}
    }
}

fn identity() -> String {
    let host = ["POD_NAME", "HOSTNAME"].iter().find_map(|name| std::env::var(name).ok());
    format!("{}_{:016x}", host.as_deref().unwrap_or("windlass"), fastrand::u64(..))
}

struct Candidate {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// As we last wrote it, which saves a read before each renewal.
    held: Option<Lease>,
    seen: Option<Observation>,
}

impl Candidate {
    async fn run(mut self, role: watch::Sender<Role>, released: oneshot::Receiver<()>) {
        tracing::info!(lease = self.name, identity = self.identity, "waiting for the lease");
        let hand_over = tokio::select! {
            () = self.campaign(&role) => false,
            asked = released => asked.is_ok(),
        };
        role.send_replace(Role::Out);
        if hand_over && let Err(error) = within(ATTEMPT_TIMEOUT, self.vacate()).await {
            tracing::warn!(lease = self.name, error, "the lease was not released and will expire");
        }
    }

    /// Returns when leadership has been won and lost.
    async fn campaign(&mut self, role: &watch::Sender<Role>) {
        let mut until = self.acquire().await + RENEW_DEADLINE;
        role.send_replace(Role::Leader { until });
        tracing::info!(lease = self.name, identity = self.identity, "lease acquired");
        let mut sent = until - RENEW_DEADLINE;
        let reason = loop {
            sleep_until(until.min(sent + RETRY_PERIOD).into()).await;
            sent = Instant::now();
            if sent >= until {
                break "no renewal succeeded in time";
            }
            match timeout_at(until.into(), within(ATTEMPT_TIMEOUT, self.claim(true))).await {
                Ok(Ok(true)) if Instant::now() < until => {
                    until = sent + RENEW_DEADLINE;
                    role.send_replace(Role::Leader { until });
                }
                Ok(Ok(false)) => break "another process holds it",
                Ok(Err(error)) => tracing::warn!(lease = self.name, error, "cannot renew the lease"),
                _ => {}
            }
        };
        // Before the log line, which can block.
        role.send_replace(Role::Out);
        tracing::error!(lease = self.name, reason, "lease lost");
    }

    /// Returns when the successful attempt began.
    async fn acquire(&mut self) -> Instant {
        let mut last_error = None;
        loop {
            let sent = Instant::now();
            match within(ATTEMPT_TIMEOUT, self.claim(false)).await {
                Ok(true) => return sent,
                Ok(false) => last_error = None,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(lease = self.name, error, "cannot read or take the lease; trying again");
                    last_error = Some(error);
                }
            }
            sleep_until((sent + STANDBY_PERIOD).into()).await;
        }
    }

    /// Takes or renews the Lease. False means that it is another's.
    async fn claim(&mut self, leading: bool) -> kube::Result<bool> {
        if let Some(held) = self.held.take() {
            match self.write(held).await {
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                result => return result.map(|()| true),
            }
        }
        let found = self.leases.get_opt(&self.name).await?;
        let spec = found.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        let observation = Observation::after(self.seen.take(), spec, Instant::now());
        let allowed = match &found {
            // Whoever else saw us lead waits out a deleted Lease, so we may make it again.
            None if leading => true,
            _ if leading => observation.holder() == Some(&self.identity),
            _ => observation.is_open_to(&self.identity, Instant::now()),
        };
        self.seen = Some(observation);
        if !allowed {
            return Ok(false);
        }
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        match self.write(found.unwrap_or(Lease { metadata, spec: None })).await {
            Err(kube::Error::Api(status)) if status.code == 409 && !leading => Ok(false),
            result => result.map(|()| true),
        }
    }

    async fn write(&mut self, mut lease: Lease) -> kube::Result<()> {
        let now = MicroTime(jiff::Timestamp::now());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        self.held = Some(match lease.metadata.resource_version {
            Some(_) => self.leases.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        });
        Ok(())
    }

    /// Reads first, since a claim that was cut short may have landed.
    async fn vacate(&self) -> kube::Result<()> {
        while let Some(mut lease) = self.leases.get_opt(&self.name).await? {
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take().as_ref() != Some(&self.identity) {
                break;
            }
            spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
            match self.leases.replace(&self.name, &PostParams::default(), &lease).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                result => return result.map(|_| tracing::info!(lease = self.name, "lease released")),
            }
        }
        Ok(())
    }
}

async fn within<T>(limit: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    match timeout(limit, request).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(kube::Error::Api(status))) => Err(status.message),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("no answer within {limit:?}")),
    }
}

/// The Lease's last known content, and since when we have seen it so.
struct Observation {
    spec: LeaseSpec,
    deleted: bool,
    since: Instant,
}

impl Observation {
    /// A deleted Lease keeps its holder, who may be at work still, and may have renewed it just before.
    fn after(earlier: Option<Self>, found: Option<LeaseSpec>, now: Instant) -> Self {
        match (earlier, found) {
            (Some(earlier), None) if earlier.deleted => earlier,
            (Some(earlier), Some(spec)) if !earlier.deleted && earlier.spec == spec => earlier,
            (earlier, None) => {
                Self { spec: earlier.map(|seen| seen.spec).unwrap_or_default(), deleted: true, since: now }
            }
            (_, Some(spec)) => Self { spec, deleted: false, since: now },
        }
    }

    fn holder(&self) -> Option<&String> {
        self.spec.holder_identity.as_ref().filter(|holder| !holder.is_empty())
    }

    fn is_open_to(&self, identity: &str, now: Instant) -> bool {
        let asked = self.spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        let duration = Duration::from_secs(asked.unwrap_or(0)).max(LEASE_DURATION);
        self.holder().is_none_or(|holder| holder == identity) || now.duration_since(self.since) >= duration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(holder: &str, renewed_at: i64) -> Option<LeaseSpec> {
        Some(LeaseSpec {
            holder_identity: Some(holder.to_owned()),
            renew_time: Some(MicroTime(jiff::Timestamp::from_second(renewed_at).unwrap())),
            lease_duration_seconds: Some(15),
            ..LeaseSpec::default()
        })
    }

    /// The first second at which we may take the Lease, looking once a second.
    fn opens_at(lease_at: impl Fn(u64) -> Option<LeaseSpec>) -> Option<u64> {
        let start = Instant::now();
        let mut seen = None;
        (0..100).find(|&second| {
            let now = start + Duration::from_secs(second);
            let observation = Observation::after(seen.take(), lease_at(second), now);
            seen.insert(observation).is_open_to("us", now)
        })
    }

    #[test]
    fn a_missing_released_or_own_lease_is_open_at_once() {
        assert_eq!(opens_at(|_| None), Some(0));
        assert_eq!(opens_at(|_| held("", 0)), Some(0));
        assert_eq!(opens_at(|_| held("us", 0)), Some(0));
    }

    #[test]
    fn the_holders_clock_counts_for_nothing() {
        assert_eq!(opens_at(|second| held("them", second as i64 / 2)), None);
        assert_eq!(opens_at(|_| held("them", 0)), Some(15));
        assert_eq!(opens_at(|second| held("them", 100_000_000_000 + second.min(7) as i64)), Some(22));
    }

    #[test]
    fn a_deleted_lease_is_waited_out() {
        assert_eq!(opens_at(|second| held("them", 0).filter(|_| second < 5)), Some(20));
    }

    #[test]
    fn a_holder_that_asks_for_longer_gets_it() {
        let long = held("them", 0).map(|spec| LeaseSpec { lease_duration_seconds: Some(60), ..spec });
        assert_eq!(opens_at(|_| long.clone()), Some(60));
    }
}
