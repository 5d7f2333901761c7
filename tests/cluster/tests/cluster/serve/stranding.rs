//! No change of a plugin, of its scope or of its namespaces leaves a child or a finalizer behind.

use super::*;

/// A Script whose child only the plugin can clean up.
fn with_cluster_role(t: &Api, name: &str) -> String {
    let role = format!("{}-{name}", t.namespace);
    let object =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": role}});
    t.create(script(name, [child(object)]));
    t.wait_condition("Script", name, "Ready", "True");
    role
}

#[track_caller]
fn assert_cleans_up(t: &Api, name: &str, role: &str) {
    t.delete("Script", name);
    t.wait_gone("Script", name);
    assert!(!t.exists("ClusterRole", role));
}

#[test]
fn a_dropped_kind_is_held_while_it_has_children_unless_it_is_retired() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    let role = with_cluster_role(&t, "web");
    t.patch("Script", "web", json!({"spec": {"children": [], "pruneNothing": true}}));

    // As documented, the new roles are applied together with the new image.
    let dropped = without_kind(&Plugin::built("script"), "ClusterRole");
    op.registry.push(&dropped, "script:2");
    op.apply_all(op.manifests(&dropped, &op.registry.image("script:2"), &[]));
    wait_stalled(&op, "script", &good, &["WouldStrand", &role, "retired"]);

    let retired = without_kind(&dropped, "Job").with_manifest(|manifest| {
        let kind = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "plural": "clusterroles", "namespaced": false});
        manifest["controllers"][0]["retired"] = json!([{"resource": kind}]);
    });
    let digest = op.registry.push(&retired, "script:3");
    op.apply_all(op.manifests(&retired, &op.registry.image("script:3"), &[]));
    op.wait_running("script", &digest);
    assert_cleans_up(&t, "web", &role);
}

#[test]
fn a_setting_that_names_another_namespace_is_held_and_a_deleted_one_blocks_no_clean_up() {
    let t = Test::shared();
    let [old, new] = ["old", "new"].map(|name| t.new_namespace(name));
    let op = t.operator();
    let options = |shared: &Api| {
        let file = temp_file("settings.yaml", json!({"sharedNamespace": shared.namespace}).to_string());
        file.display().to_string()
    };
    let digest = op.install_with("probe", &["--settings", &options(&old)]);
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}});
    t.create(probe("p", json!({"children": [child(account)]})));
    old.wait_for("ServiceAccount", "robot");

    op.apply_all(op.manifests("probe", &op.registry.image("probe:latest"), &["--settings", &options(&new)]));
    wait_stalled(&op, "probe", &digest, &["WouldStrand", &format!("{}/robot", old.namespace)]);
    assert!(!new.exists("ServiceAccount", "robot"));

    t.delete("Namespace", &old.namespace);
    t.wait_gone("Namespace", &old.namespace);
    op.host.restart();
    t.delete("Probe", "p");
    t.wait_gone("Probe", "p");
}

#[test]
fn a_renamed_finalizer_is_replaced_on_a_paused_parent_too() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    with_cluster_role(&t, "web");
    t.patch("Script", "web", json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}}));
    let renamed =
        Plugin::built("script").with_manifest(|it| it["controllers"][0]["finalizer"] = json!("example.com/new"));
    op.wait_running("script", &op.upgrade(&renamed));
    t.wait_field("Script", "web", "/metadata/finalizers", json!(["example.com/new"]));
}

#[test]
fn parents_that_narrowing_left_are_still_finalized_and_are_released_at_the_uninstall() {
    let t = Test::shared();
    let other = t.new_namespace("other");
    let op = t.operator();
    let digest = op.install_with("script", &["--namespaces", &format!("{},{}", t.namespace, other.namespace)]);
    let roles = [&*t, &other].map(|api| ["deleted", "stays"].map(|name| with_cluster_role(api, name)));
    op.edit("script", json!({"namespaces": [t.namespace], "selector": {"matchLabels": {"tier": "web"}}}));
    op.wait_running("script", &digest);
    op.host.restart();
    assert_deleted_nothing(&op.host);

    assert_cleans_up(&t, "deleted", &roles[0][0]);
    assert_cleans_up(&other, "deleted", &roles[1][0]);
    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    for (api, [_, role]) in [&*t, &other].into_iter().zip(roles) {
        assert!(api.get("Script", "stays").finalizers().is_empty());
        assert!(api.get("RoleBinding", &op.role("script")).finalizers().is_empty());
        assert!(t.exists("ClusterRole", &role));
    }
}

