//! What proves that an object is a parent's child, and what does not.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn a_copied_mark_proves_nothing_and_one_of_an_unknown_version_is_never_deleted() {
    let t = Test::shared();
    let host = t.run("script");
    let unowned = |name| map(name, json!({"ownerReference": false}));
    let parent = t.plan("p", &[unowned("original"), unowned("newer")], "original=created newer=created");
    host.stop();

    let original = t.get("ConfigMap", "original");
    assert!(!mark(&original).to_string().contains(parent.uid()));
    let copy = original.with(json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}}));
    let elsewhere = t.new_namespace("elsewhere");
    elsewhere.create(copy.with(json!({"metadata": {"namespace": null}})));
    t.create(copy.with(json!({"metadata": {"name": "copy"}})));
    let newer = mark(&t.get("ConfigMap", "newer")).with(json!({"v": 2}));
    t.patch("ConfigMap", "newer", json!({"metadata": {"annotations": {MARK: newer.to_string()}}}));
    host.restart();

    t.plan(
        "p",
        &[unowned("original"), unowned("copy"), unowned("newer")],
        "original=unchanged copy=conflict newer=conflict",
    );
    t.wait_condition_saying("Script", "p", "Ready", "False", &["newer version of Windlass"]);
    let deleting = |name| map(name, json!({"mode": "delete"}));
    t.plan("p", &[unowned("original"), deleting("copy"), deleting("newer")], "original=unchanged copy=kept newer=kept");
    t.plan("p", &[unowned("original")], "original=unchanged");
    t.delete("Script", "p");
    t.wait_gone("Script", "p");

    assert_eq!(deletes(&host.writes()), ["original"]);
    assert_eq!(t.maps(), ["copy", "newer"]);
    assert_eq!(elsewhere.maps(), ["original"]);
}

#[test]
fn the_mark_outlasts_a_restore_that_strips_owner_references_and_changes_the_parents_uid() {
    let t = Test::shared();
    let host = t.run("script");
    let once = map("once", json!({"mode": "create"}));
    t.plan("p", &[plain("a"), once.clone(), plain("stale")], "a=created once=created stale=created");
    let uids = || ["a", "once"].map(|name| t.get("ConfigMap", name).uid().to_owned());
    let before = uids();
    host.stop();

    t.wait_for_collector(config_map("bait", json!({})));
    t.delete_with("Script", "p", "Orphan");
    t.wait_gone("Script", "p");
    assert!(t.get("ConfigMap", "a").owners().is_empty());
    let restored = t.create(script("p", [plain("a"), once]));
    host.restart();

    t.wait_states("p", "a=updated once=updated stale=deleted");
    assert_eq!(uids(), before);
    for name in ["a", "once"] {
        assert_eq!(t.get("ConfigMap", name).owners(), [restored.as_owner()]);
    }
}

#[test]
fn a_child_that_loses_its_label_mark_or_owner_reference_gets_it_back() {
    let t = Test::shared();
    let _host = t.run("script");
    t.plan("p", &[plain("a")], "a=created");
    let before = t.get("ConfigMap", "a");
    for field in ["labels", "annotations", "ownerReferences"] {
        t.patch("ConfigMap", "a", json!({"metadata": {field: null}}));
        let after = t.wait_field("ConfigMap", "a", &format!("/metadata/{field}"), before["metadata"][field].clone());
        assert_eq!(after.uid(), before.uid());
    }
}

#[test]
fn a_child_that_is_only_kept_gets_its_owner_reference_back_and_nothing_else() {
    let t = Test::shared();
    let _host = t.run("script");
    t.plan("p", &[plain("kept"), map("left", json!({"lifetime": "parent"}))], "kept=created left=created");
    let parent = t.plan("p", &[map("kept", json!({"mode": "keep"}))], "kept=kept left=kept");
    for name in ["kept", "left"] {
        t.patch("ConfigMap", name, json!({"metadata": {"ownerReferences": null}, "data": {"k": "edited"}}));
        let restored = t.wait_field("ConfigMap", name, "/metadata/ownerReferences", json!([parent.as_owner()]));
        assert_eq!(restored["data"], json!({"k": "edited"}));
    }
}

#[test]
fn a_child_is_the_same_object_at_another_version_or_under_another_key() {
    let t = Test::shared();
    let host = t.run("script");
    let spec = json!({"spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}});
    let scaler = |version| child(object(version, "HorizontalPodAutoscaler", "scaler", spec.clone()));
    t.plan("p", &[scaler("autoscaling/v1"), plain("a")], "scaler=created a=created");
    t.plan("p", &[scaler("autoscaling/v2"), map("a", json!({"key": "renamed"}))], "scaler=updated renamed=updated");
    assert!(deletes(&host.settle()).is_empty());

    t.plan("p", &[map("a", json!({"key": "renamed"}))], "renamed=unchanged scaler=deleted");
    assert_eq!(deletes(&host.settle()), ["scaler"]);
}
