//! Views of an object's JSON that parse one member and leave the others as text.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

#[derive(Serialize, Deserialize)]
pub(super) struct ManagerEntry<'a> {
    #[serde(default, borrow)]
    pub manager: Cow<'a, str>,
    #[serde(default, borrow)]
    pub operation: Cow<'a, str>,
    #[serde(default, skip_serializing)]
    pub subresource: Option<IgnoredAny>,
    #[serde(rename = "fieldsV1", borrow)]
    pub fields: Option<&'a RawValue>,
}

/// A JSON object whose members stay text, sorted by name, except for one that is parsed on the way.
pub(super) struct Members<'a, N, T> {
    /// Names are without their quotes, and still escaped.
    pub others: Vec<(&'a str, &'a str)>,
    pub parsed: Option<T>,
    name: PhantomData<N>,
}

pub(super) trait Name {
    const NAME: &str;
}

pub(super) struct MetadataName;
pub(super) struct ManagedFieldsName;
/// Leaves every member as text.
pub(super) struct NoName;

impl Name for MetadataName {
    const NAME: &str = "metadata";
}

impl Name for ManagedFieldsName {
    const NAME: &str = "managedFields";
}

impl Name for NoName {
    const NAME: &str = "\"";
}

pub(super) type Document<'a, M> = Members<'a, MetadataName, M>;
pub(super) type Metadata<'a> = Members<'a, ManagedFieldsName, Vec<ManagerEntry<'a>>>;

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

    pub fn typed<V: Deserialize<'a> + Default>(&self, name: &str) -> serde_json::Result<V> {
        self.get(name).map_or_else(|| Ok(V::default()), serde_json::from_str)
    }
}
