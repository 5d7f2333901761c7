//! The Stack kind, the kinds around it, and the plugin's settings.

#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::Map;
use windlass_sdk::prelude::*;

/// A set of Components and the volumes that they share.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "locostack.com", version = "v1alpha1", kind = "Stack", namespaced, status = "StackStatus")]
#[kube(validation = Rule::new("size(self.metadata.name) <= 63")
    .message("metadata.name is used as a label value, so it may have at most 63 characters"))]
#[kube(
    printcolumn(
        name = "Components",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="ComponentsReconciled")].status"#
    ),
    printcolumn(
        name = "Volumes",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="SharedVolumesResolved")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct StackSpec {
    /// PersistentVolumes, each of which gets a claim called STACK-VOLUME.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(length(min = 1, max = 63)), extend("x-kubernetes-list-type" = "set"))]
    pub shared_volumes: Vec<String>,
    /// On by default, with litellm.
    pub gateway: Option<SlotSpec>,
    /// On by default, with qdrant.
    pub vector_store: Option<SlotSpec>,
    /// Off unless given. The default template is neo4j.
    pub graph_store: Option<SlotSpec>,
    /// On by default, with postgresql.
    pub database: Option<SlotSpec>,
    /// Off unless given. The default template is phoenix.
    pub observability: Option<SlotSpec>,
}

impl Stack {
    pub fn child_labels(&self, component: &str, name: &str) -> Value {
        json!({"locostack.com/stack": self.name_any(), "locostack.com/component": component, "locostack.com/name": name})
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SlotSpec {
    /// The default is true.
    pub enabled: Option<bool>,
    pub template: Option<Template>,
}

/// A template's name, and any of its fields. In a Stack, those override the catalogue's.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackStatus {
    /// For each slot: its template, `disabled`, or `unknown` if the template does not resolve.
    pub component_status: Option<BTreeMap<String, String>>,
}

/// One service of a Stack, which another controller runs. These are the fields that are read.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "locostack.com", version = "v1alpha1", kind = "Component", namespaced, status = "ComponentStatus")]
#[serde(rename_all = "camelCase")]
pub struct ComponentSpec {
    pub template: Option<Template>,
    /// For a gateway: the models and tools of its Stack.
    pub dependencies: Option<Vec<Dependency>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ComponentStatus {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// In the order of a gateway's dependencies.
pub const MEMBER_KINDS: [Kind; 4] = [
    Kind::namespaced("locostack.com/v1alpha1", "ExternalModel", "externalmodels"),
    Kind::namespaced("locostack.com/v1alpha1", "ManagedModel", "managedmodels"),
    Kind::namespaced("locostack.com/v1alpha1", "ExternalTool", "externaltools"),
    Kind::namespaced("locostack.com/v1alpha1", "ManagedTool", "managedtools"),
];

/// A model or tool that a Stack's gateways offer.
#[derive(Deserialize)]
pub struct Member {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
}

impl Member {
    pub fn as_dependency_of(&self, stack: &Stack, kind: &Kind) -> Option<Dependency> {
        let name = self.metadata.name.clone()?;
        let belongs = self.spec["stackRef"]["name"] == stack.name_any();
        belongs.then(|| Dependency { kind: kind.name().into(), name, namespace: stack.namespace() })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The templates by name, each with all of its fields.
    pub catalogue: BTreeMap<String, Map<String, Value>>,
    /// More templates that a slot may use, of which only the names are known.
    pub templates: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            catalogue: BTreeMap::new(),
            templates: ["litellm", "qdrant", "neo4j", "postgresql", "phoenix"].map(Into::into).into(),
        }
    }
}
