//! The workload that both operators can serve: KeaAPIs.

use std::time::Instant;

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, Plugin};

use crate::{
    operator::account,
    options::Side,
    rig::{Rig, count_writes, namespace},
    shelf::{Published, Shelf},
    watch::Watch,
};

pub const PLUGIN: &str = "kea-api";
pub const KIND: &str = "KeaAPI";
pub const REQUEUE: &str = "5m";
/// To authorise a request the API server may go through every RoleBinding of its namespace, and each parent adds one.
const PER_NAMESPACE: usize = 100;
const NAMESPACE_PREFIX: &str = "team-";

pub fn publish(shelf: &Shelf) -> Published {
    shelf.publish(&Plugin::built(PLUGIN), json!({"requeueShort": REQUEUE, "requeueLong": REQUEUE}))
}

/// Names sort as their numbers do.
fn name_of(parent: usize) -> String {
    format!("parent-{parent:05}")
}

fn namespace_of(parent: usize) -> String {
    format!("{NAMESPACE_PREFIX}{:03}", parent / PER_NAMESPACE)
}

pub fn is_in_workload(object: &Value) -> bool {
    object.text("/metadata/namespace").starts_with(NAMESPACE_PREFIX)
}

/// An empty cluster with the plugin installed and this many new parents, which are returned too.
pub fn cluster(plugin: &Published, parents: usize) -> (Rig, Vec<Value>) {
    let mut rig = Rig::start();
    let parents = populate(&mut rig, plugin, parents);
    (rig, parents)
}

pub fn populate(rig: &mut Rig, plugin: &Published, parents: usize) -> Vec<Value> {
    rig.parents = parents;
    rig.install([plugin]);
    rig.create_each(parents.div_ceil(PER_NAMESPACE), |number| namespace(&namespace_of(number * PER_NAMESPACE)));
    rig.create_each(parents, |number| {
        let resources = json!({"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}});
        json!({
            "apiVersion": "kea.unkin.net/v1alpha1", "kind": KIND,
            "metadata": {"name": name_of(number), "namespace": namespace_of(number)},
            // An edit away from the tag `latest` would also have to reset the pull policy that it defaults.
            "spec": {"replicas": 2, "image": "kea-api:1", "resources": resources},
        })
    })
}

/// All that a side has written so far, but for the host's own objects.
pub fn writes_to_workload(rig: &Rig, side: Side) -> f64 {
    let mut requests = rig.requests_by(account(side));
    requests.retain(|request| request.namespace != rig.namespace);
    count_writes(&requests)
}

/// When the last of the parents was reported on. One that reports an error does not count.
pub fn wait_converged(watch: &Watch, parents: usize) -> Instant {
    watch.until(parents, "every parent to have its status", |parent| {
        parent["status"]["observedGeneration"] == parent["metadata"]["generation"]
            && parent["status"]["phase"] == "Progressing"
    })
}

/// Changes a parent's image, which its Deployment must follow.
pub fn set_image(rig: &Rig, parent: &Value, image: &str) {
    rig.within(parent.text("/metadata/namespace")).patch(KIND, parent.name(), json!({"spec": {"image": image}}));
}

pub fn image_of(deployment: &Value) -> &str {
    deployment.text("/spec/template/spec/containers/0/image")
}
