//! No workload controller runs here, so the tests make the ReplicaSets and Pods, and the budget's status.

use super::*;

fn eviction(pod: &Value) -> Value {
    entry("evict", object("v1", "Pod", pod.name(), json!({"metadata": {"uid": pod.uid()}})), json!({"mode": "evict"}))
}

fn replica_set(t: &Api, owner: &Value) -> Value {
    let spec = deployment(owner.name(), "app:1")["spec"].clone();
    let fields = json!({"metadata": {"ownerReferences": [owner.as_owner()]}, "spec": spec});
    t.create(object("apps/v1", "ReplicaSet", owner.name(), fields))
}

fn allow_disruptions(t: &Api, count: u32) {
    let status =
        json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1, "desiredHealthy": 1});
    t.patch_status("PodDisruptionBudget", "web", status);
}

#[test]
fn a_pod_of_a_child_is_evicted_once_when_its_budget_allows_on_the_installed_roles() {
    let t = Test::shared();
    let op = t.operator();
    op.install(stepper());
    let web = child(deployment("web", "app:1"));
    t.state(script("p", [web.clone()]));
    let owner = replica_set(&t, &t.get("Deployment", "web"));
    let pod = create_pod(&t, "web-0", Some(&owner));
    let budget = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}});
    t.create(object("policy/v1", "PodDisruptionBudget", "web", budget));
    allow_disruptions(&t, 0);

    t.state(script("p", [web, eviction(&pod), map("then", json!({"after": ["evict"]}))]));
    t.wait_condition_saying("Script", "p", "Ready", "False", &["disruption budget"]);
    assert!(t.exists("Pod", "web-0") && !t.exists("ConfigMap", "then"));
    allow_disruptions(&t, 1);
    let why = ["why", "script/p", "-n", &t.namespace, "--operator-namespace", &op.namespace];
    assert_mentions(t.windlass(&why).succeeds(), &["web-0 (eviction)"]);
    t.wait_gone("Pod", "web-0");
    t.wait_for("ConfigMap", "then");

    allow_disruptions(&t, 1);
    let successor = create_pod(&t, "web-0", Some(&owner));
    op.host.restart();
    op.host.settle();
    t.touch("Script", "p");
    op.host.settle();
    assert_eq!(t.get("Pod", "web-0").uid(), successor.uid());
    assert_eq!(op.host.writes().iter().filter(|call| call.resource == "pods/eviction" && call.succeeded()).count(), 1);
}

#[test]
fn anothers_pod_is_refused() {
    let t = Test::shared();
    let host = t.run(stepper());
    let web = child(deployment("web", "app:1"));
    t.state(script("other", [web]));
    let theirs = replica_set(&t, &t.get("Deployment", "web"));
    let unknown = t.create(service("unknown", 80));
    for (name, owner, end) in
        [("bare", None, "Pod"), ("theirs", Some(&theirs), "Script other"), ("far", Some(&unknown), "Service")]
    {
        t.state(script("p", [eviction(&create_pod(&t, name, owner))]));
        let words = [name, "not this parent's", &format!("ends at {end}"), "evict only"];
        t.wait_condition_saying("Script", "p", "Ready", "False", &words);
    }
    assert!(writes_to(&host.writes(), "pods/eviction").is_empty());
}

#[test]
fn a_revision_that_would_evict_is_held() {
    let t = Test::shared();
    let op = t.operator();
    let settings = temp_file("settings.json", json!({"empty": true}).to_string());
    op.install_with(stepper(), &["--settings", settings.to_str().unwrap()]);
    let pod = create_pod(&t, "own", Some(&t.state(script("p", json!([])))));
    t.state(script("p", [eviction(&pod)]));
    op.edit("script", json!({"settings": {"empty": false}}));
    op.wait_behind("script", &["WouldDelete", "own"]);
    assert!(t.exists("Pod", "own"));
}
