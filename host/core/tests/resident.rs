//! A resident plugin's manifest, settings and installation.

use serde_json::{Value, json};
use windlass_core::{
    crd::{
        controller_plugin::Spec,
        install::{Installation, objects},
        reinstall::keep_exemptions,
    },
    plugin::{
        manifest::{HookType, Manifest},
        rbac,
        resident::settings_schema,
        settings::Settings,
    },
    webhook::{configuration::missing_webhooks, status::Declared},
};

const CONFIGURATION: &str = "shop.ops.windlass.dev";

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn crd(name: &str, scope: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": name}, "spec": {"scope": scope},
    })
}

fn parse(change: impl FnOnce(&mut Value)) -> Result<Manifest, String> {
    let carts = json!({"apiGroups": ["example.com"], "resources": ["carts"], "operations": ["CREATE", "UPDATE"]});
    let mut manifest = json!({
        "manifestVersion": 1, "name": "shop", "version": "1", "settingsSchema": settings_schema(),
        "crds": [crd("carts.example.com", "Namespaced"), crd("malls.example.com", "Cluster")],
        "resident": {
            "process": {"namespace": "shop-system", "args": ["--old"], "env": {"KEPT": "1", "GONE": "2"}},
            "rules": [rule("", &["pods", "nodes", "nodes/proxy"], &["get", "delete"]), rule("example.com", &["*"], &["*"])],
            "webhooks": [{"name": "vcart", "type": "validate", "path": "/cart", "entry": {"rules": [carts], "timeoutSeconds": 3}}],
        },
    });
    change(&mut manifest);
    Manifest::parse(manifest.to_string().as_bytes()).map_err(|error| error.to_string())
}

fn plain() -> Manifest {
    parse(|_| {}).unwrap()
}

fn install(manifest: &Manifest, mut spec: Value) -> Result<Vec<Value>, String> {
    spec["image"] = "r.example/shop".into();
    let spec: Spec = serde_json::from_value(spec).unwrap();
    let installation =
        Installation { name: "shop".into(), namespace: "ops".into(), shard: None, webhook_url: None, spec };
    objects(manifest, &installation).map_err(|error| error.to_string())
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap_or(&Value::Null)
}

/// The validating configuration of a plugin whose webhook has these fields.
fn configuration(fields: Value, namespaces: &[&str]) -> Value {
    let manifest = parse(|it| {
        it["resident"]["webhooks"][0]["entry"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    });
    let objects = install(&manifest.unwrap(), json!({"namespaces": namespaces})).unwrap();
    find(&objects, "ValidatingWebhookConfiguration", CONFIGURATION).clone()
}

#[test]
fn each_mistake_in_the_manifest_is_named() {
    for (pointer, value, words) in [
        ("/process/namespace", json!("A"), "resident.process.namespace"),
        ("/rules/1/verbs", json!([]), "resident.rules[1]"),
        ("/rules/0/resources", json!(vec!["pods"; 5001]), "more than 10000"),
        ("/webhooks/0/name", json!("a.b"), "its name"),
        ("/webhooks/0/path", json!("cart"), "its path"),
        ("/webhooks/0/entry", json!({"clientConfig": {}}), "without name and clientConfig"),
        ("/webhooks/0/entry", json!({"rules": [3]}), "its rules"),
        ("/webhooks/0/entry", json!({"namespaceSelector": "a"}), "selectors"),
    ] {
        let message = parse(|it| *it["resident"].pointer_mut(pointer).unwrap() = value).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "plural": "pods", "namespaced": true});
    let message = parse(|it| it["controllers"] = json!([{"name": "pod", "parent": pod}])).unwrap_err();
    assert!(message.contains("cannot have controllers"), "{message}");
}

#[test]
fn a_source_with_an_unknown_field_is_refused_since_that_might_narrow_it() {
    let with = |field: &str, value: Value| parse(|manifest| manifest["resident"]["process"][field] = value);
    with("files", json!({"/a": {"secret": "a", "key": "b", "optional": true}, "/b": {"field": "metadata.name"}}))
        .unwrap();
    for source in [
        json!({"secret": "a", "keys": ["b"]}),
        json!({"secret": "a", "configMap": "b"}),
        json!({"field": "metadata.name", "prefix": "b"}),
    ] {
        assert!(with("files", json!({"/a": source})).unwrap_err().contains("resident.process.files./a"), "{source}");
    }
    with("envFrom", json!([{"configMap": "a"}])).unwrap();
    assert!(
        with("envFrom", json!([{"configMap": "a", "prefix": "b"}])).unwrap_err().contains("unknown field `prefix`")
    );
}

