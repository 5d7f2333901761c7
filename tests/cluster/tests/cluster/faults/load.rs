//! One parent that is slow, large or refused must cost the others, the host and the API server little.

use super::*;

fn generating(name: &str, count: usize, size: usize) -> Value {
    probe(name, json!({"generated": {"count": count, "size": size}, "noBody": true}))
}

fn requests(host: &Host, verb: &str, resource: &str) -> usize {
    host.calls().iter().filter(|call| call.verb == verb && call.resource == resource).count()
}

#[test]
fn parents_whose_writes_hang_leave_workers_and_requests_for_another() {
    let t = Test::shared();
    let proxy = t.proxy();
    let held = proxy.add(on("write", "configmaps").matching(|request| request.name.starts_with("slow")), Fault::Hold);
    t.apply_all((0..20).map(|index| generating(&format!("slow{index}"), 20, 0)));
    let _host = t.host().plugin(map_probe()).through(&proxy).args(&["--kube-api-timeout", "10m"]).start();
    eventually("the plugin's requests to be taken", || held.hits() >= 32 + 14);
    consistently(secs(1), "no other request", || held.hits() == 32 + 14);

    t.create(generating("quick", 3, 0));
    t.wait_condition("Probe", "quick", "Ready", "True");
    held.release();
    t.wait_condition("Probe", "slow19", "Ready", "True");
}

#[test]
fn a_full_quota_ends_the_writes_of_a_pass_and_every_child_still_has_its_turn() {
    let t = Test::shared();
    let hard = json!({"count/configmaps": "0"});
    t.create(object("v1", "ResourceQuota", "full", json!({"spec": {"hard": hard}})));
    t.patch_status("ResourceQuota", "full", json!({"hard": hard, "used": hard}));
    let trial = config_map("trial", json!({}));
    let dry_run = t.path("ConfigMap", "") + "?dryRun=All";
    eventually("the quota to hold", || t.request("POST", &dry_run, Some(("application/json", &trial))).is_err());

    let host = t.run(map_probe());
    t.create(generating("p", 100, 0));
    t.wait_condition_saying("Probe", "p", "Ready", "False", &["exceeded quota"]);
    let tried = || Vec::from_iter(host.writes().into_iter().filter(|call| call.resource == "configmaps"));
    eventually("a late child to be tried", || tried().iter().any(|call| call.name == "p-40"));
    let (writes, passes) = (tried().len(), passes(&host) + 1);
    assert!(writes <= 24 * passes, "{writes} writes in {passes} passes");

    t.delete("ResourceQuota", "full");
    t.wait_condition("Probe", "p", "Ready", "True");
}

#[test]
fn a_list_fetches_its_bodies_in_one_request_and_later_only_the_changed_one() {
    let t = Test::shared();
    let member = |index: usize| config_map(&format!("m{index}"), json!({"v": "0"}));
    t.apply_all((0..30).map(|index| member(index).with(json!({"metadata": {"labels": {"set": "a"}}}))));
    let host = t.run(map_probe());
    host.settle();
    let lists = requests(&host, "list", "configmaps");
    t.create(probe("p", json!({"reads": [{"kind": "ConfigMap", "labels": "set=a"}]})));
    t.wait_field("Probe", "p", "/status/reads/0/objects/0/data/v", "0");
    t.patch("ConfigMap", "m0", json!({"data": {"v": "1"}}));
    t.wait_field("Probe", "p", "/status/reads/0/objects/0/data/v", "1");
    host.settle();
    assert_eq!((requests(&host, "list", "configmaps") - lists, requests(&host, "get", "configmaps")), (1, 1));
}

#[test]
fn an_idle_plugin_sends_no_access_reviews() {
    let t = Test::shared();
    let op = t.operator();
    op.install("kea-api");
    op.host.settle();
    let reviews = || requests(&op.host, "create", "selfsubjectaccessreviews");
    let at_first = reviews();
    assert!(at_first > 0);
    // Longer than a review is good for.
    consistently(secs(30), "no further review", || reviews() == at_first);
}

#[test]
fn passes_wait_for_memory_and_one_that_can_never_fit_says_so() {
    let t = Test::shared();
    let host = t.host().plugin(map_probe()).args(&["--memory-limit", "256Mi"]).start();
    let names = Vec::from_iter((0..16).map(|index| format!("p{index}")));
    let keeping = json!({"spec": {"generated": {"mode": "keep"}}});
    t.apply_all(names.iter().map(|name| generating(name, 16, 900_000).with(keeping.clone())));
    for name in &names {
        t.wait_condition("Probe", name, "Ready", "True");
    }
    let peak = kibibytes(host.pid(), "VmHWM") - kibibytes(host.pid(), "RssFile");
    assert!(peak < 256 * 1024, "{peak} KiB");
    eventually_eq("the memory to be given back", || host.metric("windlass_memory_held_bytes", &[]), 0.0);
    host.stop();

    let _host = t.host().plugin(map_probe()).args(&["--memory-limit", "64Mi"]).start();
    t.wait_condition_saying("Probe", "p0", PROBE_RECONCILED, "False", &["HostMemory", "raise the memory limit"]);
}

#[test]
fn a_preview_holds_an_object_once_however_often_it_is_read() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install(map_probe());
    t.create(config_map("large", json!({})).with(json!({"metadata": {"annotations": {"text": "x".repeat(250_000)}}})));
    let read = json!({"kind": "ConfigMap", "name": "large", "metadataOnly": true, "repeat": 600});
    t.create(probe("p", json!({"reads": [read]})));
    t.wait_field("Probe", "p", "/status/reads/0/names/0", "large");
    let before = kibibytes(op.host.pid(), "VmHWM");
    op.edit("probe", json!({"settings": {"sharedNamespace": "another"}}));
    op.wait_running("probe", &digest);
    let growth = kibibytes(op.host.pid(), "VmHWM").saturating_sub(before);
    assert!(growth < 64 * 1024, "{growth} KiB");
}
