//! All controllers of one plugin: starting, swapping and stopping them together.

use std::sync::{Arc, atomic::Ordering};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    crd::controller_plugin::{ActiveController, Policy},
    object::Object,
    rate_limit,
};

use super::{Controller, Informers};
use crate::{
    host::Host,
    http::Http,
    release::{Coverage, release},
    revision::Revision,
};

const RELEASE_ATTEMPTS: u32 = 5;

/// A revision with its identity, its policy and its informers, ready to be previewed or run.
#[derive(Clone)]
pub struct PluginRuntime {
    pub revision: Revision,
    pub policy: Arc<Policy>,
    pub api: Api,
    pub controllers: Vec<Arc<Informers>>,
}

impl PluginRuntime {
    /// Starts to fill the caches, and does not wait for them.
    pub fn prepare(host: &Arc<Host>, api: Api, revision: Revision, policy: Policy) -> Result<Self, Error> {
        let (http, policy) = (Arc::new(Http::new(&policy)?), Arc::new(policy));
        let controller_specs =
            revision.controller_specs(&policy.limits).filter(|spec| spec.controller().runs_in(&policy.namespaces));
        let open = |spec| Arc::new(Informers::open(host.clone(), api.clone(), http.clone(), spec, policy.clone()));
        let controllers = controller_specs.map(open).collect();
        Ok(Self { revision, policy, api, controllers })
    }

    pub async fn check_parent_kinds(&self) -> Result<(), Error> {
        for informers in &self.controllers {
            informers.check_parent_kind().await?;
        }
        Ok(())
    }

    /// Whether a write has been forbidden since this was last asked.
    pub fn take_denial(&self) -> bool {
        self.controllers.iter().filter(|informers| informers.denied.swap(false, Ordering::Relaxed)).count() > 0
    }

    /// False only if the parents have been seen and none had one of the plugin's finalizers.
    pub fn may_hold_finalizers(&self) -> bool {
        let controllers = ActiveController::all_of(self.revision.manifest());
        self.controllers.iter().any(|informers| {
            let held = |parent: Arc<Object>| controllers.iter().any(|controller| controller.holds(&parent));
            !informers.has_seen_parents() || informers.parents_last_seen().any(held)
        })
    }

    /// What the plugin cannot read or does not cover, in words.
    pub fn shortcomings(&self) -> Vec<String> {
        let idle = self
            .revision
            .manifest()
            .controllers
            .iter()
            .filter(|controller| !controller.runs_in(&self.policy.namespaces));
        let idle = idle.map(|idle| {
            format!("controller {} does not run: its parents are in no namespace, and namespaces are set", idle.name)
        });
        let mut all: Vec<_> = self
            .controllers
            .iter()
            .flat_map(|informers| informers.failures())
            .map(|failure| failure.message)
            .chain(idle)
            .collect();
        all.sort();
        all.dedup();
        all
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
    all.iter().for_each(|started| started.stop.cancel());
    futures::future::join_all(all.into_iter().map(|started| started.task)).await;
}

fn start(informers: &Arc<Informers>) -> Started {
    let (controller, stop) = (Controller::new(informers.clone()), CancellationToken::new());
    Started { task: AbortOnDropHandle::new(tokio::spawn(controller.clone().run(stop.clone()))), controller, stop }
}

impl Running {
    pub fn start(runtime: PluginRuntime) -> Self {
        Self { started: runtime.controllers.iter().map(start).collect(), runtime }
    }

    pub fn runtime(&self) -> &PluginRuntime {
        &self.runtime
    }

    /// Passes under way finish on the old revision. Finalizers that the new one does not know are released.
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
        let [before, after] = [&self.runtime, &new].map(|it| ActiveController::all_of(it.revision.manifest()));
        let PluginRuntime { api, policy, .. } = std::mem::replace(&mut self.runtime, new);
        let controllers = &ActiveController::abandoned(&before, &after);
        if controllers.is_empty() {
            return;
        }
        // A pass of the old revision may still be about to add one.
        for started in &self.started {
            started.controller.passes_ended().await;
        }
        for attempt in 1..=RELEASE_ATTEMPTS {
            let (namespaces, selector) = (&policy.namespaces, &policy.selector);
            match release(&api, Coverage { controllers, namespaces, selector, except: &[] }, false).await {
                Ok(_) => return,
                Err(_) if attempt < RELEASE_ATTEMPTS => tokio::time::sleep(rate_limit::backoff(attempt)).await,
                Err(error) => {
                    tracing::error!(%error, "cannot release the old revision's finalizers; run `windlass release` on its file")
                }
            }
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
