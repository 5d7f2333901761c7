//! A Kubernetes object as the host holds it: compact JSON text and a small header.

use std::{ops::Range, sync::OnceLock};

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    id::{Key, keyed_hash},
    mark,
    members::{Document, ManagerEntry},
    meta::Meta,
    selector::Selector,
};
use crate::abi::guest::Json;

#[derive(Clone, Debug)]
pub struct Object {
    pub key: Key,
    /// The resourceVersion as a number, by which two states of one object are ordered; 0 if it is not one.
    pub version: u64,
    /// Stands for the UID within this process.
    pub uid_hash: u64,
    pub generation: Option<i64>,
    pub terminating: bool,
    /// False if `json` has only the metadata.
    pub full: bool,
    /// Whether a field manager other than our own server-side applies has written it, apart from its subresources.
    pub shared: bool,
    /// `Owner::index` of each parent that has marked or patched it. A hint for finding it, and no proof.
    pub owners: Box<[u64]>,
    /// See `substance`.
    pub(super) substance: u64,
    pub(super) json: Json,
    pub(super) metadata: Range<u32>,
    pub(super) labels: Range<u32>,
    /// The managedFields entries of Windlass's own managers, as a JSON array.
    pub(super) own_fields: Box<str>,
    pub(super) meta: OnceLock<Box<Meta>>,
}

impl Object {
    fn slice(&self, range: &Range<u32>) -> &str {
        &self.json[range.start as usize..range.end as usize]
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    pub fn metadata_json(&self) -> Json {
        if self.full { [&self.json[..self.metadata.end as usize], "}"].concat().into() } else { self.json.clone() }
    }

    pub fn without_body(&self) -> Self {
        Self { json: self.metadata_json(), full: false, ..self.clone() }
    }

    /// A hash of all but the status and the resourceVersion, which is all that the host's own decisions about a child
    /// depend on. None if it cannot be told.
    pub fn substance(&self) -> Option<u64> {
        match (self.version, self.full) {
            (0, _) => None,
            (version, false) => Some(keyed_hash((self.uid_hash, version))),
            (_, true) => Some(self.substance).filter(|hash| *hash != 0),
        }
    }

    /// Null if the object is nested too deeply to parse.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// One top-level field, or null.
    pub fn field(&self, name: &str) -> Value {
        let text = match name {
            "metadata" => Some(self.slice(&self.metadata)),
            _ => serde_json::from_str(&self.json).ok().and_then(|document: Document<IgnoredAny>| document.get(name)),
        };
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Parsed on the first call.
    pub fn meta(&self) -> &Meta {
        self.meta.get_or_init(|| serde_json::from_str(self.slice(&self.metadata)).unwrap_or_default())
    }

    pub(super) fn label_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        // Neither keys nor values of labels can hold a quote, so every other piece between quotes is one of them.
        let mut texts = self.labels_json().split('"').skip(1).step_by(2);
        std::iter::from_fn(move || texts.next().zip(texts.next()))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.label_pairs().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn labels_json(&self) -> &str {
        self.slice(&self.labels)
    }

    /// Whether a watch that is filtered by our label sees it.
    pub fn is_marked(&self) -> bool {
        self.label(mark::LABEL).is_some()
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.matches(|key| self.label(key))
    }

    fn entries(&self) -> Vec<ManagerEntry<'_>> {
        serde_json::from_str(&self.own_fields).unwrap_or_default()
    }

    /// The set of fields that one of Windlass's managers has applied, as `fieldsV1` text.
    pub fn applied_by(&self, manager: &str) -> Option<&str> {
        let entry = self.entries().into_iter().find(|entry| entry.manager == manager && entry.operation == "Apply")?;
        Some(entry.fields?.get())
    }

    pub fn has_manager(&self, manager: &str) -> bool {
        self.own_fields.contains(manager) && self.entries().iter().any(|entry| entry.manager == manager)
    }

    /// The object with the managedFields that the host has kept.
    pub fn value_with_fields(&self) -> Value {
        let mut value = self.value();
        if !self.own_fields.is_empty() {
            value["metadata"]["managedFields"] = json!(self.entries());
        }
        value
    }

    pub fn size(&self) -> usize {
        self.json.len() + self.own_fields.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::kind::Kind;
    use crate::object::parse::LAST_APPLIED;

    fn parsed(full: bool) -> Object {
        let object = json!({
            "metadata": {
                "name": "a", "namespace": "n", "resourceVersion": "12", "labels": {"empty": "", "app": "empty"},
                "annotations": {LAST_APPLIED: "{}", "kept": "\"x\""},
                "managedFields": [
                    {"manager": "other", "operation": "Apply", "fieldsV1": {"f:spec": {}}},
                    {"manager": "windlass/p/c", "operation": "Apply", "fieldsV1": {"f:data": {}}},
                ],
            },
            "data": {"k": "v"},
        });
        Object::parse(&object.to_string(), &Kind::new("v1", "ConfigMap", "configmaps", true), full).unwrap()
    }

    #[test]
    fn the_text_gains_its_type_and_loses_bookkeeping() {
        let metadata = json!({
            "name": "a", "namespace": "n", "resourceVersion": "12", "labels": {"empty": "", "app": "empty"},
            "annotations": {"kept": "\"x\""},
        });
        let whole = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "v"}});
        assert_eq!(parsed(true).value(), whole);
        assert_eq!(parsed(false).value(), json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        assert_eq!(parsed(true).without_body().json(), parsed(false).json());
    }

    #[test]
    fn the_header_has_labels_and_only_our_fields() {
        let object = parsed(true);
        assert_eq!((object.label("empty"), object.label("app"), object.label("x")), (Some(""), Some("empty"), None));
        assert_eq!(object.applied_by("windlass/p/c"), Some(r#"{"f:data":{}}"#));
        assert_eq!(object.applied_by("other"), None);
        assert_eq!(object.version, 12);
    }

    #[test]
    fn keys_sort_by_namespace_first() {
        assert!(Key::new("a", "z") < Key::new("a-b", "a"));
    }
}
