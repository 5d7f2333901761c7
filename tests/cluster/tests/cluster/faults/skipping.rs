//! A change brings a pass only if the last one used what has changed.

use super::*;

#[test]
fn a_childs_status_wakes_its_parent_only_for_the_fields_that_were_read() {
    let t = Test::shared();
    let host =
        t.host().plugin("kea-api").settings("kea-api", json!({"requeueShort": "1h", "requeueLong": "1h"})).start();
    t.create(object("kea.unkin.net/v1alpha1", "KeaAPI", "k", json!({"spec": {}})));
    t.wait_field("KeaAPI", "k", "/status/phase", "Progressing");
    host.settle();

    let before = passes(&host);
    for replicas in 1..=5 {
        t.patch_status("Deployment", "k", json!({"replicas": replicas}));
    }
    t.patch_status("Service", "k", json!({"conditions": []}));
    t.patch_status("Deployment", "k", json!({"readyReplicas": 2}));
    t.wait_field("KeaAPI", "k", "/status/readyReplicas", 2);
    host.settle();
    assert_eq!(passes(&host) - before, 1);

    let replicas = t.get("Deployment", "k")["spec"]["replicas"].take();
    t.patch("Deployment", "k", json!({"spec": {"replicas": 9}}));
    t.wait_field("Deployment", "k", "/spec/replicas", replicas);
}

#[test]
fn a_pass_that_called_a_service_is_woken_by_any_change_of_a_child() {
    let t = Test::shared();
    let service = Stub::start(|_| Answer::new(200, ""));
    let host = t.host().plugin(narrowed("probe", &[], &["Deployment"], &[])).allow_http(&service.url()).start();
    let spec =
        json!({"children": [child(deployment("web", "app:1"))], "calls": [{"url": service.url()}], "noBody": true});
    t.create(probe("p", spec));
    t.wait_condition("Probe", "p", "Ready", "True");
    host.settle();
    let calls = service.requests().len();
    t.patch_status("Deployment", "web", json!({"replicas": 1}));
    eventually("another call", || service.requests().len() > calls);
}

#[test]
fn a_child_that_was_asked_for_before_it_existed_wakes_the_parent_by_its_status() {
    let t = Test::shared();
    let host = t.run(narrowed("probe", &[], &["Deployment"], &[]));
    t.create(probe("p", json!({"children": [child(deployment("web", "app:1"))], "listChildren": true})));
    t.wait_condition("Probe", "p", "Ready", "True");
    host.settle();
    let before = passes(&host);
    t.patch_status("Deployment", "web", json!({"replicas": 1}));
    eventually("another pass", || passes(&host) > before);
}

#[test]
fn selected_fields_follow_every_change_whatever_is_changed_in_between() {
    let t = Test::shared();
    t.create(deployment("web", "app:1"));
    let _host = t.run(narrowed("probe", &["Deployment"], &[], &[]));
    let reading = |field: &str| {
        let read = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "select": [format!("/status/{field}")]});
        t.apply(probe("p", json!({"reads": [read]})));
    };
    let (mut random, fields) =
        (fastrand::Rng::with_seed(20), ["replicas", "observedGeneration", "unavailableReplicas"]);
    let mut status = json!({"replicas": 9, "observedGeneration": 9, "unavailableReplicas": 9});
    t.patch_status("Deployment", "web", status.clone());
    for _ in 0..25 {
        let field = random.choice(fields).unwrap();
        reading(field);
        for _ in 0..random.usize(1..5) {
            status[random.choice(fields).unwrap()] = random.u8(1..100).into();
            t.patch_status("Deployment", "web", status.clone());
        }
        t.wait_field("Probe", "p", "/status/reads/0/objects/0/status", json!({field: status[field]}));
    }
}
