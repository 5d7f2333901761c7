//! A rolling update as the real Deployment controller reports it: recorded once, and replayed onto many Deployments.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, eventually};

use crate::{
    kea,
    operator::Launch,
    options::{Options, Side},
    rig::Rig,
    shelf::Published,
    watch::Watch,
};

const CONTROLLERS: &str = "deployment,replicaset";
const MANAGER: &str = "kube-controller-manager";
const NEW_IMAGE: &str = "kea-api:2";
/// 125 changes a second.
const CHANGE_EVERY: Duration = Duration::from_millis(8);
/// Between two steps of one Deployment. It slows the replay onto a few, whose steps a queue would otherwise merge.
const LEAST_GAP: Duration = Duration::from_secs(1);
/// Enough that the API server's latency does not set the pace.
const SENDERS: usize = 4;

pub struct Rollout {
    /// What the controller had written before the update, and then after each of its writes, as merge patches.
    states: Vec<Value>,
}

impl Rollout {
    /// On a cluster of its own, whose one Deployment this side makes and updates.
    pub fn record(options: &Options, plugin: &Published, side: Side) -> Self {
        let mut rig = Rig::with_controllers(CONTROLLERS);
        let parent = kea::populate(&mut rig, plugin, 1).remove(0);
        let mut launch = Launch::new(options, &rig, side);
        launch.wrap = None;
        let operator = launch.start();
        let mut seen = vec![finish(&rig, &parent, parent.text("/spec/image"))];

        let watch = Watch::open(&rig, "Deployment");
        kea::set_image(&rig, &parent, NEW_IMAGE);
        let last = finish(&rig, &parent, NEW_IMAGE);
        while seen.last().unwrap().resource_version() != last.resource_version() {
            seen.push(watch.next("the rest of the rollout").1);
        }
        operator.stop();

        let rollout = Self::of(&seen);
        assert!(rollout.steps_for_parent() > 0, "no step of the rollout concerns the parent: {:#?}", rollout.states);
        rollout
    }

    /// From the successive versions of a Deployment.
    fn of(versions: &[Value]) -> Self {
        const REVISION: &str = "deployment.kubernetes.io/revision";
        let fields = versions.iter().filter_map(|version| version["status"].as_object()).flat_map(|it| it.keys());
        let state = |version: &Value| {
            // The null of an absent field removes it, so each patch gives the whole status whatever came before.
            let status: Value = fields.clone().map(|field| (field, version["status"][field].clone())).collect();
            let revision = &version["metadata"]["annotations"][REVISION];
            json!({"metadata": {"annotations": {REVISION: revision}}, "status": status})
        };
        let mut states: Vec<_> = versions.iter().map(state).collect();
        // The operator's change of the spec is no step.
        states.dedup();
        Self { states }
    }

    pub fn steps(&self) -> usize {
        self.states.len() - 1
    }

    /// The steps that change `readyReplicas`, which a KeaAPI repeats in its own status.
    pub fn steps_for_parent(&self) -> usize {
        self.states.windows(2).filter(|pair| ready_replicas(&pair[0]) != ready_replicas(&pair[1])).count()
    }

    /// Before the update and after it.
    pub fn ready_replicas(&self) -> u64 {
        ready_replicas(&self.states[0])
    }

    /// Gives these parents' Deployments the status from before the update.
    pub fn rewind(&self, rig: &Rig, parents: &[Value]) {
        send(rig, parents, &self.states[..1], Duration::ZERO);
    }

    pub fn replay(&self, rig: &Rig, parents: &[Value]) {
        send(rig, parents, &self.states[1..], CHANGE_EVERY.max(LEAST_GAP / parents.len() as u32));
    }
}

/// Of a Deployment or a KeaAPI.
pub fn ready_replicas(object: &Value) -> u64 {
    object["status"]["readyReplicas"].as_u64().unwrap_or(0)
}

/// Does a kubelet's part until the Deployment runs only this image, and returns it.
fn finish(rig: &Rig, parent: &Value, image: &str) -> Value {
    let api = rig.within(parent.text("/metadata/namespace"));
    api.wait_until("Deployment", parent.name(), |deployment| kea::image_of(deployment) == image);
    eventually("the Deployment to roll out", || {
        // A real Pod takes seconds to start, in which the controllers say all that they have to say.
        rig.wait_quiet();
        let deployment = api.get("Deployment", parent.name());
        if let Some(pod) = api.list("Pod", "").iter().find(|pod| pod.condition("Ready").is_none()) {
            let ready = json!({"type": "Ready", "status": "True"});
            api.patch_status("Pod", pod.name(), json!({"phase": "Running", "conditions": [ready]}));
        }
        let status = &deployment["status"];
        let is_done = status["observedGeneration"] == deployment["metadata"]["generation"]
            && deployment.condition("Progressing").is_some_and(|it| it["reason"] == "NewReplicaSetAvailable")
            && ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|n| status[n] == parent["spec"]["replicas"]);
        if is_done { Ok(deployment) } else { Err(format!("its status is {status:#}")) }
    })
}

/// Each state reaches every Deployment before the next, so that no operator's queue merges two.
fn send(rig: &Rig, parents: &[Value], states: &[Value], every: Duration) {
    let (started, api) = (Instant::now(), &rig.as_manager(MANAGER));
    let send_share = |sender: usize| {
        for (step, state) in states.iter().enumerate() {
            for (number, parent) in parents.iter().enumerate().skip(sender).step_by(SENDERS) {
                let due = started + every * (step * parents.len() + number) as u32;
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let status = format!("{}/status", parent.name());
                api.within(parent.text("/metadata/namespace")).patch("Deployment", &status, state.clone());
            }
        }
    };
    thread::scope(|scope| {
        for sender in 0..SENDERS {
            scope.spawn(move || send_share(sender));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_new_status_is_a_step_and_replaces_the_one_before() {
        let statuses = [
            json!({"replicas": 2, "readyReplicas": 2}),
            json!({"replicas": 2, "readyReplicas": 2}),
            json!({"replicas": 3, "readyReplicas": 2, "unavailableReplicas": 1}),
            json!({"replicas": 3, "readyReplicas": 3}),
        ];
        let rollout = Rollout::of(&statuses.clone().map(|status| json!({"status": status})));
        assert_eq!((rollout.steps(), rollout.steps_for_parent()), (2, 1));
        let replayed = rollout.states.iter().fold(json!({}), |deployment, state| deployment.with(state.clone()));
        assert_eq!(replayed["status"], statuses[3]);
    }
}
