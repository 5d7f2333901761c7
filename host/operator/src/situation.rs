//! A ControllerPlugin as its supervisor sees it at one moment, from which a revision is made ready to run.

use std::sync::Arc;

use windlass_core::crd::{controller_plugin::Spec, tracking::Tracking};
use windlass_engine::{
    Revision,
    safeguards::{CrdCheck, Gate, Safeguards, roles::RoleGuard},
};

use crate::{
    context::Context,
    instance::{Instance, Prepared},
    reason::Reason,
    resource::{Resource, Resources},
};

pub(crate) struct Situation<'a> {
    pub context: &'a Context,
    pub resource: &'a Resource,
    pub all: &'a Resources,
    pub instance: Option<&'a Instance>,
    pub roles: &'a Arc<RoleGuard>,
    /// None before the first revision.
    pub tracking: Option<Tracking>,
}

impl Situation<'_> {
    /// Prepares the last good revision, with all that is known of its parents.
    pub fn restore(&self, spec: &Spec, name: &str, revision: Revision) -> Result<Prepared, Reason> {
        let tracking = self.tracking.clone().unwrap_or_default();
        let safeguards = match self.instance {
            Some(instance) if instance.revision == name => instance.safeguards.clone(),
            _ => self.safeguards(
                &revision,
                Gate::restore(&tracking),
                CrdCheck::new(tracking.absent_fields.clone(), Vec::new()),
            ),
        };
        let runtime = self.context.open(self.resource.name(), spec, revision, &safeguards)?;
        Ok(Prepared { revision: name.into(), runtime, safeguards, tracking })
    }

    /// Prepares a revision that has been previewed for no parent yet.
    pub async fn prepare_new(&self, spec: &Spec, name: &str, revision: Revision) -> Result<Prepared, Reason> {
        let hidden = match self.instance {
            Some(instance) => {
                instance.runtime().hidden_fields().await.map_err(|error| Reason::new("CannotCheckCRDs", error))?
            }
            None => Vec::new(),
        };
        let safeguards = self.safeguards(&revision, Gate::default(), CrdCheck::new(None, hidden));
        let runtime = self.context.open(self.resource.name(), spec, revision, &safeguards)?;
        let (watched_namespaces, approvals) = match &self.tracking {
            Some(earlier) => (earlier.watched_namespaces.clone(), earlier.approvals),
            None => (spec.namespaces.clone(), 0),
        };
        let tracking = Tracking { watched_namespaces, approvals, ..Tracking::default() };
        Ok(Prepared { revision: name.into(), runtime, safeguards, tracking })
    }

    fn safeguards(&self, revision: &Revision, gate: Gate, crds: CrdCheck) -> Arc<Safeguards> {
        Safeguards::new(gate, crds, self.roles.clone(), self.resource.peer_scopes(&revision.manifest().name, self.all))
    }
}
