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

#[test]
fn after_etcd_is_restored_the_revision_of_the_backup_runs() {
    use windlass_envtest::Component::{ApiServer, Etcd};
    let crds =
        [&read_yaml("crds/controllerplugins.yaml")[..], Plugin::built("script").manifest().items("/crds")].concat();
    let t = Test::private_with(&crds);
    let proxy = t.proxy();
    let op = t.operator_with(|host| host.through(&proxy));
    let digest = op.install("script");
    let plane = t.plane();
    let data = plane.kubeconfig().with_file_name("etcd");
    let backup = data.with_file_name("backup");
    plane.stop(Etcd);
    run(command("cp").arg("-a").arg(&data).arg(&backup)).succeeds();
    plane.resume(Etcd).unwrap();
    for index in 0..100 {
        eventually("etcd to answer", || t.try_apply(&secret("traffic", json!({"k": index.to_string()}))));
    }
    op.edit("script", json!({"settings": {"empty": true}}));
    op.wait_running("script", &digest);

    proxy.add(on("*", "*"), Fault::Drop);
    plane.stop(ApiServer);
    plane.stop(Etcd);
    std::fs::remove_dir_all(&data).unwrap();
    std::fs::rename(&backup, &data).unwrap();
    plane.resume(Etcd).unwrap();
    plane.resume(ApiServer).unwrap();
    proxy.calm();
    assert_served(&t, one_child("web", "1"));
}
