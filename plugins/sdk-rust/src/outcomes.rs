//! What the host did with a plan.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, context::Host, json::decode_object};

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
pub struct Outcome {
    /// The child's key.
    pub key: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// What happened.
    pub state: State,
    pub(crate) live: Box<dyn Fn() -> Result<Option<Value>>>,
}

impl Outcome {
    /// The object as it is now, or none if it does not exist or is another's that is in the way.
    pub fn object<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        (self.live)()?.as_ref().map(decode_object).transpose()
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

/// What happened to the plan.
pub struct Outcomes<'a> {
    pub(crate) error: Option<Error>,
    pub(crate) children: Vec<Outcome>,
    pub(crate) host: &'a dyn Host,
}

impl Outcomes<'_> {
    /// Set if no child was written: the very error that `desire` returned, or the host's reason to refuse the plan.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The reason and message, if `desire` returned [`Error::refuse`].
    pub fn refusal(&self) -> Option<(&str, &str)> {
        self.error().and_then(|error| Some((error.refusal()?, error.message())))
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

    /// One message for all that went wrong, or none if nothing did.
    pub fn problem(&self) -> Option<String> {
        self.problem_among(|_| true)
    }

    /// As [`problem`](Self::problem), for the plan as a whole and the children whose keys are chosen. Blocked children
    /// are named only if none failed, since a failure is the likely reason for the others.
    pub fn problem_among(&self, chosen: impl Fn(&str) -> bool) -> Option<String> {
        let children = self.children.iter().filter(|child| chosen(&child.key));
        let failed = children.clone().filter(|child| matches!(child.state, State::Failed(_)));
        let mut problems: Vec<_> = self.error.iter().map(Error::to_string).collect();
        problems.extend(failed.filter_map(Outcome::problem));
        if problems.is_empty() {
            problems.extend(children.filter_map(Outcome::problem));
        }
        (!problems.is_empty()).then(|| problems.join("; "))
    }
}
