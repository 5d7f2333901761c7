//! From the API server's JSON to an [`Object`], in one scan that leaves the body as text.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use super::{
    Annotations, Id, Key, Object, keyed_hash,
    members::{Document, ManagerEntry, Members, Metadata, NoName},
    quick_hash,
};
use crate::object::{
    kind::Kind,
    mark::{self, Reading},
};

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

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

        let own_fields: Box<str> = if entries.is_empty() { "".into() } else { serde_json::to_string(&entries)?.into() };
        let annotations = metadata.get("annotations").map(without_last_applied).transpose()?;
        for (_, value) in metadata.others.iter_mut().filter(|(name, _)| *name == "annotations") {
            *value = annotations.as_deref().unwrap_or("null");
        }
        let object = Self::assemble(key, kind, &metadata, full.then_some(&document.others), text.len())?;
        document.others.retain(|(name, _)| !matches!(*name, "status" | "apiVersion" | "kind"));
        metadata.others.retain(|(name, _)| *name != "resourceVersion");
        let substance = if full { keyed_hash((&document.others, &metadata.others, &own_fields, shared)) } else { 0 };
        Ok(Self { shared, substance, owners: owners.into(), own_fields, ..object })
    }

    /// Keeps every annotation, and the managedFields if asked to. The header says nothing of marks or managers.
    pub fn parse_verbatim(text: &str, kind: &Kind, full: bool, managed_fields: bool) -> serde_json::Result<Self> {
        let mut document: Document<Members<NoName, IgnoredAny>> = serde_json::from_str(text)?;
        let mut metadata = document.parsed.take().unwrap_or_default();
        metadata.others.retain(|(name, _)| managed_fields || *name != "managedFields");
        let key = Key::new(metadata.typed("namespace")?, &metadata.typed::<String>("name")?);
        Self::assemble(key, kind, &metadata, full.then_some(&document.others), text.len())
    }

    fn assemble<N, T>(
        key: Key,
        kind: &Kind,
        metadata: &Members<N, T>,
        body: Option<&Vec<(&str, &str)>>,
        bytes: usize,
    ) -> serde_json::Result<Self> {
        let mut json = String::with_capacity(if body.is_some() { bytes } else { 1024 });
        json.push('{');
        push_member(&mut json, "apiVersion", &serde_json::to_string(&kind.api_version)?);
        push_member(&mut json, "kind", &serde_json::to_string(&kind.kind)?);
        let metadata_start = push_member(&mut json, "metadata", "{").start;
        let mut labels = 0..0;
        for &(name, value) in metadata.others.iter().filter(|(_, value)| *value != "null") {
            let range = push_member(&mut json, name, value);
            if name == "labels" {
                labels = range;
            }
        }
        json.push('}');
        let metadata_range = metadata_start..json.len() as u32;
        for &(name, value) in body.into_iter().flatten() {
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
            full: body.is_some(),
            shared: false,
            substance: 0,
            owners: Box::default(),
            json: json.into(),
            metadata: metadata_range,
            labels,
            own_fields: Box::default(),
            meta: Default::default(),
        })
    }

    pub fn from_value(value: &Value, kind: &Kind) -> serde_json::Result<Self> {
        Self::parse(&value.to_string(), kind, true)
    }
}
