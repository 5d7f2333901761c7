//! Which fields a plan stated, in a form that is small enough for the mark.
//!
//! `managedFields` knows this too, but a restore from backup drops it, and the plan may change before the host looks
//! again. The form is stored in clusters: the base64 of a sorted list of big-endian 32-bit hashes, one for each path.

use std::collections::VecDeque;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use crate::{
    object::{mark, pointer},
    plugin::limits::STATED_FIELDS,
};

/// The first of these that a list item has tells it from the others.
const ITEM_KEYS: [&str; 8] = ["mountPath", "devicePath", "containerPort", "port", "name", "type", "ip", "topologyKey"];

/// The FNV-1a hash of a path, in which each segment ends with a zero byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathHash(u32);

impl PathHash {
    pub const ROOT: Self = Self(0x811c_9dc5);

    pub fn field(self, name: &str) -> Self {
        Self(name.bytes().chain([0]).fold(self.0, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)))
    }

    pub fn item(self, item: &Value) -> Self {
        match ITEM_KEYS.iter().find_map(|key| item.get(key)) {
            Some(key) => self.field(&key.to_string()),
            None => self.field(""),
        }
    }

    /// For a JSON pointer into `body`.
    pub fn of(path: &str, body: &Value) -> Self {
        let mut hash = Self::ROOT;
        let mut value = body;
        for segment in path.split('/').skip(1).map(pointer::unescape) {
            (hash, value) = match (value, segment.parse::<usize>()) {
                (Value::Array(_), Ok(index)) => (hash.item(&value[index]), &value[index]),
                _ => (hash.field(&segment), &value[&segment]),
            };
        }
        hash
    }
}

/// Leaves out what every child has, and what the host adds.
fn fields_of(hash: PathHash, object: &Value) -> impl Iterator<Item = (PathHash, &Value)> {
    let is_metadata = hash == PathHash::ROOT.field("metadata");
    let is_fixed = move |name: &str| match name {
        "apiVersion" | "kind" => hash == PathHash::ROOT,
        "name" | "namespace" | "ownerReferences" => is_metadata,
        _ => name == mark::LABEL || name == mark::ANNOTATION,
    };
    let fields = object.as_object().into_iter().flatten();
    fields.filter(move |(name, _)| !is_fixed(name)).map(move |(name, field)| (hash.field(name), field))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatedFields(Vec<PathHash>);

impl StatedFields {
    /// Past the limit, the deepest fields are left out.
    pub fn of(body: &Value) -> Self {
        let mut hashes = Vec::new();
        let mut queue = VecDeque::from_iter(fields_of(PathHash::ROOT, body));
        while let Some((hash, value)) = queue.pop_front()
            && hashes.len() < STATED_FIELDS
        {
            hashes.push(hash);
            match value {
                Value::Object(_) => queue.extend(fields_of(hash, value)),
                Value::Array(items) => {
                    queue.extend(items.iter().filter(|item| item.is_object()).map(|item| (hash.item(item), item)));
                }
                _ => {}
            }
        }
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes)
    }

    /// Empty if the text cannot be read.
    pub fn parse(text: &str) -> Self {
        let bytes = BASE64_STANDARD_NO_PAD.decode(text).unwrap_or_default();
        Self(bytes.as_chunks().0.iter().map(|word| PathHash(u32::from_be_bytes(*word))).collect())
    }

    pub fn text(&self) -> String {
        BASE64_STANDARD_NO_PAD.encode(Vec::from_iter(self.0.iter().flat_map(|hash| hash.0.to_be_bytes())))
    }

    pub fn contains(&self, hash: PathHash) -> bool {
        self.0.binary_search(&hash).is_ok()
    }
}
