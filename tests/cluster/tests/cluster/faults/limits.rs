//! The limits of `docs/limits.md` that only a running host shows.

use std::{fs, process::Stdio, thread, time::Instant};

use super::*;

/// Waits until the rule holds this many requests, and sees no more arrive.
#[track_caller]
fn assert_holds(rule: &Rule, requests: usize) {
    eventually_eq("requests to be held", || rule.hits(), requests);
    consistently(secs(1), "no further request is sent", || rule.hits() == requests);
}

fn with_children(name: &str, count: usize) -> Value {
    probe(name, json!({"generated": {"count": count}, "noBody": true}))
}

#[test]
fn no_more_parents_are_in_a_pass_than_there_are_workers() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin(map_probe()).limit("workers", "3").through(&proxy).start();
    let held = proxy.add(on("write", "configmaps"), Fault::Hold);
    t.apply_all(["a", "b", "c", "d"].map(|name| with_children(name, 1)));
    assert_holds(&held, 3);
    held.release();
    eventually_eq("each parent's child", || t.maps().len(), 4);
}

#[test]
fn sixteen_children_of_a_parent_are_in_flight_and_32_requests_of_an_identity_with_one_for_each_pass() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin(map_probe()).through(&proxy).start();
    let held = proxy.add(on("write", "configmaps"), Fault::Hold);
    t.create(with_children("a", 17));
    assert_holds(&held, 16);
    t.apply_all([with_children("b", 16), with_children("c", 16)]);
    assert_holds(&held, 32 + 3);
    held.release();
    eventually_eq("every child", || t.maps().len(), 49);
}

#[test]
fn writes_that_hang_on_every_turn_hold_back_other_parents_only_briefly() {
    let t = Test::shared();
    let proxy = t.proxy();
    let op = t.operator_with(|host| host.through(&proxy));
    op.install(map_script());
    op.install(map_probe());
    t.state(probe("warm", json!({"noBody": true})));
    t.state(script("warm", json!([])));
    let held = proxy.add(on("write", "configmaps"), Fault::Hold);
    let sixteen = |name: &str| Vec::from_iter((0..16).map(|index| plain(&format!("{name}-{index}"))));
    for name in ["a", "b"] {
        t.create(script(name, sixteen(&format!("script-{name}"))));
        t.create(probe(name, json!({"children": sixteen(&format!("probe-{name}"))})));
    }
    eventually_eq("requests to be held", || held.hits(), 64);

    // No pass ends and nothing else changes, so the controller must notice by itself that the turns are free again.
    t.create(with_children("c", 1));
    eventually_eq("a fifth pass", || op.host.metric("controller_runtime_active_workers", &[]), 5.0);
    eventually_eq("its write, with none of the first sent again", || held.hits(), 65);
    held.release();
    eventually_eq("every child", || t.maps().len(), 65);
}

#[test]
fn a_429_is_retried_three_times_and_the_fourth_fails_the_pass() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).start();
    let cases = [("thrice", 3, 0), ("four-times", 4, 1)];
    for (name, times, _) in cases {
        proxy.add(on("write", "configmaps").named(name).times(times), Fault::Status(429));
        t.create(script(name, [plain(name)]));
    }
    for (name, _, failures) in cases {
        t.wait_condition("Script", name, "Ready", "True");
        assert_eq!(host.logged(&["pass failed", name]).len(), failures, "{name}");
    }
}

#[test]
fn requests_keep_to_the_given_rate() {
    let t = Test::shared();
    let _host = t.host().plugin(map_probe()).args(&["--kube-api-qps", "10"]).start();
    let started = Instant::now();
    t.state(with_children("p", 30));
    assert_eq!(t.maps().len(), 30);
    // One second's worth may go at once.
    assert!(started.elapsed() > secs(2), "{:?}", started.elapsed());
}

#[test]
fn a_watch_is_renewed_within_twice_the_time_of_a_request() {
    let t = Test::shared();
    let host = t.run(map_script());
    let watch = eventually("a watch", || host.calls().into_iter().find(|call| call.verb == "watch"));
    let seconds = watch.uri.split(['?', '&']).find_map(|pair| pair.strip_prefix("timeoutSeconds=")).unwrap();
    assert!((45..=60).contains(&seconds.parse::<u32>().unwrap()), "{}", watch.uri);
}

#[test]
fn a_list_larger_than_the_memory_limit_is_an_error_that_the_plugin_gets() {
    const THIRD: usize = 1 << 20;
    let t = Test::shared();
    let padded = |name, bytes| {
        t.create(config_map(name, json!({"k": "x".repeat(bytes)})).with(json!({"metadata": {"labels": {"big": ""}}})))
    };
    // Their metadata takes some of the rest.
    ["a", "b", "c"].into_iter().for_each(|name| _ = padded(name, THIRD - 1000));
    let _host = t.host().plugin(map_probe()).limit("memory", "3Mi").start();

    // The host hands this one over, and then the plugin has no room for it.
    t.create(probe("p", json!({"reads": [{"kind": "ConfigMap", "labels": "big"}]})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["MemoryLimit"]);
    padded("d", 3000);
    let parent = t.wait_field("Probe", "p", "/status/reads/0/cause", "too-large");
    assert_mentions(parent.text("/status/reads/0/message"), &["select by label", "only metadata"]);

    t.apply(probe("p", json!({"reads": [{"kind": "ConfigMap", "labels": "big", "metadataOnly": true}]})));
    t.wait_field("Probe", "p", "/status/reads/0/names", json!(["a", "b", "c", "d"]));
}

/// One test, so that the two waits overlap.
#[test]
fn a_read_waits_twenty_seconds_for_its_cache_and_an_http_request_ten_for_its_answer() {
    let t = Test::shared();
    let service = Stub::start(|request| {
        thread::sleep(secs(request.path[1..].parse().unwrap()));
        Answer::new(200, "")
    });
    let proxy = t.proxy();
    let host = t.host().plugin(map_probe()).allow_http(&service.url()).through(&proxy).start();
    // At the start a new parent waits until the caches have loaded. After a reload it does not.
    let list = proxy.add(on("list", "secrets"), Fault::Hold);
    let started = Instant::now();
    host.reload(&narrowed("probe", &["Secret"], &["ConfigMap"], &[]));
    t.create(probe("reader", json!({"reads": [{"kind": "Secret", "required": true}]})));
    let calls = [5, 11].map(|seconds| json!({"url": format!("{}/{seconds}", service.url())}));

    let caller = t.state(probe("caller", json!({"calls": calls})));
    assert_eq!(caller["status"]["calls"][0]["status"], 200);
    assert_mentions(&caller["status"]["calls"][1], &["timed-out", "within 10s"]);

    t.wait_condition_saying("Probe", "reader", "Ready", "False", &["Unavailable", "cannot list Secret", "not loaded"]);
    assert!(started.elapsed() > secs(20), "{:?}", started.elapsed());
    list.release();
    t.wait_condition("Probe", "reader", "Ready", "True");
}

#[test]
fn the_compiler_limits_its_time_and_memory_before_it_reads_a_component() {
    let mut compiler = command("windlass");
    let mut compiler = compiler.args(["compile", "ample"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let limit = |name: &str| {
        let limits = fs::read_to_string(format!("/proc/{}/limits", compiler.id())).unwrap();
        limits.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    eventually_eq("a limit on its time", || limit("Max cpu time"), Some(15 * 60));
    assert!(limit("Max data size").is_some_and(|bytes| bytes <= 4 << 30));
    assert!(!compiler.wait().unwrap().success(), "it was given nothing to compile");
}
