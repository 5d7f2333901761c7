//! Turns the CRDs that kube and schemars derive into ones that the API server takes without warnings.

use serde_json::{Map, Value, json};

use crate::json::drop_nulls;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

pub fn tidy(mut crd: Value) -> Value {
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        let Some(root) = version.pointer_mut("/schema/openAPIV3Schema") else { continue };
        tidy_schema(root);
        let spec = &root["properties"]["spec"];
        let description = spec["description"].clone();
        let needs_nothing = needs_nothing(spec);
        if root["description"].as_str().is_some_and(|text| text.starts_with("Auto-generated")) {
            root["description"] = description;
        }
        if needs_nothing {
            // An object may leave out a spec whose fields are all optional.
            root["properties"]["spec"]["default"] = json!({});
            root["required"] = Value::Null;
        }
        root["title"] = Value::Null;
    }
    drop_nulls(&mut crd);
    crd
}

fn needs_nothing(schema: &Value) -> bool {
    let demands = ["required", "oneOf", "anyOf", "allOf", "minProperties", "x-kubernetes-validations"];
    schema["type"] == "object" && demands.iter().all(|keyword| schema.get(keyword).is_none())
}

fn tidy_schema(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.get("additionalProperties") == Some(&json!(true)) {
        keywords.insert(PRESERVE.into(), true.into());
    }
    if keywords.get("additionalProperties").is_some_and(Value::is_boolean) {
        keywords.remove("additionalProperties");
    }
    if !keywords.contains_key("type") && !keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert(PRESERVE.into(), true.into());
    }
    if keywords.get("type") == Some(&json!("integer")) {
        let narrow = matches!(keywords.get("format").and_then(Value::as_str), Some("int32" | "uint16" | "int16"));
        keywords.insert("format".into(), if narrow { "int32" } else { "int64" }.into());
    }
    for property in keywords.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut)
    {
        forbid_null(property);
        tidy_schema(property);
    }
    for nested in ["items", "additionalProperties"] {
        if let Some(inner) = keywords.get_mut(nested) {
            tidy_schema(inner);
        }
    }
}

/// The API server then drops a null field, so that `None` has one spelling.
fn forbid_null(property: &mut Value) {
    let Some(keywords) = property.as_object_mut() else { return };
    keywords.remove("nullable");
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}
