//! What has to happen around an apply for a child to end as a fresh create would.

use windlass_core::{
    children::{
        replacement::{self, propagation},
        sharing::Claiming,
        siblings,
        stated::{PathHash, StatedFields},
    },
    object::write::Propagation,
};

use super::*;

const OURS: &str = "windlass/web/site";

fn entry(manager: &str, operation: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
}

fn keys(names: &[&str]) -> Value {
    names.iter().map(|name| (format!("f:{name}"), json!({}))).collect()
}

/// The keys that each manager owns, after a plan that stated `a` and `b` now states `a`.
fn claimed(entries: &[Value]) -> Option<Vec<(Value, Value)>> {
    let child = desired(child("c", "ConfigMap", json!({"data": {"a": "1"}})));
    let earlier = StatedFields::of(&json!({"data": {"a": "1", "b": "1"}}));
    let mut live = Value::clone(&child.body());
    live["data"] = json!({"a": "1", "b": "1", "theirs": "1"});
    let claiming = Claiming { child: &child, live: &live, manager: OURS, earlier, from_former_parent: false };
    let owned = |entry: &Value| (entry["manager"].clone(), entry["fieldsV1"]["f:data"].clone());
    Some(claiming.claim(entries)?.iter().map(owned).collect())
}

#[test]
fn a_restore_tool_gives_up_what_was_stated_and_keeps_the_rest() {
    let copy =
        json!({"f:metadata": {"f:labels": keys(&["windlass.dev/plugin"])}, "f:data": keys(&["a", "b", "theirs"])});
    let expected = vec![(json!("backup"), keys(&["theirs"])), (json!(OURS), keys(&["a", "b"]))];
    assert_eq!(claimed(&[entry("backup", "Update", copy)]), Some(expected));
}

#[test]
fn a_manager_that_set_a_field_after_us_keeps_it() {
    let ours = entry(OURS, "Apply", json!({"f:data": keys(&["a", "b"])}));
    for operation in ["Apply", "Update"] {
        assert_eq!(claimed(&[ours.clone(), entry("heir", operation, json!({"f:data": keys(&["a", "b"])}))]), None);
    }
}

#[test]
fn the_stored_form_of_stated_fields_is_fixed() {
    let body = json!({"kind": "X", "metadata": {"name": "n"}, "spec": {"env": [{"name": "A"}]}});
    let fields = StatedFields::of(&body);
    assert_eq!(fields.text(), "CAkNwJN8cBqpdwFnwITuGMvq7qE");
    assert!(StatedFields::parse(&fields.text()).contains(PathHash::of("/spec/env/0/name", &body)));
}

#[test]
fn only_the_siblings_that_a_refusal_points_at_are_cleared() {
    let kind = Kind::new("apps/v1", "Deployment", "deployments", true);
    let live =
        json!({"spec": {"replicas": 3, "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}}});
    let body = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let cleared = |message| siblings::cleared(&kind, &live, &body, message);
    let expected = json!({"spec": {"replicas": 3, "strategy": {"type": "Recreate"}}});
    assert_eq!(cleared("is invalid: spec.strategy.rollingUpdate: Forbidden: may not be specified"), [expected]);
    assert_eq!(cleared("is invalid: spec.template: Required value").len(), 0);
    assert_eq!(cleared("is invalid: spec.replicas: Invalid value: 3: field is immutable").len(), 0);
}

#[test]
fn pods_are_orphaned_only_for_a_workload_that_selects_them() {
    let old = json!({"spec": {"template": {"metadata": {"labels": {"app": "a", "tier": "db"}}}}});
    let policy = |group: &str, kind: &str, selector: Value| {
        propagation(
            &Kind::new(&format!("{group}/v1"), kind, "any", true),
            &old,
            &json!({"spec": {"selector": selector}}),
        )
    };
    let expression =
        |operator: &str| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": ["db"]}]});
    assert_eq!(policy("apps", "DaemonSet", json!({"matchLabels": {"app": "a"}})), Propagation::Orphan);
    assert_eq!(policy("apps", "Deployment", expression("In")), Propagation::Orphan);
    assert_eq!(policy("apps", "Deployment", expression("NotIn")), Propagation::Background);
    assert_eq!(policy("batch", "Job", Value::Null), Propagation::Background);
}

#[test]
fn a_rule_that_names_no_field_clears_one_sibling_at_a_time() {
    let live = json!({"spec": {"storage": {"key": "theirs", "local": {}}}});
    let body = json!({"spec": {"storage": {"s3": {}}}});
    let guesses =
        siblings::cleared(&site(), &live, &body, r#"spec.storage: Invalid value: "object": choose a backend"#);
    let storage = Vec::from_iter(guesses.iter().map(|guess| guess["spec"]["storage"].clone()));
    assert_eq!(storage, [json!({"local": {}, "s3": {}}), json!({"key": "theirs", "s3": {}})]);
}

#[test]
fn a_full_quota_allows_a_replacement_only_if_the_old_object_makes_the_room() {
    let service = Kind::new("v1", "Service", "services", true);
    let refusal =
        |name: &str, used| format!("exceeded quota: q, requested: {name}=1, used: {name}={used}, limited: {name}=2");
    let of_type = |name: &str| json!({"spec": {"type": name}});
    let fits =
        |old, message: String| replacement::frees_quota(&service, &of_type(old), &of_type("LoadBalancer"), &message);
    assert!(
        fits("ClusterIP", refusal("count/services", 2)) && fits("LoadBalancer", refusal("services.loadbalancers", 2))
    );
    assert!(!fits("ClusterIP", refusal("services.loadbalancers", 2)) && !fits("ClusterIP", refusal("services", 3)));
}

#[test]
fn order_at_deletion_reaches_past_a_child_that_is_never_deleted() {
    let after = |key: &str, child: Child| Child { after: vec![key.into()], ..child };
    let last = Child { ordered_deletion: true, ..child("last", "ConfigMap", json!({})) };
    let claim = child("claim", "PersistentVolumeClaim", json!({}));
    let plan =
        check(vec![child("first", "ConfigMap", json!({})), after("first", claim), after("claim", last)]).unwrap();
    assert!(!plan.children[0].mark.owner_reference && plan.children[2].mark.owner_reference);
    assert_eq!(plan.children[2].mark.after, ["claim", "first"]);
}
