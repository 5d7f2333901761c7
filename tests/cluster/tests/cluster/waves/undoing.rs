//! Going back.

use super::*;

#[test]
fn a_rollout_that_has_ended_can_be_undone_once_and_done_again() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 2);
    let op = &fleet.op;
    assert_refused(op, PLUGIN, &["undo"], &["nothing to go back to"]);
    assert_exit(rollout(op, "other", &["undo"]), 2, &["no ControllerPlugin other"]);
    op.edit(PLUGIN, json!({"rollout": {"undo": op.plugin(PLUGIN)["status"]["active"]["revision"]}}));
    op.wait_behind(PLUGIN, &["NothingToUndo"]);
    op.edit(PLUGIN, json!({"settings": {"defaultImage": 7}, "rollout": null}));
    assert_refused(op, PLUGIN, &["undo"], &["nothing to go back to", "has reached no parent"]);

    op.registry.push(Plugin::built(PLUGIN).versioned("2"), "kea-api:2");
    op.edit(PLUGIN, json!({"image": op.registry.image("kea-api:2"), "settings": {"defaultImage": "new"}}));
    fleet.wait_rolled_out();

    op.registry.stop();
    fleet.rollout(&["undo"]).succeeds();
    eventually_eq("the old image", || fleet.on("old").len(), 2);
    op.registry.resume();
    op.wait_behind(PLUGIN, &["Undone"]);
    op.host.restart();
    op.host.settle();
    assert_eq!(fleet.on("old").len(), 2);
    assert_refused(op, PLUGIN, &["undo"], &["undone already"]);
    assert_refused(op, PLUGIN, &["resume"], &["--redo"]);

    fleet.rollout(&["resume", "--redo"]).succeeds();
    fleet.wait_rolled_out();
    assert_eq!(fleet.on("new").len(), 2);
}

/// A `script` that knows no Services and plans nothing has two parents. The whole one gives one of them a Service and a
/// Deployment that never becomes available. Returns the spec of the first.
fn stopped_with_new_children(t: &Test, op: &Operator) -> Value {
    op.install("script");
    let whole = op.plugin("script")["spec"]["image"].clone();
    let digest = op.upgrade(&Plugin::built("script").with_manifest(|manifest| {
        for list in ["writes", "patches"] {
            manifest["controllers"][0][list].as_array_mut().unwrap().retain(|it| it["resource"]["kind"] != "Service");
        }
    }));
    op.edit("script", json!({"settings": {"empty": true}}));
    let before = op.wait_swapped("script", &digest)["spec"].clone();
    for name in ["a", "b"] {
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"type": "ExternalName", "externalName": "example.com"}});
        let children = [("web", deployment(name, "web")), ("service", service)];
        t.create(script(name, children.map(|(key, object)| json!({"key": key, "object": object}))));
        t.wait_condition("Script", name, "Ready", "True");
    }
    op.edit("script", json!({"image": whole, "settings": null}));
    stop_once_it_waits_for(op, "script", "Deployment");
    assert_eq!(children(t), [1, 1]);
    before
}

fn children(t: &Test) -> [usize; 2] {
    ["Deployment", "Service"].map(|kind| t.names(kind, "").len())
}

#[test]
fn an_undo_deletes_what_the_new_revision_added_even_of_a_kind_that_the_old_one_lacks() {
    let t = Test::shared();
    let op = t.operator();
    stopped_with_new_children(&t, &op);
    op.host.stop();
    rollout(&op, "script", &["undo"]).succeeds();
    op.host.respawn();
    op.wait_behind("script", &["Undone"]);
    eventually_eq("the added children to go", || children(&t), [0, 0]);
    assert!(op.host.logged(&["left behind"]).is_empty());
}

#[test]
fn setting_the_earlier_revision_again_deletes_nothing_without_an_approval() {
    let t = Test::shared();
    let op = t.operator();
    let before = stopped_with_new_children(&t, &op);
    op.edit("script", before);
    op.wait_behind("script", &["WouldDelete", "delete 2 children"]);
    op.host.restart();
    op.host.settle();
    assert_exit(rollout(&op, "script", &["status"]), 3, &["WouldDelete"]);
    assert_eq!(children(&t), [1, 1]);

    rollout(&op, "script", &["approve"]).succeeds();
    op.wait_condition(CONTROLLER_PLUGIN, "script", "UpToDate", "True");
    eventually_eq("the added children to go", || children(&t), [0, 0]);
}

#[test]
fn the_finalizer_of_a_revision_is_released_when_it_is_undone_or_uninstalled_half_way() {
    for is_uninstalled in [false, true] {
        let t = Test::shared();
        let op = t.operator();
        let digest = op.install("script");
        op.edit("script", json!({"settings": {"empty": true}}));
        op.wait_swapped("script", &digest);
        for name in ["a", "b"] {
            t.create(script(name, [child(deployment(name, "web")).with(json!({"ownerReference": false}))]));
            t.wait_condition("Script", name, "Ready", "True");
        }
        let renamed = |manifest: &mut Value| manifest["controllers"][0]["finalizer"] = json!("test.windlass.dev/new");
        op.registry.push(Plugin::built("script").with_manifest(renamed), "script:2");
        op.edit("script", json!({"image": op.registry.image("script:2"), "settings": null}));
        let held = || {
            let parents = t.list("Script", "");
            parents
                .iter()
                .filter(|it| it["metadata"]["finalizers"].to_string().contains("test.windlass.dev/new"))
                .count()
        };
        eventually_eq("the first parent's finalizer", held, 1);

        if is_uninstalled {
            op.delete(CONTROLLER_PLUGIN, "script");
            op.wait_gone(CONTROLLER_PLUGIN, "script");
        } else {
            rollout(&op, "script", &["undo"]).succeeds();
        }
        eventually_eq("the finalizer to go", held, 0);
    }
}

#[test]
fn a_third_revision_starts_with_the_parent_that_could_not_go_back_and_keeps_its_children() {
    let t = Test::shared();
    let op = t.operator();
    stopped_with_new_children(&t, &op);
    let service = t.list("Service", "").remove(0);
    let digest = op.upgrade(&Plugin::built("script").versioned("3"));
    op.wait_field(CONTROLLER_PLUGIN, "script", "/status/rollout/target/digest", digest.as_str());
    op.wait_behind("script", &["RolloutStopped", &format!("Script {}/{}", t.namespace, service.name())]);
    assert_eq!(children(&t), [1, 1]);

    op.edit("script", json!({"rollout": {"progressDeadline": "1h"}}));
    rollout(&op, "script", &["resume"]).succeeds();
    eventually("every parent to have the revision", || {
        t.list("Deployment", "").iter().for_each(|deployment| report_on(&t, deployment, &BTreeSet::new()));
        op.plugin("script")["status"]["activeDigest"] == digest
    });
    assert_eq!((children(&t), t.get("Service", service.name()).uid()), ([2, 2], service.uid()));
}
