//! The controllers in `plugins/`, as their users meet them.

mod copier;
mod database;
mod kea_api;
mod model_route;
mod passthrough_model;
mod stack;
mod terdut_server;
mod together;

use windlass_cluster_tests::*;

/// Where `actual` departs from `expected`. Further fields are allowed, since servers add defaults; further items are
/// not, and a null stands for an absent field.
fn departure(actual: &Value, expected: &Value) -> Option<String> {
    let within = |step: &dyn ToString, found: Option<String>| found.map(|rest| format!("/{}{rest}", step.to_string()));
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().find_map(|(name, field)| within(name, departure(&actual[name], field)))
        }
        (Value::Array(actual), Value::Array(items)) if actual.len() == items.len() => {
            items.iter().enumerate().find_map(|(index, item)| within(&index, departure(&actual[index], item)))
        }
        _ => (actual != expected).then(|| format!(" is {actual} and should be {expected}")),
    }
}

fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    fields.with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
}

fn kind_of(object: &Value) -> String {
    format!("{}/{}", object.text("/apiVersion"), object.text("/kind"))
}

/// Waits until the object has these fields, as [`departure`] reads them, and returns it.
#[track_caller]
fn wait_has(api: &Api, kind: &str, name: &str, expected: &Value) -> Value {
    eventually(&format!("{kind} {name} to be as expected"), || {
        let live = api.find(kind, name).ok_or("it does not exist")?;
        departure(&live, expected).map_or(Ok(live), Err)
    })
}

#[track_caller]
fn wait_like(api: &Api, expected: &Value) -> Value {
    wait_has(api, &kind_of(expected), expected.name(), expected)
}

fn owned_by(parent: &Value, child: &Value) -> Value {
    child.with(json!({"metadata": {"ownerReferences": [parent.as_owner()]}}))
}

fn unowned(child: Value) -> Value {
    let mut expected = child;
    expected["metadata"]["ownerReferences"] = Value::Null;
    expected
}

/// The resourceVersion that each of these objects has now.
fn versions(api: &Api, objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| api.get(&kind_of(object), object.name()).resource_version().to_owned()).collect()
}

#[track_caller]
fn assert_untouched(api: &Api, before: &Value) {
    assert_eq!(api.get(&kind_of(before), before.name()), *before);
}

/// Creates an object as an operator built with controller-runtime does: by a plain create, as `manager`.
fn create_as_older_operator(api: &Api, object: &Value) -> Value {
    api.as_manager("manager").create(without_nulls(object))
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            set.map(|(name, field)| (name, without_nulls(field))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}

/// Waits until the host has marked an older operator's child, and asserts that it is the same object as before.
#[track_caller]
fn wait_taken_over(api: &Api, before: &Value) -> Value {
    let marked = |live: &Value| live["metadata"]["labels"].get("windlass.dev/plugin").is_some();
    let after = api.wait_until(&kind_of(before), before.name(), marked);
    assert_eq!((after.uid(), after.owners()), (before.uid(), before.owners()));
    after
}
