//! Whatever else happens around a create, there is one record.

use std::{sync::mpsc, thread};

use super::*;

#[test]
fn a_change_to_the_parent_during_the_create_loses_no_id() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let host = record_host(&t, &service).start();
    let audited = json!({"type": "Audited", "status": "True", "reason": "Seen", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    for (name, patch) in [
        ("label", json!({"metadata": {"labels": {"a": "b"}}})),
        ("spec", json!({"spec": {"value": "b"}})),
        ("status", json!({"status": {"conditions": [audited]}})),
        ("paused", json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}})),
    ] {
        let api = t.within(&t.namespace);
        let target = if name == "status" { "status/status" } else { name };
        service.during_create(move || _ = api.patch(RECORD, target, patch));
        t.create(service.parent(name));
        t.wait_until(RECORD, name, |parent| {
            parent["metadata"]["annotations"][JOURNAL].to_string().contains(r#"\"id\""#)
        });
        t.patch(RECORD, name, json!({"metadata": {"annotations": {"windlass.dev/paused": null}}}));
        wait_one_record(&t, &service, name);
    }

    let api = t.within(&t.namespace);
    service.during_create(move || api.delete(RECORD, "deleted"));
    t.create(service.parent("deleted"));
    wait_cleaned_up(&t, &service, "deleted");
    assert_eq!(service.created("deleted"), 1);

    host.settle();
    host.restart();
    host.assert_quiet(secs(2));
}

#[test]
fn refused_writes_mean_no_call_or_a_later_write_and_never_a_second_call() {
    let t = Test::shared();
    let (proxy, service) = (t.proxy(), Service::start(Recovery::None));
    let host = record_host(&t, &service).through(&proxy).start();
    let journal_with = |word: &'static str| {
        on("patch", "records")
            .matching(move |request| request.http.json()["metadata"]["annotations"][JOURNAL].to_string().contains(word))
    };

    let refused = proxy.add(on("patch", "records/status"), Fault::Status(403));
    t.create(service.parent("status"));
    eventually("several refusals", || refused.hits() >= 3);
    refused.release();
    wait_one_record(&t, &service, "status");

    let refused = proxy.add(journal_with("token"), Fault::Status(403));
    t.create(service.parent("intent"));
    t.wait_condition_saying(RECORD, "intent", "Ready", "False", &["cannot write the journal"]);
    assert_eq!(service.created("intent"), 0);
    refused.release();
    wait_one_record(&t, &service, "intent");

    let refused = proxy.add(journal_with(r#"\"id\""#), Fault::Status(500));
    t.create(service.parent("id"));
    t.wait_condition_saying(RECORD, "id", RECONCILED, "False", &["cannot write the journal"]);
    host.wait_log(&["its id is not stored", &service.ids("id")[0]]);
    refused.release();
    wait_one_record(&t, &service, "id");
}

#[test]
fn a_definite_refusal_leaves_no_doubt() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let closed = format!("http://127.0.0.1:{}", free_port().unwrap());
    let _host = record_host(&t, &service).allow_http(&closed).start();
    service.intercept(|_, _| Answer::new(422, ""));
    t.create(service.parent("refused"));
    eventually("several attempts", || service.count("POST") >= 3);
    service.intercept(|_, serve| serve());
    wait_one_record(&t, &service, "refused");

    t.create(service.parent("unreachable").with(json!({"spec": {"url": closed}})));
    t.wait_condition_saying(RECORD, "unreachable", "Ready", "False", &["nothing was sent"]);
    t.delete(RECORD, "unreachable");
    t.wait_gone(RECORD, "unreachable");
}

#[test]
fn a_create_that_is_answered_late_or_with_an_error_is_found_again() {
    let t = Test::shared();
    let (keyed, searched) = (Service::start(Recovery::IdempotencyKey), Service::start(Recovery::Search));
    let _host = record_host(&t, &keyed).allow_http(&searched.url()).limit("timeout", "3s").start();
    for (name, service) in [("keyed", &keyed), ("searched", &searched)] {
        let (release, released) = mpsc::channel::<()>();
        service.during_create(move || _ = released.recv());
        t.create(service.parent(name));
        wait_one_record(&t, service, name);
        drop(release);
    }
    searched.intercept(|request, serve| match (serve(), request.method.as_str()) {
        (_, "POST") => Answer::new(502, ""),
        (answer, _) => answer,
    });
    t.create(searched.parent("gateway"));
    wait_one_record(&t, &searched, "gateway");
}

