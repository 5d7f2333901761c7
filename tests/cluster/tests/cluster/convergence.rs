//! Changes that server-side apply alone would get wrong, or would never finish.

use windlass_cluster_tests::*;

use crate::stated::*;

fn replacing(object: Value) -> Value {
    child(object).with(json!({"replace": true}))
}

fn also_writing(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Plugin {
    let resource = json!({"apiVersion": api_version, "kind": kind, "plural": plural, "namespaced": namespaced});
    Plugin::built("script").with_manifest(|it| {
        it["controllers"][0]["writes"] = json!([{"resource": resource}, it["controllers"][0]["writes"][0]])
    })
}

#[test]
fn an_adopted_field_goes_once_it_is_dropped_unless_another_has_set_it_since() {
    let t = Test::shared();
    let _host = t.run("script");
    let plan = |name, data| child(config_map(name, data)).with(json!({"adopt": true}));
    let all = json!({"kept": "1", "dropped": "1", "handed-over": "1"});
    t.as_manager("old").create(config_map("created", all.with(json!({"theirs": "1"}))));
    t.as_manager("old").apply(config_map("applied", all.with(json!({"theirs": "1"}))));
    t.plan("p", &["created", "applied"].map(|name| plan(name, all.clone())), "created=updated applied=updated");

    for name in t.maps() {
        t.as_manager("heir").apply(config_map(&name, json!({"handed-over": "1"})));
    }
    t.plan(
        "p",
        &["created", "applied"].map(|name| plan(name, json!({"kept": "1"}))),
        "created=updated applied=updated",
    );
    for name in t.maps() {
        assert_eq!(t.get("ConfigMap", &name)["data"], json!({"kept": "1", "handed-over": "1", "theirs": "1"}));
    }
}

#[test]
fn the_defaults_of_an_adopted_workload_go_with_the_fields_that_they_belong_to() {
    let t = Test::shared();
    let _host = t.run("script");
    let bare = deployment("web", "app:1");
    let full = bare
        .with(container(json!({"livenessProbe": {"httpGet": {"port": 80}}})))
        .with(json!({"spec": {"template": {"spec": {"serviceAccountName": "own"}}}}));
    t.as_manager("old").create(full.clone());
    for object in [full, bare] {
        t.plan("p", &[child(object).with(json!({"adopt": true}))], "web=updated");
    }
    let fresh = t.create(deployment("fresh", "app:1"));
    assert_eq!(t.get("Deployment", "web")["spec"]["template"]["spec"], fresh["spec"]["template"]["spec"]);
}

#[test]
fn a_key_is_revoked_though_the_child_has_lost_all_its_managed_fields() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[child(secret("keys", json!({"kept": "1", "revoked": "1"})))], "keys=created");
    host.stop();
    t.patch("Secret", "keys", json!({"metadata": {"managedFields": [{}]}, "stringData": {"theirs": "1"}}));
    t.apply(script("p", [child(secret("keys", json!({"kept": "1"})))]));
    host.restart();
    t.wait_field("Secret", "keys", "/data", json!({"kept": "MQ==", "theirs": "MQ=="}));
}

#[test]
fn an_initial_value_is_written_once_whenever_it_is_added_and_outlasts_its_plan_if_another_set_it() {
    let t = Test::shared();
    let _host = t.run("script");
    let plan = |keys: &[&str], other: &str| {
        let data: Value = keys.iter().map(|key| (*key, "first")).chain([("other", other)]).collect();
        [child(config_map("c", data))
            .with(json!({"initial": Vec::from_iter(keys.iter().map(|key| format!("/data/{key}")))}))]
    };
    t.plan("p", &plan(&["removed", "rotated"], "1"), "c=created");
    t.patch("ConfigMap", "c", json!({"data": {"removed": null, "rotated": "second"}}));
    t.plan("p", &plan(&["removed", "rotated", "added"], "2"), "c=updated");
    assert_eq!(t.get("ConfigMap", "c")["data"], json!({"rotated": "second", "added": "first", "other": "2"}));
    t.plan("p", &plan(&[], "3"), "c=updated");
    assert_eq!(t.get("ConfigMap", "c")["data"], json!({"rotated": "second", "other": "3"}));
}

