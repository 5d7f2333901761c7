//! The part of a reload that changes nothing: resolve, pull, compile, check and preview. It may be dropped at any point.

use std::time::{Duration, Instant};

use windlass_core::{
    crd::{
        controller_plugin::{Active, ActiveController, Candidate, Spec, WebhookStatus},
        rollout::{Comparison, revision_name},
    },
    rate_limit,
};
use windlass_engine::Revision;
use windlass_registry::Resolved;
use windlass_resident::rehearsal;
use windlass_sandbox::Plugin;

use crate::{
    approval::{Approvals, Change},
    checks::{check_kinds, check_rights, with_settings},
    context::Context,
    instance::{Instance, Prepared},
    overlap,
    preview::{Baseline, preview},
    reason::Reason,
    resource::Resource,
    situation::Situation,
    source::same_origin,
    status::Wanted,
    webhooks,
};

const LONGEST_RETRY: Duration = Duration::from_secs(20);
/// The parents may have changed so that a held revision is harmless after all.
const PREVIEW_AGAIN: Duration = Duration::from_secs(60);

pub(crate) enum Decision {
    Keep(Wanted),
    /// The status has to say this before the revision can be checked any further.
    Announce(Box<WebhookStatus>),
    Accepted(Box<Accepted>),
}

pub(crate) struct Accepted {
    /// None if only the spec is to be recorded, since the revision runs already.
    pub prepared: Option<Prepared>,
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
    /// The last decision that did not lead to a swap, with the generation that it was for and the time when it expires.
    last: Option<(Option<i64>, Wanted, Instant)>,
    failures: u32,
    approvals: Approvals,
    /// The revision that was last held under this spec, and for how many parents its preview was inconclusive. An outage
    /// that hides what it would do must not lift the hold.
    held: Option<(String, i64)>,
}

impl Reloader {
    /// When there is something to ask again.
    pub fn due(&self) -> Option<Instant> {
        self.last.as_ref().map(|(_, _, until)| *until)
    }

    pub fn forget_decision(&mut self) {
        self.last = None;
    }

    /// Gives up on the wanted revision for a while.
    pub fn put_off(&mut self, resource: &Resource, reason: Reason) -> Wanted {
        let last = (resource.object.generation, Wanted::Unusable(reason), Instant::now() + LONGEST_RETRY);
        self.last.insert(last).1.clone()
    }

