//! Plans that the host rejects as a whole.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn each_bad_plan_writes_and_deletes_nothing_and_names_the_child() {
    let t = Test::shared();
    let host = t.host().plugin("probe").limit("children", "5").limit("planSize", "4Mi").start();
    t.state(probe("p", json!({"children": [plain("old")]})));
    host.settle();

    let with_metadata = |metadata| map("x", json!({"object": {"metadata": metadata}}));
    let cases = [
        (vec![plain("x"), map("y", json!({"key": "x"}))], "duplicate key"),
        (vec![map("x", json!({"key": "first"})), plain("x")], "duplicate object"),
        (vec![map("x", json!({"after": ["y"]})), map("y", json!({"requires": ["x"]}))], "cycle"),
        (vec![map("x", json!({"after": ["nobody"]}))], "not in the plan"),
        (vec![child(service("x", 80))], "Service (v1) is not declared"),
        (vec![child(secret("x", json!({}))).with(json!({"mode": "patch"}))], "patches"),
        (vec![with_metadata(json!({"namespace": "default"}))], "namespace default is out of scope"),
        (vec![with_metadata(json!({"name": null, "generateName": "x-"}))], "set metadata.name"),
        (vec![with_metadata(json!({"name": "../secrets/x"}))], "not an object's name"),
        (vec![map("x", json!({"withdraw": true}))], "only for the mode patch"),
        (vec![map("x", json!({"lifetime": "forever", "replace": true}))], "lifetime is forever"),
        (["a", "b", "c", "d", "x"].map(plain).into(), "the limit is 5"),
    ];
    for (bad, why) in cases {
        t.state(probe("p", json!({"children": ([vec![plain("good")], bad].concat())})));
        t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["PlanRefused", r#"child "x""#, why]);
        t.wait_condition_saying("Probe", "p", "Ready", "False", &[why]);
        t.wait_event("p", &["Warning", "PlanRefused", why]);
    }
    for (spec, words) in [
        (json!({"rawChildren": [{"key": "x", "text": "{"}]}), [r#"child "x""#, "not valid JSON"]),
        (json!({"generated": {"count": 1, "size": 3_200_000}}), [r#"child "p-0""#, "too large"]),
        (json!({"generated": {"count": 5, "size": 1_000_000}}), ["plan size limit", "planSize"]),
    ] {
        t.apply(probe("p", spec));
        t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &words);
    }
    let writes = host.settle();
    assert!(writes.iter().all(|write| matches!(&*write.resource, "probes/status" | "events")), "{writes:?}");
    assert_eq!(t.maps(), ["old"]);

    let parent = t.state(probe("p", json!({"children": [plain("good")]})));
    assert_eq!((states(&parent).as_str(), parent.condition(PROBE_RECONCILED)), ("good=created old=deleted", None));
}
