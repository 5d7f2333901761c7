//! Whether an object still is as we applied it, judged by the fields that our manager owns.
//!
//! An edit, a removal or a scale takes the field from our manager. A default, a normalised value or another's addition
//! does not. `set` is a node of `fieldsV1`: `f:name` for a field, `k:{keys}` or `v:value` for a list item, `.` for the
//! node itself, and no members at all for a value that is owned as a whole.

use std::cell::LazyCell;

use serde_json::{Map, Value};

use crate::{manifest::Kind, object::Object, pointer};

/// No manager owns these.
const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

type Set = Map<String, Value>;

/// The pointer of a field of `intent` that `manager` no longer owns.
pub fn lost_field(kind: &Kind, intent: &Value, live: &Object, manager: &str) -> Option<String> {
    let set: Set = live.applied_by(manager).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let live_value = LazyCell::new(|| live.value());
    let at = |path: &str| pointer::counterpart(path, intent, &live_value);
    // Only a schema that preserves unknown fields lets a manager own a map and none of its fields.
    let custom = kind.group().contains('.') && !kind.group().ends_with(".k8s.io");
    let lost = |path: &str, wanted: &Value, owned: bool| match wanted {
        // An empty list of keyed items is owned by nobody, so ownership says nothing about it.
        Value::Array(items) if items.is_empty() => !owned && at(path).is_some_and(|live| live != wanted),
        Value::Object(fields) if fields.is_empty() => !owned && live.whole,
        Value::Object(_) if owned => custom && live.whole && !at(path).is_some_and(|live| includes(live, wanted)),
        _ => !owned && has_value(wanted),
    };
    first_lost(&mut String::new(), intent, Some(&set), &lost)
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
    set: Option<&Set>,
    lost: &impl Fn(&str, &Value, bool) -> bool,
) -> Option<String> {
    let owned_whole = set.is_some_and(Set::is_empty) && !path.is_empty();
    let mut descend = |segment: &str, wanted: &Value, set: Option<&Set>| {
        let above = path.len();
        path.push_str(&pointer::join("", segment));
        let found = if IDENTITY.contains(&path.as_str()) { None } else { first_lost(path, wanted, set, lost) };
        path.truncate(above);
        found
    };
    match (wanted, set) {
        (Value::Object(fields), _) if !owned_whole && !fields.is_empty() => {
            fields.iter().find_map(|(name, field)| descend(name, field, set.and_then(|set| field_set(set, name))))
        }
        (Value::Array(items), Some(set)) if !owned_whole => {
            let sets = item_sets(set, items);
            items.iter().zip(sets).enumerate().find_map(|(index, (item, set))| descend(&index.to_string(), item, set))
        }
        _ => lost(path, wanted, set.is_some()).then(|| path.clone()),
    }
}

fn field_set<'a>(set: &'a Set, name: &str) -> Option<&'a Set> {
    set.get(&format!("f:{name}"))?.as_object()
}

/// How many of its keys the item leaves to defaults, if `member` can be this item at all.
fn defaulted_keys(member: &Value, keyed: bool, item: &Value) -> Option<usize> {
    let Some(keys) = member.as_object().filter(|_| keyed) else { return (member == item).then_some(0) };
    let agrees = keys.iter().all(|(name, key)| item[name].is_null() || item[name] == *key);
    agrees.then(|| keys.keys().filter(|name| item[name.as_str()].is_null()).count())
}

/// The node of each item. Items that state all their keys choose first, so that port 53 with the default protocol does
/// not take the node of port 53 with UDP.
fn item_sets<'a>(set: &'a Set, items: &[Value]) -> Vec<Option<&'a Set>> {
    let parse = |(name, node): (&String, &'a Value)| {
        let member: Value = serde_json::from_str(name.get(2..)?).ok()?;
        Some((member, name.starts_with("k:"), node.as_object()?))
    };
    let mut free: Vec<_> = set.iter().filter_map(parse).collect();
    let mut chosen = vec![None; items.len()];
    for exact in [true, false] {
        for (item, chosen) in items.iter().zip(&mut chosen).filter(|(_, chosen)| chosen.is_none()) {
            let fits = |(member, keyed, _): &(Value, bool, &Set)| {
                defaulted_keys(member, *keyed, item).is_some_and(|defaulted| !exact || defaulted == 0)
            };
            *chosen = free.iter().position(fits).map(|index| free.swap_remove(index).2);
        }
    }
    chosen
}

/// Whether applying `patch` as `manager` would change nothing. With no mark there is no hash, so values are compared.
pub fn patch_holds(patch: &Value, live: &Object, manager: &str) -> bool {
    let set: Set = live.applied_by(manager).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut patch = patch.clone();
    IDENTITY.iter().for_each(|path| pointer::remove(&mut patch, path));
    let Some(fields) = patch.as_object_mut() else { return false };
    fields.retain(|name, field| name != "metadata" || field.as_object().is_some_and(|rest| !rest.is_empty()));
    if set.is_empty() { fields.is_empty() } else { holds(&set, &patch, &live.value()) }
}

fn holds(set: &Set, wanted: &Value, live: &Value) -> bool {
    let members = set.keys().filter(|name| *name != ".").count();
    match wanted {
        Value::Object(fields) if members > 0 => {
            let held = |(name, field): (&String, &Value)| {
                field_set(set, name).is_some_and(|set| holds(set, field, &live[name]))
            };
            members == fields.len() && fields.iter().all(held)
        }
        Value::Array(items) if members > 0 => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            let held = |(item, set): (&Value, Option<&Set>)| {
                set.is_some_and(|set| live.iter().any(|candidate| holds(set, item, candidate)))
            };
            members == items.len() && items.iter().zip(item_sets(set, items)).all(held)
        }
        _ => members == 0 && live == wanted,
    }
}

/// The managers that own the field at `path` of `intent` or a part of it.
pub fn rivals(managed_fields: &[Value], intent: &Value, path: &str) -> Vec<String> {
    let owns = |entry: &&Value| {
        let (mut set, mut wanted) = (entry["fieldsV1"].as_object(), intent);
        for segment in path.split('/').skip(1) {
            let next = wanted.pointer(&format!("/{segment}")).unwrap_or(&Value::Null);
            set = match (set, wanted) {
                (Some(whole), _) if whole.is_empty() => return true,
                (Some(set), Value::Array(_)) => item_sets(set, std::slice::from_ref(next))[0],
                (Some(set), _) => field_set(set, &pointer::unescape(segment)),
                (None, _) => return false,
            };
            wanted = next;
        }
        set.is_some()
    };
    let names = managed_fields.iter().filter(owns).filter_map(|entry| entry["manager"].as_str());
    names.map(str::to_owned).collect()
}
