//! What should exist.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Error, Result,
    json::{encode, merge},
};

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

/// Everything that should exist for one parent. A managed child that a later plan leaves out is deleted.
///
/// Each child has a key that names it within this parent's plans, and an object: a typed one or JSON, with
/// `apiVersion`, `kind` and `metadata.name`. Null fields are left out. The namespace defaults to the parent's.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan {
    pub(crate) children: Vec<Child>,
    pub(crate) prune_nothing: bool,
    error: Option<Error>,
}

/// One object of a [`Plan`], with its options.
#[derive(Clone, Debug)]
pub struct Child {
    pub(crate) key: String,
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
}

impl Plan {
    /// An empty plan.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the object's fields as given, and leaves all others to their owners.
    pub fn apply(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.add(Mode::Apply, key.into(), encode(object))
    }

    /// Creates the object if it is absent, and never changes it. One that exists, whoever made it, is success.
    pub fn create(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.add(Mode::Create, key.into(), encode(object))
    }

    /// Leaves the object as it is in this pass. Only its identity is used.
    pub fn keep(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.add(Mode::Keep, key.into(), encode(object))
    }

    /// Removes the object now, even if other writes fail, provided it is this parent's. Only its identity is used.
    pub fn delete(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.add(Mode::Delete, key.into(), encode(object))
    }

    /// Sets these fields on someone else's object, which is never created or deleted.
    pub fn patch(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.add(Mode::Patch, key.into(), encode(object))
    }

    pub(crate) fn add(&mut self, mode: Mode, key: String, object: Result<Value>) -> &mut Child {
        let object = object.unwrap_or_else(|error| {
            self.error.get_or_insert(error.about(format_args!("child {key}")));
            Value::Null
        });
        self.children.push_mut(Child {
            key,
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
        })
    }

    /// Keeps the children that this plan leaves out.
    pub fn prune_nothing(&mut self) -> &mut Self {
        self.prune_nothing = true;
        self
    }

    /// Adds these labels, a map, to each child so far that is applied or created.
    pub fn label_all(&mut self, labels: &Value) -> &mut Self {
        for child in self.children.iter_mut().filter(|child| matches!(child.mode, Mode::Apply | Mode::Create)) {
            merge(&mut child.object, json!({"metadata": {"labels": labels}}));
        }
        self
    }

    /// [`Child::take_fields_from`] for each child so far that is applied.
    pub fn take_all_fields_from(&mut self, manager: &str) -> &mut Self {
        for child in self.children.iter_mut().filter(|child| child.mode == Mode::Apply) {
            child.take_fields_from(manager);
        }
        self
    }

    /// Puts each child so far [`after`](Child::after) the one before it, so that the first failure ends the writing.
    pub fn in_order(&mut self) -> &mut Self {
        for index in 1..self.children.len() {
            let previous = self.children[index - 1].key.clone();
            self.children[index].after(previous);
        }
        self
    }

    /// The children so far.
    pub fn children(&self) -> &[Child] {
        &self.children
    }

    /// The child with this key.
    pub fn child(&self, key: &str) -> Option<&Child> {
        self.children.iter().find(|child| child.key == key)
    }

    pub(crate) fn checked(mut self) -> Result<Self> {
        self.error.take().map_or(Ok(self), Err)
    }
}

impl Child {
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

    /// Its key.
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
