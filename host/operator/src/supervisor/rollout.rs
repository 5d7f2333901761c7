//! Takes a staged rollout from its first wave to its end, or back. Each step is in the status before a parent moves, and
//! `status.active` stays the old revision until the new one has proved itself.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use windlass_core::{
    abi::{error::Error, report::EventType},
    crd::{
        rollout_spec::Staging,
        rollout_status::{RolloutStatus, ShortHash},
        tracking::Tracking,
        waves::{Clock, Evidence, Health},
    },
    object::{Id, write::ApiError},
    text::some_of,
};
use windlass_engine::{PluginRuntime, Revision};

use super::{LOAD_RETRY, Supervisor};
use crate::{
    checks::with_settings,
    instance::{Instance, Prepared},
    preview::{left_behind_by, preview_again},
    reason::Reason,
    reload::{Accepted, Course},
    resource::Resources,
    situation::Situation,
    status::{State, Wanted},
};

/// How long returned parents get to lose the children that only the new revision knew.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Waves {
    /// The name of the new revision.
    name: String,
    /// Or why it does not load, and when that was found.
    target: Result<Revision, (Reason, Instant)>,
    /// When this process took up the rollout, or the return.
    pub since: Instant,
    evidence: Evidence,
}

impl Waves {
    fn new(name: &str, target: Result<Revision, (Reason, Instant)>) -> Self {
        Self { name: name.into(), target, since: Instant::now(), evidence: Evidence::default() }
    }
}

/// What to report, with the rollout as it is to be recorded. None if the status has been written already.
type Steered = Option<(Wanted, RolloutStatus)>;

fn progress(rollout: &RolloutStatus) -> String {
    let RolloutStatus { target, updated, parents, .. } = rollout;
    format!("revision {} has {updated} of the {parents} parents that it changes", target.record.revision)
}

fn describe(rollout: &RolloutStatus, staging: &Staging, ailing: Option<String>) -> Wanted {
    let progress = progress(rollout);
    match (&rollout.stop, ailing) {
        (Some(stop), _) => {
            let remedy = "Run `windlass rollout undo` or `windlass rollout resume`, or set a corrected revision";
            Wanted::Stopped(Reason::new("RolloutStopped", format!("{progress}, and {}. {remedy}", stop.message)))
        }
        _ if staging.is_paused => {
            Wanted::Behind(Reason::new("Paused", format!("{progress}, and spec.rollout.paused is true")))
        }
        (None, ailing) => {
            let waits = ailing.map(|why| format!(", and waits for {why}")).unwrap_or_default();
            Wanted::Behind(Reason::new("RollingOut", format!("in wave {}, {progress}{waits}", rollout.wave)))
        }
    }
}

pub(super) fn holds_parents(runtime: &PluginRuntime) -> bool {
    runtime.safeguards().is_some_and(|safeguards| !safeguards.gate.held().is_empty())
}

fn returning(rollout: &RolloutStatus) -> Wanted {
    let message =
        format!("the parents of revision {} are going back to the last good one", rollout.target.record.revision);
    Wanted::Behind(Reason::new("Returning", message))
}

impl Supervisor {
    fn situation<'a>(&'a self, all: &'a Resources) -> Situation<'a> {
        let Self { context, resource, roles, .. } = self;
        Situation { context, resource, all, instance: self.instance.as_ref(), roles, tracking: self.tracking() }
    }

    /// The revision of the rollout in the status, if there is one and it loads. The outer none means to give up the step.
    pub(super) async fn load_target(&mut self, stop: &CancellationToken) -> Option<Option<Revision>> {
        let resource = self.resource.clone();
        let Some(target) = resource.status.rollout.as_ref().map(|rollout| &rollout.target) else {
            self.waves = None;
            return Some(None);
        };
        let is_due = |waves: &mut Waves| waves.target.as_ref().is_err_and(|(_, at)| at.elapsed() >= LOAD_RETRY);
        self.waves.take_if(|waves| waves.name != target.record.revision || is_due(waves));
        if self.waves.is_none() {
            let recall = self.context.recall(&target.digest, &target.record.spec, &resource);
            let plugin = self.unless_outdated(stop, Box::pin(recall)).await?;
            let revision = plugin.and_then(|plugin| with_settings(plugin, &target.record.spec.settings));
            self.waves = Some(Waves::new(&target.record.revision, revision.map_err(|why| (why, Instant::now()))));
        }
        Some(self.waves.as_ref()?.target.as_ref().ok().cloned())
    }

