//! The metadata that decisions need.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mark::Reading;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub uid: String,
    pub resource_version: String,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
    pub annotations: Annotations,
    #[serde(skip)]
    mark: OnceLock<Reading>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "windlass.dev/mark")]
    pub mark: Option<String>,
    #[serde(rename = "windlass.dev/paused")]
    pub paused: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

impl Meta {
    pub fn mark(&self) -> &Reading {
        self.mark.get_or_init(|| Reading::of(self.annotations.mark.as_deref()))
    }

    pub fn is_paused(&self) -> bool {
        self.annotations.paused.as_deref() == Some("true")
    }

    /// The garbage collector adds this finalizer while it strips owner references for `--cascade=orphan`.
    pub fn is_orphaning(&self) -> bool {
        self.finalizers.iter().any(|name| name == "orphan")
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|reference| reference.controller == Some(true))
    }

    /// A merge patch, guarded by the resourceVersion; none if `edit` changes nothing.
    pub fn finalizer_patch(&self, edit: impl Fn(&mut Vec<String>)) -> Option<Value> {
        let mut names = self.finalizers.clone();
        edit(&mut names);
        (names != self.finalizers)
            .then(|| json!({"metadata": {"resourceVersion": self.resource_version, "finalizers": names}}))
    }

    pub fn refers_to(&self, uid: &str) -> bool {
        self.owner_references.iter().any(|reference| reference.uid == uid)
    }
}
