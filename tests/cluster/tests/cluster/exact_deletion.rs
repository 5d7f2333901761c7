//! A deletion takes what it should and nothing else, whether or not the host was running.

use windlass_cluster_tests::*;

use crate::stated::*;

fn unowned(name: &str) -> Value {
    map(name, json!({"ownerReference": false}))
}

/// Waits until the garbage collector has done its part.
fn wait_only_our_finalizer(t: &Test, name: &str) {
    t.wait_until("Script", name, |parent| parent.is_terminating() && parent.finalizers() == [SCRIPT_FINALIZER]);
}

#[test]
fn only_an_orphan_deletion_keeps_the_children_when_the_host_was_down() {
    let t = Test::shared();
    let host = t.host().plugin("script").args(&["--kube-api-timeout", "8s"]).start();
    let second_owner = t.create(secret("second-owner", json!({}))).as_owner().with(json!({"controller": null}));
    let shared = map("shared", json!({"object": {"metadata": {"ownerReferences": [second_owner]}}}));
    t.plan("orphan", &[unowned("orphaned")], "orphaned=created");
    t.plan("background", &[unowned("a")], "a=created");
    t.plan("foreground", &[unowned("b"), shared], "b=created shared=created");
    t.plan("restored", &[unowned("c"), plain("stripped")], "c=created stripped=created");
    t.plan("undone", &[unowned("d")], "d=created");
    // The finalizer `orphan` comes and goes on a parent that lives on.
    for finalizers in [json!([SCRIPT_FINALIZER, "orphan"]), json!([SCRIPT_FINALIZER])] {
        t.patch("Script", "undone", json!({"metadata": {"finalizers": finalizers}}));
    }
    host.settle();
    host.stop();

    t.patch("ConfigMap", "stripped", json!({"metadata": {"ownerReferences": null}}));
    let policies =
        [("orphan", "Orphan"), ("background", "Background"), ("foreground", "Foreground"), ("restored", "Background")];
    for (name, policy) in policies.into_iter().chain([("undone", "Background")]) {
        t.delete_with("Script", name, policy);
        wait_only_our_finalizer(&t, name);
    }
    host.restart();
    eventually_eq("the parents to go", || t.names("Script", ""), [""; 0]);
    assert_eq!(t.maps(), ["orphaned"]);
}

#[test]
fn a_parent_that_lost_its_witness_gets_one_with_its_next_change() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[unowned("a")], "a=created");
    host.settle();
    t.patch("Script", "p", json!({"metadata": {"managedFields": [{}]}}));
    assert_eq!(host.settle(), []);

    t.plan("p", &[unowned("a"), unowned("b")], "a=unchanged b=created");
    host.stop();
    t.delete_with("Script", "p", "Orphan");
    wait_only_our_finalizer(&t, "p");
    host.restart();
    t.wait_gone("Script", "p");
    assert_eq!(t.maps(), ["a", "b"]);
}

#[test]
fn a_parent_that_leaves_the_selector_keeps_the_children_that_go_only_with_it() {
    let t = Test::shared();
    let host = t.run(Plugin::built("script").with_manifest(|it| it["controllers"][0]["selector"] = "managed".into()));
    let lasting = |child: Value| child.with(json!({"lifetime": "parent"}));
    let children = [plain("managed"), lasting(plain("owned")), lasting(unowned("unowned"))];
    t.state(script("p", children).with(json!({"metadata": {"labels": {"managed": "yes"}}})));

    t.patch("Script", "p", json!({"metadata": {"labels": null}}));
    t.wait_gone("ConfigMap", "managed");
    assert_eq!(deletes(&host.settle()), ["managed"]);

    t.delete("Script", "p");
    eventually_eq("the other children to go with the parent", || t.maps(), [""; 0]);
    t.wait_gone("Script", "p");
}

#[test]
fn a_prune_stops_once_the_parent_is_put_back_or_paused() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin("probe").through(&proxy).start();
    let put_back = json!({"spec": {"generated": {"count": 40}}});
    let pause = json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}});
    t.state(probe("p", json!({"generated": {"count": 40}, "noBody": true})));

    for undo in [put_back, pause] {
        host.settle();
        let held = proxy.add(on("delete", "configmaps"), Fault::Hold);
        t.patch("Probe", "p", json!({"spec": {"generated": {"count": 0}}}));
        held.wait_hit();
        t.patch("Probe", "p", undo);
        held.release();
        assert_eq!(deletes(&host.settle()).len(), 16, "only the deletions that were on their way");
    }
}

