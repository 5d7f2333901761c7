//! What is in doubt is shown, and waits for `windlass resolve`.

use super::*;

fn set_journal(t: &Api, name: &str, text: &str) {
    t.patch(RECORD, name, json!({"metadata": {"annotations": {JOURNAL: text}}}));
}

#[test]
fn a_doubt_is_shown_holds_the_parent_and_is_settled_by_a_person() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let op = t.operator();
    op.install_with("record", &["--allow-http", &service.url()]);
    let ours = ["--operator-namespace", op.namespace.as_str()];
    service.intercept(|_, serve| Answer { code: 500, ..serve() });
    t.create(service.parent("a"));
    let parent = t.wait_until(RECORD, "a", is_in_doubt);
    service.intercept(|_, serve| serve());

    let command = format!("windlass resolve record/a {} -n {}", service.url(), t.namespace);
    assert_mentions(parent.condition(RECONCILED).unwrap(), &[&command, "--id", "--forget"]);
    assert_eq!(parent.condition("Ready").unwrap()["reason"], "CreateUnconfirmed");
    t.wait_event("a", &["CreateUnconfirmed"]);
    assert_mentions(t.windlass(&[&["status"], &ours[..]].concat()).succeeds(), &["InDoubt", &command]);
    let why = t.windlass(&[&["why", "record/a", "-n", &t.namespace], &ours[..]].concat()).succeeds();
    assert_mentions(why, &["Journal", &format!("{}: in doubt", service.url())]);
    let token = service.stub.requests()[0].header("idempotency-key").unwrap().to_owned();
    assert_mentions(resolve(&t, "a", &ours).succeeds(), &["in doubt", &token]);

    t.delete(RECORD, "a");
    op.host.settle();
    assert!(t.exists(RECORD, "a"));
    resolve(&t, "a", &[&["--id", &service.ids("a")[0]], &ours[..]].concat()).succeeds();
    wait_cleaned_up(&t, &service, "a");
    assert_eq!(service.count("POST"), 1);
}

#[test]
fn an_existing_record_is_imported_into_a_paused_parent() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let _host = record_host(&t, &service).start();
    let (id, file) = (service.add("a"), Plugin::built("record").file());
    let pause = |paused: Value| json!({"metadata": {"annotations": {"windlass.dev/paused": paused}}});
    t.create(service.parent("a").with(pause(json!("true"))));
    resolve(&t, "a", &[&service.url(), "--id", &id]).fails(&["--plugin FILE"]);
    resolve(&t, "a", &[&service.url(), "--id", "a\nb", "--plugin", file.to_str().unwrap()])
        .fails(&["control character"]);
    resolve(&t, "a", &[&service.url(), "--id", &id, "--plugin", file.to_str().unwrap()]).succeeds();
    t.patch(RECORD, "a", pause(Value::Null));
    assert_eq!(wait_one_record(&t, &service, "a"), id);

    resolve(&t, "a", &["--forget"]).fails(&["not in doubt", "--force"]);
    resolve(&t, "a", &["--id", "other"]).fails(&["not in doubt", "--force"]);
    t.delete(RECORD, "a");
    wait_cleaned_up(&t, &service, "a");
}

#[test]
fn an_edited_entry_reaches_no_other_record() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let _host = record_host(&t, &service).start();
    let theirs = service.add("theirs");
    t.create(service.parent("a"));
    let id = wait_one_record(&t, &service, "a");
    let signed = t.get(RECORD, "a")["metadata"]["annotations"][JOURNAL].as_str().unwrap().to_owned();

    set_journal(&t, "a", &signed.replace(&format!("\"{id}\""), &format!("\"{theirs}\"")));
    t.wait_condition_saying(RECORD, "a", RECONCILED, "False", &["was edited", "windlass resolve"]);
    t.delete(RECORD, "a");
    set_journal(&t, "a", "not JSON");
    t.wait_condition_saying(RECORD, "a", RECONCILED, "False", &[JOURNAL, "put it back"]);
    set_journal(&t, "a", &signed);
    wait_cleaned_up(&t, &service, "a");
    assert!(service.stub.requests().iter().all(|request| !request.path.ends_with(&theirs)));
}

#[test]
fn a_lost_key_stops_the_parent_until_the_key_is_back() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let host = record_host(&t, &service).args(&["--signing-key-namespace", &t.namespace]).start();
    t.create(service.parent("a"));
    wait_one_record(&t, &service, "a");
    let mut lease = t.get("Lease", "windlass-signing-key");
    t.delete("Lease", lease.name());
    host.restart();
    t.wait_condition_saying(RECORD, "a", RECONCILED, "False", &["Restore the Lease"]);

    lease["metadata"] = json!({"name": lease.name(), "annotations": lease["metadata"]["annotations"]});
    t.create(lease);
    t.touch(RECORD, "a");
    wait_one_record(&t, &service, "a");
    assert!(!t.get(RECORD, "a")["metadata"].to_string().contains("inDoubt"));
}

#[test]
fn a_journal_needs_a_finalize_and_room() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let careless =
        Plugin::built("record").with_manifest(|manifest| manifest["controllers"][0]["finalize"] = json!(false));
    let host = t.host().plugin(careless).allow_http(&service.url()).start();
    t.create(service.parent("a"));
    t.wait_condition_saying(RECORD, "a", "Ready", "False", &["give the controller a `finalize`"]);

    let pending = json!({"token": "t", "begun": "2026-01-01T00:00:00Z", "changed": "2026-01-01T00:00:00Z"});
    let resources = Value::from_iter((0..60).map(|number| (number.to_string(), pending.clone())));
    let parent = format!("example.windlass.dev/Record/{}/a", t.namespace);
    set_journal(&t, "a", &json!({"v": 1, "parent": parent, "resources": resources}).to_string());
    host.reload(&Plugin::built("record"));
    t.wait_condition_saying(RECORD, "a", "Ready", "False", &["limit of 65536 bytes", "several parents"]);
    assert_eq!(service.count("POST"), 0);

    t.delete(RECORD, "a");
    t.wait_condition_saying(RECORD, "a", RECONCILED, "False", &["has not cleaned up", "--forget --force"]);
}

#[test]
fn an_id_from_one_service_is_not_used_at_another() {
    let t = Test::shared();
    let (own, theirs) = (Service::start(Recovery::None), Service::start(Recovery::None));
    let _host = record_host(&t, &own).allow_http(&theirs.url()).start();
    let victim = theirs.add("victim");
    t.create(own.parent("a"));
    assert_eq!(wait_one_record(&t, &own, "a"), victim);
    let signed = t.get(RECORD, "a")["metadata"]["annotations"][JOURNAL].clone();
    t.delete(RECORD, "a");
    wait_cleaned_up(&t, &own, "a");

    t.create(theirs.parent("a").with(json!({"metadata": {"annotations": {JOURNAL: signed}}})));
    assert_ne!(wait_one_record(&t, &theirs, "a"), victim);
}

#[test]
fn a_release_names_the_ids_that_it_leaves() {
    let t = Test::shared();
    let service = Service::start(Recovery::None);
    let _host = record_host(&t, &service).start();
    t.create(service.parent("a"));
    let id = wait_one_record(&t, &service, "a");
    let file = Plugin::built("record").file();
    let output = t.windlass(&["release", file.to_str().unwrap(), "--namespaces", &t.namespace, "--dry-run"]);
    assert_mentions(&output.stderr, &["left behind", &format!("id {id}")]);
}
