//! What the status is.

use serde::{Deserialize, Serialize};

use crate::{
    duration::Duration,
    error::{Error, Result},
    json::encode,
    outcomes::Outcomes,
};

/// The status of a condition. A `bool` converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[allow(missing_docs, clippy::exhaustive_enums, reason = "Kubernetes fixes these")]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

impl From<bool> for ConditionStatus {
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
    pub status: ConditionStatus,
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
pub enum EventType {
    Normal,
    Warning,
}

/// An Event about the parent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its type.
    pub severity: EventType,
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
    /// The types of the conditions whose change is to be recorded as an Event.
    announced: Vec<String>,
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
    pub fn condition(
        mut self,
        type_: &str,
        status: impl Into<ConditionStatus>,
        reason: &str,
        message: impl ToString,
    ) -> Self {
        self.conditions.retain(|condition| condition.type_ != type_);
        self.conditions.push(Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.to_string(),
            observed_generation: None,
        });
        self
    }

    /// As [`condition`](Self::condition) if the outcomes have no [problem](Outcomes::problem). Otherwise the condition is
    /// False, its message names the problem, and its reason is that of the [refusal](Outcomes::refusal) or else the
    /// controller's [failure reason](crate::Declaration::failure_reason).
    pub fn condition_from(
        self,
        type_: &str,
        outcomes: &Outcomes,
        status: impl Into<ConditionStatus>,
        reason: &str,
        message: impl ToString,
    ) -> Self {
        match outcomes.problem() {
            Some(problem) => self.condition(type_, false, outcomes.failure_reason(), problem),
            None => self.condition(type_, status, reason, message),
        }
    }

    /// Records an Event whenever the condition that was just added changes its status or reason. The Event is Normal if
    /// the condition is True, and otherwise a Warning.
    pub fn with_event(mut self) -> Self {
        if let Some(condition) = self.conditions.last() {
            self.announced.push(condition.type_.clone());
        }
        self
    }

    /// Removes the condition of this type.
    pub fn remove_condition(mut self, type_: &str) -> Self {
        self.conditions.retain(|condition| condition.type_ != type_);
        self.removed_conditions.push(type_.into());
        self
    }

    /// Records an Event, unless the parent's previous pass reported the same one.
    pub fn event(mut self, severity: EventType, reason: &str, action: &str, note: impl ToString) -> Self {
        self.events.push(Event { severity, reason: reason.into(), action: action.into(), note: note.to_string() });
        self
    }

    /// The default is [`Next::Retry`] if anything failed, and after success or [`Error::refuse`] it is
    /// [`Next::WhenChanged`].
    pub fn next(self, next: Next) -> Self {
        Self { next: Some(next), ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.body.is_none() && self.conditions.is_empty() && self.events.is_empty()
    }

    /// Makes the report what the host takes. `stored` gives the condition of a type as the parent has it.
    pub(crate) fn finish(mut self, stored: impl Fn(&str) -> Option<Condition>) -> Result<Self> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        for Condition { type_, status, reason, message, .. } in &self.conditions {
            if self.announced.contains(type_)
                && stored(type_).is_none_or(|old| old.status != *status || old.reason != *reason)
            {
                let severity = if *status == ConditionStatus::True { EventType::Normal } else { EventType::Warning };
                self.events.push(Event {
                    severity,
                    reason: reason.clone(),
                    action: reason.clone(),
                    note: message.clone(),
                });
            }
        }
        Ok(self)
    }
}
