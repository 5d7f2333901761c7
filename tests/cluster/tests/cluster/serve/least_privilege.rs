//! The five plugins under exactly what `windlass install` prints, applied by kubectl.

use super::*;

const PLUGINS: [&str; 5] = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"];

/// Installs from the registry with rights in all namespaces, which is the default.
fn install(op: &Operator, name: &str, settings: Value, options: &[&str]) {
    let (digest, image) = (op.registry.push(name, &format!("{name}:1")), op.registry.image(&format!("{name}:1")));
    let settings = temp_file("settings.yaml", settings.to_string()).display().to_string();
    let hosted = ["--namespace", &op.namespace, "--webhook-url", &op.webhook_url()];
    let arguments = [&["install", &image, "--settings", &settings], &hosted[..], options].concat();
    let printed = temp_file("install.yaml", op.registry.run("windlass", &arguments).succeeds());
    op.kubectl(&["apply", "--server-side", "-f", printed.to_str().unwrap()]).succeeds();
    op.wait_running(name, &digest);
}

fn settings_of(name: &str) -> Value {
    read_yaml(format!("plugins/{name}/settings.yaml")).remove(0)
}

/// Waits until a plugin's children of this kind do, or do not, mention the word.
#[track_caller]
fn wait_children(t: &Test, plugin: &str, kind: &str, word: &str, mentioned: bool) {
    eventually(&format!("{kind}s of {plugin} that mention {word}: {mentioned}"), || {
        let children = t.list(kind, &format!("windlass.dev/plugin={plugin}"));
        let text: String = children.iter().map(|child| format!("{} {}", child.name(), child["spec"])).collect();
        if !children.is_empty() && text.contains(word) == mentioned { Ok(()) } else { Err(text) }
    });
}

#[test]
fn all_five_create_change_and_delete_with_nothing_refused() {
    let brought = PLUGINS.map(|name| Plugin::built(name).manifest().items("/crds").to_vec()).concat();
    let others = all_crds().into_iter().filter(|crd| brought.iter().all(|own| own.name() != crd.name()));
    let t = Test::private_with(&Vec::from_iter(others));
    let (op, terdut) = (t.operator(), Stub::start(|_| Answer::json(200, json!({"version": "1"}))));
    install(&op, "kea-api", Value::Null, &[]);
    install(&op, "passthrough-model", settings_of("passthrough-model"), &[]);
    install(&op, "stack", Value::Null, &[]);
    install(&op, "terdut-server", json!({"operatorNamespace": t.namespace}), &["--allow-http", &terdut.url()]);
    install(&op, "model-route", settings_of("model-route"), &[]);

    for name in ["kea-api", "passthrough-model", "stack", "model-route"] {
        t.apply_all(read_yaml(format!("plugins/{name}/sample.yaml")));
    }
    let mut sample = read_yaml("plugins/terdut-server/sample.yaml");
    sample[1]["spec"]["endpoint"] = json!(terdut.url());
    t.apply_all(sample);
    wait_children(&t, "kea-api", "Deployment", r#""replicas":2"#, true);
    wait_children(&t, "kea-api", "RoleBinding", "dhcp", true);
    wait_children(&t, "passthrough-model", "AIGatewayRoute", "vendor/small", true);
    wait_children(&t, "stack", "Component", "phoenix", true);
    wait_children(&t, "model-route", "VirtualService", r#""weight":90"#, true);
    t.wait_condition("TerdutServer", "alerts", "Ready", "True");
    t.wait_event("alerts", &["Adopted"]);

    t.patch("KeaAPI", "dhcp", json!({"spec": {"replicas": 3}}));
    t.patch("PassthroughModel", "provider", json!({"spec": {"models": {"declared": ["vendor/large"]}}}));
    t.patch("Stack", "lab", json!({"spec": {"observability": null}}));
    t.patch("ModelRoute", "wine", json!({"spec": {"modelDeployments": [{"mdName": "wine-canary", "weight": 100}]}}));
    t.patch("TerdutServer", "alerts", json!({"spec": {"credentialsSecretRef": {"key": "other"}}}));
    wait_children(&t, "kea-api", "Deployment", r#""replicas":3"#, true);
    wait_children(&t, "passthrough-model", "AIGatewayRoute", "vendor/small", false);
    wait_children(&t, "stack", "Component", "phoenix", false);
    wait_children(&t, "model-route", "VirtualService", r#""weight":100"#, true);
    t.wait_condition_saying("TerdutServer", "alerts", "Ready", "False", &["CredentialsSecretInvalid"]);
    t.wait_condition("ModelRoute", "wine", "Ready", "True");

    let parents = [
        ("KeaAPI", "dhcp"),
        ("PassthroughModel", "provider"),
        ("Stack", "lab"),
        ("ModelRoute", "wine"),
        ("TerdutServer", "alerts"),
    ];
    parents.iter().for_each(|(kind, name)| t.delete(kind, name));
    parents.iter().for_each(|(kind, name)| t.wait_gone(kind, name));
    for kind in ["Deployment", "Service", "Role", "AIGatewayRoute", "SecurityPolicy", "Component", "VirtualService"] {
        eventually_eq(&format!("each {kind} to go"), || t.names(kind, "windlass.dev/plugin"), [""; 0]);
    }
    let refused: Vec<_> = op.host.calls().into_iter().filter(|call| call.code == 403).collect();
    assert!(refused.is_empty(), "{refused:#?}");
}
