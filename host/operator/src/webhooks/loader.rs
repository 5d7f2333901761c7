//! Keeps each ControllerPlugin's hooks loaded, on every replica. It writes nothing.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_cluster::Api;
use windlass_core::{crd::controller_plugin::Spec, webhook::status::Declared};
use windlass_engine::hooks::Hooks;
use windlass_sandbox::Plugin;
use windlass_webhooks::{Endpoint, Served};

use crate::{
    checks::with_settings,
    context::Context,
    reason::Reason,
    resource::{Resource, Resources},
};

const LOAD_RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Loaders {
    /// By the ControllerPlugin's name.
    all: HashMap<String, Started>,
    was_ready: bool,
    /// Notified whenever an attempt to load has ended.
    pub progress: Arc<Notify>,
}

struct Started {
    resource: watch::Sender<Arc<Resource>>,
    endpoint: Arc<Endpoint>,
    _task: AbortOnDropHandle<()>,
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
            match served.error {
                // A plugin that loads nowhere must not take the other plugins' hooks out of the Service.
                Some(error) if resource.status.condition("Ready")["status"] == "True" && served.admitting.is_none() => {
                    missing.push(error);
                }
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

    fn start(&self, context: &Arc<Context>, resource: &Arc<Resource>, endpoint: Arc<Endpoint>) -> Started {
        let (sender, updates) = watch::channel(resource.clone());
        let loader = Loader {
            context: context.clone(),
            endpoint: endpoint.clone(),
            progress: self.progress.clone(),
            plugins: HashMap::new(),
        };
        let span = tracing::info_span!("hooks", controllerplugin = resource.name());
        let task = tokio::spawn(loader.run(updates).instrument(span));
        Started { resource: sender, endpoint, _task: AbortOnDropHandle::new(task) }
    }
}

/// All of a ControllerPlugin that decides what is served.
#[derive(PartialEq)]
struct Wanted {
    declared: Declared,
    /// Each with its digest.
    active: Option<(String, Spec)>,
    candidate: Option<(String, Spec)>,
    is_held: bool,
    /// For the identity and the policy, which take effect at once.
    spec: Option<Spec>,
}

impl Wanted {
    fn of(resource: &Resource) -> Self {
        let status = &resource.status;
        Self {
            declared: status.webhooks.as_ref().map(|webhooks| webhooks.declared.clone()).unwrap_or_default(),
            active: status.last_good().map(|(digest, active)| (digest.into(), active.spec.clone())),
            candidate: resource.candidate().map(|candidate| (candidate.digest.clone(), candidate.spec.clone())),
            is_held: status.active.is_none() && status.pending_revision.is_some(),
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
        self.endpoint.watch(identity.as_ref().map_or(&context.host.api, |(api, _)| api), &wanted.declared);
        let before = self.endpoint.served();
        self.endpoint.serve(Served { is_loading: true, ..before.clone() });

        let mut served = Served::default();
        for (index, revision) in wanted.revisions().enumerate() {
            let admits = index == 0 && !wanted.is_held;
            let hooks = match &identity {
                Some((api, spec)) => self.hooks(resource, revision, api, spec).await,
                None => Err(Reason::new("InvalidSpec", "it has no ServiceAccount of its own")),
            };
            match hooks {
                Ok(hooks) => {
                    served.admitting = served.admitting.or(admits.then(|| hooks.clone()));
                    served.converting.push(hooks);
                }
                Err(reason) => {
                    served.admitting = served.admitting.or(before.admitting.clone().filter(|_| admits));
                    served.error =
                        Some(format!("the hooks of {} cannot be loaded: {}", resource.name(), reason.message));
                }
            }
            // The active revision does not wait for the candidate.
            let converting = [served.converting.as_slice(), &before.converting].concat();
            self.endpoint.serve(Served { is_loading: true, converting, ..served.clone() });
        }
        if let Some(error) = &served.error {
            tracing::warn!(error, "hooks not loaded");
            let is_new = |old: &Arc<Hooks>| {
                served.converting.iter().all(|it| it.revision.plugin.digest() != old.revision.plugin.digest())
            };
            let kept: Vec<_> = before.converting.into_iter().filter(is_new).collect();
            served.converting.extend(kept);
        }
        let has_loaded = served.error.is_none();
        self.endpoint.serve(served);
        self.plugins.retain(|digest, _| wanted.revisions().any(|(wanted, _)| wanted == digest));
        self.progress.notify_one();
        has_loaded
    }

    async fn hooks(
        &mut self,
        resource: &Resource,
        (digest, verified): &(String, Spec),
        api: &Api,
        spec: &Spec,
    ) -> Result<Arc<Hooks>, Reason> {
        if !self.plugins.contains_key(digest) {
            self.plugins.insert(digest.clone(), self.context.recall(digest, verified, resource).await?);
        }
        let revision = with_settings(self.plugins[digest].clone(), &verified.settings)?;
        self.context.hooks(api, revision, spec).map(Arc::new)
    }
}