#[test]
fn lists_are_replaced_and_maps_are_merged() {
    let manifest = plain();
    let given = json!({
        "namespace": "mine", "args": ["--workers", 4], "envFrom": [{"configMap": "all", "optional": true}],
        "env": {"GONE": null, "ON": true, "TOKEN": {"secret": "a", "key": "b"}, "HERE": {"field": "metadata.namespace"}},
        "files": {"/etc/keys": {"secret": "a"}, "/etc/keys/extra": "text"},
    });
    let mut expected = given.clone();
    expected["args"][1] = "4".into();
    expected["env"]["ON"] = "true".into();
    expected["env"]["KEPT"] = "1".into();
    expected["env"].as_object_mut().unwrap().remove("GONE");
    let settings = Settings::check(&manifest, given).unwrap();
    assert_eq!(json!(manifest.resident.unwrap().process(settings.value())), expected);
}

#[test]
fn a_removal_is_installed_in_a_form_that_no_patch_drops() {
    let objects = install(&plain(), json!({"settings": {"env": {"GONE": null}}})).unwrap();
    let settings = &find(&objects, "ControllerPlugin", "shop")["spec"]["settings"];
    assert_eq!(*settings, json!({"env": {"GONE": {"unset": true}}}));
    let checked = Settings::check(&plain(), settings.clone()).unwrap();
    assert_eq!(json!(plain().resident.unwrap().process(checked.value()).env), json!({"KEPT": "1"}));
}

#[test]
fn each_mistake_in_the_settings_names_its_entry() {
    for (given, words) in [
        (json!({"arguments": []}), "arguments"),
        (json!({"args": ["a", {}]}), "args[1]: must be text"),
        (json!({"namespace": "a.b"}), "namespace: must be"),
        (json!({"env": {"V": 1.10}}), "env.V: must be text; put it in quotes"),
        (json!({"env": {"A=B": ""}}), "env.A=B: a variable's name"),
        (json!({"env": {"V": {"secret": "a"}}}), "env.V: needs a `key`"),
        (json!({"env": {"V": {"secret": "a", "kye": "b"}}}), "env.V: has the unknown field `kye`"),
        (json!({"env": {"V": {"secret": "a", "configMap": "a", "key": "b"}}}), "env.V: must have either"),
        (json!({"env": {"V": {"secret": "ops/a", "key": "b"}}}), "env.V: must name a Secret"),
        (json!({"env": {"V": {"field": "status.podIP"}}}), "env.V: `field` must be one of"),
        (json!({"envFrom": [{"secret": "a", "key": "b"}]}), "envFrom[0]: takes every key"),
        (json!({"files": {"/a/../b": ""}}), "files./a/../b: must be an absolute path"),
        (json!({"files": {"/a": "", "/a/b": ""}}), "files./a/b: lies inside /a"),
        (json!({"args": vec![""; 1025]}), "the limit is 1024"),
    ] {
        let message = Settings::check(&plain(), given).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_confined_plugin_only_reads_outside_its_namespaces() {
    let rules = json!(plain().resident.unwrap().rules);
    let everywhere = install(&plain(), json!({})).unwrap();
    assert_eq!(find(&everywhere, "ClusterRole", "windlass:ops:shop")["rules"], rules);
    assert!(everywhere.iter().all(|it| it["kind"] != "Role" && it["kind"] != "Namespace"));

    let confined = install(&plain(), json!({"namespaces": ["a"]})).unwrap();
    let role = find(&confined, "Role", "windlass:ops:shop");
    assert_eq!((&role["metadata"]["namespace"], &role["rules"]), (&json!("a"), &rules));
    let reads = json!([rule("", &["nodes"], &["get"]), rule("example.com", &["malls"], &["get", "list", "watch"])]);
    assert_eq!(find(&confined, "ClusterRole", "windlass:ops:shop")["rules"], reads);
    assert_eq!(find(&confined, "ClusterRole", "windlass:ops:shop:release")["rules"][0]["resourceNames"], json!(["a"]));
}

#[test]
fn its_own_namespace_comes_with_a_role_and_is_never_the_hosts() {
    let mut settings = json!({"env": {"V": {"secret": "b", "key": "k"}}, "envFrom": [{"secret": "a"}]});
    let objects = install(&plain(), json!({"settings": settings})).unwrap();
    let role = find(&objects, "Role", "windlass:ops:shop:own");
    let expected =
        json!([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["a", "b"], "verbs": ["get"]}]);
    assert_eq!((&role["metadata"]["namespace"], &role["rules"]), (&json!("shop-system"), &expected));
    assert_eq!(
        find(&objects, "Namespace", "shop-system")["metadata"]["annotations"]["helm.sh/resource-policy"],
        "keep"
    );

    settings["namespace"] = "ops".into();
    assert!(install(&plain(), json!({"settings": settings})).unwrap_err().contains("the setting `namespace`"));
    assert!(install(&plain(), json!({"settings": {"namespace": "ops"}})).is_ok());
    assert!(install(&plain(), json!({"selector": {"matchLabels": {"a": "b"}}})).unwrap_err().contains("spec.selector"));
}

#[test]
fn a_reload_asks_only_what_the_roles_answer_with_yes() {
    let named = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["a"], "verbs": ["get"]});
    let manifest = parse(|it| it["resident"]["ownRules"] = json!([named, rule("", &["services"], &["list"])])).unwrap();
    let needed = rbac::needed(&manifest, &Settings::check(&manifest, Value::Null).unwrap(), &["a".into()]);
    let needed = Vec::from_iter(needed.iter().map(ToString::to_string));
    for right in
        ["get nodes in all namespaces", "* *.example.com in namespace a", "list services in namespace shop-system"]
    {
        assert!(needed.iter().any(|it| it == right), "{right}: {needed:?}");
    }
    assert!(!needed.iter().any(|it| it.contains("secrets") || it == "delete nodes in all namespaces"), "{needed:?}");
}

