//! All controllers of one plugin: starting, swapping and stopping them together.

use std::sync::{Arc, atomic::Ordering};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    crd::controller_plugin::{ActiveController, Policy},
    rate_limit,
};

use super::{
    informers::{Duty, Informers, Setup},
    parents::FinalizerCensus,
    worker::Controller,
};
use crate::{
    host::Host,
    http::Http,
    release::Release,
    revision::{ControllerSpec, Revision},
    safeguards::Safeguards,
};

const RELEASE_ATTEMPTS: u32 = 5;

/// A revision with its identity, its policy and its informers, ready to be previewed or run.
#[derive(Clone)]
pub struct PluginRuntime {
    pub revision: Revision,
    pub policy: Arc<Policy>,
    pub api: Api,
    pub controllers: Vec<Arc<Informers>>,
    setup: Setup,
}

impl PluginRuntime {
    /// Starts to fill the caches, and does not wait for them.
    pub fn prepare(
        host: &Arc<Host>,
        api: Api,
        revision: Revision,
        policy: Policy,
        safeguards: Option<Arc<Safeguards>>,
    ) -> Result<Self, Error> {
        let http = Arc::new(Http::new(&policy)?);
        if let Some(safeguards) = &safeguards {
            safeguards.gate.enter_scope(&policy.scope());
        }
        let setup = Setup { host: host.clone(), api, http, policy: policy.into(), duty: Duty::Reconcile, safeguards };
        Ok(Self::open(setup, revision))
    }

    /// The same revision for another duty, in these namespaces.
    pub fn with_duty(&self, duty: Duty, namespaces: Vec<String>) -> Self {
        let policy = Arc::new(Policy { namespaces, ..Policy::clone(&self.policy) });
        Self::open(Setup { policy, duty, ..self.setup.clone() }, self.revision.clone())
    }

    fn open(setup: Setup, revision: Revision) -> Self {
        let controllers = revision
            .controller_specs(&setup.policy.limits)
            .filter(|spec| spec.controller().runs_in(&setup.policy.namespaces))
            .map(|spec| Arc::new(Informers::open(setup.clone(), spec)))
            .collect();
        Self { revision, policy: setup.policy.clone(), api: setup.api.clone(), controllers, setup }
    }

    pub fn safeguards(&self) -> Option<&Arc<Safeguards>> {
        self.setup.safeguards.as_ref()
    }

    pub fn counterpart(&self, spec: &ControllerSpec) -> Option<&Arc<Informers>> {
        self.controllers.iter().find(|informers| informers.spec.is_same_controller(spec))
    }

    pub async fn check_parent_kinds(&self) -> Result<(), Error> {
        for informers in &self.controllers {
            informers.check_parent_kind().await?;
        }
        Ok(())
    }

    /// The fields that the revision knows and that the live CRDs have ceased to serve.
    pub async fn hidden_fields(&self) -> Result<Vec<String>, Error> {
        let mut fields = Vec::new();
        for informers in &self.controllers {
            fields.extend(informers.hidden_fields(None).await?);
        }
        fields.sort();
        fields.dedup();
        Ok(fields)
    }

    /// Whether a write has been forbidden since this was last asked.
    pub fn take_denial(&self) -> bool {
        self.controllers.iter().filter(|informers| informers.denied.swap(false, Ordering::Relaxed)).count() > 0
    }

    /// Tells the gate which parents exist, so that it can tell them from those that are created later.
    pub fn record_scope(&self) {
        let Some(safeguards) = self.safeguards().filter(|safeguards| !safeguards.gate.is_complete()) else { return };
        let unlisted: Vec<_> =
            self.controllers.iter().flat_map(|it| it.unlisted()).map(|(namespace, _)| namespace).collect();
        let parents = self.controllers.iter().flat_map(|informers| {
            let tracked = informers.all_parents().filter(|parent| informers.is_tracked(parent));
            tracked.map(|parent| (informers.spec.controller().name.as_str(), parent))
        });
        safeguards.gate.record_scope(self.policy.scope(), &unlisted, parents);
    }

    /// False if the caches show that no parent has one of these finalizers.
    pub fn may_be_held_by(&self, controller: &ActiveController) -> bool {
        let mut watchers = self.controllers.iter().filter(|it| it.spec.controller().parent == controller.parent);
        watchers.any(|it| it.unlisted().next().is_some() || it.all_parents().any(|parent| controller.holds(&parent)))
    }

