//! A ControllerPlugin as its supervisor sees it at one moment, from which a revision is made ready to run.

use std::sync::Arc;

use windlass_core::crd::{
    controller_plugin::{ActiveController, Spec},
    rollout_status::{Recorded, RolloutStatus},
    tracking::Tracking,
};
use windlass_engine::{
    PluginRuntime, Revision, Split,
    safeguards::{CrdCheck, Gate, Safeguards, roles::RoleGuard},
};
use windlass_resident::{Launch, Residents};

use crate::{
    context::Context,
    instance::{Instance, Prepared, Stage},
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
        self.open(spec, name, revision, safeguards, tracking)
    }

    /// Adds the rollout that the status records. `target` is none if it does not load.
    pub fn stage(
        &self,
        mut prepared: Prepared,
        spec: &Spec,
        rollout: &RolloutStatus,
        target: Option<Revision>,
    ) -> Result<Prepared, Reason> {
        let own = self.instance.and_then(Instance::incoming_tracking).filter(|_| self.runs(&rollout.target));
        let own = own.unwrap_or_else(|| rollout.tracking.clone());
        let has_loaded = target.is_some();
        let next = match target {
            _ if rollout.returning => Some(prepared.runtime.cleaning_up_after(target)),
            Some(revision) => {
                let running = self.instance.and_then(Instance::incoming).filter(|_| self.runs(&rollout.target));
                let safeguards = running.and_then(PluginRuntime::safeguards).cloned().unwrap_or_else(|| {
                    let crds = CrdCheck::new(own.absent_fields.clone(), Vec::new());
                    self.safeguards(&revision, &self.succeeding(&own, &revision), Gate::restore(&own), crds)
                });
                Some(self.context.open(self.resource.name(), spec, revision, &safeguards)?)
            }
            None => None,
        };
        prepared.runtime = prepared.runtime.beside(next, Split::new(rollout.moved.to_set()));
        let target = rollout.target.record.revision.clone();
        let stage = Stage { target, is_returning: rollout.returning, has_loaded, allowance_used: own.allowance_used };
        Ok(Prepared { stage: Some(stage), ..prepared })
    }

    /// Puts a revision that has just been previewed beside the running one.
    pub fn begin(&self, incoming: Prepared, rollout: &RolloutStatus) -> Option<Prepared> {
        let instance = self.instance?;
        Some(Prepared {
            revision: instance.revision.clone(),
            runtime: instance.runtime().clone().beside(Some(incoming.runtime), Split::new(rollout.moved.to_set())),
            program: None,
            safeguards: instance.safeguards.clone(),
            tracking: self.tracking.clone()?,
            stage: Some(Stage { target: incoming.revision, is_returning: false, has_loaded: true, allowance_used: 0 }),
        })
    }

    /// Prepares the incoming revision to have every parent.
    pub fn promote(&self) -> Option<Prepared> {
        let instance = self.instance?;
        let runtime = instance.incoming()?.clone();
        Some(Prepared {
            revision: instance.stage.as_ref()?.target.clone(),
            program: None,
            safeguards: runtime.safeguards()?.clone(),
            tracking: self.succeeding(&instance.incoming_tracking()?, &runtime.revision),
            runtime,
            stage: None,
        })
    }

    fn runs(&self, target: &Recorded) -> bool {
        self.instance.and_then(|it| it.stage.as_ref()).is_some_and(|stage| stage.target == target.record.revision)
    }

    /// The tracking of a revision that takes the place of all that run.
    fn succeeding(&self, own: &Tracking, revision: &Revision) -> Tracking {
        let namespaces = self.resource.effective_spec().map(|spec| spec.namespaces.clone()).unwrap_or_default();
        let first = || Tracking { watched_namespaces: namespaces, ..Tracking::default() };
        let mut tracking = self.tracking.clone().unwrap_or_else(first).for_revision(own);
        let status = &self.resource.status;
        for old in status.active.iter().chain(status.rollout.as_ref().map(|rollout| &rollout.target.record)) {
            tracking.abandon(&old.plugin, &old.controllers, &ActiveController::all_of(revision.manifest()));
        }
        tracking
    }

    fn open(
        &self,
        spec: &Spec,
        name: &str,
        revision: Revision,
        safeguards: Arc<Safeguards>,
        tracking: Tracking,
    ) -> Result<Prepared, Reason> {
        let runtime = self.context.open(self.resource.name(), spec, revision, &safeguards)?;
        let program = self.program(&runtime);
        Ok(Prepared { revision: name.into(), program, runtime, safeguards, tracking, stage: None })
    }

    /// Prepares a revision that has been previewed for no parent yet.
    pub async fn prepare_new(&self, spec: &Spec, name: &str, revision: Revision) -> Result<Prepared, Reason> {
        let hidden = match self.instance {
            Some(instance) => {
                instance.runtime().hidden_fields().await.map_err(|error| Reason::new("CannotCheckCRDs", error))?
            }
            None => Vec::new(),
        };
        let tracking = self.succeeding(&Tracking::default(), &revision);
        let safeguards = self.safeguards(&revision, &tracking, Gate::default(), CrdCheck::new(None, hidden));
        self.open(spec, name, revision, safeguards, tracking)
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
