//! Keeps one ControllerPlugin's last good revision running, and swaps in the wanted one when it has been accepted.
//!
//! A revision is recorded in the status before it runs. A crash in between therefore starts the accepted revision, and
//! never an older one that would undo its writes.

mod last_good;
mod report;
mod rollout;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use windlass_core::{
    abi::report::EventType,
    crd::{
        controller_plugin::{self, FINALIZER, WebhookStatus},
        rollout_status::{Recorded, RolloutStatus},
        tracking::Tracking,
    },
    object::{Object, write::ApiError},
    plugin::rbac::role_name,
    text::some_of,
};
use windlass_engine::{PluginRuntime, edit_finalizers, safeguards::roles::RoleGuard};

use self::rollout::{Waves, holds_parents};
use crate::{
    context::Context,
    instance::Instance,
    overlap,
    reason::Reason,
    reload::{Accepted, Decision, Reloader},
    resource::{Resource, Resources},
    situation::Situation,
    status::{State, Wanted},
    uninstall::{Progress, Uninstall},
    webhooks::{self, Storage},
};

/// How often the status is brought up to date. An unchanged status takes no request.
const TICK: Duration = Duration::from_secs(2);
const LOAD_RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Supervisor {
    context: Arc<Context>,
    resource: Arc<Resource>,
    updates: watch::Receiver<Resources>,
    /// The epoch of the caches when it started. After an etcd restore, a new supervisor starts from the restored status.
    epoch: u64,
    instance: Option<Instance>,
    /// As it was when the last instance stopped, which may be later than the status.
    stopped_tracking: Option<Tracking>,
    /// As the status last had it.
    published: Option<Tracking>,
    roles: Arc<RoleGuard>,
    hidden_fields: Vec<String>,
    /// Why the last good revision could not be started, and when.
    load_error: Option<(Reason, Instant)>,
    /// What the running revision's rights were found to be, and when.
    rights: Option<(Result<(), Reason>, Instant)>,
    reloader: Reloader,
    /// What is known of the rollout in the status, if it has one.
    waves: Option<Waves>,
    storage: Storage,
}

/// Resolves when work on `resource` has become pointless.
async fn outdated(mut updates: watch::Receiver<Resources>, context: &Context, resource: &Resource) {
    let ours = &resource.object;
    let epoch = context.host.caches().epoch();
    let is_current = |now: &Arc<Resource>| {
        let same = now.object.uid_hash == ours.uid_hash && context.host.caches().epoch() == epoch;
        same && (now.object.version < ours.version
            || (now.object.generation == ours.generation && context.is_in_shard(now)))
    };
    let overlaps = |all: &Resources| {
        resource.status.last_good().is_some_and(|(_, active)| overlap::check(resource, active, all).is_err())
    };
    _ = updates.wait_for(|all| !all.get(resource.name()).is_some_and(is_current) || overlaps(all)).await;
}

impl Supervisor {
    pub fn new(context: Arc<Context>, resource: Arc<Resource>, updates: watch::Receiver<Resources>) -> Self {
        let roles = Arc::new(RoleGuard::new(role_name(&context.namespace, resource.name())));
        Self {
            epoch: context.host.caches().epoch(),
            context,
            resource,
            updates,
            instance: None,
            stopped_tracking: None,
            published: None,
            roles,
            hidden_fields: Vec::new(),
            load_error: None,
            rights: None,
            reloader: Reloader::default(),
            waves: None,
            storage: Storage::default(),
        }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let mut uninstall = Uninstall::default();
        while !stop.is_cancelled() && self.context.host.caches().epoch() == self.epoch {
            let all = self.updates.borrow_and_update().clone();
            let ours = &self.resource.object;
            let Some(latest) = all.get(self.resource.name()).filter(|it| it.object.uid_hash == ours.uid_hash) else {
                break;
            };
            if latest.object.version > ours.version {
                self.resource = latest.clone();
            }
            if !self.context.is_in_shard(&self.resource) || self.resource.is_released() {
                break;
            }
            let result = if self.resource.object.terminating {
                Box::pin(self.uninstall(&mut uninstall, &all, &stop)).await
            } else {
                // Boxed, since it is large and a supervisor mostly sleeps.
                Box::pin(self.step(&all, &stop)).await
            };
            if let Some(error) = result.err().filter(|error| !error.is_stale()) {
                tracing::warn!(error = %error, "cannot update the ControllerPlugin; trying again");
            }
            let wake = self
                .reloader
                .due()
                .filter(|due| *due > Instant::now())
                .map_or(TICK, |due| TICK.min(due - Instant::now()));
            if let Some(Ok(Err(_closed))) =
                stop.run_until_cancelled(tokio::time::timeout(wake, self.updates.changed())).await
            {
                break;
            }
        }
        uninstall.stop().await;
        self.stop_running().await;
        self.context.host.set_plugin_state(self.resource.name(), None);
        self.context.host.set_rollout(self.resource.name(), None);
    }

