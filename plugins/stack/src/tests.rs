use windlass_sdk::{prelude::*, testing::Cluster};

use super::*;

fn stack(spec: Value) -> Value {
    object::<Stack>("s", json!({"spec": spec}))
}

fn tool(name: &str) -> Value {
    object::<ManagedTool>(name, json!({"spec": {"stackRef": {"name": "s"}}}))
}

fn dependencies(cluster: &Cluster, gateway: &str) -> Vec<Value> {
    let gateway = cluster.get("Component", gateway).unwrap();
    gateway["spec"]["dependencies"].as_array().into_iter().flatten().map(|each| each["name"].clone()).collect()
}

#[test]
fn dependencies_stay_while_a_member_kind_cannot_be_listed() {
    let mut cluster = Cluster::new();
    cluster.put(tool("t")).pass::<Stacks>(stack(json!({})));
    cluster.put(tool("u")).fail_reads("ExternalModel", Cause::NotInstalled);
    let passed = cluster.pass::<Stacks>(stack(json!({"graphStore": {}})));
    assert_eq!(dependencies(&cluster, "gateway-s"), ["t"]);
    assert!(cluster.get("Component", "graphstore-s").is_some());
    assert!(passed.condition("ComponentsReconciled").message.contains("ExternalModel"));
    assert_eq!(passed.next, Next::Retry);
}

#[test]
fn nothing_is_pruned_while_components_cannot_be_read() {
    let mut cluster = Cluster::new();
    cluster.pass::<Stacks>(stack(json!({})));
    let passed = cluster.fail_reads("Component", Cause::Unavailable).pass::<Stacks>(stack(json!({})));
    assert!(cluster.get("Component", "database-s").is_some());
    assert_eq!(passed.condition("SharedVolumesResolved").status, Truth::True);
}

#[test]
fn a_gateway_with_an_unknown_template_keeps_its_own_and_gets_members() {
    let mut cluster = Cluster::new();
    cluster.pass::<Stacks>(stack(json!({})));
    cluster.put(tool("t")).pass::<Stacks>(stack(json!({"gateway": {"template": {"name": "nope"}}})));
    assert_eq!(cluster.get("Component", "gateway-s").unwrap()["spec"]["template"]["name"], "litellm");
    assert_eq!(dependencies(&cluster, "gateway-s"), ["t"]);
}

#[test]
fn a_users_gateway_with_the_slots_name_is_only_patched_while_the_slot_is_off() {
    let labels = json!({"locostack.com/stack": "s", "locostack.com/component": "Gateway"});
    let mut cluster = Cluster::new();
    cluster.put(tool("t")).put(object::<Component>("gateway-s", json!({"metadata": {"labels": labels}, "spec": {}})));
    cluster.pass::<Stacks>(stack(json!({"gateway": {"enabled": false}})));
    assert_eq!(dependencies(&cluster, "gateway-s"), ["t"]);
    assert_eq!(cluster.get("Component", "gateway-s").unwrap()["metadata"]["ownerReferences"], Value::Null);
}

#[test]
fn every_obstacle_to_binding_is_named() {
    let spec = json!({
        "capacity": {"storage": "1G"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "fast",
        "volumeMode": "Block",
        "claimRef": {"namespace": "elsewhere", "name": "s-v"},
    });
    let volume = object::<PersistentVolume>("v", json!({"spec": spec}));
    let passed = Cluster::new().put(volume).pass::<Stacks>(stack(json!({"sharedVolumes": ["v"]})));
    let message = &passed.condition("SharedVolumesResolved").message;
    for words in ["storage class", "ReadWriteMany", "smaller", "Block", "claimRef"] {
        assert!(message.contains(words), "{message}");
    }
}
