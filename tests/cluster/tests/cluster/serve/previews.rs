//! Every way in which a revision comes to run on a parent is previewed.

use super::*;

fn wait_held(op: &Operator, name: &str, words: &[&str]) -> Value {
    op.wait_condition_saying(CONTROLLER_PLUGIN, name, "Stalled", "True", words);
    op.plugin(name)
}

fn pause(t: &Api, name: &str, value: Value) {
    t.patch("Script", name, json!({"metadata": {"annotations": {"windlass.dev/paused": value}}}));
}

/// Applies the manifests of `script` with these fields in its spec, and does not wait.
fn submit(op: &Operator, spec: Value) -> String {
    let digest = op.registry.push("script", "script:1");
    let mut objects = op.manifests("script", &op.registry.image("script:1"), &[]);
    let plugin = objects.pop().unwrap().with(json!({"spec": spec}));
    op.apply_all(objects.into_iter().chain([plugin]));
    digest
}

#[test]
fn a_paused_parent_holds_a_revision_that_would_delete_its_children() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    assert_served(&t, one_child("web", "1"));
    pause(&t, "web", json!("true"));
    op.edit("script", json!({"settings": {"empty": true}}));
    wait_stalled(&op, "script", &good, &["WouldDelete", "/web"]);
    pause(&t, "web", Value::Null);
    assert_served(&t, one_child("web", "2"));
    assert_deleted_nothing(&op.host);
}

#[test]
fn a_child_that_is_being_created_during_the_preview_is_not_pruned_without_an_approval() {
    let t = Test::shared();
    let proxy = t.proxy();
    let op = t.operator_with(|host| host.through(&proxy).args(&["--kube-api-timeout", "10m"]));
    let digest = op.install("script");
    assert_served(&t, one_child("web", "1"));
    let create = proxy.add(on("write", "configmaps"), Fault::Hold);
    t.delete("ConfigMap", "web");
    create.wait_hit();

    let old = op.plugin("script")["status"]["active"]["revision"].take();
    op.edit("script", json!({"settings": {"empty": true}}));
    op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| plugin["status"]["active"]["revision"] != old);
    create.release();
    wait_held(&op, "script", &["WouldDelete", "/web"]);
    assert_deleted_nothing(&op.host);
    approve(&op, "script");
    op.wait_running("script", &digest);
    t.wait_gone("ConfigMap", "web");
}

#[test]
fn a_child_that_the_running_revision_would_replace_or_run_again_holds_a_revision_that_drops_it() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    let parent = |value: &str| {
        let immutable = config_map("replaced", json!({"v": value})).with(json!({"immutable": true}));
        let run = child(config_map("run", json!({}))).with(json!({"mode": "create", "once": value}));
        script("web", [child(immutable).with(json!({"replace": true})), run])
    };
    t.create(parent("1"));
    t.wait_condition("Script", "web", "Ready", "True");
    pause(&t, "web", json!("true"));
    t.patch("Script", "web", parent("2"));
    op.host.settle();
    op.edit("script", json!({"settings": {"empty": true}}));
    wait_stalled(&op, "script", &good, &["WouldDelete", "delete 2 children", "/replaced", "/run"]);
}

#[test]
fn a_replacement_or_a_rerun_holds_a_revision_that_would_make_another_one() {
    let t = Test::shared();
    let op = t.operator();
    let good = submit(&op, json!({"settings": {"only": [0, 1]}}));
    op.wait_running("script", &good);
    let children = |value: &str| {
        let immutable = config_map("replaced", json!({"v": value})).with(json!({"immutable": true}));
        let run = child(config_map("run", json!({}))).with(json!({"mode": "create", "once": value}));
        [child(immutable).with(json!({"replace": true})), run]
    };
    t.create(script("web", children("1")));
    t.wait_condition("Script", "web", "Ready", "True");
    pause(&t, "web", json!("true"));
    t.patch("Script", "web", script("web", ["2", "3", "2"].map(children).concat()));
    op.host.settle();
    let old = op.plugin("script")["status"]["active"]["revision"].take();
    op.edit("script", json!({"settings": {"only": [2, 3]}}));
    wait_stalled(&op, "script", &good, &["WouldDelete", "delete 2 children", "/replaced", "/run"]);

    op.edit("script", json!({"settings": {"only": [4, 5]}}));
    op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| plugin["status"]["active"]["revision"] != old);
}

