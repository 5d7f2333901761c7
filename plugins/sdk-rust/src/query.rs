//! Reading the cluster.

use std::marker::PhantomData;

use kube::core::PartialObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::Result,
    host::{Host, Selection},
    json::decode_object,
};

/// A read of one kind, whose objects are decoded as `T`. The parent gets another pass when the answer changes.
#[must_use]
pub struct Query<'a, T> {
    host: &'a dyn Host,
    selection: Selection,
    item: PhantomData<T>,
}

impl<'a, T> Query<'a, T> {
    pub(crate) fn new(host: &'a dyn Host, api_version: &str, kind: &str) -> Self {
        let selection = Selection { api_version: api_version.into(), kind: kind.into(), ..Selection::default() };
        Self { host, selection, item: PhantomData }
    }

    /// The default is the namespace that the declaration takes from a setting, or else the parent's.
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.selection.namespace = Some(namespace.into());
        self
    }

    /// For a list of a kind that is declared [`anywhere`](crate::Grant::anywhere).
    pub fn in_all_namespaces(mut self) -> Self {
        self.selection.all_namespaces = true;
        self
    }

    /// For a list: a label selector in the syntax of `kubectl --selector`.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.selection.labels = Some(selector.into());
        self
    }

    /// For a hook: asks the API server, since a cache can lack a change of a moment ago. A pass ignores this, because
    /// such a change brings another pass.
    pub fn live(mut self) -> Self {
        self.selection.live = true;
        self
    }

    /// Reads only `metadata`. For Secrets and ConfigMaps this saves a request.
    pub fn metadata_only(mut self) -> Query<'a, PartialObjectMeta> {
        self.selection.metadata_only = true;
        self.decode_as()
    }

    /// Reads only these fields, with the object's kind and name, so that a change to any other brings no pass. Each is a
    /// JSON pointer such as `/status/readyReplicas`. One that leads into a list selects the whole list.
    pub fn select(mut self, pointers: impl IntoIterator<Item = impl Into<String>>) -> Query<'a, Value> {
        self.selection.pointers = Some(pointers.into_iter().map(Into::into).collect());
        self.decode_as()
    }

    /// Decodes into another type, such as a struct with only the fields that matter, or `Value`.
    pub fn decode_as<U>(self) -> Query<'a, U> {
        Query { host: self.host, selection: self.selection, item: PhantomData }
    }
}

impl<T: DeserializeOwned> Query<'_, T> {
    /// The named object, or none if it does not exist.
    pub fn get(&self, name: &str) -> Result<Option<T>> {
        self.host.get(&self.selection, name)?.as_ref().map(decode_object).transpose()
    }

    /// The matching objects, sorted by namespace and then name.
    pub fn list(&self) -> Result<Vec<T>> {
        self.host.list(&self.selection)?.map(|object| decode_object(&object?)).collect()
    }
}
