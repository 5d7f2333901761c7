//! What the host tells a plugin about its plan, and what the plugin reports in return.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::abi::error::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Created,
    Updated,
    Unchanged,
    Deleted,
    Kept,
    Absent,
    Blocked(String),
    Failed(Error),
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Kept => "kept",
            Self::Absent => "absent",
            Self::Blocked(_) => "blocked",
            Self::Failed(_) => "failed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub key: String,
    pub kind: String,
    pub name: String,
    pub state: State,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcomes {
    pub error: Option<Error>,
    pub children: Vec<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub type_: EventType,
    pub reason: String,
    pub action: String,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    WhenChanged,
    After(Duration),
    Retry,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// JSON text, which may not parse.
    pub body: Option<String>,
    pub conditions: Vec<Condition>,
    pub removed_conditions: Vec<String>,
    pub events: Vec<Event>,
    pub next: Option<Next>,
}

impl Report {
    pub fn shows_a_problem(&self) -> bool {
        self.conditions.iter().any(|condition| condition.status != ConditionStatus::True)
            || self.events.iter().any(|event| event.type_ == EventType::Warning)
    }

    /// Whether it puts nothing on the parent.
    pub fn is_silent(&self) -> bool {
        self.body.is_none() && self.conditions.is_empty() && self.events.is_empty()
    }
}