#[test]
fn a_first_revision_is_previewed_against_what_an_earlier_install_left() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    assert_served(&t, one_child("web", "1"));
    t.create(script("invalid", json!([])).with(json!({"spec": {"fail": "error"}})));
    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_gone(CONTROLLER_PLUGIN, "script");

    let digest = submit(&op, json!({"settings": {"empty": true}}));
    assert_eq!(wait_held(&op, "script", &["WouldDelete", "/web"])["status"]["activeDigest"], Value::Null);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &["WouldDelete"]);
    assert_deleted_nothing(&op.host);
    approve(&op, "script");
    op.wait_running("script", &digest);
    t.wait_gone("ConfigMap", "web");
}

#[test]
fn a_deletion_that_a_lifetime_forbids_does_not_count_as_one_that_is_put_off() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let parent = |options: Value| script("web", [child(config_map("kept", json!({}))).with(options)]);
    t.create(parent(json!({"lifetime": "forever"})));
    t.wait_for("ConfigMap", "kept");
    t.patch("Script", "web", parent(json!({"mode": "delete"})));
    t.wait_until("Script", "web", |parent| parent["status"].to_string().contains("its lifetime is forever"));
    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_gone(CONTROLLER_PLUGIN, "script");

    op.wait_running("script", &submit(&op, json!({})));
    assert!(t.exists("ConfigMap", "kept"));
}

#[test]
fn a_takeover_that_would_remove_a_field_is_held() {
    let t = Test::shared();
    let op = t.operator();
    for (name, extra) in [("same", json!({})), ("richer", json!({"minReadySeconds": 7}))] {
        let planned = child(deployment(name, "web:2")).with(json!({"takeFieldsFrom": ["manager"]}));
        let parent = t.create(script(name, [planned]));
        let left = json!({"metadata": {"ownerReferences": [parent.as_owner()]}, "spec": extra});
        t.as_manager("manager").create(deployment(name, "web:1").with(left));
    }
    let digest = submit(&op, json!({}));
    let held = wait_held(&op, "script", &["WouldRemoveFields", "/richer: .spec.minReadySeconds"]);
    assert_eq!(held["status"]["preview"]["removals"]["count"], 1);
    assert_eq!(t.get("Deployment", "richer")["spec"]["minReadySeconds"], 7);
    approve(&op, "script");
    op.wait_running("script", &digest);
    t.wait_until("Deployment", "richer", |it| it["spec"]["minReadySeconds"].is_null());
}

#[test]
fn a_parent_that_comes_into_scope_loses_nothing_until_that_is_approved() {
    let t = Test::shared();
    let other = t.new_namespace("other");
    let op = t.operator();
    let both = [t.namespace.clone(), other.namespace.clone()];
    let digest = op.install_with("script", &["--namespaces", &both.join(",")]);
    let labels = json!({"metadata": {"labels": {"tier": "web"}}});
    assert_served(&t, one_child("relabelled", "1"));
    assert_served(&other, one_child("widened", "1").with(labels.clone()));
    op.edit("script", json!({"namespaces": [t.namespace], "selector": {"matchLabels": {"tier": "web"}}}));
    op.wait_running("script", &digest);
    op.edit("script", json!({"settings": {"empty": true}}));
    op.wait_running("script", &digest);

    op.host.stop();
    t.patch("Script", "relabelled", labels.clone());
    op.host.restart();
    op.edit("script", json!({"namespaces": both}));
    wait_held(&op, "script", &["WouldDelete", "delete 2 children"]);
    t.wait_condition_saying("Script", "relabelled", "script.windlass.dev/Reconciled", "False", &["Held", "approve"]);
    t.create(script("new", json!([])).with(labels));
    t.wait_condition("Script", "new", "Ready", "True");
    assert_deleted_nothing(&op.host);

    approve(&op, "script");
    t.wait_gone("ConfigMap", "relabelled");
    other.wait_gone("ConfigMap", "widened");
    op.wait_running("script", &digest);
}

