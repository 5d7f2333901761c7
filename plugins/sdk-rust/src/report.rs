//! What the status is.

use serde::{Deserialize, Serialize};

use crate::{Duration, Error, Result, json::encode};

/// The status of a condition. A `bool` converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[allow(missing_docs, clippy::exhaustive_enums, reason = "Kubernetes fixes these")]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// A condition of the parent.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// Such as `Ready`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Whether it holds.
    pub status: Truth,
    /// One word in camel case.
    #[serde(default)]
    pub reason: String,
    /// For people.
    #[serde(default)]
    pub message: String,
    /// Set by the host, so only a stored condition has it.
    pub observed_generation: Option<i64>,
}

/// The type of an Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[allow(missing_docs, clippy::exhaustive_enums, reason = "Kubernetes fixes these")]
pub enum Severity {
    Normal,
    Warning,
}

/// An Event about the parent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its type.
    pub severity: Severity,
    /// Why it happened, as one word in camel case.
    pub reason: String,
    /// What was done, as one word in camel case.
    pub action: String,
    /// For people.
    pub note: String,
}

/// When the parent gets its next pass. A change to anything that was read always brings one sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Only when something changes.
    WhenChanged,
    /// After this long.
    After(Duration),
    /// After a delay that grows for as long as this is asked for.
    Retry,
}

/// The parent's status, its Events and what comes next. The host writes only what differs.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Report {
    pub(crate) body: Option<String>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) removed_conditions: Vec<String>,
    pub(crate) events: Vec<Event>,
    pub(crate) next: Option<Next>,
    error: Option<Error>,
}

impl Report {
    /// A report that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The whole status except `conditions` and `observedGeneration`. Null and missing fields are removed. Only the
    /// controller that owns the status may give one.
    pub fn body(self, body: impl Serialize) -> Self {
        match encode(body) {
            Ok(body) => Self { body: Some(body.to_string()), ..self },
            Err(error) => Self { error: Some(error.about("the status")), ..self },
        }
    }

    /// Adds or replaces the condition of this type. Conditions of other types stay.
    pub fn condition(mut self, type_: &str, status: impl Into<Truth>, reason: &str, message: impl ToString) -> Self {
        let (status, reason, message) = (status.into(), reason.into(), message.to_string());
        self.conditions.retain(|condition| condition.type_ != type_);
        self.conditions.push(Condition { type_: type_.into(), status, reason, message, observed_generation: None });
        self
    }

    /// Removes the condition of this type.
    pub fn remove_condition(mut self, type_: &str) -> Self {
        self.conditions.retain(|condition| condition.type_ != type_);
        self.removed_conditions.push(type_.into());
        self
    }

    /// Records an Event, unless the parent's previous pass reported the same one.
    pub fn event(mut self, severity: Severity, reason: &str, action: &str, note: impl ToString) -> Self {
        self.events.push(Event { severity, reason: reason.into(), action: action.into(), note: note.to_string() });
        self
    }

    /// The default is [`Next::Retry`] if anything failed, and after success or [`Error::refuse`] it is
    /// [`Next::WhenChanged`].
    pub fn next(self, next: Next) -> Self {
        Self { next: Some(next), ..self }
    }

    pub(crate) fn checked(mut self) -> Result<Self> {
        self.error.take().map_or(Ok(self), Err)
    }
}
