//! Keeps each ControllerPlugin's hooks loaded, on every replica. It writes nothing.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_cluster::Api;
use windlass_core::crd::controller_plugin::Spec;
use windlass_engine::{Sample, Sampled, hooks::Hooks};
use windlass_sandbox::Plugin;
use windlass_webhooks::{Admitter, Endpoint, Served};

use crate::{
    checks::with_settings,
    context::Context,
    reason::Reason,
    resource::{Resource, Resources},
};

const LOAD_RETRY: Duration = Duration::from_secs(5);
/// While a revision fails to load.
const REVISIONS_KEPT: usize = 3;

#[derive(Default)]
pub(crate) struct Loaders {
    /// By the ControllerPlugin's name.
    all: HashMap<String, Arc<Started>>,
    was_ready: bool,
    /// Notified whenever an attempt to load has ended.
    pub progress: Arc<Notify>,
}

struct Started {
    resource: watch::Sender<Arc<Resource>>,
    endpoint: Arc<Endpoint>,
    _task: AbortOnDropHandle<()>,
}

impl Sample for Started {
    fn sample(&self, sampled: &Sampled) {
        sampled.set_hooks_ready(self.resource.borrow().name(), self.endpoint.can_serve());
    }
}

impl Loaders {
    /// Follows the ControllerPlugins, and returns an error while this replica lacks hooks that it would be asked for.
    pub fn update(&mut self, context: &Arc<Context>, all: &Resources) -> Result<(), String> {
        let mut earlier = std::mem::take(&mut self.all);
        let mut missing = Vec::new();
        for resource in all.values().filter(|resource| context.is_in_shard(resource)) {
            let Some(endpoint) = context.endpoint(resource) else { continue };
            let started = earlier.remove(resource.name()).unwrap_or_else(|| self.start(context, resource, endpoint));
            started.resource.send_replace(resource.clone());
            let served = started.endpoint.served();
            // A plugin that loads nowhere must not take the other plugins' hooks out of the Service.
            let ready = resource.status.condition("Ready");
            let loads_on_the_leader = ready["reason"] == "Running"
                || (ready["status"] == "True" && matches!(served.admitter, Admitter::Missing));
            match served.error {
                Some(error) if loads_on_the_leader => missing.push(error),
                None if served.is_loading && !self.was_ready => missing.push(format!("{} is loading", resource.name())),
                _ => {}
            }
            self.all.insert(resource.name().into(), started);
        }
        self.was_ready |= missing.is_empty();
        if missing.is_empty() {
            Ok(())
        } else {
            Err(format!("this replica cannot serve every hook: {}", missing.join("; ")))
        }
    }

    fn start(&self, context: &Arc<Context>, resource: &Arc<Resource>, endpoint: Arc<Endpoint>) -> Arc<Started> {
        let (sender, updates) = watch::channel(resource.clone());
        let loader = Loader {
            context: context.clone(),
            endpoint: endpoint.clone(),
            progress: self.progress.clone(),
            plugins: HashMap::new(),
        };
        let span = tracing::info_span!("hooks", controllerplugin = resource.name());
        let task = tokio::spawn(loader.run(updates).instrument(span));
        let started = Arc::new(Started { resource: sender, endpoint, _task: AbortOnDropHandle::new(task) });
        context.host.register(Arc::downgrade(&started) as Weak<dyn Sample>);
        started
    }
}

/// All of a ControllerPlugin that decides what is served.
#[derive(PartialEq)]
struct Wanted {
    conversions: Vec<String>,
    /// Each with its digest.
    active: Option<(String, Spec)>,
    candidate: Option<(String, Spec)>,
    is_bypassed: bool,
    /// For the identity and the policy, which take effect at once.
    spec: Option<Spec>,
}

impl Wanted {
    fn of(resource: &Resource) -> Self {
        let status = &resource.status;
        let webhooks = status.webhooks.clone().unwrap_or_default();
        Self {
            conversions: webhooks.declared.conversions,
            active: status.newest().map(|(digest, active)| (digest.into(), active.spec.clone())),
            candidate: resource.candidate().map(|candidate| (candidate.digest.clone(), candidate.spec.clone())),
            is_bypassed: webhooks.bypassed,
            spec: resource.effective_spec().cloned(),
        }
    }

