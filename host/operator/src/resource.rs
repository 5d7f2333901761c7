//! A ControllerPlugin, parsed once.

use std::{collections::BTreeMap, sync::Arc};

use windlass_core::{
    crd::controller_plugin::{FINALIZER, Spec, Status},
    object::Object,
};

/// Every ControllerPlugin of the namespace by name, including those of other shards.
pub(crate) type Resources = Arc<BTreeMap<String, Arc<Resource>>>;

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
