//! A plugin that goes wrong for one parent harms nothing and holds up no other.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn a_plugin_that_traps_spins_sleeps_or_grows_is_stopped_and_deletes_nothing() {
    let t = Test::shared();
    // One limit at a time, since on a busy machine a spinner can run out of time before it runs out of CPU.
    for (fail, (limit, value), words) in [
        ("trap", ("cpuTime", "5s"), "the spec asks for a trap"),
        ("grow", ("memory", "16Mi"), "memory limit of 16Mi"),
        ("spin", ("cpuTime", "200ms"), "CPU limit of 200ms"),
        ("sleep", ("timeout", "3s"), "time limit of 3s"),
    ] {
        let host = t.host().plugin("script").limit(limit, value).start();
        t.plan(fail, &[plain(fail)], &format!("{fail}=created"));
        t.apply(script(fail, json!([])).with(json!({"spec": {"fail": fail}})));
        t.wait_condition_saying("Script", fail, SCRIPT_RECONCILED, "False", &[words]);
        t.wait_event(fail, &["Warning", words]);
        assert_eq!(t.plan(fail, &[plain(fail)], &format!("{fail}=unchanged")).condition(SCRIPT_RECONCILED), None);
        assert!(deletes(&host.writes()).is_empty());
    }
}

#[test]
fn passes_that_never_end_hold_up_no_other_parent_plugin_or_probe() {
    let t = Test::shared();
    let host = t.host().plugin("script").plugin("probe").limit("cpuTime", "10m").limit("timeout", "10m");
    let host = host.env("TOKIO_WORKER_THREADS", "1").start();
    let stuck = [("a", "spin"), ("b", "spin"), ("c", "sleep")];
    for (name, fail) in stuck {
        t.create(script(name, json!([])).with(json!({"spec": {"fail": fail}})));
    }
    t.plan("healthy", &[plain("x")], "x=created");
    assert_eq!(states(&t.state(probe("other", json!({"children": [plain("y")]})))), "y=created");
    assert_eq!(host.probe("/healthz"), Some(200));
    assert!(
        stuck.iter().all(|(name, _)| t.get("Script", name).get("status").is_none()),
        "they are still in their passes"
    );
}

#[test]
fn an_error_reaches_the_plugins_status_and_a_trap_in_status_is_the_hosts_to_report() {
    let t = Test::shared();
    let _host = t.run("probe");
    t.create(probe("error", json!({"fail": "error"})));
    t.wait_condition_saying("Probe", "error", "Ready", "False", &["the spec asks for an error"]);

    t.create(probe("late", json!({"children": [plain("a")], "failStatus": "trap"})));
    t.wait_condition_saying("Probe", "late", PROBE_RECONCILED, "False", &["the spec asks for a trap"]);
    assert_eq!(t.maps(), ["a"]);
}

#[test]
fn a_parent_that_cannot_be_decoded_gets_the_reason_and_the_others_carry_on() {
    let t = Test::shared();
    let _host = t.run("probe");
    t.state(probe("odd", json!({"children": [plain("a")]})));
    // The schema admits this number, and the plugin's type does not.
    t.apply(probe("odd", json!({"generated": {"count": 1_u64 << 40}})));
    t.wait_condition_saying("Probe", "odd", PROBE_RECONCILED, "False", &["InvalidParent", "1099511627776"]);
    t.wait_event("odd", &["Warning", "InvalidParent"]);

    t.state(probe("fine", json!({"children": [plain("b")]})));
    assert_eq!(t.maps(), ["a", "b"]);
}
