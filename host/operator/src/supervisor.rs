//! Keeps one ControllerPlugin's last good revision running, and swaps in the wanted one when it has been accepted.
//!
//! A revision is recorded in the status before it runs. A crash in between therefore starts the accepted revision, and
//! never an older one that would undo its writes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use windlass_core::{
    abi::report::EventType,
    crd::controller_plugin::{self, Active, FINALIZER, Spec},
    object::{Object, write::ApiError},
};
use windlass_engine::{PluginRuntime, Running, release::edit_finalizers};

use crate::{
    checks::{check_rights, with_settings},
    context::Context,
    overlap,
    reason::Reason,
    reload::{Accepted, Decision, Reloader},
    resource::{Resource, Resources},
    status::{State, Wanted},
};

/// How often the status is compared with how things stand, which takes no request.
const TICK: Duration = Duration::from_secs(2);
const LOAD_RETRY: Duration = Duration::from_secs(10);
const RIGHTS_MISSING_AGAIN: Duration = Duration::from_secs(10);
const RIGHTS_AGAIN: Duration = Duration::from_secs(600);

pub(crate) struct Supervisor {
    context: Arc<Context>,
    resource: Arc<Resource>,
    updates: watch::Receiver<Resources>,
    running: Option<Running>,
    /// The name of the revision in `running`.
    running_revision: String,
    /// Why the last good revision could not be started, and when.
    load_error: Option<(Reason, Instant)>,
    /// What the running revision's rights were found to be, and when.
    rights: Option<(Result<(), Reason>, Instant)>,
    reloader: Reloader,
}

/// Resolves when work on `resource` has become pointless.
async fn outdated(mut updates: watch::Receiver<Resources>, context: &Context, resource: &Resource) {
    let ours = &resource.object;
    let is_current = |now: &Arc<Resource>| {
        let same = now.object.uid_hash == ours.uid_hash;
        same && (now.object.version < ours.version
            || (now.object.generation == ours.generation && context.is_in_shard(now)))
    };
    let overlaps = |all: &Resources| {
        resource
            .status
            .last_good()
            .is_some_and(|(_, active)| overlap::check(resource, &active.plugin, &active.controllers, all).is_err())
    };
    _ = updates.wait_for(|all| !all.get(resource.name()).is_some_and(is_current) || overlaps(all)).await;
}

