//! Hooks cannot lock a cluster up, and the host can touch no webhook but its own.

use std::net::TcpStream;

use super::*;

fn pod(name: &str) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": "example.com/main"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn with_no_host_running_it_can_still_start_and_finalizers_can_still_go() {
    let t = bare_cluster();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    assert!(TcpStream::connect(("127.0.0.1", op.host.webhook_port())).is_err(), "a port with no hooks to serve");
    let kinds = [("v1", "Pod", "pods"), ("coordination.k8s.io/v1", "Lease", "leases"), ("v1", "Secret", "secrets")];
    let plugin = guard().with_manifest(|manifest| {
        let hooks = manifest["hooks"].as_array_mut().unwrap();
        let nodes = json!({"apiVersion": "v1", "kind": "Node", "plural": "nodes", "namespaced": false});
        hooks.push(json!({"name": "nodes", "type": "validate", "resource": nodes}));
        for (api_version, kind, plural) in kinds {
            let resource = json!({"apiVersion": api_version, "kind": kind, "plural": plural, "namespaced": true});
            hooks.push(json!({"name": plural, "type": "validate", "resource": resource}));
        }
    });
    install(&op, plugin);
    t.create(asking("held").with(json!({"metadata": {"finalizers": ["example.com/a", "example.com/b"]}})));

    op.host.kill();
    wait_refused(&t, &pod("tenant"), &["failed calling webhook"]);
    op.create(pod("host"));
    let node =
        temp_file("node.json", json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}).to_string());
    let join = |group| {
        t.kubectl(&[
            "create",
            "-f",
            node.to_str().unwrap(),
            "--as=someone",
            "--as-group=system:masters",
            "--as-group",
            group,
        ])
    };
    join("tenants").fails(&["failed calling webhook"]);
    join("system:nodes").succeeds();
    t.delete("ConfigMap", "held");
    let finalizers = |names: Value| json!({"metadata": {"finalizers": names}});
    let with_more = finalizers(json!(["example.com/a"])).with(json!({"data": {"do": "else"}}));
    assert_refused(t.try_patch("ConfigMap", "held", &with_more), &["failed calling webhook"]);
    t.patch("ConfigMap", "held", finalizers(json!(["example.com/a"])));
    t.patch("ConfigMap", "held", finalizers(Value::Null));
    t.wait_gone("ConfigMap", "held");

    // The certificate and the Lease are made again, though hooks on their kinds have no host.
    op.delete("Secret", "windlass-webhooks");
    op.delete("Lease", "windlass");
    op.host.restart();
    wait_refused(&t, &asking("refuse"), &["refused as asked"]);

    let may = |verb: &str, name: &str| {
        let resource = format!("validatingwebhookconfigurations/{name}");
        let users = [op.account("hooks"), op.host.user().name.clone()];
        users.iter().any(|user| t.kubectl(&["auth", "can-i", verb, &resource, "--as", user]).stdout.trim() == "yes")
    };
    let own = configuration_name(&op, "hooks");
    assert_eq!(
        [may("patch", &own), may("create", &own), may("patch", "other"), may("get", "other")],
        [true, false, false, false]
    );
}

#[test]
fn a_given_secret_is_served_and_never_written() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--webhook-cert-secret", "windlass-webhooks"]));
    let give = || {
        let ServerCertificate { ca, certificate, key } = ServerCertificate::new().unwrap();
        op.apply(secret("windlass-webhooks", json!({"ca.crt": ca, "tls.crt": certificate, "tls.key": key})));
    };
    let digest = sync(&op, guard(), &["--namespaces", &t.namespace]);
    op.wait_behind("hooks", &["WebhooksUnusable", "windlass-webhooks", "does not exist"]);
    assert_ne!(op.host.probe("/readyz"), Some(200));
    give();
    op.wait_running("hooks", &digest);
    wait_refused(&t, &asking("refuse"), &["refused as asked"]);

    give();
    eventually("the second certificate", || {
        assert_refused(t.try_create(&asking("refuse")), &["refused as asked"]);
        op.host.logged(&["serving a new certificate"]).len() == 2
    });
    assert!(op.host.writes().iter().all(|call| call.resource != "secrets"));

    op.delete(CONTROLLER_PLUGIN, "hooks");
    op.wait_gone(CONTROLLER_PLUGIN, "hooks");
    let name = configuration_name(&op, "hooks");
    assert!(!t.exists(VALIDATING, &name) && !t.exists(MUTATING, &name));
}
