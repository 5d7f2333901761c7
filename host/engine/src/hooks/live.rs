//! The cluster as a hook sees it. The API server answers whenever a cache cannot, so a hook waits for no cache.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_cluster::{Api, CacheKey, Filter, Informer};
use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    crd::controller_plugin::Policy,
    object::{Key, Kind, Object, selector::Selector, write::ApiError},
    plugin::rbac,
};
use windlass_sandbox::{Environment, Share};

use super::{HookClient, Hooks};
use crate::{
    client::{Answer, Outbound},
    guest::query::unpack_matching,
    host::Host,
    http::Http,
    plugin_log,
    revision::Revision,
};

struct LiveHookClient {
    host: Arc<Host>,
    api: Api,
    http: Http,
    /// The caches that the plugin's rights allow.
    allowed: Vec<CacheKey>,
    /// Each is opened by the first read that could use it.
    informers: Mutex<HashMap<CacheKey, Arc<Informer>>>,
}

fn collection(kind: &Kind, namespace: Option<String>) -> CacheKey {
    CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: !kind.holds_data() }
}

impl Hooks {
    /// Hooks that read the cluster as `api`.
    pub fn live(host: &Arc<Host>, api: Api, revision: Revision, policy: Arc<Policy>) -> Result<Self, Error> {
        let mut allowed = Vec::new();
        for hook in &revision.manifest().hooks {
            for grant in &hook.reads {
                let namespaces = rbac::grant_namespaces(grant, &hook.resource, &revision.settings, &policy.namespaces);
                allowed.extend(namespaces.into_iter().map(|namespace| collection(&grant.resource, namespace)));
            }
        }
        let http = Http::new(&policy)?;
        let client = Arc::new(LiveHookClient { host: host.clone(), api, http, allowed, informers: Mutex::default() });
        Ok(Self { revision, policy, client, environment: Environment::default(), relay: None })
    }
}

impl LiveHookClient {
    /// None unless it has loaded and its watch works.
    fn current_cache(&self, kind: &Kind, namespace: Option<&str>) -> Option<Arc<Informer>> {
        let covers =
            |key: &&CacheKey| key.kind == *kind && key.namespace.as_deref().is_none_or(|it| Some(it) == namespace);
        let key = self.allowed.iter().find(covers)?;
        let open = || self.host.caches.informer(key, &self.api);
        let informer = self.informers.lock().entry(key.clone()).or_insert_with(open).clone();
        (informer.availability() == Some(Ok(())) && informer.cache().staleness().is_zero()).then_some(informer)
    }

    async fn qualified<T>(&self, kind: &Kind, answer: Result<T, ApiError>) -> Answer<T> {
        match answer {
            Ok(found) => Ok(found),
            Err(error) => Err(self.host.schemas.qualify(kind, error.into()).await),
        }
    }
}

#[async_trait]
impl HookClient for LiveHookClient {
    /// A miss is confirmed, since one `kubectl apply` often creates an object just before the one that refers to it.
    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Answer<Option<Arc<Object>>> {
        if !live
            && let Some(informer) = self.current_cache(kind, key.namespace())
            && let Some(object) = informer.get(key).await?
        {
            return Ok(Some(object));
        }
        Ok(self.qualified(kind, self.api.get(kind, key).await).await?.map(|live| live.object.into()))
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        live: bool,
        share: &Share,
    ) -> Answer<Vec<Arc<Object>>> {
        if !live && let Some(informer) = self.current_cache(kind, namespace) {
            return unpack_matching(informer.candidates(namespace, selector).await?, selector, share).await;
        }
        let (what, mut found, mut bytes) = (collection(kind, namespace.map(Into::into)), Vec::new(), 0);
        let mut listing = self.api.listing(&what, selector);
        while let Some(object) = self.qualified(kind, listing.next().await).await? {
            bytes += object.size();
            share.borrow(bytes).await?;
            found.push(Arc::new(object));
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        if let Some(full) = if object.full { Some(object.clone()) } else { self.host.caches.body_of(&object) } {
            return Ok(Some(full));
        }
        Ok(self.get(kind, &object.key, true).await?.inspect(|full| self.host.caches.keep_body(full)))
    }

    fn log(&self, line: LogLine) {
        plugin_log::write(line);
    }
}

#[async_trait]
impl Outbound for LiveHookClient {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        self.http.send(request, None).await
    }
}