impl Supervisor {
    pub fn new(context: Arc<Context>, resource: Arc<Resource>, updates: watch::Receiver<Resources>) -> Self {
        let (running_revision, reloader) = Default::default();
        Self { context, resource, updates, running: None, running_revision, load_error: None, rights: None, reloader }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let mut stopped = None;
        while !stop.is_cancelled() {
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
                stopped = self.stop_running().await.or(stopped);
                self.retire(stopped.as_ref(), &all).await
            } else {
                self.step(&all, &stop).await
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
        self.stop_running().await;
        self.context.host.set_plugin_state(self.resource.name(), None);
    }

    async fn stop_running(&mut self) -> Option<PluginRuntime> {
        let runtime = self.running.take()?.stop().await;
        tracing::info!("plugin stopped");
        self.reloader.forget_decision();
        Some(runtime)
    }

    async fn retire(&mut self, stopped: Option<&PluginRuntime>, all: &Resources) -> Result<(), ApiError> {
        match self.context.release(&self.resource, stopped, all).await {
            Ok(()) => self.resource.remove_finalizer(&self.context.host.api).await,
            Err(reason) => self.report_stopped(reason.clone(), Wanted::Unusable(reason)).await,
        }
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
        if resource.is_suspended() {
            self.stop_running().await;
            return self.report_stopped(Reason::new("Suspended", "spec.suspend is true"), Wanted::Suspended).await;
        }
        if let Some((digest, active)) = resource.status.last_good() {
            if let Err(reason) = overlap::check(&resource, &active.plugin, &active.controllers, all) {
                self.stop_running().await;
                return self.report_stopped(reason.clone(), Wanted::Unusable(reason)).await;
            }
            if self.running.is_none() && !self.is_current().await? {
                return Ok(());
            }
            if self.keep_last_good(digest, active, stop).await.is_none() {
                return Ok(());
            }
        }
        let Some(decision) = self.decide(all, stop).await else { return Ok(()) };
        let wanted = match decision {
            Decision::Keep(wanted) => wanted,
            Decision::Accepted(accepted) => self.activate(*accepted).await.map(|()| Wanted::Active)?,
        };
        if self.running.is_some() {
            self.hold_deletion().await?;
        }
        self.review_rights(stop).await;
        self.set_status(self.state(wanted)).await
    }

    /// A standby's watch may have missed the last leader's reload, and the revision before it would undo its writes.
    async fn is_current(&self) -> Result<bool, ApiError> {
        let seen = &self.resource.object;
        let live = self.context.host.api.get(&controller_plugin::kind(), &seen.key).await?;
        Ok(live.is_some_and(|live| self.context.observe(live.object).object.version == seen.version))
    }

    /// Says that it is loading if that takes a while, so that a new spec is not met with silence.
    async fn decide(&mut self, all: &Resources, stop: &CancellationToken) -> Option<Decision> {
        let (context, resource) = (self.context.clone(), self.resource.clone());
        let running = self.running.as_ref().map(|running| running.runtime().clone());
        let (updates, loading) = (self.updates.clone(), self.state(Wanted::Loading));
        let unanswered = resource.status.observed_generation != resource.object.generation;
        let decided = CancellationToken::new();
        let deciding = async {
            let _ended = decided.drop_guard_ref();
            tokio::select! {
                decision = self.reloader.decide(&context, &resource, running.as_ref(), all) => Some(decision),
                () = stop.cancelled() => None,
                () = outdated(updates, &context, &resource) => None,
            }
        };
        // Judging must go on meanwhile: it may hold the very turn that this write waits for.
        let reporting = async {
            decided.run_until_cancelled(tokio::time::sleep(TICK)).await.filter(|()| unanswered)?;
            context.publish(&resource, &loading).await.ok()
        };
        let (decision, reported) = tokio::join!(deciding, reporting);
        self.resource = reported.unwrap_or(resource);
        decision.filter(|_| !stop.is_cancelled())
    }

    /// Starts the recorded revision, and keeps its identity and confinement as the spec has them. None if interrupted.
    async fn keep_last_good(&mut self, digest: &str, active: &Active, stop: &CancellationToken) -> Option<()> {
        let (context, resource) = (self.context.clone(), self.resource.clone());
        let usable = |spec: &&Spec| context.identity(resource.name(), spec).is_ok();
        let spec = resource.effective_spec().filter(usable).unwrap_or(&active.spec);
        let revision =
            match self.running.as_ref().map(Running::runtime).filter(|_| self.running_revision == active.revision) {
                Some(runtime) => {
                    let same_identity = context
                        .identity(resource.name(), spec)
                        .is_ok_and(|api| api.impersonated() == runtime.api.impersonated());
                    if same_identity && spec.policy().is_ok_and(|policy| policy == *runtime.policy) {
                        return Some(());
                    }
                    Ok(runtime.revision.clone())
                }
                None if self.load_error.as_ref().is_some_and(|(_, at)| at.elapsed() < LOAD_RETRY) => {
                    return Some(());
                }
                None => {
                    let plugin = self.unless_outdated(stop, context.load_last_good(digest, active, &resource)).await?;
                    plugin.and_then(|plugin| with_settings(plugin, &active.spec.settings))
                }
            };
        match revision.and_then(|revision| context.deploy(resource.name(), spec, revision)) {
            Ok(runtime) => {
                self.reloader.forget_decision();
                self.run_revision(runtime, digest, active).await;
            }
            Err(Reason { name, message }) => {
                let reason = Reason::new(name, format!("the last good revision cannot be started: {message}"));
                self.load_error = Some((reason, Instant::now()));
            }
        }
        Some(())
    }

    async fn run_revision(&mut self, runtime: PluginRuntime, digest: &str, record: &Active) {
        match &mut self.running {
            Some(running) => running.swap(runtime).await,
            None => self.running = Some(Running::start(runtime)),
        }
        (self.running_revision, self.load_error, self.rights) = (record.revision.clone(), None, None);
        tracing::info!(version = record.version, digest, revision = record.revision, "plugin running");
    }

    async fn activate(&mut self, Accepted { runtime, digest, record, note }: Accepted) -> Result<(), ApiError> {
        self.hold_deletion().await?;
        let is_new = self.running.is_none() || self.running_revision != record.revision;
        let runs = if is_new { Ok(Vec::new()) } else { self.state(Wanted::Active).runs };
        self.set_status(State { runs, wanted: Wanted::Active, active: Some((digest.clone(), record.clone())) }).await?;
        if is_new {
            self.run_revision(runtime, &digest, &record).await;
            self.rights = Some((Ok(()), Instant::now()));
            self.context.host.count_reload(self.resource.name(), "swapped");
            let note = format!("running {} {} as revision {}{note}", record.plugin, record.version, record.revision);
            self.context.record(&self.resource.object, EventType::Normal, "RevisionActivated", note).await;
        }
        Ok(())
    }

    /// Before a parent can get a finalizer, the ControllerPlugin gets the one that will release it.
    async fn hold_deletion(&mut self) -> Result<(), ApiError> {
        if self.resource.has_finalizer() {
            return Ok(());
        }
        let add = |names: &mut Vec<String>| {
            names.extend((!names.iter().any(|name| name == FINALIZER)).then(|| FINALIZER.into()))
        };
        let before = Object::clone(&self.resource.object);
        let written = edit_finalizers(&self.context.host.api, &controller_plugin::kind(), before, add).await?;
        let written = written.filter(|written| written.generation == self.resource.object.generation);
        self.resource = self.context.observe(written.ok_or_else(|| ApiError::new(409, "it has changed"))?);
        Ok(())
    }

    async fn review_rights(&mut self, stop: &CancellationToken) {
        let Some(runtime) = self.running.as_ref().map(Running::runtime) else { return };
        let due = self.rights.as_ref().is_none_or(|(found, at)| {
            at.elapsed() > RIGHTS_AGAIN
                || (at.elapsed() > RIGHTS_MISSING_AGAIN && (runtime.take_denial() || found.is_err()))
        });
        let review = check_rights(&runtime.api, &runtime.revision, &runtime.policy.namespaces);
        if due && let Some(found) = self.unless_outdated(stop, review).await {
            self.rights = Some((found, Instant::now()));
        }
    }

    fn state(&self, wanted: Wanted) -> State {
        let runs = match (&self.running, &self.load_error, &wanted) {
            (Some(running), ..) => match running.waiting() {
                Some(error) => Err(Reason::new("Waiting", error)),
                None => {
                    let rights = self.rights.as_ref().and_then(|(found, _)| found.clone().err());
                    Ok(rights.map(|it| it.message).into_iter().chain(running.runtime().shortcomings()).collect())
                }
            },
            (None, Some((reason, _)), _) | (None, None, Wanted::Unusable(reason)) => Err(reason.clone()),
            (None, None, _) => Err(Reason::new("Loading", "no revision runs yet")),
        };
        State { runs, wanted, active: self.recorded() }
    }

    fn recorded(&self) -> Option<(String, Active)> {
        self.resource.status.last_good().map(|(digest, active)| (digest.to_owned(), active.clone()))
    }

    async fn report_stopped(&mut self, why: Reason, wanted: Wanted) -> Result<(), ApiError> {
        self.set_status(State { runs: Err(why), wanted, active: self.recorded() }).await
    }

    async fn set_status(&mut self, state: State) -> Result<(), ApiError> {
        self.resource = self.context.publish(&self.resource, &state).await?;
        Ok(())
    }
}
