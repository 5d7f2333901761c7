//! One object of a plan, with its options.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the host does with a child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Keep the given fields as given.
    #[default]
    Apply,
    /// Create it if it is absent, and never change it.
    Create,
    /// Leave it as it is in this pass.
    Keep,
    /// Remove it now, if it is this parent's.
    Delete,
    /// Set the given fields on someone else's object.
    Patch,
    /// Evict a Pod that belongs to the parent.
    Evict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Subresource {
    Status,
    Scale,
}

/// When the host deletes a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Lifetime {
    /// When it leaves the plan, and with the parent.
    Managed,
    /// Only with the parent.
    Parent,
    /// Never. It gets no owner reference.
    Forever,
}

/// One object of a [`Plan`](crate::Plan), with its options.
#[derive(Clone, Debug)]
pub struct Child {
    pub(crate) key: String,
    /// The group that it was added in, or empty.
    pub(crate) group: String,
    pub(crate) object: Value,
    pub(crate) verbatim: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) lifetime: Option<Lifetime>,
    pub(crate) decline_owner_reference: bool,
    pub(crate) after: Vec<String>,
    pub(crate) requires: Vec<String>,
    pub(crate) initial: Vec<String>,
    pub(crate) adopt: bool,
    pub(crate) take_fields_from: Vec<String>,
    pub(crate) replace: bool,
    pub(crate) withdraw: bool,
    pub(crate) ordered_deletion: bool,
    pub(crate) once: Option<String>,
    pub(crate) restore: bool,
    pub(crate) subresource: Option<Subresource>,
}

impl Child {
    pub(crate) fn new(mode: Mode, group: String, key: String, object: Value) -> Self {
        Self {
            key,
            group,
            object,
            verbatim: None,
            mode,
            lifetime: None,
            decline_owner_reference: false,
            after: Vec::new(),
            requires: Vec::new(),
            initial: Vec::new(),
            adopt: false,
            take_fields_from: Vec::new(),
            replace: false,
            withdraw: false,
            ordered_deletion: false,
            once: None,
            restore: false,
            subresource: None,
        }
    }

    /// The default is `Forever` for Namespaces, CRDs, PersistentVolumes and their claims, and otherwise `Managed`.
    pub fn lifetime(&mut self, lifetime: Lifetime) -> &mut Self {
        self.lifetime = Some(lifetime);
        self
    }

    /// Sets no owner reference even where one is legal. The host's finalizer then does the clean-up.
    pub fn decline_owner_reference(&mut self) -> &mut Self {
        self.decline_owner_reference = true;
        self
    }

    /// Writes this child only once the child `key` has succeeded, and has it gone before the host deletes that one.
    ///
    /// `key` may also name a [group](crate::Plan::group), which stands for all of its children. It is looked for in
    /// this child's own group first. While that group fails, this child is left as it is.
    pub fn after(&mut self, key: impl Into<String>) -> &mut Self {
        self.after.push(key.into());
        self
    }

    /// As [`after`](Self::after), and deletes this child while the child `key` does not exist.
    pub fn requires(&mut self, key: impl Into<String>) -> &mut Self {
        self.requires.push(key.into());
        self
    }

    /// Sets the field at this JSON pointer at creation, and leaves it to others afterwards.
    pub fn initial(&mut self, pointer: impl Into<String>) -> &mut Self {
        self.initial.push(pointer.into());
        self
    }

    /// Takes over an existing object that has no controller. Without this it is a conflict.
    pub fn adopt(&mut self) -> &mut Self {
        self.adopt = true;
        self
    }

    /// Treats the fields of this older field manager as ours, so that those not in the object go.
    pub fn take_fields_from(&mut self, manager: impl Into<String>) -> &mut Self {
        self.take_fields_from.push(manager.into());
        self
    }

    /// Deletes and creates the object again when a change is valid but cannot be made in place.
    pub fn replace(&mut self) -> &mut Self {
        self.replace = true;
        self
    }

    /// For a patch: takes our fields back once it is no longer planned, or its parent is deleted.
    pub fn withdraw(&mut self) -> &mut Self {
        self.withdraw = true;
        self
    }

    /// When the parent is deleted, the children that this one comes [`after`](Self::after) outlive it. The parent gets
    /// a finalizer for this, since garbage collection ignores the order.
    pub fn ordered_deletion(&mut self) -> &mut Self {
        self.ordered_deletion = true;
        self
    }

    /// For a child that is [created](crate::Plan::create): creates it once for this token, even if it is deleted afterwards.
    /// With another token, the earlier object is deleted and the child is created again.
    pub fn once(&mut self, token: impl Into<String>) -> &mut Self {
        self.once = Some(token.into());
        self
    }

    /// For a patch or a scale: as [`withdraw`](Self::withdraw), and puts back the values that it has replaced.
    pub fn restore(&mut self) -> &mut Self {
        self.restore = true;
        self
    }

    pub(crate) fn of_subresource(&mut self, subresource: Subresource) -> &mut Self {
        self.subresource = Some(subresource);
        self
    }

    /// Its key, which starts with the name of its group and a slash if it is in one.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Its object.
    pub fn object(&self) -> &Value {
        &self.object
    }
}
