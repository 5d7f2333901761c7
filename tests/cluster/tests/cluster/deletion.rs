//! Pruning, and cleaning up when a parent goes.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use windlass_cluster_tests::*;

use crate::stated::*;

fn unowned(name: &str) -> Value {
    map(name, json!({"ownerReference": false}))
}

#[test]
fn both_delete_paths_confirm_the_parent_and_send_the_uid_and_a_propagation_policy() {
    let t = Test::shared();
    let host = t.run("script");
    let cleaned = child(job("cleaned", "app:1")).with(json!({"ownerReference": false}));
    t.plan("p", &[child(job("pruned", "app:1")), cleaned.clone()], "pruned=created cleaned=created");
    let jobs = ["pruned", "cleaned"].map(|name| t.get("Job", name));
    for job in &jobs {
        let pod = json!({"metadata": {"ownerReferences": [job.as_owner()]}, "spec": job["spec"]["template"]["spec"]});
        t.create(object("v1", "Pod", job.name(), pod));
    }

    let steps: [&dyn Fn(); 2] = [&|| drop(t.apply(script("p", [cleaned.clone()]))), &|| t.delete("Script", "p")];
    for (step, job) in steps.iter().zip(&jobs) {
        host.settle();
        let earlier = host.calls().len();
        step();
        t.wait_gone("Pod", job.name());
        let calls = host.calls().split_off(earlier);
        let delete = calls.iter().find(|call| call.verb == "delete").unwrap();
        assert_eq!(delete.body["preconditions"]["uid"], job.uid());
        assert_eq!(delete.body["propagationPolicy"], "Background");
        assert!(
            calls.iter().any(|call| call.summary() == "get scripts p" && call.received < delete.received),
            "{calls:?}"
        );
    }
}

#[test]
fn an_object_that_replaces_a_child_during_its_deletion_survives() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin("script").through(&proxy).start();
    t.plan("pruning", &[plain("a")], "a=created");
    t.plan("leaving", &[unowned("b")], "b=created");

    let held = proxy.add(on("delete", "configmaps"), Fault::Hold);
    t.apply(script("pruning", json!([])));
    t.delete("Script", "leaving");
    eventually_eq("both deletions to be on their way", || held.hits(), 2);
    for name in ["a", "b"] {
        t.delete("ConfigMap", name);
        t.create(config_map(name, json!({"k": "theirs"})));
    }
    held.release();

    t.wait_gone("Script", "leaving");
    t.wait_condition("Script", "pruning", "Ready", "True");
    let codes: Vec<_> = host.settle().iter().filter(|write| write.verb == "delete").map(|write| write.code).collect();
    assert_eq!(codes, [409, 409]);
    assert_eq!(t.maps(), ["a", "b"]);
}

#[test]
fn pruning_comes_last_and_waits_for_a_plan_that_wholly_succeeds() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[plain("old")], "old=created");
    t.plan("p", &[broken("new")], "new=invalid old=kept");
    for spec in [json!({"fail": "error"}), json!({"pruneNothing": true})] {
        t.state(script("p", json!([])).with(json!({"spec": spec})));
    }
    assert!(deletes(&host.settle()).is_empty());

    t.plan("p", &[plain("new")], "new=created old=deleted");
    assert_eq!(summaries(&host.settle()), ["patch configmaps new", "delete configmaps old", "patch scripts/status p"]);
}

