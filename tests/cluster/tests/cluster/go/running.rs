//! Caches, writes, webhooks and the rest of what a manager offers.

use super::*;

#[test]
fn a_pass_reads_its_own_writes_while_the_watch_lags_and_sends_none_that_changes_nothing() {
    let t = Test::shared();
    let proxy = t.proxy();
    t.create(config_map("doomed", json!({})).with(json!({"metadata": {"labels": {"clear": "true"}}})));
    let host = t.host().plugin(plain()).through(&proxy).start();
    served(&t, "first", json!({"children": 1}));

    let lag = proxy.add(on("watch", "configmaps"), Fault::HoldEvents);
    assert_eq!(served(&t, "a", json!({"children": 3}))["children"], 3);
    assert_eq!(served(&t, "a", json!({"children": 2}))["children"], 2);
    assert_mentions(result_of(&t, "clear", "doomed"), &["not found"]);
    lag.release();
    let of_a = |call: &Call| call.name.starts_with('a') && call.resource == "configmaps";
    let writes = Vec::from_iter(host.writes().into_iter().filter(of_a));
    let expected = ["create configmaps a-0", "create configmaps a-1", "create configmaps a-2", "delete configmaps a-2"];
    assert_eq!(summaries(&writes), expected);
    assert_eq!(t.get("ConfigMap", "a-0").managers(), ["manager"]);

    served(&t, "a", json!({"children": 2, "do": "tick"}));
    let before = host.writes().len();
    let passes = || host.metric("gizmo_passes_total", &["plugin=\"gizmo\""]);
    let so_far = passes();
    eventually("its timer to bring more passes", || passes() > so_far + 20.0);
    assert_eq!(summaries(&host.writes()[before..]), [""; 0]);
    assert!(host.metric("windlass_writes_skipped_total", &["gizmo"]) > 20.0);
    assert!(host.metric("controller_runtime_reconcile_total", &["gizmo", "requeue_after"]) > 0.0);
    let reads = host.calls().into_iter().filter(|call| call.verb == "get" && call.namespace == t.namespace);
    assert_eq!(summaries(&Vec::from_iter(reads)), ["get configmaps doomed"], "only what `clear` has deleted");
}

#[test]
fn an_update_keeps_what_the_hosts_own_caches_leave_out() {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let t = Test::shared();
    let _host = t.run(plain());
    served(&t, "a", json!({"children": 1}));
    t.patch("ConfigMap", "a-0", json!({"metadata": {"annotations": {LAST_APPLIED: "{}"}}, "data": {"number": "x"}}));
    let repaired = t.wait_field("ConfigMap", "a-0", "/data/number", "0");
    assert_eq!(repaired["metadata"]["annotations"][LAST_APPLIED], "{}");
}

#[test]
fn the_cache_has_the_programs_selectors_and_transforms_and_never_calls_the_unseen_missing() {
    let t = Test::shared();
    let labelled = json!({"metadata": {"labels": {"gizmo": "true"}}});
    t.create(secret("seen", json!({"small": "1", "bulk": "2"})).with(labelled.clone()));
    t.create(secret("unseen", json!({"small": "1"})));
    t.create(config_map("some", json!({})).with(labelled));
    let host = t.run(plain());
    assert_eq!(result_of(&t, "secret", "seen"), "[small]");
    assert_mentions(result_of(&t, "secret", "unseen"), &["not found"]);
    assert_eq!(result_of(&t, "metadata", "some"), "map[gizmo:true] 1");
    assert_mentions(result_of(&t, "elsewhere", "default"), &["not cached in the namespace \"default\""]);
    let secrets = Vec::from_iter(host.calls().into_iter().filter(|call| call.resource == "secrets"));
    assert!(!secrets.is_empty() && secrets.iter().all(|call| call.uri.contains("labelSelector=gizmo")), "{secrets:?}");
}

#[test]
fn every_kind_of_client_goes_through_the_host_and_what_cannot_work_says_so() {
    let t = Test::shared();
    let host = t.run(plain());
    for how in ["in-cluster", "own-transport"] {
        assert_eq!(result_of(&t, how, how), "ADDED");
        assert!(!t.exists("ConfigMap", how));
    }
    assert_mentions(result_of(&t, "exec", "pod"), &["pods/exec cannot work in a plugin"]);
    assert_mentions(result_of(&t, "impersonate", "x"), &["cannot impersonate"]);
    assert_eq!(result_of(&t, "event", "something happened"), "done");
    t.wait_event("probe", &["something happened"]);

    for children in [1, 2] {
        served(&t, "probe", json!({"children": children, "do": "apply", "with": "applied"}));
    }
    let applies = host.writes().into_iter().filter(|call| call.verb == "patch" && call.name == "applied");
    assert_eq!(applies.count(), 1);
}

