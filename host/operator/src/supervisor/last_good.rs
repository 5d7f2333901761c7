//! Starts what the status records, after a restart or when the identity, the policy or the rollout has changed.

use std::time::Instant;

use tokio_util::sync::CancellationToken;
use windlass_core::{
    crd::controller_plugin::{self, Active, Spec},
    object::write::ApiError,
};

use super::{LOAD_RETRY, Supervisor};
use crate::{
    checks::with_settings,
    instance::{Instance, Prepared},
    reason::Reason,
    resource::Resources,
    situation::Situation,
};

impl Supervisor {
    /// A standby's watch may have missed the last leader's reload, and the revision before it would undo its writes.
    pub(super) async fn is_current(&mut self) -> Result<bool, ApiError> {
        let seen = self.resource.object.clone();
        let live = self.context.host.api.get(&controller_plugin::kind(), &seen.key).await?;
        let Some(live) = live.filter(|live| live.object.uid_hash == seen.uid_hash) else { return Ok(false) };
        self.resource = self.context.observe(live.object);
        Ok(self.resource.object.version == seen.version)
    }

    /// The recorded revision and rollout, unless they run already with the identity and the policy that the spec asks for.
    pub(super) async fn prepare_last_good(&mut self, all: &Resources, stop: &CancellationToken) -> Option<Prepared> {
        let target = self.load_target(stop).await?;
        let Self { context, resource, .. } = &*self;
        let (digest, active) = resource.status.last_good()?;
        let rollout = resource.status.rollout.as_ref();
        let usable = |spec: &&Spec| context.identity(resource.name(), spec).is_ok();
        let spec = resource.effective_spec().filter(usable).unwrap_or(&active.spec);
        let revision = match &self.instance {
            Some(instance) if instance.revision == active.revision => {
                let runtime = instance.runtime();
                let identity = context.identity(resource.name(), spec);
                let same_identity = identity.is_ok_and(|api| api.impersonated() == runtime.api.impersonated());
                let staged = instance.stage.as_ref().map(|it| (&it.target, it.is_returning, it.has_loaded));
                let recorded = rollout.map(|it| (&it.target.record.revision, it.returning, target.is_some()));
                if same_identity && staged == recorded && spec.policy().is_ok_and(|policy| policy == *runtime.policy) {
                    return None;
                }
                Ok(runtime.revision.clone())
            }
            _ if self.load_error.as_ref().is_some_and(|(_, at)| at.elapsed() < LOAD_RETRY) => return None,
            _ => {
                let plugin = self.unless_outdated(stop, context.recall(digest, &active.spec, resource)).await?;
                plugin.and_then(|plugin| with_settings(plugin, &active.spec.settings))
            }
        };
        // The status is ahead of the instance when parents begin to return, or if the answer to the write that recorded
        // a revision was lost.
        let is_behind = self.instance.as_ref().is_some_and(|instance| {
            let is_returning = instance.stage.as_ref().is_some_and(|stage| stage.is_returning);
            instance.revision != active.revision || (rollout.is_some_and(|it| it.returning) && !is_returning)
        });
        let instance = self.instance.as_ref().filter(|_| !is_behind);
        let tracking = if is_behind { resource.tracking() } else { self.tracking() };
        let situation = Situation { context, resource, all, instance, roles: &self.roles, tracking };
        let prepared = revision.and_then(|revision| situation.restore(spec, &active.revision, revision));
        match prepared.and_then(|it| match rollout {
            Some(rollout) => situation.stage(it, spec, rollout, target),
            None => Ok(it),
        }) {
            Ok(prepared) => Some(prepared),
            Err(Reason { name, message }) => {
                let reason = Reason::new(name, format!("the last good revision cannot be started: {message}"));
                self.load_error = Some((reason, Instant::now()));
                None
            }
        }
    }

    pub(super) async fn run_revision(&mut self, prepared: Prepared, digest: &str, record: &Active) {
        match &mut self.instance {
            Some(instance) => instance.swap(prepared).await,
            None => self.instance = Some(Instance::start(prepared).await),
        }
        if let Some(waves) = &mut self.waves {
            waves.since = Instant::now();
        }
        self.load_error = None;
        self.rights = None;
        tracing::info!(version = record.version, digest, revision = record.revision, "plugin running");
    }
}
