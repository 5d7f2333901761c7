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
    Operator, Resources,
    checks::{check_rights, with_settings},
    overlap,
    problem::Problem,
    reload::{Accepted, Judgement, Reloader},
    resource::Resource,
    standing::{Standing, Wanted},
};

/// How often the status is compared with how things stand, which takes no request.
const TICK: Duration = Duration::from_secs(2);
const RECALL_AGAIN: Duration = Duration::from_secs(10);
const RIGHTS_MISSING_AGAIN: Duration = Duration::from_secs(10);
const RIGHTS_AGAIN: Duration = Duration::from_secs(600);

pub(crate) struct Supervisor {
    operator: Arc<Operator>,
    resource: Arc<Resource>,
    news: watch::Receiver<Resources>,
    running: Option<Running>,
    /// The name of the revision in `running`.
    running_revision: String,
    /// Why the last good revision could not be started, and when.
    not_recalled: Option<(Problem, Instant)>,
    /// What the running revision's rights were found to be, and when.
    rights: Option<(Result<(), Problem>, Instant)>,
    reloader: Reloader,
}

/// Resolves when work on `resource` has become pointless.
async fn outdated(mut news: watch::Receiver<Resources>, operator: &Operator, resource: &Resource) {
    let ours = &resource.object;
    let stands = |now: &Arc<Resource>| {
        let same = now.object.uid_hash == ours.uid_hash;
        same && (now.object.version < ours.version || (now.object.generation == ours.generation && operator.takes(now)))
    };
    let overlaps = |all: &Resources| {
        resource
            .status
            .last_good()
            .is_some_and(|(_, active)| overlap::check(resource, &active.plugin, &active.controllers, all).is_err())
    };
    _ = news.wait_for(|all| !all.get(resource.name()).is_some_and(stands) || overlaps(all)).await;
}

impl Supervisor {
    pub fn new(operator: Arc<Operator>, resource: Arc<Resource>, news: watch::Receiver<Resources>) -> Self {
        let (running_revision, reloader) = Default::default();
        Self { operator, resource, news, running: None, running_revision, not_recalled: None, rights: None, reloader }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let mut stopped = None;
        while !stop.is_cancelled() {
            let all = self.news.borrow_and_update().clone();
            let ours = &self.resource.object;
            let Some(latest) = all.get(self.resource.name()).filter(|it| it.object.uid_hash == ours.uid_hash) else {
                break;
            };
            if latest.object.version > ours.version {
                self.resource = latest.clone();
            }
            if !self.operator.takes(&self.resource) || self.resource.is_released() {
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
                stop.run_until_cancelled(tokio::time::timeout(wake, self.news.changed())).await
            {
                break;
            }
        }
        self.stop_running().await;
        self.operator.host.set_plugin_state(self.resource.name(), None);
    }

    async fn stop_running(&mut self) -> Option<PluginRuntime> {
        let deployment = self.running.take()?.stop().await;
        tracing::info!("plugin stopped");
        self.reloader.forget_answer();
        Some(deployment)
    }

    async fn retire(&mut self, stopped: Option<&PluginRuntime>, all: &Resources) -> Result<(), ApiError> {
        match self.operator.release(&self.resource, stopped, all).await {
            Ok(()) => self.resource.remove_finalizer(&self.operator.host.api).await,
            Err(problem) => self.say_stopped(problem.clone(), Wanted::Unusable(problem)).await,
        }
    }

    /// Runs `work` unless the host stops or the ControllerPlugin changes first.
    async fn unless_outdated<T>(&self, stop: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            result = work => Some(result),
            () = stop.cancelled() => None,
            () = outdated(self.news.clone(), &self.operator, &self.resource) => None,
        }
    }

