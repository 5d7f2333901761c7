//! Checks that every side has done the same job.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use windlass_cluster_tests::Object;

use crate::{kea, options::Side, rig::Rig};

const KINDS: [&str; 7] = [kea::KIND, "ServiceAccount", "Role", "RoleBinding", "Secret", "Deployment", "Service"];

/// The parents and their children.
pub struct EndState {
    side: Side,
    objects: BTreeMap<String, Value>,
}

impl EndState {
    pub fn read(rig: &Rig, side: Side, parents: usize) -> Self {
        let mut objects = BTreeMap::new();
        for kind in KINDS {
            let found: Vec<_> = rig.within("").list(kind, "").into_iter().filter(kea::is_in_workload).collect();
            assert_eq!(found.len(), parents, "{} should leave one {kind} for each parent", side.name());
            let id = |object: &Value| format!("{kind} {}/{}", object.text("/metadata/namespace"), object.name());
            objects.extend(found.iter().map(|object| (id(object), normalised(object))));
        }
        Self { side, objects }
    }

    pub fn assert_same_as(&self, other: &Self) {
        for (id, ours) in &self.objects {
            let theirs = other.objects.get(id).unwrap_or(&Value::Null);
            let (us, them) = (self.side.name(), other.side.name());
            assert!(ours == theirs, "the end states differ in {id}\n{us}: {ours:#}\n{them}: {theirs:#}");
        }
    }
}

/// Without Windlass's marks and what differs from cluster to cluster. Of a token only the length is left.
fn normalised(object: &Value) -> Value {
    let mut object = object.with(json!({"metadata": {
        "uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null,
        "labels": {"windlass.dev/plugin": null}, "annotations": {"windlass.dev/mark": null},
    }}));
    if object["kind"] == "Service" {
        object = object.with(json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
    }
    if let Some(token) = object.pointer_mut("/data/token") {
        *token = token.as_str().map(str::len).into();
    }
    for (list, field) in [("/metadata/ownerReferences", "uid"), ("/status/conditions", "lastTransitionTime")] {
        for item in object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            item[field].take();
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(run: &str) -> Value {
        json!({
            "kind": "Service",
            "metadata": {"uid": run, "labels": {"app": "a"}, "ownerReferences": [{"name": "p", "uid": run}]},
            "spec": {"clusterIP": run, "type": "ClusterIP"},
            "data": {"token": run},
            "status": {"conditions": [{"type": "Ready", "lastTransitionTime": run}]},
        })
    }

    #[test]
    fn marks_and_accidents_do_not_count() {
        let marks = json!({"labels": {"windlass.dev/plugin": "p"}, "annotations": {"windlass.dev/mark": "m"}});
        assert_eq!(normalised(&service("one").with(json!({"metadata": marks}))), normalised(&service("two")));
    }

    #[test]
    fn content_counts() {
        for change in [
            json!({"spec": {"type": "NodePort"}}),
            json!({"metadata": {"labels": {"app": null}}}),
            json!({"metadata": {"ownerReferences": []}}),
            json!({"data": {"token": ""}}),
            json!({"status": {"conditions": [{"type": "Other"}]}}),
        ] {
            assert_ne!(normalised(&service("one").with(change)), normalised(&service("one")));
        }
    }
}
