//! Starts, swaps and stops all controllers of one plugin together.

use std::{collections::HashSet, sync::Arc};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use windlass_core::{
    abi::error::Error,
    crd::{controller_plugin::ActiveController, rollout_status::ShortHash},
    rate_limit,
};

use super::{
    lineup::{Lineup, Turns},
    plugin::PluginRuntime,
    worker::Controller,
};
use crate::release::Release;

const RELEASE_ATTEMPTS: u32 = 5;

struct Started {
    controller: Arc<Controller>,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// Dropping it abandons the passes under way; `stop` lets them finish.
pub struct Running {
    runtime: PluginRuntime,
    started: Vec<Started>,
    turns: Arc<Turns>,
}

async fn stop(all: Vec<Started>) {
    for started in &all {
        started.stop.cancel();
    }
    futures::future::join_all(all.into_iter().map(|started| started.task)).await;
}

fn start(lineup: Lineup, turns: &Arc<Turns>) -> Started {
    let controller = Controller::new(lineup, turns.clone());
    let stop = CancellationToken::new();
    Started { task: AbortOnDropHandle::new(tokio::spawn(controller.clone().run(stop.clone()))), controller, stop }
}

impl Running {
    pub fn start(runtime: PluginRuntime) -> Self {
        let turns = Arc::default();
        Self { started: runtime.lineups().into_iter().map(|lineup| start(lineup, &turns)).collect(), runtime, turns }
    }

    pub fn runtime(&self) -> &PluginRuntime {
        &self.runtime
    }

    /// Passes under way finish on the old revision. Finalizers that the new one does not know are renamed or released,
    /// except under safeguards, where the caller keeps a record of them and does that.
    pub async fn swap(&mut self, new: PluginRuntime) {
        let mut old = std::mem::take(&mut self.started);
        let mut added = Vec::new();
        for lineup in new.lineups() {
            let spec = &lineup.first().spec;
            match old.iter().position(|started| started.controller.informers().spec.is_same_controller(spec)) {
                Some(index) => {
                    old[index].controller.swap(lineup);
                    self.started.push(old.swap_remove(index));
                }
                None => added.push(lineup),
            }
        }
        stop(old).await;
        self.started.extend(added.into_iter().map(|lineup| start(lineup, &self.turns)));
        let old = std::mem::replace(&mut self.runtime, new);
        let successors = ActiveController::all_of(self.runtime.revision.manifest());
        let earlier =
            [&old].into_iter().chain(old.next()).flat_map(|it| ActiveController::all_of(it.revision.manifest()));
        let abandoned = ActiveController::abandoned(&Vec::from_iter(earlier), &successors);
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

    /// Queues a pass for these parents, ahead of a resync.
    pub fn wake(&self, parents: &HashSet<ShortHash>) {
        for started in &self.started {
            started.controller.wake_all(parents);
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
