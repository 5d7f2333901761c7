//! Converts an object that lacks required fields, which a plugin's types would refuse.
//!
//! The API server sends such an object when a server-side apply comes at another version than the one before it: it has
//! what is left converted once it has taken out the earlier apply's fields. The gaps are filled in two ways, and whatever
//! then differs in the answers came from a gap.

use serde_json::{Value, json};

use super::conversion::schema_of;
use crate::plugin::manifest::Manifest;

/// None if the object lacks nothing.
pub fn fillings(manifest: &Manifest, object: &Value) -> Option<[Value; 2]> {
    let schema = schema_of(manifest, object)?;
    Some([0, 1].map(|way| filled(schema, object.clone(), way))).filter(|[one, _]| one != object)
}

fn filled(schema: &Value, mut value: Value, way: usize) -> Value {
    match &mut value {
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| stand_in(&schema["properties"][name], way));
            }
            for (name, field) in fields {
                let inner = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                *field = filled(inner, field.take(), way);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = filled(&schema["items"], item.take(), way)),
        _ => {}
    }
    value
}

fn stand_in(schema: &Value, way: usize) -> Value {
    if let Some(choice) = schema["enum"].get(way).or(schema["enum"].get(0)) {
        return choice.clone();
    }
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("string"), Some("date-time")) => json!(format!("200{way}-01-01T00:00:00Z")),
        (Some("string"), Some("date")) => json!(format!("200{way}-01-01")),
        // A digit also passes for a number or a quantity.
        (Some("string"), _) => json!((way + 1).to_string()),
        (Some("boolean"), _) => json!(way == 1),
        (Some("array"), _) => json!([]),
        (Some("object"), _) => json!({}),
        _ => json!(way + 1),
    }
}

/// The parts on which both agree. A list is kept or dropped as a whole, so that no item moves.
pub fn in_common(one: Value, other: &Value) -> Option<Value> {
    match (one, other) {
        (Value::Object(fields), Value::Object(others)) => {
            let shared = |(name, field): (String, Value)| Some((name.clone(), in_common(field, others.get(&name)?)?));
            let was_empty = fields.is_empty();
            let shared: serde_json::Map<_, _> = fields.into_iter().filter_map(shared).collect();
            (was_empty || !shared.is_empty()).then_some(shared.into())
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.into_iter().zip(others).map(|(item, other)| in_common(item, other)).collect()
        }
        (one, other) => (one == *other).then_some(one),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_comes_of_a_gap_is_left_out_of_the_answer() {
        let port = json!({"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}});
        let schema = json!({"required": ["spec"], "properties": {"spec": {
            "type": "object", "required": ["title", "mode", "main"],
            "properties": {"title": {"type": "string"}, "mode": {"enum": ["a", "b"]}, "main": port, "more": {"items": port}},
        }}});
        let convert = |object: &Value| {
            let [one, other] = [0, 1].map(|way| {
                let spec = filled(&schema, object.clone(), way)["spec"].take();
                assert!(spec["title"].is_string() && spec["mode"].is_string() && spec["main"]["number"].is_u64());
                json!({"kind": "Site", "spec": {"renamed": spec}})
            });
            in_common(one, &other).unwrap()
        };
        assert_eq!(convert(&json!({})), json!({"kind": "Site"}));
        let spec = json!({"title": "t", "more": [{"name": "http"}]});
        assert_eq!(convert(&json!({"spec": spec}))["spec"]["renamed"], spec);
    }
}