    async fn stop_running(&mut self) -> Option<PluginRuntime> {
        self.storage = Storage::default();
        let instance = self.instance.take()?;
        self.stopped_tracking = Some(instance.tracking());
        let runtime = instance.stop().await;
        tracing::info!("plugin stopped");
        self.reloader.forget_decision();
        Some(runtime)
    }

    async fn uninstall(
        &mut self,
        uninstall: &mut Uninstall,
        all: &Resources,
        stop: &CancellationToken,
    ) -> Result<(), ApiError> {
        if let Some(stopped) = self.stop_running().await {
            uninstall.stopped = Some(stopped);
        }
        let resource = self.resource.clone();
        let watched = self.tracking().unwrap_or_default().watched_namespaces;
        let reason = match uninstall.step(&self.context, &resource, all, &self.roles, &watched).await {
            Progress::Done => match webhooks::uninstall(&self.context, &resource).await {
                Ok(()) => return resource.remove_finalizer(&self.context.host.api).await,
                Err(reason) => reason,
            },
            Progress::Waiting(reason) => reason,
            Progress::NeedsRevision(mut reason) => {
                if resource.is_suspended() {
                    reason.message += ". It is suspended, so no clean-up runs until spec.suspend is removed";
                } else if let Some(prepared) = self.prepare_last_good(all, stop).await {
                    uninstall.stopped = Some(prepared.runtime);
                } else if let Some((error, _)) = &self.load_error {
                    reason.message += &format!(". But {}", error.message);
                }
                reason
            }
        };
        self.report_stopped(reason.clone(), Wanted::Unusable(reason)).await
    }

    fn tracking(&self) -> Option<Tracking> {
        let in_memory = self.instance.as_ref().map(Instance::tracking).or_else(|| self.stopped_tracking.clone());
        in_memory.or_else(|| self.resource.tracking())
    }

