//! The schema of a plugin's settings, and their decoding.

use std::any::TypeId;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{error::Result, json};

fn is_none<S: 'static>() -> bool {
    TypeId::of::<S>() == TypeId::of::<()>()
}

pub fn decode<S: DeserializeOwned + 'static>(settings: &Value) -> Result<S> {
    let settings = if is_none::<S>() { &Value::Null } else { settings };
    json::decode(settings).map_err(|error| error.about("the settings cannot be decoded"))
}

pub fn schema<S: JsonSchema + 'static>() -> Option<Value> {
    if is_none::<S>() {
        return None;
    }
    let generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<S>().to_value();
    refuse_unknown(&mut schema);
    Some(schema)
}

/// Makes a misspelt setting an error at load, whether or not the type has `deny_unknown_fields`.
fn refuse_unknown(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let has = |names: &[&str]| names.iter().any(|name| keywords.contains_key(*name));
    if has(&["properties"]) && !has(&["additionalProperties", "unevaluatedProperties"]) {
        // A flattened enum lists its fields in branches, which `additionalProperties` does not look into.
        let keyword = if has(&["oneOf", "anyOf", "allOf"]) { "unevaluatedProperties" } else { "additionalProperties" };
        keywords.insert(keyword.into(), false.into());
    }
    let properties = keywords.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(Map::values_mut).for_each(refuse_unknown);
    for nested in ["items", "additionalProperties"] {
        if let Some(inner) = keywords.get_mut(nested) {
            refuse_unknown(inner);
        }
    }
}
