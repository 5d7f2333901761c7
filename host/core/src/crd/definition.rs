//! The CustomResourceDefinition of ControllerPlugin, generated from its types.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use super::controller_plugin::{Spec, Status, kind};

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

pub fn crd() -> Value {
    let kind = kind();
    let column = |name: &str, path: &str, priority: u8| json!({"name": name, "type": "string", "jsonPath": path, "priority": priority});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource()},
        "spec": {
            "group": kind.group(),
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": kind.plural, "singular": "controllerplugin", "shortNames": ["cplugin"]},
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Ready", ".status.conditions[?(@.type==\"Ready\")].status", 0),
                    column("Up-To-Date", ".status.conditions[?(@.type==\"UpToDate\")].status", 0),
                    column("Reason", ".status.conditions[?(@.type==\"UpToDate\")].reason", 0),
                    column("Version", ".status.active.version", 0),
                    {"name": "Updated", "type": "integer", "jsonPath": ".status.rollout.updated", "priority": 1},
                    column("Image", ".spec.image", 1),
                    column("Digest", ".status.activeDigest", 1),
                    column("Pending", ".status.pendingRevision", 1),
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "A WebAssembly controller plugin that the Windlass host in this namespace runs.",
                    "required": ["spec"],
                    "properties": {
                        "apiVersion": {"type": "string"},
                        "kind": {"type": "string"},
                        "metadata": {"type": "object"},
                        "spec": schema_of::<Spec>(),
                        "status": schema_of::<Status>(),
                    },
                }},
            }],
        },
    })
}
