//! What the API server would make of a write, without its defaults or validation. Lists are replaced as a whole.

use serde_json::{Map, Value, json};
use windlass_core::{
    object::{
        Key, Kind, Object,
        write::{ApiError, ONLY_IF_ABSENT, Write},
    },
    text::short_hash,
};

pub fn simulate(kind: &Kind, key: &Key, existing: Option<&Object>, write: &Write) -> Result<Option<Object>, ApiError> {
    let creates =
        |body: &Value| body["metadata"]["resourceVersion"] == ONLY_IF_ABSENT && body["metadata"]["uid"].is_null();
    let mut value = match (write, existing) {
        (Write::Post { .. }, Some(_)) => return Err(ApiError::new(409, "it already exists")),
        (Write::Apply { body, .. }, Some(_)) if creates(body) => return Err(ApiError::new(409, "it already exists")),
        (Write::Post { body, .. }, None) => born(kind, key, body.clone()),
        (Write::Apply { body, manager, .. }, None) if creates(body) => {
            born(kind, key, applied(json!({}), body, manager))
        }
        (_, None) => return Err(ApiError::new(409, "it does not exist")),
        (Write::Delete { .. } | Write::Evict { .. }, Some(_)) => return Ok(None),
        (Write::Scale { replicas, .. }, Some(old)) => {
            merged(old.value_with_fields(), &json!({"spec": {"replicas": replicas}}))
        }
        (Write::ApplyStatus { body, .. }, Some(old)) => with_status(old.value_with_fields(), &body["status"]),
        (Write::Apply { body, manager, .. }, Some(old)) => applied(old.value_with_fields(), body, manager),
        (Write::Merge { body, .. }, Some(old)) => merged(old.value_with_fields(), body),
        (Write::Status { status, .. }, Some(old)) => {
            let mut value = old.value_with_fields();
            value["status"] = status.clone();
            value
        }
    };
    value["metadata"]["resourceVersion"] = existing.map_or(2, |old| old.version + 1).to_string().into();
    if let Some((old, generation)) = existing.and_then(|old| Some((old, old.generation?))) {
        value["metadata"]["generation"] = (generation + i64::from(old.field("spec") != value["spec"])).into();
    }
    Object::from_value(&value, kind).map(Some).map_err(|error| ApiError::new(422, error.to_string()))
}

fn born(kind: &Kind, key: &Key, mut value: Value) -> Value {
    value["metadata"]["uid"] = short_hash(format!("new {} {key}", kind.resource()).as_bytes()).into();
    if value.get("spec").is_some() {
        value["metadata"]["generation"] = 1.into();
    }
    value
}

fn merged(mut target: Value, patch: &Value) -> Value {
    json_patch::merge(&mut target, patch);
    target
}

/// Conditions are the one list that nearly every status shares among its writers.
fn with_status(live: Value, status: &Value) -> Value {
    let mut status = status.clone();
    if let Some(Value::Array(stated)) = status.get_mut("conditions") {
        let others = live["status"]["conditions"].as_array().into_iter().flatten();
        let others =
            Vec::from_iter(others.filter(|other| stated.iter().all(|it| it["type"] != other["type"])).cloned());
        stated.splice(..0, others);
    }
    merged(live, &json!({"status": status}))
}

fn applied(mut live: Value, body: &Value, manager: &str) -> Value {
    let mut entries = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    let earlier = entries.iter().position(|entry| entry["manager"] == manager && entry["operation"] == "Apply");
    if let Some(earlier) = earlier.map(|index| entries.remove(index)) {
        remove_dropped(&mut live, &earlier["fieldsV1"], body);
    }
    let mut stated = body.clone();
    for path in
        ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion"]
    {
        windlass_core::object::pointer::remove(&mut stated, path);
    }
    if stated["metadata"] == json!({}) {
        windlass_core::object::pointer::remove(&mut stated, "/metadata");
    }
    if stated != json!({}) {
        entries.push(json!({"manager": manager, "operation": "Apply", "fieldsV1": field_set(&stated)}));
    }
    let mut value = merged(live, body);
    value["metadata"]["managedFields"] = entries.into();
    value
}

fn field_set(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(name, field)| (format!("f:{name}"), field_set(field))).collect::<Map<_, _>>())
}

/// Removes the fields of `set` that `body` no longer states.
fn remove_dropped(live: &mut Value, set: &Value, body: &Value) {
    let (Some(live), Some(set)) = (live.as_object_mut(), set.as_object()) else { return };
    for (name, node) in set.iter().filter_map(|(name, node)| Some((name.strip_prefix("f:")?, node))) {
        let has_fields = node.as_object().is_some_and(|node| node.keys().any(|member| member.starts_with("f:")));
        if let Some(inner) = live.get_mut(name).filter(|_| has_fields) {
            remove_dropped(inner, node, &body[name]);
        }
        let emptied = !has_fields || live.get(name) == Some(&json!({}));
        if emptied && (body[name].is_null() || !has_fields) && name != "metadata" {
            live.remove(name);
        }
    }
}
