//! The KeaAPI kind and the plugin's settings.

#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, ResourceRequirements, Toleration};
use windlass_sdk::prelude::*;

const PLACEHOLDER_IMAGE: &str = "kea-api:latest";

/// A token-protected REST service for the KeaSubnets and KeaClientClasses of a namespace.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kea.unkin.net", version = "v1alpha1", kind = "KeaAPI", plural = "keaapis", namespaced)]
#[kube(status = "KeaAPIStatus")]
#[kube(validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')").message(
    "metadata.name must suit a Service: at most 63 lower-case letters, digits or inner hyphens, starting with a letter"
))]
#[kube(
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Endpoint", type_ = "string", json_path = ".status.endpoint"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct KeaAPISpec {
    /// The default is the plugin's `defaultImage` setting.
    pub image: Option<String>,
    /// The default is 1.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// The Secret whose key `token` clients must present. It is created if absent. The default is NAME-token.
    pub token_secret_name: Option<String>,
    pub service: Option<ServiceOptions>,
    pub resources: Option<ResourceRequirements>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub tolerations: Option<Vec<Toleration>>,
    pub affinity: Option<Affinity>,
}

/// How the service is exposed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ServiceOptions {
    /// Absent or 0 means 8080.
    pub port: Option<u16>,
    /// Absent or empty means ClusterIP.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["", "ClusterIP", "NodePort", "LoadBalancer"]))]
    pub type_: Option<String>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeaAPIStatus {
    pub phase: Option<Phase>,
    pub ready_replicas: Option<i32>,
    /// The service's URL inside the cluster.
    pub endpoint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Ready,
    Progressing,
    // A phase that an earlier operator stored must not fail the pass that replaces it.
    #[serde(other)]
    Error,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    /// The image of a KeaAPI that names none. The default is a placeholder, which never replaces a running image.
    #[schemars(length(min = 1))]
    pub default_image: String,
    /// The time between passes while pods are awaited.
    pub requeue_short: Duration,
    /// The time between passes otherwise.
    pub requeue_long: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_image: PLACEHOLDER_IMAGE.into(),
            requeue_short: Duration::seconds(10),
            requeue_long: Duration::minutes(5),
        }
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The spec's fields with their defaults, which hold for absent and empty values alike.
impl KeaAPI {
    pub fn image<'a>(&'a self, settings: &'a Settings) -> &'a str {
        given(&self.spec.image).unwrap_or(&settings.default_image)
    }

    /// Whether anyone has chosen an image, in the spec or the settings.
    pub fn has_image(&self, settings: &Settings) -> bool {
        given(&self.spec.image).is_some() || settings.default_image != PLACEHOLDER_IMAGE
    }

    pub fn child_labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "kea-api",
            "app.kubernetes.io/instance": self.name_any(),
            "app.kubernetes.io/managed-by": "kea-operator",
        })
    }

    pub fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }

    pub fn token_secret(&self) -> String {
        given(&self.spec.token_secret_name).map_or_else(|| format!("{}-token", self.name_any()), Into::into)
    }

    pub fn port(&self) -> u16 {
        self.spec.service.as_ref().and_then(|service| service.port).filter(|port| *port != 0).unwrap_or(8080)
    }

    pub fn service_type(&self) -> &str {
        self.spec.service.as_ref().and_then(|service| given(&service.type_)).unwrap_or("ClusterIP")
    }
}
