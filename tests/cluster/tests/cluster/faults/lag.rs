//! Caches that are behind or have not loaded, and requests that arrive late.

use super::*;

fn behind_proxy(t: &Test, plugin: Plugin) -> (Host, Proxy) {
    let proxy = t.proxy();
    (t.host().plugin(plugin).through(&proxy).start(), proxy)
}

#[test]
fn a_stale_list_with_an_old_parents_deletion_costs_the_new_one_no_child() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_script());
    let plan = [plain("a"), unowned(config_map("b", json!({})))];
    t.plan("p", &plan, "a=created b=created");
    let held = proxy.add(on("delete", "configmaps"), Fault::Hold);
    t.delete("Script", "p");
    let stale = t.request("GET", &t.path("Script", ""), None).unwrap();
    assert!(stale["items"][0].is_terminating());
    held.release();
    [("Script", "p"), ("ConfigMap", "a")].into_iter().for_each(|(kind, name)| t.wait_gone(kind, name));
    t.plan("p", &plan, "a=created b=created");
    let children = t.list("ConfigMap", MARKED);

    host.stop();
    host.take_writes();
    let calls = host.calls().len();
    proxy.add(on("list", "scripts").once(), Fault::Replay(Answer::json(200, stale)));
    proxy.add(on("watch", "scripts"), Fault::HoldEvents);
    host.restart();
    wait_call(&host, calls, "get scripts p");
    assert_eq!(host.settle(), []);
    proxy.calm();
    host.assert_quiet(secs(1));
    assert_eq!(t.list("ConfigMap", MARKED), children);
    assert_eq!(deletes(&host.writes()), ["b"]);
    assert_every_delete_names_a_uid(&host.writes());
}

#[test]
fn a_stranger_that_takes_a_childs_name_unseen_is_neither_changed_nor_deleted() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_script());
    t.plan("changing", &[plain("a")], "a=created");
    t.plan("pruning", &[plain("b")], "b=created");
    t.plan("leaving", &[unowned(config_map("c", json!({})))], "c=created");
    proxy.add(on("watch", "configmaps"), Fault::HoldEvents);
    let strangers = ["a", "b", "c"].map(|name| {
        t.delete("ConfigMap", name);
        t.create(config_map(name, json!({"k": "theirs"})))
    });

    t.plan("changing", &[child(config_map("a", json!({"k": "new"})))], "a=conflict");
    t.state(script("pruning", json!([])));
    t.delete("Script", "leaving");
    t.wait_gone("Script", "leaving");
    assert_eq!(["a", "b", "c"].map(|name| t.get("ConfigMap", name)), strangers);
    assert_eq!(deletes(&host.writes()), ["b", "c"], "the cache was behind, so only the precondition saved them");
    assert_every_delete_names_a_uid(&host.writes());
}

#[test]
fn children_are_written_once_however_far_their_watch_lags() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, narrowed("probe", &[], &["ConfigMap", "Secret"], &[]));
    let lag = proxy.add(on("watch", "configmaps secrets"), Fault::HoldEvents);
    let names: Vec<_> = (0..20).map(|index| format!("p{index}")).collect();
    for (index, name) in names.iter().enumerate() {
        let once = if index % 2 == 0 { json!({"mode": "create"}) } else { json!({"initial": ["/data/value"]}) };
        let password = once.with(json!({"kind": "Secret"}));
        t.create(probe(name, json!({"generated": {"count": 7}, "random": password, "noBody": true})));
    }
    for name in &names {
        t.wait_condition("Probe", name, "Ready", "True");
        t.patch("Probe", name, json!({"spec": {"next": "when-changed"}}));
    }
    names.iter().for_each(|name| _ = t.wait_condition("Probe", name, "Ready", "True"));
    lag.wait_hit();
    lag.release();

    let writes = host.settle();
    assert_eq!([writes_to(&writes, "configmaps").len(), writes_to(&writes, "secrets").len()], [140, 20]);
    assert_eq!([t.names("ConfigMap", MARKED).len(), t.names("Secret", MARKED).len()], [140, 20]);
}

#[test]
fn a_late_finalizer_write_does_not_bring_a_deleted_parent_back() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_script());
    let held = proxy.add(on("patch", "scripts"), Fault::Hold);
    t.create(script("p", [unowned(config_map("a", json!({})))]));
    held.wait_hit();
    t.delete("Script", "p");
    held.release();
    wait_call(&host, 0, "patch scripts p");
    assert_eq!(Vec::from_iter(host.settle().iter().map(|write| write.code)), [404]);
    assert!(!t.exists("Script", "p") && t.maps().is_empty());
}

