//! A Kubernetes object as the host holds it: compact JSON text and a small header.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{
    guest::Json,
    manifest::Kind,
    mark::{self, Reading},
    selector::Selector,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A namespace and a name, ordered in that way. The namespace is empty for a cluster-scoped object.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("\0").into())
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.parts().0).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            ("", name) => f.write_str(name),
            (namespace, name) => write!(f, "{namespace}/{name}"),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Which object, at whichever version of its API. Stored in marks as `group/Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id {
    pub group: String,
    pub kind: String,
    pub key: Key,
}

impl Id {
    pub fn new(kind: &Kind, key: &Key) -> Self {
        Self { group: kind.group().into(), kind: kind.kind.clone(), key: key.clone() }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        let (namespace, name) = id.key.parts();
        [&id.group, &id.kind, namespace, name].join("/")
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [group, kind, namespace, name] if !text.contains('\0') => {
                Ok(Self { group: group.into(), kind: kind.into(), key: Key::new(namespace, name) })
            }
            _ => Err("expected group/Kind/namespace/name"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub key: Key,
    /// The resourceVersion as a number, by which two states of one object are ordered; 0 if it is not one.
    pub version: u64,
    /// Stands for the UID within this process.
    pub incarnation: u64,
    pub generation: Option<i64>,
    pub terminating: bool,
    /// False if `json` has only the metadata.
    pub whole: bool,
    /// `Owner::index` of each parent that has marked or patched it. A hint for finding it, and no proof.
    pub owners: Box<[u64]>,
    json: Json,
    metadata: Range<u32>,
    labels: Range<u32>,
    /// The managedFields entries of Windlass's own managers, as a JSON array.
    own_fields: Box<str>,
}

/// The metadata that decisions need, parsed when they are made.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub uid: String,
    pub resource_version: String,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
    pub annotations: Annotations,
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

#[derive(Serialize, Deserialize)]
struct ManagerEntry<'a> {
    #[serde(default)]
    manager: String,
    #[serde(default)]
    operation: String,
    #[serde(default, skip_serializing)]
    subresource: Option<String>,
    #[serde(rename = "fieldsV1", borrow)]
    fields: Option<&'a RawValue>,
}

type Members<'a> = BTreeMap<String, &'a RawValue>;

fn member<'a, T: Deserialize<'a> + Default>(members: &Members<'a>, name: &str) -> serde_json::Result<T> {
    let parsed = members.get(name).map(|raw| serde_json::from_str::<Option<T>>(raw.get())).transpose()?;
    Ok(parsed.flatten().unwrap_or_default())
}

/// Appends `"name":value`, and returns where the value lies.
fn push_member(json: &mut String, name: &str, value: &str) -> Range<u32> {
    if !json.ends_with('{') {
        json.push(',');
    }
    json.push_str(&Value::from(name).to_string());
    json.push(':');
    json.push_str(value);
    (json.len() - value.len()) as u32..json.len() as u32
}

/// A hash for use within this process.
pub fn quick_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Object {
    /// Reads what the API server sent without parsing the body. `apiVersion` and `kind` come from `kind`, since list
    /// items and metadata answers lack them.
    pub fn parse(text: &str, kind: &Kind, whole: bool) -> serde_json::Result<Self> {
        let top: Members = serde_json::from_str(text)?;
        let metadata: Members = member(&top, "metadata")?;
        let key = Key::new(member(&metadata, "namespace")?, &member::<String>(&metadata, "name")?);

        let mut entries: Vec<ManagerEntry> = member(&metadata, "managedFields")?;
        entries.retain(|entry| entry.manager.starts_with(mark::MANAGER_PREFIX) && entry.subresource.is_none());
        for entry in entries.iter_mut().filter(|entry| entry.operation != "Apply") {
            entry.fields = None;
        }
        let mut owners: Vec<u64> = entries.iter().filter_map(|entry| mark::index_of_manager(&entry.manager)).collect();
        let mut annotations: Members = member(&metadata, "annotations")?;
        if let Reading::Mark(mark) = Reading::of(member::<Option<String>>(&annotations, mark::ANNOTATION)?.as_deref())
            && mark.child == Id::new(kind, &key)
        {
            owners.push(mark.owner_index());
        }
        owners.sort_unstable();
        owners.dedup();

        let mut json = String::with_capacity(if whole { text.len() } else { 1024 });
        json.push('{');
        push_member(&mut json, "apiVersion", &Value::from(kind.api_version.as_str()).to_string());
        push_member(&mut json, "kind", &Value::from(kind.kind.as_str()).to_string());
        let metadata_start = push_member(&mut json, "metadata", "{").start;
        let mut labels = 0..0;
        for (name, value) in &metadata {
            match name.as_str() {
                "managedFields" => {}
                _ if value.get() == "null" => {}
                "labels" => labels = push_member(&mut json, name, value.get()),
                "annotations" if annotations.remove(LAST_APPLIED).is_some() => {
                    push_member(&mut json, name, &serde_json::to_string(&annotations)?);
                }
                _ => _ = push_member(&mut json, name, value.get()),
            }
        }
        json.push('}');
        let metadata_range = metadata_start..json.len() as u32;
        for (name, value) in top.iter().filter(|_| whole) {
            if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
                push_member(&mut json, name, value.get());
            }
        }
        json.push('}');

        Ok(Self {
            key,
            version: member::<String>(&metadata, "resourceVersion")?.parse().unwrap_or(0),
            incarnation: quick_hash(member::<String>(&metadata, "uid")?),
            generation: member(&metadata, "generation")?,
            terminating: member::<Option<&RawValue>>(&metadata, "deletionTimestamp")?.is_some(),
            whole,
            owners: owners.into(),
            json: json.into(),
            metadata: metadata_range,
            labels,
            own_fields: if entries.is_empty() { "".into() } else { serde_json::to_string(&entries)?.into() },
        })
    }

    pub fn from_value(value: &Value, kind: &Kind) -> serde_json::Result<Self> {
        Self::parse(&value.to_string(), kind, true)
    }

    fn slice(&self, range: &Range<u32>) -> &str {
        &self.json[range.start as usize..range.end as usize]
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    pub fn metadata_json(&self) -> Json {
        if self.whole { [&self.json[..self.metadata.end as usize], "}"].concat().into() } else { self.json.clone() }
    }

    pub fn without_body(&self) -> Self {
        Self { json: self.metadata_json(), whole: false, ..self.clone() }
    }

    /// Null if the object is nested too deeply to parse.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// One top-level field, or null.
    pub fn field(&self, name: &str) -> Value {
        serde_json::from_str(&self.json).and_then(|top: Members| member(&top, name)).unwrap_or_default()
    }

    pub fn meta(&self) -> Meta {
        serde_json::from_str(self.slice(&self.metadata)).unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        // Neither keys nor values of labels can hold a quote, so every other piece between quotes is one of them.
        let mut texts = self.slice(&self.labels).split('"').skip(1).step_by(2);
        std::iter::from_fn(|| texts.next().zip(texts.next())).find(|(name, _)| *name == key).map(|(_, value)| value)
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

    fn parsed(whole: bool) -> Object {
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
        Object::parse(&object.to_string(), &Kind::new("v1", "ConfigMap", "configmaps", true), whole).unwrap()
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
