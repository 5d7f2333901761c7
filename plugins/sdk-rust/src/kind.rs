//! Kinds, with or without a Rust type.

use std::{any::TypeId, borrow::Cow};

use kube::{Resource, core::NamespaceResourceScope};
use serde::Serialize;
use serde_json::{Value, json};

use crate::json::merge;

/// A type that stands for a kind: one of k8s-openapi's, or one made by `#[derive(CustomResource)]`.
pub trait Object: Resource<DynamicType = (), Scope: 'static> + 'static {}

impl<K: Resource<DynamicType = (), Scope: 'static> + 'static> Object for K {}

/// A kind by name, for objects that are handled as plain JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub(crate) api_version: Cow<'static, str>,
    pub(crate) kind: Cow<'static, str>,
    pub(crate) plural: Cow<'static, str>,
    pub(crate) namespaced: bool,
}

impl Kind {
    /// A kind whose objects live in namespaces.
    pub const fn namespaced(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced: true,
        }
    }

    /// A cluster-scoped kind.
    pub const fn cluster(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        let mut kind = Self::namespaced(api_version, kind, plural);
        kind.namespaced = false;
        kind
    }

    /// The kind of a type.
    pub fn of<K: Object>() -> Self {
        let namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        Self { api_version: K::api_version(&()), kind: K::kind(&()), plural: K::plural(&()), namespaced }
    }

    /// Such as `Deployment`.
    pub fn name(&self) -> &str {
        &self.kind
    }

    /// Just the identity of an object of this kind, which is all that `keep` and `delete` need.
    pub fn named(&self, name: &str) -> Value {
        self.object(name, json!({}))
    }

    /// An object of this kind with this name and the given other fields, which may include more `metadata`.
    pub fn object(&self, name: &str, fields: Value) -> Value {
        let mut object = fields;
        merge(&mut object, json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": name}}));
        object
    }
}

/// An object of kind `K` written as JSON, as with [`Kind::object`].
pub fn object<K: Object>(name: &str, fields: Value) -> Value {
    Kind::of::<K>().object(name, fields)
}
