//! Points the API server at a host that runs plugins from files, for as long as it runs.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use windlass_cluster::{Api, collect_warnings, crd_kind};
use windlass_core::{
    abi::error::Error,
    crd::controller_plugin::USUAL_NAMESPACE,
    object::{
        Key, Kind,
        write::{ApiError, Write},
    },
    plugin::manifest::{HookType, Manifest},
    text::short_hash,
    webhook::configuration::{self, CONVERSION_CLIENT, Client, Target, clients_of},
};
use windlass_engine::hooks::Hooks;

use crate::{
    bundle::{Bundle, again_if_stale, edit, with_bundles},
    endpoint::{Admitter, Endpoint, Served},
    reachability::Problem,
    removal::delete_configurations,
    webhooks::Webhooks,
};

const MANAGER: &str = "windlass-run";
/// In the name of each configuration that is registered here.
const INFIX: &str = "-run-";
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(25);

/// One plugin's hooks. `remove` must be called before the process ends.
pub struct Registration {
    webhooks: Arc<Webhooks>,
    endpoint: Option<Arc<Endpoint>>,
    /// Set unless the administrator's own configurations lead here.
    registered: Option<Arc<Registered>>,
    following: Option<AbortOnDropHandle<()>>,
}

struct Registered {
    api: Api,
    target: Target,
    authorities: Bundle,
    /// What `spec.conversion` is to be afterwards, by the CRD's name.
    restore: Mutex<BTreeMap<String, Value>>,
    installed: Target,
}

impl Registration {
    pub fn new(webhooks: Arc<Webhooks>) -> Self {
        Self { webhooks, endpoint: None, registered: None, following: None }
    }

