//! Between JSON and authors' types.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::error::{Cause, Error, Result};

pub fn parse(text: &[u8]) -> Result<Value> {
    serde_json::from_slice(text).map_err(|error| Error::new(Cause::Invalid, format!("not JSON: {error}")))
}

/// The error names the field.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| Error::new(Cause::Invalid, error.to_string()))
}

/// The error names the object and the field.
pub fn decode_object<T: DeserializeOwned>(object: &Value) -> Result<T> {
    decode(object).map_err(|error| {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let subject = match object["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("{kind} {namespace}/{name}"),
            None => format!("{kind} {name}"),
        };
        if kind == "Secret" {
            // serde quotes the value that it could not use.
            let field = error.message().split(": ").next().unwrap_or_default();
            return Error::new(Cause::Invalid, format!("{subject}: cannot be decoded at {field}"));
        }
        error.about(format_args!("{subject}: cannot be decoded"))
    })
}

/// A parent, or an object that a hook is given.
///
/// A status in which only the host has written counts as none. Any other must fit the type: it may hold the only record
/// of something that the controller made, which a pass without it would make again or never clean up.
pub fn decode_own<T: DeserializeOwned>(mut object: Value) -> Result<T> {
    if let Ok(decoded) = decode_object(&object) {
        return Ok(decoded);
    }
    if let Some(fields) = object.as_object_mut() {
        fields.entry("spec").or_insert_with(|| json!({}));
        if fields.get("status").is_some_and(has_no_body) {
            fields.remove("status");
        }
    }
    decode_object(&object)
}

fn has_no_body(status: &Value) -> bool {
    let is_the_hosts = |name: &String| name == "conditions" || name == "observedGeneration";
    status.as_object().is_some_and(|fields| fields.keys().all(is_the_hosts))
}

/// Leaves out null fields, so that `None` means "not set" as it does in Kubernetes.
pub fn encode(value: impl Serialize) -> Result<Value> {
    let mut value = serde_json::to_value(value)
        .map_err(|error| Error::new(Cause::Invalid, format!("cannot be written as JSON: {error}")))?;
    drop_nulls(&mut value);
    Ok(value)
}

pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Merges `changes` into `target`: maps key by key, and everything else by replacing it. A null stays in the result,
/// where a plan treats it as a field that is left out.
pub fn merge(target: &mut Value, changes: Value) {
    match (target, changes) {
        (Value::Object(target), Value::Object(changes)) => {
            for (name, change) in changes {
                merge(target.entry(name).or_insert(Value::Null), change);
            }
        }
        (target, changes) => *target = changes,
    }
}
