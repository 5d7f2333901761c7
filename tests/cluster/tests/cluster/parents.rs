//! Which objects are parents, and of which controllers.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn a_cluster_scoped_parent_owns_children_and_reads_anywhere() {
    let t = Test::shared();
    let elsewhere = t.new_namespace("elsewhere");
    let ours = t.unique("only");
    let plugin = Plugin::built("probe").with_manifest(|manifest| {
        manifest["controllers"] = json!([manifest["controllers"][1].with(json!({"selector": ours}))]);
    });
    let _host = t.host().plugin(plugin).namespaces(&[]).start();
    let labelled = json!({"metadata": {"labels": {&ours: ""}}});
    t.create(config_map("near", json!({})).with(labelled.clone()));
    elsewhere.create(config_map("far", json!({})).with(labelled.clone()));
    let parent = |spec| probe(&ours, spec).with(labelled.with(json!({"kind": "ClusterProbe"})));

    let placed = map("a", json!({"object": {"metadata": {"namespace": elsewhere.namespace}}}));
    let spec =
        json!({"children": [placed, child(cluster_role(&ours))], "reads": [{"kind": "ConfigMap", "labels": ours}]});
    t.state(parent(spec));
    // By namespace, then name. The first pass may come before the ConfigMaps' watch has caught up.
    let settled = t.wait_field("ClusterProbe", &ours, "/status/reads/0/names", json!(["near", "far"]));
    assert_eq!(elsewhere.get("ConfigMap", "a").owners(), [settled.as_owner()]);
    assert_eq!(t.get("ClusterRole", &ours).owners(), [settled.as_owner()]);
    assert!(settled.finalizers().is_empty());

    t.apply(parent(json!({"children": [plain("homeless")]})));
    t.within("default").wait_event(&ours, &["PlanRefused", "set metadata.namespace"]);
    t.delete("ClusterProbe", &ours);
    elsewhere.wait_gone("ConfigMap", "a");
    t.wait_gone("ClusterRole", &ours);
}

#[test]
fn a_built_in_parent_is_covered_while_it_matches_the_selector_and_cleaned_up_when_it_leaves() {
    let t = Test::shared();
    let host = t.run("probe");
    let label = |value: Value| json!({"metadata": {"labels": {"test.windlass.dev/probed": value}}});
    let bystander = t.create(service("bystander", 80));
    for name in ["owned", "unowned", "missed"] {
        t.create(service(name, 80).with(label(name.into())));
        t.wait_condition("Service", name, "Probed", "True");
    }
    assert_eq!(t.maps(), ["missed-ports", "owned-ports", "unowned-ports"]);
    assert_eq!(t.get("Service", "unowned").finalizers(), ["service.probe.windlass.dev/cleanup"]);

    let balancer = json!({"type": "Balanced", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    t.as_manager("balancer").patch(
        "Service",
        "owned/status",
        json!([{"op": "add", "path": "/status/conditions/-", "value": balancer}]),
    );
    t.patch("Service", "owned", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    t.wait_field("ConfigMap", "owned-ports", "/data/ports", "81");
    host.settle();
    assert_eq!(t.get("Service", "owned").condition("Balanced"), Some(&balancer));

    for name in ["owned", "unowned"] {
        t.patch("Service", name, label(Value::Null));
        t.wait_gone("ConfigMap", &format!("{name}-ports"));
        t.wait_until("Service", name, |service| service.finalizers().is_empty());
    }
    host.stop();
    t.patch("Service", "missed", label(Value::Null));
    host.restart();
    t.wait_gone("ConfigMap", "missed-ports");
    assert_eq!(t.get("Service", "bystander"), bystander);
}

#[test]
fn two_controllers_on_one_parent_keep_to_their_own_parts_of_the_status() {
    let t = Test::shared();
    let host = t.run("probe");
    let both = |spec| probe("p", spec).with(json!({"metadata": {"labels": {"test.windlass.dev/second": ""}}}));
    t.state(both(json!({"children": [plain("a")]})));
    t.wait_condition("Probe", "p", "Second", "True");

    let second = json!({"type": "Second", "status": "False", "reason": "Changed"});
    t.state(both(json!({"children": [plain("a")], "body": {"count": 1}, "second": second})));
    t.wait_condition("Probe", "p", "Second", "False");
    host.settle();
    let parent = t.get("Probe", "p");
    assert_eq!((&parent["status"]["count"], parent.items("/status/conditions").len()), (&json!(1), 2));
    assert_eq!(t.maps(), ["a"], "the second controller's empty plan prunes nothing of the first's");
    host.restart();
    host.assert_quiet(secs(2));
}

#[test]
fn a_parent_outside_the_hosts_namespaces_is_left_exactly_as_it_is() {
    let t = Test::shared();
    let outside = t.new_namespace("outside");
    let wide = t.host().plugin("script").namespaces(&[&t.namespace, &outside.namespace]).start();
    let parent = outside.plan("p", &[map("a", json!({"ownerReference": false}))], "a=created");
    wide.stop();

    let narrow = t.run("script");
    t.plan("p", &[], "");
    outside.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    assert_eq!(summaries(&narrow.settle()), ["patch scripts/status p"]);
    assert_eq!(outside.get("Script", "p"), parent);
}

#[test]
fn a_paused_parent_costs_no_write_until_the_annotation_goes() {
    let t = Test::shared();
    let host = t.run("script");
    let pause =
        |value: Value| t.patch("Script", "p", json!({"metadata": {"annotations": {"windlass.dev/paused": value}}}));
    let unowned = map("a", json!({"ownerReference": false}));
    t.plan("p", &[unowned.clone(), plain("old")], "a=created old=created");
    host.settle();

    pause("true".into());
    t.apply(script("p", [unowned, plain("new")]));
    host.restart();
    t.patch("ConfigMap", "a", json!({"data": {"k": "edited"}}));
    host.assert_quiet(secs(2));
    pause(Value::Null);
    t.wait_states("p", "a=updated new=created old=deleted");

    host.settle();
    pause("true".into());
    t.delete("Script", "p");
    host.assert_quiet(secs(2));
    pause("false".into());
    t.wait_gone("Script", "p");
    assert!(!t.exists("ConfigMap", "a"));
}