#[test]
fn a_late_status_write_does_not_reach_a_parent_of_the_same_name() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_probe());
    let held = proxy.add(on("write", "probes/status").once(), Fault::Hold);
    let old = json!({"type": "Old", "status": "True", "reason": "Old"});
    t.create(probe("p", json!({"conditions": [old], "body": {"count": 1}})));
    held.wait_hit();
    t.delete("Probe", "p");
    t.create(probe("p", json!({"noBody": true})));
    held.release();
    t.wait_condition("Probe", "p", "Ready", "True");
    host.settle();
    let replacement = t.get("Probe", "p");
    assert_eq!((replacement.condition("Old"), replacement["status"].get("count")), (None, None));
}

#[test]
fn a_child_is_not_made_again_for_a_parent_that_only_the_cache_still_has() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_script());
    t.plan("p", &[plain("a")], "a=created");
    host.settle();
    let calls = host.calls().len();
    proxy.add(on("watch", "scripts"), Fault::HoldEvents);
    t.delete("Script", "p");
    t.wait_gone("ConfigMap", "a");
    wait_call(&host, calls, "get scripts p");
    host.assert_quiet(secs(2));
}

#[test]
fn a_cache_that_has_not_loaded_is_not_taken_for_an_empty_one() {
    let t = Test::shared();
    let proxy = t.proxy();
    let reader = narrowed("probe", &["Secret"], &["ConfigMap"], &[]);
    let host = t.host().plugin(reader).plugin(map_script()).through(&proxy).start();
    t.apply_all(["a", "b"].map(|name| secret(name, json!({"k": "v"}))));
    t.create(probe("p", json!({"reads": [{"kind": "Secret", "childPrefix": "copy"}]})));
    eventually_eq("the copies", || t.maps(), ["copy-a", "copy-b"]);

    for (index, fault) in [Fault::Hold, Fault::Status(403)].into_iter().enumerate() {
        host.stop();
        let forbidden = matches!(fault, Fault::Status(_));
        let rule = proxy.add(on("list watch", "secrets"), fault);
        host.respawn();
        rule.wait_hit();
        t.touch("Probe", "p");
        t.state(script(&format!("other-plugin-{index}"), json!([])));
        if forbidden {
            t.wait_condition_saying("Probe", "p", "Ready", "False", &["Forbidden", "cannot list", "Secret"]);
        }
        consistently(secs(2), "the copies stay", || t.maps() == ["copy-a", "copy-b"]);
        rule.release();
        host.wait_ready();
        t.wait_condition("Probe", "p", "Ready", "True");
    }
    assert!(deletes(&host.settle()).is_empty());
}

#[test]
fn a_parent_is_not_released_while_its_children_cannot_be_listed() {
    let t = Test::shared();
    let (host, proxy) = behind_proxy(&t, map_script());
    t.plan("p", &[unowned(config_map("a", json!({})))], "a=created");
    host.stop();
    t.delete("Script", "p");
    for fault in [Fault::Hold, Fault::Status(403)] {
        host.kill();
        proxy.calm();
        let rule = proxy.add(on("list watch", "configmaps"), fault);
        host.respawn();
        rule.wait_hit();
        consistently(secs(2), "the parent stays", || t.exists("Script", "p"));
    }
    t.wait_event("p", &["CleanupFailed", "cannot list", "ConfigMap"]);
    proxy.calm();
    t.wait_gone("Script", "p");
    assert_eq!(t.maps(), [""; 0]);
}

#[test]
fn a_child_whose_creation_was_never_heard_of_is_still_cleaned_up() {
    let t = Test::shared();
    let (_host, proxy) = behind_proxy(&t, map_script());
    proxy.add(on("watch", "configmaps"), Fault::HoldEvents);
    let api = t.within(&t.namespace);
    let lost = proxy.add(on("write", "configmaps").once(), Fault::LoseReply);
    proxy.add(on("write", "scripts/status").once(), Fault::before(move || api.delete("Script", "p")));
    t.create(script("p", [unowned(config_map("a", json!({})))]));
    lost.wait_hit();
    t.wait_gone("Script", "p");
    assert_eq!(t.maps(), [""; 0]);
}
