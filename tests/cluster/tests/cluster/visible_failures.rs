//! A failure shows on the parent for as long as it lasts, and shows no Secret.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn a_status_that_etcd_cannot_store_is_reported_on_the_parent() {
    let t = Test::shared();
    let _host = t.run("probe");
    for name in ["a", "b", "c"] {
        t.create(
            config_map(name, json!({"k": name.repeat(600_000)})).with(json!({"metadata": {"labels": {"big": ""}}})),
        );
    }
    t.create(probe("p", json!({"reads": [{"kind": "ConfigMap", "labels": "big"}]})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["StatusRejected", "large"]);
    t.wait_event("p", &["Warning", "StatusRejected"]);
}

#[test]
fn a_status_that_is_not_written_gives_an_event_and_another_once_that_has_expired() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin("script").through(&proxy).start();
    proxy.add(on("patch", "scripts/status"), Fault::Status(500));
    t.create(script("p", [plain("a")]));
    let first = t.wait_event("p", &["Warning", "StatusNotWritten"]);

    t.delete("events.k8s.io/v1/Event", first.name());
    assert_ne!(t.wait_event("p", &["Warning", "StatusNotWritten"]).uid(), first.uid());
}

#[test]
fn a_patch_that_would_have_no_effect_is_refused() {
    let t = Test::shared();
    let host = t.run("script");
    t.create(deployment("web", "app:1"));
    let patch = object("apps/v1", "Deployment", "web", json!({"status": {"replicas": 3}}));
    t.create(script("p", [child(patch).with(json!({"mode": "patch"}))]));
    t.wait_condition_saying("Script", "p", SCRIPT_RECONCILED, "False", &["PlanRefused", "cannot write status"]);
    assert_eq!(writes_to(&host.settle(), "deployments"), []);
}

#[test]
fn a_controller_that_does_not_own_the_status_fails_in_an_event_alone() {
    let t = Test::shared();
    let host = t.run(Plugin::built("script").with_manifest(|it| it["controllers"][0]["ownsStatus"] = false.into()));
    t.create(script("p", json!([])).with(json!({"spec": {"fail": "trap"}})));
    t.wait_event("p", &["Warning", "Trap"]);
    assert_eq!(writes_to(&host.settle(), "scripts/status"), []);
}

#[test]
fn a_secret_that_the_plugin_quotes_is_masked_in_its_conditions_and_events() {
    let t = Test::shared();
    let _host = t.run("probe");
    let password = "Correct0Horse1Battery";
    t.create(secret("db", json!({"password": password})));
    let said = format!("cannot parse {password:?}");
    let parent = t.state(probe(
        "p",
        json!({
            "reads": [{"kind": "Secret", "name": "db", "required": true}], "noBody": true,
            "conditions": [{"type": "Parsed", "status": "False", "reason": password, "message": said}],
            "events": [{"type": "Warning", "reason": "Failed", "note": said}],
        }),
    ));
    let shown = format!("{} {}", parent["status"], t.wait_event("p", &["cannot parse"]));
    assert!(!shown.contains(password), "{shown}");
    assert_mentions(parent.condition("Parsed").unwrap(), &["Redacted", "cannot parse"]);
}

#[test]
fn a_credential_in_an_outside_call_is_masked_though_no_secret_holds_it() {
    let t = Test::shared();
    let token = "hvs.CAESIJ7xK2mQ9vLp4Rt8";
    let service = Stub::start(move |_| Answer::json(200, json!({"auth": {"client_token": token}})));
    let _host = t.host().plugin("probe").allow_http(&service.url()).start();
    let condition =
        json!({"type": "LoggedIn", "status": "False", "reason": "Failed", "message": format!("got {token}")});
    let parent =
        t.state(probe("p", json!({"calls": [{"url": service.url()}], "noBody": true, "conditions": [condition]})));
    assert_eq!(parent.condition("LoggedIn").unwrap()["message"], "got [redacted]");
}

#[test]
fn a_failed_child_reaches_an_event_if_the_report_shows_no_problem() {
    let t = Test::shared();
    let _host = t.run("probe");
    let ready = json!({"type": "Ready", "status": "True", "reason": "Fine"});
    t.create(probe("p", json!({"children": [broken("a")], "noBody": true, "conditions": [ready]})));
    t.wait_event("p", &["Warning", "ReconcileFailed", "not a key"]);
}
