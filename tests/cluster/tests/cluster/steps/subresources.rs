//! The status and the scale of children and of others' objects.

use super::*;

fn status_of(object: Value) -> Value {
    entry("status", object, json!({"mode": "patch", "subresource": "status"}))
}

#[test]
fn a_status_is_written_beside_its_owners_and_kept_so() {
    let t = Test::shared();
    let op = t.operator();
    op.install(stepper());
    create_pod(&t, "theirs", None);
    let gate = json!({"type": "example.com/gate", "status": "True"});
    t.state(script("p", [status_of(object("v1", "Pod", "theirs", json!({"status": {"conditions": [gate]}})))]));
    let has_both = |pod: &Value| pod.condition("Ready").is_some() && pod.condition("example.com/gate").is_some();
    t.wait_until("Pod", "theirs", has_both);
    op.host.settle();
    op.host.restart();
    op.host.settle();
    assert_eq!(writes_to(&op.host.writes(), "pods/status").len(), 1);
    t.patch_status("Pod", "theirs", json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    t.wait_until("Pod", "theirs", has_both);

    let own = status_of(object("batch/v1", "Job", "own", json!({"status": {"active": 1}})));
    t.state(script("p", [child(job("own", "app:1")), own]));
    assert_eq!(t.get("Job", "own")["status"]["active"], 1);

    t.state(script("p", [plain("m"), status_of(object("v1", "ConfigMap", "m", json!({"status": {"a": 1}})))]));
    t.wait_condition_saying("Script", "p", "Ready", "False", &["ConfigMap", "no subresource status"]);
}

#[test]
fn a_scale_is_set_wherever_the_kind_keeps_it_and_restored() {
    let t = Test::shared();
    let version = json!({
        "name": "v1", "served": true, "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        "subresources": {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}},
    });
    let names = json!({"kind": "Pool", "plural": "pools"});
    let spec =
        json!({"group": "steps.test.windlass.dev", "scope": "Namespaced", "names": names, "versions": [version]});
    let name = "pools.steps.test.windlass.dev";
    t.install_crds(&[object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, json!({"spec": spec}))]);
    let op = t.operator();
    op.install(stepper());
    t.create(deployment("web", "app:1").with(json!({"spec": {"replicas": 3}})));
    t.create(object("steps.test.windlass.dev/v1", "Pool", "pool", json!({"spec": {"size": 4}})));
    let scaled = |replicas: u32| {
        [("apps/v1", "Deployment", "web"), ("steps.test.windlass.dev/v1", "Pool", "pool")].map(
            |(version, kind, name)| {
                let options = json!({"mode": "patch", "subresource": "scale", "restore": true});
                entry(name, object(version, kind, name, json!({"spec": {"replicas": replicas}})), options)
            },
        )
    };
    let pool = || t.get("steps.test.windlass.dev/v1/Pool", "pool")["spec"].clone();
    let sizes = || json!([t.get("Deployment", "web")["spec"]["replicas"], pool()["size"]]);

    for replicas in [0, 1] {
        t.state(script("p", scaled(replicas)));
        eventually_eq("both to be scaled", sizes, json!([replicas, replicas]));
    }
    t.patch("Deployment", "web/scale", json!({"spec": {"replicas": 9}}));
    eventually_eq("the scale to be set again", sizes, json!([1, 1]));
    op.host.settle();
    op.host.restart();
    assert!(op.host.settle().iter().all(|call| call.resource.starts_with("controllerplugins")));

    let parent = t.state(script("p", json!([])));
    assert_eq!((sizes(), journal(&t, "p"), parent.finalizers().len()), (json!([3, 4]), Value::Null, 0));
}

#[test]
fn a_scale_is_restored_though_a_later_one_never_landed() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin(stepper()).through(&proxy).start();
    t.create(deployment("web", "app:1").with(json!({"spec": {"replicas": 3}})));
    let scaled = |replicas: u32| {
        let options = json!({"mode": "patch", "subresource": "scale", "restore": true});
        let object = object("apps/v1", "Deployment", "web", json!({"spec": {"replicas": replicas}}));
        script("p", [entry("web", object, options)])
    };
    t.state(scaled(0));
    let refused = proxy.add(on("patch", "deployments/scale"), Fault::Status(403));
    t.state(scaled(1));
    t.state(script("p", json!([])));
    refused.release();
    t.touch("Script", "p");
    t.wait_field("Deployment", "web", "/spec/replicas", 3);
}