    pub(super) fn target_error(&self) -> Option<Reason> {
        let target = self.resource.status.incoming()?;
        let (Reason { name, message }, _) = self.waves.as_ref()?.target.as_ref().err()?;
        let revision = &target.record.revision;
        let message =
            format!("revision {revision} cannot be started, so the parents that it has get no pass: {message}");
        Some(Reason::new(name, message))
    }

    pub(super) fn with_tracking(&self, rollout: RolloutStatus) -> RolloutStatus {
        let tracking = self.instance.as_ref().and_then(Instance::incoming_tracking);
        RolloutStatus { tracking: tracking.unwrap_or(rollout.tracking), ..rollout }
    }

    /// Moves the parents that the status has given to the new revision.
    pub(super) async fn follow_waves(&self) {
        let Some((instance, rollout)) = self.instance.as_ref().zip(self.resource.status.rollout.as_ref()) else {
            return;
        };
        if instance.move_parents(rollout.moved.to_set()) {
            self.announce_wave(rollout, "").await;
        }
    }

    async fn announce_wave(&self, rollout: &RolloutStatus, note: &str) {
        let revision = &rollout.target.record.revision;
        tracing::info!(revision, wave = rollout.wave, updated = rollout.updated, of = rollout.parents, "wave started");
        let note = format!("in wave {}, {}{note}", rollout.wave, progress(rollout));
        self.context.record(&self.resource.object, EventType::Normal, "WaveStarted", note).await;
    }

    pub(super) async fn begin_rollout(
        &mut self,
        incoming: Prepared,
        mut rollout: RolloutStatus,
        note: String,
        all: &Resources,
    ) -> Result<Wanted, ApiError> {
        rollout.tracking = Tracking::default().for_revision(&incoming.tracking());
        let wanted = describe(&rollout, &Staging::default(), None);
        // The approval that let it through, if any, is used up.
        let tracking = self.tracking().map(|it| Tracking { approvals: incoming.tracking.approvals, ..it });
        let state = State { rollout: Some(rollout.clone()), tracking: tracking.clone(), ..self.state(wanted.clone()) };
        self.set_status(state).await?;
        if self.resource.status.rollout.is_none() {
            let message = "the ControllerPlugin CRD has no status.rollout; apply the one that came with this host";
            return Ok(self.reloader.put_off(&self.resource, Reason::new("CRDUnusable", message)));
        }
        self.waves = Some(Waves::new(&incoming.revision, Ok(incoming.runtime.revision.clone())));
        let staged = Situation { tracking, ..self.situation(all) }.begin(incoming, &rollout);
        if let Some((instance, staged)) = self.instance.as_mut().zip(staged) {
            instance.swap(staged).await;
        }
        self.announce_wave(&rollout, &note).await;
        Ok(wanted)
    }

