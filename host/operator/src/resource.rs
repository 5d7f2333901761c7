//! A ControllerPlugin, parsed once.

use std::{collections::BTreeMap, sync::Arc};

use windlass_core::{
    crd::{
        controller_plugin::{Candidate, FINALIZER, Spec, Status},
        tracking::{ParentScope, Tracking},
    },
    object::Object,
};

/// Every ControllerPlugin of the namespace by name, including those of other shards.
pub type Resources = Arc<BTreeMap<String, Arc<Resource>>>;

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

    /// The other ControllerPlugins that are responsible for parents of the same plugin.
    pub(crate) fn peers<'a>(&self, plugin: &str, all: &'a Resources) -> impl Iterator<Item = &'a Arc<Resource>> {
        all.values().filter(move |peer| {
            let same_plugin = peer.status.active.as_ref().is_some_and(|active| active.plugin == plugin);
            same_plugin && peer.name() != self.name() && !peer.object.terminating
        })
    }

    pub(crate) fn peer_scopes(&self, plugin: &str, all: &Resources) -> Vec<ParentScope> {
        self.peers(plugin, all).filter_map(|peer| peer.scope()).collect()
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

    pub fn has_finalizer(&self) -> bool {
        self.object.meta().finalizers.iter().any(|name| name == FINALIZER)
    }

    /// It is being deleted, and only others' finalizers hold it.
    pub(crate) fn is_released(&self) -> bool {
        self.object.terminating && !self.has_finalizer()
    }
}