#[test]
fn an_approval_covers_only_the_deletions_that_were_shown_and_only_once() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    assert_served(&t, one_child("shown", "1"));
    op.edit("script", json!({"settings": {"empty": true}}));
    let first = wait_held(&op, "script", &["delete 1 children"]);
    assert_served(&t, one_child("later", "1"));
    op.edit("script", json!({"rollout": {"approve": first["status"]["pendingRevision"]}}));
    wait_held(&op, "script", &["delete 2 children"]);
    assert_deleted_nothing(&op.host);

    approve(&op, "script");
    t.wait_gone("ConfigMap", "later");
    op.edit("script", json!({"settings": null}));
    op.wait_running("script", &digest);
    for name in ["shown", "later"] {
        t.wait_for("ConfigMap", name);
    }
    op.edit("script", json!({"settings": {"empty": true}}));
    wait_held(&op, "script", &["delete 2 children"]);
}

#[test]
fn a_preview_that_cannot_see_holds_and_its_approval_covers_no_deletion() {
    let t = Test::shared();
    let [users, empty] = ["users", "empty"].map(|name| t.new_namespace(name));
    let service = Stub::start(|_| Answer::new(200, ""));
    let op = t.operator();
    users.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ann"}}));
    let manifests = |shared: &Api| {
        let settings = temp_file("settings.yaml", json!({"sharedNamespace": shared.namespace}).to_string());
        let options = ["--allow-http", &service.url(), "--settings", settings.to_str().unwrap()];
        op.manifests("probe", &op.registry.image("probe:1"), &options)
    };
    let digest = op.registry.push("probe", "probe:1");
    op.apply_all(manifests(&users));
    op.wait_running("probe", &digest);
    let login = json!([{"method": "POST", "url": format!("{}/login", service.url()), "required": true}]);
    let reads = json!([{"kind": "ServiceAccount", "name": "ann", "childPrefix": "for"}]);
    t.create(probe("p", json!({"reads": reads, "calls": login})));
    t.wait_for("ConfigMap", "for-ann");
    // A parent that the running revision cannot plan either holds nothing.
    t.create(probe_with_child("invalid", "1").with(json!({"spec": {"calls": login}})));
    t.wait_condition("Probe", "invalid", "Ready", "True");
    t.patch("Probe", "invalid", json!({"spec": {"fail": "error"}}));
    t.wait_condition("Probe", "invalid", "Ready", "False");

    op.apply_all(manifests(&empty));
    wait_held(&op, "probe", &["Inconclusive", "of 1 objects", &format!("POST {}", service.url())]);
    approve(&op, "probe");
    wait_held(&op, "probe", &["WouldDelete", "/for-ann"]);
    assert_deleted_nothing(&op.host);
    approve(&op, "probe");
    t.wait_gone("ConfigMap", "for-ann");
}

#[test]
fn a_change_that_the_api_server_would_refuse_is_held() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    op.edit("script", json!({"settings": {"empty": true}}));
    op.wait_running("script", &digest);
    t.create(script("web", [child(deployment("web", "web:1").with(json!({"spec": {"replicas": -1}})))]));
    t.wait_condition("Script", "web", "Ready", "True");
    op.edit("script", json!({"settings": null}));
    wait_stalled(&op, "script", &digest, &["WouldFail", "spec.replicas"]);
}

#[test]
fn a_revision_does_not_act_on_a_field_that_the_crd_hides() {
    let t = Test::shared();
    let recipes = OwnKind::install(&t, "Recipe");
    let op = t.operator();
    let digest = op.install(&recipes.plugin);
    t.create(recipes.parent(one_child("web", "1")));
    t.wait_condition(&recipes.kind, "web", "Ready", "True");

    recipes.hide_children(&t, "web");
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &["FieldsHidden", ".spec.children"]);
    op.host.restart();
    // The revision that the CRD belongs to is held, though the running one would now delete the same.
    op.upgrade(&recipes.plugin.with_manifest(|manifest| manifest["crds"] = json!([recipes.without_children()])));
    wait_held(&op, "script", &["WouldDelete", "/web"]);

    op.edit("script", json!({"image": op.registry.image("script:latest")}));
    t.apply(recipes.crd.clone());
    op.wait_running("script", &digest);
    t.wait_field(&recipes.kind, "web", "/spec/children/0/key", "web");
    t.delete("ConfigMap", "web");
    t.wait_for("ConfigMap", "web");
    assert_deleted_nothing(&op.host);
}

