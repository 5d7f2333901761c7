use windlass_sdk::{
    prelude::*,
    testing::{Cluster, Passed},
};

use super::*;

fn kea(spec: Value) -> Value {
    object::<KeaAPI>("k", json!({"spec": spec}))
}

#[test]
fn empty_values_get_the_defaults() {
    let mut cluster = Cluster::new();
    let passed =
        cluster.pass::<Kea>(kea(json!({"image": "", "tokenSecretName": "", "service": {"port": 0, "type": ""}})));
    assert_eq!(passed.status["endpoint"], "http://k.default.svc:8080");
    assert_eq!(passed.next, Next::After(Duration::seconds(10)));
    assert_eq!(passed.planned("service")["spec"]["type"], "ClusterIP");
    assert_eq!(image(&passed), "kea-api:latest");
    assert_eq!(passed.planned("token")["metadata"]["name"], "k-token");
}

fn image(passed: &Passed) -> &Value {
    &passed.planned("deployment")["spec"]["template"]["spec"]["containers"][0]["image"]
}

#[test]
fn only_a_chosen_image_replaces_a_running_one() {
    let pod = json!({"containers": [{"name": "proxy", "image": "proxy:1"}, {"name": "kea-api", "image": "kea:7"}]});
    let mut cluster = Cluster::new();
    cluster.put(object::<Deployment>("k", json!({"spec": {"template": {"spec": pod}}})));
    assert_eq!(image(&cluster.pass::<Kea>(kea(json!({})))), "kea:7");
    assert_eq!(image(&cluster.pass::<Kea>(kea(json!({"image": "kea:8"})))), "kea:8");
    assert_eq!(image(&cluster.settings(json!({"defaultImage": "kea:9"})).pass::<Kea>(kea(json!({})))), "kea:9");
}

#[test]
fn the_service_follows_a_selector_with_expressions() {
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
    let spec = json!({"selector": selector, "template": {"metadata": {"labels": {"app": "kea"}}}});
    let passed = Cluster::new().put(object::<Deployment>("k", json!({"spec": spec}))).pass::<Kea>(kea(json!({})));
    assert_eq!(passed.planned("deployment")["spec"]["selector"], selector);
    assert_eq!(passed.planned("service")["spec"]["selector"], json!({"app": "kea"}));
}

#[test]
fn one_ready_replica_is_ready_whatever_phase_was_stored() {
    let mut cluster = Cluster::new();
    cluster.put(object::<Deployment>("k", json!({"status": {"readyReplicas": 1}})));
    let passed = cluster
        .pass::<Kea>(json!({"metadata": {"name": "k"}, "spec": {"replicas": 3}, "status": {"phase": "Pending"}}));
    assert_eq!((&passed.status["phase"], &passed.status["readyReplicas"]), (&json!("Ready"), &json!(1)));
}

#[test]
fn a_failed_write_is_named_and_retried() {
    let passed = Cluster::new().fail_writes("Role", Cause::Forbidden).pass::<Kea>(kea(json!({})));
    assert_eq!(passed.condition("Ready").message, "Role default/k: forbidden");
    assert_eq!(passed.next, Next::Retry);
}

#[test]
fn an_unreadable_secret_is_not_an_invalid_one() {
    let passed = Cluster::new().fail_reads("Secret", Cause::Unavailable).pass::<Kea>(kea(json!({})));
    assert_eq!(passed.condition("Ready").reason, "ReconcileError");
}
