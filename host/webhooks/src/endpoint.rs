//! One plugin's hooks on this replica, and the objects that lead the API server to them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::SystemTime,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use windlass_cluster::{Api, CacheKey, Filter, Informer, Listener, crd_kind};
use windlass_core::{
    abi::error::Error,
    object::{Key, Kind},
    plugin::manifest::Manifest,
    webhook::{
        configuration::{self, Client, clients_of, hook_path},
        status::Declared,
        versions::Versions,
    },
};
use windlass_engine::hooks::Hooks;

use crate::{MANAGER, bundle::Bundle, webhooks::Webhooks};

const APPLY: &str = "apply what `windlass install` prints for this revision";

/// The revisions that answer.
#[derive(Clone, Default)]
pub struct Served {
    /// None while no revision may admit, which lets every request through with a warning.
    pub admitting: Option<Arc<Hooks>>,
    /// The first that knows both versions converts.
    pub converting: Vec<Arc<Hooks>>,
    /// Why a revision that should be here is not.
    pub error: Option<String>,
    /// A request that none of the above can answer waits while this is set.
    pub is_loading: bool,
}

/// A configuration or a CRD as it was last seen. A CRD has no schemas here.
#[derive(Clone)]
pub(crate) struct Seen {
    pub kind: Kind,
    pub key: Key,
    /// None until its watch has answered.
    pub state: Option<Result<Option<Value>, Error>>,
    pub is_owned: bool,
}

/// Why requests do not reach a revision's hooks.
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// A person has to act.
    Lasting(String),
    /// It usually ends within seconds.
    Passing(String),
}

pub struct Endpoint {
    webhooks: Arc<Webhooks>,
    /// Of its configurations.
    pub(crate) name: String,
    pub(crate) served: watch::Sender<Served>,
    watched: Mutex<Option<Watched>>,
    pub(crate) seen: watch::Sender<Vec<Seen>>,
    /// Why the leader last failed to write a bundle.
    pub(crate) write_error: Mutex<Option<String>>,
    /// By path and size.
    workers: Mutex<HashMap<(String, usize), Arc<Semaphore>>>,
}

#[derive(Clone)]
struct Watched {
    api: Api,
    informers: Vec<(Key, Arc<Informer>)>,
}

impl Seen {
    pub fn object(&self) -> Option<&Value> {
        self.state.as_ref()?.as_ref().ok()?.as_ref()
    }

    pub fn clients<'a>(&'a self, name: &str) -> Vec<Client<'a>> {
        let Some(object) = self.object() else { return Vec::new() };
        clients_of(object, name).iter().filter_map(|at| object.pointer(at)).map(Client).collect()
    }
}

impl Problem {
    pub fn message(self) -> String {
        let (Self::Lasting(message) | Self::Passing(message)) = self;
        message
    }
}

impl Endpoint {
    pub(crate) fn new(webhooks: Arc<Webhooks>, name: &str) -> Self {
        Self {
            webhooks,
            name: name.into(),
            served: watch::Sender::new(Served { is_loading: true, ..Served::default() }),
            watched: Mutex::default(),
            seen: watch::Sender::default(),
            write_error: Mutex::default(),
            workers: Mutex::default(),
        }
    }

    /// Requests under way finish on the revision that they began with.
    pub fn serve(&self, served: Served) {
        self.served.send_replace(served);
    }

    pub fn served(&self) -> Served {
        self.served.borrow().clone()
    }

    /// Whether its watches have shown that no configuration is left. They outlast the right to look again.
    pub fn has_seen_configurations_go(&self) -> bool {
        let seen = self.seen.borrow();
        !seen.is_empty() && seen.iter().all(|seen| seen.kind == crd_kind() || matches!(seen.state, Some(Ok(None))))
    }

    /// Follows these configurations and CRDs. `api` is the identity that may write their bundles.
    pub fn watch(&self, api: &Api, declared: &Declared) {
        let host = &self.webhooks.host;
        let configurations = declared.admission.iter().map(|type_| (configuration::kind(*type_), &self.name, api));
        let crds = declared.conversions.iter().map(|name| (crd_kind(), name, &host.api));
        let open = |(kind, name, api): (Kind, &String, &Api)| {
            let what = CacheKey { kind, namespace: None, filter: Filter::Named(name.clone()), full: true };
            let informer = host.caches().informer(&what, api);
            informer.cache().listen(&(Arc::downgrade(&self.webhooks.changes) as Weak<dyn Listener>));
            (Key::new("", name), informer)
        };
        let informers = configurations.chain(crds).map(open).collect();
        *self.watched.lock() = Some(Watched { api: api.clone(), informers });
        self.webhooks.changes.0.notify_one();
    }

    pub(crate) fn api(&self) -> Option<Api> {
        self.watched.lock().as_ref().map(|watched| watched.api.clone())
    }

    pub(crate) fn host_api(&self) -> &Api {
        &self.webhooks.host.api
    }

