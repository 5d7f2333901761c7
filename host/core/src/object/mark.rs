//! The annotation that says whose child an object is. Every name and format here is stored in clusters and must never change.

use serde::{Deserialize, Serialize};

use super::id::{Id, quick_hash};
use crate::{abi::plan::Lifetime, text::short_hash};

/// Holds the plugin's name. Watches of kinds that are only written are filtered by it.
pub const LABEL: &str = "windlass.dev/plugin";
pub const ANNOTATION: &str = "windlass.dev/mark";
/// The key of an object in which the host keeps `initial` values during a replacement. No plan may use it.
pub const STASH_KEY: &str = "windlass.dev/initial";
pub(crate) const MANAGER_PREFIX: &str = "windlass/";
pub(super) const VERSION: u64 = 1;

/// Names the parent and the plugin and nothing more exact, so it still fits after a restore, a reload or a change of shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub(super) v: u64,
    pub plugin: String,
    pub controller: String,
    pub parent: Id,
    /// The object that the mark was written on, so that a copy proves nothing.
    pub child: Id,
    pub key: String,
    pub lifetime: Lifetime,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub owner_reference: bool,
    /// Older managers whose fields have been taken. What they write afterwards is theirs: the name may be shared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub took_from: Vec<String>,
    /// Of the desired object. Empty for a child that is only ever created.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// See `children::stated`. It follows from the plan, so it is worked out only for a write.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fields: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// No annotation, or one that is no mark at all.
    Nothing,
    UnknownVersion,
    Mark(Box<Mark>),
}

impl Reading {
    pub fn of(annotation: Option<&str>) -> Self {
        #[derive(Deserialize)]
        struct Versioned {
            v: serde_json::Value,
        }
        let Some(text) = annotation else { return Self::Nothing };
        match serde_json::from_str::<Mark>(text) {
            Ok(mark) if mark.v == VERSION => Self::Mark(Box::new(mark)),
            _ if serde_json::from_str(text).is_ok_and(|other: Versioned| other.v != VERSION) => Self::UnknownVersion,
            _ => Self::Nothing,
        }
    }
}

impl Mark {
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a mark has only strings and flags")
    }

    /// Whether two marks of one child and parent were made from the same plan.
    pub fn has_plan_of(&self, other: &Self) -> bool {
        (&self.key, self.lifetime, &self.after, self.owner_reference, &self.took_from, &self.hash)
            == (&other.key, other.lifetime, &other.after, other.owner_reference, &other.took_from, &other.hash)
    }

    /// Whether the child is to go with its parent, and garbage collection would leave it behind.
    pub fn needs_finalizer(&self) -> bool {
        !self.owner_reference && self.lifetime != Lifetime::Forever
    }

    pub fn owner_index(&self) -> u64 {
        quick_hash(patch_manager(&self.plugin, &self.controller, &self.parent))
    }
}

pub(super) fn patch_manager(plugin: &str, controller: &str, parent: &Id) -> String {
    format!("{MANAGER_PREFIX}{plugin}/{controller}/{}", short_hash(String::from(parent.clone()).as_bytes()))
}

pub(super) const WITHDRAW: &str = "/withdraw";

/// `Owner::index` of the parent whose patch is to be withdrawn, if this is the manager of such a patch.
pub(crate) fn index_of_manager(manager: &str) -> Option<u64> {
    manager.strip_suffix(WITHDRAW).map(quick_hash)
}
/// A domain that only one controller uses. It is stored on parents, so it must never change.
pub(crate) fn domain(plugin: &str, controller: &str) -> String {
    if controller == plugin { format!("{plugin}.windlass.dev") } else { format!("{controller}.{plugin}.windlass.dev") }
}
