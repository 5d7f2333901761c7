//! Drift is repaired, and nothing else costs a write.

use windlass_cluster_tests::*;

use crate::stated::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
fn defaults_normalisation_and_additions_by_others_cost_no_write() {
    let t = Test::shared();
    let host = t.run("script");
    let normalised =
        json!({"resources": {"requests": {"cpu": "0.5", "memory": "1024Mi"}}, "env": [{"name": "E", "value": ""}]});
    let plan = [
        child(deployment("web", "app:1").with(container(normalised))),
        child(service("front", 80)),
        child(secret("keys", json!({"k": "v"}))),
    ];
    t.plan("p", &plan, "web=created front=created keys=created");
    assert_eq!(host.settle().len(), 4);
    assert_eq!(t.get("Deployment", "web").text("/spec/template/spec/containers/0/resources/requests/cpu"), "500m");

    let sidecar = json!({"name": "sidecar", "image": "proxy:1"});
    t.patch("Deployment", "web", json!([{"op": "add", "path": "/spec/template/spec/containers/-", "value": sidecar}]));
    t.patch("Deployment", "web/scale", json!({"spec": {"replicas": 4}}));
    t.patch_status("Deployment", "web", json!({"replicas": 4}));
    t.patch("Secret", "keys", json!({"stringData": {"theirs": "x"}}));
    t.touch("Service", "front");
    t.touch("Script", "p");
    host.assert_quiet(secs(2));
    host.restart();
    host.reload(&Plugin::built("script").stamped("again"));
    host.assert_quiet(secs(3));
}

#[test]
fn each_edit_removal_scaling_or_deletion_is_undone_by_one_guarded_apply() {
    let t = Test::shared();
    let host = t.run("script");
    let web =
        deployment("web", "app:1").with(json!({"metadata": {"labels": {"tier": "front"}}, "spec": {"replicas": 2}}));
    t.plan("p", &[child(web.clone())], "web=created");
    let uid = t.get("Deployment", "web").uid().to_owned();
    host.settle();

    let edits: [(&str, &dyn Fn()); 3] = [
        (IMAGE, &|| drop(t.patch("Deployment", "web", json!([{"op": "replace", "path": IMAGE, "value": "evil:1"}])))),
        ("/metadata/labels/tier", &|| {
            drop(t.patch("Deployment", "web", json!({"metadata": {"labels": {"tier": null}}})))
        }),
        ("/spec/replicas", &|| drop(t.kubectl(&["scale", "deployment/web", "--replicas=7"]).succeeds())),
    ];
    for (pointer, edit) in edits {
        edit();
        t.wait_field("Deployment", "web", pointer, web.pointer(pointer).unwrap().clone());
        let applies = writes_to(&host.settle(), "deployments");
        assert!(applies.len() == 1 && applies[0].uri.contains("force=true"), "{pointer}: {applies:?}");
        assert_eq!(applies[0].body.uid(), uid);
    }

    t.delete("Deployment", "web");
    t.wait_for("Deployment", "web");
    let creates = writes_to(&host.settle(), "deployments");
    assert_eq!((creates.len(), creates[0].code, creates[0].body.resource_version()), (1, 201, "1"));
}

#[test]
fn string_data_is_repaired_and_loses_the_keys_that_leave_the_plan() {
    let t = Test::shared();
    let _host = t.run("script");
    t.plan("p", &[child(secret("keys", json!({"a": "1", "b": "2"})))], "keys=created");
    t.patch("Secret", "keys", json!({"stringData": {"a": "edited"}}));
    t.wait_until("Secret", "keys", |keys| keys.secret("a") == "1");

    t.plan("p", &[child(secret("keys", json!({"a": "1"})))], "keys=updated");
    assert_eq!(t.get("Secret", "keys")["data"], json!({"a": "MQ=="}));
}

#[test]
fn a_service_port_changed_by_hand_is_repaired_and_leaves_no_second_manager() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[child(service("front", 80))], "front=created");
    let before = t.get("Service", "front");

    t.patch("Service", "front", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    let after = t.wait_until("Service", "front", |service| service.managers() == before.managers());
    assert_eq!((&after["spec"], after.uid()), (&before["spec"], before.uid()));
    host.settle();
    host.restart();
    host.assert_quiet(secs(2));

    t.plan("p", &[child(service("front", 8080))], "front=updated");
    let ports = t.get("Service", "front")["spec"]["ports"].clone();
    assert_eq!(ports, json!([{"name": "web", "port": 8080, "protocol": "TCP", "targetPort": 8080}]));
}
