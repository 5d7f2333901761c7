//! The live values of a child's `initial` paths, and where they are stored while the child is replaced.
//!
//! Those of a Secret or a ConfigMap go into an object of the same kind beside it, the *stash*. Any other child's go into an
//! annotation on the parent. The names and formats here are stored in clusters.

use std::{cell::LazyCell, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    body::stamp,
    desired::DesiredChild,
    stated::{PathHash, StatedFields},
};
use crate::{
    object::{Id, Key, Object, mark::STASH_KEY, owner::Owner, pointer},
    text::{is_signed, short_hash, sign},
};

const STASH_FIELD: &str = "initial.json";

/// By JSON pointer. Null stands for a value that someone has removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InitialValues(BTreeMap<String, Value>);

impl InitialValues {
    /// A path that the live object lacks is left out unless an `earlier` plan stated it, so that it is written once.
    pub fn of(child: &DesiredChild, live: &Value, earlier: &StatedFields) -> Self {
        let body = LazyCell::new(|| child.body());
        let value = |path: &String| match pointer::counterpart(path, &body, live) {
            Some(value) => Some(value.clone()),
            None => earlier.contains(PathHash::of(path, &body)).then_some(Value::Null),
        };
        Self(child.options.initial.iter().filter_map(|path| Some((path.clone(), value(path)?))).collect())
    }

    /// The child's body with these values. Only the paths that the plan still calls `initial` are taken.
    pub fn body_of(&self, child: &DesiredChild) -> Value {
        let mut body = child.body_to_write();
        for path in &child.options.initial {
            match self.0.get(path) {
                Some(Value::Null) => pointer::remove(&mut body, path),
                Some(value) => pointer::put(&mut body, path, value.clone()),
                None => {}
            }
        }
        body
    }

    pub fn stash(&self, owner: &Owner, child: &DesiredChild) -> Value {
        let id = stash_id(child.id());
        let encoded = BASE64_STANDARD.encode(json!(self).to_string());
        let mut body = json!({
            "apiVersion": child.kind.api_version,
            "kind": child.kind.kind,
            "metadata": {"name": id.key.name(), "namespace": id.key.namespace()},
            data_field(&id): {STASH_FIELD: encoded},
        });
        let mark = owner.mark(id, STASH_KEY.into(), child.mark.lifetime, Vec::new(), child.mark.owner_reference);
        stamp(&mut body, &mark, owner);
        body
    }

    pub fn from_stash(id: &Id, stash: &Object) -> Option<Self> {
        let text = BASE64_STANDARD.decode(stash.field(data_field(id))[STASH_FIELD].as_str()?).ok()?;
        serde_json::from_slice(&text).ok()
    }
}

fn data_field(id: &Id) -> &'static str {
    if id.kind == "Secret" { "data" } else { "binaryData" }
}

pub fn stash_id(child: &Id) -> Id {
    let name = format!("windlass-initial-{}", short_hash(child.key.name().as_bytes()));
    Id { key: Key::new(child.key.namespace().unwrap_or_default(), &name), ..child.clone() }
}

/// Whoever can edit the parent can edit its annotation, so each entry is signed with the host's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignedValues {
    values: InitialValues,
    signature: String,
}

impl SignedValues {
    pub fn new(values: InitialValues, key: &str, owner: &Owner, child: &Id) -> Self {
        Self { signature: sign(key, &signed_text(&values, owner, child)), values }
    }

    /// None if the host did not store them. With no `key`, they are taken on trust.
    pub fn verified(self, key: Option<&str>, owner: &Owner, child: &Id) -> Option<InitialValues> {
        let text = signed_text(&self.values, owner, child);
        key.is_none_or(|key| is_signed(key, &text, &self.signature)).then_some(self.values)
    }
}

fn signed_text(values: &InitialValues, owner: &Owner, child: &Id) -> String {
    json!([owner.manager(), owner.parent, child, values]).to_string()
}

/// The annotation. It names its parent, so that a copy on another object counts as none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredValues {
    parent: Id,
    pub children: BTreeMap<Id, SignedValues>,
}

impl StoredValues {
    pub fn read(owner: &Owner, parent: &Object) -> Self {
        let name = owner.initial_annotation();
        let read = || serde_json::from_str::<Self>(parent.field("metadata")["annotations"][&name].as_str()?).ok();
        let stored = if parent.json().contains(&name) { read() } else { None };
        let empty = || Self { parent: owner.parent.clone(), children: BTreeMap::new() };
        stored.filter(|stored| stored.parent == owner.parent).unwrap_or_else(empty)
    }

    /// A merge patch of the parent, guarded by its resourceVersion. None if `edit` changes nothing.
    pub fn patch(owner: &Owner, parent: &Object, edit: impl Fn(&mut BTreeMap<Id, SignedValues>)) -> Option<Value> {
        let before = Self::read(owner, parent);
        let mut after = before.clone();
        edit(&mut after.children);
        if after == before {
            return None;
        }
        let text = if after.children.is_empty() { None } else { Some(json!(after).to_string()) };
        let annotations = json!({owner.initial_annotation(): text});
        Some(json!({"metadata": {"resourceVersion": parent.meta().resource_version, "annotations": annotations}}))
    }
}
