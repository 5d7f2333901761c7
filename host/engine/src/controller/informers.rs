//! The caches that one controller uses, under one identity.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::{Mutex, RwLock};
use windlass_cluster::{Api, CacheKey, Filter, Informer, Listener};
use windlass_core::{
    abi::error::{Cause, Error},
    crd::{
        controller_plugin::{ActiveController, Policy},
        tracking::ParentScope,
    },
    object::{Key, Kind, Object, owner::Owner, quick_hash},
    plugin::{
        manifest::{Grant, Scope},
        parents::stand_in,
        rbac,
    },
};

use super::terminating::Terminating;
use crate::{
    client::Ownership,
    host::Host,
    http::Http,
    revision::{ControllerSpec, Revision},
    safeguards::Safeguards,
};

/// A namespace, or none for the whole cluster.
type Namespace = Option<String>;

/// Where one kind is watched.
#[derive(Default)]
struct Watched {
    read: Vec<Namespace>,
    written: Vec<Namespace>,
    patched: Vec<Namespace>,
}

/// Which parents a controller works on.
#[derive(Clone, Debug, PartialEq)]
pub enum Duty {
    /// Those in its policy's scope. It also finalizes the ones that have left the selector.
    Reconcile,
    /// It only finalizes, and only outside the namespaces of this scope.
    FinalizeOutside(ParentScope),
    /// It only finalizes, for a ControllerPlugin that had this scope and is being deleted.
    FinalizeAll(ParentScope),
}

/// What the controllers of one plugin have in common.
#[derive(Clone)]
pub(super) struct Setup {
    pub host: Arc<Host>,
    pub api: Api,
    pub http: Arc<Http>,
    pub policy: Arc<Policy>,
    pub duty: Duty,
    pub safeguards: Option<Arc<Safeguards>>,
    /// A revision whose parents are coming back, and whose children of other kinds have to go.
    pub withdrawn: Option<Revision>,
}

pub struct Informers {
    pub(crate) host: Arc<Host>,
    pub(crate) api: Api,
    pub(crate) http: Arc<Http>,
    pub spec: Arc<ControllerSpec>,
    pub policy: Arc<Policy>,
    pub(super) duty: Duty,
    pub(super) safeguards: Option<Arc<Safeguards>>,
    watched: HashMap<Kind, Watched>,
    pub(super) parents: Vec<Arc<Informer>>,
    /// For a controller with no parent, which has no informers of parents.
    pub(super) stand_in: Option<Arc<Object>>,
    /// Why the last pass of such a controller failed. It has no status to say so.
    pub(super) failure: Mutex<Option<String>>,
    by_key: RwLock<HashMap<CacheKey, Arc<Informer>>>,
    listener: OnceLock<Weak<dyn Listener>>,
    /// Set when the API server forbids a write, as a hint that a right has gone.
    pub(crate) denied: AtomicBool,
    pub(super) terminating: Terminating,
    /// While set, passes read live what has not loaded, and a pass of every parent is still to come.
    warming_up: AtomicBool,
    /// The parents whose last pass failed before it had a plan.
    pub(super) unplanned: Mutex<HashSet<Key>>,
    /// What went wrong in each parent's last pass; see `note_pass`.
    pub(super) last_passes: Mutex<HashMap<Key, Option<String>>>,
    /// Stands for the code and the settings.
    pub(super) revision: u64,
    /// Set when `finalized` has to be worked out again.
    pub(super) parents_changed: AtomicBool,
    /// The parents that have the controller's finalizer, each with whether it is being deleted.
    pub(super) finalized: Mutex<Vec<(Key, bool)>>,
}

fn covering<'a>(watched: &'a [Namespace], namespace: Option<&str>) -> Option<&'a Namespace> {
    watched.iter().find(|it| it.is_none()).or_else(|| watched.iter().find(|it| it.as_deref() == namespace))
}

fn unfiltered(kind: &Kind, namespace: &Namespace) -> CacheKey {
    CacheKey { kind: kind.clone(), namespace: namespace.clone(), filter: Filter::All, full: !kind.holds_data() }
}

