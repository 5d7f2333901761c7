//! Loops and needless writes.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use super::*;

#[test]
fn server_defaults_of_pods_and_claim_templates_are_not_drift() {
    let t = Test::shared();
    let host = t.run(narrowed("script", &[], &["Pod", "StatefulSet"], &[]));
    let env = json!([{"name": "EMPTY", "value": ""}, {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    let pod = json!({"spec": {
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "containers": [{"name": "main", "image": "app:1", "env": env}],
    }});
    let claim = json!({
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
    });
    let mut set = stateful_set("set", "main", "web").with(json!({"spec": {"volumeClaimTemplates": [claim]}}));
    set["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "0.5"}});
    t.plan("p", &[child(object("v1", "Pod", "pod", pod)), child(set)], "pod=created set=created");
    let live = || [t.get("Pod", "pod"), t.get("StatefulSet", "set")];
    let before = live();
    assert!(before[0].items("/spec/tolerations").len() > 1, "admission adds tolerations");

    let mut writes = summaries(&host.settle());
    writes.sort();
    assert_eq!(writes, ["patch pods pod", "patch scripts/status p", "patch statefulsets set"]);
    host.restart();
    host.assert_quiet(secs(1));
    assert_eq!(live(), before);
}

#[test]
fn a_parent_kind_without_a_status_subresource_is_refused_with_the_remedy() {
    let t = Test::shared();
    t.install_crds(&[gadget_crd(&t, &["v1"])]);
    t.create(gadget(&t, json!({"children": [plain("a")]})));
    let plugin = map_script().with_manifest(|manifest| manifest["controllers"][0]["parent"] = gadget_kind(&t));
    let words = ["Gadget", "has no status subresource", "subresources: {status: {}}"];
    let host = t.host().plugin(&plugin).spawn();
    host.wait_log(&words);

    let op = t.operator();
    let digest = op.registry.push(&plugin, "script:1");
    op.apply_all(op.manifests(&plugin, &op.registry.image("script:1"), &[]));
    let refused = op.wait_behind("script", &[&words[..], &["CRDUnusable"]].concat());
    assert_eq!(refused["status"]["activeDigest"], Value::Null);
    assert!(host.writes().is_empty() && t.maps().is_empty());
    host.kill();

    let remedy = json!([{"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}}]);
    t.patch("CustomResourceDefinition", gadget_crd(&t, &["v1"]).name(), remedy);
    op.wait_running("script", &digest);
    t.wait_for("ConfigMap", "a");
}

#[test]
fn the_same_status_is_written_once_and_a_dropped_field_is_reported_once() {
    let t = Test::shared();
    let host = t.run(map_probe());
    let first = t.state(probe("p", json!({"body": {"count": 1, "unheardOf": 1}, "next": "100ms"})));
    t.wait_event("p", &["StatusFieldDropped", "unheardOf"]);
    eventually("more than a second of passes", || passes(&host) > 15);
    assert_eq!(Vec::from_iter(host.writes().iter().map(|write| write.resource.as_str())), ["probes/status", "events"]);
    assert_eq!(t.get("Probe", "p"), first);
}

#[test]
fn a_child_built_from_a_list_never_changes_with_the_order_of_arrival() {
    let t = Test::shared();
    let host = t.run("stack");
    let member = |kind, name, spec| object("locostack.com/v1alpha1", kind, name, json!({"spec": spec}));
    t.create(member("Stack", "s", json!({})));
    for name in ["e", "b", "g", "a", "f", "c", "d"] {
        t.create(member("ExternalModel", name, json!({"stackRef": {"name": "s"}})));
    }
    let gateway = t.wait_until("Component", "gateway-s", |gateway| gateway["spec"].to_string().contains("\"d\""));
    host.settle();
    for restart in [false, true] {
        if restart {
            host.restart();
        }
        for _ in 0..25 {
            let before = passes(&host);
            t.touch("Stack", "s");
            eventually("a pass", || passes(&host) > before);
        }
    }
    host.assert_quiet(secs(1));
    assert_eq!(t.get("Component", "gateway-s")["metadata"]["generation"], gateway["metadata"]["generation"]);
}

/// Five are tolerated, and then the wait doubles from half a second up to twenty.
#[track_caller]
fn assert_slowed(writes: usize, since: Instant) {
    let most = 14 + since.elapsed().as_secs() as usize / 20;
    assert!(writes <= most, "{writes} writes in {:?}", since.elapsed());
}

#[test]
fn a_plan_with_a_random_value_is_slowed_reported_and_flagged_by_windlass_test() {
    let t = Test::shared();
    let (host, started) = (t.run(map_probe()), Instant::now());
    let parent = probe("p", json!({"random": {}, "noBody": true, "next": "100ms"}));
    t.create(parent.clone());
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["p-random", "differs on every pass"]);
    t.wait_event("p", &["Warning", "differs on every pass"]);
    thread::sleep(secs(3));
    assert_slowed(writes_to(&host.writes(), "configmaps").len(), started);

    let cases = temp_dir().join("cases");
    fs::create_dir_all(cases.join("random")).unwrap();
    fs::write(cases.join("random/objects.yaml"), parent.to_string()).unwrap();
    let mut test = command("windlass");
    test.env("WINDLASS_CACHE_DIR", repo("target/test-cache/windlass"));
    let output = run(test.arg("test").arg(cases).arg("--update").arg("--plugin").arg(map_probe().file()));
    assert!(!output.status.success());
    assert_mentions(output.stdout + &output.stderr, &["differs between two runs"]);
}

#[test]
fn a_fight_is_slowed_and_named_and_the_last_edit_still_lands() {
    let t = Test::shared();
    let (host, started) = (t.run(map_script()), Instant::now());
    let plan = |value| script("p", [child(config_map("a", json!({"k": value})))]);
    t.state(plan("first"));
    // Returns what it found.
    let revert = || {
        let found = t.get("ConfigMap", "a")["data"]["k"].clone();
        if found != "theirs" {
            t.as_manager("rival").patch("ConfigMap", "a", json!({"data": {"k": "theirs"}}));
        }
        found
    };
    eventually("the fight to be reported", || {
        revert().is_string() && t.get("Script", "p").condition(SCRIPT_RECONCILED).is_some()
    });
    t.wait_condition_saying("Script", "p", SCRIPT_RECONCILED, "False", &["rival", "/data/k", "ConfigMap"]);
    for _ in 0..30 {
        revert();
        thread::sleep(Duration::from_millis(100));
    }
    assert_slowed(writes_to(&host.writes(), "configmaps").len(), started);

    t.apply(plan("last"));
    eventually_eq("the edit to be tried", revert, "last");
    t.wait_field("ConfigMap", "a", "/data/k", "last");
}

#[test]
fn a_parent_with_many_children_is_not_taken_for_a_fight() {
    let t = Test::shared();
    let host = t.run(map_probe());
    let parent = t.state(probe("p", json!({"generated": {"count": 200}, "noBody": true})));
    assert_eq!(parent["status"]["conditions"].as_array().unwrap().len(), 1);
    assert_eq!(parent.condition("Ready").unwrap()["status"], "True");
    assert_eq!(host.settle().len(), 201, "one write for each child and one for the status");
    assert_eq!(t.get("Probe", "p"), parent);
}
