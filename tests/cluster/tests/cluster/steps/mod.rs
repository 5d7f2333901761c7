//! Evictions, children that run once, subresources, and patches that are restored.

mod evictions;
mod once;
mod restoring;
mod subresources;

use windlass_cluster_tests::*;

use crate::stated::*;

fn grant(api_version: &str, kind: &str, subresource: Option<&str>) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let resource = json!({"apiVersion": api_version, "kind": kind, "plural": plural, "namespaced": true});
    json!({"resource": resource}).with(json!({"subresource": subresource}))
}

/// `script` with the grants for these steps, and with few kinds, so that it starts quickly.
fn stepper() -> Plugin {
    Plugin::built("script").with_manifest(|manifest| {
        let controller = &mut manifest["controllers"][0];
        let plain = [("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment"), ("batch/v1", "Job")];
        let plain = plain.map(|(api_version, kind)| grant(api_version, kind, None));
        let parts = [
            grant("v1", "Pod", Some("status")),
            grant("v1", "ConfigMap", Some("status")),
            grant("apps/v1", "Deployment", Some("scale")),
            grant("batch/v1", "Job", Some("status")),
            grant("steps.test.windlass.dev/v1", "Pool", Some("scale")),
        ];
        controller["writes"] = json!(plain);
        controller["patches"] = json!([&plain[..], &parts].concat());
        controller["evicts"] = json!([grant("v1", "Pod", None)]);
    })
}

fn entry(key: &str, object: Value, options: Value) -> Value {
    json!({"key": key, "object": object}).with(options)
}

/// A running Pod, which a disruption budget counts.
fn create_pod(t: &Api, name: &str, owner: Option<&Value>) -> Value {
    t.wait_for("ServiceAccount", "default");
    let metadata = json!({"labels": {"app": "web"}, "ownerReferences": owner.map(|owner| [owner.as_owner()])});
    let spec = json!({"containers": [{"name": "main", "image": "app:1"}]});
    t.create(object("v1", "Pod", name, json!({"metadata": metadata, "spec": spec})));
    t.patch_status("Pod", name, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}))
}

fn journal(t: &Api, parent: &str) -> Value {
    t.get("Script", parent)["metadata"]["annotations"]["script.windlass.dev/journal"].clone()
}

#[test]
fn a_step_that_cannot_work_refuses_the_plan_with_the_remedy() {
    let t = Test::shared();
    let _host = t.run(stepper());
    let named = |api_version, kind, fields| object(api_version, kind, "x", fields);
    let patch = |more: Value| json!({"mode": "patch"}).with(more);
    let (status, scale) = (patch(json!({"subresource": "status"})), patch(json!({"subresource": "scale"})));
    let replicas = |count: i32| named("apps/v1", "Deployment", json!({"spec": {"replicas": count}}));
    for (object, options, words) in [
        (named("v1", "Pod", json!({})), json!({"mode": "evict"}), "needs metadata.uid"),
        (replicas(1), json!({"mode": "evict"}), "add it to the controller's evicts"),
        (job("x", "a"), json!({"once": "1"}), "only for the mode create"),
        (job("x", "a"), json!({"mode": "create", "once": "x".repeat(129)}), "1 to 128 bytes"),
        (secret("x", json!({"k": "v"})), patch(json!({"restore": true})), "use withdraw"),
        (replicas(1), status.clone(), "patches of the subresource status"),
        (named("v1", "Pod", json!({"status": {}, "spec": {}})), status, "and nothing else"),
        (named("v1", "Pod", json!({"metadata": {"labels": {"a": "b"}}})), patch(json!({})), "is not declared"),
        (replicas(-1), scale.clone(), "from 0 up"),
        (replicas(1), scale.with(json!({"withdraw": true})), "use restore"),
    ] {
        t.state(script("p", [entry("step", object, options)]));
        t.wait_condition_saying("Script", "p", SCRIPT_RECONCILED, "False", &["PlanRefused", words]);
    }
}