    fn revisions(&self) -> impl Iterator<Item = &(String, Spec)> {
        self.active.iter().chain(&self.candidate)
    }
}

struct Loader {
    context: Arc<Context>,
    endpoint: Arc<Endpoint>,
    progress: Arc<Notify>,
    /// By digest, so that a candidate takes over with no gap.
    plugins: HashMap<String, Plugin>,
}

impl Loader {
    async fn run(mut self, mut updates: watch::Receiver<Arc<Resource>>) {
        loop {
            let resource = updates.borrow_and_update().clone();
            let wanted = Wanted::of(&resource);
            let keep_loaded = async {
                while !self.load(&resource, &wanted).await {
                    tokio::time::sleep(LOAD_RETRY).await;
                }
                std::future::pending().await
            };
            let has_changed = async { updates.wait_for(|now| Wanted::of(now) != wanted).await.is_ok() };
            tokio::select! {
                () = keep_loaded => {}
                has_changed = has_changed => if !has_changed { return },
            }
        }
    }

    /// Returns whether every revision has loaded. One that has not leaves its predecessor in service.
    async fn load(&mut self, resource: &Resource, wanted: &Wanted) -> bool {
        let context = self.context.clone();
        let mut specs = wanted.spec.iter().chain(wanted.revisions().map(|(_, spec)| spec));
        let identity = specs.find_map(|spec| Some((context.identity(resource.name(), spec).ok()?, spec)));
        self.endpoint.watch(identity.as_ref().map_or(&context.host.api, |(api, _)| api), &wanted.conversions);

        let mut served = Served { is_loading: true, error: None, ..self.endpoint.served() };
        // The revisions that have loaded go in front of the earlier ones.
        let mut loaded = 0;
        for (index, revision) in wanted.revisions().enumerate() {
            // The active revision does not wait for the candidate.
            self.endpoint.serve(served.clone());
            let is_active = index == 0 && wanted.active.is_some();
            match self.hooks(resource, revision, is_active, identity.as_ref()).await {
                Ok(hooks) => {
                    let mut earlier = served.converters.split_off(loaded);
                    earlier.retain(|old| old.revision.plugin.digest() != hooks.revision.plugin.digest());
                    served.converters.extend([hooks.clone()].into_iter().chain(earlier));
                    loaded += 1;
                    if wanted.active.is_none() {
                        served.admitter = Admitter::Pending { hooks, is_bypassed: wanted.is_bypassed };
                    } else if index == 0 {
                        served.admitter = Admitter::Running(hooks);
                    }
                }
                Err(reason) => {
                    served.error =
                        Some(format!("the hooks of {} cannot be loaded: {}", resource.name(), reason.message))
                }
            }
        }
        let has_loaded = served.error.is_none();
        served.converters.truncate(if has_loaded { loaded } else { REVISIONS_KEPT });
        if let Some(error) = &served.error {
            tracing::warn!(error, "hooks not loaded");
        }
        self.endpoint.serve(Served { is_loading: false, ..served });
        self.plugins.retain(|digest, _| wanted.revisions().any(|(wanted, _)| wanted == digest));
        self.progress.notify_one();
        has_loaded
    }

    async fn hooks(
        &mut self,
        resource: &Resource,
        (digest, verified): &(String, Spec),
        is_active: bool,
        identity: Option<&(Api, &Spec)>,
    ) -> Result<Arc<Hooks>, Reason> {
        let (api, spec) = identity.ok_or_else(|| Reason::new("InvalidSpec", "it has no ServiceAccount of its own"))?;
        if !self.plugins.contains_key(digest) {
            self.plugins.insert(digest.clone(), self.context.recall(digest, verified, resource).await?);
        }
        let revision = with_settings(self.plugins[digest].clone(), &verified.settings)?;
        let (hooks, resident) = self.context.hooks(resource, api, revision, spec)?;
        if let Some(resident) = resident {
            resident.started().await?;
            if is_active {
                resident.stand_by();
            }
        }
        Ok(hooks.into())
    }
}
