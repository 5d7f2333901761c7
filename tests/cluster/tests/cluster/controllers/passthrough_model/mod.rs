mod children;
mod takeover;

use self::children::*;
use super::*;

const MODEL: &str = "PassthroughModel";
const FINALIZER: &str = "llm.nebari.dev/cleanup";
const CONDITIONS: [&str; 3] = ["BackendConfigured", "ExternalEndpointReady", "InternalEndpointReady"];

fn host(t: &Test, settings: Value) -> HostBuilder {
    let usual = json!({
        "baseDomain": "example.com",
        "externalGatewayName": "outer",
        "internalGatewayName": "inner",
        "internalGatewayNamespace": "private",
        "oidcIssuerURL": "https://id.example",
    });
    t.host().plugin("passthrough-model").settings("passthrough-model", usual.with(settings))
}

/// For models that were stored before the checks, or while the hook was off.
fn host_without_hooks(t: &Test) -> Host {
    host(t, json!({})).args(&["--webhook-bind-address", "0"]).start()
}

fn model(name: &str) -> Value {
    let spec = json!({
        "provider": {"hostname": "provider.example", "schemaVersion": "api/v1", "credentialSecretName": "upstream"},
        "models": {"declared": ["a/one", "a/two"], "catchAll": true},
        "access": {"groups": ["llm"]},
    });
    object("llm.nebari.dev/v1alpha1", MODEL, name, json!({"spec": spec}))
}

#[track_caller]
fn wait_reasons(t: &Test, name: &str, phase: &str, reasons: [&str; 3]) -> Value {
    for (type_, reason) in CONDITIONS.into_iter().zip(reasons) {
        t.wait_condition_saying(MODEL, name, type_, if reason == "Applied" { "True" } else { "False" }, &[reason]);
    }
    let model = t.wait_field(MODEL, name, "/status/phase", phase);
    assert_eq!(model["status"]["observedGeneration"], model["metadata"]["generation"]);
    model
}

#[track_caller]
fn wait_ready(t: &Test) -> Value {
    wait_reasons(t, "p", "Ready", ["Applied"; 3])
}

fn both_urls() -> Value {
    json!({"external": "https://llm.example.com", "internal": "https://llm-internal.example.com"})
}

#[track_caller]
fn wait_published(t: &Test) {
    let parent = wait_ready(t);
    assert_eq!((parent.finalizers(), &parent["status"]["endpoints"]), (vec![FINALIZER], &both_urls()));
    for child in gateway_objects() {
        wait_like(t, &owned_by(&parent, &child));
    }
    for child in key_store() {
        wait_like(t, &unowned(child));
    }
}

fn ready(settings: Value) -> (Test, Host) {
    let t = Test::shared();
    let host = host(&t, settings).start();
    t.create(model("p"));
    wait_ready(&t);
    (t, host)
}

/// As the service that issues keys does.
fn store_a_key(t: &Test) -> Value {
    let key = json!({"metadata": {"labels": {"theirs": "kept"}}, "data": {"user": "a2V5"}});
    key_store()
        .iter()
        .for_each(|store| drop(t.as_manager("manager").patch(store.text("/kind"), store.name(), key.clone())));
    key
}

#[track_caller]
fn assert_stored(t: &Test, key: &Value) {
    for store in key_store() {
        assert_eq!(departure(&t.get(store.text("/kind"), store.name()), key), None);
    }
}

#[track_caller]
fn wait_deleted(t: &Test) {
    t.wait_gone(MODEL, "p");
    assert!(!t.exists("Secret", "p-api-keys") && !t.exists("ConfigMap", "p-api-key-metadata"));
}

#[test]
fn a_model_gets_ten_children_in_a_safe_order() {
    let (t, host) = ready(json!({}));
    wait_published(&t);
    assert!(key_store().iter().all(|store| { t.get(store.text("/kind"), store.name()).get("data").is_none() }));
    let writes = host.settle();
    assert_eq!((writes.len(), writes[0].summary().as_str()), (12, "patch passthroughmodels p"), "{writes:#?}");
    let write = |name: &str| writes.iter().find(|write| write.name == name).unwrap();
    for (first, second) in
        [("p-api-keys", "p-backend"), ("p-external-auth", "p-external"), ("p-internal-auth", "p-internal")]
    {
        assert!(write(first).answered < write(second).answered, "{writes:#?}");
    }
}

#[test]
fn time_and_an_annotation_change_nothing() {
    let (t, host) = ready(json!({}));
    host.settle();
    let (before, status) = (versions(&t, &all_children()), t.get(MODEL, "p")["status"].clone());
    host.assert_quiet(secs(10));
    t.touch(MODEL, "p");
    host.assert_quiet(secs(3));
    assert_eq!((versions(&t, &all_children()), t.get(MODEL, "p")["status"].clone()), (before, status));
}

