//! The caches that one controller uses, under one identity.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::RwLock;
use windlass_cluster::{Api, CacheKey, Filter, Informer, Listener};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::controller_plugin::Policy,
    object::{Key, Kind, Object, owner::Owner},
    plugin::{
        manifest::{Grant, Scope},
        rbac,
    },
};

use crate::{host::Host, http::Http, revision::ControllerSpec};

/// A namespace, or none for the whole cluster.
type Place = Option<String>;

#[derive(Default)]
struct Places {
    read: Vec<Place>,
    written: Vec<Place>,
    patched: Vec<Place>,
}

pub struct Informers {
    pub(crate) host: Arc<Host>,
    pub(crate) api: Api,
    pub(crate) http: Arc<Http>,
    pub spec: Arc<ControllerSpec>,
    pub policy: Arc<Policy>,
    places: HashMap<Kind, Places>,
    parents: Vec<Arc<Informer>>,
    by_key: RwLock<HashMap<CacheKey, Arc<Informer>>>,
    listener: OnceLock<Weak<dyn Listener>>,
    /// Set when the API server forbids a write, as a hint that a right has gone.
    pub(crate) denied: AtomicBool,
    /// While set, passes read live what has not loaded, and a pass of every parent is still to come.
    warming_up: AtomicBool,
}

fn covering<'a>(places: &'a [Place], namespace: Option<&str>) -> Option<&'a Place> {
    places.iter().find(|place| place.is_none()).or_else(|| places.iter().find(|place| place.as_deref() == namespace))
}

fn unfiltered(kind: &Kind, place: &Place) -> CacheKey {
    CacheKey { kind: kind.clone(), namespace: place.clone(), filter: Filter::All, full: !kind.holds_data() }
}

impl Informers {
    /// Opens every cache that is sure to be needed.
    pub(crate) fn open(host: Arc<Host>, api: Api, http: Arc<Http>, spec: ControllerSpec, policy: Arc<Policy>) -> Self {
        let (controller, namespaces) = (spec.controller(), &policy.namespaces);
        let mut places = HashMap::<Kind, Places>::new();
        let mut add = |grants: &[Grant], list: fn(&mut Places) -> &mut Vec<Place>| {
            for grant in grants {
                let list = list(places.entry(grant.resource.clone()).or_default());
                list.extend(rbac::places(grant, &controller.parent, &spec.revision.settings, namespaces));
            }
        };
        add(&controller.reads, |places| &mut places.read);
        add(&controller.writes, |places| &mut places.written);
        add(&controller.retired, |places| &mut places.written);
        add(&controller.patches, |places| &mut places.patched);
        let homes = rbac::parent_places(&controller.parent, namespaces);
        let parents =
            homes.iter().map(|home| host.caches.informer(&unfiltered(&controller.parent, home), &api)).collect();
        let (by_key, listener, denied, warming_up) = Default::default();
        let informers =
            Self { host, api, http, spec: spec.into(), policy, places, parents, by_key, listener, denied, warming_up };
        for (kind, places) in &informers.places {
            places.read.iter().for_each(|place| _ = informers.for_reads(kind, place.as_deref()));
            _ = (informers.all_for_children(kind), informers.all_for_patches(kind));
        }
        informers
    }

    /// Keeps open the wider watches that an earlier revision came to need, so that a reload lists nothing again.
    pub(crate) fn inherit(&self, earlier: &Self) {
        let keys: Vec<CacheKey> = earlier.by_key.read().keys().cloned().collect();
        for key in keys.iter().filter(|key| self.wide_key(&key.kind, key.namespace.as_deref()).as_ref() == Some(key)) {
            self.informer(key);
        }
    }

    pub(crate) fn listen(&self, listener: Weak<dyn Listener>) {
        let listener = self.listener.get_or_init(|| listener);
        self.all().iter().chain([self.host.schemas.crds()]).for_each(|informer| informer.cache().listen(listener));
    }

    pub(crate) fn all(&self) -> Vec<Arc<Informer>> {
        self.parents.iter().chain(self.by_key.read().values()).cloned().collect()
    }

    fn informer(&self, key: &CacheKey) -> Arc<Informer> {
        if let Some(informer) = self.by_key.read().get(key) {
            return informer.clone();
        }
        let informer = self.host.caches.informer_after(key, &self.api, &self.parents);
        self.listener.get().into_iter().for_each(|listener| informer.cache().listen(listener));
        self.by_key.write().insert(key.clone(), informer.clone());
        informer
    }

