//! What should exist.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    child::{Child, Mode, Subresource},
    error::{Error, Result},
    group::{self, GroupError, Groups},
    json::{encode, merge},
    manifest::Entry,
};

/// Everything that should exist for one parent. A managed child that a later plan leaves out is deleted.
///
/// Each child has a key that names it within this parent's plans, and an object: a typed one or JSON, with
/// `apiVersion`, `kind` and `metadata.name`. Null fields are left out. The namespace defaults to the parent's.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan {
    pub(crate) children: Vec<Child>,
    pub(crate) prune_nothing: bool,
    pub(crate) groups: Groups,
    current_group: String,
    /// A child that cannot be written as JSON.
    error: Option<Error>,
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

    /// Sets these fields of the status of a child or of someone else's object. The object has only its name and `status`.
    pub fn patch_status(&mut self, key: impl Into<String>, object: impl Serialize) -> &mut Child {
        self.patch(key, object).of_subresource(Subresource::Status)
    }

    /// Sets the replicas of a child or of someone else's object, through its `scale`. Only the object's identity is used.
    pub fn scale(&mut self, key: impl Into<String>, object: impl Serialize, replicas: u32) -> &mut Child {
        let scaled = encode(object).map(|object| {
            let metadata = json!({"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
            let spec = json!({"replicas": replicas});
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": spec})
        });
        self.add(Mode::Patch, key.into(), scaled.and_then(encode)).of_subresource(Subresource::Scale)
    }

    /// Evicts a Pod of one of the parent's children, as soon as its disruption budget allows. Give the Pod as it was read:
    /// its UID keeps a later Pod of that name from being evicted too.
    pub fn evict(&mut self, key: impl Into<String>, pod: impl Serialize) -> &mut Child {
        self.add(Mode::Evict, key.into(), encode(pod))
    }

    pub(crate) fn add(&mut self, mode: Mode, key: String, object: Result<Value>) -> &mut Child {
        let object = object.unwrap_or_else(|error| {
            self.error.get_or_insert(error.about(format_args!("child {key}")));
            Value::Null
        });
        let key = group::join(&self.current_group, &key);
        self.children.push_mut(Child::new(mode, self.current_group.clone(), key, object))
    }

    /// Plans a group of children that carries its own error, so that the rest of the plan goes ahead without it.
    ///
    /// The keys of the children that `plan` adds start with `name/`. If it returns an error, those that it has added
    /// are still written, the group's other children are kept as they are, and
    /// [`Outcomes::group`](crate::Outcomes::group) has the error. Children outside any group are not pruned in such a
    /// pass either, since they may have just moved into this one. Groups can be nested.
    ///
    /// ```
    /// # use k8s_openapi::api::core::v1::ConfigMap;
    /// # use windlass_sdk::prelude::*;
    /// # fn desire(cx: &Context) -> Result<Plan> {
    /// let mut plan = Plan::new();
    /// for name in ["blog", "shop"] {
    ///     plan.group(name, |plan| {
    ///         let source = cx.get::<ConfigMap>(name)?.ok_or_else(|| Error::refuse("NotFound", format!("no {name}")))?;
    ///         plan.apply("copy", object::<ConfigMap>(&format!("{name}-copy"), json!({"data": source.data})));
    ///         Ok(())
    ///     });
    /// }
    /// # Ok(plan)
    /// # }
    /// ```
    pub fn group(&mut self, name: &str, plan: impl FnOnce(&mut Self) -> Result) -> &mut Self {
        let name = group::join(&self.current_group, name);
        self.groups.names.insert(name.clone());
        let outer = std::mem::replace(&mut self.current_group, name);
        if let Err(error) = plan(self) {
            self.fail(error);
        }
        self.current_group = outer;
        self
    }

    /// Gives the current [group](Self::group) an error and carries on planning. Outside a group the error is the whole
    /// plan's: its children are still written, and nothing is pruned.
    pub fn fail(&mut self, error: Error) -> &mut Self {
        self.groups.errors.push(GroupError { group: self.current_group.clone(), error });
        self
    }

    /// Keeps the children that this plan leaves out.
    pub fn prune_nothing(&mut self) -> &mut Self {
        self.prune_nothing = true;
        self
    }

    /// Adds these labels, a map, to each child so far that is applied or created. To say it once, use
    /// [`Declaration::child_labels`](crate::Declaration::child_labels).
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

    /// Makes the plan what the host takes, with the options that the controller has declared for all children.
    pub(crate) fn finish(mut self, entry: &Entry, labels: Option<Value>) -> Result<Self> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        self.groups.resolve(&mut self.children);
        self.prune_nothing |= self.groups.errors.iter().any(|failed| failed.group.is_empty());
        for child in &mut self.children {
            if let (Mode::Apply | Mode::Create, Some(labels)) = (child.mode, &labels) {
                let mut labelled = json!({"metadata": {"labels": labels}});
                merge(&mut labelled, child.object.take());
                child.object = labelled;
            }
            if child.mode == Mode::Apply {
                entry.add_options(child);
            }
        }
        Ok(self)
    }
}
