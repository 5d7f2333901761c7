use windlass_sdk::{prelude::*, testing::Cluster};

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
    assert_eq!(cluster.get("Service", "k").unwrap()["spec"]["type"], "ClusterIP");
    let deployment = cluster.get("Deployment", "k").unwrap();
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "kea-api:latest");
    assert!(cluster.get("Secret", "k-token").is_some());
}

#[test]
fn one_ready_replica_is_ready() {
    let mut cluster = Cluster::new();
    cluster.pass::<Kea>(kea(json!({"replicas": 3})));
    cluster.put(object::<Deployment>("k", json!({"status": {"readyReplicas": 1}})));
    let passed = cluster.pass::<Kea>(kea(json!({"replicas": 3})));
    assert_eq!((&passed.status["phase"], &passed.status["readyReplicas"]), (&json!("Ready"), &json!(1)));
}

#[test]
fn the_first_failure_ends_the_writing() {
    let mut cluster = Cluster::new();
    let passed = cluster.fail_writes("Role", Cause::Forbidden).pass::<Kea>(kea(json!({})));
    assert_eq!(passed.condition("Ready").message, "Role default/k: forbidden");
    assert_eq!((passed.next, cluster.get("Deployment", "k")), (Next::Retry, None));
}

#[test]
fn an_unreadable_secret_is_not_an_invalid_one() {
    let passed = Cluster::new().fail_reads("Secret", Cause::Unavailable).pass::<Kea>(kea(json!({})));
    assert_eq!(passed.condition("Ready").reason, "ReconcileError");
}
