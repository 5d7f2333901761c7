//! The arguments and variables that the manager's container gives the program.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_core::plugin::resident::{FIELDS, Holder, Process, Reference, Source};

use super::{Config, Manager, Notes, files, list, scalar, text, tls};

/// The objects that a container can refer to.
pub struct Data<'a> {
    config: &'a Config,
    namespace: &'a str,
}

pub fn of(config: &Config, manager: &Manager, notes: &mut Notes) -> Process {
    let data = Data { config, namespace: &manager.namespace };
    let mut process = Process { namespace: manager.namespace.clone(), ..Process::default() };
    process.args = arguments(manager.container, notes);
    let certificates = tls::take_flags(&mut process.args);
    for entry in list(&manager.container["envFrom"]) {
        add_variables(&mut process, entry, &data, notes);
    }
    for variable in list(&manager.container["env"]) {
        let name = text(&variable["name"]);
        match value(variable, &data) {
            Some(source) => drop(process.env.insert(name.into(), source)),
            None => {
                notes.push(format!("only a Pod has a value for {name}; if it is needed, put it in the setting env"))
            }
        }
    }
    process.files = files::of(manager, &data, &certificates, notes);
    let needed = process.references().filter(|reference| !reference.optional).map(|reference| &reference.holder);
    for holder in BTreeSet::from_iter(needed) {
        notes.push(format!("the plugin needs the {holder}; create it in the namespace {}", process.namespace));
    }
    process
}

fn arguments(container: &Value, notes: &mut Notes) -> Vec<String> {
    let program = text(&container["command"][0]).rsplit('/').next().unwrap_or_default();
    if ["sh", "bash", "ash", "env", "tini", "dumb-init"].contains(&program) {
        notes.push(format!(
            "the container starts the program through {program}; give its arguments in the setting args"
        ));
        return Vec::new();
    }
    list(&container["command"]).iter().skip(1).chain(list(&container["args"])).map(scalar).collect()
}

fn add_variables(process: &mut Process, entry: &Value, data: &Data, notes: &mut Notes) {
    let Some(reference) = reference(&entry["secretRef"], &entry["configMapRef"]) else { return };
    let (prefix, holder) = (text(&entry["prefix"]), &reference.holder);
    match data.texts(holder) {
        Some(texts) => process.env.extend(texts.into_iter().map(|(key, it)| (format!("{prefix}{key}"), it))),
        None if !prefix.is_empty() => {
            notes.push(format!(
                "envFrom takes no prefix; put the keys of the {holder} in the setting env, as {prefix}KEY"
            ));
        }
        None => {
            if !process.env.is_empty() {
                notes.push(format!("the {holder} does not override variables that come from a ConfigMap of config/"));
            }
            process.env_from.push(reference);
        }
    }
}

fn value(variable: &Value, data: &Data) -> Option<Source> {
    let from = &variable["valueFrom"];
    if from.is_null() {
        return Some(Source::Text(scalar(&variable["value"])));
    }
    reference(&from["secretKeyRef"], &from["configMapKeyRef"]).map(|it| data.source(it)).or_else(|| field(from))
}

/// From whichever of the two selectors is there.
pub fn reference(secret: &Value, config_map: &Value) -> Option<Reference> {
    let (selector, holder) = match secret["name"].as_str().or(secret["secretName"].as_str()) {
        Some(name) => (secret, Holder::Secret(name.into())),
        None => (config_map, Holder::ConfigMap(config_map["name"].as_str()?.into())),
    };
    Some(Reference { holder, key: selector["key"].as_str().map(Into::into), optional: selector["optional"] == true })
}

pub fn field(holder: &Value) -> Option<Source> {
    let field = text(&holder["fieldRef"]["fieldPath"]);
    FIELDS.contains(&field).then(|| Source::Field { field: field.into() })
}

impl Data<'_> {
    /// The content of a ConfigMap that the project deploys. A Secret's never goes into a plugin, which gets published.
    pub fn texts(&self, holder: &Holder) -> Option<Vec<(String, Source)>> {
        let Holder::ConfigMap(name) = holder else { return None };
        let object = self.config.get("ConfigMap", self.namespace, name).filter(|it| it["binaryData"].is_null())?;
        let entries = object["data"].as_object().into_iter().flatten();
        Some(entries.map(|(key, value)| (key.clone(), Source::Text(scalar(value)))).collect())
    }

    /// The text, if it is known already.
    pub fn source(&self, reference: Reference) -> Source {
        let mut texts = self.texts(&reference.holder).into_iter().flatten();
        texts.find(|(key, _)| Some(key) == reference.key.as_ref()).map_or(Source::Object(reference), |(_, text)| text)
    }
}