    /// Brings `seen` up to date.
    pub(crate) async fn look(&self) {
        let Some(watched) = self.watched.lock().clone() else { return };
        let mut all = Vec::new();
        for (key, informer) in watched.informers {
            let mut seen = Seen { kind: informer.cache().key.kind.clone(), key, state: None, is_owned: false };
            if informer.availability().is_some() {
                let found = informer.get(&seen.key).await;
                seen.is_owned = found.iter().flatten().any(|object| object.has_manager(MANAGER));
                seen.state = Some(found.map(|object| object.map(|object| without_schemas(object.value()))));
            }
            all.push(seen);
        }
        self.seen.send_replace(all);
    }

    pub(crate) fn workers(&self, path: &str, count: usize) -> Arc<Semaphore> {
        self.workers.lock().entry((path.into(), count)).or_insert_with(|| Semaphore::new(count).into()).clone()
    }

    /// The live CRDs whose conversions come here.
    pub(crate) fn converted_crds(&self) -> Vec<Value> {
        let seen = self.seen.borrow();
        let ours = seen.iter().filter(|seen| seen.kind == crd_kind() && !seen.clients(&self.name).is_empty());
        ours.filter_map(|seen| seen.object().cloned()).collect()
    }

    /// Why the API server would ask for a conversion that this revision lacks, if it would.
    pub fn missing_conversion(&self, manifest: &Manifest) -> Option<Problem> {
        let seen = self.seen.borrow().clone();
        let is_unknown = |seen: &Seen| seen.kind == crd_kind() && !matches!(seen.state, Some(Ok(_)));
        if seen.is_empty() || seen.iter().any(is_unknown) {
            return Some(Problem::Passing("its CRDs and webhook configurations have not been read yet".into()));
        }
        self.converted_crds().iter().map(Versions).find_map(|live| {
            let own = manifest.converted_crds().map(Versions).find(|own| own.crd_name() == live.crd_name());
            let needed = live.in_use();
            (needed.len() > 1 && !needed.iter().all(|version| own.is_some_and(|own| own.has(version)))).then(|| {
                Problem::Lasting(format!(
                    "the CRD {} serves or stores {}, and this revision cannot convert between them all; once the \
                     objects have been migrated, {APPLY}",
                    live.crd_name(),
                    needed.join(" and ")
                ))
            })
        })
    }

    /// None if the API server can call each hook of this revision. `namespaces` are those that it covers.
    pub fn problem(&self, manifest: &Manifest, namespaces: &[String]) -> Option<Problem> {
        if let Err(error) = self.webhooks.listen() {
            return Some(Problem::Lasting(error));
        }
        let all = self.seen.borrow().clone();
        let find = |kind: Kind, name: &str| {
            let seen = all.iter().find(|seen| seen.kind == kind && seen.key.name() == name);
            match seen.map(|seen| (seen, &seen.state)) {
                Some((seen, Some(Ok(_)))) => Ok(seen),
                Some((_, Some(Err(error)))) => Err(Problem::Lasting(format!("{error}; {APPLY}"))),
                _ => Err(Problem::Passing(format!("the {} {name} has not been read yet", kind.kind))),
            }
        };
        let check = || {
            for hook in manifest.hooks.iter().filter(|hook| hook.runs_in(namespaces)) {
                let seen = find(configuration::kind(hook.type_), &self.name)?;
                if !seen.clients(&self.name).iter().any(|client| client.path() == hook_path(&self.name, hook)) {
                    let (kind, name) = (&seen.kind.kind, &self.name);
                    return Err(Problem::Lasting(format!("no {kind} {name} calls the hook {}; {APPLY}", hook.name)));
                }
                self.check_trust(seen)?;
            }
            for name in &manifest.conversions {
                let seen = find(crd_kind(), name)?;
                let is_unconverted = |crd: &Value| {
                    Versions(crd).in_use().len() > 1 && crd["spec"]["conversion"]["strategy"] != "Webhook"
                };
                if seen.object().is_some_and(is_unconverted) {
                    return Err(Problem::Lasting(format!("the CRD {name} has no conversion webhook; {APPLY}")));
                }
                self.check_trust(seen)?;
            }
            Ok(())
        };
        check().err()
    }

    fn check_trust(&self, seen: &Seen) -> Result<(), Problem> {
        let tls = self.webhooks.tls.read();
        if let Some(error) = tls.error.clone().or_else(|| self.write_error.lock().clone()) {
            return Err(Problem::Lasting(error));
        }
        let Some(serving) = &tls.serving else {
            return Err(Problem::Passing("the webhooks have no certificate yet".into()));
        };
        if serving.has_expired_by(SystemTime::now()) {
            return Err(Problem::Passing("the webhooks' certificate has expired; renew it".into()));
        }
        for client in seen.clients(&self.name) {
            if let Some(host) = client.host().filter(|host| !serving.covers(host)) {
                return Err(Problem::Passing(format!("the webhooks' certificate does not cover {host}")));
            }
            if !Bundle::parse(&client.0["caBundle"]).contains(&serving.authorities) {
                return Err(Problem::Passing(format!("the {} {} lacks the host's CA", seen.kind.kind, seen.key)));
            }
        }
        Ok(())
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.webhooks.changes.0.notify_one();
    }
}

fn without_schemas(mut object: Value) -> Value {
    for version in object.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten() {
        version["schema"].take();
    }
    object
}
