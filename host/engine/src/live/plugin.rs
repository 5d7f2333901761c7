//! All controllers of one plugin: starting, swapping and stopping them together.

use std::sync::{Arc, atomic::Ordering};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use windlass_cluster::Api;
use windlass_core::{
    controller_plugin::{ActiveController, Confinement},
    failure::Failure,
    object::Object,
    pace,
};

use super::{Access, Controller};
use crate::{
    host::Host,
    http::Http,
    release::{Coverage, release},
    revision::Revision,
};

const RELEASE_ATTEMPTS: u32 = 5;

/// A revision with its identity, its confinement and its caches, ready to be rehearsed or run.
#[derive(Clone)]
pub struct Deployment {
    pub revision: Revision,
    pub confinement: Arc<Confinement>,
    pub api: Api,
    pub controllers: Vec<Arc<Access>>,
}

impl Deployment {
    /// Starts to fill the caches, and does not wait for them.
    pub fn prepare(host: &Arc<Host>, api: Api, revision: Revision, confinement: Confinement) -> Result<Self, Failure> {
        let (http, confinement) = (Arc::new(Http::new(&confinement)?), Arc::new(confinement));
        let programs = revision
            .programs(&confinement.limits)
            .filter(|program| program.controller().runs_in(&confinement.namespaces));
        let open =
            |program| Arc::new(Access::open(host.clone(), api.clone(), http.clone(), program, confinement.clone()));
        let controllers = programs.map(open).collect();
        Ok(Self { revision, confinement, api, controllers })
    }

    pub async fn check_parent_kinds(&self) -> Result<(), Failure> {
        for access in &self.controllers {
            access.check_parent_kind().await?;
        }
        Ok(())
    }

    /// Whether a write has been forbidden since this was last asked.
    pub fn take_denial(&self) -> bool {
        self.controllers.iter().filter(|access| access.denied.swap(false, Ordering::Relaxed)).count() > 0
    }

    /// False only if the parents have been seen and none had one of the plugin's finalizers.
    pub fn may_hold_finalizers(&self) -> bool {
        let controllers = ActiveController::all_of(self.revision.manifest());
        self.controllers.iter().any(|access| {
            let held = |parent: Arc<Object>| controllers.iter().any(|controller| controller.holds(&parent));
            !access.has_seen_parents() || access.parents_last_seen().any(held)
        })
    }

    /// What the plugin cannot read or does not cover, in words.
    pub fn shortcomings(&self) -> Vec<String> {
        let idle = self
            .revision
            .manifest()
            .controllers
            .iter()
            .filter(|controller| !controller.runs_in(&self.confinement.namespaces));
        let idle = idle.map(|idle| {
            format!("controller {} does not run: its parents are in no namespace, and namespaces are set", idle.name)
        });
        let mut all: Vec<_> = self
            .controllers
            .iter()
            .flat_map(|access| access.failures())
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
    deployment: Deployment,
    started: Vec<Started>,
}

async fn stop(all: Vec<Started>) {
    all.iter().for_each(|started| started.stop.cancel());
    futures::future::join_all(all.into_iter().map(|started| started.task)).await;
}

fn start(access: &Arc<Access>) -> Started {
    let (controller, stop) = (Controller::new(access.clone()), CancellationToken::new());
    Started { task: AbortOnDropHandle::new(tokio::spawn(controller.clone().run(stop.clone()))), controller, stop }
}

impl Running {
    pub fn start(deployment: Deployment) -> Self {
        Self { started: deployment.controllers.iter().map(start).collect(), deployment }
    }

    pub fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    /// Passes under way finish on the old revision. Finalizers that the new one does not know are released.
    pub async fn swap(&mut self, new: Deployment) {
        let mut old = std::mem::take(&mut self.started);
        let mut added = Vec::new();
        for access in &new.controllers {
            match old.iter().position(|started| started.controller.access().program.is_same_controller(&access.program))
            {
                Some(index) => {
                    old[index].controller.swap(access.clone());
                    self.started.push(old.swap_remove(index));
                }
                None => added.push(access),
            }
        }
        stop(old).await;
        self.started.extend(added.into_iter().map(start));
        let [before, after] = [&self.deployment, &new].map(|it| ActiveController::all_of(it.revision.manifest()));
        let Deployment { api, confinement, .. } = std::mem::replace(&mut self.deployment, new);
        let controllers = &ActiveController::abandoned(&before, &after);
        if controllers.is_empty() {
            return;
        }
        // A pass of the old revision may still be about to add one.
        for started in &self.started {
            started.controller.passes_ended().await;
        }
        for attempt in 1..=RELEASE_ATTEMPTS {
            let (namespaces, selector) = (&confinement.namespaces, &confinement.selector);
            match release(&api, Coverage { controllers, namespaces, selector, except: &[] }, false).await {
                Ok(_) => return,
                Err(_) if attempt < RELEASE_ATTEMPTS => tokio::time::sleep(pace::backoff(attempt)).await,
                Err(error) => {
                    tracing::error!(%error, "cannot release the old revision's finalizers; run `windlass release` on its file")
                }
            }
        }
    }

    /// Why a controller cannot work at all, if one cannot.
    pub fn waiting(&self) -> Option<Failure> {
        self.started.iter().find_map(|started| started.controller.waiting())
    }

    pub async fn stop(self) -> Deployment {
        stop(self.started).await;
        self.deployment
    }
}
