//! What a ControllerPlugin's status says of webhooks. Doc comments here become the text of `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plugin::manifest::{HookType, Manifest};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declared {
    /// The types of its admission hooks. Each type has a webhook configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admission: Vec<HookType>,
    /// The CRDs that it converts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversions: Vec<String>,
}

impl Declared {
    pub fn of(manifest: &Manifest) -> Option<Self> {
        manifest.has_webhooks().then(|| Self::default().with(manifest))
    }

    pub fn with(mut self, manifest: &Manifest) -> Self {
        self.admission.extend(manifest.hooks.iter().map(|hook| hook.type_));
        self.admission.extend(manifest.resident.iter().flat_map(|it| &it.webhooks).map(|webhook| webhook.type_));
        self.admission.sort();
        self.admission.dedup();
        self.conversions.extend_from_slice(&manifest.conversions);
        self.conversions.sort();
        self.conversions.dedup();
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Migration {
    /// The name of the CRD.
    pub crd: String,
    /// The version in which its objects are being stored.
    pub storage_version: String,
    /// The objects that have been rewritten.
    pub migrated: i64,
    /// The objects that there were when it began.
    pub total: i64,
    /// Whether the CRD's status.storedVersions has been trimmed, so that the other versions can be dropped.
    pub done: bool,
    /// Why the last attempt failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
