//! `windlass install --apply`: what it checks, and what it keeps.

use super::*;

const CRD: &str = "CustomResourceDefinition";

/// The CRD of a Gadget, in a group of this test's own.
fn gadget_crd(t: &Test, version: &str, spec: Value) -> Value {
    let group = t.unique("gadgets.example.com");
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": CRD, "metadata": {"name": format!("gadgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

fn object_of(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn open() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Stores one Gadget under a CRD that keeps every field, and returns its kind.
fn store_gadget(t: &Test, spec: Value) -> String {
    t.install_crds(&[gadget_crd(t, "v1", open())]);
    let api_version = t.unique("gadgets.example.com/v1");
    t.create(json!({"apiVersion": api_version, "kind": "Gadget", "metadata": {"name": "g"}, "spec": spec}));
    api_version + "/Gadget"
}

/// A plugin that brings this CRD, for its parents.
fn owning(crd: &Value) -> Plugin {
    let api_version = format!("{}/{}", crd.text("/spec/group"), crd.text("/spec/versions/0/name"));
    Plugin::built("hello").with_manifest(|manifest| {
        manifest["crds"] = json!([crd]);
        manifest["controllers"][0]["parent"] =
            json!({"apiVersion": api_version, "kind": "Gadget", "plural": "gadgets", "namespaced": true});
    })
}

fn apply_file(api: &Api, plugin: &Plugin, options: &[&str]) -> Output {
    let file = plugin.file();
    api.windlass(&[&["install", file.to_str().unwrap(), "--apply", "--namespace", &api.namespace], options].concat())
}

/// `script` for ConfigMaps and these further kinds. The shared cluster has its CRD.
fn writing(kinds: &[&str]) -> Plugin {
    Plugin::built("script").with_manifest(|manifest| {
        manifest["crds"] = json!([]);
        let writes = manifest["controllers"][0]["writes"].as_array_mut().unwrap();
        writes
            .retain(|grant| grant["resource"]["kind"] == "ConfigMap" || kinds.contains(&grant.text("/resource/kind")));
        for grant in writes {
            grant["scope"] = json!("parent");
        }
        for list in ["reads", "patches"] {
            manifest["controllers"][0][list] = json!([]);
        }
    })
}

#[test]
fn exactly_the_fields_that_the_server_would_prune_are_refused_until_each_is_allowed() {
    let t = Test::shared();
    let text = json!({"type": "string"});
    let inner = json!({"kept": "a", "lost": "b"});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "kept": "a", "lost": "b"});
    let kind = store_gadget(
        &t,
        json!({
            "lost": 1, "nested": inner, "list": [inner], "map": {"x": inner}, "any": {"x": inner},
            "open": {"free": inner, "closed": inner}, "embedded": pod,
        }),
    );
    let closed = object_of(json!({"kept": text}));
    let crd = gadget_crd(
        &t,
        "v1",
        object_of(json!({
            "unused": text, "nested": closed, "list": {"type": "array", "items": closed},
            "map": {"type": "object", "additionalProperties": closed},
            "any": {"type": "object", "additionalProperties": true},
            "open": open().with(json!({"properties": {"closed": closed}})),
            "embedded": closed.with(json!({"x-kubernetes-embedded-resource": true})),
        })),
    );
    let lost = [
        "any.*.kept",
        "any.*.lost",
        "embedded.lost",
        "list[].lost",
        "lost",
        "map.*.lost",
        "nested.lost",
        "open.closed.lost",
    ];
    let lost = lost.map(|path| format!("Gadget.spec.{path}"));

    let user = t.administrator();
    let plugin = owning(&crd);
    let said = apply_file(&t.as_user(&user), &plugin, &["--image", "r.invalid/p:1"]).fails(&["nothing was changed"]);
    let named = said.lines().filter_map(|line| line.trim().strip_suffix(&format!(", in {}/g", t.namespace)));
    assert_eq!(Vec::from_iter(named), lost);
    assert_eq!(t.writes_by(&user.name), []);

    let flags = lost.each_ref().map(|field| format!("--allow-pruning={field}"));
    let flags: Vec<_> = flags.iter().map(String::as_str).chain(["--crds-only"]).collect();
    apply_file(&t, &plugin, &flags[1..]).fails(&[&lost[0]]);
    apply_file(&t, &plugin, &flags).succeeds();
    let kept = json!({"kept": "a"});
    t.wait_field(
        &kind,
        "g",
        "/spec",
        json!({
            "nested": kept, "list": [kept], "map": {"x": kept}, "any": {"x": {}},
            "open": {"free": inner, "closed": kept}, "embedded": pod.with(json!({"lost": null})),
        }),
    );
}

#[test]
fn a_stored_version_and_another_projects_crd_stay() {
    let t = Test::shared();
    store_gadget(&t, json!({"size": 1}));
    let crd = gadget_crd(&t, "v2", open());
    let before = t.get(CRD, crd.name());
    apply_file(&t, &owning(&crd), &["--crds-only"]).fails(&["drop the version v1", "storedVersions"]);
    apply_file(&t, &owning(&crd), &["--skip-crds", "--image", "r.invalid/p:1"]).succeeds();

    let stand_in = gadget_crd(&t, "v1", object_of(json!({"size": {"type": "integer"}})));
    let user = Plugin::built("hello").with_manifest(|manifest| manifest["crds"] = json!([stand_in]));
    let output = apply_file(&t, &user, &["--crds-only"]);
    assert_mentions(&output.stderr, &[crd.name(), "stays as it is"]);
    output.succeeds();
    assert_eq!(t.get(CRD, crd.name()), before);
}

