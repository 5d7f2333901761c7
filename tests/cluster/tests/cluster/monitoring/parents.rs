//! A parent in trouble is counted in one state, for as long as that lasts.

use super::*;

const LONGEST: &str = "windlass_longest_trouble_seconds";
const RECONCILED: &str = "script.windlass.dev/Reconciled";

/// Waits for exactly these counts, and for none in any other state.
#[track_caller]
fn wait_troubled(host: &Host, expected: &[(&str, u32)]) {
    let counts = || {
        let count = |state| (state, host.metric("windlass_troubled_parents", &[&format!("state=\"{state}\"")]) as u32);
        let all = ["contested", "deleting", "failing", "held", "in_doubt"].map(count);
        Vec::from_iter(all.into_iter().filter(|(_, count)| *count > 0))
    };
    eventually_eq("the counts of troubled parents", counts, expected);
}

fn with_child(name: &str) -> Value {
    script(name, [child(config_map(name, json!({"k": "ours"})))])
}

fn pause(t: &Test, name: &str, paused: Value) {
    t.patch("Script", name, json!({"metadata": {"annotations": {"windlass.dev/paused": paused}}}));
}

/// Undoes each repair of the child until the host reports that.
fn fight_over(t: &Test, name: &str) {
    t.wait_for("ConfigMap", name);
    eventually("the parent to be contested", || {
        t.as_manager("rival").patch("ConfigMap", name, json!({"data": {"k": "theirs"}}));
        t.get("Script", name).condition(RECONCILED).is_some_and(|condition| condition["reason"] == "Contested")
    });
}

#[test]
fn large_numbers_of_good_parents_hide_no_failing_one_and_add_no_series() {
    let good = sized(50, 2000);
    let t = Test::shared();
    let host = t.run("script");
    let series = || host.metrics().lines().filter(|line| line.contains("state=\"")).count();
    wait_gauge(&host, "windlass_troubled_parents", &["controller=\"script\"", "failing"], 0.0);
    assert_eq!(series(), 10);
    t.apply_all((0..good).map(|index| script(&format!("good{index}"), json!([]))));
    t.create(failing("mended"));
    eventually_within(patience() * 8, "every parent to have had a pass", || {
        t.list("Script", "").iter().all(|parent| parent.condition("Ready").is_some())
    });
    wait_troubled(&host, &[("failing", 1)]);

    // Neither its retries nor a later failure start the time anew.
    eventually("the time to grow", || host.metric(LONGEST, &["failing"]) > 3.0);
    t.create(failing("deleted").with(json!({"spec": {"fail": "trap"}})));
    wait_troubled(&host, &[("failing", 2)]);
    assert!(host.metric(LONGEST, &["failing"]) > 3.0);
    assert_eq!(series(), 10);
    host.restart();
    wait_troubled(&host, &[("failing", 2)]);

    t.patch("Script", "mended", json!({"spec": {"fail": null}}));
    wait_troubled(&host, &[("failing", 1)]);
    t.delete("Script", "deleted");
    wait_troubled(&host, &[]);
    assert_eq!(host.metric(LONGEST, &[]), 0.0);
}

#[test]
fn a_failing_parent_no_longer_counts_once_it_is_paused_or_out_of_scope_or_its_plugin_stops() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    t.apply_all(["paused", "left"].map(failing));
    t.create(failing("stays").with(json!({"metadata": {"labels": {"tier": "web"}}})));
    wait_troubled(&op.host, &[("failing", 3)]);
    pause(&t, "paused", json!("true"));
    wait_troubled(&op.host, &[("failing", 2)]);
    op.edit("script", json!({"selector": {"matchLabels": {"tier": "web"}}}));
    wait_troubled(&op.host, &[("failing", 1)]);
    op.edit("script", json!({"suspend": true}));
    wait_gauge(&op.host, "windlass_troubled_parents", &[], None);
}

