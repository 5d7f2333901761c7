//! What is refused before any write, and each limit at the figure of `docs/limits.md` and just above it.

use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::Cause,
        plan::{Child, Lifetime, Mode},
        report::{Condition, ConditionStatus, Event, EventType, Report},
    },
    children::body::{parse_body, parsed_size},
    object::{Object, selector::Selector},
    plugin::{
        limits::{KIB, Limits, MIB},
        manifest::Manifest,
        settings::Settings,
    },
    status::{event::Occasion, merge::Update, schema::StatusSchema},
};

use crate::{check, child, desired, site};

fn map(key: &str) -> Child {
    child(key, "ConfigMap", json!({}))
}

#[test]
fn a_refusal_names_the_child_and_the_cause() {
    let named = |metadata: Value| child("b", "ConfigMap", json!({"metadata": metadata}));
    let cases = [
        (Child { key: "a".into(), ..map("b") }, "duplicate key"),
        (named(json!({"name": "a"})), "duplicate object"),
        (Child { after: vec!["b".into()], ..map("b") }, "cycle"),
        (Child { requires: vec!["c".into()], ..map("b") }, "not in the plan"),
        (child("b", "Pod", json!({})), "not declared"),
        (named(json!({"namespace": "elsewhere"})), "out of scope"),
        (named(json!({"generateName": "x-"})), "generateName"),
        (named(json!({"name": "../a"})), "not an object's name"),
        (named(json!({"labels": "x"})), "must be a map"),
        (named(json!({"ownerReferences": [{"uid": "other", "controller": true}]})), "another controller"),
        (Child { object: "{".into(), ..map("b") }, "not valid JSON"),
        (Child { withdraw: true, ..map("b") }, "only for the mode patch"),
        (Child { mode: Mode::Patch, adopt: true, ..map("b") }, "a patch takes only"),
        (Child { replace: true, ..child("b", "PersistentVolumeClaim", json!({})) }, "forever"),
        (Child { initial: vec!["spec.replicas".into()], ..map("b") }, "JSON pointer"),
        (child("b", "Secret", json!({"stringData": {"k": 1}})), "must be a string"),
    ];
    for (bad, words) in cases {
        let key = format!("child {:?}", bad.key);
        let message = check(vec![map("a"), bad]).unwrap_err().message;
        assert!(message.starts_with(&key) && message.contains(words), "{message}");
    }
}

#[test]
fn a_claim_outlives_its_parent_unless_the_plan_says_otherwise() {
    let claim = child("a", "PersistentVolumeClaim", json!({}));
    assert!(desired(claim.clone()).body()["metadata"]["ownerReferences"].is_null());
    assert!(desired(Child { lifetime: Some(Lifetime::Parent), ..claim }).mark.owner_reference);
}

#[test]
fn an_object_that_was_read_and_handed_back_has_the_same_hash() {
    let wanted = desired(child("a", "Secret", json!({"stringData": {"k": "v"}})));
    let mut read = Value::clone(&wanted.body());
    (read["metadata"]["uid"], read["metadata"]["resourceVersion"], read["status"]) =
        (json!("u"), json!("7"), json!({}));
    assert_eq!(read["data"], json!({"k": "dg=="}));
    assert_eq!(desired(child("a", "Secret", read)).mark, wanted.mark);
}

#[track_caller]
fn allows_up_to(limit: usize, allowed: impl Fn(usize) -> bool) {
    assert_eq!((allowed(limit), allowed(limit + 1)), (true, false));
}

/// Pads the string `"PAD"` in `value` so that its text has `bytes` bytes.
fn padded(value: Value, bytes: usize) -> String {
    let text = value.to_string();
    text.replace("PAD", &"x".repeat(bytes + 3 - text.len()))
}

#[test]
fn each_limit_of_a_plan_holds_at_its_edge() {
    let fits = |children| check(children).map_err(|failure| assert_eq!(failure.cause, Cause::TooLarge)).is_ok();
    allows_up_to(10, |count| fits((0..count).map(|index| map(&index.to_string())).collect()));
    allows_up_to(512, |bytes| fits(vec![Child { key: "k".repeat(bytes), ..map("a") }]));
    allows_up_to(256, |count| fits(vec![Child { take_fields_from: vec!["old".into(); count], ..map("a") }]));
    allows_up_to(3 * MIB, |bytes| parse_body(&padded(json!({"data": "PAD"}), bytes)).is_ok());
    allows_up_to(100, |levels| parse_body(&format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))).is_ok());
}

