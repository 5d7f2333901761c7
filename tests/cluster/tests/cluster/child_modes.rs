//! Each mode and lifetime of a child.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn apply_keeps_our_fields_as_given_and_leaves_those_of_others() {
    let t = Test::shared();
    let host = t.run("script");
    let parent = t.plan("p", &[child(config_map("a", json!({"k": "v", "old": "v"})))], "a=created");
    assert_eq!(summaries(&host.settle()), ["patch configmaps a", "patch scripts/status p"]);
    let created = t.get("ConfigMap", "a");
    assert_eq!(created.owners(), [parent.as_owner()]);
    assert_eq!(created.managers(), ["windlass/script/script"]);
    assert_eq!(created["metadata"]["labels"]["windlass.dev/plugin"], "script");
    assert!(parent.finalizers().is_empty());

    t.patch("ConfigMap", "a", json!({"data": {"theirs": "x"}}));
    t.plan("p", &[child(config_map("a", json!({"k": "new"})))], "a=updated");
    let updated = t.get("ConfigMap", "a");
    assert_eq!((&updated["data"], updated.uid()), (&json!({"k": "new", "theirs": "x"}), created.uid()));
}

#[test]
fn create_makes_what_is_absent_and_never_changes_what_exists() {
    let t = Test::shared();
    let theirs = t.create(config_map("theirs", json!({"k": "theirs"})));
    let host = t.run("script");
    let create = |name, value| child(config_map(name, json!({"k": value}))).with(json!({"mode": "create"}));
    t.plan("p", &[create("ours", "first"), create("theirs", "first")], "ours=created theirs=unchanged");
    t.wait_condition("Script", "p", "Ready", "True");
    assert!(writes_to(&host.settle(), "configmaps").iter().all(|write| write.verb == "create"));

    t.patch("ConfigMap", "ours", json!({"data": {"k": "edited"}}));
    t.plan("p", &[create("ours", "second"), create("theirs", "second")], "ours=unchanged theirs=unchanged");
    assert_eq!(writes_to(&host.settle(), "configmaps"), []);
    assert_eq!(t.get("ConfigMap", "theirs"), theirs);

    for name in ["ours", "theirs"] {
        t.delete("ConfigMap", name);
        t.wait_field("ConfigMap", name, "/data/k", "second");
    }
}

#[test]
fn keep_leaves_a_child_alone_and_delete_removes_only_ours() {
    let t = Test::shared();
    let theirs = t.create(config_map("theirs", json!({})));
    let host = t.run("script");
    t.plan("p", &[plain("kept"), plain("doomed")], "kept=created doomed=created");

    let (keep, delete) = (json!({"mode": "keep"}), json!({"mode": "delete"}));
    let plan = [
        map("kept", keep.clone()),
        map("unmade", keep),
        map("doomed", delete.clone()),
        map("theirs", delete.clone()),
        map("never", delete),
        broken("bad"),
    ];
    t.plan("p", &plan, "kept=kept unmade=absent doomed=deleted theirs=kept never=absent bad=invalid");
    t.plan("p", &plan[..5], "kept=kept unmade=absent doomed=absent theirs=kept never=absent");
    assert_eq!(deletes(&host.settle()), ["doomed"]);

    t.patch("ConfigMap", "kept", json!({"data": {"k": "edited"}}));
    host.assert_quiet(secs(2));
    assert_eq!(t.maps(), ["kept", "theirs"]);
    assert_eq!(t.get("ConfigMap", "theirs"), theirs);
}

#[test]
fn patch_sets_fields_on_anothers_object_and_never_creates_or_deletes_it() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[map("theirs", json!({"mode": "patch"}))], "theirs=absent");
    assert!(!t.exists("ConfigMap", "theirs"));

    t.create(config_map("theirs", json!({"own": "x"})));
    let patched = t.wait_field("ConfigMap", "theirs", "/data", json!({"k": "v", "own": "x"}));
    assert!(patched.owners().is_empty() && patched["metadata"].get("annotations").is_none(), "{patched}");

    t.patch("ConfigMap", "theirs", json!({"data": {"k": "edited"}}));
    t.wait_field("ConfigMap", "theirs", "/data/k", "v");
    host.settle();
    host.restart();
    host.assert_quiet(secs(2));

    assert!(t.plan("p", &[], "").finalizers().is_empty());
    t.delete("Script", "p");
    assert_eq!(writes_to(&host.settle(), "configmaps"), []);
    assert_eq!(t.get("ConfigMap", "theirs")["data"], patched["data"]);
}

#[test]
fn the_lifetime_says_whether_leaving_the_plan_or_losing_the_parent_deletes_a_child() {
    let t = Test::shared();
    let _host = t.run("script");
    let plan = ["managed", "parent", "forever"].map(|lifetime| map(lifetime, json!({"lifetime": lifetime})));
    t.plan("p", &plan, "managed=created parent=created forever=created");
    assert!(t.get("ConfigMap", "forever").owners().is_empty());

    t.plan("p", &[], "forever=kept managed=deleted parent=kept");
    assert_eq!(t.maps(), ["forever", "parent"]);
    t.plan("p", &[map("forever", json!({"mode": "delete"}))], "forever=blocked parent=kept");

    t.delete("Script", "p");
    t.wait_gone("ConfigMap", "parent");
    consistently(secs(2), "the child that lives forever exists", || t.maps() == ["forever"]);
}

#[test]
fn kinds_that_contain_other_things_outlive_plan_and_parent_unless_told_otherwise() {
    let t = Test::shared();
    let host = t.run("script");
    let storage = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = |name| object("v1", "PersistentVolumeClaim", name, json!({"spec": storage}));
    let volume =
        json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}});
    let group = format!("{}.example.com", t.namespace);
    let version =
        json!({"name": "v1", "served": false, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let crd =
        json!({"group": group, "scope": "Cluster", "names": {"kind": "Box", "plural": "boxes"}, "versions": [version]});
    let containers = [
        claim("claim"),
        object("v1", "Namespace", &t.unique("space"), json!({})),
        object("v1", "PersistentVolume", &t.unique("volume"), json!({"spec": volume})),
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("boxes.{group}"), json!({"spec": crd})),
    ];
    let mut plan: Vec<_> = containers.iter().cloned().map(child).collect();
    plan.push(child(claim("scratch")).with(json!({"lifetime": "managed"})));
    t.create(script("p", plan));
    t.wait_condition("Script", "p", "Ready", "True");

    assert!(t.state(script("p", json!([]))).finalizers().is_empty());
    t.wait_gone("PersistentVolumeClaim", "scratch");
    t.delete("Script", "p");
    assert_eq!(deletes(&host.settle()), ["scratch"]);
    for container in containers {
        let live = t.get(container.text("/kind"), container.name());
        assert!(live.owners().is_empty() && !live.is_terminating(), "{live}");
    }
}
