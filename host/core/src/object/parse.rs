//! From the API server's JSON to an [`Object`], in one scan that leaves the body as text.

use std::{borrow::Cow, collections::BTreeMap, fmt, marker::PhantomData, ops::Range};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::{Annotations, Id, Key, Object, quick_hash};
use crate::object::{
    kind::Kind,
    mark::{self, Reading},
};

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Serialize, Deserialize)]
pub(super) struct ManagerEntry<'a> {
    #[serde(default, borrow)]
    pub manager: Cow<'a, str>,
    #[serde(default, borrow)]
    pub operation: Cow<'a, str>,
    #[serde(default, skip_serializing)]
    subresource: Option<IgnoredAny>,
    #[serde(rename = "fieldsV1", borrow)]
    pub fields: Option<&'a RawValue>,
}

/// A JSON object whose members stay text, sorted by name, except for one that is parsed on the way.
pub(super) struct Members<'a, N, T> {
    /// Names are without their quotes, and still escaped.
    others: Vec<(&'a str, &'a str)>,
    parsed: Option<T>,
    name: PhantomData<N>,
}

pub(super) trait Name {
    const NAME: &str;
}

pub(super) struct MetadataName;
struct ManagedFieldsName;

impl Name for MetadataName {
    const NAME: &str = "metadata";
}

impl Name for ManagedFieldsName {
    const NAME: &str = "managedFields";
}

pub(super) type Document<'a, M> = Members<'a, MetadataName, M>;
type Metadata<'a> = Members<'a, ManagedFieldsName, Vec<ManagerEntry<'a>>>;

impl<N, T> Default for Members<'_, N, T> {
    fn default() -> Self {
        Self { others: Vec::new(), parsed: None, name: PhantomData }
    }
}

impl<'a, N: Name, T: Deserialize<'a>> Deserialize<'a> for Members<'a, N, T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a, N: Name, T: Deserialize<'a>> Visitor<'a> for Members<'a, N, T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        self.others.reserve(12);
        while let Some(quoted) = map.next_key::<&RawValue>()? {
            match &quoted.get()[1..quoted.get().len() - 1] {
                name if name == N::NAME => self.parsed = map.next_value()?,
                name => self.others.push((name, map.next_value::<&RawValue>()?.get())),
            }
        }
        self.others.sort_unstable_by_key(|(name, _)| *name);
        Ok(self)
    }
}

impl<'a, N, T> Members<'a, N, T> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.others.iter().find(|(other, _)| *other == name).map(|(_, text)| *text).filter(|text| *text != "null")
    }

    fn typed<V: Deserialize<'a> + Default>(&self, name: &str) -> serde_json::Result<V> {
        self.get(name).map_or_else(|| Ok(V::default()), serde_json::from_str)
    }
}

/// Appends `"name":value`, and returns where the value lies.
fn push_member(json: &mut String, name: &str, value: &str) -> Range<u32> {
    json.push_str(if json.ends_with('{') { "\"" } else { ",\"" });
    json.extend([name, "\":", value]);
    (json.len() - value.len()) as u32..json.len() as u32
}

fn without_last_applied(annotations: &str) -> serde_json::Result<Cow<'_, str>> {
    if !annotations.contains(LAST_APPLIED) {
        return Ok(annotations.into());
    }
    let mut annotations: BTreeMap<String, &RawValue> = serde_json::from_str(annotations)?;
    annotations.remove(LAST_APPLIED);
    serde_json::to_string(&annotations).map(Cow::Owned)
}

impl Object {
    /// `apiVersion` and `kind` come from `kind`, since list items and metadata answers lack them.
    pub fn parse(text: &str, kind: &Kind, full: bool) -> serde_json::Result<Self> {
        let mut document: Document<Metadata> = serde_json::from_str(text)?;
        let mut metadata = document.parsed.take().unwrap_or_default();
        let key = Key::new(metadata.typed("namespace")?, &metadata.typed::<String>("name")?);

        let mut entries = metadata.parsed.take().unwrap_or_default();
        entries.retain(|entry| entry.subresource.is_none());
        let is_ours = |entry: &ManagerEntry| entry.manager.starts_with(mark::MANAGER_PREFIX);
        let shared = entries.iter().any(|entry| !is_ours(entry) || entry.operation != "Apply");
        entries.retain(is_ours);
        for entry in entries.iter_mut().filter(|entry| entry.operation != "Apply") {
            entry.fields = None;
        }
        let mut owners: Vec<u64> = entries.iter().filter_map(|entry| mark::index_of_manager(&entry.manager)).collect();
        if let Reading::Mark(mark) = Reading::of(metadata.typed::<Annotations>("annotations")?.mark.as_deref())
            && mark.child == Id::new(kind, &key)
        {
            owners.push(mark.owner_index());
        }
        owners.sort_unstable();
        owners.dedup();

        let mut json = String::with_capacity(if full { text.len() } else { 1024 });
        json.push('{');
        push_member(&mut json, "apiVersion", &serde_json::to_string(&kind.api_version)?);
        push_member(&mut json, "kind", &serde_json::to_string(&kind.kind)?);
        let metadata_start = push_member(&mut json, "metadata", "{").start;
        let mut labels = 0..0;
        for &(name, value) in metadata.others.iter().filter(|(_, value)| *value != "null") {
            match name {
                "labels" => labels = push_member(&mut json, name, value),
                "annotations" => _ = push_member(&mut json, name, &without_last_applied(value)?),
                _ => _ = push_member(&mut json, name, value),
            }
        }
        json.push('}');
        let metadata_range = metadata_start..json.len() as u32;
        for &(name, value) in document.others.iter().filter(|_| full) {
            if !matches!(name, "apiVersion" | "kind") {
                push_member(&mut json, name, value);
            }
        }
        json.push('}');

        Ok(Self {
            key,
            version: metadata.typed::<Cow<str>>("resourceVersion")?.parse().unwrap_or(0),
            uid_hash: quick_hash(metadata.typed::<String>("uid")?),
            generation: metadata.typed("generation")?,
            terminating: metadata.get("deletionTimestamp").is_some(),
            full,
            shared,
            owners: owners.into(),
            json: json.into(),
            metadata: metadata_range,
            labels,
            own_fields: if entries.is_empty() { "".into() } else { serde_json::to_string(&entries)?.into() },
            meta: Default::default(),
        })
    }

    pub fn from_value(value: &Value, kind: &Kind) -> serde_json::Result<Self> {
        Self::parse(&value.to_string(), kind, true)
    }
}
