//! Several hosts in one namespace, each with its share of the ControllerPlugins.

use std::collections::BTreeSet;

use windlass_cluster_tests::*;

/// Each shard is a user of its own, so that the audit log tells them apart.
fn shard(t: &Test, op: &Operator, name: &str) -> Host {
    op.another_host().args(&["--shard", name, "--leader-elect"]).user(&t.administrator()).start()
}

fn options<'a>(name: &'a str, shard: &'a str, namespaces: &'a str) -> [&'a str; 6] {
    ["--name", name, "--shard", shard, "--namespaces", namespaces]
}

/// Its second child has no owner reference, so the parent gets a finalizer.
fn parent(name: &str, text: &str) -> Value {
    let unowned = child(config_map(&format!("{name}-unowned"), json!({}))).with(json!({"ownerReference": false}));
    script(name, [child(config_map(name, json!({"text": text}))), unowned])
}

fn reconcile(namespace: &Api, text: &str) {
    namespace.apply(parent("web", text));
    namespace.wait_field("ConfigMap", "web", "/data/text", text);
    namespace.wait_condition("Script", "web", "Ready", "True");
}

fn on_parents_and_children(mut writes: Vec<Call>) -> Vec<Call> {
    writes.retain(|call| call.resource == "configmaps" || call.resource.starts_with("scripts"));
    writes
}

fn passes(host: &Host) -> f64 {
    host.metric("controller_runtime_reconcile_total", &[])
}

#[test]
fn two_shards_split_200_parents_by_namespace() {
    let t = Test::shared();
    let op = t.operator();
    let hosts = ["blue", "green"].map(|name| {
        let namespaces = [1, 2].map(|number| t.new_namespace(&format!("{name}{number}")));
        let host = shard(&t, &op, name);
        let list = format!("{},{}", namespaces[0].namespace, namespaces[1].namespace);
        op.install_with("script", &options(name, name, &list));
        (host, namespaces)
    });
    let names = || (0..50).map(|number| format!("parent-{number}"));
    for namespace in hosts.iter().flat_map(|(_, namespaces)| namespaces) {
        for name in names() {
            namespace.create(script(&name, [child(config_map(&name, json!({})))]));
        }
    }

    for (host, namespaces) in &hosts {
        let mut expected = BTreeSet::new();
        for namespace in namespaces {
            for name in names() {
                namespace.wait_condition("Script", &name, "Ready", "True");
                expected.insert((namespace.namespace.clone(), name));
            }
        }
        let writes = on_parents_and_children(host.settle());
        assert_eq!(writes.iter().filter(|call| call.resource == "configmaps").count(), 100);
        assert_eq!(writes.into_iter().map(|call| (call.namespace, call.name)).collect::<BTreeSet<_>>(), expected);
    }
    assert_eq!(op.host.writes(), [], "the host with no shard takes neither");
    assert_eq!(op.names("Lease", ""), ["windlass-blue", "windlass-green"]);
}

#[test]
fn moving_a_plugin_to_another_shard_deletes_and_rewrites_nothing() {
    let t = Test::shared();
    let op = t.operator();
    let (blue, green) = (shard(&t, &op, "blue"), shard(&t, &op, "green"));
    let digest = op.install_with("script", &["--shard", "blue"]);
    reconcile(&t, "one");
    blue.settle();
    let before = (t.get("Script", "web"), t.list("ConfigMap", ""));

    op.patch(CONTROLLER_PLUGIN, "script", json!({"metadata": {"labels": {"windlass.dev/shard": "green"}}}));
    eventually("green to make a pass", || passes(&green) > 0.0);
    op.wait_running("script", &digest);
    assert_eq!(on_parents_and_children([blue.settle(), green.settle()].concat()), []);
    assert_eq!((t.get("Script", "web"), t.list("ConfigMap", "")), before);

    reconcile(&t, "two");
    t.delete("Script", "web");
    t.wait_gone("ConfigMap", "web-unowned");
    t.wait_gone("Script", "web");
    assert_eq!(on_parents_and_children(blue.settle()), []);
}

#[test]
fn moving_a_namespace_to_another_shard_deletes_and_rewrites_nothing() {
    let t = Test::shared();
    let op = t.operator();
    let (blue, green) = (shard(&t, &op, "blue"), shard(&t, &op, "green"));
    let (stays, other) = (t.new_namespace("stays").namespace, t.new_namespace("other").namespace);
    op.install_with("script", &options("blue", "blue", &format!("{stays},{}", t.namespace)));
    op.install_with("script", &options("green", "green", &other));
    reconcile(&t, "one");
    blue.settle();
    let before = (t.get("Script", "web"), t.list("ConfigMap", ""));

    op.install_with("script", &options("blue", "blue", &stays));
    op.install_with("script", &options("green", "green", &format!("{other},{}", t.namespace)));
    eventually("green to make a pass", || passes(&green) > 0.0);
    assert_eq!(on_parents_and_children([blue.settle(), green.settle()].concat()), []);
    assert_eq!((t.get("Script", "web"), t.list("ConfigMap", "")), before);

    reconcile(&t, "two");
    assert_eq!(on_parents_and_children(blue.settle()), []);
}

#[test]
fn of_two_plugins_for_the_same_parents_the_later_waits_for_the_earlier_to_go() {
    let t = Test::shared();
    let op = t.operator();
    let green = shard(&t, &op, "green");
    let digest = op.install_with("script", &["--name", "first"]);
    let image = op.registry.image("script:latest");
    op.apply_all(op.manifests("script", &image, &["--name", "second"]));
    op.apply_all(op.manifests("script", &image, &["--name", "third", "--shard", "green"]));
    for later in ["second", "third"] {
        op.wait_condition_saying(CONTROLLER_PLUGIN, later, "Ready", "False", &["first"]);
        op.wait_condition(CONTROLLER_PLUGIN, later, "Stalled", "True");
    }
    reconcile(&t, "one");
    op.wait_running("first", &digest);
    let writes = on_parents_and_children([op.host.settle(), green.settle()].concat());
    assert!(writes.iter().all(|call| call.impersonated == op.account("first")), "{writes:#?}");

    // Removing one that never ran must not release the finalizers of the one that does.
    op.delete(CONTROLLER_PLUGIN, "second");
    op.wait_gone(CONTROLLER_PLUGIN, "second");
    assert_eq!(on_parents_and_children(op.host.settle()), []);

    op.delete(CONTROLLER_PLUGIN, "first");
    op.wait_running("third", &digest);
    reconcile(&t, "two");
}

#[test]
fn an_older_plugin_that_grows_into_a_running_one_does_not_share_its_parents() {
    let t = Test::shared();
    let op = t.operator();
    let (blue, green) = (shard(&t, &op, "blue"), shard(&t, &op, "green"));
    let other = t.new_namespace("other").namespace;
    op.install_with("script", &options("blue", "blue", &other));
    op.install_with("script", &options("green", "green", &t.namespace));

    let both = format!("{other},{}", t.namespace);
    op.apply_all(op.manifests("script", &op.registry.image("script:latest"), &options("blue", "blue", &both)));
    eventually("the overlap to be reported", || {
        ["blue", "green"].iter().any(|name| op.plugin(name).condition("Stalled").is_some_and(|c| c["status"] == "True"))
    });
    reconcile(&t, "one");
    let working = [&blue, &green].map(|host| !on_parents_and_children(host.settle()).is_empty());
    assert_ne!(working[0], working[1]);
}
