use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_core::{
    abi::report::{Condition, ConditionStatus},
    status::{merge::Update, schema::StatusSchema},
};

use crate::seeded;

fn updates(types: &'static str) -> impl Strategy<Value = Update> {
    let condition = (types, any::<bool>(), "[a-c]{0,2}").prop_map(|(type_, holds, message)| Condition {
        type_,
        status: if holds { ConditionStatus::True } else { ConditionStatus::False },
        reason: "Because".into(),
        message,
    });
    let body =
        prop::option::of(prop::collection::btree_map("phase|size|unknown", 0..3, 0..3).prop_map(|map| json!(map)));
    (body, prop::collection::vec(condition, 0..4)).prop_map(|(body, conditions)| Update {
        body,
        conditions,
        observes: true,
        ..Update::default()
    })
}

fn schemas() -> impl Strategy<Value = StatusSchema> {
    (any::<bool>(), any::<bool>()).prop_map(|(open, stamped)| {
        let mut condition = json!({"type": {}, "status": {}, "reason": {}, "message": {}});
        let mut status = json!({"phase": {}, "size": {"default": 9}});
        if stamped {
            (condition["lastTransitionTime"], condition["observedGeneration"]) = (json!({}), json!({}));
            status["observedGeneration"] = json!({});
        }
        status["conditions"] = json!({"items": {"properties": condition}});
        if open { StatusSchema::open() } else { StatusSchema::new(json!({"properties": status})) }
    })
}

fn conditions(status: &Value) -> Vec<Value> {
    status["conditions"].as_array().cloned().unwrap_or_default()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn saying_the_same_again_later_changes_nothing(earlier in updates("[AB]"), update in updates("[AB]"), schema in schemas()) {
        let stored = earlier.merge(&Value::Null, Some(1), &schema, "t1").status;
        let once = update.merge(&stored, Some(2), &schema, "t2").status;
        prop_assert_eq!(&update.merge(&once, Some(2), &schema, "t3").status, &once);
    }

    #[test]
    fn others_conditions_stay_and_fields_no_longer_reported_go(theirs in updates("[XY]"), ours in updates("[AB]")) {
        let stored = theirs.merge(&Value::Null, Some(1), &StatusSchema::open(), "t1").status;
        let merged = ours.merge(&stored, Some(2), &StatusSchema::open(), "t2").status;
        prop_assert!(conditions(&merged).starts_with(&conditions(&stored)));
        prop_assert_eq!(&merged["phase"], &ours.body.as_ref().unwrap_or(&stored)["phase"]);
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status(earlier in updates("A"), update in updates("A")) {
        let stored = earlier.merge(&Value::Null, Some(1), &StatusSchema::open(), "t1").status;
        let merged = update.merge(&stored, Some(2), &StatusSchema::open(), "t2").status;
        if let Some(now) = conditions(&merged).first() {
            let same = conditions(&stored).first().is_some_and(|before| before["status"] == now["status"]);
            prop_assert_eq!(&now["lastTransitionTime"], if same { "t1" } else { "t2" });
        }
    }

    #[test]
    fn only_the_plugins_own_fields_are_reported_as_dropped(update in updates("[AB]"), schema in schemas()) {
        let unknown = update.body.as_ref().is_some_and(|body| body.get("unknown").is_some()) && !schema.keeps(&["unknown"]);
        prop_assert_eq!(update.merge(&Value::Null, Some(1), &schema, "t").dropped, Vec::from_iter(unknown.then_some("status.unknown")));
    }
}

#[test]
fn a_stored_field_that_our_schema_lacks_is_not_ours_to_drop() {
    let stored = json!({"newer": 1, "conditions": [{"type": "Theirs", "newer": 2}]});
    let schema = StatusSchema::new(json!({"properties": {"conditions": {"items": {"properties": {"type": {}}}}}}));
    assert_eq!(Update::default().merge(&stored, Some(1), &schema, "t").status, stored);
}
