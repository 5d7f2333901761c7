//! Reading Kubernetes objects that are held as JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

pub trait Object {
    /// The string at a JSON pointer, or "" if there is none.
    fn text(&self, pointer: &str) -> &str;
    /// The array at a JSON pointer, or an empty one.
    fn items(&self, pointer: &str) -> &[Value];

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    fn finalizers(&self) -> Vec<&str> {
        self.items("/metadata/finalizers").iter().filter_map(Value::as_str).collect()
    }

    fn owners(&self) -> &[Value] {
        self.items("/metadata/ownerReferences")
    }

    /// The names of the field managers.
    fn managers(&self) -> Vec<&str> {
        self.items("/metadata/managedFields").iter().map(|entry| entry.text("/manager")).collect()
    }

    fn condition(&self, r#type: &str) -> Option<&Value> {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == r#type)
    }

    /// A Secret's decoded value, or "" if there is none.
    fn secret(&self, key: &str) -> String {
        String::from_utf8(BASE64_STANDARD.decode(self.text(&format!("/data/{key}"))).unwrap()).unwrap()
    }

    /// A controller reference to this object, for `metadata.ownerReferences`.
    fn as_owner(&self) -> Value {
        json!({
            "apiVersion": self.text("/apiVersion"), "kind": self.text("/kind"), "name": self.name(), "uid": self.uid(),
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    /// A copy with a JSON merge patch applied.
    fn with(&self, patch: Value) -> Value;
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn with(&self, patch: Value) -> Value {
        let Value::Object(changes) = patch else { return patch };
        let mut fields = self.as_object().cloned().unwrap_or_default();
        for (name, change) in changes {
            let old = fields.remove(&name).unwrap_or_default();
            if !change.is_null() {
                fields.insert(name, old.with(change));
            }
        }
        fields.into()
    }
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn secret(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

/// A Deployment with one container, called `main`.
pub fn deployment(name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    })
}

/// A parent for the `script` plugin.
pub fn script(name: &str, children: impl Into<Value>) -> Value {
    let children: Value = children.into();
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Script", "metadata": {"name": name}, "spec": {"children": children}})
}

/// An entry of a Script's children, whose key is the object's name. Add options with [`Object::with`].
pub fn child(object: Value) -> Value {
    json!({"key": object.name(), "object": object})
}