#[test]
fn a_former_namespace_is_no_longer_watched_once_its_parents_have_gone() {
    let t = Test::shared();
    let other = t.new_namespace("other");
    let op = t.operator();
    let digest = op.install_with("script", &["--namespaces", &format!("{},{}", t.namespace, other.namespace)]);
    let role = with_cluster_role(&other, "web");
    op.edit("script", json!({"namespaces": [t.namespace]}));
    op.wait_running("script", &digest);
    // A GitOps tool prunes the roles of a namespace that has left the list.
    for kind in ["RoleBinding", "Role"] {
        other.delete(kind, &op.role("script"));
    }
    assert_cleans_up(&other, "web", &role);
    other.wait_gone("Role", &op.role("script"));
    op.wait_field(CONTROLLER_PLUGIN, "script", "/status/tracking/watchedNamespaces", json!([t.namespace]));
}

#[test]
fn an_uninstall_waits_for_a_clean_up_that_is_under_way_even_across_a_restart() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let unowned = |name: &str| child(config_map(name, json!({}))).with(json!({"ownerReference": false}));
    t.create(script("web", [unowned("first"), unowned("slow").with(json!({"after": ["first"]}))]));
    t.wait_condition("Script", "web", "Ready", "True");
    t.patch("ConfigMap", "slow", json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    t.delete("Script", "web");
    t.wait_until("ConfigMap", "slow", |it| it.is_terminating());

    op.delete(CONTROLLER_PLUGIN, "script");
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "False", &["CleaningUp", "/web"]);
    op.host.restart();
    t.patch("ConfigMap", "slow", json!({"metadata": {"finalizers": null}}));
    op.wait_gone(CONTROLLER_PLUGIN, "script");
    assert!(!t.exists("Script", "web") && !t.exists("ConfigMap", "first"));
}

#[test]
fn a_namespace_that_is_deleted_with_the_roles_in_it_is_cleaned_up_and_disturbs_no_other() {
    let t = Test::shared();
    let shop = t.new_namespace("shop");
    let op = t.operator();
    op.install_with("probe", &["--namespaces", &format!("{},{}", t.namespace, shop.namespace)]);
    let name = t.unique("of-shop");
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    shop.create(probe("p", json!({"children": [child(role)]})));
    shop.wait_condition("Probe", "p", "Ready", "True");
    assert_served(&t, probe_with_child("web", "1"));

    op.host.stop();
    t.delete("Namespace", &shop.namespace);
    shop.wait_until("RoleBinding", &op.role("probe"), |binding| binding.is_terminating());
    op.host.restart();
    t.wait_gone("Namespace", &shop.namespace);
    assert!(!t.exists("ClusterRole", &name));

    op.host.restart();
    t.patch("Probe", "web", json!({"spec": {"children": []}}));
    t.wait_gone("ConfigMap", "web");
    op.delete(CONTROLLER_PLUGIN, "probe");
    op.wait_gone(CONTROLLER_PLUGIN, "probe");
}

#[test]
fn a_dropped_kind_is_held_though_the_last_good_revision_does_not_load() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    with_cluster_role(&t, "web");
    op.host.stop();
    op.registry.stop();
    std::fs::remove_dir_all(op.cache.join("artifacts")).unwrap();
    let registry = Registry::plain();
    registry.push(without_kind(&Plugin::built("script"), "ClusterRole"), "script:dropped");
    op.edit("script", json!({"image": registry.image("script:dropped")}));
    op.host.restart();
    let held = op.wait_behind("script", &["WouldStrand", "children clusterroles"]);
    assert_eq!(held["status"]["activeDigest"], good);

    let harmless = registry.push(Plugin::built("script").versioned("2"), "script:harmless");
    op.edit("script", json!({"image": registry.image("script:harmless")}));
    op.wait_running("script", &harmless);
}

#[test]
fn a_dropped_kind_is_held_for_the_children_of_parents_that_narrowing_left() {
    let t = Test::shared();
    let other = t.new_namespace("other");
    let op = t.operator();
    let digest = op.install_with("script", &["--namespaces", &format!("{},{}", t.namespace, other.namespace)]);
    for api in [&*t, &other] {
        api.create(script("web", [child(secret("key", json!({})))]));
        assert!(api.wait_condition("Script", "web", "Ready", "True").finalizers().is_empty());
    }
    op.edit("script", json!({"namespaces": [t.namespace], "selector": {"matchLabels": {"tier": "web"}}}));
    op.wait_field(CONTROLLER_PLUGIN, "script", "/status/tracking/watchedNamespaces", json!([t.namespace]));

    op.upgrade(&without_kind(&Plugin::built("script"), "Secret"));
    let [near, far] = [&*t, &other].map(|api| format!("{}/key", api.namespace));
    wait_stalled(&op, "script", &digest, &["WouldStrand", &near, &far]);

    other.delete("RoleBinding", &op.role("script"));
    op.host.restart();
    wait_stalled(&op, "script", &digest, &["WouldStrand", &format!("in namespace {}", other.namespace)]);
    op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned("harmless")));
}