#[test]
fn a_webhook_on_its_own_kind_is_installed_as_the_project_has_it() {
    let manifest = plain();
    let mut live = configuration(json!({}), &[]);
    let mut entry = live["webhooks"][0].as_object().unwrap().clone();
    assert_eq!(entry.remove("clientConfig").unwrap()["service"]["path"], "/shop.ops.windlass.dev/validate/vcart");
    entry.retain(|field, _| field != "name" && field != "admissionReviewVersions");
    assert_eq!(json!(entry), manifest.resident.as_ref().unwrap().webhooks[0].entry);
    assert_eq!(Declared::of(&manifest).unwrap().admission, [HookType::Validate]);

    let missing = |live: &Value, type_| missing_webhooks(live, CONFIGURATION, &manifest, type_, &[]);
    assert!(missing(&live, HookType::Validate).is_empty() && missing(&Value::Null, HookType::Mutate).is_empty());
    live["webhooks"][0]["rules"][0]["operations"] = json!(["CREATE"]);
    assert_eq!(missing(&live, HookType::Validate), ["vcart"]);
}

#[test]
fn other_webhooks_cannot_lock_the_host_out() {
    let on = |groups: &[&str], resource: &str, namespaces: &[&str]| {
        let rules = json!([{"apiGroups": groups, "resources": [resource], "operations": ["*"]}]);
        let own = json!([{"name": "own", "expression": "true"}]);
        configuration(json!({"rules": rules, "matchConditions": own}), namespaces)["webhooks"][0].clone()
    };
    let conditions = |entry: &Value| {
        let names = entry["matchConditions"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        Vec::from_iter(names).join(" ").replace("windlass.dev/", "")
    };
    let pods = on(&["", "windlass.dev"], "pods", &["a"]);
    assert_eq!((&pods["rules"][0]["apiGroups"], &pods["rules"][0]["scope"]), (&json!([""]), &json!("Namespaced")));
    let requirements = &pods["namespaceSelector"]["matchExpressions"];
    assert_eq!(requirements[0]["values"], json!(["a"]));
    assert_eq!(requirements[1]["values"], json!(["kube-system", "kube-node-lease", "ops"]));
    assert_eq!(conditions(&pods), "own does-more-than-remove-finalizers");
    assert_eq!(
        conditions(&on(&["*"], "*", &[])),
        "own is-not-needed-by-the-host is-outside-the-system does-more-than-remove-finalizers is-not-by-the-cluster \
         is-not-by-the-host"
    );
    assert!(on(&["windlass.dev"], "*", &[]).is_null());
}

#[test]
fn an_upgrade_keeps_the_administrators_exemptions_and_follows_the_projects_selector() {
    let exists = |key: &str| json!({"key": key, "operator": "Exists"});
    let with =
        |key: &str| json!({"namespaceSelector": {"matchLabels": {key: "on"}, "matchExpressions": [exists(key)]}});
    let mut live = configuration(with("old"), &[]);
    live["webhooks"][0]["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap().push(exists("admin"));
    let mut new = configuration(with("new"), &[]);
    keep_exemptions(&mut new, &live);
    let expected = json!({"matchLabels": {"new": "on"}, "matchExpressions": [exists("new"), exists("admin")]});
    assert_eq!(new["webhooks"][0]["namespaceSelector"], expected);
}