    pub(super) async fn steer(
        &mut self,
        course: Course,
        all: &Resources,
        stop: &CancellationToken,
    ) -> Result<Steered, ApiError> {
        let Some(mut rollout) = self.resource.status.rollout.clone() else { return Ok(None) };
        if course != Course::Forward && !rollout.returning {
            return self.begin_return(rollout, course).await.map(|()| None);
        }
        let unable = match &self.instance {
            Some(instance) => self.health(instance).err(),
            None => self.load_error.as_ref().map(|(reason, _)| reason.clone()),
        };
        if unable.is_some() && course == Course::Replace {
            // No parent can come back, and the wanted revision may be the remedy.
            return Ok(Some((returning(&rollout), RolloutStatus { updated: 0, ..rollout })));
        }
        if let Some(mut reason) = unable.filter(|_| self.instance.is_none() || rollout.returning) {
            if !rollout.returning {
                reason.message += ". To give the new revision every parent, set spec.rollout.strategy to AllAtOnce";
            }
            return Ok(Some((Wanted::Unusable(reason), rollout)));
        }
        if let Some(reason) = self.target_error() {
            return Ok(Some((Wanted::Unusable(reason), rollout)));
        }
        let Some((instance, mut waves)) = self.instance.as_ref().zip(self.waves.take()) else { return Ok(None) };
        let staging = self.resource.spec.as_ref().ok().and_then(|spec| spec.staging().ok()).unwrap_or_default();
        let step = async {
            match rollout.returning {
                true => follow_return(instance, &mut rollout, course, &waves).await,
                false => advance(instance, &mut rollout, &staging, &mut waves).await,
            }
        };
        let step = self.unless_outdated(stop, step).await;
        self.waves = Some(waves);
        match step {
            None => Ok(None),
            Some(Err(error)) => Ok(Some((Wanted::Unusable(Reason::new("CannotPreview", error)), rollout))),
            Some(Ok(Step::Report(wanted))) => Ok(Some((wanted, rollout))),
            Some(Ok(Step::Finish)) => self.finish_rollout(rollout, all).await.map(|()| None),
            Some(Ok(Step::Returned { left })) => {
                self.set_status(State { rollout: None, ..self.state(returning(&rollout)) }).await?;
                self.report_left_behind(&rollout, &left).await;
                Ok(None)
            }
        }
    }

    async fn finish_rollout(&mut self, rollout: RolloutStatus, all: &Resources) -> Result<(), ApiError> {
        let Some(prepared) = self.situation(all).promote() else { return Ok(()) };
        let note = format!(", after {} waves", rollout.wave);
        self.activate(Accepted { prepared: Some(prepared), target: rollout.target, rollout: None, note }, all).await?;
        Ok(())
    }

    /// Only an undo says that what the new revision has created may go. Otherwise a parent that would lose something by
    /// going back is held.
    async fn begin_return(&mut self, rollout: RolloutStatus, course: Course) -> Result<(), ApiError> {
        let runtime = self.instance.as_ref().map(Instance::runtime);
        if course != Course::Undo {
            let moved = rollout.moved.to_set();
            for informers in runtime.iter().flat_map(|runtime| &runtime.controllers) {
                let controller = informers.spec.controller();
                for parent in informers.all_parents() {
                    let has_moved = moved.contains(&ShortHash::of_parent(&Id::new(&controller.parent, &parent.key)));
                    if has_moved || !controller.has_parent() {
                        informers.mark_unpreviewed(&parent.key);
                    }
                }
            }
        }
        let mut left = Vec::new();
        if let Some((runtime, incoming)) = runtime.zip(self.instance.as_ref().and_then(Instance::incoming)) {
            left = left_behind_by(incoming, &runtime.cleaning_up_after(Some(incoming.revision.clone()))).await;
        }
        let mut tracking = self.tracking().unwrap_or_default();
        if course != Course::Undo && runtime.is_none() {
            tracking.previewed = None;
        }
        if let Some(active) = &self.resource.status.active {
            tracking.abandon(&rollout.target.record.plugin, &rollout.target.record.controllers, &active.controllers);
        }
        let rollout = RolloutStatus {
            target: rollout.target,
            returning: true,
            wave: rollout.wave,
            parents: rollout.parents,
            updated: rollout.updated,
            moved: rollout.moved,
            excused: rollout.excused,
            ..RolloutStatus::default()
        };
        let state = self.state(returning(&rollout));
        self.set_status(State { rollout: Some(rollout.clone()), tracking: Some(tracking), ..state }).await?;
        self.stopped_tracking = None;
        let note = format!("{}, which now go back to the last good revision", progress(&rollout));
        self.context.record(&self.resource.object, EventType::Normal, "Returning", note).await;
        self.report_left_behind(&rollout, &left).await;
        Ok(())
    }

