use super::*;

const KEA: &str = "KeaAPI";

/// With timers so long that only a watch can explain a pass.
fn start(t: &Test) -> Host {
    t.host().plugin("kea-api").settings("kea-api", json!({"requeueShort": "1h", "requeueLong": "1h"})).start()
}

fn kea(name: &str, spec: Value) -> Value {
    object("kea.unkin.net/v1alpha1", KEA, name, json!({"spec": spec}))
}

#[track_caller]
fn wait_phase(t: &Test, phase: &str, words: &[&str]) -> Value {
    t.wait_condition_saying(KEA, "k", "Ready", if phase == "Ready" { "True" } else { "False" }, words);
    let kea = t.wait_field(KEA, "k", "/status/phase", phase);
    assert_eq!(kea["status"]["observedGeneration"], kea["metadata"]["generation"]);
    kea
}

fn running(spec: Value) -> (Test, Host) {
    let t = Test::shared();
    let host = start(&t);
    t.create(kea("k", spec));
    wait_phase(&t, "Progressing", &["pods"]);
    (t, host)
}

fn labels() -> Value {
    json!({
        "app.kubernetes.io/name": "kea-api",
        "app.kubernetes.io/instance": "k",
        "app.kubernetes.io/managed-by": "kea-operator",
    })
}

