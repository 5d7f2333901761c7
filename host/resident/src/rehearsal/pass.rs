//! What one rehearsed pass has read and would have written.

use std::time::Duration;

use serde_json::Value;
use windlass_core::{crd::effects::Effects, object::Id};

#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// Empty for what belongs to no pass: the writes of `main`, and calls without the pass's context.
    pub controller: String,
    /// `NAMESPACE/NAME` or `NAME`.
    pub key: String,
    /// The first object with that key that it has read.
    pub parent: Option<Id>,
    pub is_terminating: bool,
    /// Only in detail.
    pub reads: Vec<Read>,
    /// One for each object.
    pub writes: Vec<Write>,
    /// A request or a connection that was not made, since it may have side effects.
    pub withheld: Option<String>,
    pub error: Option<String>,
    pub requeue: Option<Duration>,
    /// Only in detail: the Secrets that it has come across.
    pub secrets: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    /// Such as `get Secret team/key`.
    pub request: String,
    /// How many objects it found, or why it failed.
    pub found: Result<usize, String>,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub id: Id,
    pub action: Action,
    /// For an update: a hash of what changes, without the status.
    pub content: Option<u64>,
    /// Both only in detail.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    /// An update of the status alone.
    Report,
    Replace,
    Evict,
    Delete,
}

impl Pass {
    /// The parent, or what stands for it in a message.
    pub fn subject(&self) -> Id {
        self.parent.clone().unwrap_or_else(|| {
            let (namespace, name) = self.key.split_once('/').unwrap_or(("", &self.key));
            let (kind, name) = if self.controller.is_empty() { ("program", "main") } else { (&*self.controller, name) };
            Id { group: String::new(), kind: kind.into(), key: windlass_core::object::Key::new(namespace, name) }
        })
    }

    pub fn effects(&self) -> Effects {
        let ids = |actions: &[Action]| {
            self.writes.iter().filter(|write| actions.contains(&write.action)).map(|write| write.id.clone()).collect()
        };
        Effects {
            creates: ids(&[Action::Create]),
            updates: ids(&[Action::Update]),
            contents: self.writes.iter().filter_map(|write| Some((write.id.clone(), write.content?))).collect(),
            deletions: ids(&[Action::Delete, Action::Evict, Action::Replace]),
            evictions: ids(&[Action::Evict]),
            replacements: ids(&[Action::Replace]),
            failure: self.error.clone(),
            withheld: self.withheld.clone(),
            ..Effects::default()
        }
    }
}
