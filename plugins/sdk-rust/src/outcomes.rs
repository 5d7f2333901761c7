//! What the host did with a plan.

use std::{fmt, rc::Rc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Error, Result},
    group::{GroupError, is_within},
    host::Host,
    json::{decode, decode_object},
};

/// What happened to one child.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum State {
    /// It was created in this pass.
    Created,
    /// It was changed in this pass.
    Updated,
    /// It was already as planned.
    Unchanged,
    /// It was deleted in this pass.
    Deleted,
    /// It exists and was left alone: by `keep`, because it is not ours to delete, or because pruning was held.
    Kept,
    /// It does not exist, and the mode does not create it.
    Absent,
    /// It waits for another child, or is terminating. The text says which.
    Blocked(String),
    /// The write failed.
    Failed(Error),
    /// A state of a later host, which is neither success nor failure.
    Other(String),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Kept => "kept",
            Self::Absent => "absent",
            Self::Blocked(_) => "blocked",
            Self::Failed(_) => "failed",
            Self::Other(name) => name,
        })
    }
}

/// One child and what happened to it.
#[derive(Clone)]
pub struct Outcome {
    /// The child's key.
    pub key: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// What happened.
    pub state: State,
    pub(crate) live: Rc<Live>,
}

/// Reads the object: whole, or only what the pointers select.
type Live = dyn Fn(Option<&[String]>) -> Result<Option<Value>>;

fn field_of<T: DeserializeOwned>(object: Option<Value>, pointer: &str) -> Result<Option<T>> {
    object.as_ref().and_then(|object| object.pointer(pointer)).filter(|field| !field.is_null()).map(decode).transpose()
}

impl Outcome {
    /// The object as it is now, or none if it does not exist or is another's that is in the way.
    pub fn object<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        (self.live)(None)?.as_ref().map(decode_object).transpose()
    }

    /// One field of the [`object`](Self::object), by a JSON pointer such as `/status/readyReplicas`; none if either is
    /// missing. A change to the rest of the object's status then brings no pass.
    pub fn field<T: DeserializeOwned>(&self, pointer: &str) -> Result<Option<T>> {
        field_of((self.live)(Some(&[pointer.into()]))?, pointer)
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed(_))
    }

    /// A sentence that names the object, if it failed or is blocked.
    pub fn problem(&self) -> Option<String> {
        match &self.state {
            State::Failed(error) => Some(error.to_string()),
            State::Blocked(why) if why.starts_with(&format!("{} ", self.kind)) => Some(why.clone()),
            State::Blocked(why) => Some(format!("{} {}: {why}", self.kind, self.name)),
            _ => None,
        }
    }
}

/// What happened to the plan, or to some of its groups.
#[derive(Clone)]
pub struct Outcomes<'a> {
    pub(crate) errors: Vec<GroupError>,
    pub(crate) children: Vec<Outcome>,
    pub(crate) other_problems: Vec<String>,
    pub(crate) failure_reason: &'static str,
    pub(crate) host: &'a dyn Host,
}

impl Outcomes<'_> {
    /// The very error that `desire` returned, or the host's reason to refuse the plan; no child was written then.
    /// Otherwise the first error of a [group](crate::Plan::group).
    pub fn error(&self) -> Option<&Error> {
        self.errors.first().map(|failed| &failed.error)
    }

    /// The reason and message of an [`Error::refuse`], provided that nothing failed in any other way.
    pub fn refusal(&self) -> Option<(&str, &str)> {
        let only_refusals = self.errors.iter().all(|failed| failed.error.refusal().is_some());
        if !only_refusals || self.children.iter().any(Outcome::has_failed) {
            return None;
        }
        self.error().and_then(|error| Some((error.refusal()?, error.message())))
    }

    /// The outcomes of one [group](crate::Plan::group): its children, under their full keys, its errors, and those of
    /// the groups around it and of the whole plan.
    pub fn group(&self, name: &str) -> Self {
        self.groups(&[name])
    }

    /// As [`group`](Self::group), for several.
    pub fn groups(&self, names: &[&str]) -> Self {
        let mut chosen = self.clone();
        chosen.children.retain(|child| names.iter().any(|name| is_within(&child.key, name)));
        chosen.errors.retain(|GroupError { group, .. }| {
            names.iter().any(|name| is_within(group, name) || is_within(name, group))
        });
        chosen
    }

    /// These outcomes with more problems, which `status` has found by itself.
    pub fn with_problems(&self, problems: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut extended = self.clone();
        extended.other_problems.extend(problems.into_iter().map(|problem| problem.to_string()));
        extended
    }

    pub(crate) fn failure_reason(&self) -> &str {
        self.refusal().map_or(self.failure_reason, |(reason, _)| reason)
    }

    /// The children in the order of the plan, then those that have left it.
    pub fn children(&self) -> &[Outcome] {
        &self.children
    }

    /// The outcome of the child with this key.
    pub fn child(&self, key: &str) -> Option<&Outcome> {
        self.children.iter().find(|child| child.key == key)
    }

    /// The child with this key as it is now. This works after an error from `desire` too.
    pub fn object<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        match self.child(key) {
            Some(child) => child.object(),
            None => self.host.child(key)?.as_ref().map(decode_object).transpose(),
        }
    }

    /// One [field](Outcome::field) of the child with this key. This works after an error from `desire` too.
    pub fn field<T: DeserializeOwned>(&self, key: &str, pointer: &str) -> Result<Option<T>> {
        match self.child(key) {
            Some(child) => child.field(pointer),
            None => field_of(self.host.child(key)?, pointer),
        }
    }

    /// One message for all that went wrong, or none if nothing did.
    pub fn problem(&self) -> Option<String> {
        self.problem_among(|_| true)
    }

    /// As [`problem`](Self::problem), for the plan as a whole and the children whose keys are chosen. Blocked children
    /// are named only if none failed, since a failure is the likely reason for the others.
    pub fn problem_among(&self, chosen: impl Fn(&str) -> bool) -> Option<String> {
        let mut problems = Vec::new();
        for GroupError { group, error } in &self.errors {
            let message = error.to_string();
            if (group.is_empty() || chosen(&format!("{group}/"))) && !problems.contains(&message) {
                problems.push(message);
            }
        }
        let children = self.children.iter().filter(|child| chosen(&child.key));
        problems.extend(children.clone().filter(|child| child.has_failed()).filter_map(Outcome::problem));
        if problems.is_empty() {
            problems.extend(children.filter_map(Outcome::problem));
        }
        problems.extend(self.other_problems.iter().cloned());
        (!problems.is_empty()).then(|| problems.join("; "))
    }
}
