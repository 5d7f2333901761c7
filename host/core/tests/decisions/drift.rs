use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_core::{
    abi::plan::{Child, Mode},
    children::{
        desired::DesiredChild,
        drift::{lost_field, managers_of, patch_holds},
        initial::InitialValues,
        stated::StatedFields,
    },
    object::pointer,
};

use crate::{child, desired, live, seeded};

const MANAGER: &str = "windlass/web/site";

fn trees() -> impl Strategy<Value = Value> {
    let leaves =
        prop_oneof![any::<i32>().prop_map(Value::from), "[a-z]{0,3}".prop_map(Value::from), Just(json!(["atomic"]))];
    let tree = leaves.prop_recursive(3, 20, 4, |inner| {
        prop::collection::btree_map("[ab/~]{1,2}", inner, 1..4).prop_map(|map| json!(map))
    });
    tree.prop_map(|tree| json!({"spec": {"tree": tree}}))
}

fn leaves(value: &Value, path: String) -> Vec<String> {
    match value.as_object() {
        Some(fields) => fields.iter().flat_map(|(name, field)| leaves(field, pointer::join(&path, name))).collect(),
        None => vec![path],
    }
}

/// The set that an apply of `value` owns, less the field at `without`. The server drops nodes that own nothing.
fn owned(value: &Value, without: &str) -> Value {
    let mut set = json!({});
    for path in leaves(value, String::new()).into_iter().filter(|path| path != without) {
        pointer::put(&mut set, &path.replace('/', "/f:"), json!({}));
    }
    set
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn defaults_and_normalised_values_are_not_drift(tree in trees(), stored in trees()) {
        let wanted = desired(child("a", "Service", tree));
        let mut value = Value::clone(&wanted.body());
        value["spec"] = stored["spec"].clone();
        let object = live(&wanted, value, &owned(&wanted.body(), ""));
        prop_assert_eq!(lost_field(&wanted.kind, &wanted.enforced(), &object, MANAGER), None);
    }

    #[test]
    fn any_lost_field_is_drift_unless_it_is_initial(tree in trees(), choice: prop::sample::Index, initial: bool) {
        let lost = choice.get(&leaves(&tree, String::new())).clone();
        let wanted = desired(Child { initial: Vec::from_iter(initial.then(|| lost.clone())), ..child("a", "Service", tree) });
        let object = live(&wanted, Value::clone(&wanted.body()), &owned(&wanted.body(), &lost));
        prop_assert_eq!(lost_field(&wanted.kind, &wanted.enforced(), &object, MANAGER), (!initial).then_some(lost));
    }

    #[test]
    fn an_initial_value_is_outside_the_hash_and_is_carried(tree in trees(), choice: prop::sample::Index) {
        let path = choice.get(&leaves(&tree, String::new())).clone();
        let mut other = tree.clone();
        pointer::put(&mut other, &path, json!("set by another"));
        let [one, two] = [tree, other].map(|tree| desired(Child { initial: vec![path.clone()], ..child("a", "Service", tree) }));
        prop_assert_eq!(&one.mark.hash, &two.mark.hash);
        prop_assert_eq!(InitialValues::of(&one, &two.body(), &Default::default()).body_of(&one), two.body_to_write());
    }

    #[test]
    fn a_patch_holds_exactly_while_it_is_what_was_applied(applied in trees(), other in trees(), same: bool) {
        let wanted = if same { applied.clone() } else { other };
        let patch = |tree: &Value| desired(Child { mode: Mode::Patch, ..child("a", "Service", tree.clone()) });
        let object = live(&patch(&applied), Value::clone(&patch(&applied).body()), &owned(&applied, ""));
        prop_assert_eq!(patch_holds(&patch(&wanted).body(), &object, MANAGER), wanted == applied);
    }
}

fn dns() -> DesiredChild {
    desired(child("a", "Service", json!({"spec": {"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]}})))
}

#[test]
fn a_list_item_is_matched_by_its_keys_with_their_defaults() {
    let (tcp, udp) = (r#"k:{"port":53,"protocol":"TCP"}"#, r#"k:{"port":53,"protocol":"UDP"}"#);
    let node = json!({".": {}, "f:port": {}, "f:protocol": {}});
    let wanted = dns();
    let lost = |ports: Value| {
        let mut set = owned(&wanted.body(), "");
        set["f:spec"]["f:ports"] = ports;
        lost_field(&wanted.kind, &wanted.body(), &live(&wanted, Value::clone(&wanted.body()), &set), MANAGER)
    };
    assert_eq!(lost(json!({tcp: node, udp: node})), None);
    assert_eq!(lost(json!({udp: node})).as_deref(), Some("/spec/ports/0/port"));

    let editor = json!({"manager": "editor", "fieldsV1": {"f:spec": {"f:ports": {tcp: node}}}});
    let bystander = json!({"manager": "bystander", "fieldsV1": {"f:spec": {"f:type": {}}}});
    assert_eq!(managers_of(&[editor, bystander], &wanted.body(), "/spec/ports/0/port"), ["editor"]);
}

#[test]
fn an_initial_value_in_a_list_is_found_by_the_items_name() {
    let spec = json!({"spec": {"ports": [{"name": "web", "nodePort": 1}]}});
    let wanted = desired(Child { initial: vec!["/spec/ports/0/nodePort".into()], ..child("a", "Service", spec) });
    let stored = json!({"spec": {"ports": [{"name": "injected", "nodePort": 2}, {"name": "web", "nodePort": 3}]}});
    assert_eq!(
        InitialValues::of(&wanted, &stored, &StatedFields::of(&wanted.body())).body_of(&wanted)["spec"]["ports"],
        json!([{"name": "web", "nodePort": 3}])
    );
}