#[test]
fn a_parent_is_contested_while_its_child_is_anothers_or_is_fought_over() {
    let t = Test::shared();
    let host = t.run("script");
    t.create(config_map("taken", json!({"k": "theirs"})));
    t.create(with_child("taken"));
    wait_troubled(&host, &[("contested", 1)]);
    t.delete("ConfigMap", "taken");
    wait_troubled(&host, &[]);

    fight_over(&t, "taken");
    wait_troubled(&host, &[("contested", 1)]);
    wait_troubled(&host, &[]);
    t.wait_field("ConfigMap", "taken", "/data/k", "ours");
}

#[test]
fn a_contested_parent_that_is_paused_comes_to_rest() {
    let t = Test::shared();
    let host = t.run("script");
    t.create(with_child("web"));
    fight_over(&t, "web");
    pause(&t, "web", json!("true"));
    // While a pass runs, no timer is set and the time is infinite.
    eventually("no pass to be due", || (60.0..f64::INFINITY).contains(&host.metric("windlass_next_pass_seconds", &[])));
    wait_troubled(&host, &[]);
}

#[test]
fn a_deleted_parent_counts_while_the_plugins_finalizer_holds_it() {
    let t = Test::shared();
    let host = t.host().plugin("script").args(&["--kube-api-timeout", "8s"]).start();
    let anothers = json!({"metadata": {"finalizers": ["example.com/other"]}});
    let unreferenced = |name| script(name, [child(config_map(name, json!({}))).with(json!({"ownerReference": false}))]);
    t.apply_all([unreferenced("waiting").with(anothers.clone()), unreferenced("paused")]);
    for name in ["waiting", "paused"] {
        t.wait_condition("Script", name, "Ready", "True");
    }
    t.patch("ConfigMap", "waiting", anothers);
    pause(&t, "paused", json!("true"));
    t.delete("Script", "waiting");
    t.delete("Script", "paused");
    wait_troubled(&host, &[("deleting", 2)]);

    pause(&t, "paused", Value::Null);
    t.wait_gone("Script", "paused");
    wait_troubled(&host, &[("deleting", 1)]);
    t.patch("ConfigMap", "waiting", json!({"metadata": {"finalizers": null}}));
    wait_troubled(&host, &[]);
    assert_eq!(t.get("Script", "waiting").finalizers(), ["example.com/other"]);
}

#[test]
fn a_parent_is_held_until_its_loss_is_approved() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    t.create(with_child("web"));
    t.wait_condition("Script", "web", "Ready", "True");
    for spec in [json!({"selector": {"matchLabels": {"tier": "web"}}}), json!({"settings": {"empty": true}})] {
        op.edit("script", spec);
        op.wait_running("script", &digest);
    }
    t.patch("Script", "web", json!({"metadata": {"labels": {"tier": "web"}}}));
    wait_troubled(&op.host, &[("held", 1)]);
    let held = op.wait_behind("script", &["WouldDelete"]);
    op.edit("script", json!({"rollout": {"approve": held["status"]["pendingRevision"]}}));
    wait_troubled(&op.host, &[]);
}

#[test]
fn a_parent_is_in_doubt_until_that_is_resolved_even_if_it_is_deleted() {
    let t = Test::shared();
    let service = Stub::start(|_| Answer::new(500, ""));
    let host = t.host().plugin("record").allow_http(&service.url()).start();
    let spec = json!({"url": service.url(), "value": "a", "recovery": "None"});
    t.create(
        json!({"apiVersion": "example.windlass.dev/v1", "kind": "Record", "metadata": {"name": "a"}, "spec": spec}),
    );
    wait_troubled(&host, &[("in_doubt", 1)]);
    t.delete("example.windlass.dev/v1/Record", "a");
    host.settle();
    wait_troubled(&host, &[("in_doubt", 1)]);

    let file = Plugin::built("record").file();
    t.windlass(&["resolve", "record/a", "-n", &t.namespace, "--forget", "--plugin", file.to_str().unwrap()]).succeeds();
    wait_troubled(&host, &[]);
}
