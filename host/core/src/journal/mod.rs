//! What a crash must not lose about one parent, in an annotation on it. The names and formats here are stored in clusters.
//!
//! Unlike the status, an annotation survives a restore from backup. The parent's author can edit it, so whatever could
//! direct the host or the plugin at something else is signed.

mod old_values;
mod resource;
mod run;
mod signed;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    old_values::{OldField, OldValues},
    resource::{Resource, check_id, check_key, may_have_had_effect, not_sent, token},
    run::{Run, RunStep},
    signed::{Signed, Signer},
};
use crate::{
    abi::error::{Cause, Error},
    object::{Id, Object, mark::domain},
    plugin::limits::{JOURNAL_BYTES, JOURNAL_ID_BYTES},
};

const VERSION: u64 = 1;
const SUFFIX: &str = ".windlass.dev/journal";

pub fn annotation(plugin: &str, controller: &str) -> String {
    format!("{}/journal", domain(plugin, controller))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Journal {
    #[serde(skip)]
    annotation: String,
    v: u64,
    /// A copy on another object counts as none.
    parent: Id,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Signed<Resource>>,
    /// Not signed: an edit can only repeat or skip a run of the author's own parent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub runs: BTreeMap<String, Run>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, Signed<OldValues>>,
}

impl Journal {
    fn new(annotation: &str, parent: &Id) -> Self {
        Self {
            annotation: annotation.into(),
            v: VERSION,
            parent: parent.clone(),
            resources: BTreeMap::new(),
            runs: BTreeMap::new(),
            patches: BTreeMap::new(),
        }
    }

    /// The names of the annotations in which the object has journals.
    pub fn annotations_of(object: &Object) -> Vec<String> {
        if !object.json().contains(SUFFIX) {
            return Vec::new();
        }
        let metadata = object.field("metadata");
        let names = metadata["annotations"].as_object().into_iter().flat_map(|all| all.keys());
        names.filter(|name| name.ends_with(SUFFIX)).cloned().collect()
    }

    /// An annotation that cannot be read is an error, since it may stand for something that exists.
    pub fn read(annotation: &str, parent: &Id, object: &Object) -> Result<Self, Error> {
        let metadata = if object.json().contains(annotation) { object.field("metadata") } else { Value::Null };
        let Some(text) = metadata["annotations"][annotation].as_str() else { return Ok(Self::new(annotation, parent)) };
        match serde_json::from_str::<Self>(text) {
            Ok(journal) if journal.parent != *parent => Ok(Self::new(annotation, parent)),
            Ok(journal) if journal.v == VERSION => Ok(Self { annotation: annotation.into(), ..journal }),
            _ => Err(in_doubt(format!(
                "the annotation {annotation} was edited, or written by a newer Windlass; put it back, upgrade the host, \
                 or remove it and import what exists with `windlass resolve`"
            ))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.runs.is_empty() && self.patches.is_empty()
    }

    pub fn forget(&mut self, key: &str) {
        if self.resources.remove(key).is_none() {
            self.runs.remove(key);
            self.patches.remove(key);
        }
    }

    /// The keys of the entries that wait for a person.
    pub fn doubts(&self) -> Vec<&str> {
        let resources = self.resources.iter().filter(|(_, entry)| entry.in_doubt).map(|(key, _)| key);
        let runs = self.runs.iter().filter(|(_, run)| run.in_doubt).map(|(key, _)| key);
        resources.chain(runs).map(String::as_str).collect()
    }

    /// Each key, with the state of its entry in words.
    pub fn describe(&self) -> Vec<(String, String)> {
        let describe = |entry: &Signed<Resource>| match (&entry.unverified().id, entry.in_doubt) {
            (Some(id), false) => format!("id {id}"),
            (Some(id), true) => format!("id {id}, in doubt"),
            (None, false) => "pending".into(),
            (None, true) => "in doubt".into(),
        };
        let resources = self.resources.iter().map(|(key, entry)| (key.clone(), describe(entry)));
        let runs = self.runs.iter().map(|(key, run)| (key.clone(), run.describe()));
        let patches = self.patches.keys().map(|key| (key.clone(), "to be restored".into()));
        resources.chain(runs).chain(patches).collect()
    }

    /// The start of the command that settles an entry.
    pub fn resolve_command(&self, key: &str) -> String {
        let Id { kind, key: parent, .. } = &self.parent;
        let namespace = parent.namespace().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        format!("windlass resolve {}/{} {}{namespace}", kind.to_lowercase(), parent.name(), shell_word(key))
    }

    /// The bytes of the annotation once every pending entry has an id, so that there is always room to store one.
    fn size(&self) -> usize {
        let pending = self.resources.values().filter(|entry| entry.unverified().id.is_none()).count();
        json!(self).to_string().len() + pending * JOURNAL_ID_BYTES
    }

    /// Comes after an entry is added, and before it is stored.
    pub fn check_size(&self) -> Result<(), Error> {
        if self.size() <= JOURNAL_BYTES {
            return Ok(());
        }
        let message = format!(
            "the journal would be past its limit of {JOURNAL_BYTES} bytes; forget the entries that are no longer needed, \
             or spread the work over several parents"
        );
        Err(Error::new(Cause::TooLarge, message))
    }

    /// The merge patch that stores it on this state of the parent, and on no other.
    pub fn patch(&self, parent: &Object) -> Value {
        self.patch_with("resourceVersion", &parent.meta().resource_version)
    }

    /// The merge patch that stores it on any state of this parent.
    pub fn forced_patch(&self, parent: &Object) -> Value {
        self.patch_with("uid", &parent.meta().uid)
    }

    fn patch_with(&self, precondition: &str, value: &str) -> Value {
        let text = if self.is_empty() { None } else { Some(json!(self).to_string()) };
        json!({"metadata": {precondition: value, "annotations": {&self.annotation: text}}})
    }
}

pub fn in_doubt(message: String) -> Error {
    Error::new(Cause::Other("in-doubt".into()), message)
}

pub fn is_in_doubt(error: &Error) -> bool {
    matches!(&error.cause, Cause::Other(name) if name == "in-doubt")
}

/// A key may come from a parent's spec, and the command is there to be pasted.
fn shell_word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
