//! Status, Events and logs.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn the_body_is_replaced_and_conditions_are_merged() {
    let t = Test::shared();
    let host = t.run("probe");
    let ours = |status, message| json!([{"type": "Ours", "status": status, "reason": "Stated", "message": message}]);
    t.state(probe("p", json!({"body": {"count": 1, "anything": {"a": 1}}, "conditions": ours("True", "first")})));
    host.settle();

    let long_ago = "2020-01-01T00:00:00Z";
    let theirs =
        json!({"type": "Theirs", "status": "True", "reason": "Seen", "message": "", "lastTransitionTime": long_ago});
    let conditions = t.get("Probe", "p")["status"]["conditions"].clone();
    let aged = conditions.items("").iter().map(|condition| condition.with(json!({"lastTransitionTime": long_ago})));
    t.patch_status("Probe", "p", json!({"conditions": aged.chain([theirs.clone()]).collect::<Value>()}));
    host.assert_quiet(secs(1));

    let parent = t.state(probe("p", json!({"body": {"count": 2}, "conditions": ours("True", "second")})));
    assert_eq!(parent["status"].with(json!({"conditions": null})), json!({"count": 2, "observedGeneration": 2}));
    assert_eq!(parent.condition("Ours").unwrap()["lastTransitionTime"], long_ago);

    let parent = t.state(probe("p", json!({"noBody": true, "conditions": ours("False", "second")})));
    assert_eq!(parent["status"]["count"], 2);
    assert_ne!(parent.condition("Ours").unwrap()["lastTransitionTime"], long_ago);

    let parent = t.state(probe("p", json!({"removeConditions": ["Ours"]})));
    assert_eq!((parent.condition("Ours"), parent.condition("Theirs")), (None, Some(&theirs)));
    for write in writes_to(&host.writes(), "probes/status") {
        assert_mentions(&write.body, &["resourceVersion"]);
    }
}

#[test]
fn a_field_that_the_schema_drops_causes_no_loop_and_a_rejected_one_is_named() {
    let t = Test::shared();
    let host = t.run("probe");
    t.state(probe("p", json!({"body": {"count": 1, "unheardOf": 1}})));
    t.wait_event("p", &["Warning", "StatusFieldDropped", "unheardOf"]);
    host.settle();
    t.touch("Probe", "p");
    host.restart();
    host.assert_quiet(secs(2));

    t.apply(probe("p", json!({"body": {"count": "many"}})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["StatusRejected", "count"]);
    t.wait_event("p", &["Warning", "StatusRejected", "count"]);
    assert_eq!(t.get("Probe", "p")["status"]["count"], 1);
}

#[test]
fn an_event_is_recorded_once_over_passes_restarts_and_reloads_until_it_happens_anew() {
    let t = Test::shared();
    let host = t.run("probe");
    let reporting = |note: &str| {
        let event = json!({"type": "Normal", "reason": "Said", "action": "Speak", "note": note});
        probe("p", json!({"events": [event], "next": "300ms", "logs": [{"message": "one more pass"}]}))
    };
    let parent = t.state(reporting("hello"));
    let event = t.wait_event("p", &["Normal", "Said", "hello"]);
    assert_eq!((event.text("/regarding/uid"), event.text("/action")), (parent.uid(), "Speak"));
    assert_eq!(event["reportingController"], "probe.windlass.dev/probe");
    assert!(writes_to(&host.settle(), "events")[0].uri.starts_with("/apis/events.k8s.io/v1/"));

    let more_passes = || {
        let passes = host.logged(&["one more pass"]).len();
        eventually("the timer to start more passes", || host.logged(&["one more pass"]).len() > passes + 2);
    };
    t.touch("Probe", "p");
    more_passes();
    host.restart();
    more_passes();
    host.reload(&Plugin::built("probe").stamped("again"));
    more_passes();
    host.assert_quiet(secs(0));

    t.state(reporting(&"é".repeat(2000)));
    assert!(t.wait_event("p", &["éé"]).text("/note").len() <= 1024);
    t.state(reporting("hello"));
    eventually_eq("the first Event to be recorded again", || t.events("p").len(), 3);
}

#[test]
fn a_failure_that_lasts_is_retried_and_reported_once() {
    let t = Test::shared();
    let host = t.run("script");
    t.create(script("p", json!([])).with(json!({"spec": {"fail": "trap"}})));
    t.wait_event("p", &["Warning", "trap"]);
    host.settle();
    host.restart();
    eventually("retries", || host.logged(&["pass failed"]).len() > 2);
    host.assert_quiet(secs(0));
    assert_eq!(t.events("p").len(), 1);
}

#[test]
fn the_values_of_a_secret_reach_no_status_event_or_log() {
    let t = Test::shared();
    let host = t.host().plugin("probe").args(&["--log-level", "debug"]).start();
    let (password, pin) = ("correct-horse-battery", 73914628);
    let echoed = secret("echoed", json!({"password": password}))
        .with(json!({"metadata": {"labels": {"a": format!("{password}!")}}}));
    let wrong_shape = object("v1", "Secret", "shape", json!({"data": {"pin": pin}}));
    let parent = t.state(probe("p", json!({"children": [child(echoed), child(wrong_shape)]})));
    assert_eq!(states(&parent), "echoed=invalid shape=invalid");
    assert_mentions(&parent["status"]["children"][0]["message"], &["Secret", "echoed", "[redacted]"]);
    host.wait_log(&["pass failed", "[redacted]"]);

    let everything = format!("{} {:?} {}", parent["status"], t.events("p"), host.log());
    assert!(!everything.contains(password) && !everything.contains(&pin.to_string()), "{everything}");
}

#[test]
fn a_plugins_log_lines_name_the_parent_stay_one_line_each_and_are_limited() {
    let t = Test::shared();
    let host = t.host().plugin("probe").limit("logSize", "2Ki").start();
    let logs =
        json!([{"message": "first\nsecond", "fields": {"colour": "teal"}}, {"message": "chatter", "repeat": 5000}]);
    t.state(probe("talker", json!({"logs": logs})));
    t.wait_condition("Probe", "talker", "Ready", "True");
    host.wait_log(&["first", "second", "teal", "talker", "pass_id"]);
    let (passes, lines) = (host.logged(&["teal"]).len(), host.logged(&["chatter"]).len());
    assert!(lines > 0 && lines <= passes * 2048 / "chatter".len(), "{lines} lines in {passes} passes");
}