#[test]
fn nothing_is_written_when_the_server_would_refuse_a_later_object_or_in_a_dry_run() {
    let t = Test::shared();
    let user = t.administrator();
    let plugin = owning(&gadget_crd(&t, "v1", open()));
    let install = |options: &[&str]| apply_file(&t.as_user(&user), &plugin, options);
    install(&[]).fails(&["nothing was changed", "windlass push", "--image"]);
    install(&["--image", "r.invalid/p:1", "--namespaces", "absent"]).fails(&["nothing was changed", "Role absent/"]);
    install(&["--image", "r.invalid/p:1", "--dry-run"]).succeeds();
    assert_eq!(t.writes_by(&user.name), []);

    // This user may grant only what it holds, so the server looks up each binding's role.
    let guest = t.guest();
    t.within("").grant(&guest.name, &[rule("*", "*", "get list watch create update patch delete")]);
    let install = || apply_file(&t.as_user(&guest), &plugin, &["--image", "r.invalid/p:1"]).succeeds();
    assert_eq!(install().lines().filter(|line| line.ends_with(" created")).count(), 5);
    assert_eq!(install().lines().filter(|line| line.ends_with(" unchanged")).count(), 5);
}

#[test]
fn an_upgrade_keeps_all_of_the_spec_that_no_option_names() {
    let t = Test::shared();
    let plugin =
        writing(&[]).with_manifest(|it| it["settingsSchema"]["properties"]["other"] = json!({"type": "string"}));
    let spec = json!({
        "image": "r.invalid/p:1", "plainHTTP": true, "serviceAccountName": "custom", "settings": {"empty": true},
        "http": {"allow": ["https://a.example"]}, "namespaces": [t.namespace], "limits": {"workers": 2},
        "selector": {"matchLabels": {"a": "b"}}, "rollout": {"maxDeletions": 3}, "imagePullSecrets": [{"name": "login"}],
    });
    let metadata = json!({"name": "script", "labels": {"windlass.dev/shard": "east"}});
    t.apply(
        json!({"apiVersion": "windlass.dev/v1alpha1", "kind": CONTROLLER_PLUGIN, "metadata": metadata, "spec": spec}),
    );
    let install = |options: &[&str]| {
        apply_file(&t, &plugin, options).succeeds();
        t.get(CONTROLLER_PLUGIN, "script")
    };

    let stored = install(&["--image", "r.invalid/p:2"]);
    assert_eq!(stored["spec"], spec.with(json!({"image": "r.invalid/p:2"})));
    assert_eq!(stored["metadata"]["labels"], metadata["labels"]);
    assert_eq!(t.get("RoleBinding", &format!("windlass:{}:script", t.namespace))["subjects"][0]["name"], "custom");

    let settings = temp_file("settings.yaml", "other: x").display().to_string();
    let origins = ["--allow-http=https://a.example", "--allow-http=https://b.example"];
    let stored = install(&["--image", "s.invalid/p:3", "--settings", &settings, origins[0], origins[1]]);
    let changed = json!({
        "image": "s.invalid/p:3", "plainHTTP": null, "settings": {"empty": null, "other": "x"},
        "http": {"allow": ["https://a.example", "https://b.example"]},
    });
    assert_eq!(stored["spec"], spec.with(changed));

    let stricter = plugin.with_manifest(|it| it["settingsSchema"]["properties"]["other"]["type"] = json!("integer"));
    apply_file(&t, &stricter, &["--image", "s.invalid/p:4"]).fails(&["installed settings", "--settings", "other"]);

    let stored = install(&["--image", "s.invalid/p:4", "--reset"]);
    assert_eq!(stored["spec"], json!({"image": "s.invalid/p:4", "serviceAccountName": "script"}));
    assert!(stored["metadata"]["labels"].get("windlass.dev/shard").is_none());
}

#[test]
fn the_running_revision_keeps_its_rights_until_the_new_one_has_replaced_it() {
    let t = Test::shared();
    let op = t.operator();
    let image = op.registry.image("script:latest");
    let install = |options: &[&str]| {
        let output =
            op.windlass(&[&["install", &image, "--plain-http", "--apply", "-n", &op.namespace], options].concat());
        let notes = output.stderr.clone();
        output.succeeds();
        notes
    };
    let may_write_secrets = || t.get("Role", &op.role("script"))["rules"].to_string().contains("secrets");
    let first = op.registry.push(writing(&["Secret"]), "script:latest");
    install(&["--namespaces", &t.namespace]);
    op.wait_running("script", &first);
    let parent = |value: &str| script("web", [child(secret("key", json!({"k": value})))]);
    t.apply(parent("1"));
    t.wait_condition("Script", "web", "Ready", "True");

    // The tag moves to a version that fails on this parent, and is held.
    let second = op.registry.push(writing(&[]), "script:latest");
    assert_mentions(install(&[]), &["keep rights"]);
    wait_stalled(&op, "script", &first, &["held"]);
    assert_mentions(install(&[]), &["keep rights"]);
    t.apply(parent("2"));
    t.wait_until("Secret", "key", |secret| secret.secret("k") == "2");

    t.apply(script("web", json!([])));
    t.wait_gone("Secret", "key");
    op.edit("script", json!({"rollout": {"maxDeletions": 0}}));
    op.wait_running("script", &second);
    assert!(may_write_secrets());
    eventually("the rights to be taken away", || !install(&[]).contains("keep rights"));
    assert!(!may_write_secrets());

    let elsewhere = t.new_namespace("elsewhere");
    t.delete("Script", "web");
    t.wait_gone("Script", "web");
    let unused = format!("no longer needs Role {}/{}", t.namespace, op.role("script"));
    assert!(!install(&["--namespaces", &elsewhere.namespace]).contains(&unused));
    eventually("the old namespace's Role to be named", || install(&[]).contains(&unused));
    assert!(t.exists("Role", &op.role("script")));
}
