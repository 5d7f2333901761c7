//! The host is killed after each write of a replacement, and of a create whose parent is then deleted in each way.

use super::*;

/// Whether the host died before it was `done`.
fn crashes_after(write: usize, proxy: &Proxy, host: &Host, change: impl Fn(), done: impl Fn() -> bool) -> bool {
    let crash = proxy.after_write(write, host.killer());
    let before = host.writes().len();
    change();
    eventually("the crash or the end", || crash.hits() > 0 || done());
    // The last write shows before the crash that follows it.
    let crashed = crash.hits() > 0 || host.writes().len() >= before + write;
    if crashed {
        crash.wait_hit();
        _ = host.wait_exit();
    }
    crash.release();
    proxy.calm();
    crashed
}

#[test]
fn initial_values_survive_a_crash_at_any_write_of_a_replacement() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(narrowed("script", &[], &["Secret", "StatefulSet"], &[])).through(&proxy).start();
    let plan = |round: usize| {
        let login = secret("login", json!({"password": format!("drawn-{round}")}))
            .with(json!({"type": format!("example.com/v{round}")}));
        let set = stateful_set("set", "main", &format!("v{round}")).with(json!({"spec": {"replicas": 1}}));
        let replacing = |object, path: &str| child(object).with(json!({"replace": true, "initial": [path]}));
        script("p", [replacing(login, "/data/password"), replacing(set, "/spec/replicas")])
    };
    let finished = || {
        let parent = t.get("Script", "p");
        let ready = parent.condition("Ready").cloned().unwrap_or_default();
        ready["status"] == "True" && ready["observedGeneration"] == parent["metadata"]["generation"]
    };
    t.state(plan(0));
    t.patch("StatefulSet", "set/scale", json!({"spec": {"replicas": 5}}));
    host.settle();

    for write in 1.. {
        let crashed = crashes_after(write, &proxy, &host, || _ = t.apply(plan(write)), finished);
        assert!(!t.get("Script", "p")["metadata"].to_string().contains("ZHJhd24"), "a Secret's value is on the parent");
        if crashed {
            host.restart();
        }
        eventually("the replacement to finish", finished);
        host.settle();
        let (login, set) = (t.get("Secret", "login"), t.get("StatefulSet", "set"));
        assert_eq!(
            (login.secret("password").as_str(), login.text("/type")),
            ("drawn-0", &*format!("example.com/v{write}"))
        );
        assert_eq!((&set["spec"]["replicas"], set.text("/spec/serviceName")), (&json!(5), &*format!("v{write}")));
        assert_eq!(t.names("Secret", ""), ["login"], "after write {write}");
        assert_eq!(t.get("Script", "p")["metadata"].get("annotations"), None, "after write {write}");
        if !crashed {
            return assert!(write > 8, "a replacement of both takes more than {write} writes");
        }
    }
}

#[test]
fn a_deletion_after_a_crash_at_any_write_keeps_the_children_exactly_if_it_orphans_them() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).args(&["--kube-api-timeout", "8s"]).start();
    let mut orphans = Vec::new();
    // The finalizer, two children and the status.
    for write in 1..=4 {
        for policy in ["Orphan", "Background"] {
            let name = format!("{}{write}", policy.to_lowercase());
            let first = unowned(config_map(&format!("{name}-a"), json!({})));
            let second = unowned(config_map(&format!("{name}-b"), json!({}))).with(json!({"after": [first["key"]]}));
            let own = name.clone();
            let writes = on("write", "*").matching(move |request| request.name.starts_with(&own));
            proxy.add(writes.skip(write - 1).once(), Fault::after(host.killer()));
            t.create(script(&name, [first, second]));
            _ = host.wait_exit();
            if policy == "Orphan" {
                orphans.extend(t.maps().into_iter().filter(|map| map.starts_with(&name)));
            }
            t.delete_with("Script", &name, policy);
            t.wait_until("Script", &name, |parent| parent.finalizers() == [SCRIPT_FINALIZER]);
            proxy.calm();
            host.restart();
        }
    }
    eventually_eq("the parents to go", || t.names("Script", ""), [""; 0]);
    assert_eq!((orphans.len(), t.maps()), (5, orphans));
}
