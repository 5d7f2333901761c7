//! A control plane whose etcd goes back to a backup while the host keeps running.

use std::fs;

use super::*;

fn holding(name: &str, value: &str) -> Value {
    child(config_map(name, json!({"k": value})))
}

#[test]
fn after_etcd_is_restored_the_host_starts_afresh() {
    let t = Test::private_with(Plugin::built("script").manifest().items("/crds"));
    let plane = t.plane();
    let data = plane.kubeconfig().with_file_name("etcd");
    let backup = data.with_file_name("backup");
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).start();
    t.plan("p", &[holding("a", "old")], "a=created");

    plane.stop(Component::Etcd);
    run(command("cp").arg("-a").arg(&data).arg(&backup)).succeeds();
    plane.resume(Component::Etcd).unwrap();
    eventually("etcd to answer", || t.try_apply(&secret("traffic", json!({}))));
    // The revision must not catch up by itself.
    for index in 0..100 {
        t.apply(secret("traffic", json!({"k": index.to_string()})));
    }
    t.apply(script("p", [holding("a", "new"), holding("b", "new")]));
    t.wait_field("ConfigMap", "b", "/data/k", "new");
    t.wait_field("ConfigMap", "a", "/data/k", "new");
    assert_eq!(host.logged(&["older revision"]), [""; 0]);

    // As a load balancer does, the proxy hides the errors of a starting server, each of which causes a list.
    proxy.add(on("*", "*"), Fault::Drop);
    plane.stop(Component::ApiServer);
    plane.stop(Component::Etcd);
    fs::remove_dir_all(&data).unwrap();
    fs::rename(&backup, &data).unwrap();
    plane.resume(Component::Etcd).unwrap();
    plane.resume(Component::ApiServer).unwrap();
    assert_eq!(t.maps(), ["a"]);
    proxy.calm();

    t.create(script("fresh", [plain("fresh")]));
    t.apply(script("p", [holding("a", "again"), holding("b", "new")]));
    t.wait_for("ConfigMap", "fresh");
    t.wait_field("ConfigMap", "a", "/data/k", "again");
    t.wait_field("ConfigMap", "b", "/data/k", "new");
    host.wait_log(&["older revision"]);
    t.delete("ConfigMap", "a");
    t.wait_field("ConfigMap", "a", "/data/k", "again");
}
