//! The part of a reload that changes nothing: resolve, pull, compile, check and preview. It may be dropped at any point.

use std::time::{Duration, Instant};

use windlass_core::{
    crd::{
        controller_plugin::{Active, ActiveController, Spec},
        rollout::{approval, revision_name},
    },
    rate_limit,
};
use windlass_engine::PluginRuntime;
use windlass_registry::Resolved;
use windlass_sandbox::Plugin;

use crate::{
    checks::{check_kinds, check_rights, with_settings},
    context::Context,
    overlap,
    preview::preview,
    reason::Reason,
    resource::{Resource, Resources},
    source::same_origin,
    status::Wanted,
};

const LONGEST_RETRY: Duration = Duration::from_secs(20);
/// The parents may have changed so that a held revision is harmless after all.
const PREVIEW_AGAIN: Duration = Duration::from_secs(60);

pub(crate) enum Decision {
    Keep(Wanted),
    Accepted(Box<Accepted>),
}

pub(crate) struct Accepted {
    pub runtime: PluginRuntime,
    pub digest: String,
    pub record: Active,
    /// What the preview showed.
    pub note: String,
}

/// What is known of the wanted revision.
#[derive(Default)]
pub(crate) struct Reloader {
    resolved: Option<(Spec, Resolved, Instant)>,
    compiled: Option<(String, Plugin)>,
    /// The last answer that did not lead to a swap, for which generation, and until when it stands.
    last: Option<(Option<i64>, Wanted, Instant)>,
    failures: u32,
}

impl Reloader {
    /// When there is something to ask again.
    pub fn due(&self) -> Option<Instant> {
        self.last.as_ref().map(|(_, _, until)| *until)
    }

    pub fn forget_decision(&mut self) {
        self.last = None;
    }

    pub async fn decide(
        &mut self,
        context: &Context,
        resource: &Resource,
        running: Option<&PluginRuntime>,
        all: &Resources,
    ) -> Decision {
        let generation = resource.object.generation;
        match &self.last {
            Some((decided, wanted, until)) if *decided == generation && Instant::now() < *until => {
                return Decision::Keep(wanted.clone());
            }
            Some((decided, ..)) if *decided != generation => self.failures = 0,
            _ => {}
        }
        let started = Instant::now();
        let wanted = match self.evaluate(context, resource, running, all).await {
            Ok(Decision::Keep(wanted)) => wanted,
            Ok(accepted) => {
                (self.last, self.failures) = (None, 0);
                return accepted;
            }
            Err(reason) => Wanted::Unusable(reason),
        };
        let poll = resource.spec.as_ref().ok().and_then(|spec| spec.poll_interval().ok().flatten());
        let wait = match &wanted {
            Wanted::Unusable(_) => rate_limit::doubling(Duration::from_millis(500), self.failures, LONGEST_RETRY),
            Wanted::Held { .. } => PREVIEW_AGAIN,
            _ => Duration::from_secs(3600),
        };
        // However short the interval, previews and failing compilations take no more than a tenth of the time.
        let costly = matches!(wanted, Wanted::Held { .. } | Wanted::Unusable(Reason { name: "InvalidPlugin", .. }));
        let rest = if costly { started.elapsed() * 10 } else { Duration::ZERO };
        self.failures = if matches!(wanted, Wanted::Unusable(_)) { self.failures + 1 } else { 0 };
        self.last =
            Some((generation, wanted.clone(), Instant::now() + poll.map_or(wait, |poll| poll.min(wait)).max(rest)));
        Decision::Keep(wanted)
    }

