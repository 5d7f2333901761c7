//! A plugin's settings, checked against its manifest.

use serde_json::{Value, json};

use crate::{
    abi::guest::Json,
    plugin::{
        limits::SETTINGS_BYTES,
        manifest::{Manifest, Scope},
    },
    text::{cut, is_dns_label, some_of},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    value: Value,
    text: Json,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the settings of plugin {plugin} are invalid: {problems}. Correct them; `windlass inspect` shows what it takes"
)]
pub struct BadSettings {
    plugin: String,
    problems: String,
}

impl Settings {
    /// Null means no settings. Defaults of the schema's top-level properties are filled in, and the error lists every
    /// problem.
    pub fn check(manifest: &Manifest, given: Value) -> Result<Self, BadSettings> {
        let refuse = |problems: String| BadSettings { plugin: manifest.name.clone(), problems };
        let none = json!({"type": "object", "properties": {}, "additionalProperties": false});
        let schema = manifest.settings_schema.as_ref().unwrap_or(&none);
        let mut value = if given.is_null() { json!({}) } else { given };
        let fields = value.as_object_mut().ok_or_else(|| refuse("they must be a map of names to values".into()))?;
        // A name with no value is how YAML and Helm say that a setting is not set.
        fields.retain(|_, field| !field.is_null());
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if let Some(default) = property.get("default").filter(|default| !default.is_null()) {
                fields.entry(name).or_insert_with(|| default.clone());
            }
        }
        let text = value.to_string();
        if text.len() > SETTINGS_BYTES {
            return Err(refuse(format!("they have {} bytes and the limit is {SETTINGS_BYTES}", text.len())));
        }
        let validator = jsonschema::validator_for(schema).map_err(|error| refuse(error.to_string()))?;
        let mut problems: Vec<String> = validator
            .iter_errors(&value)
            .map(|error| match error.instance_path().to_string().strip_prefix('/') {
                Some(path) => format!("{path}: {}", cut(&error.to_string(), 300)),
                None => cut(&error.to_string(), 300),
            })
            .collect();
        for grant in manifest.controllers.iter().flat_map(|controller| controller.grants()) {
            if let Scope::Setting(name) = &grant.scope
                && !value[name].as_str().is_some_and(is_dns_label)
                && !problems.iter().any(|problem| problem.contains(name))
            {
                problems.push(format!("{name}: must be the name of a namespace"));
            }
        }
        problems.extend(manifest.resident.iter().flat_map(|resident| resident.settings_problems(&value)));
        if problems.is_empty() { Ok(Self { value, text: text.into() }) } else { Err(refuse(some_of(&problems, 20))) }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn json(&self) -> &Json {
        &self.text
    }

    /// The namespace in a setting that a scope names; `check` has made sure that there is one.
    pub fn namespace(&self, setting: &str) -> &str {
        self.value[setting].as_str().unwrap_or_default()
    }
}
