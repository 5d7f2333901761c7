//! What differs between two values, field by field.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use serde_json::Value;

/// Fields that tell the items of a list apart, so that an insertion does not show as a change to every later item.
const ITEM_KEYS: [&str; 4] = ["key", "name", "type", "parent"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.containers[name=app].image`. Empty for the whole value.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

pub fn between(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk(String::new(), Some(before), Some(after), &mut changes);
    changes
}

fn walk(path: String, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                walk(field_path(&path, key), before.get(key), after.get(key), changes);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => walk_lists(&path, before, after, changes),
        _ => changes.push(FieldChange { path, before: before.cloned(), after: after.cloned() }),
    }
}

fn walk_lists(path: &str, before: &[Value], after: &[Value], changes: &mut Vec<FieldChange>) {
    let keyed = ITEM_KEYS.iter().find_map(|key| Some((key, names(before, key)?, names(after, key)?)));
    let Some((key, old_names, new_names)) = keyed else {
        for index in 0..before.len().max(after.len()) {
            walk(format!("{path}[{index}]"), before.get(index), after.get(index), changes);
        }
        return;
    };
    let (kept, added): (Vec<&str>, Vec<&str>) = new_names.iter().partition(|name| old_names.contains(name));
    for name in old_names.iter().chain(&added) {
        let is_it = |item: &&Value| item[key] == *name;
        walk(format!("{path}[{key}={name}]"), before.iter().find(is_it), after.iter().find(is_it), changes);
    }
    if !old_names.iter().filter(|name| kept.contains(name)).eq(&kept) {
        let order = |names: &[&str]| Some(names.join(", ").into());
        changes.push(FieldChange {
            path: format!("{path} (order)"),
            before: order(&old_names),
            after: order(&new_names),
        });
    }
}

/// Each item's `key`, if all have one and no two share it.
fn names<'a>(items: &'a [Value], key: &str) -> Option<Vec<&'a str>> {
    let mut seen = HashSet::new();
    items.iter().map(|item| item[key].as_str().filter(|name| seen.insert(*name))).collect()
}

pub(crate) fn field_path(path: &str, key: &str) -> String {
    let simple = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    match (simple, path) {
        (true, "") => key.to_owned(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{}]", Value::from(key)),
    }
}
