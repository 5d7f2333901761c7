//! A ControllerPlugin as its supervisor sees it at one moment, from which a revision is made ready to run.

use std::sync::Arc;

use windlass_core::crd::{
    controller_plugin::{ActiveController, Spec},
    tracking::Tracking,
};
use windlass_engine::{
    PluginRuntime, Revision,
    safeguards::{CrdCheck, Gate, Safeguards, roles::RoleGuard},
};
use windlass_resident::{Launch, Residents};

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
                &tracking,
                Gate::restore(&tracking),
                CrdCheck::new(tracking.absent_fields.clone(), Vec::new()),
            ),
        };
        let runtime = self.context.open(self.resource.name(), spec, revision, &safeguards)?;
        Ok(Prepared { revision: name.into(), program: self.program(&runtime), runtime, safeguards, tracking })
    }

    /// Prepares a revision that has been previewed for no parent yet.
    pub async fn prepare_new(&self, spec: &Spec, name: &str, revision: Revision) -> Result<Prepared, Reason> {
        let hidden = match self.instance {
            Some(instance) => {
                instance.runtime().hidden_fields().await.map_err(|error| Reason::new("CannotCheckCRDs", error))?
            }
            None => Vec::new(),
        };
        let mut tracking = match self.tracking.clone() {
            Some(earlier) => Tracking { allowance_used: 0, ..earlier },
            None => Tracking { watched_namespaces: spec.namespaces.clone(), ..Tracking::default() },
        };
        if let Some(old) = &self.resource.status.active {
            tracking.abandon(&old.plugin, &old.controllers, &ActiveController::all_of(revision.manifest()));
        }
        let safeguards = self.safeguards(&revision, &tracking, Gate::default(), CrdCheck::new(None, hidden));
        let runtime = self.context.open(self.resource.name(), spec, revision, &safeguards)?;
        Ok(Prepared { revision: name.into(), program: self.program(&runtime), runtime, safeguards, tracking })
    }

    /// None unless it is a resident plugin.
    pub fn launch(&self, runtime: &PluginRuntime) -> Option<Launch> {
        Launch::of_runtime(&self.context.host, self.resource.name(), runtime)
    }

    fn program(&self, runtime: &PluginRuntime) -> Option<(Arc<Residents>, Launch)> {
        Some((self.context.residents.clone(), self.launch(runtime)?))
    }

    fn safeguards(&self, revision: &Revision, tracking: &Tracking, gate: Gate, crds: CrdCheck) -> Arc<Safeguards> {
        let plugin = &revision.manifest().name;
        let predecessors = tracking.abandoned.get(plugin).cloned().unwrap_or_default();
        Safeguards::new(gate, crds, self.roles.clone(), predecessors, self.resource.peer_claims(plugin, self.all))
    }
}
