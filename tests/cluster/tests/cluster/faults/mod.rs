//! What the host must get right when caches lag, requests fail, processes die and others interfere.

mod random;
mod snapshot;

use windlass_cluster_tests::*;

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

fn probe(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Probe", "metadata": {"name": name}, "spec": spec})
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
