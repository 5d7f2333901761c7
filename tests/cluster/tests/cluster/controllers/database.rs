//! No workload controller or kubelet runs here, so the test plays them.

use super::*;

const KIND: &str = "example.windlass.dev/v1/Database";
const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// Makes a ready Pod from the StatefulSet's present template, and gives the budget room for one eviction.
fn start_member(t: &Api, name: &str) {
    let set = t.wait_for("StatefulSet", "shop");
    let mut pod = set["spec"]["template"].clone();
    pod["spec"]["volumes"].as_array_mut().unwrap().push(json!({"name": "data", "emptyDir": {}}));
    t.create(owned_by(&set, &object("v1", "Pod", name, pod).with(json!({"metadata": {"labels": {POD_NAME: name}}}))));
    t.wait_for("PodDisruptionBudget", "shop");
    let budget = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "disruptedPods": null});
    t.patch_status("PodDisruptionBudget", "shop", budget);
    t.patch_status("Pod", name, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
}

#[track_caller]
fn wait_primary(t: &Api, name: &str) {
    t.wait_until("Service", "shop-primary", |service| service["spec"]["selector"][POD_NAME] == name);
    t.wait_until("Pod", name, |pod| pod["metadata"]["labels"]["example.windlass.dev/role"] == "primary");
    t.wait_field(KIND, "shop", "/status/primary", name);
}

#[test]
fn a_database_is_backed_up_upgraded_in_order_and_failed_over() {
    let t = Test::shared();
    let op = t.operator();
    op.install("database");
    t.wait_for("ServiceAccount", "default");
    t.create(read_yaml("plugins/database/sample.yaml").remove(0).with(json!({"spec": {"members": 3}})));
    for name in ["shop-0", "shop-1", "shop-2"] {
        start_member(&t, name);
    }
    t.wait_condition(KIND, "shop", "Ready", "True");
    wait_primary(&t, "shop-0");

    t.patch(KIND, "shop", json!({"spec": {"backup": "monday"}}));
    t.wait_for("Job", "shop-backup");
    op.host.settle();
    t.delete_with("Job", "shop-backup", "Background");

    t.patch(KIND, "shop", json!({"spec": {"version": "2"}}));
    t.wait_condition_saying(KIND, "shop", "Ready", "False", &["BackingUp"]);
    assert_mentions(&t.get("StatefulSet", "shop")["spec"], &["database:1"]);
    t.patch_status("Job", "shop-upgrade", json!({"succeeded": 1}));
    for (evicted, primary) in [("shop-2", "shop-0"), ("shop-1", "shop-0"), ("shop-0", "shop-1")] {
        t.wait_gone("Pod", evicted);
        wait_primary(&t, primary);
        op.host.settle();
        assert_eq!(t.names("Pod", "").len(), 2, "more than {evicted} is down");
        start_member(&t, evicted);
    }
    t.wait_condition(KIND, "shop", "Ready", "True");
    assert!(t.list("Pod", "").iter().all(|pod| pod.text("/spec/containers/0/image").ends_with(":2")));

    let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    t.patch_status("Pod", "shop-1", json!({"conditions": [unready]}));
    wait_primary(&t, "shop-0");

    let count = |resource: &str| {
        op.host.writes().iter().filter(|it| it.verb == "create" && it.resource == resource && it.succeeded()).count()
    };
    assert_eq!((count("jobs"), count("pods/eviction")), (2, 3));

    t.kubectl(&["scale", "databases.example.windlass.dev/shop", "--replicas=5", "-n", &t.namespace]).succeeds();
    t.wait_field("StatefulSet", "shop", "/spec/replicas", 5);
    assert_eq!(t.get(KIND, "shop/scale")["status"]["replicas"], 3);
}
