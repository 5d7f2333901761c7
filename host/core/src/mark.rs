//! Ownership, which lives on the child. Every name and format here is stored in clusters and must never change.

use serde::{Deserialize, Serialize};

use crate::{
    identity::{Id, Key, quick_hash},
    manifest::{Kind, group_of},
    meta::{Meta, OwnerReference},
    plan::Lifetime,
    text::short_hash,
};

/// Holds the plugin's name. Watches of kinds that are only written are filtered by it.
pub const LABEL: &str = "windlass.dev/plugin";
pub const ANNOTATION: &str = "windlass.dev/mark";
pub(crate) const MANAGER_PREFIX: &str = "windlass/";
const VERSION: u64 = 1;

/// Names the parent and the plugin and nothing more exact, so it still fits after a restore, a reload or a change of shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    v: u64,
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
    /// Of the intent. Empty for a child that is only ever created.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

#[derive(Debug, PartialEq, Eq)]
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

    pub fn owner_index(&self) -> u64 {
        quick_hash(patch_manager(&self.plugin, &self.controller, &self.parent))
    }
}

fn patch_manager(plugin: &str, controller: &str, parent: &Id) -> String {
    format!("{MANAGER_PREFIX}{plugin}/{controller}/{}", short_hash(String::from(parent.clone()).as_bytes()))
}

const WITHDRAW: &str = "/withdraw";

/// `Owner::index` of the parent whose patch is to be withdrawn, if this is the manager of such a patch.
pub(crate) fn index_of_manager(manager: &str) -> Option<u64> {
    manager.strip_suffix(WITHDRAW).map(quick_hash)
}

/// One controller acting for one parent.
#[derive(Clone, Debug)]
pub struct Owner {
    pub plugin: String,
    pub controller: String,
    pub parent: Id,
    pub reference: OwnerReference,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    /// Without a mark, the proof is a controller reference, as an older operator leaves it.
    Ours(Option<Box<Mark>>),
    Nobodys,
    /// With whose it is, in words.
    Theirs(String),
}

impl Owner {
    pub fn new(plugin: &str, controller: &str, kind: &Kind, key: &Key, uid: &str) -> Self {
        let reference = OwnerReference {
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            name: key.name().into(),
            uid: uid.into(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        };
        Self { plugin: plugin.into(), controller: controller.into(), parent: Id::new(kind, key), reference }
    }

    pub fn manager(&self) -> String {
        format!("{MANAGER_PREFIX}{}/{}", self.plugin, self.controller)
    }

    /// Owns fields only between the two writes that undo an edit which an apply cannot undo.
    pub fn repair_manager(&self) -> String {
        format!("{}/repair", self.manager())
    }

    /// A patched object has no mark, so this name is the only record of the patch and of whether to withdraw it.
    pub fn patch_manager(&self, withdraw: bool) -> String {
        patch_manager(&self.plugin, &self.controller, &self.parent) + if withdraw { WITHDRAW } else { "" }
    }

    /// Finds this parent's children and patches in a cache.
    pub fn index(&self) -> u64 {
        quick_hash(self.patch_manager(false))
    }

    pub fn mark(&self, child: Id, key: String, lifetime: Lifetime, after: Vec<String>, owner_reference: bool) -> Mark {
        let (plugin, controller, parent) = (self.plugin.clone(), self.controller.clone(), self.parent.clone());
        Mark {
            v: VERSION,
            plugin,
            controller,
            parent,
            child,
            key,
            lifetime,
            after,
            owner_reference,
            took_from: Vec::new(),
            hash: String::new(),
        }
    }

    pub fn claim(&self, id: &Id, meta: &Meta) -> Claim {
        let mark = match Reading::of(meta.annotations.mark.as_deref()) {
            Reading::UnknownVersion => return Claim::Theirs("a newer version of Windlass".into()),
            Reading::Mark(mark) if mark.child == *id => Some(mark),
            Reading::Mark(_) | Reading::Nothing => None,
        };
        if let Some(mark) = &mark
            && (&mark.plugin, &mark.controller, &mark.parent) != (&self.plugin, &self.controller, &self.parent)
        {
            return Claim::Theirs(format!(
                "{} (controller {} of plugin {})",
                mark.parent, mark.controller, mark.plugin
            ));
        }
        match meta.controller() {
            Some(reference) if reference.uid == self.reference.uid => Claim::Ours(mark),
            // A restore from backup, or a parent made again, changes the UID and nothing else.
            Some(reference) if mark.is_some() && self.is_namesake(reference) => Claim::Ours(mark),
            Some(reference) => Claim::Theirs(format!("{} {}", reference.kind, reference.name)),
            None if mark.is_some() => Claim::Ours(mark),
            None => Claim::Nobodys,
        }
    }

    pub fn is_namesake(&self, reference: &OwnerReference) -> bool {
        group_of(&reference.api_version) == self.parent.group
            && reference.kind == self.parent.kind
            && reference.name == self.parent.key.name()
    }
}
