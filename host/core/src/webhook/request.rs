//! A write that is to be admitted, and whether a hook gets to see it.

use serde_json::Value;

use crate::{
    abi::admission::Operation,
    object::{Key, Kind, selector::Selector},
    plugin::manifest::Hook,
};

/// What a cluster needs in order to start a Pod. The host's own namespace is exempt as well.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "kube-node-lease"];
const USER_METADATA: [&str; 3] = ["labels", "annotations", "ownerReferences"];

#[derive(Clone, Debug)]
pub struct Request {
    pub operation: Operation,
    /// For a deletion, the object that is to go.
    pub object: Value,
    /// Null unless it is an update.
    pub old_object: Value,
    pub user: String,
    pub groups: Vec<String>,
    pub dry_run: bool,
    /// It stands for any later update of a stored object, so it is checked although it changes nothing.
    pub is_rehearsal: bool,
}

impl Request {
    /// A write by nobody in particular.
    pub fn new(operation: Operation, object: Value, old_object: Value) -> Self {
        Self {
            operation,
            object,
            old_object,
            user: "windlass".into(),
            groups: Vec::new(),
            dry_run: false,
            is_rehearsal: false,
        }
    }

    pub fn key(&self) -> Key {
        let field = |name: &str| self.object["metadata"][name].as_str().unwrap_or_default();
        Key::new(field("namespace"), field("name"))
    }

    /// As the API server does, this counts the old object too, so that no update slips out of a hook's sight.
    pub fn matches(&self, selector: &Selector) -> bool {
        let matches = |object: &Value| selector.matches(|key| object["metadata"]["labels"][key].as_str());
        matches(&self.object) || (self.operation == Operation::Update && matches(&self.old_object))
    }

    pub fn is_for(&self, hook: &Hook) -> bool {
        hook.operations.contains(&self.operation) && self.matches(&hook.selector)
    }

    /// Whether it is an update that changes nothing, apart from removing finalizers. [`changes_something`] says the
    /// opposite to the API server.
    pub fn only_removes_finalizers(&self) -> bool {
        let (Value::Object(new), Value::Object(old)) = (&self.object, &self.old_object) else { return false };
        let (new_metadata, old_metadata) = (&self.object["metadata"], &self.old_object["metadata"]);
        let finalizers = |metadata: &Value| metadata["finalizers"].as_array().cloned().unwrap_or_default();
        let before = finalizers(old_metadata);
        new.len() == old.len()
            && new.iter().all(|(name, field)| name == "metadata" || old.get(name) == Some(field))
            && USER_METADATA.iter().all(|name| new_metadata[name] == old_metadata[name])
            && finalizers(new_metadata).iter().all(|name| before.contains(name))
    }
}

/// Whether no hook sees this object, since the host or the cluster beneath it may need it in order to start.
pub fn is_exempt(kind: &Kind, key: &Key, host_namespace: &str) -> bool {
    let namespace = if kind.is("", "Namespace") { Some(key.name()) } else { key.namespace() };
    namespace.is_some_and(|namespace| exempt_namespaces(kind, host_namespace).contains(&namespace))
}

/// A CEL expression, so that finalizers can be removed while no host runs.
pub(super) fn changes_something() -> String {
    let same = |name: &str| format!("object.metadata.?{name} == oldObject.metadata.?{name}");
    format!(
        "request.operation != 'UPDATE' || !(size(object) == size(oldObject) \
         && object.all(k, k == 'metadata' || (k in oldObject && object[k] == oldObject[k])) && {} \
         && object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([])))",
        USER_METADATA.map(same).join(" && ")
    )
}

/// The host needs no custom object, so those are checked in every namespace.
pub fn exempt_namespaces<'a>(kind: &Kind, host_namespace: &'a str) -> Vec<&'a str> {
    if kind.is_custom() { Vec::new() } else { system_namespaces(host_namespace) }
}

pub(super) fn system_namespaces(host_namespace: &str) -> Vec<&str> {
    SYSTEM_NAMESPACES.into_iter().chain([host_namespace]).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_removal_of_finalizers_goes_unchecked() {
        let old = json!({"metadata": {"finalizers": ["a", "b"], "resourceVersion": "1"}, "spec": {"size": 99}});
        let passes = |change: fn(&mut Value)| {
            let mut new = old.clone();
            change(&mut new);
            Request::new(Operation::Update, new, old.clone()).only_removes_finalizers()
        };
        assert!(passes(|new| new["metadata"]["finalizers"] = json!(["b"])));
        assert!(passes(|new| new["metadata"] = json!({})));
        assert!(!passes(|new| new["metadata"]["finalizers"] = json!(["c"])));
        assert!(!passes(|new| new["metadata"] = json!({"labels": {"a": "b"}})));
        assert!(!passes(|new| *new = json!({"metadata": {}, "spec": {"size": 98}})));
        assert!(!passes(|new| *new = json!({"metadata": {}})));
        assert!(!Request::new(Operation::Create, old, Value::Null).only_removes_finalizers());
    }
}
