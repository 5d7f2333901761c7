//! The workload in which many parents read one object: ModelRoutes with the same ModelDeployment.

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, read_yaml};

use crate::{
    operator::{Launch, Operator},
    options::{Options, Side},
    rig::{Rig, namespace},
    shelf::Published,
    watch::Watch,
};

pub const CHILD: &str = "networking.istio.io/v1alpha3/VirtualService";
const VERSION: &str = "legion.legion-platform.org/v1alpha1";
const NAMESPACE: &str = "models";
const MODEL: &str = "model";

/// A cluster and a host in which this many routes have settled.
pub fn settled(options: &Options, plugin: &Published, routes: usize) -> (Rig, Operator) {
    let rig = Rig::start();
    rig.install_crds(&read_yaml("tests/cluster/crds/istio.yaml"));
    rig.install_crds(&read_yaml("tests/cluster/crds/legion.yaml"));
    rig.install([plugin]);
    rig.create(namespace(NAMESPACE));
    rig.create(json!({
        "apiVersion": VERSION, "kind": "ModelDeployment", "metadata": {"name": MODEL, "namespace": NAMESPACE},
        "spec": {"image": "model"},
        "status": {"state": "Ready", "serviceURL": "model.svc", "lastRevisionName": "first"},
    }));
    rig.create_each(routes, |number| {
        json!({
            "apiVersion": VERSION, "kind": "ModelRoute",
            "metadata": {"name": format!("route-{number}"), "namespace": NAMESPACE},
            "spec": {"urlPrefix": format!("/models/{number}"), "modelDeployments": [{"mdName": MODEL}]},
        })
    });
    let watch = Watch::open(&rig, "ModelRoute");
    let operator = Launch::new(options, &rig, Side::Windlass).start();
    watch.until(routes, "every route to be ready", |route| route["status"]["state"] == "Ready");
    operator.wait_quiet();
    rig.wait_quiet();
    (rig, operator)
}

/// A change that every route's child must follow.
pub fn set_revision(rig: &Rig, revision: &str) {
    rig.within(NAMESPACE).patch("ModelDeployment", MODEL, json!({"status": {"lastRevisionName": revision}}));
}

pub fn revision_of(child: &Value) -> &str {
    child.text("/spec/http/0/route/0/headers/request/add/knative-serving-revision")
}

/// A change that gives every route a pass and alters no child.
pub fn set_image(rig: &Rig, image: &str) {
    rig.within(NAMESPACE).patch("ModelDeployment", MODEL, json!({"spec": {"image": image}}));
}
