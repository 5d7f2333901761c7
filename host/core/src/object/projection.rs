//! The fields of an object that a plugin has asked for. It is given no others, so no others can change what it does.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::pointer::unescape;
use crate::{
    abi::error::{Cause, Error},
    plugin::limits::{KIB, NESTING, SELECTED_FIELDS},
    text::cut,
};

const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

/// A tree of field names. A leaf stands for all that is below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Projection(BTreeMap<String, Projection>);

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Projection {
    pub fn of(pointers: &[String]) -> Result<Self, Error> {
        if pointers.len() > SELECTED_FIELDS {
            let message = format!("a read may select {SELECTED_FIELDS} fields; select one that holds several of them");
            return Err(Error::new(Cause::TooLarge, message));
        }
        let mut all = Self::default();
        for pointer in pointers.iter().map(String::as_str).chain(IDENTITY) {
            if !pointer.starts_with('/') || pointer.len() > KIB || pointer.matches('/').count() > NESTING {
                let remedy = "write a JSON pointer such as /status/readyReplicas";
                return Err(Error::invalid(format!("{:?} is not a field; {remedy}", cut(pointer, 200))));
            }
            let path =
                pointer[1..].rsplit('/').fold(Self::default(), |below, name| Self([(unescape(name), below)].into()));
            all.widen(&path);
        }
        Ok(all)
    }

    /// Adds the fields of `other`.
    pub fn widen(&mut self, other: &Self) {
        for (name, theirs) in &other.0 {
            match self.0.get_mut(name) {
                None => _ = self.0.insert(name.clone(), theirs.clone()),
                Some(ours) if ours.0.is_empty() || theirs.0.is_empty() => ours.0.clear(),
                Some(ours) => ours.widen(theirs),
            }
        }
    }

    /// How many names it holds.
    pub fn size(&self) -> usize {
        self.0.values().map(|below| 1 + below.size()).sum()
    }

    pub fn apply(&self, json: &str) -> String {
        let mut selected = String::new();
        self.write(json, &mut selected);
        selected
    }

    /// Whether `apply` gives different texts for the two. It does not look into a part whose text is the same in both.
    pub fn differs(&self, old: &str, new: &str) -> bool {
        if old == new {
            return false;
        }
        let Some((old, new)) = self.members(old).zip(self.members(new)) else { return true };
        self.0.iter().any(|(name, below)| {
            let name = Name(name.into());
            match (old.get(&name), new.get(&name)) {
                (Some(old), Some(new)) => below.differs(old.get(), new.get()),
                (old, new) => old.is_some() || new.is_some(),
            }
        })
    }

    /// None if the value is selected as a whole.
    fn members<'a>(&self, json: &'a str) -> Option<BTreeMap<Name<'a>, &'a RawValue>> {
        if self.0.is_empty() { None } else { serde_json::from_str(json).ok() }
    }

    fn write(&self, json: &str, selected: &mut String) {
        let Some(members) = self.members(json) else { return selected.push_str(json) };
        selected.push('{');
        for (Name(name), value) in members {
            if let Some(below) = self.0.get(&*name) {
                if !selected.ends_with('{') {
                    selected.push(',');
                }
                selected.push_str(&serde_json::to_string(&name).expect("it is a string"));
                selected.push(':');
                below.write(value.get(), selected);
            }
        }
        selected.push('}');
    }
}