#[test]
fn a_field_that_the_crd_never_had_stops_nothing() {
    let t = Test::shared();
    let op = t.operator();
    op.install(Plugin::built("script").with_manifest(|manifest| {
        let spec = "/crds/0/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
        manifest.pointer_mut(spec).unwrap()["newer"] = json!({"type": "string"});
    }));
    op.host.restart();
    assert_served(&t, one_child("web", "1"));
}

#[test]
fn a_replacement_that_waited_behind_a_failed_child_is_held_and_ordinary_pruning_is_not() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let frozen = |value: &str| {
        child(config_map("frozen", json!({"value": value})).with(json!({"immutable": true})))
            .with(json!({"replace": true, "after": ["first"]}))
    };
    let plain = |name: &str| child(config_map(name, json!({})));
    t.apply(script("web", [frozen("1").with(json!({"after": null})), plain("spare")]));
    t.wait_condition("Script", "web", "Ready", "True");
    t.create(config_map("first", json!({})));
    t.apply(script("web", [plain("first"), frozen("2"), plain("spare")]));
    t.wait_condition("Script", "web", "Ready", "False");

    op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned("2")));
    t.apply(script("web", [plain("first"), frozen("2"), plain("spare").with(json!({"mode": "delete"}))]));
    t.wait_gone("ConfigMap", "spare");

    t.delete("ConfigMap", "first");
    wait_held(&op, "script", &["WouldDelete", "delete 1 children", "/frozen"]);
    assert_eq!(t.get("ConfigMap", "frozen")["data"]["value"], "1");
    approve(&op, "script");
    t.wait_field("ConfigMap", "frozen", "/data/value", "2");
}

#[test]
fn a_child_that_an_incomplete_plan_kept_holds_no_upgrade_and_is_not_deleted_unapproved() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    assert_served(&t, one_child("web", "1"));
    t.patch("Script", "web", json!({"spec": {"children": [], "pruneNothing": true}}));
    for version in ["2", "3"] {
        op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned(version)));
    }
    t.patch("Script", "web", json!({"spec": {"pruneNothing": false}}));
    wait_held(&op, "script", &["WouldDelete", "/web"]);
    assert_deleted_nothing(&op.host);
    approve(&op, "script");
    t.wait_gone("ConfigMap", "web");
}

#[test]
fn a_parent_that_cannot_be_previewed_may_drop_a_field_that_another_manager_shares() {
    let t = Test::shared();
    let service = Stub::start(|_| Answer::new(200, ""));
    let op = t.operator();
    let digest = op.install_with("probe", &["--allow-http", &service.url()]);
    let parent = |data: Value| {
        let calls = json!([{"method": "POST", "url": service.url(), "required": true}]);
        probe("p", json!({"calls": calls, "children": [child(config_map("web", data))]}))
    };
    t.apply(parent(json!({"kept": "1", "dropped": "1"})));
    t.wait_condition("Probe", "p", "Ready", "True");
    op.edit("probe", json!({"selector": {"matchLabels": {"tier": "web"}}}));
    op.wait_running("probe", &digest);
    let copy = t.get("ConfigMap", "web").with(json!({"metadata": {"managedFields": null, "resourceVersion": null}}));
    t.as_manager("restore").apply(copy);

    t.apply(parent(json!({"kept": "2"})).with(json!({"metadata": {"labels": {"tier": "web"}}})));
    t.wait_field("ConfigMap", "web", "/data", json!({"kept": "2"}));
}

#[test]
fn a_storage_version_that_lacks_a_field_hides_it_too() {
    let t = Test::shared();
    let menus = OwnKind::install(&t, "Menu");
    let op = t.operator();
    op.install(&menus.plugin);
    t.create(menus.parent(one_child("web", "1")));
    t.wait_condition(&menus.kind, "web", "Ready", "True");

    let old = menus.crd["spec"]["versions"][0].with(json!({"storage": false}));
    let new = menus.without_children()["spec"]["versions"][0].with(json!({"name": "v2"}));
    t.apply(menus.crd.with(json!({"spec": {"versions": [old, new]}})));
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &["FieldsHidden", ".spec.children"]);
    assert_deleted_nothing(&op.host);
}