#[test]
fn settings_become_arguments_variables_and_files_and_the_machine_stays_out_of_sight() {
    let t = Test::shared();
    t.create(secret("login", json!({"password": "correct-horse-battery"})));
    let settings = json!({
        "namespace": t.namespace,
        "args": ["--most=$(MOST)"],
        "env": {"MOST": 2, "PASSWORD": {"secret": "login", "key": "password"}},
        "files": {"/etc/gizmo/config.yaml": "a: b\n", "/etc/login": {"secret": "login"}},
    });
    let host = t.host().plugin(plain()).settings("gizmo", settings).env("OF_THE_HOST", "x").start();
    assert_eq!(served(&t, "a", json!({"children": 5}))["children"], 2);
    for (name, value) in [("GREETING", "hello"), ("POD_NAMESPACE", &t.namespace), ("OF_THE_HOST", "")] {
        assert_eq!(result_of(&t, "env", name), value);
    }
    assert_eq!(result_of(&t, "read", "/etc/gizmo/config.yaml"), "a: b\n");
    assert_eq!(result_of(&t, "read", "/etc/login/password"), "correct-horse-battery");
    assert_mentions(result_of(&t, "read", "/../etc/passwd"), &["error", "No such file"]);
    assert!(!result_of(&t, "read", "/var/run/windlass/kubeconfig").contains(&host.user().token));
    assert_eq!(result_of(&t, "scratch", "some text"), "[- final] some text");
    assert_eq!(result_of(&t, "zone", "Europe/Oslo"), "Europe/Oslo");

    result_of(&t, "log-env", "PASSWORD");
    host.wait_log(&["the variable is [redacted]"]);
    t.patch("Secret", "login", json!({"stringData": {"password": "rotated-at-last"}}));
    host.wait_log(&["has changed; restarting"]);
    assert_eq!(result_of(&t, "env", "PASSWORD"), "rotated-at-last");
    assert!(!host.log().contains("correct-horse-battery"));
}

#[test]
fn the_whole_operator_installs_with_its_own_rights_and_defaults_validates_and_converts() {
    let plugin = whole();
    let t =
        Test::private_with(&Vec::from_iter(all_crds().into_iter().filter(|it| it["spec"]["group"] == "windlass.dev")));
    let op = t.operator();
    let digest = op.registry.push(&plugin, "gizmo:1");
    let (image, url) = (op.registry.image("gizmo:1"), op.webhook_url());
    let install = ["install", &image, "--plain-http", "--webhook-url", &url, "--namespace", &op.namespace, "--apply"];
    op.windlass(&install).succeeds();
    op.wait_running("gizmo", &digest);

    wait_refusal(&t, &gizmo("big", json!({"children": 11})), "11 children are too many");
    assert_eq!(served(&t, "a", json!({}))["children"], 1);
    t.create(gizmo("b", json!({"count": 2})).with(json!({"apiVersion": "test.windlass.dev/v2"})));
    assert_eq!(t.wait_field(GIZMO, "b", "/status/children", 2)["spec"], json!({"children": 2}));
    assert_eq!(t.get("test.windlass.dev/v2/Gizmo", "a")["spec"], json!({"count": 1}));
    // The webhook and the controller are one program.
    assert!(!wait_refusal(&t, &gizmo("c", json!({"do": "hook-counts"})), "passes").contains("made 0 passes"));

    assert_mentions(result_of(&t, "pods", ""), &["may not list pods"]);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "True", &["Degraded", "may not list pods"]);
    let writes = Vec::from_iter(op.host.writes().into_iter().filter(|call| call.namespace == t.namespace));
    assert!(!writes.is_empty() && writes.iter().all(|call| call.impersonated == op.account("gizmo")), "{writes:?}");
    t.create(config_map("closed", json!({})));
    wait_refusal(&t, &gizmo("d", json!({})), "the namespace is closed");
}
