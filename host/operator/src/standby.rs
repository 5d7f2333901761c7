//! A standby keeps the leader's revisions pulled and compiled, and writes nothing.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use windlass_engine::{Sample, Sampled};
use windlass_sandbox::Plugin;

use crate::{
    context::Context,
    reason::Reason,
    resource::{Resource, Resources},
};

const LOAD_RETRY: Duration = Duration::from_secs(10);

/// Loads the revisions that one ControllerPlugin runs until that succeeds.
struct Loader {
    resource: watch::Sender<Arc<Resource>>,
    /// None until the first attempt has ended.
    result: watch::Receiver<Option<Result<Vec<Plugin>, Reason>>>,
    _task: AbortOnDropHandle<()>,
}

impl Loader {
    fn start(context: Arc<Context>, resource: Arc<Resource>, progress: Arc<Notify>) -> Arc<Self> {
        let host = context.host.clone();
        let (resource, latest) = watch::channel(resource);
        let (report, result) = watch::channel(None);
        let task = tokio::spawn(async move {
            loop {
                let resource = latest.borrow().clone();
                let digest = resource.status.newest().map(|(digest, _)| digest);
                let loaded = load(&context, &resource).await;
                match &loaded {
                    Ok(_) => tracing::info!(plugin = resource.name(), digest, "plugin warm"),
                    Err(reason) => tracing::warn!(plugin = resource.name(), error = reason.message, "plugin not warm"),
                }
                let is_warm = loaded.is_ok();
                report.send_replace(Some(loaded));
                progress.notify_one();
                if is_warm {
                    return;
                }
                tokio::time::sleep(LOAD_RETRY).await;
            }
        });
        let loader = Arc::new(Self { resource, result, _task: AbortOnDropHandle::new(task) });
        host.register(Arc::downgrade(&loader) as Weak<dyn Sample>);
        loader
    }
}

impl Sample for Loader {
    fn sample(&self, sampled: &Sampled) {
        let resource = self.resource.borrow().clone();
        if runs_on_the_leader(&resource) {
            sampled.set_standby_ready(resource.name(), matches!(*self.result.borrow(), Some(Ok(_))));
        }
    }
}

/// The last good revision, and that of a rollout. The second may fail if the leader may lack it too.
async fn load(context: &Context, resource: &Resource) -> Result<Vec<Plugin>, Reason> {
    let status = &resource.status;
    let mut plugins = Vec::new();
    if let Some((digest, active)) = status.last_good() {
        plugins.push(context.recall(digest, &active.spec, resource).await?);
    }
    if let Some(target) = status.rollout.as_ref().map(|rollout| &rollout.target) {
        let reason = status.condition("UpToDate")["reason"].as_str();
        match context.recall(&target.digest, &target.record.spec, resource).await {
            Err(error) if matches!(reason, Some("RollingOut" | "Paused" | "RolloutStopped")) => return Err(error),
            loaded => plugins.extend(loaded),
        }
    }
    Ok(plugins)
}

fn runs_on_the_leader(resource: &Resource) -> bool {
    resource.status.condition("Ready")["status"] == "True"
}

/// Each plugin loads on a task of its own, so a registry that hangs delays no other plugin.
#[derive(Default)]
pub(crate) struct Standby {
    /// By the ControllerPlugin's name and its digests.
    loaders: HashMap<(String, String, Option<String>), Arc<Loader>>,
    was_ready: bool,
    /// Notified whenever an attempt to load has ended.
    pub progress: Arc<Notify>,
}

impl Standby {
    /// Follows the ControllerPlugins, and returns an error while this replica could not take the leader's place.
    pub fn update(&mut self, context: &Arc<Context>, all: &Resources) -> Result<(), String> {
        let mut earlier = std::mem::take(&mut self.loaders);
        let mut missing = Vec::new();
        for resource in all.values().filter(|resource| context.is_in_shard(resource)) {
            let Some((digest, _)) = resource.status.last_good() else { continue };
            let target = resource.status.rollout.as_ref().map(|rollout| rollout.target.digest.clone());
            let key = (resource.name().to_owned(), digest.to_owned(), target);
            let start = || Loader::start(context.clone(), resource.clone(), self.progress.clone());
            let loader = earlier.remove(&key).unwrap_or_else(start);
            loader.resource.send_replace(resource.clone());
            // A plugin that the leader does not run either must not keep the other plugins from having a standby.
            if runs_on_the_leader(resource) {
                match &*loader.result.borrow() {
                    Some(Ok(_)) => {}
                    Some(Err(reason)) => missing.push(format!("{}: {}", resource.name(), reason.message)),
                    None if self.was_ready => {}
                    None => missing.push(format!("{}: it is still loading", resource.name())),
                }
            }
            self.loaders.insert(key, loader);
        }
        self.was_ready = missing.is_empty();
        if missing.is_empty() {
            return Ok(());
        }
        Err(format!("this replica cannot run every plugin that the leader runs: {}", missing.join("; ")))
    }
}