/// The five owned children of `k`.
fn children(namespace: &str, port: u16) -> [Value; 5] {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let rules = [
        rule("kea.unkin.net", "keasubnets keaclientclasses", "get list watch create update patch delete"),
        rule("kea.unkin.net", "keasubnets/status keaclientclasses/status", "get"),
    ];
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "k"},
        "subjects": [{"kind": "ServiceAccount", "name": "k", "namespace": namespace}],
    });
    let container = json!({
        "name": "kea-api",
        "command": ["kea-api"],
        "image": "kea-api:latest",
        "ports": [{"name": "http", "containerPort": port}],
        "env": [
            {"name": "LISTEN_ADDR", "value": format!(":{port}")},
            {"name": "TARGET_NAMESPACE", "value": namespace},
            {"name": "KEA_API_TOKEN", "valueFrom": {"secretKeyRef": {"name": "k-token", "key": "token"}}},
        ],
        "readinessProbe": {
            "httpGet": {"path": "/healthz", "port": port}, "initialDelaySeconds": 3, "periodSeconds": 10,
        },
        "livenessProbe": null,
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    let pod = json!({"metadata": {"labels": labels()}, "spec": {"serviceAccountName": "k", "containers": [container]}});
    let deployment = json!({"replicas": 1, "selector": {"matchLabels": labels()}, "template": pod});
    let ports = json!([{"name": "http", "port": port, "targetPort": port}]);
    [
        object("v1", "ServiceAccount", "k", json!({})),
        object(RBAC, "Role", "k", json!({"rules": rules})),
        object(RBAC, "RoleBinding", "k", binding),
        object("apps/v1", "Deployment", "k", json!({"spec": deployment})),
        object("v1", "Service", "k", json!({"spec": {"type": "ClusterIP", "selector": labels(), "ports": ports}})),
    ]
    .map(|child| child.with(json!({"metadata": {"labels": labels()}})))
}

fn set_ready_replicas(t: &Test, count: u32) {
    t.patch_status("Deployment", "k", json!({"replicas": 1, "readyReplicas": count}));
}

#[test]
fn an_empty_spec_gives_six_objects_for_seven_writes() {
    let (t, host) = running(json!({}));
    let parent = t.get(KEA, "k");
    for child in children(&t.namespace, 8080) {
        wait_like(&t, &owned_by(&parent, &child));
    }
    let secret =
        wait_has(&t, "Secret", "k-token", &unowned(json!({"metadata": {"labels": labels()}, "type": "Opaque"})));
    let token = secret.secret("token");
    assert!(token.len() == 64 && token.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')), "{token}");
    assert_eq!(parent["status"]["endpoint"], format!("http://k.{}.svc:8080", t.namespace));
    assert_eq!((&parent["status"]["readyReplicas"], parent.finalizers().len()), (&json!(0), 0));

    let writes = host.settle();
    let written: Vec<_> = writes.iter().map(|write| write.resource.as_str()).collect();
    let in_order = ["serviceaccounts", "roles", "rolebindings", "secrets", "deployments", "services", "keaapis/status"];
    assert_eq!(written, in_order);
    assert!(!host.log().contains(&token) && !parent.to_string().contains(&token));
}

#[test]
fn a_settled_one_costs_no_write_when_idle_annotated_restarted_or_reloaded() {
    let t = Test::shared();
    let host = t.host().plugin("kea-api").settings("kea-api", json!({"requeueShort": "1s"})).start();
    t.create(kea("k", json!({})));
    wait_phase(&t, "Progressing", &[]);
    assert_eq!(host.settle().len(), 7);
    host.assert_quiet(secs(4));
    t.touch(KEA, "k");
    host.assert_quiet(secs(3));
    host.restart();
    host.assert_quiet(secs(4));
    host.reload(&Plugin::built("kea-api").versioned("2"));
    host.assert_quiet(secs(4));
    // It was quiet and not dead.
    set_ready_replicas(&t, 1);
    wait_phase(&t, "Ready", &[]);
    assert_eq!(summaries(&host.settle()), ["patch keaapis/status k"]);
}

#[test]
fn the_phase_follows_the_ready_replicas() {
    let (t, _host) = running(json!({}));
    set_ready_replicas(&t, 1);
    assert_eq!(wait_phase(&t, "Ready", &["Ready"])["status"]["readyReplicas"], 1);
    set_ready_replicas(&t, 0);
    assert_eq!(wait_phase(&t, "Progressing", &["Progressing"])["status"]["readyReplicas"], 0);
}

#[test]
fn a_restart_changes_no_child_and_tokens_differ() {
    let t = Test::shared();
    let host = t
        .host()
        .plugin("kea-api")
        .settings("kea-api", json!({"requeueShort": "1s"}))
        .args(&["--log-level", "debug"])
        .start();
    for name in ["k", "other"] {
        t.create(kea(name, json!({})));
        t.wait_condition_saying(KEA, name, "Ready", "False", &["Progressing"]);
    }
    host.settle();
    let tokens = ["k-token", "other-token"].map(|name| t.get("Secret", name));
    let all = [&children(&t.namespace, 8080)[..], &tokens].concat();
    let before = versions(&t, &all);
    host.restart();
    for name in ["k", "other"] {
        let parent = format!(r#""name":"{name}""#);
        eventually(&format!("four passes for {name}"), || host.logged(&["nothing to do", &parent]).len() >= 4);
    }
    host.assert_quiet(secs(1));
    assert_eq!(versions(&t, &all), before);
    assert_ne!(tokens[0].secret("token"), tokens[1].secret("token"));
}

#[test]
fn a_users_secret_is_used_and_never_changed() {
    let t = Test::shared();
    let mine = t.create(secret("mine", json!({"token": "chosen"})));
    let _host = start(&t);
    t.create(kea("k", json!({"tokenSecretName": "mine"})));
    wait_phase(&t, "Progressing", &[]);
    let source = "/spec/template/spec/containers/0/env/2/valueFrom/secretKeyRef/name";
    assert_eq!(t.get("Deployment", "k").text(source), "mine");
    assert_untouched(&t, &mine);
    assert!(!t.exists("Secret", "k-token"));
}

#[test]
fn a_secret_without_a_token_is_reported_until_it_has_one() {
    let t = Test::shared();
    let mine = t.create(secret("mine", json!({"other": "x"})));
    let _host = start(&t);
    t.create(kea("k", json!({"tokenSecretName": "mine"})));
    wait_phase(&t, "Error", &["TokenSecretInvalid", "mine", "token"]);
    assert_untouched(&t, &mine);
    assert!(t.exists("Service", "k"));
    t.patch("Secret", "mine", json!({"stringData": {"token": "chosen"}}));
    wait_phase(&t, "Progressing", &[]);
}

#[test]
fn spec_changes_reach_every_child_and_removed_fields_go() {
    let (t, host) = running(json!({}));
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let placement = json!({
        "tolerations": [{"key": "dhcp", "operator": "Exists"}],
        "nodeSelector": {"disk": "ssd"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
    });
    let resources = json!({"limits": {"cpu": 1}, "requests": {"cpu": "0.5", "memory": "64Mi"}});
    let spec = json!({"service": {"port": 9090}, "image": "kea:2", "replicas": 3, "resources": resources});
    t.patch(KEA, "k", json!({"spec": spec.with(placement.clone())}));
    let parent = wait_phase(&t, "Progressing", &[]);
    assert_eq!(parent["status"]["endpoint"], format!("http://k.{}.svc:9090", t.namespace));

    let [.., deployment, service] = children(&t.namespace, 9090);
    let mut deployment = deployment.with(json!({"spec": {"replicas": 3, "template": {"spec": placement}}}));
    let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    container["image"] = "kea:2".into();
    container["resources"] = json!({"limits": {"cpu": "1"}, "requests": {"cpu": "500m", "memory": "64Mi"}});
    for child in [deployment, service] {
        assert!(!wait_like(&t, &child)["spec"].to_string().contains("8080"));
    }
    host.settle();
    t.touch(KEA, "k");
    host.assert_quiet(secs(2));

    let none = json!({"tolerations": null, "nodeSelector": null, "affinity": null});
    t.patch(KEA, "k", json!({"spec": none}));
    wait_has(&t, "Deployment", "k", &json!({"spec": {"template": {"spec": none}}}));
}

#[test]
fn only_its_own_annotations_change() {
    let (t, _host) = running(json!({"service": {"type": "NodePort", "annotations": {"a": "1"}}}));
    let theirs = json!({"metadata": {"annotations": {"theirs": "kept"}}});
    let before = t.patch("Service", "k", theirs.clone());
    t.patch("Deployment", "k", json!({"spec": {"template": theirs}}));
    t.patch(KEA, "k", json!({"spec": {"service": {"annotations": {"a": null, "b": "2"}}}}));
    wait_phase(&t, "Progressing", &[]);
    let after =
        wait_has(&t, "Service", "k", &json!({"metadata": {"annotations": {"a": null, "b": "2", "theirs": "kept"}}}));
    assert!(before["spec"]["ports"][0]["nodePort"].is_u64());
    assert_eq!(after["spec"], before["spec"]);
    wait_has(&t, "Deployment", "k", &json!({"spec": {"template": theirs}}));
}

#[test]
fn edited_and_deleted_children_are_restored() {
    let (t, _host) = running(json!({}));
    let token = t.get("Secret", "k-token").secret("token");
    t.patch("Role", "k", json!({"rules": [rule("core", "secrets", "get")]}));
    t.delete("Service", "k");
    t.delete("Secret", "k-token");
    for child in children(&t.namespace, 8080) {
        wait_like(&t, &child);
    }
    assert_ne!(t.wait_for("Secret", "k-token").secret("token"), token);
}

#[test]
fn no_replicas_is_scaled_to_zero() {
    let (t, _host) = running(json!({}));
    t.patch(KEA, "k", json!({"spec": {"replicas": 0}}));
    wait_phase(&t, "Progressing", &["ScaledToZero"]);
    assert_eq!(t.get("Deployment", "k")["spec"]["replicas"], 0);
}

#[test]
fn someone_elses_role_stops_the_writing() {
    let t = Test::shared();
    let role =
        t.create(object("rbac.authorization.k8s.io/v1", "Role", "k", json!({"rules": [rule("core", "pods", "get")]})));
    let _host = start(&t);
    t.create(kea("k", json!({})));
    let parent = wait_phase(&t, "Error", &["ReconcileError", &format!("Role {}/k", t.namespace)]);
    assert_eq!(parent["status"]["endpoint"], format!("http://k.{}.svc:8080", t.namespace));
    assert_untouched(&t, &role);
    assert!(!t.exists("RoleBinding", "k") && !t.exists("Deployment", "k"));
}

#[test]
fn the_token_outlives_its_parent() {
    let (t, host) = running(json!({}));
    let (token, children) = (t.get("Secret", "k-token"), children(&t.namespace, 8080));
    for policy in ["Background", "Foreground"] {
        host.settle();
        t.delete_with(KEA, "k", policy);
        children.iter().for_each(|child| t.wait_gone(&kind_of(child), "k"));
        t.wait_gone(KEA, "k");
        host.assert_quiet(secs(1));
        let parent = t.create(kea("k", json!({})));
        for child in &children {
            wait_like(&t, &owned_by(&parent, child));
        }
        wait_phase(&t, "Progressing", &[]);
        assert_untouched(&t, &token);
    }
}

#[test]
fn the_crd_refuses_what_cannot_work() {
    let t = Test::shared();
    for (name, spec, words) in [
        ("a.b", json!({}), "must suit a Service"),
        ("1k", json!({}), "must suit a Service"),
        ("k", json!({"replicas": -1}), "spec.replicas"),
        ("k", json!({"service": {"port": 65536}}), "spec.service.port"),
        ("k", json!({"service": {"type": "ExternalName"}}), "spec.service.type"),
    ] {
        assert_mentions(t.try_create(&kea(name, spec)).unwrap_err(), &[words]);
    }
    assert_eq!(t.create(kea("k", Value::Null))["spec"], json!({}));
}

#[test]
fn an_older_operators_children_are_taken_over_without_a_rollout() {
    let t = Test::shared();
    let parent = t.create(kea("k", json!({"service": {"annotations": {"a": "1"}}})));
    let token = create_as_older_operator(&t, &secret("k-token", json!({"token": "old"})));
    let annotated = |child: Value| match child.text("/kind") {
        "Service" => child.with(json!({"metadata": {"annotations": {"a": "1"}}})),
        _ => child,
    };
    let older =
        children(&t.namespace, 8080).map(|child| create_as_older_operator(&t, &owned_by(&parent, &annotated(child))));
    let host = start(&t);
    wait_phase(&t, "Progressing", &[]);
    host.settle();
    for before in &older {
        assert_eq!(wait_taken_over(&t, before)["spec"], before["spec"]);
    }
    assert_untouched(&t, &token);
    host.restart();
    host.assert_quiet(secs(2));

    t.patch(KEA, "k", json!({"spec": {"service": {"port": 9090, "annotations": null}}}));
    for child in children(&t.namespace, 9090) {
        assert_eq!(wait_like(&t, &child)["metadata"]["annotations"]["a"], Value::Null);
    }
    t.delete(KEA, "k");
    older.iter().for_each(|child| t.wait_gone(&kind_of(child), "k"));
    assert_untouched(&t, &token);
}

#[test]
fn a_running_deployment_keeps_its_image_and_selector() {
    let t = Test::shared();
    let parent = t.create(kea("k", json!({})));
    let [.., mut deployment, _] = children(&t.namespace, 8080);
    let theirs = json!({"app": "kea", "app.kubernetes.io/managed-by": "another"});
    deployment["spec"]["selector"] = json!({"matchLabels": theirs});
    deployment["spec"]["template"]["metadata"]["labels"] = theirs.with(json!({"tier": "api"}));
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/kea:7".into();
    let before = create_as_older_operator(&t, &owned_by(&parent, &deployment));
    let _host = start(&t);
    wait_phase(&t, "Progressing", &["pods"]);
    assert_eq!(wait_taken_over(&t, &before)["spec"], before["spec"]);
    assert_eq!(t.get("Service", "k")["spec"]["selector"], theirs);

    t.patch(KEA, "k", json!({"spec": {"image": "registry.example/kea:8"}}));
    let after = t.wait_field("Deployment", "k", "/spec/template/spec/containers/0/image", "registry.example/kea:8");
    assert_eq!((after.uid(), &after["spec"]["selector"]), (before.uid(), &before["spec"]["selector"]));
}
