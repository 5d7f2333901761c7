//! Reads the certificate that is to be served, and makes a new one where that is the host's job.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::SystemTime,
};

use serde_json::{Value, json};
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
    certificate::{Certificate, RENEW_BEFORE, issue},
    webhooks::{CertificateSource, Webhooks},
};

const RIGHTS: &str = "the host's Role needs the rights that the chart gives it";

pub(crate) struct Source {
    webhooks: Arc<Webhooks>,
    secret: Option<Arc<Informer>>,
    /// The last usable one. It stays in service if its Secret goes.
    pub wanted: Option<Certificate>,
}

fn secret_kind() -> Kind {
    Kind::new("v1", "Secret", "secrets", true)
}

fn suits(certificate: &Certificate, hosts: &BTreeSet<String>) -> bool {
    !certificate.has_expired_by(SystemTime::now() + RENEW_BEFORE) && hosts.iter().all(|host| certificate.covers(host))
}

/// With the `data` of its Secret.
fn new_certificate(hosts: &BTreeSet<String>) -> Result<(Certificate, Value), String> {
    let data = issue(hosts, SystemTime::now()).map_err(|error| format!("cannot make a certificate: {error}"))?;
    let certificate = Certificate::parse(&data)?;
    // Otherwise each new certificate would be replaced at once.
    match hosts.iter().find(|host| !certificate.covers(host)) {
        Some(host) => Err(format!("no certificate can cover the host {host:?}; correct --webhook-url")),
        None => Ok((certificate, data)),
    }
}

impl Source {
    pub fn new(webhooks: Arc<Webhooks>) -> Self {
        let secret = match &webhooks.source {
            CertificateSource::Own(key) | CertificateSource::Given(key) => {
                let (namespace, filter) = (key.namespace().map(Into::into), Filter::Named(key.name().into()));
                let what = CacheKey { kind: secret_kind(), namespace, filter, full: true };
                let informer = webhooks.host.caches().informer(&what, &webhooks.host.api);
                informer.cache().listen(&(Arc::downgrade(&webhooks.changes) as Weak<dyn Listener>));
                Some(informer)
            }
            CertificateSource::Memory { .. } => None,
        };
        Self { webhooks, secret, wanted: None }
    }

    /// Brings `wanted` up to date. `hosts` are those by which the API server calls.
    pub async fn refresh(&mut self, mut hosts: BTreeSet<String>, may_write: bool) -> Result<(), String> {
        let webhooks = self.webhooks.clone();
        match &webhooks.source {
            CertificateSource::Memory { .. } => {
                hosts.extend(Client(&json!({"url": webhooks.own_url()?})).host());
                if !self.wanted.as_ref().is_some_and(|wanted| suits(wanted, &hosts)) {
                    self.wanted = Some(new_certificate(&hosts)?.0);
                }
                Ok(())
            }
            CertificateSource::Given(key) => match self.read(key).await? {
                Some((Err(why), _)) => Err(format!("the Secret {key} is not usable: {why}; see --webhook-cert-secret")),
                _ => Ok(()),
            },
            CertificateSource::Own(key) => {
                hosts.insert(format!("{}.{}.svc", key.name(), key.namespace().unwrap_or_default()));
                match self.read(key).await? {
                    Some((stored, version)) if may_write && !stored.as_ref().is_ok_and(|it| suits(it, &hosts)) => {
                        self.write(key, &version, new_certificate(&hosts)?.1).await
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    /// The Secret's certificate and the precondition for replacing it, or none until its watch has answered.
    async fn read(&mut self, key: &Key) -> Result<Option<(Result<Certificate, String>, String)>, String> {
        let Some(informer) = self.secret.as_ref().filter(|it| it.availability().is_some()) else { return Ok(None) };
        let secret =
            informer.get(key).await.map_err(|error| format!("cannot read the Secret {key}: {error}; {RIGHTS}"))?;
        let Some(secret) = secret else { return Ok(Some((Err("it does not exist".into()), ONLY_IF_ABSENT.into()))) };
        let stored = Certificate::parse(&secret.field("data"));
        self.wanted = stored.clone().ok().or(self.wanted.take());
        Ok(Some((stored, secret.meta().resource_version.clone())))
    }

    async fn write(&self, key: &Key, version: &str, data: Value) -> Result<(), String> {
        let labels = json!({"app.kubernetes.io/part-of": "windlass"});
        let metadata = json!({"name": key.name(), "resourceVersion": version, "labels": labels});
        let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": data});
        let host = &self.webhooks.host;
        match host.api.write(&secret_kind(), key, &Write::Apply { body, manager: MANAGER.into() }, false).await {
            Ok(written) => written.iter().for_each(|written| host.caches().observe(&secret_kind(), written)),
            Err(error) if error.is(409) => {}
            Err(error) => return Err(format!("cannot write the Secret {key}: {error}; {RIGHTS}")),
        }
        Ok(())
    }
}
