//! Reading subscribes, is confined by the manifest, and never takes "not known" for "nothing".

use windlass_cluster_tests::*;

use crate::stated::*;

fn labelled(name: &str, team: &str) -> Value {
    config_map(name, json!({"from": name})).with(json!({"metadata": {"labels": {"team": team}}}))
}

/// The names that each read found, or the cause of its failure.
fn answers(parent: &Value) -> Value {
    parent.items("/status/reads").iter().map(|answer| answer.get("cause").unwrap_or(&answer["names"]).clone()).collect()
}

#[test]
fn a_miss_a_change_and_a_deletion_each_wake_the_reader() {
    let t = Test::shared();
    let _host = t.run("probe");
    let reads = json!([
        {"kind": "Secret", "name": "s"},
        {"kind": "Secret", "name": "s", "metadataOnly": true},
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "inStatus": true},
    ]);
    assert_eq!(answers(&t.state(probe("p", json!({"reads": reads})))), json!([[], [], []]));

    t.create(secret("s", json!({"k": "1"})));
    let parent = t.wait_field("Probe", "p", "/status/reads/0/objects/0/data/k", "MQ==");
    let metadata_only = &parent["status"]["reads"][1]["objects"][0];
    assert_eq!((metadata_only.text("/kind"), metadata_only.get("data")), ("Secret", None));
    t.patch("Secret", "s", json!({"stringData": {"k": "2"}}));
    t.wait_field("Probe", "p", "/status/reads/0/objects/0/data/k", "Mg==");
    t.delete("Secret", "s");
    t.wait_field("Probe", "p", "/status/reads/0/names", json!([]));

    t.create(deployment("web", "app:1"));
    t.wait_field("Probe", "p", "/status/reads/2/objects/0/apiVersion", "apps/v1");
}

#[test]
fn a_selector_wakes_exactly_the_parents_whose_answer_it_changes() {
    let t = Test::shared();
    for name in ["m", "z"] {
        t.create(labelled(name, "red"));
    }
    let host = t.run("probe");
    for team in ["red", "blue"] {
        let read = json!({"kind": "ConfigMap", "labels": format!("team={team}"), "childPrefix": team});
        t.state(probe(team, json!({"reads": [read], "logs": [{"message": format!("pass of {team}")}]})));
    }
    let passes = |team| host.logged(&[&format!("pass of {team}")]).len();
    host.settle();
    let blue_passes = passes("blue");

    t.create(labelled("a", "red"));
    let parent = t.wait_field("Probe", "red", "/status/reads/0/names", json!(["a", "m", "z"]));
    assert!(parent.items("/status/reads/0/objects").iter().all(|item| item["kind"] == "ConfigMap"));
    assert_eq!(t.get("ConfigMap", "red-a")["data"]["from"], "a");
    host.settle();
    let red_passes = passes("red");
    t.create(labelled("unrelated", "green"));
    t.new_namespace("elsewhere").create(labelled("far", "red"));
    host.assert_quiet(secs(2));
    assert_eq!((passes("red"), passes("blue")), (red_passes, blue_passes));

    t.apply(labelled("m", "blue"));
    t.wait_gone("ConfigMap", "red-m");
    t.wait_for("ConfigMap", "blue-m");
}

#[test]
fn the_manifest_confines_reads_and_writes_whatever_the_hosts_own_rights() {
    let t = Test::shared();
    let shared = t.new_namespace("shared");
    shared.create(secret("s", json!({})));
    shared.create(service("front", 80).with(json!({"metadata": {"labels": {&shared.namespace: ""}}})));
    shared.create(object("v1", "ServiceAccount", "robot", json!({})));
    let _host = t.host().plugin("probe").settings("probe", json!({"sharedNamespace": shared.namespace})).start();

    let cases = [
        (json!({"kind": "Pod"}), json!("not-declared")),
        (json!({"kind": "Secret", "name": "s", "namespace": shared.namespace}), json!("not-declared")),
        (json!({"kind": "Secret", "allNamespaces": true}), json!("not-declared")),
        (json!({"kind": "Secret"}), json!([])),
        (json!({"kind": "Service", "name": "front", "namespace": shared.namespace}), json!(["front"])),
        (json!({"kind": "Service", "allNamespaces": true, "labels": shared.namespace}), json!(["front"])),
        (json!({"kind": "ServiceAccount", "name": "robot"}), json!(["robot"])),
        (json!({"kind": "ServiceAccount", "namespace": t.namespace}), json!("not-declared")),
        (json!({"kind": "ConfigMap", "labels": "a b"}), json!("invalid")),
        (json!({"apiVersion": "optional.test.windlass.dev/v1", "kind": "Widget"}), json!("not-installed")),
    ];
    let (reads, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let account = child(object("v1", "ServiceAccount", "made", json!({})));
    let parent = t.state(probe("p", json!({"reads": reads, "children": [account], "listChildren": true})));
    assert_eq!(answers(&parent), json!(expected));
    assert_mentions(&parent["status"]["reads"][1]["message"], &["out of scope", "widen the scope"]);
    assert_eq!(parent["status"]["liveChildren"], json!(["made"]));
    assert!(shared.exists("ServiceAccount", "made") && !t.exists("ServiceAccount", "made"));
}

#[test]
fn a_read_that_is_forbidden_fails_by_name_and_succeeds_once_it_is_granted() {
    let t = Test::shared();
    let user = t.guest();
    let everywhere = t.within("");
    everywhere.grant(&user.name, &[rule("apiextensions.k8s.io", "customresourcedefinitions", "get list watch")]);
    everywhere.grant(&user.name, &[rule("test.windlass.dev", "probes probes/status", "get list watch patch")]);
    let reader = Plugin::built("probe").with_manifest(|manifest| {
        let without_children = json!({"writes": null, "patches": null, "retired": null});
        manifest["controllers"] = json!([manifest["controllers"][0].with(without_children)]);
    });
    t.create(secret("s", json!({})));
    let _host = t.host().plugin(reader).user(&user).start();

    let parent = t.state(probe("p", json!({"reads": [{"kind": "Secret", "name": "s"}]})));
    assert_eq!(answers(&parent), json!(["forbidden"]));
    assert_mentions(&parent["status"]["reads"][0]["message"], &["secrets"]);

    everywhere.grant(&user.name, &[rule("core", "secrets", "get list watch")]);
    t.wait_field("Probe", "p", "/status/reads/0/names", json!(["s"]));
}

#[test]
fn a_failed_pass_keeps_its_subscriptions_and_too_many_reads_stop_it() {
    let t = Test::shared();
    let host = t.host().plugin("probe").limit("reads", "10").start();
    let read = |times: u32| json!({"kind": "ConfigMap", "name": "a", "repeat": times});
    assert_eq!(answers(&t.state(probe("p", json!({"reads": [read(10)]})))), json!([[]]));

    // With `when-changed` nothing but a subscription can start another pass.
    t.state(probe("p", json!({"fail": "error", "next": "when-changed", "logs": [{"message": "failing pass"}]})));
    host.settle();
    let passes = host.logged(&["failing pass"]).len();
    t.create(config_map("a", json!({})));
    eventually("another pass", || host.logged(&["failing pass"]).len() > passes);

    t.apply(probe("p", json!({"reads": [read(11)]})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["limit of 10 reads"]);
}