    /// Serves these hooks in place of the earlier ones, and returns once the API server calls them.
    pub async fn serve(&mut self, hooks: Hooks) -> Result<(), Error> {
        let hooks = Arc::new(hooks);
        let (manifest, namespaces) = (hooks.manifest(), &hooks.policy.namespaces);
        if !manifest.has_webhooks() || self.webhooks.is_off() {
            self.remove().await;
            return Ok(());
        }
        let served =
            Served { admitter: Admitter::Running(hooks.clone()), converters: vec![hooks.clone()], ..Served::default() };
        let endpoint = match self.endpoint.clone() {
            Some(endpoint) => endpoint,
            None => self.open(manifest, namespaces, served.clone()).await?,
        };
        endpoint.serve(served);
        endpoint.watch(&self.webhooks.host.api, &manifest.conversions);
        if let Some(registered) = self.registered.clone() {
            registered.register(manifest, namespaces).await?;
            self.following = Some(AbortOnDropHandle::new(tokio::spawn(registered.follow_crds(endpoint.clone()))));
        }
        let started = Instant::now();
        while let Some(problem) = endpoint.problem(manifest, namespaces).map(Problem::message) {
            if started.elapsed() > PATIENCE {
                return Err(Error::invalid(problem));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn open(
        &mut self,
        manifest: &Manifest,
        namespaces: &[String],
        served: Served,
    ) -> Result<Arc<Endpoint>, Error> {
        self.webhooks.listen().map_err(Error::invalid)?;
        self.webhooks.lead();
        let api = self.webhooks.host.api.clone();
        let installed =
            Target { name: manifest.name.clone(), namespace: USUAL_NAMESPACE.into(), shard: None, url: None };
        let url = self.webhooks.own_url().map_err(Error::invalid)?;
        if leads_here(&api, &installed.configuration_name(), &url).await? {
            return Ok(self.endpoint.insert(self.webhooks.open(&installed.configuration_name())).clone());
        }
        // Two people may run one plugin on different namespaces.
        let name = format!("{}{INFIX}{}", manifest.name, &short_hash(namespaces.join(",").as_bytes())[..8]);
        let target = Target { name, url: Some(url), ..installed.clone() };
        let endpoint = self.webhooks.open(&target.configuration_name());
        endpoint.serve(served);
        let authorities = self.webhooks.authorities().await?;
        let registered = Registered { api, target, authorities, restore: Mutex::default(), installed };
        registered.probe(namespaces.first().map_or("default", String::as_str)).await?;
        self.registered = Some(registered.into());
        Ok(self.endpoint.insert(endpoint).clone())
    }

    pub async fn remove(&mut self) {
        self.following = None;
        if let Some(registered) = self.registered.take()
            && let Err(error) = registered.remove().await
        {
            let name = registered.target.configuration_name();
            tracing::error!(%error, "cannot remove the webhook configurations {name}; delete them");
        }
        self.endpoint = None;
    }
}

/// Whether `windlass install --webhook-url` has pointed the configurations of this name at this process.
async fn leads_here(api: &Api, name: &str, url: &str) -> Result<bool, Error> {
    for type_ in HookType::ALL {
        let Some(live) = api.get(&configuration::kind(type_), &Key::new("", name)).await? else { continue };
        let origin = Client(&live.object.field("webhooks")[0]["clientConfig"]).origin();
        return Ok(origin.is_some_and(|origin| origin == url || origin == url.replace("//127.0.0.1:", "//localhost:")));
    }
    Ok(false)
}

impl Registered {
    async fn apply(&self, type_: HookType, configuration: &Value) -> Result<(), Error> {
        let body = with_bundles(configuration, &self.target.configuration_name(), |_| self.authorities.clone());
        let key = Key::new("", body["metadata"]["name"].as_str().unwrap_or_default());
        let write = Write::Apply { body, manager: MANAGER.into() };
        Ok(self.api.write(&configuration::kind(type_), &key, &write, false).await.map(drop)?)
    }

    /// An API server in a container has a loopback of its own, and hooks that it cannot reach would block their kinds.
    async fn probe(&self, namespace: &str) -> Result<(), Error> {
        let name = self.target.configuration_name();
        let probe = format!("probe.{name}");
        let url = self.target.url.as_deref().unwrap_or_default();
        let labels = json!({"windlass.dev/probe": self.target.name});
        let kind = configuration::kind(HookType::Validate);
        let webhook = json!({
            "name": probe, "clientConfig": {"url": format!("{url}/{name}/validate/{probe}")},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "objectSelector": {"matchLabels": labels},
            "failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": 2, "admissionReviewVersions": ["v1"],
        });
        let configuration = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": probe}, "webhooks": [webhook]});
        self.apply(HookType::Validate, &configuration).await?;

        let kind = Kind::new("v1", "ConfigMap", "configmaps", true);
        let key = Key::new(namespace, "windlass-probe");
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": key.name(), "labels": labels}});
        let write = Write::Post { body, manager: MANAGER.into() };
        let started = Instant::now();
        let result = loop {
            // No plugin has a hook of this name, so the answer is a warning that names it.
            let (written, warnings) = collect_warnings(self.api.write(&kind, &key, &write, true)).await;
            match written {
                _ if warnings.iter().any(|warning| warning.contains("hook probe.")) => break Ok(()),
                Err(error) if !error.is_uncertain() => break Err(error.about("cannot test the webhooks by a dry run")),
                _ if started.elapsed() < PATIENCE => tokio::time::sleep(POLL).await,
                _ => {
                    break Err(Error::invalid(format!(
                        "the API server cannot reach {url}; give it an address that it can, as with \
                         --webhook-bind-address :9443 --webhook-url https://host.docker.internal:9443"
                    )));
                }
            }
        };
        delete_configurations(&self.api, &probe, &[HookType::Validate]).await?;
        result
    }

    async fn register(&self, manifest: &Manifest, namespaces: &[String]) -> Result<(), Error> {
        for name in &manifest.conversions {
            again_if_stale(|| self.redirect(name, true)).await?;
        }
        for type_ in HookType::ALL {
            match self.target.configuration(manifest, type_, namespaces) {
                Some(configuration) => self.apply(type_, &configuration).await?,
                None => delete_configurations(&self.api, &self.target.configuration_name(), &[type_]).await?,
            }
        }
        Ok(())
    }

    /// A CRD may arrive later, or be applied again.
    async fn follow_crds(self: Arc<Self>, endpoint: Arc<Endpoint>) {
        let mut seen = endpoint.seen.subscribe();
        loop {
            let all = seen.borrow_and_update().clone();
            for crd in all.iter().filter(|it| it.kind == crd_kind() && it.object().is_some()) {
                if crd.clients(&endpoint.name).is_empty()
                    && let Err(error) = self.redirect(crd.key.name(), false).await
                {
                    tracing::warn!(%error, crd = crd.key.name(), "cannot take over the conversion");
                }
            }
            _ = seen.changed().await;
        }
    }

    /// Points a CRD's conversion here, unless something else serves it. At the start, another such process is taken to
    /// have ended; later it is left alone, so that two do not fight.
    async fn redirect(&self, name: &str, is_start: bool) -> Result<(), ApiError> {
        let key = Key::new("", name);
        let Some(live) = self.api.get(&crd_kind(), &key).await? else { return Ok(()) };
        let before = live.object.value();
        let client = before.pointer(CONVERSION_CLIENT).map(Client);
        let is_by_run = client.is_some_and(|client| client.path().contains(INFIX));
        let is_free = match client {
            None => true,
            Some(_) if is_by_run => is_start,
            Some(client) if client.origin().is_some() => client.origin() == self.target.url,
            Some(Client(client)) => {
                let text = |field: &str| client["service"][field].as_str().unwrap_or_default();
                let service = Key::new(text("namespace"), text("name"));
                self.api.get(&Kind::new("v1", "Service", "services", true), &service).await?.is_none()
            }
        };
        if !is_free {
            return Ok(());
        }
        // A CRD that is left with no webhook would silently lose the fields in which its versions differ.
        let original = client.filter(|_| !is_by_run).map(|_| before["spec"]["conversion"].clone());
        self.restore
            .lock()
            .entry(name.into())
            .or_insert_with(|| original.unwrap_or_else(|| self.installed.conversion()));
        let mut after = before.clone();
        after["spec"]["conversion"] = self.target.conversion();
        let after = with_bundles(&after, &self.target.configuration_name(), |_| self.authorities.clone());
        edit(&self.api, &crd_kind(), &key, &before, &after).await
    }

    async fn remove(&self) -> Result<(), Error> {
        let name = self.target.configuration_name();
        delete_configurations(&self.api, &name, &HookType::ALL).await?;
        let restore = std::mem::take(&mut *self.restore.lock());
        for (crd, conversion) in restore {
            again_if_stale(|| self.restore(&crd, &conversion)).await?;
        }
        Ok(())
    }

    async fn restore(&self, crd: &str, conversion: &Value) -> Result<(), ApiError> {
        let key = Key::new("", crd);
        let before = self.api.get(&crd_kind(), &key).await?.map(|live| live.object.value()).unwrap_or_default();
        if clients_of(&before, &self.target.configuration_name()).is_empty() {
            return Ok(());
        }
        let mut after = before.clone();
        after["spec"]["conversion"] = conversion.clone();
        edit(&self.api, &crd_kind(), &key, &before, &after).await
    }
}
