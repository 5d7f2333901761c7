//! Changes that the API server refuses or that meet another writer's fields.

use super::*;

#[test]
fn only_a_valid_change_of_an_immutable_field_is_a_reason_to_replace() {
    let t = Test::shared();
    let host = t.run(narrowed("script", &[], &["StatefulSet"], &[]));
    // Of a StatefulSet's Pod template, Kubernetes before 1.34 checks little else than the restart policy.
    let plan = |restart: &str, service, replace: bool| {
        let pod = json!({"spec": {"template": {"spec": {"restartPolicy": restart}}}});
        [child(stateful_set("set", "main", service).with(pod)).with(json!({"replace": replace}))]
    };
    t.plan("p", &plan("Always", "web", false), "set=created");
    let before = t.get("StatefulSet", "set");
    for (restart, service, replace, field) in [
        ("Never", "web", false, "restartPolicy"),
        ("Never", "web", true, "restartPolicy"),
        ("Always", "other", false, "updates to statefulset spec"),
        ("Never", "other", false, "restartPolicy"),
        ("Never", "other", true, "restartPolicy"),
    ] {
        t.plan("p", &plan(restart, service, replace), "set=invalid");
        t.wait_condition_saying("Script", "p", "Ready", "False", &["StatefulSet", field]);
        assert_eq!(t.get("StatefulSet", "set"), before);
    }

    t.plan("p", &plan("Always", "other", true), "set=created");
    assert_ne!(t.wait_field("StatefulSet", "set", "/spec/serviceName", "other").uid(), before.uid());
    assert_eq!(deletes(&host.settle()), ["set"]);
    let calls = host.calls();
    let earlier = &calls[..calls.iter().position(|call| call.verb == "delete").unwrap()];
    let trial = earlier.iter().rfind(|call| call.uri.contains("dryRun"));
    assert_eq!(trial.map(|call| call.code), Some(409), "{earlier:?}");
}

#[test]
fn the_first_error_leads_the_condition_and_stops_no_unrelated_child() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[plain("old")], "old=created");
    let space = t.unique("space");
    let bad = object("v1", "Namespace", &space, json!({"metadata": {"labels": {"team": "not a label"}}}));
    let inside = plain("inside").with(json!({"object": {"metadata": {"namespace": space}}}));
    let parent = t.state(script("p", [child(bad), inside, plain("unrelated")]));

    let ready = parent.condition("Ready").unwrap();
    assert_eq!((&ready["status"], &ready["observedGeneration"]), (&json!("False"), &json!(2)));
    assert_mentions(ready.text("/message").split(';').next().unwrap(), &["metadata.labels", "not a label"]);
    // No failed child is in the namespace of the one that has left the plan.
    assert_eq!(t.maps(), ["unrelated"]);
    assert_eq!(deletes(&host.writes()), ["old"]);
}

#[test]
fn a_correction_does_not_wait_for_the_child_to_be_healthy() {
    let t = Test::shared();
    let _host = t.host().plugin("kea-api").settings("kea-api", json!({"requeueShort": "1h"})).start();
    t.state(object("kea.unkin.net/v1alpha1", "KeaAPI", "k", json!({"spec": {"image": "mistyped"}})));
    let parent = t.state(object("kea.unkin.net/v1alpha1", "KeaAPI", "k", json!({"spec": {"image": "corrected"}})));
    let pods = t.get("Deployment", "k");
    assert_eq!(pods.text("/spec/template/spec/containers/0/image"), "corrected");
    assert_eq!(parent.condition("Ready").unwrap()["status"], "False");

    let counts = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    t.patch_status("Deployment", "k", counts.with(json!({"observedGeneration": pods["metadata"]["generation"]})));
    t.wait_condition("KeaAPI", "k", "Ready", "True");
}

#[test]
fn adopting_an_identical_deployment_restarts_no_pod() {
    let t = Test::shared();
    let _host = t.run(narrowed("script", &[], &["Deployment"], &[]));
    let before = t.as_manager("old").create(deployment("web", "app:1"));
    let adopting = child(deployment("web", "app:1")).with(json!({"adopt": true, "takeFieldsFrom": ["old"]}));
    t.plan("p", &[adopting], "web=updated");
    let after = t.get("Deployment", "web");
    assert_eq!((after.uid(), &after["spec"]), (before.uid(), &before["spec"]));
}

#[test]
fn a_retired_version_in_another_managers_fields_is_got_past_or_named_with_the_repair() {
    let t = Test::shared();
    t.install_crds(&[gadget_crd(&t, &["v1", "v1alpha1"])]);
    let _host = t.run(writing_gadgets(&t, map_script()));
    t.plan("p", &[child(gadget(&t, json!({"ours": 1})))], "gadget=created");
    let old = t.unique("gadgets.example.com/v1alpha1");
    t.as_manager("second").apply(gadget(&t, json!({"theirs": 1})).with(json!({"apiVersion": old})));
    let path = t.path(&format!("{old}/Gadget"), "gadget");
    t.install_crds(&[gadget_crd(&t, &["v1"])]);
    eventually("the old version to be gone", || t.request("GET", &path, None).is_err());

    // Whether such an entry blocks an apply depends on the version of Kubernetes.
    let kind = t.unique("gadgets.example.com/v1/Gadget");
    let trial = format!("{}?dryRun=All&fieldManager=trial", t.path(&kind, "gadget"));
    let body = gadget(&t, json!({"trial": 1}));
    let blocks = t.request("PATCH", &trial, Some(("application/apply-patch+yaml", &body))).is_err();
    println!("the entry blocks an apply: {blocks}");

    t.apply(script("p", [child(gadget(&t, json!({"ours": 2})))]));
    if blocks {
        t.wait_condition_saying("Script", "p", "Ready", "False", &["v1alpha1", "managedFields", "remove that entry"]);
        let mut entries = t.get(&kind, "gadget").items("/metadata/managedFields").to_vec();
        entries.retain(|entry| entry["apiVersion"] != old);
        t.patch(&kind, "gadget", json!({"metadata": {"managedFields": entries}}));
    }
    t.wait_condition("Script", "p", "Ready", "True");
    assert_eq!(t.get(&kind, "gadget")["spec"], json!({"ours": 2, "theirs": 1}));
}
