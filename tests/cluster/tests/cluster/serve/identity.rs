//! A plugin gets no further than its ServiceAccount, even through a cache that another has filled.

use super::*;

/// `probe` under another name, with only its first controller, which reads this kind and writes nothing.
fn reader_of(kind: &str, name: &str) -> Plugin {
    Plugin::built("probe").with_manifest(|manifest| {
        let controller = &manifest["controllers"][0];
        let reads = controller.items("/reads").iter().filter(|grant| grant["resource"]["kind"] == kind);
        let only = json!({"reads": Vec::from_iter(reads), "writes": null, "patches": null, "retired": null});
        manifest["controllers"] = json!([controller.with(only)]);
        manifest["name"] = json!(name);
    })
}

/// Takes a resource out of a role's rules.
fn without(resource: &str, mut object: Value) -> Value {
    if let Some(rules) = object.get_mut("rules").and_then(Value::as_array_mut) {
        rules.iter_mut().for_each(|rule| rule["resources"].as_array_mut().unwrap().retain(|name| name != resource));
        rules.retain(|rule| !rule.items("/resources").is_empty());
    }
    object
}

/// Applies the plugin's manifests, changed by `edit`, and a Probe of its name that only it covers and that reads the
/// Secret `token` whole and lists Secrets as metadata.
fn submit(t: &Test, op: &Operator, plugin: &Plugin, edit: impl Fn(Value) -> Value) -> String {
    let (name, labels) = (&plugin.name, json!({"reader": plugin.name}));
    let digest = op.registry.push(plugin, &format!("{name}:1"));
    let mut objects = op.manifests(plugin, &op.registry.image(&format!("{name}:1")), &[]);
    objects.last_mut().unwrap()["spec"]["selector"] = json!({"matchLabels": labels});
    op.apply_all(objects.into_iter().map(edit));
    let reads = json!([{"kind": "Secret", "name": "token"}, {"kind": "Secret", "metadataOnly": true}]);
    t.create(probe(name, json!({"reads": reads})).with(json!({"metadata": {"labels": labels}})));
    digest
}

fn causes(parent: &Value) -> Vec<String> {
    parent.items("/status/reads").iter().map(|read| read.text("/cause").to_owned()).collect()
}

#[test]
fn every_request_about_parents_and_children_is_made_as_the_plugin() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    assert_served(&t, one_child("web", "1"));
    t.apply(script("web", json!([])));
    t.wait_gone("ConfigMap", "web");
    let (as_plugin, as_host): (Vec<_>, Vec<_>) = op.host.calls().into_iter().partition(|c| !c.impersonated.is_empty());
    assert!(as_plugin.iter().all(|call| call.impersonated == op.account("script")), "{as_plugin:#?}");
    assert!(summaries(&as_plugin).contains(&"delete configmaps web".into()));
    for call in as_host {
        assert!([op.namespace.as_str(), ""].contains(&call.namespace.as_str()) && call.code != 403, "{call:?}");
    }
}

#[test]
fn a_missing_right_is_named_with_its_verb_resource_and_namespace_until_it_is_granted() {
    let t = Test::shared();
    let op = t.operator();
    let digest = submit(&t, &op, &reader_of("ConfigMap", "reader"), |object| without("configmaps", object));
    op.wait_behind("reader", &[&format!("get, list, watch configmaps in namespace {}", t.namespace)]);
    op.wait_condition(CONTROLLER_PLUGIN, "reader", "Ready", "False");
    assert_eq!(t.get("Probe", "reader")["status"], Value::Null);
    t.grant(&op.account("reader"), &[rule("core", "configmaps", "get list watch")]);
    op.wait_running("reader", &digest);

    let wider = op.upgrade(&reader_of("Secret", "reader"));
    wait_stalled(&op, "reader", &digest, &[&format!("get, list, watch secrets in namespace {}", t.namespace)]);
    t.grant(&op.account("reader"), &[rule("core", "secrets", "get list watch")]);
    op.wait_running("reader", &wider);
}