#[test]
fn a_host_with_a_stale_cache_sends_no_create() {
    let t = Test::shared();
    let (proxy, service) = (t.proxy(), Service::start(Recovery::None));
    let late = record_host(&t, &service).through(&proxy).start();
    let held = proxy.add(on("patch", "records").skip(1), Fault::Hold);
    t.create(service.parent("a"));
    held.wait_hit();
    proxy.add(on("watch", "records"), Fault::HoldEvents);

    let other = record_host(&t, &service).start();
    wait_one_record(&t, &service, "a");
    other.stop();
    let reads = service.count("GET");
    held.release();
    eventually("the late host to read the record", || service.count("GET") > reads);
    assert!(late.writes().iter().any(|call| call.code == 409));
    assert_eq!(service.count("POST"), 1);
}

#[test]
fn a_restored_parent_keeps_its_record_and_a_copy_gets_its_own() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let host = record_host(&t, &service).start();
    t.create(service.parent("a"));
    let id = wait_one_record(&t, &service, "a");
    let annotations = json!({"metadata": {"annotations": t.get(RECORD, "a")["metadata"]["annotations"]}});

    host.kill();
    t.patch(RECORD, "a", json!({"metadata": {"finalizers": null}}));
    t.delete(RECORD, "a");
    t.create(service.parent("a").with(annotations.clone()));
    t.create(service.parent("copy").with(annotations));
    host.restart();
    assert_eq!(wait_one_record(&t, &service, "a"), id);
    assert_ne!(wait_one_record(&t, &service, "copy"), id);
    for name in ["copy", "a"] {
        assert_eq!(service.ids("a"), std::slice::from_ref(&id));
        t.delete(RECORD, name);
        wait_cleaned_up(&t, &service, name);
    }
}

#[test]
fn a_stop_or_a_reload_during_the_create_waits_for_the_id() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let host = record_host(&t, &service).start();
    for name in ["reloaded", "stopped"] {
        let (release, released) = mpsc::channel::<()>();
        service.during_create(move || _ = released.recv());
        t.create(service.parent(name));
        eventually("the create", || service.created(name) == 1);
        if name == "reloaded" {
            host.reload_settings("record", json!({"grace": "3s"}));
            drop(release);
        } else {
            host.signal(Signal::TERM);
            thread::sleep(secs(1) / 2);
            drop(release);
            _ = host.wait_exit();
            host.restart();
        }
        wait_one_record(&t, &service, name);
    }
}

#[test]
fn a_leader_that_wakes_up_without_its_lease_sends_nothing() {
    let t = Test::shared();
    let service = Service::start(Recovery::Search);
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    let settings = temp_file("settings.json", json!({"grace": "2s"}).to_string());
    op.install_with("record", &["--allow-http", &service.url(), "--settings", settings.to_str().unwrap()]);
    let _standby = op.another_host().args(&["--leader-elect"]).start();

    // The leader freezes with the record made, its id unknown, and an update to send once it learns the id.
    let (release, released) = mpsc::channel::<()>();
    service.during_create(move || _ = released.recv());
    t.create(service.parent("a"));
    eventually("the create", || service.created("a") == 1);
    op.host.signal(Signal::STOP);
    drop(release);
    t.patch(RECORD, "a", json!({"spec": {"value": "b"}}));
    let id = wait_one_record(&t, &service, "a");

    op.host.signal(Signal::CONT);
    _ = op.host.wait_exit();
    assert_eq!((service.count("POST"), service.count("PUT"), service.value(&id)), (1, 1, json!("b")));
}

#[test]
fn a_create_is_not_sent_long_after_the_time_in_its_entry() {
    let t = Test::shared();
    let (proxy, service) = (t.proxy(), Service::start(Recovery::Search));
    let _host = record_host(&t, &service).through(&proxy).start();
    let is_intent = |request: &ApiRequest| request.http.json()["metadata"]["annotations"][JOURNAL].is_string();
    let slow = proxy.add(on("patch", "records").matching(is_intent), Fault::Delay(secs(6)));
    t.create(service.parent("a"));
    t.wait_condition_saying(RECORD, "a", "Ready", "False", &["more than 5s old", "nothing was sent"]);
    assert_eq!(service.count("POST"), 0);
    slow.release();
    wait_one_record(&t, &service, "a");
}

#[test]
fn an_uninstall_names_each_record_and_a_reinstall_takes_it_up_again() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let op = t.operator();
    op.install_with("record", &["--allow-http", &service.url()]);
    t.create(service.parent("a"));
    let id = wait_one_record(&t, &service, "a");
    op.delete(CONTROLLER_PLUGIN, "record");
    op.wait_gone(CONTROLLER_PLUGIN, "record");
    op.host.wait_log(&["left behind", &format!("id {id}")]);

    op.install_with("record", &["--allow-http", &service.url()]);
    t.wait_until(RECORD, "a", |parent| !parent.finalizers().is_empty());
    t.delete(RECORD, "a");
    wait_cleaned_up(&t, &service, "a");
    assert_eq!(service.created("a"), 1);
}
