//! Whether an object belongs to a parent. The field manager names here are stored in clusters and must never change.

use super::{
    id::{Id, Key, quick_hash},
    kind::{Kind, group_of},
    mark::{MANAGER_PREFIX, Mark, Reading, VERSION, WITHDRAW, domain, patch_manager},
    meta::{Meta, OwnerReference},
};
use crate::abi::plan::Lifetime;

/// One controller acting for one parent.
#[derive(Clone, Debug)]
pub struct Owner {
    pub plugin: String,
    pub controller: String,
    pub parent: Id,
    pub reference: OwnerReference,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Claim<'a> {
    /// Without a mark, the proof is a controller reference, as an older operator leaves it.
    Ours(Option<&'a Mark>),
    Unowned,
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

    /// On the parent: see `children::orphaning`.
    pub fn witness_manager(&self) -> String {
        format!("{}/witness", self.manager())
    }

    /// On the parent: see `children::initial`.
    pub fn initial_annotation(&self) -> String {
        format!("{}/initial", domain(&self.plugin, &self.controller))
    }

    /// On the parent: see `journal`.
    pub fn journal_annotation(&self) -> String {
        crate::journal::annotation(&self.plugin, &self.controller)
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
        let plugin = self.plugin.clone();
        let controller = self.controller.clone();
        let parent = self.parent.clone();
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
            fields: String::new(),
        }
    }

    pub fn claim<'a>(&self, id: &Id, meta: &'a Meta) -> Claim<'a> {
        let mark = match meta.mark() {
            Reading::UnknownVersion => return Claim::Theirs("a newer version of Windlass".into()),
            Reading::Mark(mark) if mark.child == *id => Some(&**mark),
            Reading::Mark(_) | Reading::Nothing => None,
        };
        if let Some(mark) = mark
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
            None => Claim::Unowned,
        }
    }

    /// The parent that an object's mark names, if that is another one and nothing else controls the object. Once that parent
    /// has gone, the object can be adopted.
    pub fn other_parent<'a>(&self, id: &Id, meta: &'a Meta) -> Option<&'a Id> {
        match meta.mark() {
            Reading::Mark(mark) if mark.child == *id && mark.parent != self.parent && meta.controller().is_none() => {
                Some(&mark.parent)
            }
            _ => None,
        }
    }

    /// The garbage collector cannot follow a reference to a version that the parent's CRD no longer serves.
    pub fn reference_fits(&self, meta: &Meta, wanted: bool) -> bool {
        match meta.owner_references.iter().find(|reference| reference.uid == self.reference.uid) {
            Some(reference) => wanted && reference.api_version == self.reference.api_version,
            None => !wanted,
        }
    }

    pub fn is_namesake(&self, reference: &OwnerReference) -> bool {
        group_of(&reference.api_version) == self.parent.group
            && reference.kind == self.parent.kind
            && reference.name == self.parent.key.name()
    }
}
