//! Plugins in Python.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use super::*;

const TOUR: &str = "python.test.windlass.dev/v1/Tour";

#[test]
fn the_python_model_route_passes_the_cases_of_the_rust_one() {
    let plugin = Plugin::built("model-route-python").file();
    run(command("windlass").arg("test").arg(repo("plugins/model-route/cases")).arg("--plugin").arg(plugin)).succeeds();
}

#[test]
fn both_model_routes_ask_for_the_same_rights() {
    let [rust, python] = ["model-route", "model-route-python"].map(|name| Plugin::built(name).manifest());
    for field in ["name", "parent", "ownsStatus", "reads", "writes"] {
        assert_eq!(python["controllers"][0][field], rust["controllers"][0][field]);
    }
}

/// One test, because each Python plugin costs a compilation of CPython.
#[test]
fn a_new_project_passes_its_case_and_can_use_the_whole_interface() {
    let project = new_project("handbook", "python");
    fs::rename(project.join("plugin.py"), project.join("template.py")).unwrap();
    fs::copy(repo("tests/plugins/python-tour/plugin.py"), project.join("plugin.py")).unwrap();
    // With a cache of its own, as no later run will have the same build.
    let cache = temp_dir();
    let testing = Process::spawn(windlass_in(&project, &["test"]).env("WINDLASS_CACHE_DIR", &cache));
    eventually_within(secs(20 * 60), "CPython to be compiled, at low priority", || testing.status());
    testing.wait().succeeds();

    let plugin = Plugin::from_bytes("handbook", fs::read(project.join("dist/handbook.wasm")).unwrap());
    check_the_hooks(&plugin, &cache);
    let t = Test::private_with(plugin.manifest().items("/crds"));
    let deletion_code = Arc::new(AtomicU16::new(202));
    let code = deletion_code.clone();
    let guide = Stub::start(move |request| match request.method.as_str() {
        "DELETE" => Answer::new(code.load(Ordering::SeqCst), ""),
        _ => Answer::json(200, json!([request.header("x-tour"), request.header("content-type"), request.json()])),
    });
    let host = t.host().plugin(&plugin).cache_dir(cache).allow_http(&guide.url()).start();
    check_selected_fields(&t, &host);
    t.create(config_map("sight", json!({})).with(json!({"metadata": {"labels": {"toured": "yes"}}})));
    for name in ["a", "b"] {
        let kind = json!({"apiVersion": "python.test.windlass.dev/v1", "kind": "Tour"});
        t.create(kind.with(json!({"metadata": {"name": name}, "spec": {"url": guide.url()}})));
    }

    check_a_pass(&t, &host);
    t.patch(TOUR, "a", json!({"spec": {"slip": true}}));
    t.wait_condition_saying(TOUR, "a", "Ready", "False", &["KeyError: 'slipped' (module plugin, line"]);
    assert!(t.exists("ConfigMap", "a-once"));

    t.delete(TOUR, "b");
    t.wait_condition_saying(TOUR, "b", "Ready", "False", &["the guide is busy"]);
    deletion_code.store(204, Ordering::SeqCst);
    t.wait_gone(TOUR, "b");
    assert!(t.get("ConfigMap", "b-kept").items("/metadata/ownerReferences").is_empty());
    check_the_journal_and_the_steps(&t, &guide);
}

