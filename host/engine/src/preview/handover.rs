//! The fields that go when a child is taken over from an older field manager. Taking over is two writes, and a dry run
//! of the second knows nothing of the first.

use serde_json::Value;
use windlass_core::object::Object;

/// `applied` without the fields that `entries`, the managedFields after the first write, give to `manager` alone and
/// that it no longer states.
pub(super) fn without_dropped_fields(applied: &Object, entries: &[Value], manager: &str) -> Value {
    let (ours, others): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
    let stated = applied.applied_by(manager).and_then(|set| serde_json::from_str(set).ok()).unwrap_or(Value::Null);
    let kept: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).chain([&stated]).collect();
    let mut value = applied.value();
    for entry in ours {
        remove(&mut value, &entry["fieldsV1"], &kept);
    }
    value
}

fn remove(value: &mut Value, taken: &Value, kept: &[&Value]) {
    for (member, inner) in taken.as_object().into_iter().flatten() {
        let kept: Vec<_> = kept.iter().filter_map(|set| set.get(member)).collect();
        let owned_whole = inner.as_object().is_none_or(|inner| inner.is_empty() || inner.contains_key("."));
        let stays = |field: &mut Value| {
            remove(field, inner, &kept);
            !(kept.is_empty() && owned_whole)
        };
        match (&mut *value, member.split_once(':')) {
            (Value::Object(fields), Some(("f", name))) => fields.retain(|key, field| key != name || stays(field)),
            (Value::Array(items), Some(("k" | "v", text))) => {
                let wanted: Value = serde_json::from_str(text).unwrap_or_default();
                let is_it = |item: &Value| match &wanted {
                    Value::Object(keys) => keys.iter().all(|(name, key)| item[name] == *key),
                    scalar => item == scalar,
                };
                items.retain_mut(|item| !is_it(item) || stays(item));
            }
            _ => {}
        }
    }
}