    fn read_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        covering(&self.places.get(kind)?.read, namespace).map(|place| unfiltered(kind, place))
    }

    /// A kind that is read is watched whole anyway. One that is only written is watched by our label.
    fn child_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        let marked = |place| CacheKey { filter: Filter::Marked, ..unfiltered(kind, place) };
        self.read_key(kind, namespace).or_else(|| covering(&self.places.get(kind)?.written, namespace).map(marked))
    }

    fn wide_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        let places = self.places.get(kind)?;
        let place = covering(&places.patched, namespace).or_else(|| covering(&places.written, namespace));
        self.read_key(kind, namespace)
            .or_else(|| place.map(|place| CacheKey { full: false, ..unfiltered(kind, place) }))
    }

    fn declared(&self, kind: &Kind, key: Option<CacheKey>) -> Result<Arc<Informer>, Error> {
        let undeclared = || Error::new(Cause::NotDeclared, format!("{kind} is not watched in that namespace"));
        key.map(|key| self.informer(&key)).ok_or_else(undeclared)
    }

    pub(crate) fn for_reads(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Informer>, Error> {
        self.declared(kind, self.read_key(kind, namespace))
    }

    pub(crate) fn for_children(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Informer>, Error> {
        self.declared(kind, self.child_key(kind, namespace))
    }

    /// A cache of every object of the kind, opened if need be.
    pub(crate) fn wide(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Informer>, Error> {
        self.declared(kind, self.wide_key(kind, namespace))
    }

    pub(crate) fn wide_if_open(&self, kind: &Kind, namespace: Option<&str>) -> Option<Arc<Informer>> {
        self.by_key.read().get(&self.wide_key(kind, namespace)?).cloned()
    }

    pub(crate) fn all_for_children(&self, kind: &Kind) -> Vec<Arc<Informer>> {
        let places = self.places.get(kind).into_iter().flat_map(|places| &places.written);
        places.filter_map(|place| self.for_children(kind, place.as_deref()).ok()).collect()
    }

    pub(crate) fn all_for_patches(&self, kind: &Kind) -> Vec<Arc<Informer>> {
        let places = self.places.get(kind).into_iter().flat_map(|places| &places.patched);
        places.filter_map(|place| self.wide(kind, place.as_deref()).ok()).collect()
    }

    pub(crate) fn owner_index(&self, parent: &Key) -> u64 {
        let controller = self.spec.controller();
        Owner::new(self.spec.plugin_name(), &controller.name, &controller.parent, parent, "").index()
    }

    pub(crate) fn holds_parents(&self, cache: u64) -> bool {
        self.parents.iter().any(|informer| informer.cache().id == cache)
    }

    /// Going by the namespace alone. Another shard's children may be in our caches.
    pub(crate) fn may_cover(&self, parent: &Key) -> bool {
        self.home_of(parent).is_some()
    }

    fn home_of(&self, parent: &Key) -> Option<&Arc<Informer>> {
        let is_home = |informer: &&Arc<Informer>| {
            informer.cache().key.namespace.as_deref().is_none_or(|home| Some(home) == parent.namespace())
        };
        self.parents.iter().find(is_home)
    }

    pub(crate) fn covers(&self, parent: &Object) -> bool {
        parent.matches(&self.policy.selector)
    }

    /// None if it does not exist or is not covered.
    pub async fn parent(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        let Some(informer) = self.home_of(key) else { return Ok(None) };
        Ok(self.get(informer, key).await?.filter(|parent| self.covers(parent)))
    }

    pub(crate) async fn get(&self, informer: &Informer, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        match self.read_ahead(informer, key.namespace(), Some(key.name())).await? {
            Some(mut found) => Ok(found.pop()),
            None => informer.get(key).await,
        }
    }

    /// None unless the cache is still loading and the API server has answered in its place.
    pub(crate) async fn read_ahead(
        &self,
        informer: &Informer,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Vec<Arc<Object>>>, Error> {
        if self.is_warming_up() { Box::pin(informer.read_ahead(namespace, name)).await } else { Ok(None) }
    }

    /// Whether the children and patches of this kind all lie in their parent's namespace.
    pub(crate) fn stays_at_home(&self, kind: &Kind) -> bool {
        let controller = self.spec.controller();
        let mut grants = controller.writes.iter().chain(&controller.retired).chain(&controller.patches);
        kind.namespaced && grants.all(|grant| grant.resource != *kind || grant.scope == Scope::Parent)
    }

    pub async fn parents(&self) -> Result<Vec<Arc<Object>>, Error> {
        let mut parents = Vec::new();
        for informer in &self.parents {
            parents.extend(informer.list(None, &self.policy.selector).await?);
        }
        Ok(parents)
    }

    /// Without waiting, and even if the right to list them has been lost.
    pub(crate) fn parents_last_seen(&self) -> impl Iterator<Item = Arc<Object>> {
        self.parents.iter().flat_map(|informer| informer.last_seen()).filter(|parent| self.covers(parent))
    }

    pub(crate) fn parents_unreadable(&self) -> Option<Error> {
        let failures: Option<Vec<Error>> = self.parents.iter().map(|informer| informer.availability()?.err()).collect();
        failures?.into_iter().next()
    }

    pub(crate) fn has_seen_parents(&self) -> bool {
        self.parents.iter().all(|informer| informer.cache().was_ever_listed())
    }

    /// Waits until each cache has loaded or failed.
    pub async fn settled(&self) {
        for informer in self.all() {
            _ = informer.settled().await;
        }
    }

    pub(crate) fn is_warming_up(&self) -> bool {
        self.warming_up.load(Ordering::SeqCst)
    }

    /// As `settled`, and lets passes read live until then. The caller must wake every parent afterwards.
    pub(crate) async fn warm_up(&self) {
        self.warming_up.store(true, Ordering::SeqCst);
        self.settled().await;
        self.warming_up.store(false, Ordering::SeqCst);
        // A pass may have opened another cache meanwhile, and read ahead of it.
        self.settled().await;
    }

    /// Why reads fail, in a stable order.
    pub(crate) fn failures(&self) -> Vec<Error> {
        let mut failures: Vec<_> = self.all().iter().filter_map(|informer| informer.availability()?.err()).collect();
        failures.sort_by(|a, b| a.message.cmp(&b.message));
        failures.dedup();
        failures
    }

    /// Whether this revision can work with the parent's kind as the cluster has it.
    pub(crate) async fn check_parent_kind(&self) -> Result<(), Error> {
        let controller = self.spec.controller();
        let schema = self.host.schemas.status_of(&controller.parent).await.map_err(|failure| match failure.cause {
            Cause::NotInstalled => {
                Error { message: format!("{failure}: `windlass install --crds-only` prints it"), ..failure }
            }
            _ => failure,
        })?;
        if controller.owns_status && !schema.is_writable() {
            let remedy =
                "has no status subresource, or no status in its schema; add `subresources: {status: {}}` to its CRD";
            return Err(Error::invalid(format!("{} {remedy}", controller.parent)));
        }
        Ok(())
    }
}