impl Informers {
    /// Opens every cache that is sure to be needed.
    pub(super) fn open(setup: Setup, mut spec: ControllerSpec) -> Self {
        let Setup { host, api, http, policy, duty, safeguards, withdrawn } = setup;
        if let Some(withdrawn) = withdrawn {
            spec.clean_up_after(&withdrawn);
        }
        let ours = ActiveController::new(spec.plugin_name(), spec.controller());
        let earlier = safeguards.iter().flat_map(|it| &it.predecessors).filter(|it| it.is_same(&ours));
        spec.inherited_finalizers = earlier.flat_map(|it| it.finalizers.clone()).collect();
        let controller = spec.controller();
        let mut watched = HashMap::<Kind, Watched>::new();
        let mut add = |grants: &[Grant], list: fn(&mut Watched) -> &mut Vec<Namespace>| {
            for grant in grants {
                let list = list(watched.entry(grant.resource.clone()).or_default());
                list.extend(rbac::grant_namespaces(
                    grant,
                    &controller.parent,
                    &spec.revision.settings,
                    &policy.namespaces,
                ));
            }
        };
        add(&controller.reads, |watched| &mut watched.read);
        add(&controller.writes, |watched| &mut watched.written);
        add(&controller.retired, |watched| &mut watched.written);
        add(&controller.patches, |watched| &mut watched.patched);
        let parents = rbac::parent_namespaces(&controller.parent, &policy.namespaces)
            .iter()
            .filter(|_| controller.has_parent())
            .map(|namespace| host.caches.informer(&unfiltered(&controller.parent, namespace), &api))
            .collect();
        let stand_in = (!controller.has_parent()).then(|| stand_in(spec.plugin_name()).into());
        let informers = Self {
            stand_in,
            failure: Mutex::default(),
            last_passes: Mutex::default(),
            revision: quick_hash((spec.revision.plugin.digest(), &**spec.revision.settings.json())),
            host,
            api,
            http,
            spec: spec.into(),
            policy,
            duty,
            safeguards,
            watched,
            parents,
            by_key: RwLock::default(),
            listener: OnceLock::new(),
            denied: false.into(),
            terminating: Terminating::default(),
            warming_up: false.into(),
            unplanned: Mutex::default(),
            parents_changed: true.into(),
            finalized: Mutex::default(),
        };
        for (kind, watched) in &informers.watched {
            for namespace in &watched.read {
                _ = informers.for_reads(kind, namespace.as_deref());
            }
            informers.for_owned(kind, Ownership::Children);
            informers.for_owned(kind, Ownership::Patches);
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
        for informer in self.all().iter().chain([self.host.schemas.crds()]) {
            informer.cache().listen(listener);
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Informer>> {
        self.parents.iter().chain(self.by_key.read().values()).cloned().collect()
    }

    fn informer(&self, key: &CacheKey) -> Arc<Informer> {
        if let Some(informer) = self.by_key.read().get(key) {
            return informer.clone();
        }
        let informer = self.host.caches.informer_after(key, &self.api, &self.parents);
        if let Some(listener) = self.listener.get() {
            informer.cache().listen(listener);
        }
        self.by_key.write().insert(key.clone(), informer.clone());
        informer
    }

    fn read_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        covering(&self.watched.get(kind)?.read, namespace).map(|covered| unfiltered(kind, covered))
    }

    /// A kind that is read is watched unfiltered anyway. A kind that is only written is watched by our label.
    fn child_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        let marked = |covered| CacheKey { filter: Filter::Marked, ..unfiltered(kind, covered) };
        self.read_key(kind, namespace).or_else(|| covering(&self.watched.get(kind)?.written, namespace).map(marked))
    }

    fn wide_key(&self, kind: &Kind, namespace: Option<&str>) -> Option<CacheKey> {
        let watched = self.watched.get(kind)?;
        let covered = covering(&watched.patched, namespace).or_else(|| covering(&watched.written, namespace));
        self.read_key(kind, namespace)
            .or_else(|| covered.map(|covered| CacheKey { full: false, ..unfiltered(kind, covered) }))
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

    /// Every cache that may hold a parent's children, or the objects that it has patched.
    pub(crate) fn for_owned(&self, kind: &Kind, ownership: Ownership) -> Vec<Arc<Informer>> {
        let Some(watched) = self.watched.get(kind) else { return Vec::new() };
        match ownership {
            Ownership::Children => {
                watched.written.iter().flat_map(|it| self.for_children(kind, it.as_deref())).collect()
            }
            Ownership::Patches => watched.patched.iter().flat_map(|it| self.wide(kind, it.as_deref())).collect(),
        }
    }

    pub(crate) fn owner_index(&self, parent: &Key) -> u64 {
        let controller = self.spec.controller();
        Owner::new(self.spec.plugin_name(), &controller.name, &controller.parent, parent, "").index()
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
    pub(crate) fn stays_in_parents_namespace(&self, kind: &Kind) -> bool {
        let controller = self.spec.controller();
        let mut grants = controller.writes.iter().chain(&controller.retired).chain(&controller.patches);
        kind.namespaced && grants.all(|grant| grant.resource != *kind || grant.scope == Scope::Parent)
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
        if !controller.has_parent() {
            return Ok(());
        }
        let schema = self.host.schemas.status_of(&controller.parent).await.map_err(|failure| match failure.cause {
            Cause::NotInstalled => {
                Error { message: format!("{failure}: `windlass install --crds-only --apply` installs it"), ..failure }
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