    async fn report_left_behind(&self, rollout: &RolloutStatus, left: &[String]) {
        if !left.is_empty() {
            let revision = &rollout.target.record.revision;
            let note = format!(
                "the last good revision cannot take over from {revision}: {}. See to that by hand",
                some_of(left, 10)
            );
            tracing::warn!(revision, objects = left.join("; "), "left behind");
            self.context.record(&self.resource.object, EventType::Warning, "LeftBehind", note).await;
        }
    }
}

enum Step {
    Report(Wanted),
    Finish,
    Returned { left: Vec<String> },
}

async fn advance(
    instance: &Instance,
    rollout: &mut RolloutStatus,
    staging: &Staging,
    waves: &mut Waves,
) -> Result<Step, Error> {
    let running = instance.runtime();
    let Some(incoming) = instance.incoming() else { return Ok(Step::Report(describe(rollout, staging, None))) };
    let moved = rollout.moved.to_set();
    let accepted = rollout.accepted_losses.to_set();
    if staging.is_enabled || staging.is_paused {
        let survey = running.survey(None, |hash| moved.contains(&hash)).await?;
        let clock = Clock { now: Timestamp::now(), running_for: waves.since.elapsed() };
        waves.evidence.add(&survey, clock.now);
        let ailing = rollout.ailing(&survey, &waves.evidence).into_iter().next().map(|(_, why)| why);
        // The time that a person takes to approve is not the revision's fault.
        let is_held = holds_parents(incoming);
        if !rollout.judge(
            &Staging { is_paused: staging.is_paused || is_held, ..staging.clone() },
            &survey,
            &waves.evidence,
            clock,
        ) {
            return Ok(Step::Report(describe(rollout, staging, ailing)));
        }
        let waiting = rollout.waiting.to_set();
        let is_staged = |hash| moved.contains(&hash) || waiting.contains(&hash);
        let survey = running.survey(None, is_staged).await?;
        let wave = rollout.next_wave(staging, &survey);
        if !wave.is_empty() {
            let moving = HashSet::<_>::from_iter(wave.iter().copied());
            preview_again(running, incoming, &accepted, |hash| moving.contains(&hash)).await?;
            rollout.begin_wave(&wave, &survey, Timestamp::now());
            waves.evidence = Evidence::default();
            return Ok(Step::Report(describe(rollout, staging, None)));
        }
    }
    preview_again(running, incoming, &accepted, |hash| !moved.contains(&hash)).await?;
    Ok(Step::Finish)
}

async fn follow_return(
    instance: &Instance,
    rollout: &mut RolloutStatus,
    course: Course,
    waves: &Waves,
) -> Result<Step, Error> {
    let running = instance.runtime();
    let moved = rollout.moved.to_set();
    let survey = running.survey(None, |hash| moved.contains(&hash)).await?;
    rollout.updated = survey.values().filter(|seen| seen.health == Health::Unserved).count() as i64;
    // The next revision takes the record over, since the parents that are held here are its to serve first.
    if rollout.updated > 0 || course == Course::Replace {
        return Ok(Step::Report(returning(rollout)));
    }
    let mut left = match running.next() {
        Some(cleaning_up) => left_behind_by(cleaning_up, running).await,
        None => Vec::new(),
    };
    let awaits_approval = holds_parents(running);
    let is_cleaning_up = !left.is_empty() && (awaits_approval || waves.since.elapsed() < CLEAN_UP_PATIENCE);
    if waves.target.is_err() {
        left.push("any child of a kind that only that revision knows, since it does not load".into());
    }
    Ok(if is_cleaning_up { Step::Report(returning(rollout)) } else { Step::Returned { left } })
}
