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
        let admission = manifest.hooks.iter().map(|hook| hook.type_).collect();
        let declared = Self { admission, conversions: manifest.conversions.clone() };
        manifest.has_webhooks().then(|| Self::union([&declared]))
    }

    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        for each in all {
            union.admission.extend(&each.admission);
            union.conversions.extend_from_slice(&each.conversions);
        }
        union.admission.sort();
        union.admission.dedup();
        union.conversions.sort();
        union.conversions.dedup();
        union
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
