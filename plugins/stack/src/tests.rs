use windlass_sdk::{prelude::*, testing::Cluster};

use super::*;

fn stack(spec: Value) -> Value {
    object::<Stack>("s", json!({"spec": spec}))
}

fn tool(name: &str) -> Value {
    MEMBER_KINDS[3].object(name, json!({"spec": {"stackRef": {"name": "s"}}}))
}

/// The Component `gateway-s`, with these tools as its dependencies.
fn gateway(tools: &[&str]) -> Value {
    let labels = json!({"locostack.com/stack": "s", "locostack.com/component": "Gateway"});
    let tools =
        Vec::from_iter(tools.iter().map(|name| json!({"kind": "ManagedTool", "name": name, "namespace": "default"})));
    object::<Component>("gateway-s", json!({"metadata": {"labels": labels}, "spec": {"dependencies": tools}}))
}

#[test]
fn dependencies_stay_while_a_member_kind_cannot_be_listed() {
    let mut cluster = Cluster::new();
    cluster.put(gateway(&["t"])).put(tool("u")).fail_reads("ExternalModel", Cause::NotInstalled);
    let passed = cluster.pass::<Stacks>(stack(json!({"graphStore": {}})));
    let planned = passed.planned("components/gateway/component");
    assert_eq!(planned["spec"]["dependencies"], gateway(&["t"])["spec"]["dependencies"]);
    assert_eq!(passed.planned("components/graphStore/component")["metadata"]["name"], "graphstore-s");
    assert!(passed.condition("ComponentsReconciled").message.contains("ExternalModel"));
    assert_eq!(passed.next, Next::Retry);
}

#[test]
fn components_that_cannot_be_read_do_not_concern_the_volumes() {
    let passed = Cluster::new().fail_reads("Component", Cause::Unavailable).pass::<Stacks>(stack(json!({})));
    assert_eq!(passed.condition("ComponentsReconciled").message, "Component: unavailable");
    assert_eq!(passed.condition("SharedVolumesResolved").status, ConditionStatus::True);
}

#[test]
fn a_gateway_whose_slot_is_off_or_has_an_unknown_template_gets_only_the_members() {
    for slot in [json!({"enabled": false}), json!({"template": {"name": "nope"}})] {
        let passed = Cluster::new().put(gateway(&[])).put(tool("t")).pass::<Stacks>(stack(json!({"gateway": slot})));
        assert_eq!(passed.planned("components/gateways/gateway-s")["spec"], gateway(&["t"])["spec"]);
        assert!(passed.plan.unwrap().child("components/gateway/component").is_none());
    }
}

#[test]
fn a_stacks_overrides_are_merged_over_the_catalogue() {
    let entry = json!({"image": "db:1", "env": {"A": "1", "B": "2"}, "args": ["x", "y"], "debug": true});
    let overrides = json!({"name": "mine", "env": {"B": "3"}, "args": ["z"]});
    let mut cluster = Cluster::new();
    cluster.settings(json!({"catalogue": {"mine": entry}}));
    let passed = cluster.pass::<Stacks>(stack(json!({"database": {"template": overrides}})));
    let expected = json!({"name": "mine", "image": "db:1", "env": {"A": "1", "B": "3"}, "args": ["z"], "debug": true});
    assert_eq!(passed.planned("components/database/component")["spec"]["template"], expected);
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
