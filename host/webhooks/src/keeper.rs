//! Follows the certificate on every replica. On the leader it also renews it, and keeps the CA bundles.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak, atomic::Ordering},
    time::{Duration, Instant, SystemTime},
};

use futures::future::join_all;
use serde_json::json;
use tracing::Instrument;
use windlass_cluster::{CacheKey, Filter, Informer, Listener};
use windlass_core::{
    object::{
        Key, Kind,
        write::{ONLY_IF_ABSENT, Write},
    },
    webhook::configuration::Client,
};

use crate::{
    MANAGER,
    bundle::{Bundle, edit, with_bundles},
    certificate::{Certificate, RENEW_BEFORE, issue},
    endpoint::{Endpoint, Seen},
    rotation::Rotation,
    webhooks::{CertificateSource, Tls, Webhooks},
};

const BUSY: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(600);
/// One plugin whose bundle cannot be written must not keep a replica from serving the others.
const LONGEST_DISTRUST: Duration = Duration::from_secs(30);

pub(crate) struct Keeper {
    webhooks: Arc<Webhooks>,
    secret: Option<(Key, Arc<Informer>)>,
    /// The last one that was stored. It stays in service if its Secret goes.
    wanted: Option<Certificate>,
    rotation: Rotation,
    serving_since: Option<Instant>,
}

fn secret_kind() -> Kind {
    Kind::new("v1", "Secret", "secrets", true)
}

impl Keeper {
    pub fn new(webhooks: Arc<Webhooks>) -> Self {
        let secret = match &webhooks.source {
            CertificateSource::Own(key) | CertificateSource::Given(key) => {
                let namespace = key.namespace().map(Into::into);
                let what =
                    CacheKey { kind: secret_kind(), namespace, filter: Filter::Named(key.name().into()), full: true };
                let informer = webhooks.host.caches().informer(&what, &webhooks.host.api);
                informer.cache().listen(&(Arc::downgrade(&webhooks.changes) as Weak<dyn Listener>));
                Some((key.clone(), informer))
            }
            CertificateSource::Memory { .. } => None,
        };
        Self { webhooks, secret, wanted: None, rotation: Rotation::default(), serving_since: None }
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
            let all = endpoint.seen.borrow();
            has_seen_all &= !all.is_empty() && all.iter().all(|seen| seen.state.is_some());
            for client in all.iter().flat_map(|seen| seen.clients(&endpoint.name)) {
                hosts.extend(client.host());
                bundles.push(Bundle::parse(&client.0["caBundle"]));
            }
        }
        let leads = self.webhooks.leads.load(Ordering::SeqCst) && !self.webhooks.draining.is_cancelled();
        let error = self.follow_certificate(hosts, leads && has_seen_all && !endpoints.is_empty()).await.err();
        // A bundle that has not been read may be one that still needs the present certificate.
        if let Some(wanted) = self.wanted.as_ref().filter(|_| has_seen_all || self.rotation.serving.is_none()) {
            self.rotation.step(wanted, &bundles, Instant::now());
        }
        let mut has_failed = error.is_some();
        self.report(error, has_seen_all.then_some(&bundles));
        if leads && self.wanted.is_some() {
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

    async fn follow_certificate(&mut self, mut hosts: BTreeSet<String>, may_issue: bool) -> Result<(), String> {
        hosts.extend(match &self.webhooks.source {
            CertificateSource::Own(key) => Some(format!("{}.{}.svc", key.name(), key.namespace().unwrap_or_default())),
            CertificateSource::Memory { .. } => Client(&json!({"url": self.webhooks.own_url()?})).host(),
            CertificateSource::Given(_) => None,
        });
        let now = SystemTime::now();
        let suits =
            |it: &Certificate| !it.has_expired_by(now + RENEW_BEFORE) && hosts.iter().all(|host| it.covers(host));
        let issued = || {
            let data = issue(&hosts, now).map_err(|error| format!("cannot make a certificate: {error}"))?;
            let certificate = Certificate::parse(&data)?;
            // Otherwise each new certificate would be replaced at once.
            match hosts.iter().find(|host| !certificate.covers(host)) {
                Some(host) => Err(format!("no certificate can cover the host {host:?}; correct --webhook-url")),
                None => Ok((data, certificate)),
            }
        };
        let Some((key, informer)) = &self.secret else {
            if !self.wanted.as_ref().is_some_and(suits) {
                self.wanted = Some(issued()?.1);
            }
            return Ok(());
        };
        if informer.availability().is_none() {
            return Ok(());
        }
        let chart = "the host's Role needs the rights that the chart gives it";
        let secret =
            informer.get(key).await.map_err(|error| format!("cannot read the Secret {key}: {error}; {chart}"))?;
        let stored =
            secret.as_ref().map_or(Err("it does not exist".into()), |it| Certificate::parse(&it.field("data")));
        if let Ok(stored) = &stored {
            self.wanted = Some(stored.clone());
        }
        if matches!(self.webhooks.source, CertificateSource::Given(_)) {
            return stored
                .map(drop)
                .map_err(|why| format!("the Secret {key} is not usable: {why}; see --webhook-cert-secret"));
        }
        if !may_issue || stored.as_ref().is_ok_and(suits) {
            return Ok(());
        }
        let version = secret.as_ref().map_or(ONLY_IF_ABSENT, |secret| &secret.meta().resource_version);
        let metadata = json!({"name": key.name(), "resourceVersion": version, "labels": {"app.kubernetes.io/part-of": "windlass"}});
        let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": issued()?.0});
        let host = &self.webhooks.host;
        match host.api.write(&secret_kind(), key, &Write::Apply { body, manager: MANAGER.into() }, false).await {
            Ok(written) => written.iter().for_each(|written| host.caches().observe(&secret_kind(), written)),
            Err(error) if error.is(409) => {}
            Err(error) => return Err(format!("cannot write the Secret {key}: {error}; {chart}")),
        }
        Ok(())
    }

    /// Returns whether every write succeeded.
    async fn publish(&self, endpoint: &Endpoint) -> bool {
        let Some(api) = endpoint.api() else { return true };
        let all = endpoint.seen.borrow().clone();
        let mut first_error = None;
        for seen @ Seen { kind, key, .. } in &all {
            let Some(object) = seen.object() else { continue };
            let changed = with_bundles(object, &endpoint.name, |present| self.rotation.bundle(present));
            if (changed != *object || seen.is_owned)
                && let Err(error) = edit(&api, kind, key, object, &changed).await
                && !error.is_stale()
            {
                first_error.get_or_insert(format!("cannot write the CA bundle of the {} {key}: {error}", kind.kind));
            }
        }
        let has_succeeded = first_error.is_none();
        *endpoint.write_error.lock() = first_error;
        has_succeeded
    }
}
