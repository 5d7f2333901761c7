//! A cluster as a release left it, with that release's roles, under today's `windlass serve`.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use super::*;

#[test]
fn a_settled_cluster_needs_no_write_and_its_records_still_count() {
    for release in Release::all() {
        let deletion_code = Arc::new(AtomicU16::new(202));
        let code = deletion_code.clone();
        let catalogue = Stub::start(move |request| match request.method.as_str() {
            "DELETE" => Answer::new(code.load(Ordering::Relaxed), ""),
            _ => Answer::new(200, "listed").header("x-shelf", "7"),
        });
        // Marks name their namespaces, and the CRD is the release's own.
        let crds = [&read_yaml("crds/controllerplugins.yaml")[..], release.plugin().manifest().items("/crds")].concat();
        let t = Test::private_with(&crds);
        let op = t.operator();
        op.host.stop();
        restore(&release, &op, &catalogue);
        op.host.restart();

        it_resumes_quietly(&release, &op, &catalogue);
        a_change_goes_by_the_stored_marks_and_managers(&t.within("museum"));
        a_deletion_goes_by_the_stored_finalizers(&t.within("museum"), &deletion_code);

        op.delete(CONTROLLER_PLUGIN, "exhibit");
        op.wait_gone(CONTROLLER_PLUGIN, "exhibit");
    }
}

fn restore(release: &Release, op: &Operator, catalogue: &Stub) {
    release.upload(&op.registry);
    op.create(op.registry.pull_secret("registry"));
    for name in ["museum", "storeroom"] {
        op.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }
    let mut objects: Vec<Value> = serde_json::from_str(&release.text("objects.json")).unwrap();
    objects.push(release.controller_plugin());
    let mut renamed = vec![
        ("frozen-host".to_owned(), op.namespace.clone()),
        ("@REGISTRY@".to_owned(), op.registry.address()),
        ("@CATALOGUE@".to_owned(), catalogue.url()),
    ];
    for object in objects {
        let text = renamed.iter().fold(object.to_string(), |text, (old, new)| text.replace(old, new));
        let restored = restore_object(op, &serde_json::from_str(&text).unwrap());
        // Only the API server can give a UID. Owner references and managedFields follow the new one.
        renamed.push((object.uid().into(), restored.uid().into()));
    }
}

fn restore_object(api: &Api, dumped: &Value) -> Value {
    let portable = |object: &Value| {
        object.with(json!({"metadata": {"uid": null, "resourceVersion": null, "creationTimestamp": null}}))
    };
    let (api, kind, name) = (api.within(dumped.text("/metadata/namespace")), dumped.text("/kind"), dumped.name());
    let strictly = format!("{}?fieldValidation=Strict", api.path(kind, ""));
    api.request("POST", &strictly, Some(("application/json", &portable(dumped)))).unwrap();
    if let Some(status) = dumped.get("status") {
        api.patch_status(kind, name, status.clone());
    }
    // Those writes took the fields. One that changes nothing else may say whose they are.
    let managers = &dumped["metadata"]["managedFields"];
    let restored = api.patch(kind, name, json!({"metadata": {"managedFields": managers}}));
    assert_eq!(portable(&restored), portable(dumped));
    restored
}

fn it_resumes_quietly(release: &Release, op: &Operator, catalogue: &Stub) {
    let stored = release.controller_plugin();
    let running = op.wait_running("exhibit", stored.text("/status/activeDigest"));
    assert_eq!(running["status"]["active"]["revision"], stored["status"]["active"]["revision"]);
    // The restored status already says that it runs, so this is the wait that includes the compile.
    for controller in ["curator", "guide"] {
        eventually_within(patience() * 3, &format!("a pass of {controller}"), || {
            op.host.metric("controller_runtime_reconcile_total", &[controller]) > 0.0
        });
    }
    // The wording of the ControllerPlugin's conditions is no promise.
    let mut writes = op.host.settle();
    writes.retain(|write| write.resource != "controllerplugins/status");
    assert_eq!(writes, []);

    let search = &catalogue.requests()[0];
    assert_eq!((search.header("x-title"), &search.body[..]), (Some("dawn"), &b"search"[..]));
}

fn a_change_goes_by_the_stored_marks_and_managers(museum: &Api) {
    let before = museum.list("ConfigMap", "");
    let token = museum.get("Secret", "token");
    museum.patch("Exhibit", "fossil", json!({"spec": {"title": "dusk", "extras": false}}));
    museum.wait_condition_saying("Exhibit", "fossil", "Ready", "True", &["dusk"]);
    museum.wait_condition_saying("Exhibit", "fossil", "Guided", "True", &["dusk"]);
    assert_eq!(museum.wait_event("fossil", &["Renamed"])["reportingController"], "frozen.windlass.dev/curator");

    // The old key goes only if today's field manager is the stored one.
    let (ours, shared) = (json!({"dusk": "shown"}), json!({"dusk": "shown", "own": "theirs"}));
    for (names, data) in [
        (&["label", "archive", "seal", "cast"][..], ours),
        (&["bequest", "board", "ledger"], shared),
        (&["light"], json!({"dusk": "shown", "level": "high"})),
        (&["loan"], json!({"own": "theirs"})),
        (&["plaque"], json!({"dawn": "shown"})),
    ] {
        for &name in names {
            let (now, then) = (museum.get("ConfigMap", name), before.iter().find(|each| each.name() == name).unwrap());
            assert_eq!(now["data"], data, "{name}");
            assert_eq!(BTreeSet::from_iter(now.managers()), BTreeSet::from_iter(then.managers()), "{name}");
            assert_eq!(now.uid() != then.uid(), name == "cast", "{name}");
        }
    }
    let lock = museum.get("Secret", "lock");
    assert_eq!([lock.secret("dawn"), lock.secret("dusk")], ["", "shown"]);
    assert_eq!(museum.get("Secret", "token"), token);
    assert_eq!(museum.get("Service", "door").text("/spec/ports/0/name"), "dusk");
    museum.wait_gone("ConfigMap", "leaflet");
}

fn a_deletion_goes_by_the_stored_finalizers(museum: &Api, deletion_code: &AtomicU16) {
    let storeroom = museum.within("storeroom");
    museum.delete("Exhibit", "fossil");
    museum.wait_condition_saying("Exhibit", "fossil", "Ready", "False", &["StillListed", "202"]);
    let held = json!(["frozen.windlass.dev/old", "curator.exhibit.windlass.dev/cleanup"]);
    museum.wait_field("Exhibit", "fossil", "/metadata/finalizers", held);
    assert!(storeroom.exists("ConfigMap", "crate"));

    deletion_code.store(204, Ordering::Relaxed);
    museum.wait_gone("Exhibit", "fossil");
    assert!(!storeroom.exists("ConfigMap", "crate") && !museum.exists("ConfigMap", "seal"));
    let ours = |kind| museum.names(kind, "windlass.dev/plugin");
    eventually_eq("what outlives the parent", || ["ConfigMap", "Secret", "Service"].map(ours).concat(), ["archive"]);
    assert_eq!(museum.get("ConfigMap", "board")["data"], json!({"own": "theirs"}));
    assert_eq!(museum.get("ConfigMap", "ledger")["data"], json!({"dusk": "shown", "own": "theirs"}));
    assert!(museum.exists("ConfigMap", "loan"));
}
