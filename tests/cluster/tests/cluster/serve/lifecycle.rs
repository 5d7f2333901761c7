//! Adding, changing, suspending and removing plugins in a running host.

use super::*;

const FINALIZER: &str = "script.windlass.dev/cleanup";

/// Three Scripts whose children have no owner reference, so that each needs a finalizer.
fn parents_with_finalizers(t: &Test) -> [&'static str; 3] {
    ["a", "b", "c"].map(|name| {
        t.create(script(name, [child(config_map(name, json!({}))).with(json!({"ownerReference": false}))]));
        t.wait_condition("Script", name, "Ready", "True");
        assert_eq!(t.get("Script", name).finalizers(), [FINALIZER]);
        name
    })
}

#[track_caller]
fn assert_released(t: &Test, parents: &[&str]) {
    for name in parents {
        assert!(t.get("Script", name).finalizers().is_empty());
        t.delete("Script", name);
        t.wait_gone("Script", name);
        assert!(t.exists("ConfigMap", name));
    }
}

#[test]
fn a_plugin_is_added_changed_suspended_and_deleted_with_no_restart() {
    let t = Test::shared();
    let op = t.operator();
    let pid = op.host.pid();
    op.install("script");
    assert_served(&t, one_child("web", "1"));

    let second = op.upgrade(&Plugin::built("script").versioned("2.0.0"));
    let plugin = op.wait_running("script", &second);
    assert_eq!(plugin["status"]["active"]["reference"], op.registry.image(&format!("script@{second}")));
    assert!(plugin.condition("Stalled").is_none_or(|stalled| stalled["status"] == "False"));
    assert_mentions(op.kubectl(&["get", "controllerplugins"]).succeeds(), &["READY", "True", "2.0.0"]);
    assert_served(&t, one_child("web", "2"));

    op.edit("script", json!({"suspend": true}));
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &["Suspended"]);
    op.host.settle();
    t.apply(one_child("web", "3"));
    op.host.assert_quiet(secs(3));
    op.edit("script", json!({"suspend": false}));
    t.wait_field("ConfigMap", "web", "/data/value", "3");

    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    op.host.settle();
    t.apply(one_child("web", "4"));
    op.host.assert_quiet(secs(3));
    assert_eq!(t.get("ConfigMap", "web")["data"]["value"], "3");

    op.install("script");
    t.wait_field("ConfigMap", "web", "/data/value", "4");
    assert_eq!(op.host.pid(), pid);
    assert_deleted_nothing(&op.host);
}

#[test]
fn the_schema_refuses_mistakes_and_explains_itself() {
    let t = Test::shared();
    let object = json!({"apiVersion": "windlass.dev/v1alpha1", "kind": CONTROLLER_PLUGIN, "metadata": {"name": "web"}});
    for (spec, field) in [
        (json!({"image": null}), "spec.image"),
        (json!({"pollInterval": "soon"}), "spec.pollInterval"),
        (json!({"rollout": {"maxDeletions": -1}}), "spec.rollout.maxDeletions"),
        (json!({"verify": {"keys": []}}), "spec.verify.keys"),
        (json!({"namespaces": ["No"]}), "spec.namespaces"),
    ] {
        let spec = json!({"image": "r.invalid/web:1"}).with(spec);
        assert_mentions(t.try_create(&object.with(json!({"spec": spec}))).unwrap_err(), &["422", field]);
    }
    assert_mentions(t.kubectl(&["explain", "controllerplugin.spec.rollout.approve"]).succeeds(), &["pendingRevision"]);
}

#[test]
fn a_moved_tag_is_followed_only_with_a_poll_interval() {
    let t = Test::shared();
    let (op, script) = (t.operator(), Plugin::built("script"));
    let first = op.install(&script);
    let second = op.registry.push(script.versioned("2"), "script:latest");
    op.touch(CONTROLLER_PLUGIN, "script");
    consistently(secs(4), "the first digest runs", || op.plugin("script")["status"]["activeDigest"] == first);

    op.edit("script", json!({"pollInterval": "1s"}));
    op.wait_running("script", &second);
    op.wait_running("script", &op.registry.push(script.versioned("3"), "script:latest"));

    op.host.settle();
    let before = op.registry.requests().len();
    eventually("three more polls", || op.registry.requests().len() >= before + 3);
    op.host.assert_quiet(secs(0));
    assert!(op.registry.requests()[before..].iter().all(|request| !request.contains("/blobs/")));
}

#[test]
fn a_parent_that_leaves_the_selector_is_left_as_it_is() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    let labelled = |name, value| one_child(name, value).with(json!({"metadata": {"labels": {"team": name}}}));
    assert_served(&t, labelled("kept", "1"));
    assert_served(&t, labelled("left", "1"));
    op.edit("script", json!({"selector": {"matchLabels": {"team": "kept"}}}));
    op.wait_running("script", &digest);
    t.apply(labelled("left", "2"));
    assert_served(&t, labelled("kept", "2"));
    consistently(secs(2), "the other child is as it was", || t.get("ConfigMap", "left")["data"]["value"] == "1");
}

#[test]
fn a_reload_keeps_finalizers_and_removal_releases_them_and_leaves_the_children() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let parents = parents_with_finalizers(&t);
    op.host.settle();
    op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned("2")));
    let touched: Vec<_> = op.host.settle().into_iter().filter(|call| call.namespace == t.namespace).collect();
    assert!(touched.is_empty(), "{touched:#?}");

    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    assert_released(&t, &parents);
}

#[test]
fn a_plugin_deleted_while_the_host_is_down_is_released_at_its_return_even_with_no_bytes() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let parents = parents_with_finalizers(&t);
    op.host.stop();
    op.registry.stop();
    std::fs::remove_dir_all(op.cache.join("artifacts")).unwrap();
    op.delete(CONTROLLER_PLUGIN, "script");
    op.host.restart();
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    assert_released(&t, &parents);
}

#[test]
fn with_no_host_release_frees_the_parents_and_keeps_the_finalizers_of_others() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let parents = parents_with_finalizers(&t);
    t.patch("Script", "c", json!({"metadata": {"finalizers": [FINALIZER, "example.com/other"]}}));
    op.host.stop();
    op.delete(CONTROLLER_PLUGIN, "script");
    t.delete("Script", "a");
    assert!(t.get("Script", "a").is_terminating());

    op.windlass(&["release", "script", "--namespace", &op.namespace]).succeeds();
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    t.wait_gone("Script", "a");
    assert!(t.exists("ConfigMap", "a"));
    assert_released(&t, &parents[1..2]);
    assert_eq!(t.get("Script", "c").finalizers(), ["example.com/other"]);
}

#[test]
fn a_plugin_whose_rights_went_first_says_so_and_release_frees_it() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let parents = parents_with_finalizers(&t);
    t.delete("RoleBinding", &op.role("script"));
    let can_patch = ["auth", "can-i", "patch", "scripts", "--as", &op.account("script")];
    eventually("the right to go", || t.kubectl(&can_patch).stdout.trim() == "no");
    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| plugin["status"].to_string().contains("windlass release"));

    op.windlass(&["release", "script", "--namespace", &op.namespace]).succeeds();
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    assert_released(&t, &parents);
}
