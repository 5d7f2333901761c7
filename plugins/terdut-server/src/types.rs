//! The TerdutServer kind and the plugin's settings.

#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use windlass_sdk::prelude::*;

/// A terdut server that runs elsewhere, and the credential for it.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "terdut.ryuvia.com", version = "v1alpha1", kind = "TerdutServer", namespaced)]
#[kube(status = "TerdutServerStatus")]
#[kube(
    printcolumn(name = "Endpoint", type_ = "string", json_path = ".spec.endpoint"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct TerdutServerSpec {
    /// The server's base URL.
    #[schemars(pattern("^https?://"))]
    pub endpoint: String,
    /// Where the credential is. Without it the object is never ready.
    pub credentials_secret_ref: Option<SecretKey>,
}

/// One key of a Secret in the operator's namespace.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    #[schemars(length(min = 1))]
    pub name: String,
    #[schemars(length(min = 1))]
    pub key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerdutServerStatus {
    /// The reference that was accepted.
    pub credentials_secret_ref: Option<SecretKey>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The only namespace whose Secrets are read.
    pub operator_namespace: String,
    /// The time between probes of a ready server.
    #[serde(default = "seconds::<300>")]
    pub resync_interval: Duration,
    /// The time between tries for one that is not ready.
    #[serde(default = "seconds::<30>")]
    pub wait_interval: Duration,
    /// How long a server has to answer.
    #[serde(default = "seconds::<10>")]
    pub probe_timeout: Duration,
}

fn seconds<const COUNT: u64>() -> Duration {
    Duration::seconds(COUNT)
}