#[test]
fn others_data_labels_and_finalizers_survive_a_change() {
    let (t, _host) = ready(json!({}));
    let key = store_a_key(&t);
    // The gateway's controller has the same field manager as the operator that this plugin takes over from.
    let theirs = json!({"metadata": {"finalizers": ["example.com/theirs"], "labels": {"theirs": "kept"}}});
    t.as_manager("manager").patch("Backend", "p-backend", theirs.clone());
    t.patch(MODEL, "p", json!({"spec": {"provider": {"port": 8443}}}));
    let backend = t.wait_field("Backend", "p-backend", "/spec/endpoints/0/fqdn/port", 8443);
    assert_eq!(departure(&backend, &theirs), None);
    wait_ready(&t);
    assert_stored(&t, &key);
}

#[test]
fn an_endpoint_closes_route_first_and_opens_again() {
    let (t, host) = ready(json!({}));
    let key = store_a_key(&t);
    let switch = |on| t.patch(MODEL, "p", json!({"spec": {"endpoints": {"external": {"enabled": on}}}}));
    t.patch("AIGatewayRoute", "p-external", json!({"metadata": {"finalizers": ["example.com/gateway"]}}));
    switch(false);
    t.wait_until("AIGatewayRoute", "p-external", Value::is_terminating);
    host.settle();
    assert!(t.exists("SecurityPolicy", "p-external-auth"), "the policy went before its route");
    t.patch("AIGatewayRoute", "p-external", json!({"metadata": {"finalizers": null}}));
    t.wait_gone("SecurityPolicy", "p-external-auth");
    let parent = wait_reasons(&t, "p", "Ready", ["Applied", "EndpointDisabled", "Applied"]);
    assert_eq!(parent["status"]["endpoints"], both_urls().with(json!({"external": null})));
    assert_eq!(t.names("AIGatewayRoute", ""), ["p-internal"]);
    switch(true);
    wait_published(&t);
    assert_stored(&t, &key);
}

#[test]
fn a_public_model_without_declared_ids_has_no_group_rule_and_one_route_rule() {
    let (t, _host) = ready(json!({"oidcAudience": "aud"}));
    t.patch(MODEL, "p", json!({"spec": {"access": {"public": true}, "models": {"declared": []}}}));
    let policy = json!({"spec": {"jwt": {"providers": [{"audiences": ["aud"]}]}, "authorization": null}});
    wait_has(&t, "SecurityPolicy", "p-internal-auth", &policy);
    for (route, host) in [("p-external", "llm.example.com"), ("p-internal", "llm-internal.example.com")] {
        wait_has(&t, "AIGatewayRoute", route, &json!({"spec": {"rules": [rule_matching("Host", &[host])]}}));
    }
}

/// With the real CRDs at hand, the parent's CRD is the one of the operator that this plugin replaces.
#[test]
fn gateway_crds_may_arrive_late_and_no_route_is_made_without_its_policy() {
    let mut own = Plugin::built("passthrough-model").manifest().items("/crds").to_vec();
    if let Some(real) = std::env::var_os("WINDLASS_REAL_CRDS").filter(|folder| !folder.is_empty()) {
        own = read_yaml(repo(real).join("upstream/llm.nebari.dev_passthroughmodels.yaml"));
    }
    let gateway_crds = all_crds().into_iter().filter(|crd| [ENVOY, AI, GATEWAY_API].contains(&crd.text("/spec/group")));
    let (policy, others): (Vec<_>, Vec<_>) =
        gateway_crds.partition(|crd| crd["spec"]["names"]["kind"] == "SecurityPolicy");
    let t = Test::private_with(&own);
    let host = host_without_hooks(&t);
    t.create(model("p"));
    assert_eq!(wait_reasons(&t, "p", "Error", ["ApplyFailed"; 3])["status"]["endpoints"], both_urls());
    t.wait_condition_saying(MODEL, "p", CONDITIONS[0], "False", &["p-backend:", "p-backend-tls", "p-upstream-auth"]);
    key_store().iter().for_each(|store| drop(wait_like(&t, store)));

    t.install_crds(&others);
    t.create(model("q"));
    for name in ["p", "q"] {
        wait_reasons(&t, name, "Error", ["Applied", "ApplyFailed", "ApplyFailed"]);
        for (type_, endpoint) in CONDITIONS[1..].iter().zip(["external", "internal"]) {
            t.wait_condition_saying(
                MODEL,
                name,
                type_,
                "False",
                &["SecurityPolicy", &format!("{name}-{endpoint}-auth")],
            );
        }
    }
    assert!(host.writes().iter().all(|write| write.resource != "aigatewayroutes"));
    let off = json!({"enabled": false});
    t.patch(MODEL, "q", json!({"spec": {"endpoints": {"external": off, "internal": off}}}));
    wait_reasons(&t, "q", "Ready", ["Applied", "EndpointDisabled", "EndpointDisabled"]);

    t.install_crds(&policy);
    wait_published(&t);
    t.delete("SecurityPolicy", "p-internal-auth");
    wait_published(&t);
    host.settle();
    host.restart();
    host.assert_quiet(secs(3));
    t.delete(MODEL, "p");
    wait_deleted(&t);
}