#[test]
fn a_default_follows_the_field_that_it_was_derived_from() {
    let t = Test::shared();
    let _host = t.run(also_writing("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true));
    let policy = |spec| [child(object("networking.k8s.io/v1", "NetworkPolicy", "n", json!({"spec": spec})))];
    t.plan("p", &policy(json!({"podSelector": {}})), "n=created");
    t.plan("p", &policy(json!({"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]})), "n=updated");
    assert_eq!(t.get("NetworkPolicy", "n")["spec"]["policyTypes"], json!(["Ingress", "Egress"]));
}

/// Kubernetes refuses these templates only from 1.34 on.
#[test]
fn a_stateful_set_is_not_left_with_fields_that_exclude_each_other() {
    let t = Test::shared();
    let host = t.run(also_writing("apps/v1", "StatefulSet", "statefulsets", true));
    let main = json!({"livenessProbe": {"httpGet": {"port": 80}}, "ports": [{"name": "web", "containerPort": 80}]});
    let set = |name, volume: &Value| {
        let spec = json!({"serviceName": "db", "template": {"spec": {"volumes": [volume]}}});
        deployment(name, "app:1").with(container(main.clone())).with(json!({"kind": "StatefulSet", "spec": spec}))
    };
    let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    let fresh = t.create(set("fresh", &claim))["spec"]["template"]["spec"].clone();

    // A volume with no source gets an emptyDir, which no manager owns.
    t.plan("p", &[child(set("db", &json!({"name": "data"})))], "db=created");
    t.plan("p", &[child(set("db", &claim))], "db=updated");
    let changed = t.get("StatefulSet", "db");
    assert_eq!(changed["spec"]["template"]["spec"], fresh);
    assert_eq!(changed["metadata"]["generation"], 2, "each further template would restart the Pods");

    for (field, value) in [("livenessProbe", json!({"tcpSocket": {"port": 80}})), ("ports/0/containerPort", json!(81))]
    {
        host.settle();
        let path = format!("/spec/template/spec/containers/0/{field}");
        t.patch("StatefulSet", "db", json!([{"op": "replace", "path": path, "value": value}]));
        t.wait_field("StatefulSet", "db", "/spec/template/spec", fresh.clone());
    }
    host.settle();
    host.restart();
    host.assert_quiet(secs(3));
}

#[test]
fn an_injected_ca_bundle_causes_no_fight_and_does_not_block_the_end_of_a_conversion() {
    let t = Test::shared();
    let host = t.run("script");
    let group = t.unique("convert.example.com");
    let name = format!("things.{group}");
    let crd = |conversion: Value| {
        let version =
            json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
            "versions": [version], "conversion": conversion,
        });
        [child(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec})))
            .with(json!({"key": "crd"}))]
    };
    let client = json!({"url": "https://127.0.0.1:1/", "caBundle": ""});
    t.plan(
        "p",
        &crd(json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}})),
        "crd=created",
    );
    host.settle();
    let ca = secret("ca", json!({"ca": Stub::start_tls(|_| Answer::new(200, "")).ca()}));
    let injected = json!({"webhook": {"clientConfig": {"caBundle": t.create(ca)["data"]["ca"]}}});
    t.as_manager("injector").patch("CustomResourceDefinition", &name, json!({"spec": {"conversion": injected}}));
    assert_eq!(host.settle(), []);

    t.plan("p", &crd(json!({"strategy": "None"})), "crd=updated");
    assert_eq!(t.get("CustomResourceDefinition", &name)["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn a_service_is_replaced_or_renamed_though_the_old_one_holds_its_address_and_port() {
    let t = Test::shared();
    let _host = t.run("script");
    let exposed = |name: &str, more: Value| {
        service(name, 80).with(json!({"spec": {"type": "NodePort"}})).with(json!({"spec": more}))
    };
    t.plan("p", &[replacing(exposed("old", json!({})))], "old=created");
    let ports = t.get("Service", "old")["spec"]["ports"].clone();
    let spare = t.create(service("spare", 80))["spec"]["clusterIP"].clone();
    t.delete("Service", "spare");

    let fixed = json!({"ports": ports, "clusterIP": spare});
    t.plan("p", &[replacing(exposed("old", fixed.clone()))], "old=created");
    t.plan("p", &[replacing(exposed("new", fixed))], "new=created old=deleted");
    let new = t.get("Service", "new");
    assert_eq!((&new["spec"]["clusterIP"], &new["spec"]["ports"]), (&spare, &ports));
}

#[test]
fn adopt_with_replace_changes_a_selector() {
    let t = Test::shared();
    let _host = t.run("script");
    let labels = json!({"generation": "old"});
    t.create(
        deployment("web", "app:1")
            .with(json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}})),
    );
    let wanted = deployment("web", "app:1");
    t.apply(script("p", [replacing(wanted.clone()).with(json!({"adopt": true}))]));
    t.wait_field("Deployment", "web", "/spec/selector", wanted["spec"]["selector"].clone());
}

