//! Gives the CRD of each parent a place for what the host writes in its status, so that no SDK has to.

use serde_json::{Value, json};
use windlass_core::plugin::manifest::Manifest;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// Only adds what is missing, so a second call changes nothing.
pub(crate) fn add_status_fields(manifest: &mut Manifest) {
    for crd in &mut manifest.crds {
        if !manifest.controllers.iter().any(|controller| crd["metadata"]["name"] == controller.parent.resource()) {
            continue;
        }
        for version in crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten() {
            let Some(root) = version.pointer("/schema/openAPIV3Schema") else { continue };
            let missing = json!({
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"properties": {"status": status_additions(root)}}},
            });
            fill(version, missing);
        }
    }
}

fn status_additions(root: &Value) -> Value {
    let status = &root["properties"]["status"];
    // A map cannot have properties too.
    if status["additionalProperties"].is_object() {
        return json!({});
    }
    let mut additions = json!({"type": "object", "properties": {
        "conditions": conditions(),
        "observedGeneration": {"description": "The generation that was last acted on.", "type": "integer", "format": "int64"},
    }});
    if status.is_null() && root[PRESERVE] == true {
        additions[PRESERVE] = true.into();
    }
    // An author's own conditions gain the fields that they lack, and no stricter validation.
    if let Some(own) = status["properties"].get("conditions") {
        let mut fields = conditions()["items"]["properties"].take();
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|name, _| own["items"]["properties"].as_object().is_some_and(|own| !own.contains_key(name)));
        }
        additions["properties"]["conditions"] = json!({"items": {"properties": fields}});
    }
    additions
}

fn fill(target: &mut Value, missing: Value) {
    match (target, missing) {
        (target @ Value::Null, missing) => *target = missing,
        (Value::Object(target), Value::Object(missing)) => {
            for (name, inner) in missing {
                fill(target.entry(name).or_insert(Value::Null), inner);
            }
        }
        _ => {}
    }
}

fn conditions() -> Value {
    json!({
        "description": "What is known about this object, by type.",
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["lastTransitionTime", "message", "reason", "status", "type"],
            "properties": {
                "type": {"type": "string", "maxLength": 316},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "reason": {"type": "string", "minLength": 1, "maxLength": 1024},
                "message": {"type": "string", "maxLength": 32768},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "observedGeneration": {"type": "integer", "format": "int64", "minimum": 0},
            },
        },
    })
}
