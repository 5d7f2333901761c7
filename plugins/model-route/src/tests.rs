use windlass_sdk::{
    prelude::*,
    testing::{Cluster, Passed},
};

use super::*;

fn deployment(name: &str, state: &str, host: &str) -> Value {
    object::<ModelDeployment>(name, json!({"status": {"state": state, "serviceURL": host, "lastRevisionName": "v1"}}))
}

fn route(prefix: &str, weights: &[Option<i32>]) -> Value {
    let targets = ["a", "b"].iter().zip(weights).map(|(name, weight)| json!({"mdName": name, "weight": weight}));
    object::<ModelRoute>("r", json!({"spec": {"urlPrefix": prefix, "modelDeployments": Vec::from_iter(targets)}}))
}

fn hosts(passed: &Passed) -> Vec<Value> {
    let service = passed.planned("route");
    let destinations = service["spec"]["http"][0]["route"].as_array().into_iter().flatten();
    destinations.map(|each| each["destination"]["host"].clone()).collect()
}

#[test]
fn each_invalid_spec_names_its_field_and_is_not_retried() {
    for (prefix, weights, field) in [
        ("x", &[None][..], "spec.urlPrefix"),
        ("/x", &[], "spec.modelDeployments must"),
        ("/x", &[Some(1), None], "[1].weight is required"),
        ("/x", &[Some(-1)], "[0].weight must not be negative"),
        ("/x", &[Some(0), Some(0)], "weight above 0"),
    ] {
        let passed = Cluster::new().pass::<Routes>(route(prefix, weights));
        let ready = passed.condition("Ready");
        assert!(ready.reason == "InvalidSpec" && ready.message.contains(field), "{ready:?}");
        assert_eq!(passed.next, Next::WhenChanged);
    }
}

#[test]
fn a_processing_target_is_used_only_when_none_is_ready() {
    let route = route("/x", &[Some(50), Some(50)]);
    let mut cluster = Cluster::new();
    cluster.put(deployment("a", "Processing", "a.svc")).put(deployment("b", "Ready", "b.svc"));
    assert_eq!(hosts(&cluster.pass::<Routes>(&route)), ["b.svc"]);
    cluster.put(deployment("b", "Ready", ""));
    assert_eq!(hosts(&cluster.pass::<Routes>(&route)), ["a.svc"]);
}

#[test]
fn a_failed_read_gives_no_plan() {
    let passed = Cluster::new().fail_reads("ModelDeployment", Cause::Unavailable).pass::<Routes>(route("/x", &[None]));
    assert_eq!((passed.condition("Ready").reason.as_str(), passed.next), ("ApplyFailed", Next::Retry));
    assert!(passed.plan.is_err());
}

#[test]
fn an_earlier_operators_empty_state_is_replaced() {
    let mut route = route("/x", &[None]);
    route["status"] = json!({"edgeUrl": "", "state": ""});
    assert_eq!(Cluster::new().pass::<Routes>(route).status["state"], "Processing");
}

#[test]
fn the_namespace_header_follows_the_setting() {
    let mut cluster = Cluster::new();
    cluster.settings(json!({"knativeNamespace": "models"})).put(deployment("a", "Ready", "a.svc"));
    let passed = cluster.pass::<Routes>(route("/x", &[None]));
    let service = passed.planned("route");
    assert_eq!(
        service["spec"]["http"][1]["route"][0]["headers"]["request"]["add"]["knative-serving-namespace"],
        "models"
    );
}
