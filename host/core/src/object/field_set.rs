//! The `fieldsV1` of a managedFields entry: which fields one manager owns.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;

/// A node's members are `f:name` for a field, `k:{keys}` or `v:value` for a list item, and `.` for the node itself.
/// A value that is owned as a whole has none.
#[derive(Default)]
pub(crate) struct FieldSet<'a> {
    /// Sorted.
    members: Vec<(Name<'a>, FieldSet<'a>)>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for FieldSet<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for FieldSet<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a set of fields")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.members.push(member);
        }
        self.members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(self)
    }
}

impl<'a> FieldSet<'a> {
    /// Empty if there is no text or it cannot be read.
    pub fn parse(text: Option<&'a str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// How many fields or items it has.
    pub fn parts(&self) -> usize {
        self.members.iter().filter(|(name, _)| name.0 != ".").count()
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let found = self.members.binary_search_by(|(other, _)| other.0.bytes().cmp("f:".bytes().chain(name.bytes())));
        found.ok().map(|index| &self.members[index].1)
    }

    /// The node of each item. Items that state all their keys choose first, so that port 53 with the default protocol
    /// does not take the node of port 53 with UDP.
    pub fn items(&self, items: &[Value]) -> Vec<Option<&Self>> {
        let parse = |name: &str| Some((serde_json::from_str::<Value>(name.get(2..)?).ok()?, name.starts_with("k:")));
        let mut free: Vec<_> = self.members.iter().filter_map(|(name, node)| Some((parse(&name.0)?, node))).collect();
        let mut chosen = vec![None; items.len()];
        for exact in [true, false] {
            for (item, chosen) in items.iter().zip(&mut chosen).filter(|(_, chosen)| chosen.is_none()) {
                let fits = |((member, keyed), _): &((Value, bool), &Self)| {
                    defaulted_keys(member, *keyed, item).is_some_and(|defaulted| !exact || defaulted == 0)
                };
                *chosen = free.iter().position(fits).map(|index| free.swap_remove(index).1);
            }
        }
        chosen
    }
}

/// How many of its keys the item leaves to defaults, if `member` can be this item at all.
fn defaulted_keys(member: &Value, keyed: bool, item: &Value) -> Option<usize> {
    let keys = match member {
        Value::Object(keys) if keyed => keys,
        _ => return (member == item).then_some(0),
    };
    let agrees = keys.iter().all(|(name, key)| item[name].is_null() || item[name] == *key);
    agrees.then(|| keys.keys().filter(|name| item[name.as_str()].is_null()).count())
}

pub(crate) fn is_item(member: &str) -> bool {
    member.starts_with("k:") || member.starts_with("v:")
}

/// Whether a member of a set stands for this list item.
pub(crate) fn names_item(member: &str, item: &Value) -> bool {
    let Some(name) = member.get(2..).and_then(|text| serde_json::from_str::<Value>(text).ok()) else { return false };
    // A port that states no protocol is TCP.
    let other_protocol = item["protocol"].is_null() && name.get("protocol").is_some_and(|protocol| protocol != "TCP");
    !other_protocol && defaulted_keys(&name, member.starts_with("k:"), item).is_some()
}
