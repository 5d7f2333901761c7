//! The ModelRoute and ModelDeployment kinds, and the plugin's settings.

#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use windlass_sdk::prelude::*;

pub const VIRTUAL_SERVICE: Kind = Kind::namespaced("networking.istio.io/v1alpha3", "VirtualService", "virtualservices");

/// A URL prefix whose traffic is split among ModelDeployments.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "legion.legion-platform.org", version = "v1alpha1", kind = "ModelRoute", shortname = "mr", namespaced)]
#[kube(status = "ModelRouteStatus")]
#[kube(
    printcolumn(name = "Edge URL", type_ = "string", json_path = ".status.edgeUrl"),
    printcolumn(name = "Routes", type_ = "string", json_path = ".spec.modelDeployments"),
    printcolumn(name = "Mirror", type_ = "string", json_path = ".spec.mirror")
)]
#[serde(rename_all = "camelCase")]
pub struct ModelRouteSpec {
    /// Starts with a slash.
    pub url_prefix: String,
    pub model_deployments: Vec<Target>,
    /// A ModelDeployment that gets a copy of the traffic.
    pub mirror: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// A ModelDeployment in the same namespace.
    pub md_name: String,
    /// Its share, relative to the others'. Only a sole target may leave it out.
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelRouteStatus {
    /// Where clients reach the route.
    pub edge_url: String,
    pub state: RouteState,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum RouteState {
    Ready,
    // A state that an earlier operator stored must not fail the pass that replaces it.
    #[serde(other)]
    Processing,
}

/// A served model, which another controller runs.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "legion.legion-platform.org", version = "v1alpha1", kind = "ModelDeployment", shortname = "md")]
#[kube(namespaced, no_spec)]
pub struct ModelDeploymentFields {
    pub spec: Option<ModelDeploymentSpec>,
    // A field of its own, since this kind has no status subresource.
    #[serde(rename = "status")]
    pub observed: Option<ModelDeploymentStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelDeploymentSpec {
    pub image: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelDeploymentStatus {
    /// Processing, Ready, Failed or Deleting.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// A bare host name.
    #[serde(rename = "serviceURL", default, skip_serializing_if = "String::is_empty")]
    pub service_url: String,
    /// The last ready Knative revision.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_revision_name: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    /// What `status.edgeUrl` has before the prefix, such as https://edge.example.
    pub edge_host: String,
    /// The value of the knative-serving-namespace header. Empty means the route's namespace.
    pub knative_namespace: String,
}