    async fn evaluate(
        &mut self,
        context: &Context,
        resource: &Resource,
        running: Option<&PluginRuntime>,
        all: &Resources,
    ) -> Result<Decision, Reason> {
        let invalid = |message: String| Reason::new("InvalidSpec", message);
        let spec = resource.spec.as_ref().map_err(|error| invalid(error.clone()))?;
        let policy = spec.policy().map_err(invalid)?;
        windlass_engine::check_policy(&policy).map_err(|error| invalid(error.message))?;
        let api = context.identity(resource.name(), spec)?;
        let (digest, reference) = self.resolve(context, resource, spec).await?;
        let name = revision_name(&digest, &spec.settings);
        let last_good = resource.status.last_good();
        let is_last_good = last_good.is_some_and(|(_, active)| active.revision == name);
        if is_last_good && running.is_some() && last_good.is_some_and(|(_, active)| active.spec == *spec) {
            return Ok(Decision::Keep(Wanted::Active));
        }

        let plugin = match running.filter(|_| last_good.is_some_and(|(active, _)| active == digest)) {
            Some(running) => running.revision.plugin.clone(),
            None => self.compile(context, spec, &digest).await?,
        };
        let revision = with_settings(plugin, &spec.settings)?;
        let manifest = revision.manifest();
        let record = Active {
            revision: name.clone(),
            reference,
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            controllers: ActiveController::all_of(manifest),
            spec: spec.clone(),
        };
        overlap::check(resource, &record.plugin, &record.controllers, all)?;
        if let Some(runtime) = running.filter(|_| is_last_good).cloned() {
            return Ok(Decision::Accepted(Accepted { runtime, digest, record, note: String::new() }.into()));
        }
        if !is_last_good {
            check_rights(&api, &revision, &spec.namespaces).await?;
        }
        let runtime = context.deploy(resource.name(), spec, revision)?;
        check_kinds(&runtime).await?;

        let rollout = spec.rollout.clone().unwrap_or_default();
        let change = last_good.filter(|_| !is_last_good).map(|(_, active)| approval(&active.revision, &name));
        let note = match change {
            None => String::new(),
            Some(change) if rollout.approve.as_ref() == Some(&change) => ", as approved".into(),
            Some(change) => {
                let mut preview =
                    preview(running, &runtime).await.map_err(|error| Reason::new("CannotPreview", error))?;
                // An outage that hides what it would do is no reason to let it through.
                let earlier = resource
                    .status
                    .preview
                    .as_ref()
                    .filter(|_| resource.status.pending_revision.as_ref() == Some(&change));
                if let Some(earlier) = earlier.filter(|earlier| preview.inconclusive.count > earlier.inconclusive.count)
                {
                    preview = earlier.clone();
                }
                if let Some((reason, limit)) = preview.objection(&rollout) {
                    let message = format!(
                        "revision {name} is held ({limit}); to let it run, set spec.rollout.approve to {change}. It would {}",
                        preview.summary()
                    );
                    return Ok(Decision::Keep(Wanted::Held {
                        revision: change,
                        preview: preview.into(),
                        why: Reason::new(reason, message),
                    }));
                }
                format!("; its preview on {} parents reported that it would {}", preview.parents, preview.summary())
            }
        };
        Ok(Decision::Accepted(Accepted { runtime, digest, record, note }.into()))
    }

    /// The digest and the reference. Without `pollInterval` a tag keeps its digest, across restarts too.
    async fn resolve(
        &mut self,
        context: &Context,
        resource: &Resource,
        spec: &Spec,
    ) -> Result<(String, String), Reason> {
        let poll = spec.poll_interval().map_err(|error| Reason::new("InvalidSpec", error))?;
        if let Some((digest, active)) =
            resource.status.last_good().filter(|(_, active)| poll.is_none() && same_origin(&active.spec, spec))
        {
            return Ok((digest.into(), active.reference.clone()));
        }
        self.resolved
            .take_if(|(under, _, at)| !same_origin(under, spec) || poll.is_some_and(|poll| at.elapsed() >= poll));
        let resolved = match &self.resolved {
            Some((_, resolved, _)) => resolved,
            None => &self.resolved.insert((spec.clone(), context.resolve(spec).await?, Instant::now())).1,
        };
        Ok((resolved.digest.clone(), resolved.reference.clone()))
    }

    async fn compile(&mut self, context: &Context, spec: &Spec, digest: &str) -> Result<Plugin, Reason> {
        if let Some((_, plugin)) = self.compiled.as_ref().filter(|(compiled, _)| compiled == digest) {
            return Ok(plugin.clone());
        }
        let resolved = match self
            .resolved
            .clone()
            .filter(|(under, resolved, _)| resolved.digest == digest && same_origin(under, spec))
        {
            Some((_, resolved, _)) => resolved,
            None => context.resolve(&Spec { image: pinned(&spec.image, digest), ..spec.clone() }).await?,
        };
        // The remedy for a bad artifact is to push a good one, so its tag is asked about again.
        let plugin = context.pull(spec, &resolved).await.inspect_err(|_| self.resolved = None)?;
        Ok(self.compiled.insert((digest.into(), plugin)).1.clone())
    }
}

fn pinned(image: &str, digest: &str) -> String {
    format!("{}@{digest}", image.split_once('@').map_or(image, |(name, _)| name))
}