#[test]
fn a_renamed_finalizer_is_replaced_after_a_failure_and_a_restart() {
    let t = Test::shared();
    let proxy = t.proxy();
    let op = t.operator_with(|host| quick_to_finalize(host).through(&proxy));
    op.install("script");
    with_cluster_role(&t, "web");
    t.patch("Script", "web", json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}}));
    let role = with_cluster_role(&t, "deleted");
    proxy.add(on("write", "scripts"), Fault::Status(403));
    let renamed =
        Plugin::built("script").with_manifest(|it| it["controllers"][0]["finalizer"] = json!("example.com/new"));
    op.upgrade(&renamed);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["Degraded", "cannot be released"]);

    op.host.kill();
    proxy.calm();
    t.delete("Script", "deleted");
    op.host.restart();
    t.wait_gone("Script", "deleted");
    assert!(!t.exists("ClusterRole", &role));
    t.wait_field("Script", "web", "/metadata/finalizers", json!(["example.com/new"]));
    op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| plugin["status"]["tracking"]["abandoned"].is_null());
}

#[test]
fn a_former_namespace_without_rights_is_awaited_across_a_restart_until_it_is_released() {
    let t = Test::shared();
    let other = t.new_namespace("other");
    let op = t.operator();
    op.install_with("script", &["--namespaces", &format!("{},{}", t.namespace, other.namespace)]);
    with_cluster_role(&other, "web");
    op.edit("script", json!({"namespaces": [t.namespace]}));
    op.wait_field(CONTROLLER_PLUGIN, "script", "/status/tracking/awaitedNamespaces", json!([other.namespace]));
    op.host.stop();
    other.patch("RoleBinding", &op.role("script"), json!({"subjects": null}));
    op.host.restart();
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["former namespaces", &other.namespace]);

    op.windlass(&["release", "script", "-n", &op.namespace, "--namespaces", &other.namespace]).succeeds();
    assert!(other.get("Script", "web").finalizers().is_empty());
    op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| {
        plugin["status"]["tracking"]["watchedNamespaces"] == json!([t.namespace])
            && !plugin["status"]["conditions"].to_string().contains("former namespaces")
    });
}

#[test]
fn a_listed_namespace_that_was_deleted_blocks_no_upgrade() {
    let t = Test::shared();
    let shop = t.new_namespace("shop");
    let op = t.operator();
    op.install_with("probe", &["--namespaces", &format!("{},{}", t.namespace, shop.namespace)]);
    assert_served(&t, probe_with_child("web", "1"));
    t.delete("Namespace", &shop.namespace);
    t.wait_gone("Namespace", &shop.namespace);
    op.host.restart();

    let digest = op.registry.push(without_kind(&Plugin::built("probe"), "Secret"), "probe:2");
    let image = op.registry.image("probe:2");
    let output = op.windlass(&["install", &image, "--plain-http", "--apply", "--skip-crds", "-n", &op.namespace]);
    assert_mentions(&output.stderr, &[&format!("namespace {} was deleted", shop.namespace)]);
    output.succeeds();
    op.wait_running("probe", &digest);
    assert_served(&t, probe_with_child("web", "2"));
}

#[test]
fn a_parent_is_finalized_by_the_controller_plugin_that_covered_it_even_while_that_is_deleted() {
    let t = Test::shared();
    let op = t.operator_with(quick_to_finalize);
    let digest = op.registry.push("script", "script:1");
    let tiers = |values: &[&str]| json!({"selector": {"matchExpressions": [{"key": "tier", "operator": "In", "values": values}]}});
    for (name, values) in [("blue", &["old", "blue"][..]), ("green", &["green"])] {
        let mut objects = op.manifests("script", &op.registry.image("script:1"), &["--name", name]);
        let plugin = objects.pop().unwrap().with(json!({"spec": tiers(values)}));
        op.apply_all(objects.into_iter().chain([plugin]));
        op.wait_running(name, &digest);
    }
    for name in ["old", "blue"] {
        let unowned = child(config_map(name, json!({}))).with(json!({"ownerReference": false}));
        t.create(script(name, [unowned]).with(json!({"metadata": {"labels": {"tier": name}}})));
        t.wait_condition("Script", name, "Ready", "True");
    }
    op.edit("blue", tiers(&["blue"]));
    op.wait_running("blue", &digest);
    t.delete("Script", "old");
    t.wait_gone("Script", "old");

    op.host.stop();
    t.delete("Script", "blue");
    op.delete(CONTROLLER_PLUGIN, "blue");
    op.host.restart();
    op.wait_gone(CONTROLLER_PLUGIN, "blue");
    assert!(!t.exists("Script", "blue") && t.names("ConfigMap", "windlass.dev/plugin").is_empty());
    let by_green = |call: &Call| call.impersonated == op.account("green") && call.namespace == t.namespace;
    assert_eq!(Vec::from_iter(op.host.writes().into_iter().filter(by_green)), []);
}
