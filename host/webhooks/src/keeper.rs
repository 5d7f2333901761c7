//! Follows the certificate on every replica. On the leader it also renews it, and keeps the CA bundles.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::future::join_all;
use parking_lot::Mutex;
use tracing::Instrument;
use windlass_core::object::Id;

use crate::{
    bundle::{Bundle, edit, with_bundles},
    endpoint::Endpoint,
    rotation::Rotation,
    seen::Seen,
    source::Source,
    webhooks::{Tls, Webhooks},
};

const BUSY: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(600);
/// One plugin whose bundle cannot be written must not keep a replica from serving the others.
const LONGEST_DISTRUST: Duration = Duration::from_secs(30);
/// More writes than this to one object mean that something else writes its bundle too.
const WRITES_A_MINUTE: usize = 12;

pub(crate) struct Keeper {
    webhooks: Arc<Webhooks>,
    source: Source,
    rotation: Rotation,
    serving_since: Option<Instant>,
    /// Of the last minute.
    writes: Mutex<Vec<(Id, Instant)>>,
}

impl Keeper {
    pub fn new(webhooks: Arc<Webhooks>) -> Self {
        let source = Source::new(webhooks.clone());
        Self { webhooks, source, rotation: Rotation::default(), serving_since: None, writes: Mutex::default() }
    }

    pub async fn run(mut self) {
        let keep = async {
            loop {
                let wait = self.step().await;
                _ = tokio::time::timeout(wait, self.webhooks.changes.0.notified()).await;
            }
        };
        keep.instrument(tracing::info_span!(parent: None, "webhooks")).await
    }

    /// Returns how long to wait if nothing changes.
    async fn step(&mut self) -> Duration {
        let endpoints = self.webhooks.all();
        join_all(endpoints.iter().map(|endpoint| endpoint.look())).await;
        let mut hosts = BTreeSet::new();
        let mut bundles = Vec::new();
        let mut has_seen_all = true;
        for endpoint in &endpoints {
            hosts.extend(endpoint.expected_host.lock().clone());
            let all = endpoint.seen.borrow();
            has_seen_all &= !all.is_empty() && all.iter().all(Seen::has_answered);
            for client in all.iter().flat_map(|seen| seen.clients(&endpoint.name)) {
                let host = client.host().unwrap_or_default();
                // A client whose host the present certificate does not cover has nothing to lose by a new one.
                let works = self.rotation.serving.as_ref().is_none_or(|serving| serving.covers(&host));
                bundles.push(if works { Bundle::parse(&client.0["caBundle"]) } else { Bundle::default() });
                hosts.insert(host);
            }
        }
        let leads = self.webhooks.leads.load(Ordering::SeqCst) && !self.webhooks.draining.is_cancelled();
        let error = self.source.refresh(hosts, leads && has_seen_all && !endpoints.is_empty()).await.err();
        // A bundle that has not been read may be one that still needs the present certificate.
        if let Some(wanted) = self.source.wanted.as_ref().filter(|_| has_seen_all || self.rotation.serving.is_none()) {
            self.rotation.step(wanted, &bundles, Instant::now());
        }
        let mut has_failed = error.is_some();
        self.report(error, has_seen_all.then_some(&bundles));
        if leads && self.source.wanted.is_some() {
            has_failed |= join_all(endpoints.iter().map(|endpoint| self.publish(endpoint))).await.contains(&false);
        }
        match (has_failed, self.rotation.is_finished()) {
            (true, _) => RETRY,
            (false, false) => BUSY,
            (false, true) => IDLE,
        }
    }

    fn report(&mut self, error: Option<String>, bundles: Option<&Vec<Bundle>>) {
        let serving = self.rotation.serving.clone();
        let mut tls = self.webhooks.tls.write();
        if serving != tls.serving {
            tracing::info!("serving a new certificate");
        }
        if error.is_some() && error != tls.error {
            tracing::warn!(error, "the webhooks' certificate cannot be kept");
        }
        let is_trusted = serving.as_ref().is_some_and(|serving| {
            let trusts = |bundle: &Bundle| bundle.is_empty() || bundle.contains(&serving.authorities);
            let since = *self.serving_since.get_or_insert_with(Instant::now);
            bundles.is_some_and(|bundles| bundles.iter().all(trusts)) || since.elapsed() > LONGEST_DISTRUST
        });
        *tls = Tls { serving, error, is_trusted: tls.is_trusted || is_trusted };
    }

    /// Returns whether every write succeeded.
    async fn publish(&self, endpoint: &Endpoint) -> bool {
        let Some(api) = endpoint.api() else { return true };
        let all = endpoint.seen.borrow().clone();
        let mut errors = Vec::new();
        for seen @ Seen { kind, key, .. } in &all {
            let Some(object) = seen.object() else { continue };
            let changed = with_bundles(object, &endpoint.name, |present| self.rotation.bundle(present));
            if changed == *object && !seen.is_owned {
                continue;
            }
            let id = Id::new(kind, key);
            if self.is_contested(&id) {
                let remedy = "stop it, as by removing the annotation cert-manager.io/inject-ca-from";
                errors.push(format!("something else keeps overwriting the CA bundle of {id}; {remedy}"));
                continue;
            }
            match edit(&api, kind, key, object, &changed).await {
                Ok(()) if changed != *object => self.writes.lock().push((id, Instant::now())),
                Err(error) if !error.is_stale() => errors.push(format!("cannot write the CA bundle of {id}: {error}")),
                _ => {}
            }
        }
        let has_succeeded = errors.is_empty();
        *endpoint.write_error.lock() = errors.pop();
        has_succeeded
    }

    fn is_contested(&self, id: &Id) -> bool {
        let mut writes = self.writes.lock();
        writes.retain(|(_, at)| at.elapsed() < Duration::from_secs(60));
        writes.iter().filter(|(written, _)| written == id).count() >= WRITES_A_MINUTE
    }
}