    /// Runs `work` unless the host stops or the ControllerPlugin changes first.
    async fn unless_outdated<T>(&self, stop: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            result = work => Some(result),
            () = stop.cancelled() => None,
            () = outdated(self.updates.clone(), &self.context, &self.resource) => None,
        }
    }

    async fn step(&mut self, all: &Resources, stop: &CancellationToken) -> Result<(), ApiError> {
        let resource = self.resource.clone();
        self.follow_release().await;
        if resource.is_suspended() {
            return self.stand_aside(all, Reason::new("Suspended", "spec.suspend is true"), Wanted::Suspended).await;
        }
        if let Some((digest, active)) = resource.status.last_good() {
            if let Err(reason) = overlap::check(&resource, active, all) {
                return self.stand_aside(all, reason.clone(), Wanted::Unusable(reason)).await;
            }
            if self.instance.is_none() && !self.is_current().await? {
                return Ok(());
            }
            if let Some(instance) = &self.instance {
                instance.set_peers(resource.peer_claims(&active.plugin, all));
            }
            if let Some(prepared) = self.prepare_last_good(all, stop).await {
                self.reloader.forget_decision();
                self.run_revision(prepared, digest, active).await;
            }
        }
        self.follow_waves().await;
        let Some(decision) = self.decide(all, stop).await else { return Ok(()) };
        let mut rollout = None;
        let wanted = match decision {
            Decision::Keep(wanted) => wanted,
            Decision::Steer(course) => match Box::pin(self.steer(course, all, stop)).await? {
                Some((wanted, progress)) => {
                    rollout = Some(progress);
                    wanted
                }
                None => return Ok(()),
            },
            Decision::Announce(webhooks) => match self.announce(*webhooks).await? {
                Some(wanted) => wanted,
                None => return Ok(()),
            },
            Decision::Accepted(accepted) => self.activate(*accepted, all).await?,
        };
        if self.instance.is_some() {
            self.add_finalizer().await?;
        }
        self.review_rights(stop).await;
        let held = stop.run_until_cancelled(self.track_parents()).await.flatten();
        let mut state = self.state(wanted);
        state.rollout = rollout.map(|it| self.with_tracking(it)).or(state.rollout);
        // A hold on parents of the outgoing revision ends with the rollout, so it must not hide how that goes.
        let is_in_the_way = self.instance.as_ref().is_some_and(|it| it.incoming().is_none_or(holds_parents));
        let is_foremost =
            is_in_the_way && matches!(state.wanted, Wanted::Active | Wanted::Behind(_) | Wanted::Stopped(_));
        match (held, &mut state.runs) {
            (Some(held), _) if is_foremost => state.wanted = held,
            (Some(Wanted::Held { why, .. }), Ok(warnings)) => warnings.push(why.message),
            _ => {}
        }
        if let Some(instance) = &self.instance {
            let following =
                webhooks::follow(&self.context, &self.resource, instance.runtime(), &mut self.storage, &mut state);
            stop.run_until_cancelled(following).await;
        }
        self.set_status(state).await?;
        self.follow_waves().await;
        Ok(())
    }

    /// Has every replica load the hooks of the wanted revision. Returns why that cannot be, if it cannot.
    async fn announce(&mut self, status: WebhookStatus) -> Result<Option<Wanted>, ApiError> {
        self.add_finalizer().await?;
        self.set_status(State { webhooks: Some(status), ..self.state(Wanted::Loading) }).await?;
        if self.resource.candidate().is_none() {
            let message = "the ControllerPlugin CRD has no status.webhooks; apply the one that came with this host";
            return Ok(Some(self.reloader.put_off(&self.resource, Reason::new("CRDUnusable", message))));
        }
        webhooks::wait_for_certificate(&self.context, &self.resource).await;
        self.set_status(self.state(Wanted::Loading)).await.map(|()| None)
    }

    /// `windlass release` strikes off the status what it has released.
    async fn follow_release(&mut self) {
        let Some(now) = &self.resource.status.tracking else { return };
        let Some(before) = self.published.replace(now.clone()) else { return };
        if let Some(instance) = &mut self.instance {
            instance.follow_release(&before, now).await;
        } else if let Some(tracking) = &mut self.stopped_tracking {
            tracking.follow_release(&before, now);
        }
    }

    /// Stops the plugin. If another revision runs its parents meanwhile, they are previewed again when it resumes.
    async fn stand_aside(&mut self, all: &Resources, why: Reason, wanted: Wanted) -> Result<(), ApiError> {
        self.stop_running().await;
        let mut rollout = self.resource.status.rollout.clone().map(|it| RolloutStatus { wave_started: None, ..it });
        if let Some((active, scope)) = self.resource.status.active.as_ref().zip(self.resource.scope()) {
            let is_replaced = self.resource.peers(&active.plugin, all).any(|peer| {
                let differs = peer.status.active.as_ref().is_some_and(|theirs| theirs.revision != active.revision)
                    || rollout.is_some()
                    || peer.status.rollout.is_some();
                let runs = !peer.is_suspended() && !peer.object.terminating;
                differs && runs && peer.scope().is_some_and(|theirs| theirs.overlaps(&scope))
            });
            if is_replaced {
                self.stopped_tracking = self.tracking().map(|tracking| Tracking { previewed: None, ..tracking });
                rollout.iter_mut().for_each(|rollout| rollout.tracking.previewed = None);
            }
        }
        self.set_status(State { runs: Err(why), rollout, ..self.state(wanted) }).await
    }

    /// Returns the hold on the parents that came into scope, if there is one.
    async fn track_parents(&mut self) -> Option<Wanted> {
        let instance = self.instance.as_mut()?;
        if let Ok(fields) = instance.runtime().hidden_fields().await {
            self.hidden_fields = fields;
        }
        instance.release_abandoned().await;
        let given_up = instance.track_namespaces().await;
        if !given_up.is_empty() {
            let note = format!(
                "the plugin may no longer list parents in {}. If any there still has its finalizer, run `windlass release` on the plugin's file",
                some_of(&given_up, 10)
            );
            self.context.record(&self.resource.object, EventType::Warning, "CannotRelease", note).await;
        }
        instance.review_held_parents(&self.resource, self.resource.effective_spec()?)
    }

    /// Says that it is loading if that takes a while, so that a new spec is not met with silence.
    async fn decide(&mut self, all: &Resources, stop: &CancellationToken) -> Option<Decision> {
        let context = self.context.clone();
        let resource = self.resource.clone();
        let updates = self.updates.clone();
        let loading = self.state(Wanted::Loading);
        let tracking = self.tracking();
        let instance = self.instance.as_ref();
        let situation =
            Situation { context: &context, resource: &resource, all, instance, roles: &self.roles, tracking };
        let unanswered = resource.status.observed_generation != resource.object.generation;
        let decided = CancellationToken::new();
        let deciding = async {
            let _ended = decided.drop_guard_ref();
            tokio::select! {
                decision = self.reloader.decide(&situation) => Some(decision),
                () = stop.cancelled() => None,
                () = outdated(updates, &context, &resource) => None,
            }
        };
        // The decision must go on meanwhile, since it may hold the permit that this write waits for.
        let reporting = async {
            if !unanswered {
                return None;
            }
            decided.run_until_cancelled(tokio::time::sleep(TICK)).await?;
            context.publish(&resource, &loading).await.ok()
        };
        let (decision, reported) = tokio::join!(deciding, reporting);
        self.resource = reported.unwrap_or(resource);
        if stop.is_cancelled() { None } else { decision }
    }

    async fn activate(&mut self, accepted: Accepted, all: &Resources) -> Result<Wanted, ApiError> {
        let Accepted { prepared, target: Recorded { digest, record }, rollout, note } = accepted;
        self.add_finalizer().await?;
        let mut state = State { active: Some((digest.clone(), record.clone())), ..self.state(Wanted::Active) };
        let Some(prepared) = prepared else { return self.set_status(state).await.map(|()| Wanted::Active) };
        if let Some(rollout) = rollout {
            return self.begin_rollout(prepared, rollout, note, all).await;
        }
        if let Some((digest, record)) = self.recorded().filter(|(_, old)| old.revision != record.revision) {
            // After an undo, the next decision tells whether the spec asks for what now runs.
            if self.resource.spec.as_ref().is_ok_and(|spec| spec.undoes(&record.revision)) {
                state.wanted = Wanted::Loading;
            }
            state.previous = Some(Recorded { digest, record });
        }
        let wanted = state.wanted.clone();
        self.set_status(State { runs: Ok(Vec::new()), rollout: None, tracking: Some(prepared.tracking()), ..state })
            .await?;
        self.run_revision(prepared, &digest, &record).await;
        self.rights = Some((Ok(()), Instant::now()));
        self.context.host.count_reload(self.resource.name(), "swapped");
        let note = format!("running {} {} as revision {}{note}", record.plugin, record.version, record.revision);
        self.context.record(&self.resource.object, EventType::Normal, "RevisionActivated", note).await;
        Ok(wanted)
    }

    /// Before a parent can get a finalizer, the ControllerPlugin gets the one that will release it.
    async fn add_finalizer(&mut self) -> Result<(), ApiError> {
        if self.resource.has_finalizer() {
            return Ok(());
        }
        let add = |_: &Object, names: &mut Vec<String>| {
            if !names.iter().any(|name| name == FINALIZER) {
                names.push(FINALIZER.into());
            }
        };
        let before = Object::clone(&self.resource.object);
        let written = edit_finalizers(&self.context.host.api, &controller_plugin::kind(), before, add).await?;
        let written = written.filter(|written| written.generation == self.resource.object.generation);
        self.resource = self.context.observe(written.ok_or_else(|| ApiError::new(409, "it has changed"))?);
        Ok(())
    }
}