fn check_selected_fields(t: &Test, host: &Host) {
    t.create(deployment("tram", "app:1").with(json!({"metadata": {"labels": {"line": "1"}}})));
    t.patch_status("Deployment", "tram", json!({"replicas": 3, "readyReplicas": 2, "updatedReplicas": 1}));
    let annotated = json!({"spec": {"template": {"metadata": {"annotations": {"a.dev/b": "escaped"}}}}});
    let shuttle = deployment("shuttle", "app:2").with(annotated)["spec"].take();
    let (image, annotation) =
        ("/spec/template/spec/containers/0/image", "/spec/template/metadata/annotations/a.dev~1b");
    let missing = ["/spec/template/spec/containers/1/image", "/spec/replicas/deeper", "/status/replicas"];
    let pointers = [&[image, annotation][..], &missing].concat();
    let kind = json!({"apiVersion": "python.test.windlass.dev/v1", "kind": "Timetable"});
    t.create(kind.with(json!({"metadata": {"name": "t"}, "spec": {"shuttle": shuttle, "pointers": pointers}})));

    t.wait_condition("Timetable", "t", "Ready", "True");
    let tram = |status: Value| {
        let metadata = json!({"name": "tram", "namespace": t.namespace});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "status": status})
    };
    t.wait_field("Timetable", "t", "/status/got", tram(json!({"replicas": 3})));
    t.wait_field("Timetable", "t", "/status/listed", json!([tram(json!({"readyReplicas": 2}))]));
    t.wait_field("Timetable", "t", "/status/fields", json!({image: "app:2", annotation: "escaped"}));

    let passes = || {
        host.settle();
        host.metric("controller_runtime_reconcile_total", &["timetable"])
    };
    for (name, field, seen_at) in [
        ("tram", "replicas", "/status/got/status/replicas"),
        ("tram", "readyReplicas", "/status/listed/0/status/readyReplicas"),
        ("shuttle", "replicas", "/status/fields/~1status~1replicas"),
    ] {
        t.patch_status("Deployment", name, json!({field: 5}));
        t.wait_field("Timetable", "t", seen_at, 5);
    }
    // This comes last, since the pass that creates a child is woken by any change of it.
    let before = passes();
    for name in ["tram", "shuttle"] {
        t.patch_status("Deployment", name, json!({"collisionCount": 1}));
    }
    assert_eq!(passes(), before, "a field that nobody has selected has brought a pass");
}

fn check_the_journal_and_the_steps(t: &Test, guide: &Stub) {
    t.wait_for("ServiceAccount", "default");
    t.create(deployment("bus", "app:1").with(json!({"spec": {"replicas": 2}})));
    let annotated = json!({"metadata": {"annotations": {"python.test.windlass.dev/booking": ""}}});
    t.create(config_map("booking", json!({"url": guide.url()})).with(annotated));
    let bus = t.wait_field("Deployment", "bus", "/status/collisionCount", 7);
    assert_eq!(bus["spec"]["replicas"], 0);
    t.wait_for("Secret", "ticket");

    t.delete("ConfigMap", "booking");
    t.wait_gone("ConfigMap", "booking");
    assert_eq!(t.get("Deployment", "bus")["spec"]["replicas"], 2);
    let posts = Vec::from_iter(guide.requests().into_iter().filter(|request| request.method == "POST"));
    assert_eq!(posts.len(), 1);
    assert!(posts[0].header("x-tour").unwrap().starts_with("eyJ"), "the session is no token");
}

fn check_the_hooks(plugin: &Plugin, cache: &Path) {
    let render = |spec: Value| {
        let kind = json!({"apiVersion": "python.test.windlass.dev/v1", "kind": "Ticket"});
        let ticket = temp_file("ticket.json", kind.with(json!({"metadata": {"name": "t"}, "spec": spec})).to_string());
        run(command("windlass").arg("render").arg(plugin.file()).arg(ticket).env("WINDLASS_CACHE_DIR", cache))
    };
    let admitted = render(json!({"name": "Ann"}));
    assert_mentions(&admitted.stderr, &["create by windlass, and the tour is missing"]);
    assert_eq!(admitted.documents()[0]["spec"], json!({"holder": "Ann", "seats": 1}));
    render(json!({"name": "Ann", "seats": 9})).fails(&["spec.seats: too many"]);
    // The conversion copes with the missing field and invents none, so it is the validator that refuses.
    render(json!({"seats": 2})).fails(&["the create is refused", "spec.holder: expected"]);
}

fn check_a_pass(t: &Test, host: &Host) {
    t.wait_condition(TOUR, "a", "Lost", "Unknown");
    let status = &t.get(TOUR, "a")["status"];
    let expected = json!({
        "undeclared": "not-declared", "missing": true, "answer": ["a", "application/json", {"é": 1}],
        "children": ["kept", "once"], "live": ["once", "kept"], "failed": {"bad": "invalid"}, "blocked": ["waiting"],
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(status[field], *value, "{field}");
    }
    t.wait_field(TOUR, "a", "/status/listed", json!(["sight"]));
    t.wait_event("a", &["Normal", "Toured"]);
    host.wait_log(&["touring", "stop"]);
    host.wait_log(&["printed by a"]);
    let [a, b] = ["a-once", "b-once"].map(|name| t.wait_for("ConfigMap", name)["data"].clone());
    assert!(a["random"] != b["random"] && a["time"] != b["time"], "{a} {b}");
}
