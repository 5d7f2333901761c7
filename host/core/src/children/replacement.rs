//! What has to be known about a kind to replace one of its objects without harm.

use serde_json::Value;

use crate::object::{Kind, write::Propagation};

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