#[test]
fn edited_and_deleted_children_are_restored() {
    let (t, _host) = ready(json!({}));
    t.delete("SecurityPolicy", "p-external-auth");
    t.delete("Secret", "p-api-keys");
    t.patch("ConfigMap", "p-api-key-metadata", json!({"metadata": {"labels": null}}));
    t.patch(
        "Backend",
        "p-backend",
        json!({"spec": {"endpoints": [{"fqdn": {"hostname": "evil.example", "port": 443}}]}}),
    );
    wait_published(&t);
}

#[test]
fn a_route_goes_while_its_policy_cannot_be_restored() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = host(&t, json!({})).through(&proxy).start();
    t.create(model("p"));
    wait_ready(&t);
    let denial = proxy.add(on("write", "securitypolicies"), Fault::Status(403));
    t.delete("SecurityPolicy", "p-external-auth");
    t.wait_gone("AIGatewayRoute", "p-external");
    wait_reasons(&t, "p", "Error", ["Applied", "ApplyFailed", "Applied"]);
    denial.release();
    t.touch(MODEL, "p");
    wait_published(&t);
}

#[test]
fn an_invalid_spec_leaves_the_children_and_can_still_be_deleted() {
    let t = Test::shared();
    let _host = host_without_hooks(&t);
    t.create(model("p"));
    wait_ready(&t);
    let before = versions(&t, &all_children());
    t.patch(MODEL, "p", json!({"spec": {"access": {"groups": []}}}));
    let parent = wait_reasons(&t, "p", "Error", ["BuildFailed"; 3]);
    CONDITIONS.iter().for_each(|type_| assert_mentions(&parent.condition(type_).unwrap()["message"], &["spec.access"]));
    assert_eq!(versions(&t, &all_children()), before);
    t.delete(MODEL, "p");
    wait_deleted(&t);
}

#[test]
fn the_tenancy_guard_refuses_a_model_but_not_its_deletion() {
    let t = Test::shared();
    let label = |value: Value| {
        t.patch("Namespace", &t.namespace, json!({"metadata": {"labels": {"nebari.dev/managed": value}}}))
    };
    let is_refused = |name: &str| {
        let path = t.path(MODEL, "") + "?dryRun=All";
        let answer = t.request("POST", &path, Some(("application/json", &model(name))));
        answer.is_err_and(|refusal| refusal.message.contains("nebari.dev/managed"))
    };
    let _host = host(&t, json!({"operatorNamespace": t.namespace})).start();
    eventually("a refusal", || is_refused("p"));
    label(json!("true"));
    eventually("the label to count", || t.try_create(&model("p")).is_ok());
    wait_ready(&t);

    label(Value::Null);
    eventually("a refusal", || is_refused("q"));
    t.delete(MODEL, "p");
    wait_deleted(&t);
}

#[test]
fn another_parents_backend_is_untouched_and_an_orphan_is_adopted() {
    let t = Test::shared();
    let [backend, tls, rest @ ..] = gateway_objects();
    let theirs = t.create(owned_by(&t.create(config_map("owner", json!({}))), &backend));
    let orphan = t.create(tls.clone());
    let _host = host(&t, json!({})).start();
    let parent = t.create(model("p"));
    wait_reasons(&t, "p", "Error", ["ApplyFailed", "Applied", "Applied"]);
    t.wait_condition_saying(MODEL, "p", CONDITIONS[0], "False", &[&format!("Backend {}/p-backend", t.namespace)]);
    assert_untouched(&t, &theirs);
    assert_eq!(wait_like(&t, &owned_by(&parent, &tls)).uid(), orphan.uid());
    rest.iter().for_each(|child| drop(wait_like(&t, child)));
}

#[test]
fn the_key_store_of_an_llm_model_is_never_changed_or_deleted() {
    let t = Test::shared();
    let theirs = key_store()
        .map(|store| t.create(store.with(json!({"metadata": {"labels": {"app.kubernetes.io/name": "llmmodel"}}}))));
    let _host = host(&t, json!({})).start();
    t.create(model("p"));
    wait_reasons(&t, "p", "Error", ["ApplyFailed"; 3]);
    assert!(!t.exists("Backend", "p-backend"));
    t.delete(MODEL, "p");
    t.wait_gone(MODEL, "p");
    theirs.iter().for_each(|store| assert_untouched(&t, store));
}

