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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_removes_what_has_gone_at_any_depth_and_repeats_nothing() {
        let old = json!({"image": "a", "settings": {"gone": 1, "same": 2}, "suspend": true});
        let new = json!({"image": "a", "settings": {"same": 2, "added": {"x": 1}}});
        assert_eq!(merge_patch(&old, &new), json!({"settings": {"gone": null, "added": {"x": 1}}, "suspend": null}));
        assert_eq!(merge_patch(&old, &old), json!({}));
    }
}
