//! The caches that one controller uses, under one identity.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::RwLock;
use windlass_cluster::{Api, CacheKey, Filter, Listener, Share};
use windlass_core::{
    controller_plugin::Confinement,
    failure::{Cause, Failure},
    manifest::{Grant, Kind, Scope},
    mark::Owner,
    object::{Key, Object},
    rights,
};

use crate::{host::Host, http::Http, revision::Program};

/// A namespace, or none for the whole cluster.
type Place = Option<String>;

#[derive(Default)]
struct Places {
    read: Vec<Place>,
    written: Vec<Place>,
    patched: Vec<Place>,
}

pub struct Access {
    pub(crate) host: Arc<Host>,
    pub(crate) api: Api,
    pub(crate) http: Arc<Http>,
    pub program: Arc<Program>,
    pub confinement: Arc<Confinement>,
    places: HashMap<Kind, Places>,
    parents: Vec<Arc<Share>>,
    shares: RwLock<HashMap<CacheKey, Arc<Share>>>,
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
    CacheKey { kind: kind.clone(), namespace: place.clone(), filter: Filter::All, whole: !kind.holds_data() }
}

impl Access {
    /// Opens every cache that is sure to be needed.
    pub(crate) fn open(
        host: Arc<Host>,
        api: Api,
        http: Arc<Http>,
        program: Program,
        confinement: Arc<Confinement>,
    ) -> Self {
        let (controller, namespaces) = (program.controller(), &confinement.namespaces);
        let mut places = HashMap::<Kind, Places>::new();
        let mut add = |grants: &[Grant], list: fn(&mut Places) -> &mut Vec<Place>| {
            for grant in grants {
                let list = list(places.entry(grant.resource.clone()).or_default());
                list.extend(rights::places(grant, &controller.parent, &program.revision.settings, namespaces));
            }
        };
        add(&controller.reads, |places| &mut places.read);
        add(&controller.writes, |places| &mut places.written);
        add(&controller.retired, |places| &mut places.written);
        add(&controller.patches, |places| &mut places.patched);
        let homes = rights::parent_places(&controller.parent, namespaces);
        let parents = homes.iter().map(|home| host.caches.share(&unfiltered(&controller.parent, home), &api)).collect();
        let (shares, listener, denied, warming_up) = Default::default();
        let access = Self {
            host,
            api,
            http,
            program: program.into(),
            confinement,
            places,
            parents,
            shares,
            listener,
            denied,
            warming_up,
        };
        for (kind, places) in &access.places {
            places.read.iter().for_each(|place| _ = access.for_reads(kind, place.as_deref()));
            _ = (access.all_for_children(kind), access.all_for_patches(kind));
        }
        access
    }

    /// Keeps open the wider watches that an earlier revision came to need, so that a reload lists nothing again.
    pub(crate) fn inherit(&self, earlier: &Self) {
        let keys: Vec<CacheKey> = earlier.shares.read().keys().cloned().collect();
        for key in keys.iter().filter(|key| self.wide_key(&key.kind, key.namespace.as_deref()).as_ref() == Some(key)) {
            self.share(key);
        }
    }

    pub(crate) fn listen(&self, listener: Weak<dyn Listener>) {
        let listener = self.listener.get_or_init(|| listener);
        self.all().iter().chain([self.host.schemas.crds()]).for_each(|share| share.cache().listen(listener));
    }

    pub(crate) fn all(&self) -> Vec<Arc<Share>> {
        self.parents.iter().chain(self.shares.read().values()).cloned().collect()
    }

    fn share(&self, key: &CacheKey) -> Arc<Share> {
        if let Some(share) = self.shares.read().get(key) {
            return share.clone();
        }
        let share = self.host.caches.share_after(key, &self.api, &self.parents);
        self.listener.get().into_iter().for_each(|listener| share.cache().listen(listener));
        self.shares.write().insert(key.clone(), share.clone());
        share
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
            .or_else(|| place.map(|place| CacheKey { whole: false, ..unfiltered(kind, place) }))
    }

    fn declared(&self, kind: &Kind, key: Option<CacheKey>) -> Result<Arc<Share>, Failure> {
        let undeclared = || Failure::new(Cause::NotDeclared, format!("{kind} is not watched in that namespace"));
        key.map(|key| self.share(&key)).ok_or_else(undeclared)
    }