#[test]
fn the_finalizer_is_there_from_before_the_first_child_that_needs_it_until_the_last_is_gone() {
    let t = Test::shared();
    let elsewhere = t.new_namespace("elsewhere");
    let host = t.run("script");
    assert!(t.plan("p", &[plain("owned")], "owned=created").finalizers().is_empty());
    host.settle();

    assert_eq!(
        t.plan("p", &[plain("owned"), unowned("u")], "owned=unchanged u=created").finalizers(),
        [SCRIPT_FINALIZER]
    );
    assert_eq!(summaries(&host.settle()), ["patch scripts p", "patch configmaps u", "patch scripts/status p"]);
    assert!(t.plan("p", &[plain("owned")], "owned=unchanged u=deleted").finalizers().is_empty());

    let far = map("far", json!({"object": {"metadata": {"namespace": elsewhere.namespace}}}));
    let role = child(cluster_role(&t.unique("role"))).with(json!({"key": "role"}));
    let last = map("last", json!({"ownerReference": false, "after": ["far", "role"]}));
    t.plan("p", &[plain("owned"), far, role, last], "owned=unchanged far=created role=created last=created");
    assert!(elsewhere.get("ConfigMap", "far").owners().is_empty());
    assert!(t.get("ClusterRole", &t.unique("role")).owners().is_empty());

    // Clean-up must need no plan, since this one traps.
    t.hold("ConfigMap", "last");
    host.stop();
    host.take_writes();
    t.patch("Script", "p", json!({"spec": {"fail": "trap"}}));
    t.delete("Script", "p");
    host.restart();
    t.wait_until("ConfigMap", "last", Value::is_terminating);
    t.delete("ConfigMap", "owned");
    assert_eq!(summaries(&host.settle()), ["delete configmaps last"], "nothing is made for a parent that is going");
    assert!(t.exists("Script", "p") && elsewhere.exists("ConfigMap", "far"));

    t.let_go("ConfigMap", "last");
    t.wait_gone("Script", "p");
    assert!(!elsewhere.exists("ConfigMap", "far") && !t.exists("ClusterRole", &t.unique("role")));
}

#[test]
fn orphan_deletion_leaves_every_child_even_if_the_host_was_away() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("seen", &[plain("a"), unowned("b")], "a=created b=created");
    t.plan("missed", &[plain("c"), unowned("d")], "c=created d=created");

    t.wait_for_collector(config_map("bait", json!({})));
    t.delete_with("Script", "seen", "Orphan");
    t.wait_gone("Script", "seen");
    host.stop();
    t.delete_with("Script", "missed", "Orphan");
    t.wait_until("Script", "missed", |parent| parent.finalizers() == [SCRIPT_FINALIZER]);
    host.restart();
    t.wait_gone("Script", "missed");

    assert!(deletes(&host.settle()).is_empty());
    assert_eq!(t.maps(), ["a", "b", "c", "d"]);
    assert!(t.list("ConfigMap", "").iter().all(|map| map.owners().is_empty()));
}

#[test]
fn foreground_deletion_waits_for_the_children_and_none_is_made_again() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[plain("quick"), plain("slow"), unowned("loose")], "quick=created slow=created loose=created");
    t.hold("ConfigMap", "slow");
    t.wait_for_collector(config_map("bait", json!({})));
    host.settle();

    t.delete_with("Script", "p", "Foreground");
    t.wait_until("Script", "p", |parent| parent.finalizers() == ["foregroundDeletion"]);
    eventually_eq("the other children to go", || t.maps(), ["slow"]);
    assert_eq!(summaries(&writes_to(&host.settle(), "configmaps")), ["delete configmaps loose"]);

    t.let_go("ConfigMap", "slow");
    t.wait_gone("Script", "p");
}

#[test]
fn finalize_is_asked_until_the_outside_resource_is_gone() {
    let t = Test::shared();
    let deletion = Arc::new(AtomicU16::new(500));
    let (api, code) = (t.within(&t.namespace), deletion.clone());
    let service = Stub::start(move |request| match request.method.as_str() {
        "GET" => Answer::new(404, ""),
        "PUT" if api.get("HttpResource", "r").finalizers().is_empty() => Answer::new(400, "no finalizer yet"),
        "PUT" => Answer::new(201, ""),
        _ => Answer::new(code.load(Ordering::SeqCst), ""),
    });
    let host = t.host().plugin("http-resource").allow_http(&service.url()).start();
    let spec = json!({"spec": {"service": service.url(), "content": "hello"}});
    t.create(object("test.windlass.dev/v1", "HttpResource", "r", spec));
    t.wait_condition("HttpResource", "r", "Ready", "True");
    assert_eq!(writes_to(&host.settle(), "httpresources/status").len(), 1, "the first PUT must have succeeded");
    let put = service.requests().into_iter().find(|request| request.method == "PUT").unwrap();
    assert_eq!((put.path, &put.body[..]), (format!("/resources/{}/r", t.namespace), &b"hello"[..]));

    t.delete("HttpResource", "r");
    t.wait_condition_saying("HttpResource", "r", "Ready", "False", &["NotDeleted", "500"]);
    let asked = service.requests().len();
    deletion.store(202, Ordering::SeqCst);
    host.restart();
    t.wait_condition_saying("HttpResource", "r", "Ready", "False", &["Deleting"]);
    deletion.store(204, Ordering::SeqCst);
    t.wait_gone("HttpResource", "r");
    assert!(service.requests()[asked..].iter().all(|request| request.method == "DELETE"));
}

