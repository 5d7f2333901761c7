//! The reload transaction: preview, hold, approval and swap.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use super::*;

const CHILDREN: &str = "windlass.dev/plugin";

/// Creates the parents and waits until each is ready.
fn settled(t: &Test, parents: impl Iterator<Item = Value>) -> Vec<Value> {
    let parents: Vec<_> = parents.map(|parent| t.create(parent)).collect();
    parents.iter().for_each(|parent| drop(t.wait_condition(parent.text("/kind"), parent.name(), "Ready", "True")));
    parents
}

fn scripts(t: &Test, count: usize) {
    settled(t, (0..count).map(|index| one_child(&format!("p{index}"), "1")));
}

/// No status that the host wrote has a condition of the parents, or the plugin's `Ready`, that is not True.
#[track_caller]
fn assert_no_flap(writes: &[Call]) {
    for write in writes.iter().filter(|write| write.resource.ends_with("/status")) {
        let is_plugin = write.resource.starts_with("controllerplugins");
        let conditions = conditions_in(&write.body);
        assert!(!conditions.is_empty(), "{write:?} has no conditions: {}", write.body);
        for condition in conditions.iter().filter(|condition| !is_plugin || condition["type"] == "Ready") {
            assert_eq!(condition["status"], "True", "{write:?} set {condition}");
        }
    }
}

/// Wherever they are in a patch of any form.
fn conditions_in(body: &Value) -> Vec<&Value> {
    match body {
        Value::Object(fields) if fields.contains_key("type") && body["status"].is_string() => vec![body],
        Value::Object(fields) => fields.values().flat_map(conditions_in).collect(),
        Value::Array(items) => items.iter().flat_map(conditions_in).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn a_version_that_would_delete_is_held_with_a_preview_until_it_is_approved() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    scripts(&t, 50);
    let emptied = op.upgrade(&emptied_script());
    let held = wait_stalled(&op, "script", &good, &["delete 50 children", "ConfigMap"]);
    let preview = &held["status"]["preview"];
    assert_eq!((&preview["parents"], &preview["deletions"]["count"]), (&json!(50), &json!(50)));
    assert_mentions(&preview["deletions"]["examples"], &["ConfigMap", "/p0"]);
    op.wait_event("script", &["delete 50 children"]);

    op.edit("script", json!({"rollout": {"approve": "r-another", "maxDeletions": 49}}));
    wait_stalled(&op, "script", &good, &["delete 50 children"]);
    op.host.restart();
    assert_served(&t, one_child("p0", "2"));
    let still = wait_stalled(&op, "script", &good, &["delete 50 children"]);
    assert_eq!(still["status"]["pendingRevision"], held["status"]["pendingRevision"]);
    assert_eq!(t.names("ConfigMap", CHILDREN).len(), 50);
    assert_deleted_nothing(&op.host);

    approve(&op, "script");
    assert_eq!(op.wait_running("script", &emptied)["status"]["pendingRevision"], Value::Null);
    eventually_eq("the children to go", || t.names("ConfigMap", CHILDREN).len(), 0);
}

#[test]
fn settings_that_would_delete_are_held_too_and_an_approval_covers_one_revision() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("script");
    scripts(&t, 3);
    op.edit("script", json!({"settings": {"empty": true}}));
    let first = wait_stalled(&op, "script", &good, &["WouldDelete", "delete 3 children"]);
    op.host.restart();
    assert_served(&t, one_child("p0", "2"));

    op.edit("script", json!({"settings": null}));
    assert_eq!(op.wait_running("script", &good)["status"]["pendingRevision"], Value::Null);
    let next = op.registry.push(Plugin::built("script").versioned("2"), "script:2");
    let stale = json!({"approve": first["status"]["pendingRevision"]});
    op.edit("script", json!({"image": op.registry.image("script:2"), "settings": {"empty": true}, "rollout": stale}));
    wait_stalled(&op, "script", &good, &["WouldDelete"]);
    assert_deleted_nothing(&op.host);

    approve(&op, "script");
    op.wait_running("script", &next);
    eventually_eq("the children to go", || t.names("ConfigMap", CHILDREN).len(), 0);
}

