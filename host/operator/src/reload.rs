//! The part of a reload that changes nothing: resolve, pull, compile, check and preview. It may be dropped at any point.

use std::time::{Duration, Instant};

use windlass_core::{
    crd::{
        controller_plugin::{Active, ActiveController, Candidate, Spec, WebhookStatus},
        rollout::{Comparison, revision_name},
        rollout_status::{Recorded, RolloutStatus},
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
    first_wave::first_wave,
    instance::{Instance, Prepared},
    overlap,
    preview::{Baseline, Differences, preview},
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

/// What is to become of the rollout that is under way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Course {
    Forward,
    /// `spec.rollout.undo` names its revision.
    Undo,
    /// The spec asks for the last good revision again.
    Revert,
    /// The spec asks for a revision that starts from the last good one, once that has every parent back.
    Replace,
}

pub(crate) enum Decision {
    Keep(Wanted),
    Steer(Course),
    /// The status has to say this before the revision can be checked any further.
    Announce(Box<WebhookStatus>),
    Accepted(Box<Accepted>),
}

pub(crate) struct Accepted {
    /// None if only the spec is to be recorded, since the revision runs already.
    pub prepared: Option<Prepared>,
    pub target: Recorded,
    /// With its first wave, unless it is to have every parent at once.
    pub rollout: Option<RolloutStatus>,
    /// What the preview showed.
    pub note: String,
}

impl Accepted {
    fn known(prepared: Option<Prepared>, target: Recorded) -> Decision {
        Decision::Accepted(Self { prepared, target, rollout: None, note: String::new() }.into())
    }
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
            // A rollout comes here at every tick. That takes no request, since the digest is remembered.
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
            Wanted::Held { .. }
                | Wanted::Unusable(Reason { name: "InvalidPlugin" | "NoCanary" | "CpuLimit" | "MemoryLimit", .. })
        );
        let rest = if costly { started.elapsed() * 10 } else { Duration::ZERO };
        self.failures = if matches!(wanted, Wanted::Unusable(_)) { self.failures + 1 } else { 0 };
        self.last =
            Some((generation, wanted.clone(), Instant::now() + poll.map_or(wait, |poll| poll.min(wait)).max(rest)));
        Decision::Keep(wanted)
    }

    async fn evaluate(&mut self, situation: &Situation<'_>) -> Result<Decision, Reason> {
        let Situation { context, resource, .. } = *situation;
        let status = &resource.status;
        let spec = resource.spec.as_ref().map_err(|error| invalid(error.clone()))?;
        // An undo must not wait for a registry.
        if let Some(rollout) = status.rollout.as_ref().filter(|it| spec.undoes(&it.target.record.revision))
            && (situation.instance.is_some() || !rollout.returning)
        {
            return Ok(Decision::Steer(Course::Undo));
        }
        windlass_engine::check_policy(&spec.policy().map_err(invalid)?).map_err(|error| invalid(error.message))?;
        spec.staging().map_err(invalid)?;
        context.identity(resource.name(), spec)?;
        let active = status.active.as_ref().map(|active| &active.revision);
        let undone = match self.resolve(context, resource, spec).await {
            Ok((digest, reference)) => match revision_name(&digest, &spec.settings) {
                name if spec.undoes(&name) => name,
                _ => return self.consider(situation, spec, digest, reference).await,
            },
            Err(reason) => active.filter(|name| spec.undoes(name)).ok_or(reason)?.clone(),
        };
        match (active, &status.previous) {
            (Some(active), Some(previous)) if *active == undone => self.go_back(situation, spec, previous).await,
            (Some(active), _) if *active != undone && status.rollout.is_some() && situation.instance.is_some() => {
                Ok(Decision::Steer(Course::Revert))
            }
            (Some(active), _) if *active != undone => {
                let message = format!(
                    "the spec asks for revision {undone}, which spec.rollout.undo names, so revision {active} runs. \
                     Change the image or the settings, or remove that field to try it again"
                );
                Ok(Decision::Keep(Wanted::Behind(Reason::new("Undone", message))))
            }
            _ => {
                let message = format!("no revision ran before {undone}; remove spec.rollout.undo");
                Err(Reason::new("NothingToUndo", message))
            }
        }
    }

    /// Treats the revision before the running one as the wanted one.
    async fn go_back(
        &mut self,
        situation: &Situation<'_>,
        spec: &Spec,
        previous: &Recorded,
    ) -> Result<Decision, Reason> {
        let Situation { context, resource, .. } = *situation;
        let Recorded { digest, record } = previous;
        let spec = Spec {
            image: pinned(&record.spec.image, digest),
            settings: record.spec.settings.clone(),
            plain_http: record.spec.plain_http,
            ..spec.clone()
        };
        let verified = resource.status.incoming().filter(|it| it.digest == *digest).map_or(record, |it| &it.record);
        if !spec.trusts_all_of(&verified.spec) {
            context.resolve(&spec).await?;
        }
        if self.compiled.as_ref().is_none_or(|(compiled, _)| compiled != digest) {
            self.compiled = Some((digest.clone(), context.recall(digest, &record.spec, resource).await?));
        }
        self.consider(situation, &spec, digest.clone(), record.reference.clone()).await
    }

    async fn consider(
        &mut self,
        situation: &Situation<'_>,
        spec: &Spec,
        digest: String,
        reference: String,
    ) -> Result<Decision, Reason> {
        let Situation { context, resource, all, .. } = *situation;
        let running = situation.instance.map(Instance::runtime);
        let staging = spec.staging().map_err(invalid)?;
        let api = context.identity(resource.name(), spec)?;
        let name = revision_name(&digest, &spec.settings);
        let last_good = resource.status.last_good();
        let is_last_good = last_good.is_some_and(|(_, active)| active.revision == name);
        let is_incoming = resource.status.incoming().is_some_and(|target| target.record.revision == name);
        if is_incoming && (running.is_some() || staging.is_enabled) {
            return Ok(Decision::Steer(Course::Forward));
        }
        // If the last good revision does not load, no parent can go back to it.
        let must_return =
            !is_incoming && resource.status.rollout.as_ref().is_some_and(|it| running.is_some() || !it.returning);
        if is_last_good && must_return {
            return Ok(Decision::Steer(Course::Revert));
        }
        if is_last_good && running.is_some() && last_good.is_some_and(|(_, active)| active.spec == *spec) {
            return Ok(Decision::Keep(Wanted::Active));
        }
        if staging.is_paused && last_good.is_some() && !is_last_good {
            let message = format!(
                "revision {name} waits, since spec.rollout.paused is true; `windlass rollout resume` starts it"
            );
            return Ok(Decision::Keep(Wanted::Behind(Reason::new("Paused", message))));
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
        if record.resident && !spec.parent_selector().map_err(invalid)?.is_empty() {
            let message = "spec.selector cannot confine a Go operator, which would take the other objects for deleted; \
                remove it, and use spec.namespaces or the operator's own flags";
            return Err(invalid(message.into()));
        }
        overlap::check(resource, &record, all)?;
        let has_returned = resource.status.rollout.as_ref().is_some_and(|it| it.returning && it.updated == 0);
        if must_return && !has_returned {
            return Ok(Decision::Steer(Course::Replace));
        }
        let target = Recorded { digest, record };
        if is_last_good && running.is_some() {
            return Ok(Accepted::known(None, target));
        }
        if is_last_good {
            let prepared = situation.restore(spec, &name, revision)?;
            check_kinds(&prepared.runtime).await?;
            return Ok(Accepted::known(Some(prepared), target));
        }
        webhooks::check_conversions(context, resource, manifest).await?;
        let candidate = Candidate { digest: target.digest.clone(), spec: spec.clone() };
        if manifest.has_webhooks() && resource.candidate() != Some(&candidate) {
            return Ok(match self.announce(situation, candidate, revision).await? {
                Decision::Keep(held) => Decision::Keep(held.about(target)),
                announcement => announcement,
            });
        }
        check_rights(&api, &revision, &spec.namespaces).await?;
        webhooks::check_reachable(context, resource, manifest, spec).await?;
        let mut prepared = situation.prepare_new(spec, &name, revision).await?;
        check_kinds(&prepared.runtime).await?;
        let (note, differences) = match self.review(situation, spec, &mut prepared).await? {
            Ok(reviewed) => reviewed,
            Err(held) => return Ok(Decision::Keep(held.about(target))),
        };
        let rollout = first_wave(situation, &staging, &target, differences).await?;
        Ok(Decision::Accepted(Accepted { prepared: Some(prepared), target, rollout, note }.into()))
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
    ) -> Result<Result<(String, Differences), Wanted>, Reason> {
        let name = &prepared.revision;
        let rollout = situation.resource.status.rollout.as_ref();
        let baseline = Baseline {
            returned: &rollout.map(|rollout| rollout.moved.to_set()).unwrap_or_default(),
            running: situation.instance.map(Instance::runtime),
            former: situation.instance.and_then(Instance::former_runtime),
            tracking: situation.tracking.as_ref(),
            is_first: situation.resource.status.last_good().is_none(),
        };
        let (mut comparison, differences) =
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
        let Some(objection) = objection else { return Ok(Ok((format!("; {shown}"), differences))) };
        let change = Change::new(situation.resource, name, prepared.tracking.approvals);
        if self.approvals.cover(spec, &change, &comparison) {
            prepared.tracking.approvals += 1;
            return Ok(Ok((format!(", as approved; {shown}"), differences)));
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
        let mut recorded = resource.status.newest().into_iter().chain(resource.status.last_good());
        if let Some((digest, active)) = recorded.find(|(_, active)| poll.is_none() && same_origin(&active.spec, spec)) {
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

fn invalid(message: String) -> Reason {
    Reason::new("InvalidSpec", message)
}

fn pinned(image: &str, digest: &str) -> String {
    format!("{}@{digest}", image.split_once('@').map_or(image, |(name, _)| name))
}
