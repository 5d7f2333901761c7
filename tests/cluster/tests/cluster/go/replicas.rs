//! Every replica answers webhooks, and only the leader writes.

use super::*;

#[test]
fn a_standby_admits_and_writes_nothing_until_it_leads() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    let settings = settings_file(json!({"args": ["--announce"], "env": {"POD_NAMESPACE": t.namespace}}));
    op.install_with(hooked(), &["--settings", &settings]);
    t.wait_for("ConfigMap", "announced");
    served(&t, "a", json!({}));

    op.host.kill();
    t.delete("ConfigMap", "announced");
    let hold_lease = |seconds: u32| {
        op.patch("Lease", "windlass", json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": seconds}}))
    };
    hold_lease(3600);
    let standby = op.another_host().args(&["--leader-elect"]).start();
    standby.wait_log(&["the replica's task has started"]);
    wait_refusal(&t, &gizmo("b", json!({"do": "hook-writes"})), "only the leader writes");
    assert_eq!(t.create(gizmo("b", json!({})))["spec"]["children"], 1);
    assert_eq!(standby.logged(&["the leader's task"]).len(), 0);
    assert_eq!(["announced", "from-hook", "b-0"].map(|name| t.exists("ConfigMap", name)), [false; 3]);

    hold_lease(1);
    t.wait_field(GIZMO, "b", "/status/children", 1);
    assert!(t.exists("ConfigMap", "announced"), "what its `main` had only pretended to write is written now");
}

#[test]
fn two_installations_never_serve_the_same_objects_and_a_suspended_one_stops() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install(plain());
    op.apply_all(op.manifests(plain(), &op.registry.image("gizmo:latest"), &["--name", "second"]));
    op.wait_behind("second", &["Overlap"]);
    served(&t, "a", json!({"children": 2}));
    let children = || ["a-0", "a-1"].map(|name| t.get("ConfigMap", name));
    let before = children();

    op.edit("gizmo", json!({"suspend": true}));
    op.host.wait_log(&["the leader's task has stopped"]);
    op.wait_running("second", &digest);
    result_of(&t, "env", "A");
    assert_eq!(children(), before);
}
