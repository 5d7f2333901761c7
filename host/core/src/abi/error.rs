//! The typed error that crosses the plugin interface in both directions.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NotInstalled,
    Forbidden,
    NotDeclared,
    Unavailable,
    Conflict,
    Invalid,
    TimedOut,
    TooLarge,
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub cause: Cause,
    pub message: String,
}

impl Error {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Cause::Invalid, message)
    }

    /// Whether trying again may succeed with nothing else changed.
    pub fn is_transient(&self) -> bool {
        matches!(self.cause, Cause::Unavailable | Cause::TimedOut)
    }

    /// Puts what was being worked on in front of the message.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { cause: self.cause, message: format!("{subject}: {}", self.message) }
    }
}
