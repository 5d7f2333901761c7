//! The difference between two objects, as a request can send it.

use serde_json::{Map, Value};

/// The JSON merge patch that turns `from` into `to`.
pub fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter(|(name, field)| old.get(*name) != Some(field));
    let changed = changed.map(|(name, field)| (name.clone(), merge_patch(&from[name], field)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}