    async fn step(&mut self, all: &Resources, stop: &CancellationToken) -> Result<(), ApiError> {
        let resource = self.resource.clone();
        if resource.is_suspended() {
            self.stop_running().await;
            return self.say_stopped(Problem::new("Suspended", "spec.suspend is true"), Wanted::Suspended).await;
        }
        if let Some((digest, active)) = resource.status.last_good() {
            if let Err(problem) = overlap::check(&resource, &active.plugin, &active.controllers, all) {
                self.stop_running().await;
                return self.say_stopped(problem.clone(), Wanted::Unusable(problem)).await;
            }
            if self.running.is_none() && !self.is_current().await? {
                return Ok(());
            }
            if self.keep_last_good(digest, active, stop).await.is_none() {
                return Ok(());
            }
        }
        let Some(judgement) = self.judge(all, stop).await else { return Ok(()) };
        let wanted = match judgement {
            Judgement::Stands(wanted) => wanted,
            Judgement::Accepted(accepted) => self.activate(*accepted).await.map(|()| Wanted::Active)?,
        };
        if self.running.is_some() {
            self.hold_deletion().await?;
        }
        self.review_rights(stop).await;
        self.say(self.standing(wanted)).await
    }

    /// A standby's watch may have missed the last leader's reload, and the revision before it would undo its writes.
    async fn is_current(&self) -> Result<bool, ApiError> {
        let seen = &self.resource.object;
        let live = self.operator.host.api.get(&controller_plugin::kind(), &seen.key).await?;
        Ok(live.is_some_and(|live| self.operator.observe(live.object).object.version == seen.version))
    }

    /// Says that it is loading if that takes a while, so that a new spec is not met with silence.
    async fn judge(&mut self, all: &Resources, stop: &CancellationToken) -> Option<Judgement> {
        let (operator, resource) = (self.operator.clone(), self.resource.clone());
        let running = self.running.as_ref().map(|running| running.deployment().clone());
        let (news, loading) = (self.news.clone(), self.standing(Wanted::Loading));
        let unanswered = resource.status.observed_generation != resource.object.generation;
        let judged = CancellationToken::new();
        let judging = async {
            let _ended = judged.drop_guard_ref();
            tokio::select! {
                judgement = self.reloader.judge(&operator, &resource, running.as_ref(), all) => Some(judgement),
                () = stop.cancelled() => None,
                () = outdated(news, &operator, &resource) => None,
            }
        };
        // Judging must go on meanwhile: it may hold the very turn that this write waits for.
        let saying = async {
            judged.run_until_cancelled(tokio::time::sleep(TICK)).await.filter(|()| unanswered)?;
            operator.publish(&resource, &loading).await.ok()
        };
        let (judgement, said) = tokio::join!(judging, saying);
        self.resource = said.unwrap_or(resource);
        judgement.filter(|_| !stop.is_cancelled())
    }

    /// Starts the recorded revision, and keeps its identity and confinement as the spec has them. None if interrupted.
    async fn keep_last_good(&mut self, digest: &str, active: &Active, stop: &CancellationToken) -> Option<()> {
        let (operator, resource) = (self.operator.clone(), self.resource.clone());
        let usable = |spec: &&Spec| operator.identity(resource.name(), spec).is_ok();
        let spec = resource.effective_spec().filter(usable).unwrap_or(&active.spec);
        let revision =
            match self.running.as_ref().map(Running::deployment).filter(|_| self.running_revision == active.revision) {
                Some(deployment) => {
                    let same_identity = operator
                        .identity(resource.name(), spec)
                        .is_ok_and(|api| api.impersonated() == deployment.api.impersonated());
                    if same_identity && spec.policy().is_ok_and(|policy| policy == *deployment.policy) {
                        return Some(());
                    }
                    Ok(deployment.revision.clone())
                }
                None if self.not_recalled.as_ref().is_some_and(|(_, at)| at.elapsed() < RECALL_AGAIN) => {
                    return Some(());
                }
                None => {
                    let plugin = self.unless_outdated(stop, operator.recall(digest, active, &resource)).await?;
                    plugin.and_then(|plugin| with_settings(plugin, &active.spec.settings))
                }
            };
        match revision.and_then(|revision| operator.deploy(resource.name(), spec, revision)) {
            Ok(deployment) => {
                self.reloader.forget_answer();
                self.run_revision(deployment, digest, active).await;
            }
            Err(Problem { reason, message }) => {
                let problem = Problem::new(reason, format!("the last good revision cannot be started: {message}"));
                self.not_recalled = Some((problem, Instant::now()));
            }
        }
        Some(())
    }

