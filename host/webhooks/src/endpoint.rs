//! One plugin's hooks on this replica, and the objects that lead the API server to them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use windlass_cluster::{Api, CacheKey, Filter, Informer, Listener, crd_kind};
use windlass_core::{
    object::{Key, Kind},
    plugin::manifest::HookType,
    webhook::configuration::{self, Client},
};
use windlass_engine::hooks::Hooks;

use crate::{
    seen::{Known, Seen},
    webhooks::Webhooks,
};

/// The revisions that answer.
#[derive(Clone, Default)]
pub struct Served {
    pub admitter: Admitter,
    /// The first that knows both versions and every field converts.
    pub converters: Vec<Arc<Hooks>>,
    /// Why a revision that should be here is not.
    pub error: Option<String>,
    /// A request that none of the above can answer waits while this is set.
    pub is_loading: bool,
}

#[derive(Clone, Default)]
pub enum Admitter {
    #[default]
    Missing,
    Running(Arc<Hooks>),
    /// A first revision that has not been accepted. It answers only dry runs, such as those of its preview. Other
    /// writes wait for it, or pass with a warning if it is bypassed.
    Pending {
        hooks: Arc<Hooks>,
        is_bypassed: bool,
    },
}

pub struct Endpoint {
    pub(crate) webhooks: Arc<Webhooks>,
    /// Of its configurations.
    pub(crate) name: String,
    pub(crate) served: watch::Sender<Served>,
    /// The host of the URL by which the API server is going to call.
    pub(crate) expected_host: Mutex<Option<String>>,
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

impl Endpoint {
    pub(crate) fn new(webhooks: Arc<Webhooks>, name: &str) -> Self {
        Self {
            webhooks,
            name: name.into(),
            served: watch::Sender::new(Served { is_loading: true, ..Served::default() }),
            expected_host: Mutex::default(),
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

    /// Whether every revision has loaded, and the API server can call this replica.
    pub fn can_serve(&self) -> bool {
        let has_loaded = matches!(*self.served.borrow(), Served { error: None, is_loading: false, .. });
        has_loaded && self.webhooks.is_serving() && self.webhooks.tls.read().is_trusted
    }

    pub fn expect_url(&self, url: &Value) {
        let host = Client(&json!({"url": url})).host();
        if std::mem::replace(&mut *self.expected_host.lock(), host.clone()) != host {
            self.webhooks.changes.0.notify_one();
        }
    }

    /// For a new `caBundle`. None until a certificate is served that suits this endpoint.
    pub fn ca_bundle(&self) -> Option<String> {
        let host = self.expected_host.lock().clone();
        let tls = self.webhooks.tls.read();
        let serving = tls.serving.as_ref().filter(|serving| host.is_none_or(|host| serving.covers(&host)))?;
        serving.authorities.encode().as_str().map(Into::into)
    }

    /// Whether a configuration of these types was there when it could last be read. None if that is not known.
    pub fn has_configuration(&self, types: &[HookType]) -> Option<bool> {
        let all = self.seen.borrow();
        let known = types.iter().map(|type_| {
            let seen = all.iter().find(|seen| seen.kind == configuration::kind(*type_))?;
            (seen.known != Known::Nothing).then(|| seen.object().is_some())
        });
        Some(known.collect::<Option<Vec<_>>>()?.contains(&true))
    }

    /// Follows these CRDs and both configurations, so that one which arrives ahead of its revision gets the CA at once.
    /// `api` is the identity that may write their bundles.
    pub fn watch(&self, api: &Api, crds: &[String]) {
        let host = &self.webhooks.host;
        let configurations = HookType::ALL.into_iter().map(|type_| (configuration::kind(type_), &self.name, api));
        let crds = crds.iter().map(|name| (crd_kind(), name, &host.api));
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

    /// Brings `seen` up to date.
    pub(crate) async fn look(&self) {
        let Some(watched) = self.watched.lock().clone() else { return };
        let earlier = self.seen.borrow().clone();
        let mut all = Vec::new();
        for (key, informer) in watched.informers {
            all.push(Seen::through(&informer, key, &earlier).await);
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
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.webhooks.changes.0.notify_one();
    }
}
