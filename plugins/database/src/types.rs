//! The kind and the settings.

use windlass_sdk::prelude::*;

/// A database with one primary and any number of replicas.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.windlass.dev", version = "v1", kind = "Database", namespaced, status = "DatabaseStatus")]
#[kube(printcolumn = r#"{"name": "Primary", "type": "string", "jsonPath": ".status.primary"}"#)]
#[kube(scale(spec_replicas_path = ".spec.members", status_replicas_path = ".status.members"))]
pub struct DatabaseSpec {
    /// The image's tag. A change takes a backup, and then upgrades one member at a time, the primary last.
    #[schemars(pattern(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"))]
    pub version: String,
    /// The number of members, including the primary.
    #[schemars(range(min = 1, max = 15))]
    pub members: u32,
    /// Each new value, such as a date, takes one backup.
    #[schemars(length(min = 1, max = 128))]
    pub backup: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DatabaseStatus {
    /// The Pod that takes writes.
    pub primary: Option<String>,
    /// The number of members that have a Pod.
    pub members: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The database's image, without a tag.
    pub image: String,
    /// How long the primary may be unready before a replica takes its place.
    pub failover_after: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { image: "registry.example.com/database".into(), failover_after: Duration::seconds(30) }
    }
}
