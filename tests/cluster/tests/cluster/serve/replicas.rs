//! A replica is ready, and a plugin is shown as running, only if that is so.

use super::*;

#[test]
fn a_standby_is_ready_only_if_it_can_run_every_plugin_that_the_leader_runs() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    op.install("script");
    op.registry.stop();
    let standby = op.another_host().args(&["--leader-elect"]).spawn();
    standby.wait_log(&["plugin not warm"]);
    assert_ne!(standby.probe("/readyz"), Some(200));

    // Once the leader cannot pull it either, nothing is gained by keeping the standby out.
    std::fs::remove_dir_all(op.cache.join("artifacts")).unwrap();
    op.host.restart();
    op.wait_condition(CONTROLLER_PLUGIN, "script", "Ready", "False");
    standby.wait_ready();
    op.host.wait_ready();
}

#[test]
fn status_says_when_no_host_runs() {
    for options in [&["--leader-elect"][..], &[]] {
        let t = Test::shared();
        let op = t.operator_with(|host| host.args(options));
        op.install("script");
        let status = || {
            let arguments = ["status", "--operator-namespace", &op.namespace, "-o", "yaml"];
            t.windlass(&arguments).documents().remove(0)["plugins"][0].clone()
        };
        eventually_eq("no problem", || status()["problems"].clone(), json!([]));
        assert_eq!(status()["ready"], "True");

        op.host.stop();
        assert_mentions(&status()["problems"], &["no host", &op.namespace]);
        assert_eq!(status()["ready"], "Unknown");
    }
}
