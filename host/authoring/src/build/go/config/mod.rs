//! The manifest, from what a project's `config/` would deploy.

mod crds;
mod files;
mod manager;
mod process;
mod render;
mod rights;
#[cfg(test)]
mod tests;
mod tls;
mod webhooks;

use std::path::Path;

use serde_json::Value;
use windlass_core::{
    plugin::{
        manifest::{Manifest, VERSION},
        resident::{Resident, settings_schema},
    },
    text::some_of,
};

use self::manager::Manager;
use super::{Error, tool::Go};
use crate::build;

/// What the user should know of that which is not in the plugin.
type Notes = Vec<String>;

/// The kinds that are carried over, and those that only serve a Pod, which a plugin does not have.
const EXPECTED_KINDS: [&str; 15] = [
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "Namespace",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "Service",
    "ServiceMonitor",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "Certificate",
    "Issuer",
];

struct Config {
    objects: Vec<Value>,
    /// If not, they are the generator's files: they have no bindings, and their namespace is a placeholder.
    is_rendered: bool,
}

/// The manifest has no version yet.
pub async fn manifest(go: &Go, scratch: &Path, name: &str, main: &str) -> Result<(Manifest, Notes), build::Error> {
    Ok(render::read(go, scratch).await?.manifest(name, main)?)
}

impl Config {
    fn manifest(&self, plugin: &str, main: &str) -> Result<(Manifest, Notes), Error> {
        let mut notes = Notes::new();
        let manager = Manager::find(self, plugin, main, &mut notes);
        let process = process::of(self, &manager, &mut notes);
        let (rules, own_rules) = rights::of(self, &manager, &mut notes)?;
        let webhooks = webhooks::of(self, &manager, &mut notes);
        let (crds, conversions) = crds::of(self, &mut notes);
        self.note_the_rest(&manager, &mut notes);
        let manifest = serde_json::json!({
            "manifestVersion": VERSION, "name": plugin, "version": "", "description": format!("The Go operator {main}"),
            "settingsSchema": settings_schema(), "crds": crds, "conversions": conversions,
            "resident": Resident { process, rules, own_rules, webhooks },
        });
        Ok((Manifest::parse(manifest.to_string().as_bytes())?, notes))
    }

    fn note_the_rest(&self, manager: &Manager, notes: &mut Notes) {
        let is_left = |object: &&Value| {
            let is_data = object["kind"] == "ConfigMap" || object["kind"] == "Secret";
            let is_used = *object == manager.workload || (is_data && mentions(manager.pod(), name(object)));
            // An operand's account, and what is bound to it, are as needed as its Pods.
            let is_other =
                |name: &str| name != manager.account() && self.all("ServiceAccount").any(|it| self::name(it) == name);
            let is_of_another_account = match text(&object["kind"]) {
                "ServiceAccount" => is_other(name(object)),
                _ => list(&object["subjects"]).iter().any(|subject| is_other(text(&subject["name"]))),
            };
            is_of_another_account || (!is_used && !EXPECTED_KINDS.contains(&text(&object["kind"])))
        };
        let left = Vec::from_iter(self.objects.iter().filter(is_left).map(describe));
        if !left.is_empty() {
            notes.push(format!("these are not in the plugin, so apply those that it needs: {}", some_of(&left, 10)));
        }
    }

    fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().filter(move |object| object["kind"] == kind)
    }

    /// An object without a namespace counts as being in any.
    fn get<'a>(&'a self, kind: &'a str, namespace: &str, wanted: &str) -> Option<&'a Value> {
        self.all(kind).find(|object| name(object) == wanted && is_in(&object["metadata"], namespace))
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|inner| mentions(inner, name)),
        Value::Array(items) => items.iter().any(|inner| mentions(inner, name)),
        other => other == name,
    }
}

fn is_in(holder: &Value, namespace: &str) -> bool {
    holder["namespace"].as_str().is_none_or(|given| given == namespace)
}

fn describe(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), name(object))
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Also of a number or a boolean that lacks its quotes.
fn scalar(value: &Value) -> String {
    if value.is_string() || value.is_null() { text(value).into() } else { value.to_string() }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether `labels` has each of `wanted`.
fn has_labels(labels: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}
