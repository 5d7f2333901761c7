//! What has to be known about a kind to replace one of its objects without harm.

use serde_json::Value;

use crate::object::{Kind, pointer, write::Propagation};

/// A workload adopts the Pods or ReplicaSets that its selector matches, so those of the old object can keep running. A Job
/// cannot, since its selector holds its UID.
pub fn propagation(kind: &Kind, old: &Value, new: &Value) -> Propagation {
    let labels = &old["spec"]["template"]["metadata"]["labels"];
    let selector = &new["spec"]["selector"];
    let adopts = match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => selects(selector, labels),
        ("", "ReplicationController") if selector.is_null() => {
            has_all(labels, &new["spec"]["template"]["metadata"]["labels"])
        }
        ("", "ReplicationController") => has_all(labels, selector),
        _ => false,
    };
    if adopts { Propagation::Orphan } else { Propagation::Background }
}

/// The API server accepts an update that drops `clusterIP: None`, and leaves the Service headless.
pub fn is_ignored_update(kind: &Kind, old: &Value, new: &Value) -> bool {
    kind.is("", "Service")
        && old["spec"]["clusterIP"] == "None"
        && new["spec"]["type"] != "ExternalName"
        && ["clusterIP", "clusterIPs"].iter().all(|name| new["spec"].get(name).is_none())
}

/// The addresses and node ports of a Service, of which no second Service can have the same, each with its JSON pointer.
pub(super) fn allocations(service: &Value) -> Vec<(String, Value)> {
    let ports = service["spec"]["ports"].as_array().map_or(0, Vec::len);
    let paths =
        ["clusterIP", "clusterIPs/0", "clusterIPs/1", "healthCheckNodePort"].map(|name| format!("/spec/{name}"));
    let paths = paths.into_iter().chain((0..ports).map(|index| format!("/spec/ports/{index}/nodePort")));
    let held = paths.filter_map(|path| Some((service.pointer(&path)?.clone(), path)));
    held.filter(|(value, _)| value != "None").map(|(value, path)| (path, value)).collect()
}

/// The new object as a dry run can check it while the old one exists: without what the old one still holds.
pub fn trial(kind: &Kind, old: &Value, new: &Value) -> Value {
    let mut trial = new.clone();
    if kind.is("", "Service") {
        let held = allocations(old);
        for (path, value) in allocations(new) {
            if held.iter().any(|(_, held)| *held == value) {
                pointer::remove(&mut trial, path.trim_end_matches("/0").trim_end_matches("/1"));
            }
        }
    }
    trial
}

/// Whether `message` refuses the trial only for a quota of which the old object holds as much as the new one needs. Quotas
/// are checked after validation, so the new object is then valid.
pub fn frees_quota(kind: &Kind, old: &Value, new: &Value, message: &str) -> bool {
    let amounts = || {
        let (_, rest) = message.split_once("exceeded quota: ")?.1.split_once(", used: ")?;
        rest.split_once(", limited: ")
    };
    let Some((used, limited)) = amounts() else { return false };
    let exposure =
        |service: &Value| (service["spec"]["type"].clone(), service["spec"]["ports"].as_array().map(Vec::len));
    let is_freed = |amount: &str| match amount.split('=').next().unwrap_or_default() {
        name if name.starts_with("services.") => exposure(old) == exposure(new),
        name => name.starts_with("count/") || name == kind.plural,
    };
    used == limited && used.split(',').all(is_freed)
}

fn has_all(labels: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(name, value)| labels[name] == *value)
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let value = &labels[expression["key"].as_str().unwrap_or_default()];
        let listed = expression["values"].as_array().is_some_and(|values| values.contains(value));
        match expression["operator"].as_str() {
            Some("In") => listed,
            Some("NotIn") => !listed,
            Some("Exists") => !value.is_null(),
            _ => value.is_null(),
        }
    };
    has_all(labels, &selector["matchLabels"])
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}
