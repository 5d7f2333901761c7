//! The settings that every resident plugin takes, and how they change its process.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Holder, Process, Reference, Resident, Source};
use crate::text::cut;

const REFERENCE: &str = "{secret: NAME, key: KEY} or {configMap: NAME, key: KEY}";

/// It leaves the entries open, because a JSON Schema cannot say well what is wrong with one of several forms.
pub fn settings_schema() -> Value {
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "args": {"type": "array", "description": "The program's arguments, in place of the default ones."},
            "env": {
                "type": "object",
                "description": format!("Variables by name, over the default ones. Null or {{unset: true}} removes one.\nEach is text, {REFERENCE}."),
            },
            "envFrom": {
                "type": "array",
                "description": "Each {secret: NAME} or {configMap: NAME} gives a variable for each key. Replaces the default list.",
            },
            "files": {
                "type": "object",
                "description": "Files by absolute path, over the default ones. Written as in env; without a key, a folder.",
            },
            "namespace": {
                "type": "string",
                "description": "The namespace that the program takes for its own. Its Secrets and ConfigMaps are there.",
            },
        },
    })
}

/// Spells each null that removes a default in a way that survives a merge patch, `kubectl apply` and Helm.
pub(crate) fn spell_out_removals(settings: &mut Value) {
    for field in ["env", "files"] {
        let values = settings.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
        values.filter(|value| value.is_null()).for_each(|value| *value = unset());
    }
}

fn unset() -> Value {
    json!({"unset": true})
}

impl Resident {
    /// The defaults with these settings, which `Settings::check` has passed.
    pub fn process(&self, settings: &Value) -> Process {
        self.configure(settings, &mut Vec::new())
    }

    pub(crate) fn settings_problems(&self, settings: &Value) -> Vec<String> {
        let mut problems = Vec::new();
        let process = self.configure(settings, &mut problems);
        // An entry that could not be read has shifted those after it.
        if problems.is_empty() { process.problems() } else { problems }
    }

    fn configure(&self, settings: &Value, problems: &mut Vec<String>) -> Process {
        let mut process = self.process.clone();
        if let Some(namespace) = settings["namespace"].as_str() {
            process.namespace = namespace.into();
        }
        replace(&mut process.args, settings, "args", text, problems);
        replace(&mut process.env_from, settings, "envFrom", reference, problems);
        merge(&mut process.env, settings, "env", problems);
        merge(&mut process.files, settings, "files", problems);
        process
    }
}

fn replace<T>(
    list: &mut Vec<T>,
    settings: &Value,
    field: &str,
    read: fn(&Value) -> Result<T, String>,
    problems: &mut Vec<String>,
) {
    let Some(given) = settings[field].as_array() else { return };
    list.clear();
    for (index, value) in given.iter().enumerate() {
        match read(value) {
            Ok(item) => list.push(item),
            Err(problem) => problems.push(format!("{field}[{index}]: {problem}")),
        }
    }
}

fn merge(map: &mut BTreeMap<String, Source>, settings: &Value, field: &str, problems: &mut Vec<String>) {
    for (name, value) in settings[field].as_object().into_iter().flatten() {
        match (!value.is_null() && *value != unset()).then(|| source(value)) {
            None => drop(map.remove(name)),
            Some(Ok(source)) => drop(map.insert(name.clone(), source)),
            Some(Err(problem)) => problems.push(format!("{field}.{}: {problem}", cut(name, 200))),
        }
    }
}

fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        // A fraction has lost its spelling: 1.10 would become 1.1.
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err("must be text; put it in quotes".into()),
    }
}

fn source(value: &Value) -> Result<Source, String> {
    match (value.as_object(), &value["field"]) {
        (None, _) => text(value).map(Source::Text),
        (Some(fields), Value::String(field)) if fields.len() == 1 => Ok(Source::Field { field: field.clone() }),
        (Some(_), _) => reference(value).map(Source::Object),
    }
}

fn reference(value: &Value) -> Result<Reference, String> {
    let mut fields = value.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(unknown) = fields.find(|name| !["secret", "configMap", "key", "optional"].contains(&name.as_str())) {
        return Err(format!("has the unknown field `{}`; write text, {REFERENCE}", cut(unknown, 100)));
    }
    let word = |field| {
        let given = value.get(field).filter(|it| !it.is_null());
        given.map(text).transpose().map_err(|problem| format!("`{field}` {problem}"))
    };
    let holder = match (word("secret")?, word("configMap")?) {
        (Some(name), None) => Holder::Secret(name),
        (None, Some(name)) => Holder::ConfigMap(name),
        _ => return Err("must have either `secret: NAME` or `configMap: NAME`".into()),
    };
    let optional = match value["optional"] {
        Value::Null => false,
        Value::Bool(optional) => optional,
        _ => return Err("`optional` must be true or false".into()),
    };
    Ok(Reference { holder, key: word("key")?, optional })
}
