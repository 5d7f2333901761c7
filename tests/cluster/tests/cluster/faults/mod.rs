//! What the host must get right when caches lag, requests fail, processes die and others interfere.

mod abuse;
mod changes;
mod control_plane;
mod crash_points;
mod crashes;
mod deletions;
mod gateways;
mod histories;
mod lag;
mod limits;
mod load;
mod outages;
mod quiet;
mod random;
mod restore;
mod scarcity;
mod skipping;
mod snapshot;
mod warm_up;

use windlass_cluster_tests::*;

use crate::stated::{
    PROBE_RECONCILED, SCRIPT_FINALIZER, SCRIPT_RECONCILED, Stating, deletes, object, plain, probe, writes_to,
};

/// Selects the children of every plugin.
const MARKED: &str = "windlass.dev/plugin";

/// A test plugin's first controller, with only these kinds and only in the parent's namespace. It opens few watches
/// and sees nothing of other tests. A kind that is neither read nor patched is watched by label.
fn narrowed(plugin: &str, reads: &[&str], writes: &[&str], patches: &[&str]) -> Plugin {
    Plugin::built(plugin).with_manifest(|manifest| {
        let mut controller = manifest["controllers"][0].with(json!({"retired": null}));
        for (list, kinds) in [("reads", reads), ("writes", writes), ("patches", patches)] {
            let grants = controller.items(&format!("/{list}")).iter();
            let wanted = grants.filter(|grant| kinds.contains(&grant.text("/resource/kind")));
            controller[list] = wanted.map(|grant| grant.with(json!({"scope": "parent"}))).collect();
        }
        manifest["controllers"] = json!([controller]);
    })
}

/// The `script` plugin for ConfigMaps alone.
pub fn map_script() -> Plugin {
    narrowed("script", &[], &["ConfigMap"], &[])
}

/// The `probe` plugin for reading and writing ConfigMaps.
fn map_probe() -> Plugin {
    narrowed("probe", &["ConfigMap"], &["ConfigMap"], &[])
}

/// The CRD of a Gadget in a group of this test's own. The first version is stored.
fn gadget_crd(t: &Test, versions: &[&str]) -> Value {
    let group = t.unique("gadgets.example.com");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    let spec = json!({
        "group": group, "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"},
        "versions": Vec::from_iter(versions.iter().map(version)),
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("gadgets.{group}"), json!({"spec": spec}))
}

fn gadget(t: &Test, spec: Value) -> Value {
    object(&t.unique("gadgets.example.com/v1"), "Gadget", "gadget", json!({"spec": spec}))
}

/// As a manifest names it.
fn gadget_kind(t: &Test) -> Value {
    json!({"apiVersion": t.unique("gadgets.example.com/v1"), "kind": "Gadget", "plural": "gadgets", "namespaced": true})
}

fn writing_gadgets(t: &Test, plugin: Plugin) -> Plugin {
    let grant = json!({"resource": gadget_kind(t), "scope": "parent"});
    plugin.with_manifest(|manifest| manifest["controllers"][0]["writes"].as_array_mut().unwrap().push(grant))
}

/// Since the host's latest start.
fn passes(host: &Host) -> usize {
    host.metric("controller_runtime_reconcile_total", &[]) as usize
}

/// Waits for a request with this summary, among those after the first `calls`.
#[track_caller]
fn wait_call(host: &Host, calls: usize, summary: &str) {
    eventually(summary, || host.calls()[calls..].iter().any(|call| call.summary() == summary));
}

/// A child that only the host's finalizer cleans up.
fn unowned(object: Value) -> Value {
    child(object).with(json!({"ownerReference": false}))
}

#[track_caller]
fn assert_every_delete_names_a_uid(writes: &[Call]) {
    for write in writes.iter().filter(|write| write.verb == "delete") {
        assert_ne!(write.body.text("/preconditions/uid"), "", "{write:?} has no UID precondition");
    }
}

fn stateful_set(name: &str, container: &str, service: &str) -> Value {
    let mut set = deployment(name, "app:1").with(json!({"kind": "StatefulSet", "spec": {"serviceName": service}}));
    set["spec"]["template"]["spec"]["containers"][0]["name"] = container.into();
    set
}

/// A line of `/proc/PID/status`, without its name.
fn process_status(pid: u32, name: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap().trim().into()
}

fn kibibytes(pid: u32, name: &str) -> usize {
    process_status(pid, name).trim_end_matches(" kB").parse().unwrap()
}
