//! `windlass serve`, and the way of a plugin from a file through a registry to the host.

mod artifacts;
mod identity;
mod install;
mod install_apply;
mod least_privilege;
mod lifecycle;
mod pulls;
mod registry_forms;
mod replicas;
mod rollout;

use windlass_cluster_tests::*;

/// A Script with one ConfigMap of the same name.
fn one_child(name: &str, value: &str) -> Value {
    script(name, [child(config_map(name, json!({"value": value})))])
}

/// The same as a Probe.
fn probe_with_child(name: &str, value: &str) -> Value {
    one_child(name, value).with(json!({"kind": "Probe"}))
}

fn probe(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Probe", "metadata": {"name": name}, "spec": spec})
}

/// Applies such a parent and waits for its child, which shows that its plugin is at work.
#[track_caller]
fn assert_served(t: &Api, parent: Value) {
    let value = parent.text("/spec/children/0/object/data/value");
    t.apply(parent.clone());
    t.wait_field("ConfigMap", parent.name(), "/data/value", value);
    t.wait_condition(parent.text("/kind"), parent.name(), "Ready", "True");
}

/// A version of `script` that succeeds and emits no children.
fn emptied_script() -> Plugin {
    Plugin::built("script").with_manifest(|manifest| {
        manifest["version"] = json!("emptied");
        manifest["settingsSchema"]["properties"]["empty"]["default"] = json!(true);
    })
}

#[track_caller]
fn assert_deleted_nothing(host: &Host) {
    let deletions: Vec<_> = host.writes().into_iter().filter(|call| call.verb == "delete").collect();
    assert!(deletions.is_empty(), "{deletions:#?}");
}

/// Waits until the wanted revision is reported as unusable or held, with this digest still running.
#[track_caller]
fn wait_stalled(op: &Operator, name: &str, running: &str, words: &[&str]) -> Value {
    op.wait_behind(name, words);
    op.wait_condition(CONTROLLER_PLUGIN, name, "Stalled", "True");
    op.wait_condition(CONTROLLER_PLUGIN, name, "Ready", "True");
    let plugin = op.plugin(name);
    assert_eq!(plugin["status"]["activeDigest"], running);
    plugin
}