#[test]
fn a_plugin_never_acts_as_the_host() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    op.edit("script", json!({"serviceAccountName": "windlass"}));
    op.wait_behind("script", &["ServiceAccount"]);
    assert_eq!(op.plugin("script")["status"]["activeDigest"], digest);
    assert!(op.host.calls().iter().all(|call| call.impersonated != op.host.user().name));
}

#[test]
fn secrets_that_one_plugin_has_cached_are_closed_to_the_others_and_to_itself_once_revoked() {
    let t = Test::shared();
    let op = t.operator();
    t.create(secret("token", json!({"value": "one"})));
    // The first opens the watch that the second shares.
    for name in ["first", "second", "third"] {
        op.wait_running(name, &submit(&t, &op, &reader_of("Secret", name), |object| object));
        t.wait_field("Probe", name, "/status/reads/0/objects/0/data/value", "b25l");
    }

    submit(&t, &op, &reader_of("Secret", "ungranted"), |object| without("secrets", object));
    op.wait_behind("ungranted", &[&format!("get, list, watch secrets in namespace {}", t.namespace)]);
    submit(&t, &op, &reader_of("ConfigMap", "undeclared"), |object| object);
    eventually_eq("the reads to be refused", || causes(&t.get("Probe", "undeclared")), ["not-declared"; 2]);

    for name in ["first", "second"] {
        let role = t.get("Role", &op.role(name));
        t.patch("Role", role.name(), json!({"rules": without("secrets", role.clone())["rules"]}));
    }
    eventually_within(secs(60), "both to lose the right", || {
        let refused = ["first", "second"].map(|name| causes(&t.touch("Probe", name)));
        if refused.concat() == ["forbidden"; 4] { Ok(()) } else { Err(format!("{refused:?}")) }
    });
    op.wait_until(CONTROLLER_PLUGIN, "first", |plugin| plugin["status"].to_string().contains("secrets in namespace"));

    t.patch("Secret", "token", json!({"stringData": {"value": "two"}}));
    t.wait_field("Probe", "third", "/status/reads/0/objects/0/data/value", "dHdv");
    for name in ["first", "second", "ungranted", "undeclared"] {
        assert!(!t.get("Probe", name)["status"].to_string().contains("dHdv"), "{name} read the Secret");
    }
}

#[test]
fn a_right_that_a_watch_has_found_missing_is_used_again_soon_after_it_is_restored() {
    let t = Test::shared();
    // So that the watch is renewed, and refused, within seconds.
    let op = t.operator_with(|host| host.args(&["--kube-api-timeout", "4s"]));
    t.create(secret("token", json!({"value": "one"})));
    op.wait_running("reader", &submit(&t, &op, &reader_of("Secret", "reader"), |object| object));
    t.wait_field("Probe", "reader", "/status/reads/0/objects/0/data/value", "b25l");

    let role = t.get("Role", &op.role("reader"));
    t.patch("Role", role.name(), json!({"rules": without("secrets", role.clone())["rules"]}));
    eventually_eq("the reads to be refused", || causes(&t.get("Probe", "reader")), ["forbidden"; 2]);
    t.patch("Role", role.name(), json!({"rules": role["rules"]}));
    t.wait_field("Probe", "reader", "/status/reads/0/objects/0/data/value", "b25l");
}

#[test]
fn a_plugin_cannot_bind_a_role_beyond_its_own_rights() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let (name, group) = (t.unique("more"), "rbac.authorization.k8s.io");
    let role = t.within("").grant(&t.guest().name, &[rule("core", "nodes", "get")]);
    let binding = json!({
        "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": group, "kind": "User", "name": "nobody"}],
    });
    t.create(script("web", [child(binding)]));
    t.wait_condition_saying("Script", "web", "Ready", "False", &["forbidden", &op.account("script")]);
    assert!(!t.exists("ClusterRoleBinding", &name));
}
