//! The SDK's default status and its groups, through the test plugin `copier`.

use super::*;

fn copying(sources: &str) -> Value {
    json!({"metadata": {"annotations": {"test.windlass.dev/copy": sources}}})
}

#[test]
fn a_controller_that_does_not_own_the_status_writes_none_and_its_failures_are_events() {
    let t = Test::shared();
    t.create(config_map("a", json!({"k": "v"})));
    t.create(deployment("web", "nginx").with(copying("a")));
    t.create(secret("key", json!({})).with(copying("a")));
    t.create(secret("bystander", json!({})));
    let host = t.run("copier");
    t.wait_for("ConfigMap", "web-a");
    t.wait_for("ConfigMap", "key-a");
    let writes = host.settle();
    assert_eq!(Vec::from_iter(writes.iter().map(|write| write.resource.as_str())), ["configmaps"; 2]);

    t.create(config_map("web-b", json!({})));
    t.create(config_map("b", json!({})));
    t.patch("Deployment", "web", copying("a,b"));
    t.wait_event("web", &["Warning", "ReconcileFailed", "web-b"]);
    t.patch("Secret", "key", copying(""));
    t.wait_event("key", &["Warning", "ReconcileFailed", "is empty"]);
    let writes = host.writes();
    assert!(writes.iter().all(|write| !write.resource.ends_with("/status")), "{writes:#?}");
}

#[test]
fn a_failed_group_keeps_its_children_and_the_others_are_still_written_and_pruned() {
    let t = Test::shared();
    t.apply_all(["a", "ab", "c"].map(|name| config_map(name, json!({"k": "1"}))));
    t.create(secret("p", json!({})).with(copying("a,ab,c")));
    let host = t.run("copier");
    let [kept, ..] = ["p-a", "p-ab", "p-c"].map(|name| t.wait_for("ConfigMap", name));

    t.delete("ConfigMap", "a");
    t.wait_event("p", &["Warning", "SourceNotFound", "there is no ConfigMap a"]);
    t.patch("ConfigMap", "c", json!({"data": {"k": "2"}}));
    t.wait_field("ConfigMap", "p-c", "/data/k", "2");
    t.patch("Secret", "p", copying("a,c"));
    t.wait_gone("ConfigMap", "p-ab");
    host.settle();
    assert_untouched(&t, &kept);
}
