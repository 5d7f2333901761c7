//! The admission webhooks that the manager serves.

use serde_json::Value;
use windlass_core::{
    plugin::{manifest::HookType, resident::Webhook},
    webhook::configuration::kind,
};

use super::{Config, Manager, Notes, has_labels, list, text};
use crate::build::go::identity::label;

/// A DNS label, with room for a number.
const NAME_BYTES: usize = 58;

pub fn of(config: &Config, manager: &Manager, notes: &mut Notes) -> Vec<Webhook> {
    let mut webhooks = Vec::<Webhook>::new();
    for type_ in HookType::ALL {
        let kind = kind(type_).kind.to_string();
        for original in config.all(&kind).flat_map(|configuration| list(&configuration["webhooks"])) {
            let (full_name, service) = (text(&original["name"]), &original["clientConfig"]["service"]);
            if !leads_to(service, config, manager) {
                notes.push(format!("the webhook {full_name} is left out, because it does not lead to the manager"));
                continue;
            }
            let mut entry = original.clone();
            if let Some(fields) = entry.as_object_mut() {
                fields.retain(|field, _| field != "name" && field != "clientConfig");
            }
            let is_free = |name: &String| webhooks.iter().all(|other| other.type_ != type_ || other.name != *name);
            let name = names(full_name).find(is_free).unwrap_or_default();
            let webhook = Webhook { name, type_, path: service["path"].as_str().unwrap_or("/").into(), entry };
            if webhook.installed_rules(&[]) != webhook.rules() {
                notes.push(format!("the webhook {full_name} is not called for the groups that the host itself needs"));
            }
            webhooks.push(webhook);
        }
    }
    webhooks
}

/// A Service that config/ lacks is taken to be the manager's.
fn leads_to(service: &Value, config: &Config, manager: &Manager) -> bool {
    let labels = &manager.workload["spec"]["template"]["metadata"]["labels"];
    let found = config.get("Service", text(&service["namespace"]), text(&service["name"]));
    let is_alone = ["Deployment", "StatefulSet", "DaemonSet"].iter().flat_map(|kind| config.all(kind)).count() < 2;
    service.is_object() && (is_alone || found.is_none_or(|it| has_labels(labels, &it["spec"]["selector"])))
}

/// For `vsite.kb.io`: `vsite`, `vsite-kb-io`, `vsite-kb-io-2` and so on.
fn names(full_name: &str) -> impl Iterator<Item = String> {
    let whole = label(full_name, NAME_BYTES);
    let first = label(full_name.split('.').next().unwrap_or_default(), NAME_BYTES);
    [first, whole.clone()].into_iter().chain((2..).map(move |number| format!("{whole}-{number}")))
}