    pub(crate) fn for_reads(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Share>, Failure> {
        self.declared(kind, self.read_key(kind, namespace))
    }

    pub(crate) fn for_children(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Share>, Failure> {
        self.declared(kind, self.child_key(kind, namespace))
    }

    /// A cache of every object of the kind, opened if need be.
    pub(crate) fn wide(&self, kind: &Kind, namespace: Option<&str>) -> Result<Arc<Share>, Failure> {
        self.declared(kind, self.wide_key(kind, namespace))
    }

    pub(crate) fn wide_if_open(&self, kind: &Kind, namespace: Option<&str>) -> Option<Arc<Share>> {
        self.shares.read().get(&self.wide_key(kind, namespace)?).cloned()
    }

    pub(crate) fn all_for_children(&self, kind: &Kind) -> Vec<Arc<Share>> {
        let places = self.places.get(kind).into_iter().flat_map(|places| &places.written);
        places.filter_map(|place| self.for_children(kind, place.as_deref()).ok()).collect()
    }

    pub(crate) fn all_for_patches(&self, kind: &Kind) -> Vec<Arc<Share>> {
        let places = self.places.get(kind).into_iter().flat_map(|places| &places.patched);
        places.filter_map(|place| self.wide(kind, place.as_deref()).ok()).collect()
    }

    pub(crate) fn owner_index(&self, parent: &Key) -> u64 {
        let controller = self.program.controller();
        Owner::new(self.program.plugin_name(), &controller.name, &controller.parent, parent, "").index()
    }

    pub(crate) fn holds_parents(&self, cache: u64) -> bool {
        self.parents.iter().any(|share| share.cache().id == cache)
    }

    /// Going by the namespace alone. Another shard's children may be in our caches.
    pub(crate) fn may_cover(&self, parent: &Key) -> bool {
        self.home_of(parent).is_some()
    }

    fn home_of(&self, parent: &Key) -> Option<&Arc<Share>> {
        let is_home = |share: &&Arc<Share>| {
            share.cache().key.namespace.as_deref().is_none_or(|home| Some(home) == parent.namespace())
        };
        self.parents.iter().find(is_home)
    }

    pub(crate) fn covers(&self, parent: &Object) -> bool {
        parent.matches(&self.confinement.selector)
    }

    /// None if it does not exist or is not covered.
    pub async fn parent(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        let Some(share) = self.home_of(key) else { return Ok(None) };
        Ok(self.get(share, key).await?.filter(|parent| self.covers(parent)))
    }

    pub(crate) async fn get(&self, share: &Share, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        match self.read_ahead(share, key.namespace(), Some(key.name())).await? {
            Some(mut found) => Ok(found.pop()),
            None => share.get(key).await,
        }
    }

    /// None unless the cache is still loading and the API server has answered in its place.
    pub(crate) async fn read_ahead(
        &self,
        share: &Share,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Vec<Arc<Object>>>, Failure> {
        if self.is_warming_up() { Box::pin(share.read_ahead(namespace, name)).await } else { Ok(None) }
    }

    /// Whether the children and patches of this kind all lie in their parent's namespace.
    pub(crate) fn stays_at_home(&self, kind: &Kind) -> bool {
        let controller = self.program.controller();
        let mut grants = controller.writes.iter().chain(&controller.retired).chain(&controller.patches);
        kind.namespaced && grants.all(|grant| grant.resource != *kind || grant.scope == Scope::Parent)
    }

    pub async fn parents(&self) -> Result<Vec<Arc<Object>>, Failure> {
        let mut parents = Vec::new();
        for share in &self.parents {
            parents.extend(share.list(None, &self.confinement.selector).await?);
        }
        Ok(parents)
    }

    /// Without waiting, and even if the right to list them has been lost.
    pub(crate) fn parents_last_seen(&self) -> impl Iterator<Item = Arc<Object>> {
        self.parents.iter().flat_map(|share| share.last_seen()).filter(|parent| self.covers(parent))
    }

    pub(crate) fn parents_unreadable(&self) -> Option<Failure> {
        let failures: Option<Vec<Failure>> = self.parents.iter().map(|share| share.availability()?.err()).collect();
        failures?.into_iter().next()
    }

    pub(crate) fn has_seen_parents(&self) -> bool {
        self.parents.iter().all(|share| share.cache().was_ever_listed())
    }

    /// Waits until each cache has loaded or failed.
    pub async fn settled(&self) {
        for share in self.all() {
            _ = share.settled().await;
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
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let mut failures: Vec<_> = self.all().iter().filter_map(|share| share.availability()?.err()).collect();
        failures.sort_by(|a, b| a.message.cmp(&b.message));
        failures.dedup();
        failures
    }

    /// Whether this revision can work with the parent's kind as the cluster has it.
    pub(crate) async fn check_parent_kind(&self) -> Result<(), Failure> {
        let controller = self.program.controller();
        let schema = self.host.schemas.status_of(&controller.parent).await.map_err(|failure| match failure.cause {
            Cause::NotInstalled => {
                Failure { message: format!("{failure}: `windlass install --crds-only` prints it"), ..failure }
            }
            _ => failure,
        })?;
        if controller.owns_status && !schema.is_writable() {
            let remedy =
                "has no status subresource, or no status in its schema; add `subresources: {status: {}}` to its CRD";
            return Err(Failure::invalid(format!("{} {remedy}", controller.parent)));
        }
        Ok(())
    }
}