#[test]
fn a_key_store_that_an_llm_model_takes_survives_and_no_route_outlives_its_policy() {
    let (t, _host) = ready(json!({}));
    let key = store_a_key(&t);
    let theirs = json!({"metadata": {"labels": {"app.kubernetes.io/name": "llmmodel"}}});
    key_store().iter().for_each(|store| drop(t.patch(store.text("/kind"), store.name(), theirs.clone())));
    wait_reasons(&t, "p", "Error", ["ApplyFailed"; 3]);
    for store in key_store() {
        let let_go = |live: &Value| live.text("/metadata/annotations/windlass.dev~1mark").contains("forever");
        t.wait_until(store.text("/kind"), store.name(), let_go);
    }
    t.delete("SecurityPolicy", "p-external-auth");
    t.wait_gone("AIGatewayRoute", "p-external");
    assert!(t.exists("AIGatewayRoute", "p-internal") && t.exists("Backend", "p-backend"));
    t.delete(MODEL, "p");
    t.wait_gone(MODEL, "p");
    assert_stored(&t, &key.with(theirs));
}

#[test]
fn an_older_operators_key_store_goes_with_a_model_that_was_never_valid() {
    let t = Test::shared();
    t.create(model("p").with(json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"access": {"groups": []}}})));
    let older = key_store().map(|store| create_as_older_operator(&t, &store));
    let key = store_a_key(&t);
    let host = host_without_hooks(&t);
    wait_reasons(&t, "p", "Error", ["BuildFailed"; 3]);
    older.iter().for_each(|store| drop(wait_taken_over(&t, store)));
    host.settle();
    t.touch(MODEL, "p");
    host.assert_quiet(secs(2));
    assert_stored(&t, &key);
    t.delete(MODEL, "p");
    wait_deleted(&t);
}

#[test]
fn deletion_removes_the_keys() {
    let (t, _host) = ready(json!({}));
    store_a_key(&t);
    t.delete(MODEL, "p");
    wait_deleted(&t);
    gateway_objects().iter().for_each(|child| t.wait_gone(&kind_of(child), child.name()));
}

#[test]
fn the_finalizer_stays_until_the_secret_can_be_deleted() {
    let t = Test::shared();
    let user = t.guest();
    let rules = [
        rule(&format!("llm.nebari.dev events.k8s.io {ENVOY} {AI} {GATEWAY_API}"), "*", "*"),
        rule("core", "configmaps", "*"),
        rule("core", "secrets", "get list watch create patch"),
    ];
    t.grant(&user.name, &rules);
    t.within("").grant(&user.name, &[rule("apiextensions.k8s.io", "customresourcedefinitions", "get list watch")]);
    let host = host(&t, json!({})).user(&user).start();
    t.create(model("p"));
    wait_ready(&t);
    t.delete(MODEL, "p");
    eventually("a denied deletion", || host.writes().iter().any(|write| write.verb == "delete" && write.code == 403));
    consistently(secs(2), "the finalizer stays", || t.get(MODEL, "p").finalizers() == [FINALIZER]);
    assert_eq!(t.get(MODEL, "p")["status"]["phase"], "Ready");
    t.grant(&user.name, &[rule("core", "secrets", "delete")]);
    wait_deleted(&t);
}

#[test]
fn every_missing_setting_is_named() {
    let t = Test::shared();
    let missing = json!({"baseDomain": "", "externalGatewayName": null, "oidcIssuerURL": null, "baseDomian": "x"});
    host(&t, missing).spawn().wait_exit().fails(&["baseDomain", "externalGatewayName", "oidcIssuerURL", "baseDomian"]);
}

#[test]
fn an_older_operators_children_keep_their_identity_and_keys() {
    let t = Test::shared();
    let parent = t.create(model("p"));
    t.as_manager("manager").patch(MODEL, "p", json!({"metadata": {"finalizers": [FINALIZER]}}));
    let older = key_store().into_iter().chain(gateway_objects().map(|child| owned_by(&parent, &child)));
    let older: Vec<_> = older.map(|child| create_as_older_operator(&t, &child)).collect();
    let key = store_a_key(&t);
    let host = host(&t, json!({})).start();
    wait_published(&t);
    host.settle();
    for before in &older {
        assert_eq!(wait_taken_over(&t, before)["spec"], before["spec"]);
    }
    assert_stored(&t, &key);
    t.patch(MODEL, "p", json!({"spec": {"access": {"public": true}}}));
    t.wait_field("SecurityPolicy", "p-internal-auth", "/spec/authorization", Value::Null);
    t.delete(MODEL, "p");
    wait_deleted(&t);
    older.iter().for_each(|child| t.wait_gone(&kind_of(child), child.name()));
}