#[test]
fn a_replaced_workload_leaves_its_pods_only_if_the_new_one_can_adopt_them() {
    let t = Test::shared();
    let _host = t.run("script");
    let set = |service: &str, app: &str| {
        let labels = json!({"app": app});
        let spec = json!({"serviceName": service, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
        [child(deployment("db", "app:1").with(json!({"kind": "StatefulSet", "spec": spec})))
            .with(json!({"replace": true}))]
    };
    t.plan("p", &set("one", "db"), "db=created");
    let old = t.get("StatefulSet", "db");
    let metadata =
        json!({"labels": old["spec"]["template"]["metadata"]["labels"], "ownerReferences": [old.as_owner()]});
    let pod =
        t.create(object("v1", "Pod", "db-0", json!({"metadata": metadata, "spec": old["spec"]["template"]["spec"]})));
    t.wait_for_collector(object("v1", "Pod", "bait", json!({"spec": old["spec"]["template"]["spec"]})));

    t.apply(script("p", set("two", "db")));
    let new = t.wait_field("StatefulSet", "db", "/spec/serviceName", "two");
    let kept = t.get("Pod", "db-0");
    assert_eq!((kept.uid(), kept.owners().len(), kept.is_terminating()), (pod.uid(), 0, false));

    // As the StatefulSet controller would.
    t.patch("Pod", "db-0", json!({"metadata": {"ownerReferences": [new.as_owner()]}}));
    t.apply(script("p", set("two", "other")));
    t.wait_gone("Pod", "db-0");
}

#[test]
fn the_finalizer_outlasts_a_create_that_lands_late() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host =
        t.host().plugin(crate::faults::map_script()).through(&proxy).args(&["--kube-api-timeout", "12s"]).start();
    for restart in [false, true] {
        // The request is kept back, and sent as the host made it once the host has looked and found no child.
        let sent = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let keep = sent.clone();
        let create = on("patch", "configmaps").matching(move |request| {
            *keep.lock().unwrap() = request.http.body.to_vec();
            true
        });
        let dropped = proxy.add(create, Fault::Drop);
        t.create(script("p", [unowned("late")]));
        dropped.wait_hit();
        let waits = host.logged(&["the finalizer stays"]).len();
        if restart {
            host.kill();
        }
        t.delete("Script", "p");
        if restart {
            host.restart();
        }
        eventually("the host to wait", || {
            host.logged(&["the finalizer stays"]).len() > if restart { 0 } else { waits }
        });
        dropped.release();
        let late: Value = serde_json::from_slice(&sent.lock().unwrap()).unwrap();
        t.create(late.with(json!({"metadata": {"resourceVersion": null}})));

        t.wait_gone("Script", "p");
        assert_eq!(t.maps(), [""; 0]);
    }
}

#[test]
fn owner_references_follow_the_version_at_which_the_parent_is_served() {
    let t = Test::shared();
    let _host = t.run("script");
    let plan =
        |kept: &str| [plain("applied"), map("created", json!({"mode": "create"})), map("kept", json!({"mode": kept}))];
    t.plan("p", &plan("apply"), "applied=created created=created kept=created");
    let parent = t.plan("p", &plan("keep"), "applied=unchanged created=unchanged kept=kept");
    for name in t.maps() {
        let old = parent.as_owner().with(json!({"apiVersion": "test.windlass.dev/v1alpha1"}));
        t.patch("ConfigMap", &name, json!({"metadata": {"ownerReferences": [old]}}));
        t.wait_field("ConfigMap", &name, "/metadata/ownerReferences", json!([parent.as_owner()]));
    }
}

#[test]
fn replace_deletes_neither_for_another_writers_edit_nor_what_was_to_last_forever() {
    let t = Test::shared();
    let host = t.run("script");
    let options = json!({"replace": true, "adopt": true});
    t.plan("p", &[map("edited", options.clone())], "edited=created");
    t.patch("ConfigMap", "edited", json!({"immutable": true, "data": {"k": "theirs"}}));
    t.wait_states("p", "edited=invalid");

    t.plan(
        "first",
        &[map("lasting", json!({"lifetime": "forever", "object": {"immutable": true}}))],
        "lasting=created",
    );
    t.delete("Script", "first");
    t.plan("second", &[child(config_map("lasting", json!({"k": "new"}))).with(options)], "lasting=invalid");
    assert_eq!(deletes(&host.writes()), [""; 0]);
}

#[test]
fn only_initial_values_that_the_host_has_signed_are_carried_over() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let plan = |image| {
        [child(job("work", image).with(json!({"spec": {"parallelism": 1}})))
            .with(json!({"replace": true, "initial": ["/spec/parallelism"]}))]
    };
    t.plan("p", &plan("app:1"), "work=created");
    t.patch("Job", "work", json!({"spec": {"parallelism": 5}}));
    t.hold("Job", "work");
    t.plan("p", &plan("app:2"), "work=blocked");

    let name = "script.windlass.dev/initial";
    let stored = t.get("Script", "p")["metadata"]["annotations"][name].as_str().unwrap().to_owned();
    op.host.stop();
    t.patch("Script", "p", json!({"metadata": {"annotations": {name: stored.replace(":5", ":500")}}}));
    t.let_go("Job", "work");
    op.host.restart();
    t.wait_condition_saying("Script", "p", "Ready", "False", &["did not sign", name]);

    t.patch("Script", "p", json!({"metadata": {"annotations": {name: stored}}}));
    t.wait_field("Job", "work", "/spec/parallelism", 5);
}
