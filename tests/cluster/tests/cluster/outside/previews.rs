//! A preview says what would happen outside the cluster, and does none of it.

use super::*;

#[test]
fn why_and_diff_name_the_create_and_store_nothing() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let before = t.create(service.parent("a"));
    let (file, url) = (Plugin::built("record").file(), service.url());
    let options = ["-n", &t.namespace, "--allow-http", &url];
    let create = format!("create {url:?} by POST {url}");
    let why = t.windlass(&[&["why", "record/a", "--plugin", file.to_str().unwrap()], &options[..]].concat());
    assert_mentions(why.succeeds(), &["Would do outside the cluster", &create]);
    t.windlass(&[&["diff", file.to_str().unwrap()], &options[..]].concat()).fails(&[&create]);
    assert_eq!((t.get(RECORD, "a"), service.stub.requests().len()), (before, 0));
}

#[test]
fn a_revision_that_would_do_more_outside_is_held() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let op = t.operator();
    let settings = temp_file("settings.yaml", "grace: 1h");
    op.install_with("record", &["--allow-http", &service.url(), "--settings", settings.to_str().unwrap()]);
    t.create(service.parent("a"));
    wait_one_record(&t, &service, "a");
    let running = op.upgrade(&Plugin::built("record").versioned("2"));
    op.wait_running("record", &running);

    // The service does not show the record. The running revision still waits for it, and the new one would not.
    service.intercept(|request, serve| if request.path.ends_with("/r1") { Answer::new(404, "") } else { serve() });
    op.edit("record", json!({"settings": {"grace": "1ms"}}));
    let held = op.wait_behind("record", &["WouldChangeOutside", "create \"http", "by POST"]);
    assert_eq!((&held["status"]["preview"]["outside"]["count"], service.count("POST")), (&json!(1), 1));

    op.edit("record", json!({"rollout": {"approve": held["status"]["pendingRevision"]}}));
    t.wait_field(RECORD, "a", "/status/id", "r2");
}

#[test]
fn a_revision_that_would_rewrite_every_resource_is_held() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let op = t.operator();
    let only = |selector: &str| {
        Plugin::built("record").with_manifest(|manifest| manifest["controllers"][0]["selector"] = json!(selector))
    };
    op.install_with(only("tier=web"), &["--allow-http", &service.url()]);
    for name in ["a", "b"] {
        t.create(service.parent(name).with(json!({"spec": {"value": "new"}})));
        let id = service.add(name);
        resolve(&t, name, &[&service.url(), "--id", &id, "--operator-namespace", &op.namespace]).succeeds();
    }
    op.upgrade(&only(""));
    let held = op.wait_behind("record", &["WouldChangeOutside", "PUT"]);
    assert_eq!((&held["status"]["preview"]["outside"]["count"], service.count("PUT")), (&json!(2), 0));
}

#[test]
fn a_revision_is_held_while_the_service_hides_what_it_would_do() {
    let t = Test::shared();
    let service = Service::start(Recovery::IdempotencyKey);
    let op = t.operator();
    op.install_with("record", &["--allow-http", &service.url()]);
    t.create(service.parent("a"));
    wait_one_record(&t, &service, "a");
    service.intercept(|_, _| Answer::new(503, ""));
    op.upgrade(&Plugin::built("record").versioned("2"));
    op.wait_behind("record", &["Inconclusive"]);
}
