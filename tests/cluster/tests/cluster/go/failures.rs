//! A program that crashes, spins or does not start.

use super::*;

#[test]
fn a_panic_a_spin_and_a_hoard_restart_it_with_the_reason_and_others_do_not_notice() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    let digest = op.install(hooked());
    op.edit("gizmo", json!({"limits": {"memory": "160Mi", "cpuTime": "2s"}}));
    op.wait_running("gizmo", &digest);
    crate::monitoring::wait_gauge(&op.host, "windlass_program_restarts_total", &["gizmo", "Panic"], 0.0);
    for (fault, words) in
        [("panic", ["Panic", "panic: on purpose"]), ("spin", ["CpuLimit", "2s"]), ("grow", ["MemoryLimit", "160Mi"])]
    {
        eventually("its webhook to answer", || t.try_apply(&gizmo(fault, json!({"do": fault, "with": "on purpose"}))));
        op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "False", &words);
        t.create(script(fault, [child(config_map(fault, json!({})))]));
        t.wait_for("ConfigMap", fault);
        // Its webhooks answer between the failures, so the cause can be taken away.
        eventually("the object to be mended", || t.try_apply(&gizmo(fault, json!({"children": 2}))));
        t.wait_field(GIZMO, fault, "/status/children", 2);
    }
    op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "True", &["it was restarted"]);
    assert!(op.host.metric("windlass_program_restarts_total", &["gizmo", "CpuLimit"]) >= 1.0);
    assert_eq!(op.plugin("script").condition("Ready").unwrap()["reason"], "Running");
}

#[test]
fn its_own_probes_decide_whether_it_is_ready_and_alive() {
    let t = Test::shared();
    let op = t.operator();
    op.install(plain());
    result_of(&t, "unready", "");
    op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "False", &["NotReady", "mood: as asked"]);
    result_of(&t, "dead", "");
    op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "True", &["liveness check", "pulse: as asked"]);
}

#[test]
fn a_revision_that_cannot_start_says_why_and_leaves_the_last_one_running() {
    let t = Test::shared();
    let op = t.operator();
    op.install(plain());
    op.edit("gizmo", json!({"settings": {"args": ["--mots=1"]}}));
    op.wait_behind("gizmo", &["Exited", "flag provided but not defined: -mots"]);
    op.edit("gizmo", json!({"settings": {"args": null, "env": {"A": {"secret": "absent", "key": "a"}}}}));
    op.wait_behind("gizmo", &["SettingsUnavailable", "Secret gizmo-system/absent", "forbidden"]);
    op.edit("gizmo", json!({"settings": null, "selector": {"matchLabels": {"a": "b"}}}));
    op.wait_behind("gizmo", &["InvalidSpec", "spec.selector"]);
    assert_eq!(served(&t, "a", json!({"children": 1}))["children"], 1);
}