    async fn run_revision(&mut self, deployment: PluginRuntime, digest: &str, record: &Active) {
        match &mut self.running {
            Some(running) => running.swap(deployment).await,
            None => self.running = Some(Running::start(deployment)),
        }
        (self.running_revision, self.not_recalled, self.rights) = (record.revision.clone(), None, None);
        tracing::info!(version = record.version, digest, revision = record.revision, "plugin running");
    }

    async fn activate(&mut self, Accepted { deployment, digest, record, note }: Accepted) -> Result<(), ApiError> {
        self.hold_deletion().await?;
        let is_new = self.running.is_none() || self.running_revision != record.revision;
        let runs = if is_new { Ok(Vec::new()) } else { self.standing(Wanted::Active).runs };
        self.say(Standing { runs, wanted: Wanted::Active, active: Some((digest.clone(), record.clone())) }).await?;
        if is_new {
            self.run_revision(deployment, &digest, &record).await;
            self.rights = Some((Ok(()), Instant::now()));
            self.operator.host.count_reload(self.resource.name(), "swapped");
            let note = format!("running {} {} as revision {}{note}", record.plugin, record.version, record.revision);
            self.operator.record(&self.resource.object, EventType::Normal, "RevisionActivated", note).await;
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
        let written = edit_finalizers(&self.operator.host.api, &controller_plugin::kind(), before, add).await?;
        let written = written.filter(|written| written.generation == self.resource.object.generation);
        self.resource = self.operator.observe(written.ok_or_else(|| ApiError::new(409, "it has changed"))?);
        Ok(())
    }

    async fn review_rights(&mut self, stop: &CancellationToken) {
        let Some(deployment) = self.running.as_ref().map(Running::deployment) else { return };
        let due = self.rights.as_ref().is_none_or(|(found, at)| {
            at.elapsed() > RIGHTS_AGAIN
                || (at.elapsed() > RIGHTS_MISSING_AGAIN && (deployment.take_denial() || found.is_err()))
        });
        let review = check_rights(&deployment.api, &deployment.revision, &deployment.policy.namespaces);
        if due && let Some(found) = self.unless_outdated(stop, review).await {
            self.rights = Some((found, Instant::now()));
        }
    }

    fn standing(&self, wanted: Wanted) -> Standing {
        let runs = match (&self.running, &self.not_recalled, &wanted) {
            (Some(running), ..) => match running.waiting() {
                Some(failure) => Err(Problem::new("Waiting", failure)),
                None => {
                    let rights = self.rights.as_ref().and_then(|(found, _)| found.clone().err());
                    Ok(rights.map(|it| it.message).into_iter().chain(running.deployment().shortcomings()).collect())
                }
            },
            (None, Some((problem, _)), _) | (None, None, Wanted::Unusable(problem)) => Err(problem.clone()),
            (None, None, _) => Err(Problem::new("Loading", "no revision runs yet")),
        };
        Standing { runs, wanted, active: self.recorded() }
    }

    fn recorded(&self) -> Option<(String, Active)> {
        self.resource.status.last_good().map(|(digest, active)| (digest.to_owned(), active.clone()))
    }

    async fn say_stopped(&mut self, why: Problem, wanted: Wanted) -> Result<(), ApiError> {
        self.say(Standing { runs: Err(why), wanted, active: self.recorded() }).await
    }

    async fn say(&mut self, standing: Standing) -> Result<(), ApiError> {
        self.resource = self.operator.publish(&self.resource, &standing).await?;
        Ok(())
    }
}
