//! The one error type, which keeps the typed cause through `?`.

use std::{fmt, sync::Arc};

/// A result whose error is an [`Error`].
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why something failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The API server does not serve the kind; its CRD may arrive later.
    NotInstalled,
    /// The API server denies it to this plugin's identity.
    Forbidden,
    /// The controller does not declare the kind or namespace, or the HTTP origin is not allowed.
    NotDeclared,
    /// The server cannot be reached, or a cache has not loaded.
    Unavailable,
    /// An object that is not this parent's is in the way, or it changed during the write.
    Conflict,
    /// Something is malformed, or the API server rejected its content.
    Invalid,
    /// No answer came in time.
    TimedOut,
    /// A size or count is past its limit.
    TooLarge,
    /// Anything else, as a short name in kebab case.
    Other(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotInstalled => "not-installed",
            Self::Forbidden => "forbidden",
            Self::NotDeclared => "not-declared",
            Self::Unavailable => "unavailable",
            Self::Conflict => "conflict",
            Self::Invalid => "invalid",
            Self::TimedOut => "timed-out",
            Self::TooLarge => "too-large",
            Self::Other(name) => name,
        })
    }
}

/// A failure of the host or of the controller. Any standard error converts to it with `?`.
#[derive(Clone, Debug)]
pub struct Error {
    cause: Cause,
    message: String,
    refusal: Option<Box<str>>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error that makes the host try again, with backoff.
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), refusal: None, source: None }
    }

    /// The parent's spec cannot be acted on. The children stay as they are, and there is no retry until something
    /// changes. `reason` is meant for a condition, and comes back from [`Outcomes::refusal`](crate::Outcomes::refusal).
    pub fn refuse(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { refusal: Some(reason.into().into()), ..Self::new(Cause::Invalid, message) }
    }

    /// Why it failed.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// The text for people. The host's messages are stable and hold no Secret values, so they suit a status.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The reason given to [`Error::refuse`].
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    /// The error that `?` converted, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.source.as_ref()?.downcast_ref()
    }

    /// Puts what was being worked on in front of the message.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (&self.cause, &self.message, &self.refusal) == (&other.cause, &other.message, &other.refusal)
    }
}

// This conversion is why `Error` is not itself a standard error: the two impls would overlap.
impl<E: std::error::Error + Send + Sync + 'static> From<E> for Error {
    fn from(source: E) -> Self {
        let error = Self::new(Cause::Other("plugin".into()), source.to_string());
        Self { source: Some(Arc::new(source)), ..error }
    }
}
