//! Other tests prove things by what the audit log lacks and the proxy does, so both must be seen to work.

use std::{
    io::{BufRead, BufReader},
    sync::mpsc,
    thread,
};

use reqwest::blocking::{Client, RequestBuilder};
use windlass_cluster_tests::*;

fn through(proxy: &Proxy, user: &User, method: &str, path: &str) -> RequestBuilder {
    let client = Client::builder().no_proxy().timeout(patience()).build().unwrap();
    client.request(method.parse().unwrap(), proxy.url() + path).bearer_auth(&user.token)
}

#[test]
fn the_audit_log_has_each_users_writes_at_once() {
    let t = Test::shared();
    let (user, guest) = (t.administrator(), t.guest());
    let api = t.as_user(&user);
    api.create(config_map("a", json!({})));
    api.get("ConfigMap", "a");
    api.delete_with("ConfigMap", "a", "Orphan");
    let writes = t.writes_by(&user.name);
    assert_eq!(summaries(&writes), ["create configmaps a", "delete configmaps a"]);
    assert_eq!(writes[1].body["propagationPolicy"], "Orphan");

    assert_eq!(t.as_user(&guest).try_create(&config_map("b", json!({}))).unwrap_err().code, 403);
    t.grant(&guest.name, &[rule("core", "configmaps", "create get")]);
    api.kubectl(&["create", "configmap", "b", "--as", &guest.name]).succeeds();
    assert_eq!(t.writes_by(&user.name)[2].impersonated, guest.name);
    assert_eq!(t.writes_by(&guest.name).iter().map(|write| write.code).collect::<Vec<_>>(), [403]);

    let robot = t.service_account("robot");
    assert_mentions(t.as_user(&robot).try_create(&secret("c", json!({}))).unwrap_err(), &["403", &robot.name]);
}

#[test]
fn an_idle_host_is_not_waited_for_and_one_with_work_ahead_is() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin("probe").through(&proxy).start();
    let passes = || host.metric("controller_runtime_reconcile_total", &[]);
    let probe = json!({"apiVersion": "test.windlass.dev/v1", "kind": "Probe", "metadata": {"name": "p"}, "spec": {}});
    t.create(probe);
    assert!(host.wait_idle(patience()));
    assert!(t.get("Probe", "p").condition("Ready").is_some());

    let before = passes();
    t.touch("Probe", "p");
    assert!(host.wait_idle(patience()));
    assert!(passes() > before, "a change on its way through the watch was not waited for");

    // A failed write leaves the queue empty until its retry.
    proxy.add(on("write", "probes/status").once(), Fault::Status(403));
    let edited = t.patch("Probe", "p", json!({"spec": {"body": {"count": 7}}}));
    assert!(host.wait_idle(patience()));
    assert_eq!(t.get("Probe", "p")["status"]["observedGeneration"], edited["metadata"]["generation"]);

    host.restart();
    host.take_writes();
    host.assert_quiet(secs(0));
    assert!(passes() > 0.0, "quiet was asserted before the first pass");
}

#[test]
fn the_proxy_spoils_requests_as_told() {
    let t = Test::shared();
    let (proxy, user) = (t.proxy(), t.administrator());
    let create = |name: &str| {
        let request = through(&proxy, &user, "POST", &t.path("ConfigMap", "")).json(&config_map(name, json!({})));
        request.send().ok().map(|response| response.status().as_u16())
    };
    for (name, fault, code, created) in [
        ("refused", Fault::Status(429), Some(429), false),
        ("dropped", Fault::Drop, None, false),
        ("lost", Fault::LoseReply, None, true),
        ("recorded", Fault::Record, Some(201), true),
    ] {
        proxy.add(on("write", "configmaps").named(name).once(), fault);
        assert_eq!((create(name), t.exists("ConfigMap", name)), (code, created), "{name}");
    }

    let held = proxy.add(on("create", "*").once(), Fault::Hold);
    thread::scope(|scope| {
        let sender = scope.spawn(|| create("held"));
        held.wait_hit();
        assert!(!t.exists("ConfigMap", "held"));
        held.release();
        assert_eq!(sender.join().unwrap(), Some(201));
    });

    let (api, (seen, at_callback)) = (t.within(&t.namespace), mpsc::channel());
    let second = proxy.after_write(2, move || seen.send(api.exists("ConfigMap", "w2")).unwrap());
    for (name, hits) in [("w1", 0), ("w2", 1), ("w3", 1)] {
        assert_eq!((create(name), second.hits()), (Some(201), hits));
    }
    assert_eq!(at_callback.try_iter().collect::<Vec<_>>(), [true]);
}

#[test]
fn the_proxy_holds_and_ends_watches() {
    let t = Test::shared();
    let (proxy, user) = (t.proxy(), t.administrator());
    let watch = through(&proxy, &user, "GET", &format!("{}?watch=true&resourceVersion=0", t.path("Secret", "")))
        .send()
        .unwrap();
    let (sender, events) = mpsc::channel();
    thread::spawn(move || BufReader::new(watch).lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));

    let held = proxy.add(on("watch", "secrets"), Fault::HoldEvents);
    t.create(secret("late", json!({})));
    held.wait_hit();
    assert!(events.recv_timeout(secs(1)).is_err());
    held.release();
    assert_mentions(events.recv_timeout(patience()).unwrap(), &["ADDED", "late"]);

    assert_eq!(proxy.interrupt(on("watch", "secrets"), Interruption::Expire), 1);
    assert_mentions(events.iter().collect::<String>(), &["ERROR", "410"]);
}