#[test]
fn each_limit_of_a_report_holds_at_its_edge() {
    let condition =
        Condition { type_: "A".into(), status: ConditionStatus::True, reason: "R".into(), message: String::new() };
    let event = Event { type_: EventType::Normal, reason: "R".into(), action: "A".into(), note: String::new() };
    let fits = |report| Update::check(&report, true).is_ok();
    allows_up_to(64, |count| fits(Report { conditions: vec![condition.clone(); count], ..Report::default() }));
    allows_up_to(16, |count| fits(Report { events: vec![event.clone(); count], ..Report::default() }));
    let body = |bytes| Some(padded(json!({"a": "PAD"}), bytes));
    allows_up_to(3 * MIB, |bytes| fits(Report { body: body(bytes), ..Report::default() }));

    let is_whole = |stored: &Value, bytes: usize, limit: usize| {
        let stored = stored.as_str().unwrap();
        assert_eq!(stored.len(), limit);
        stored == "x".repeat(bytes)
    };
    allows_up_to(32 * KIB, |bytes| {
        let conditions = vec![Condition { message: "x".repeat(bytes), ..condition.clone() }];
        let merged = Update { conditions, ..Update::default() }.merge(&Value::Null, None, &StatusSchema::open(), "t");
        is_whole(&merged.status["conditions"][0]["message"], bytes, 32 * KIB)
    });
    let (kind, time) = (&site(), jiff::Timestamp::UNIX_EPOCH);
    let parent = &Object::from_value(&json!({"metadata": {"name": "p", "namespace": "home"}}), kind).unwrap();
    let occasion = Occasion { kind, parent, source: "web", time };
    allows_up_to(KIB, |bytes| {
        is_whole(&occasion.event(&Event { note: "x".repeat(bytes), ..event.clone() })["note"], bytes, KIB)
    });
    allows_up_to(128, |bytes| {
        is_whole(&occasion.event(&Event { reason: "x".repeat(bytes), ..event.clone() })["reason"], bytes, 128)
    });
}

#[test]
fn each_limit_of_a_manifest_and_its_settings_holds_at_its_edge() {
    let controllers = json!([{"name": "site", "parent": site()}]);
    let manifest = json!({"manifestVersion": 1, "name": "web", "version": "PAD", "settingsSchema": {}, "controllers": controllers});
    allows_up_to(8 * MIB, |bytes| Manifest::parse(padded(manifest.clone(), bytes).as_bytes()).is_ok());
    for name in ["\"web\"", "\"site\""] {
        let named = |bytes| manifest.to_string().replace(name, &format!("{:?}", "n".repeat(bytes)));
        allows_up_to(40, |bytes| Manifest::parse(named(bytes).as_bytes()).is_ok());
    }
    let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
    let settings = |bytes| serde_json::from_str(&padded(json!({"a": "PAD"}), bytes)).unwrap();
    allows_up_to(256 * KIB, |bytes| Settings::check(&manifest, settings(bytes)).is_ok());
    allows_up_to(16 * KIB, |bytes| format!("a{}", " ".repeat(bytes - 1)).parse::<Selector>().is_ok());
}

#[test]
fn the_manual_gives_each_default_limit() {
    let page = include_str!("../../../../docs/limits.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let rows: Vec<_> = rows.map(|(name, rest)| (name, rest.split_once(" |").unwrap().0)).collect();
    let mut limits = Limits::default();
    rows.iter().for_each(|(name, default)| limits.set(name, default).unwrap());
    assert_eq!(limits, Limits { resident_memory_bytes: limits.memory_bytes, ..Limits::default() });
    assert!(page.contains(&format!("{}Mi unless it is set", Limits::default().resident_memory_bytes >> 20)));

    let choices = limits.set("", "").unwrap_err().split_once("choose from ").unwrap().1.replace(" and ", ", ");
    assert!(choices.split(", ").all(|choice| rows.iter().any(|(name, _)| *name == choice)), "{choices}");
    allows_up_to(3600, |seconds| Limits::default().set("timeout", &format!("{seconds}s")).is_ok());
}

#[test]
fn a_blank_setting_counts_as_not_set() {
    let schema = json!({"properties": {"host": {"type": "string", "default": "example.com"}}});
    let controllers = json!([{"name": "site", "parent": site()}]);
    let manifest = json!({"manifestVersion": 1, "name": "web", "version": "1", "settingsSchema": schema, "controllers": controllers});
    let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
    assert_eq!(Settings::check(&manifest, json!({"host": null})).unwrap().value()["host"], "example.com");
}

#[test]
fn the_size_of_a_parsed_body_counts_maps_but_not_json_in_a_string() {
    let dense = json!(vec![json!({"a": "\\"}); 1000]);
    let quoted = json!({"data": dense.to_string()}).to_string();
    assert!(parsed_size(dense.to_string()) > 650_000 && parsed_size(&quoted) < quoted.len() + 1000);
}