#[test]
fn children_of_a_retired_kind_are_still_cleaned_up_and_an_old_finalizer_is_released() {
    let t = Test::shared();
    let current = Plugin::built("probe");
    let earlier = current.with_manifest(|manifest| {
        let controller = &mut manifest["controllers"][0];
        let retired = controller["retired"].as_array_mut().unwrap().remove(0);
        controller["writes"].as_array_mut().unwrap().push(retired);
    });
    let limits = |name| child(object("v1", "LimitRange", name, json!({}))).with(json!({"ownerReference": false}));
    let host = t.run(earlier);
    t.state(probe("pruning", json!({"children": [limits("a")]})));
    t.state(
        probe("leaving", json!({"children": [limits("b")]}))
            .with(json!({"metadata": {"finalizers": ["test.windlass.dev/old"]}})),
    );

    host.reload(&current);
    t.wait_condition_saying("Probe", "pruning", PROBE_RECONCILED, "False", &["LimitRange", "not declared"]);
    assert_eq!(t.names("LimitRange", ""), ["a", "b"]);

    t.apply(probe("pruning", json!({})));
    t.wait_gone("LimitRange", "a");
    t.delete("Probe", "leaving");
    t.wait_gone("Probe", "leaving");
    assert!(!t.exists("LimitRange", "b"));
}

#[test]
fn finalize_comes_before_the_children_go_and_not_at_all_for_orphan_deletion() {
    let t = Test::shared();
    let deletion = Arc::new(AtomicU16::new(202));
    let code = deletion.clone();
    let service = Stub::start(move |request| {
        Answer::new(if request.method == "DELETE" { code.load(Ordering::SeqCst) } else { 200 }, "")
    });
    // The plugin plans no children, so these are as an earlier version of it would have left them.
    let names = ["cleaned", "orphaned"];
    for name in names {
        let mark = json!({
            "v": 1, "plugin": "http-resource", "controller": "http-resource", "key": "a", "lifetime": "parent",
            "parent": format!("test.windlass.dev/HttpResource/{}/{name}", t.namespace),
            "child": format!("/ConfigMap/{}/{name}", t.namespace), "ownerReference": false,
        });
        let metadata =
            json!({"labels": {"windlass.dev/plugin": "http-resource"}, "annotations": {MARK: mark.to_string()}});
        t.create(config_map(name, json!({})).with(json!({"metadata": metadata})));
        t.create(object("test.windlass.dev/v1", "HttpResource", name, json!({"spec": {"service": service.url()}})));
    }
    let plugin = Plugin::built("http-resource").with_manifest(|manifest| {
        let maps = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "namespaced": true});
        manifest["controllers"][0]["retired"] = json!([{"resource": maps}]);
    });
    let host = t.host().plugin(plugin).allow_http(&service.url()).start();
    for name in names {
        t.wait_condition("HttpResource", name, "Ready", "True");
    }

    t.delete("HttpResource", "cleaned");
    t.wait_condition_saying("HttpResource", "cleaned", "Ready", "False", &["Deleting"]);
    assert_eq!(t.maps(), names);
    deletion.store(204, Ordering::SeqCst);
    t.wait_gone("HttpResource", "cleaned");

    // With no owner reference to strip, only the short-lived finalizer `orphan` shows the policy.
    t.delete_with("HttpResource", "orphaned", "Orphan");
    t.wait_gone("HttpResource", "orphaned");
    assert_eq!(deletes(&host.writes()), ["cleaned"]);
    assert!(service.requests().iter().all(|request| request.method == "GET" || request.path.ends_with("/cleaned")));
}
