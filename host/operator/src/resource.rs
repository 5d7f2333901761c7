//! A ControllerPlugin, parsed once.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_core::{
    crd::{
        controller_plugin::{Candidate, FINALIZER, Spec, Status},
        peers::{Peer, Peers, Standing},
        tracking::{ParentScope, Tracking},
    },
    object::{Key, Object, Packed},
};

/// Every ControllerPlugin of the namespace by name, including those of other shards.
pub type Resources = Arc<BTreeMap<String, Arc<Resource>>>;

/// The latest list. Each change of one ControllerPlugin makes a new list, and a busy supervisor keeps the list that it
/// began with, so all lists share those that have not changed.
#[derive(Default)]
pub(crate) struct Parsed(Mutex<HashMap<Key, Source>>);

type Source = (Arc<Packed>, Arc<Resource>);

impl Parsed {
    pub fn update(&self, cached: Vec<Arc<Packed>>) -> Resources {
        let mut known = self.0.lock();
        let parse = |packed: Arc<Packed>| {
            // Not by resourceVersion, which may stand for another state after a restore of etcd.
            let same = known.get(&packed.key).filter(|(source, _)| Arc::ptr_eq(source, &packed));
            let resource = same.map_or_else(|| Resource::new(packed.unpack().into()).into(), |(_, it)| it.clone());
            (packed.key.clone(), (packed, resource))
        };
        *known = cached.into_iter().map(parse).collect();
        Arc::new(known.values().map(|(_, resource)| (resource.name().to_owned(), resource.clone())).collect())
    }
}

#[derive(Debug)]
pub struct Resource {
    pub(crate) object: Arc<Object>,
    /// An error only if the CRD's schema has been loosened.
    pub(crate) spec: Result<Spec, String>,
    pub(crate) status: Status,
}

impl Resource {
    pub fn new(object: Arc<Object>) -> Self {
        let spec = serde_json::from_value(object.field("spec")).map_err(|error| format!("spec: {error}"));
        Self { spec, status: serde_json::from_value(object.field("status")).unwrap_or_default(), object }
    }

    pub(crate) fn name(&self) -> &str {
        self.object.key.name()
    }

    /// The spec under which the last good revision runs: the current one, unless that is invalid.
    pub fn effective_spec(&self) -> Option<&Spec> {
        let usable = |spec: &&Spec| spec.policy().is_ok_and(|it| windlass_engine::check_policy(&it).is_ok());
        self.spec.as_ref().ok().filter(usable).or(self.status.active.as_ref().map(|active| &active.spec))
    }

    pub(crate) fn scope(&self) -> Option<ParentScope> {
        Some(self.effective_spec()?.policy().ok()?.scope())
    }

    /// The other ControllerPlugins that are responsible for parents of the same plugin. One that is being deleted is,
    /// until it has released them.
    pub(crate) fn peers<'a>(&self, plugin: &str, all: &'a Resources) -> impl Iterator<Item = &'a Arc<Resource>> {
        all.values().filter(move |peer| {
            let same_plugin = peer.status.active.as_ref().is_some_and(|active| active.plugin == plugin);
            same_plugin && peer.name() != self.name() && !peer.is_released()
        })
    }

    pub(crate) fn peer_claims(&self, plugin: &str, all: &Resources) -> Peers {
        let others: Vec<_> = self.peers(plugin, all).filter_map(|peer| peer.as_peer()).collect();
        // A change here gives every parent a pass, which is pointless with no others.
        let own = if others.is_empty() { None } else { self.as_peer() };
        Peers { own: own.unwrap_or_default(), others }
    }

    fn as_peer(&self) -> Option<Peer> {
        let tracking = self.tracking().unwrap_or_default();
        let standing = match self.status.condition("Ready")["status"] == "True" {
            _ if self.object.terminating => Standing::Terminating,
            true => Standing::Running,
            false => Standing::Stopped,
        };
        Some(Peer {
            scope: self.scope()?,
            scopes: tracking.scopes,
            watched: ParentScope { namespaces: tracking.watched_namespaces, ..ParentScope::default() },
            controllers: self.status.active.as_ref().map(|active| active.controllers.clone()).unwrap_or_default(),
            standing,
            seniority: (self.created(), self.name().into()),
        })
    }

    pub(crate) fn created(&self) -> String {
        self.object.field("metadata")["creationTimestamp"].as_str().unwrap_or_default().to_owned()
    }

    /// A status without it was written by a host that had previewed the scope which the revision was accepted under.
    pub fn tracking(&self) -> Option<Tracking> {
        self.status.tracking.clone().or_else(|| {
            let scope = self.status.active.as_ref()?.spec.policy().ok()?.scope();
            Some(Tracking {
                watched_namespaces: scope.namespaces.clone(),
                previewed: Some(scope),
                ..Tracking::default()
            })
        })
    }

    pub(crate) fn candidate(&self) -> Option<&Candidate> {
        self.status.webhooks.as_ref()?.candidate.as_ref()
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.suspend)
    }

    pub fn is_resident(&self) -> bool {
        self.status.active.as_ref().is_some_and(|active| active.resident)
    }

    pub fn has_finalizer(&self) -> bool {
        self.object.meta().finalizers.iter().any(|name| name == FINALIZER)
    }

    /// It is being deleted, and only others' finalizers hold it.
    pub(crate) fn is_released(&self) -> bool {
        self.object.terminating && !self.has_finalizer()
    }
}