#[test]
fn a_failing_child_puts_off_only_the_prunes_that_it_could_replace_and_says_so() {
    let t = Test::shared();
    let [failing, calm] = ["failing", "calm"].map(|name| t.new_namespace(name));
    let _host = t.run("script");
    let placed = |api: &Api, child: Value| child.with(json!({"object": {"metadata": {"namespace": api.namespace}}}));
    let role = child(cluster_role(&t.unique("role"))).with(json!({"key": "role"}));
    let all = [placed(&failing, plain("near")), placed(&calm, plain("revoked")), placed(&calm, plain("moved")), role];
    t.plan("p", &all, "near=created revoked=created moved=created role=created");

    t.state(script("p", [placed(&failing, broken("moved"))]));
    calm.wait_gone("ConfigMap", "revoked");
    t.wait_event("p", &["Warning", "PruneDelayed", "near", "waits for"]);
    assert_eq!([failing.maps(), calm.maps()], [["near"], ["moved"]]);
    assert!(t.exists("ClusterRole", &t.unique("role")));
}

#[test]
fn a_stale_webhook_that_refuses_another_child_goes_first() {
    let t = Test::shared();
    let api_version = "admissionregistration.k8s.io/v1";
    let _host =
        t.run(also_writing(api_version, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false));
    let service = Stub::start_tls(|_| Answer::new(500, ""));
    let webhook = json!({
        "name": "guard.example.com", "clientConfig": {"url": service.url()}, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}],
    });
    let guard = child(object(
        api_version,
        "ValidatingWebhookConfiguration",
        &t.unique("guard"),
        json!({"webhooks": [webhook]}),
    ));
    t.plan("p", &[plain("conf"), guard.with(json!({"key": "guard"}))], "conf=created guard=created");
    eventually("the webhook to act", || t.try_patch("ConfigMap", "conf", &json!({"data": {"k": "v"}})).is_err());

    t.plan("p", &[child(config_map("conf", json!({"k": "2"})))], "conf=updated guard=deleted");
}

#[test]
fn order_holds_when_the_parent_is_deleted_only_where_a_finalizer_or_the_plan_asks_for_it() {
    let t = Test::shared();
    let host = t.run("script");
    let plan = |prefix: &str, last: Value| {
        let name = |place: &str| format!("{prefix}-{place}");
        let after = |place: &str| json!({"after": [name(place)]});
        script(
            prefix,
            [
                plain(&name("first")),
                map(&name("second"), after("first")),
                map(&name("last"), after("second").with(last)),
            ],
        )
    };
    assert!(t.state(plan("plain", json!({}))).finalizers().is_empty());
    t.state(plan("finalized", json!({"object": {"metadata": {"finalizers": ["example.com/needs-first"]}}})));
    t.state(plan("asked", json!({"orderedDeletion": true})));
    t.hold("ConfigMap", "asked-last");

    for (name, policy) in [("finalized", "Foreground"), ("asked", "Background")] {
        t.delete_with("Script", name, policy);
        t.wait_until("ConfigMap", &format!("{name}-last"), Value::is_terminating);
        host.settle();
        assert_eq!(t.maps().iter().filter(|map| map.starts_with(name)).count(), 3);
        t.let_go("ConfigMap", &format!("{name}-last"));
        t.wait_gone("Script", name);
        assert_eq!(deletes(&host.settle()), [format!("{name}-second"), format!("{name}-first")]);
    }
}

#[test]
fn what_a_deleted_parent_left_can_be_adopted_and_keeps_its_data() {
    let t = Test::shared();
    let _host = t.run("script");
    t.plan(
        "first",
        &[child(config_map("data", json!({"precious": "1"}))).with(json!({"lifetime": "forever"}))],
        "data=created",
    );
    let before = t.get("ConfigMap", "data");
    t.plan("second", &[map("data", json!({"adopt": true}))], "data=conflict");
    t.plan("third", &[plain("data")], "data=conflict");

    t.delete("Script", "first");
    t.wait_states("second", "data=updated");
    let after = t.get("ConfigMap", "data");
    assert_eq!((after.uid(), &after["data"]), (before.uid(), &json!({"precious": "1", "k": "v"})));
}

#[test]
fn the_hosts_label_and_an_empty_placeholder_change_nothing_that_kubernetes_fills() {
    let t = Test::shared();
    let host = t.run("script");
    let work = job("work", "app:1").with(json!({"spec": {"template": {"metadata": {"labels": {"app": "a"}}}}}));
    let aggregation =
        json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"joins": t.namespace}}]}, "rules": []});
    let role = child(cluster_role(&t.unique("whole")).with(aggregation)).with(json!({"key": "role"}));
    t.plan("p", &[child(work), role], "work=created role=created");
    assert_eq!(t.names("Job", "app=a,job-name=work"), ["work"]);

    host.settle();
    t.as_manager("aggregator").patch(
        "ClusterRole",
        &t.unique("whole"),
        json!({"rules": [rule("core", "pods", "get")]}),
    );
    assert_eq!(host.settle(), []);
}
