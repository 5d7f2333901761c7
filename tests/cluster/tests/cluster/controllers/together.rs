//! What the plugins' folders ship: samples, settings and CRDs.

use std::fs;

use super::*;

const FIVE: [&str; 5] = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"];

#[test]
fn all_five_settle_in_one_host_and_write_nothing_at_resyncs_renewed_watches_or_a_restart() {
    let t = Test::shared();
    let terdut = Stub::start(|_| Answer::new(200, ""));
    let mut host = t.host().allow_http(&terdut.url()).args(&["--kube-api-timeout", "4s"]);
    for name in FIVE {
        let file = repo(format!("plugins/{name}/settings.yaml"));
        let mut settings = if file.exists() { read_yaml(file).remove(0) } else { json!({}) };
        if name == "terdut-server" {
            settings = settings.with(json!({"operatorNamespace": t.namespace, "resyncInterval": "1s"}));
        } else if name == "kea-api" {
            settings = settings.with(json!({"requeueShort": "1s"}));
        }
        host = host.plugin(name).settings(name, settings);
    }
    let host = host.start();
    for mut object in FIVE.iter().flat_map(|name| read_yaml(format!("plugins/{name}/sample.yaml"))) {
        if object["kind"] == "TerdutServer" {
            object["spec"]["endpoint"] = terdut.url().into();
        }
        t.apply(object);
    }
    t.wait_field("KeaAPI", "dhcp", "/status/phase", "Progressing");
    t.wait_field("PassthroughModel", "provider", "/status/phase", "Ready");
    t.wait_condition("Stack", "lab", "SharedVolumesResolved", "True");
    t.wait_condition_saying("Stack", "lab", "ComponentsReconciled", "False", &["waiting for 4"]);
    t.wait_condition("TerdutServer", "alerts", "Ready", "True");
    t.wait_condition("ModelRoute", "wine", "Ready", "True");
    host.settle();
    let watches = || host.calls().into_iter().filter(|call| call.verb == "watch").map(|call| call.resource);
    let opened: Vec<_> = watches().collect();
    let probes = terdut.requests().len();
    eventually("six resyncs, and each watch to be renewed", || {
        let renewed: Vec<_> = watches().skip(opened.len()).collect();
        terdut.requests().len() >= probes + 6 && opened.iter().all(|resource| renewed.contains(resource))
    });
    host.assert_quiet(secs(1));
    let probes = terdut.requests().len();
    host.restart();
    eventually("a pass after the restart", || terdut.requests().len() > probes);
    for name in FIVE {
        eventually(&format!("a pass of {name}"), || host.metric("controller_runtime_reconcile_total", &[name]) > 0.0);
    }
    host.assert_quiet(secs(2));
}

#[test]
fn hello_greets() {
    let t = Test::shared();
    let _host = t.run("hello");
    t.apply_all(read_yaml("plugins/hello/sample.yaml"));
    t.wait_field("ConfigMap", "world", "/data/greeting", "Hello, world!");
    t.wait_condition("Greeting", "world", "Ready", "True");
}

#[test]
fn the_generated_crds_are_fresh() {
    for name in FIVE {
        let printed = windlass(&["install", Plugin::built(name).file().to_str().unwrap(), "--crds-only"]).succeeds();
        let stored = fs::read_to_string(repo(format!("crds/{name}.yaml"))).unwrap_or_default();
        assert!(printed == stored, "crds/{name}.yaml is not what the plugin's types give; run `make plugin-crds`");
    }
}

#[test]
fn each_plugin_ships_only_the_crd_of_its_parent() {
    for name in FIVE.into_iter().chain(["model-route-python"]) {
        let manifest = Plugin::built(name).manifest();
        let kinds = Vec::from_iter(manifest.items("/crds").iter().map(|crd| crd.text("/spec/names/kind")));
        assert_eq!(kinds, [manifest.text("/controllers/0/parent/kind")], "{name}");
    }
}

#[test]
fn the_api_server_takes_every_generated_crd_without_a_warning() {
    let t = Test::shared();
    for name in FIVE.into_iter().chain(["hello", "script", "probe", "http-resource"]) {
        for crd in Plugin::built(name).manifest().items("/crds") {
            let (group, plural) = (t.unique("copy.example.com"), crd.text("/spec/names/plural"));
            let copy = crd.with(json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {"group": group}}));
            let file = temp_file("crd.json", copy.to_string());
            t.kubectl(&["create", "--dry-run=server", "--warnings-as-errors", "-f", file.to_str().unwrap()]).succeeds();
        }
    }
}