#[test]
fn deletions_within_the_allowance_need_no_approval() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    scripts(&t, 3);
    op.edit("script", json!({"settings": {"empty": true}, "rollout": {"maxDeletions": 3}}));
    op.wait_running("script", &digest);
    eventually_eq("the children to go", || t.names("ConfigMap", CHILDREN).len(), 0);
}

#[test]
fn updates_beyond_the_allowance_are_held() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("kea-api");
    for name in ["a", "b"] {
        t.create(read_yaml("plugins/kea-api/sample.yaml")[0].with(json!({"metadata": {"name": name}})));
    }
    let images = || -> Vec<String> {
        let image = |deployment: &Value| deployment.text("/spec/template/spec/containers/0/image").to_owned();
        t.list("Deployment", CHILDREN).iter().map(image).collect()
    };
    eventually_eq("both Deployments", images, ["kea-api:latest"; 2]);
    op.host.settle();
    op.edit("kea-api", json!({"settings": {"defaultImage": "kea-api:2"}, "rollout": {"maxUpdates": 1}}));
    wait_stalled(&op, "kea-api", &digest, &["WouldUpdate", "update 2 children", "Deployment"]);
    assert_eq!(images(), ["kea-api:latest"; 2]);
    op.edit("kea-api", json!({"rollout": {"maxUpdates": 2}}));
    eventually_eq("the new image", images, ["kea-api:2"; 2]);
}

#[test]
fn a_version_that_fails_where_the_running_one_succeeds_is_held() {
    let t = Test::shared();
    let op = t.operator();
    let good = op.install("probe");
    t.create(probe("reader", json!({"reads": [{"kind": "Service", "required": true}]})));
    t.create(probe("broken", json!({"fail": "error"})));
    t.wait_condition("Probe", "reader", "Ready", "True");
    t.wait_condition("Probe", "broken", "Ready", "False");
    op.upgrade(&Plugin::built("probe").with_manifest(|manifest| {
        let reads = manifest["controllers"][0]["reads"].as_array_mut().unwrap();
        reads.retain(|grant| grant["resource"]["kind"] != "Service");
    }));
    let held = wait_stalled(&op, "probe", &good, &["WouldFail", "reader"]);
    assert_eq!(held["status"]["preview"]["failures"]["count"], 1);
    assert_eq!(t.get("Probe", "reader").condition("Ready").unwrap()["status"], "True");
}

#[test]
fn a_preview_sends_no_request_with_side_effects_and_such_a_parent_without_children_holds_nothing() {
    let t = Test::shared();
    let (op, service) = (t.operator(), Stub::start(|_| Answer::new(200, "")));
    let good = op.install_with("probe", &["--allow-http", &service.url()]);
    let caller =
        |name, method| probe(name, json!({"calls": [{"url": service.url(), "method": method, "required": true}]}));
    let reader = probe("reader", json!({"reads": [{"kind": "Service", "required": true}]}));
    settled(&t, [caller("poster", "POST"), caller("getter", "GET"), reader].into_iter());
    op.host.settle();
    let before = service.requests().len();

    // The reader holds this version, so that only the preview has run.
    let next = op.upgrade(&Plugin::built("probe").with_manifest(|manifest| {
        let reads = manifest["controllers"][0]["reads"].as_array_mut().unwrap();
        reads.retain(|grant| grant["resource"]["kind"] != "Service");
    }));
    let preview = wait_stalled(&op, "probe", &good, &["WouldFail"])["status"]["preview"].clone();
    assert_eq!((&preview["inconclusive"]["count"], &preview["failures"]["count"]), (&json!(1), &json!(1)));
    assert_mentions(&preview["inconclusive"]["examples"], &["poster"]);
    let methods: HashSet<_> = service.requests()[before..].iter().map(|request| request.method.clone()).collect();
    assert_eq!(methods, HashSet::from(["GET".to_owned()]));

    t.delete("Probe", "reader");
    op.edit("probe", json!({"rollout": {"maxUpdates": 0}}));
    op.wait_running("probe", &next);
}

