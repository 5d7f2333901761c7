//! What the API server will keep of a status, so that the host need not write to find out.

use serde_json::{Value, json};

/// The structural schema of a parent's status.
#[derive(Clone, Debug, PartialEq)]
pub struct StatusSchema(Option<Value>);

fn preserves(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

enum Field<'a> {
    Described(&'a Value),
    Preserved,
    Dropped,
}

fn field<'a>(schema: &'a Value, name: &str) -> Field<'a> {
    let described = schema["properties"].get(name).or(schema.get("additionalProperties").filter(|s| s.is_object()));
    match described {
        Some(schema) => Field::Described(schema),
        None if preserves(schema) || schema["x-kubernetes-embedded-resource"] == true => Field::Preserved,
        None => Field::Dropped,
    }
}

impl StatusSchema {
    /// For a kind without a status subresource.
    pub const UNWRITABLE: Self = Self(None);

    /// Keeps everything.
    pub fn open() -> Self {
        Self::new(json!({"x-kubernetes-preserve-unknown-fields": true}))
    }

    pub fn new(mut schema: Value) -> Self {
        drop_prose(&mut schema);
        Self(Some(schema))
    }

    /// None if the CRD does not serve that version.
    pub fn from_crd(crd: &Value, version: &str) -> Option<Self> {
        let versions = crd["spec"]["versions"].as_array()?;
        let served = versions.iter().find(|entry| entry["name"] == version && entry["served"] == true)?;
        if served["subresources"]["status"].is_null() {
            return Some(Self::UNWRITABLE);
        }
        Some(match field(&served["schema"]["openAPIV3Schema"], "status") {
            Field::Described(schema) => Self::new(schema.clone()),
            Field::Preserved => Self::open(),
            Field::Dropped => Self::UNWRITABLE,
        })
    }

    pub fn is_writable(&self) -> bool {
        self.0.is_some()
    }

    /// Whether a field is kept. A list on the way stands for its items.
    pub fn keeps(&self, path: &[&str]) -> bool {
        let Some(mut schema) = self.0.as_ref() else { return false };
        for name in path {
            match field(schema.get("items").unwrap_or(schema), name) {
                Field::Described(inner) => schema = inner,
                Field::Preserved => return true,
                Field::Dropped => return false,
            }
        }
        true
    }

    /// Drops and defaults fields as the API server would, and returns the paths of those dropped.
    pub fn shape(&self, status: &mut Value) -> Vec<String> {
        let mut dropped = Vec::new();
        shape(self.0.as_ref().unwrap_or(&Value::Null), status, "status", &mut dropped);
        dropped.sort();
        dropped.dedup();
        dropped
    }
}

fn shape(schema: &Value, value: &mut Value, path: &str, dropped: &mut Vec<String>) {
    match value {
        // A value of the wrong type is left for the API server to refuse.
        Value::Object(fields) if schema["type"].as_str().is_none_or(|name| name == "object") => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            fields.retain(|name, inner| {
                match field(schema, name) {
                    Field::Described(schema) => shape(schema, inner, &format!("{path}.{name}"), dropped),
                    Field::Preserved => {}
                    Field::Dropped => {
                        dropped.push(format!("{path}.{name}"));
                        return false;
                    }
                }
                true
            });
        }
        Value::Array(items) if schema["items"].is_object() => {
            items.iter_mut().for_each(|item| shape(&schema["items"], item, &format!("{path}[]"), dropped));
        }
        _ => {}
    }
}

fn drop_prose(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("description");
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(drop_prose),
            ("items" | "additionalProperties", inner) => drop_prose(inner),
            _ => {}
        }
    }
}