    pub async fn decide(&mut self, situation: &Situation<'_>) -> Decision {
        let resource = situation.resource;
        let generation = resource.object.generation;
        match &self.last {
            Some((decided, wanted, until)) if *decided == generation && Instant::now() < *until => {
                return Decision::Keep(wanted.clone());
            }
            Some((decided, ..)) if *decided != generation => {
                self.failures = 0;
                self.held = None;
            }
            _ => {}
        }
        let started = Instant::now();
        let wanted = match self.evaluate(situation).await {
            Ok(Decision::Keep(wanted)) => wanted,
            Ok(accepted) => {
                self.last = None;
                self.failures = 0;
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
        // However short the interval, previews, failing compilations and programs that exhaust a limit take no more
        // than a tenth of the time.
        let costly = matches!(
            wanted,
            Wanted::Held { .. } | Wanted::Unusable(Reason { name: "InvalidPlugin" | "CpuLimit" | "MemoryLimit", .. })
        );
        let rest = if costly { started.elapsed() * 10 } else { Duration::ZERO };
        self.failures = if matches!(wanted, Wanted::Unusable(_)) { self.failures + 1 } else { 0 };
        self.last =
            Some((generation, wanted.clone(), Instant::now() + poll.map_or(wait, |poll| poll.min(wait)).max(rest)));
        Decision::Keep(wanted)
    }

    async fn evaluate(&mut self, situation: &Situation<'_>) -> Result<Decision, Reason> {
        let Situation { context, resource, all, .. } = *situation;
        let running = situation.instance.map(Instance::runtime);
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

        let plugin = match running {
            Some(running) if resource.status.active_digest.as_ref() == Some(&digest) => running.revision.plugin.clone(),
            _ => self.compile(context, spec, &digest).await?,
        };
        let revision = with_settings(plugin, &spec.settings)?;
        let manifest = revision.manifest();
        let record = Active {
            revision: name.clone(),
            reference,
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            controllers: ActiveController::all_of(manifest),
            resident: manifest.resident.is_some(),
            spec: spec.clone(),
        };
        if record.resident && !policy.selector.is_empty() {
            let message = "spec.selector cannot confine a Go operator, which would take the other objects for deleted; \
                remove it, and use spec.namespaces or the operator's own flags";
            return Err(invalid(message.into()));
        }
        overlap::check(resource, &record, all)?;
        if is_last_good && running.is_some() {
            return Ok(Decision::Accepted(Accepted { prepared: None, digest, record, note: String::new() }.into()));
        }
        if is_last_good {
            let prepared = situation.restore(spec, &name, revision)?;
            check_kinds(&prepared.runtime).await?;
            return Ok(Decision::Accepted(
                Accepted { prepared: Some(prepared), digest, record, note: String::new() }.into(),
            ));
        }
        webhooks::check_conversions(context, resource, manifest).await?;
        let candidate = Candidate { digest: digest.clone(), spec: spec.clone() };
        if manifest.has_webhooks() && resource.candidate() != Some(&candidate) {
            return self.announce(situation, candidate, revision).await;
        }
        check_rights(&api, &revision, &spec.namespaces).await?;
        webhooks::check_reachable(context, resource, manifest, spec).await?;
        let mut prepared = situation.prepare_new(spec, &name, revision).await?;
        check_kinds(&prepared.runtime).await?;
        Ok(match self.review(situation, spec, &mut prepared).await? {
            Ok(note) => Decision::Accepted(Accepted { prepared: Some(prepared), digest, record, note }.into()),
            Err(held) => Decision::Keep(held),
        })
    }

    /// A candidate converts real writes before its preview, so one that would lose fields is held before that.
    async fn announce(
        &mut self,
        situation: &Situation<'_>,
        candidate: Candidate,
        revision: Revision,
    ) -> Result<Decision, Reason> {
        let Situation { context, resource, .. } = *situation;
        let Candidate { digest, spec } = &candidate;
        let mut status = resource.status.webhooks.clone().unwrap_or_default();
        status.declared = status.declared.with(revision.manifest());
        if resource.candidate().is_none_or(|announced| announced.digest != *digest) {
            let api = context.identity(resource.name(), spec)?;
            let (hooks, _) = context.hooks(resource, &api, revision, spec)?;
            let mut comparison = Comparison::default();
            let previewed = webhooks::preview_new_conversions(situation, &api, &hooks, &mut comparison).await;
            previewed.map_err(|error| Reason::new("CannotPreview", error))?;
            let name = revision_name(digest, &spec.settings);
            let change = Change::new(resource, &name, situation.tracking.as_ref().map_or(0, |it| it.approvals));
            if let Some((reason, why)) = comparison.harm().filter(|_| !self.approvals.cover(spec, &change, &comparison))
            {
                let objection = (
                    reason,
                    format!(
                        "{why}, so it converts nothing. If its CRD is applied, writes fail until you approve, or take the \
                     new version out of the CRD's status.storedVersions and apply the earlier CRD"
                    ),
                );
                return Ok(Decision::Keep(self.approvals.ask(
                    change,
                    comparison,
                    &format!("revision {name} is"),
                    objection,
                )));
            }
        }
        Ok(Decision::Announce(WebhookStatus { candidate: Some(candidate), ..status }.into()))
    }

    /// Previews a new revision. Returns a note on why it may run, or else the hold.
    async fn review(
        &mut self,
        situation: &Situation<'_>,
        spec: &Spec,
        prepared: &mut Prepared,
    ) -> Result<Result<String, Wanted>, Reason> {
        let name = &prepared.revision;
        let baseline = Baseline {
            running: situation.instance.map(Instance::runtime),
            former: situation.instance.and_then(Instance::former_runtime),
            tracking: situation.tracking.as_ref(),
            is_first: situation.resource.status.last_good().is_none(),
        };
        let mut comparison =
            preview(baseline, &prepared.runtime).await.map_err(|error| Reason::new("CannotPreview", error))?;
        if let Some(pending) = situation.launch(&prepared.runtime) {
            let running = baseline.running.and_then(|running| situation.launch(running));
            rehearsal::compare(running.as_ref(), &pending, baseline.is_first, &mut comparison).await?;
        }
        prepared.runtime.record_scope();
        let hooks = webhooks::preview(situation, &prepared.runtime, &mut comparison);
        hooks.await.map_err(|error| Reason::new("CannotPreview", error))?;

        let mut objection = comparison.harm().or(comparison.excess_loss(spec.max_deletions()));
        if !baseline.is_first {
            objection = objection.or(comparison.regression(spec.rollout.as_ref().and_then(|it| it.max_updates)));
        }
        let inconclusive = comparison.preview.inconclusive.count;
        if objection.is_some() {
            self.held = Some((name.clone(), inconclusive));
        } else if self.held.as_ref().is_some_and(|(held, before)| held == name && inconclusive > *before) {
            objection = Some(("Inconclusive", "it was held before, and the preview now sees fewer parents".into()));
        }
        let shown = format!(
            "its preview on {} parents said that it would {}",
            comparison.preview.parents,
            comparison.preview.summary()
        );
        let Some(objection) = objection else { return Ok(Ok(format!("; {shown}"))) };
        let change = Change::new(situation.resource, name, prepared.tracking.approvals);
        if self.approvals.cover(spec, &change, &comparison) {
            prepared.tracking.approvals += 1;
            return Ok(Ok(format!(", as approved; {shown}")));
        }
        Ok(Err(self.approvals.ask(change, comparison, &format!("revision {name} is"), objection)))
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