#[test]
fn a_tag_that_moves_in_mid_pull_runs_the_digest_that_was_checked() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    scripts(&t, 50);
    let harmless = op.registry.push(Plugin::built("script").versioned("harmless"), "script:before");
    op.registry.push(emptied_script(), "script:after");
    let resolutions = AtomicUsize::new(0);
    let front = op.registry.front(move |request, fetch| match request.path.strip_suffix("moving") {
        Some(path) if resolutions.fetch_add(1, SeqCst) == 0 => fetch(&format!("{path}before")),
        Some(path) => fetch(&format!("{path}after")),
        None => fetch(&request.path),
    });
    op.host.settle();
    op.edit("script", json!({"image": format!("127.0.0.1:{}/script:moving", front.port())}));
    assert_eq!(op.wait_running("script", &harmless)["status"]["active"]["version"], "harmless");
    let writes = op.host.settle();
    assert_no_flap(&writes);
    assert!(writes.iter().all(|write| write.namespace == op.namespace), "{writes:#?}");
}

/// Answers slowly, and notes each path that is asked for while an earlier request for it is still open.
fn overlap_detector() -> (Stub, Arc<Mutex<Vec<String>>>) {
    let (open, overlaps) = (Mutex::new(HashSet::new()), Arc::<Mutex<Vec<String>>>::default());
    let noted = overlaps.clone();
    let stub = Stub::start(move |request| {
        if !open.lock().insert(request.path.clone()) {
            noted.lock().push(request.path.clone());
        }
        thread::sleep(Duration::from_millis(100));
        open.lock().remove(&request.path);
        Answer::new(200, "")
    });
    (stub, overlaps)
}

#[test]
fn large_numbers_of_reloads_while_parents_are_edited_lose_nothing_and_disturb_nothing() {
    let (parents, versions) = sized((40, 4), (200, 20));
    let t = Test::shared();
    let (op, (service, overlaps), plugin) = (t.operator(), overlap_detector(), Plugin::built("probe"));
    op.install_with(&plugin, &["--allow-http", &service.url()]);
    // A preview sends no POST, so the service hears only from real passes. That leaves every child at risk,
    // so each reload goes out in waves.
    op.edit("probe", json!({"rollout": {"maxDeletions": parents}}));
    let parent = |index: usize, edit: usize| {
        let calls = json!([{"url": format!("{}/p{index}", service.url()), "method": "POST"}]);
        probe_with_child(&format!("p{index}"), &edit.to_string()).with(json!({"spec": {"calls": calls}}))
    };
    settled(&t, (0..parents).map(|index| parent(index, 0)));
    op.host.settle();
    let calls_before = op.host.calls().len();

    let mut last_edits = BTreeMap::new();
    thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for version in 1..=versions {
                op.wait_running("probe", &op.upgrade(&plugin.versioned(&version.to_string())));
            }
        });
        for edit in (1..).take_while(|edit| *edit <= parents || !reloads.is_finished()) {
            t.apply(parent(edit % parents, edit));
            last_edits.insert(format!("p{}", edit % parents), edit.to_string());
            // Waiting for each few keeps the pace to what the machine can do.
            if edit % 4 == 0 {
                t.wait_field("ConfigMap", &format!("p{}", edit % parents), "/data/value", edit.to_string());
            }
            thread::sleep(Duration::from_millis(150));
        }
    });

    let value = |child: &Value| (child.name().to_owned(), child.text("/data/value").to_owned());
    let values = || t.list("ConfigMap", CHILDREN).iter().map(value).collect::<BTreeMap<_, _>>();
    eventually_eq("every last edit", values, last_edits);
    (0..parents).for_each(|index| drop(t.wait_condition("Probe", &format!("p{index}"), "Ready", "True")));
    assert_no_flap(&op.host.settle());
    // The plugin declares a kind that is not installed, which the host keeps asking for. A list of one item only
    // asks for the present resourceVersion, as a watch does when it is renewed.
    let lists: Vec<_> = op
        .host
        .calls()
        .split_off(calls_before)
        .into_iter()
        .filter(|call| call.verb == "list" && call.code != 404)
        .filter(|call| !call.uri.split(['?', '&']).any(|parameter| parameter == "limit=1"))
        .collect();
    assert!(lists.is_empty(), "{lists:#?}");
    assert!(service.requests().len() >= 2 * parents);
    assert_eq!(*overlaps.lock(), [""; 0]);
    assert_deleted_nothing(&op.host);
}
