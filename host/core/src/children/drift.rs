//! Whether an object still is as we applied it, judged by the fields that our manager owns.
//!
//! An edit, a removal or a scale takes the field from our manager. A default, a normalised value or another's addition
//! does not.

use std::cell::LazyCell;

use serde::Deserialize;
use serde_json::Value;

use crate::object::{Object, field_set::FieldSet, kind::Kind, pointer};

/// No manager owns these.
const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

/// The pointer of a field of `desired` that `manager` no longer owns.
pub fn lost_field(kind: &Kind, desired: &Value, live: &Object, manager: &str) -> Option<String> {
    let set = FieldSet::parse(live.applied_by(manager));
    let live_value = LazyCell::new(|| live.value());
    let at = |path: &str| pointer::counterpart(path, desired, &live_value);
    // Only a schema that preserves unknown fields lets a manager own a map and none of its fields.
    let custom = kind.is_custom();
    let lost = |path: &str, wanted: &Value, owned: bool| match wanted {
        // An empty list of keyed items is owned by nobody, so ownership says nothing about it.
        Value::Array(items) if items.is_empty() => !owned && at(path).is_some_and(|live| live != wanted),
        Value::Object(fields) if fields.is_empty() => !owned && live.full,
        Value::Object(_) if owned => custom && live.full && !at(path).is_some_and(|live| includes(live, wanted)),
        _ => !owned && has_value(wanted),
    };
    first_lost(&mut String::new(), desired, Some(&set), &lost)
}

/// Lists that are merged by `name` although their order matters. Moving an item takes no field from its manager.
const ORDERED: [&str; 4] = ["initContainers", "containers", "env", "webhooks"];

/// The pointer of a list in which the planned items are not in the planned order. Others' items may lie between them.
pub fn reordered_list(desired: &Value, live: &Object) -> Option<String> {
    let mut lists = Vec::new();
    ordered_lists(&mut String::new(), desired, &mut lists);
    if lists.is_empty() || !live.full {
        return None;
    }
    let live = live.value();
    lists.into_iter().find_map(|(path, wanted)| {
        let items = pointer::counterpart(&path, desired, &live)?.as_array()?;
        let positions = wanted.iter().filter_map(|wanted| items.iter().position(|item| item["name"] == wanted["name"]));
        (!positions.is_sorted()).then_some(path)
    })
}

fn ordered_lists<'a>(path: &mut String, value: &'a Value, lists: &mut Vec<(String, &'a [Value])>) {
    let mut descend = |segment: &str, inner: &'a Value| {
        let above = path.len();
        pointer::push(path, segment);
        if let Some(items) = inner.as_array().filter(|items| items.len() > 1 && ORDERED.contains(&segment)) {
            lists.push((path.clone(), items));
        }
        ordered_lists(path, inner, lists);
        path.truncate(above);
    };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(_, field)| field.is_object() || field.is_array()) {
                descend(name, field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                descend(&index.to_string(), item);
            }
        }
        _ => {}
    }
}

/// Null stands for an `initial` path.
fn has_value(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty() || fields.values().any(has_value),
        _ => !value.is_null(),
    }
}

fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| includes(&live[name], field)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        (Value::Number(live), Value::Number(wanted)) => live.as_f64() == wanted.as_f64(),
        _ => wanted.is_null() || live == wanted,
    }
}

fn first_lost(
    path: &mut String,
    wanted: &Value,
    set: Option<&FieldSet>,
    lost: &impl Fn(&str, &Value, bool) -> bool,
) -> Option<String> {
    let owned_whole = set.is_some_and(FieldSet::is_empty) && !path.is_empty();
    let mut descend = |segment: &str, wanted: &Value, set: Option<&FieldSet>| {
        let above = path.len();
        pointer::push(path, segment);
        let found = if IDENTITY.contains(&path.as_str()) { None } else { first_lost(path, wanted, set, lost) };
        path.truncate(above);
        found
    };
    match (wanted, set) {
        (Value::Object(fields), _) if !owned_whole && !fields.is_empty() => {
            fields.iter().find_map(|(name, field)| descend(name, field, set.and_then(|set| set.field(name))))
        }
        (Value::Array(items), Some(set)) if !owned_whole => {
            let sets = set.items(items);
            items.iter().zip(sets).enumerate().find_map(|(index, (item, set))| descend(&index.to_string(), item, set))
        }
        _ => lost(path, wanted, set.is_some()).then(|| path.clone()),
    }
}

/// Whether applying `patch` as `manager` would change nothing. With no mark there is no hash, so values are compared.
pub fn patch_holds(patch: &Value, live: &Object, manager: &str) -> bool {
    let set = FieldSet::parse(live.applied_by(manager));
    let mut patch = patch.clone();
    IDENTITY.iter().for_each(|path| pointer::remove(&mut patch, path));
    let Some(fields) = patch.as_object_mut() else { return false };
    fields.retain(|name, field| name != "metadata" || field.as_object().is_some_and(|rest| !rest.is_empty()));
    if set.is_empty() { fields.is_empty() } else { holds(&set, &patch, &live.value()) }
}

fn holds(set: &FieldSet, wanted: &Value, live: &Value) -> bool {
    let members = set.parts();
    match wanted {
        Value::Object(fields) if members > 0 => {
            let held =
                |(name, field): (&String, &Value)| set.field(name).is_some_and(|set| holds(set, field, &live[name]));
            members == fields.len() && fields.iter().all(held)
        }
        Value::Array(items) if members > 0 => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            let held = |(item, set): (&Value, Option<&FieldSet>)| {
                set.is_some_and(|set| live.iter().any(|candidate| holds(set, item, candidate)))
            };
            members == items.len() && items.iter().zip(set.items(items)).all(held)
        }
        _ => members == 0 && live == wanted,
    }
}

/// The managers that own the field at `path` of `desired` or a part of it.
pub fn managers_of(managed_fields: &[Value], desired: &Value, path: &str) -> Vec<String> {
    let owns = |entry: &&Value| {
        let root = FieldSet::deserialize(&entry["fieldsV1"]).ok();
        let (mut set, mut wanted) = (root.as_ref(), desired);
        for segment in path.split('/').skip(1) {
            let next = wanted.pointer(&format!("/{segment}")).unwrap_or(&Value::Null);
            set = match (set, wanted) {
                (Some(whole), _) if whole.is_empty() => return true,
                (Some(set), Value::Array(_)) => set.items(std::slice::from_ref(next))[0],
                (Some(set), _) => set.field(&pointer::unescape(segment)),
                (None, _) => return false,
            };
            wanted = next;
        }
        set.is_some()
    };
    let names = managed_fields.iter().filter(owns).filter_map(|entry| entry["manager"].as_str());
    names.map(str::to_owned).collect()
}
