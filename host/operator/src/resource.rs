//! A ControllerPlugin, parsed once.

use std::sync::Arc;

use windlass_core::{
    controller_plugin::{Active, FINALIZER, Spec, Status},
    object::Object,
};

#[derive(Debug)]
pub struct Resource {
    pub object: Arc<Object>,
    /// An error only if the CRD's schema has been loosened.
    pub spec: Result<Spec, String>,
    pub status: Status,
}

impl Resource {
    pub fn new(object: Arc<Object>) -> Self {
        let spec = serde_json::from_value(object.field("spec")).map_err(|error| format!("spec: {error}"));
        Self { spec, status: serde_json::from_value(object.field("status")).unwrap_or_default(), object }
    }

    pub fn name(&self) -> &str {
        self.object.key.name()
    }

    /// Its digest and its record.
    pub fn last_good(&self) -> Option<(&str, &Active)> {
        self.status.active_digest.as_deref().zip(self.status.active.as_ref())
    }

    /// The spec under which the last good revision runs: the current one, unless that is invalid.
    pub fn effective_spec(&self) -> Option<&Spec> {
        let usable = |spec: &&Spec| spec.confinement().is_ok_and(|it| windlass_engine::check_confinement(&it).is_ok());
        self.spec.as_ref().ok().filter(usable).or(self.status.active.as_ref().map(|active| &active.spec))
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.suspend)
    }

    pub fn has_finalizer(&self) -> bool {
        self.object.meta().finalizers.iter().any(|name| name == FINALIZER)
    }

    /// It is being deleted, and only others' finalizers hold it.
    pub fn is_released(&self) -> bool {
        self.object.terminating && !self.has_finalizer()
    }
}
