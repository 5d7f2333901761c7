//! Answers that come from a gateway in front of the API server, and what the host asks of the server's own.

use super::*;

/// None of them says anything about an object or a kind.
fn stray_answers() -> Vec<Answer> {
    let status = json!({"apiVersion": "v1", "kind": "Status", "metadata": {}});
    let about_another = json!({"code": 404, "reason": "NotFound", "details": {"name": "other", "kind": "clusters"}});
    vec![
        Answer::new(404, "404 page not found\n"),
        Answer::json(404, status.with(json!({"code": 404, "reason": "NotFound", "details": {}}))),
        Answer::json(404, status.with(about_another)),
        Answer::new(409, "<html>Conflict</html>"),
        Answer::new(410, "Gone"),
        Answer::json(200, status.with(json!({"status": "Success"}))),
        Answer::new(200, "<html>Sign in</html>"),
    ]
}

#[test]
fn a_stray_answer_to_a_delete_or_to_the_read_after_it_releases_no_parent() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin(map_script()).through(&proxy).start();
    let mut cases = Vec::new();
    for (index, answer) in stray_answers().into_iter().enumerate() {
        let name = format!("p{index}");
        t.plan(&name, &[unowned(config_map(&name, json!({})))], &format!("{name}=created"));
        let stray = proxy.add(on("delete get", "configmaps").named(&name).times(2), Fault::Replay(answer));
        t.delete("Script", &name);
        cases.push((name, stray));
    }
    for (name, stray) in cases {
        t.wait_gone("Script", &name);
        assert!(!t.exists("ConfigMap", &name), "{name} has outlived its parent");
        assert_eq!(stray.hits(), 2, "{name}");
    }
}

#[test]
fn a_stray_answer_to_a_list_or_a_watch_empties_no_cache_and_loses_no_event() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).start();
    for verb in ["list", "watch"] {
        for (index, answer) in stray_answers().into_iter().enumerate() {
            // One child that is edited again and again would have its repairs slowed down.
            let name = format!("{verb}-{index}");
            t.plan(&name, &[plain(&name)], &format!("{name}=created"));
            let stray = proxy.add(on(verb, "configmaps").once(), Fault::Replay(answer));
            eventually("an open watch", || proxy.interrupt(on("watch", "configmaps"), Interruption::Expire) > 0);
            stray.wait_hit();
            // Only an event of the watch, or a true list, can tell the host of this.
            t.patch("ConfigMap", &name, json!({"data": {"k": "edited"}}));
            t.wait_field("ConfigMap", &name, "/data/k", "v");
        }
    }
    assert_eq!(host.logged(&["not installed"]), [""; 0]);
    assert_eq!(host.logged(&["pass failed"]), [""; 0]);
    let writes = writes_to(&host.settle(), "configmaps");
    assert!(writes.iter().all(|write| write.succeeded()), "{writes:#?}");
}

#[test]
fn a_kind_counts_as_installed_while_discovery_is_lost_too() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(narrowed("script", &[], &["Deployment"], &[])).through(&proxy).start();
    t.plan("p", &[unowned(deployment("a", "app:1"))], "a=created");
    let lost = on("*", "*").matching(|request| request.resource == "deployments" || request.resource.is_empty());
    proxy.add(lost, Fault::Replay(Answer::new(404, "404 page not found\n")));
    t.delete("Script", "p");
    host.wait_log(&["pass failed", "404", "proxy"]);
    assert_eq!(t.get("Script", "p").finalizers(), [SCRIPT_FINALIZER]);
    proxy.calm();
    t.wait_gone("Script", "p");
    assert!(!t.exists("Deployment", "a"));
}

#[test]
fn every_write_tells_the_server_when_to_give_up() {
    let t = Test::shared();
    let host = t.host().plugin(map_script()).args(&["--kube-api-timeout", "25s"]).start();
    t.plan("p", &[plain("a"), plain("b").with(json!({"mode": "create"}))], "a=created b=created");
    t.plan("p", &[], "a=deleted b=deleted");
    let writes = host.writes();
    for verb in ["create", "patch", "delete"] {
        assert!(writes.iter().any(|write| write.verb == verb), "no {verb} among {writes:#?}");
    }
    assert!(writes.iter().all(|write| write.uri.contains("timeout=25000ms")), "{writes:#?}");
}

#[test]
fn a_misspelt_field_fails_a_child_in_mode_create() {
    let t = Test::shared();
    let _host = t.run(map_script());
    let misspelt = plain("a").with(json!({"mode": "create", "object": {"imutable": true}}));
    t.plan("p", &[misspelt], "a=invalid");
    t.wait_condition_saying("Script", "p", "Ready", "False", &["unknown field", "imutable"]);
    assert!(!t.exists("ConfigMap", "a"));
}