    pub fn finalizer_census(&self) -> FinalizerCensus {
        let mut census = FinalizerCensus::default();
        for informers in &self.controllers {
            informers.add_to_census(&mut census);
        }
        for (namespace, _) in &census.unlisted {
            census.listed.retain(|listed| Some(listed) != namespace.as_ref());
        }
        census
    }

    /// What the plugin cannot read or does not cover, in words.
    pub fn warnings(&self) -> Vec<String> {
        let errors = self.controllers.iter().flat_map(|informers| informers.failures());
        let mut warnings: Vec<_> = errors.map(|error| error.message).collect();
        for informers in &self.controllers {
            let name = &informers.spec.controller().name;
            warnings.extend(informers.failure.lock().as_ref().map(|why| format!("controller {name} fails: {why}")));
        }
        for controller in &self.revision.manifest().controllers {
            if self.setup.duty == Duty::Reconcile && !controller.runs_in(&self.policy.namespaces) {
                let name = &controller.name;
                warnings.push(format!(
                    "controller {name} does not run: its parents are in no namespace, and namespaces are set"
                ));
            }
        }
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

struct Started {
    controller: Arc<Controller>,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// Dropping it abandons the passes under way; `stop` lets them finish.
pub struct Running {
    runtime: PluginRuntime,
    started: Vec<Started>,
}

async fn stop(all: Vec<Started>) {
    for started in &all {
        started.stop.cancel();
    }
    futures::future::join_all(all.into_iter().map(|started| started.task)).await;
}

fn start(informers: &Arc<Informers>) -> Started {
    let controller = Controller::new(informers.clone());
    let stop = CancellationToken::new();
    Started { task: AbortOnDropHandle::new(tokio::spawn(controller.clone().run(stop.clone()))), controller, stop }
}

impl Running {
    pub fn start(runtime: PluginRuntime) -> Self {
        Self { started: runtime.controllers.iter().map(start).collect(), runtime }
    }

    pub fn runtime(&self) -> &PluginRuntime {
        &self.runtime
    }

    /// Passes under way finish on the old revision. Finalizers that the new one does not know are renamed or released,
    /// except under safeguards, where the caller keeps a record of them and does that.
    pub async fn swap(&mut self, new: PluginRuntime) {
        let mut old = std::mem::take(&mut self.started);
        let mut added = Vec::new();
        for informers in &new.controllers {
            match old.iter().position(|started| started.controller.informers().spec.is_same_controller(&informers.spec))
            {
                Some(index) => {
                    old[index].controller.swap(informers.clone());
                    self.started.push(old.swap_remove(index));
                }
                None => added.push(informers),
            }
        }
        stop(old).await;
        self.started.extend(added.into_iter().map(start));
        let old = std::mem::replace(&mut self.runtime, new);
        let successors = ActiveController::all_of(self.runtime.revision.manifest());
        let abandoned = ActiveController::abandoned(&ActiveController::all_of(old.revision.manifest()), &successors);
        if abandoned.is_empty() && old.policy.namespaces == self.runtime.policy.namespaces {
            return;
        }
        // A pass that began before the swap may still be about to add a finalizer.
        for started in &self.started {
            started.controller.passes_ended().await;
        }
        if old.safeguards().is_some() {
            return;
        }
        let release = Release {
            plugin: &old.revision.manifest().name,
            controllers: &abandoned,
            namespaces: &old.policy.namespaces,
            scope: old.policy.scope(),
            successors: &successors,
            ..Release::default()
        };
        for attempt in 1..=RELEASE_ATTEMPTS {
            match release.run(&old.api).await {
                Ok(_) => return,
                Err(_) if attempt < RELEASE_ATTEMPTS => tokio::time::sleep(rate_limit::backoff(attempt)).await,
                Err(error) => {
                    tracing::error!(%error, "cannot release the old revision's finalizers; run `windlass release` on its file")
                }
            }
        }
    }

    /// Queues a pass for every parent.
    pub fn resync(&self) {
        for started in &self.started {
            started.controller.resync();
        }
    }

    /// Why a controller cannot work at all, if one cannot.
    pub fn waiting(&self) -> Option<Error> {
        self.started.iter().find_map(|started| started.controller.waiting())
    }

    pub async fn stop(self) -> PluginRuntime {
        stop(self.started).await;
        self.runtime
    }
}
