//! The requests by which the host changes an object, and how they can be refused.

use serde_json::Value;

use crate::abi::error::{Cause, Error};

#[derive(Clone, Debug)]
pub enum Write {
    /// A plain create.
    Post {
        body: Value,
        manager: String,
    },
    /// A forced server-side apply.
    Apply {
        body: Value,
        manager: String,
    },
    /// A JSON merge patch.
    Merge {
        body: Value,
        manager: String,
    },
    Status {
        status: Value,
        resource_version: String,
        manager: String,
    },
    /// A forced server-side apply to the subresource `status`.
    ApplyStatus {
        body: Value,
        manager: String,
    },
    Scale {
        replicas: i64,
        resource_version: String,
        manager: String,
    },
    Evict {
        uid: String,
    },
    Delete {
        uid: String,
        resource_version: String,
        propagation: Propagation,
    },
}

/// What a deletion does to the object's dependents. It is always stated, since a Job would otherwise orphan its Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Write {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Post { .. } => "create",
            Self::Apply { .. } => "apply",
            Self::Merge { .. } => "patch",
            Self::Status { .. } | Self::ApplyStatus { .. } => "status",
            Self::Scale { .. } => "scale",
            Self::Evict { .. } => "evict",
            Self::Delete { .. } => "delete",
        }
    }
}

/// An apply that carries this resourceVersion creates the object or is refused; it never takes over one that exists.
pub const ONLY_IF_ABSENT: &str = "1";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status. It is none if no answer came, or one that proves nothing, such as a gateway's 404.
    pub code: Option<u16>,
    pub cause: Cause,
    pub message: String,
}

impl ApiError {
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        let message = message.into();
        // An apply that carries the UID of an earlier object of that name is refused as invalid, and is only stale.
        if code == 422 && message.contains("metadata.uid: Invalid value") {
            return Self::new(409, "it was replaced during the write");
        }
        let cause = match code {
            401 | 403 => Cause::Forbidden,
            404 => Cause::Other("not-found".into()),
            409 => Cause::Conflict,
            413 => Cause::TooLarge,
            // The API server passes these on from etcd and from its gRPC client as internal errors.
            500 if message.contains("request is too large") || message.contains("message larger than max") => {
                Cause::TooLarge
            }
            408 | 504 => Cause::TimedOut,
            410 | 429 | 500.. => Cause::Unavailable,
            _ => Cause::Invalid,
        };
        Self { code: Some(code), cause, message }
    }

    /// Puts what was being worked on in front of the message.
    pub fn about(self, subject: impl std::fmt::Display) -> Error {
        Error::from(self).about(subject)
    }

    /// The API server's words for a create in a namespace that is being deleted.
    pub const TERMINATING: &str = "because it is being terminated";

    pub fn is_about_terminating_namespace(&self) -> bool {
        self.is(403) && self.message.contains(Self::TERMINATING)
    }

    /// Whether the same kind of write is likely to be refused for any object of the kind in the namespace: for the
    /// state of the namespace, its quota, the identity's rights, or a webhook that does not answer.
    pub fn is_about_the_place(&self) -> bool {
        let says = |words| self.message.contains(words);
        self.is_about_terminating_namespace()
            || (self.is(404) && says("namespaces \""))
            || (self.is(403) && (says("exceeded quota") || says("\" cannot ")))
            || says("failed calling webhook")
            || self.cause == Cause::TimedOut
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// Whether the write may have happened all the same.
    pub fn is_uncertain(&self) -> bool {
        self.code.is_none_or(|code| code >= 500 && self.cause != Cause::TooLarge)
    }

    /// The object is not what we took it for: it has changed, gone or appeared.
    pub fn is_stale(&self) -> bool {
        self.is(409) || (self.is(404) && self.cause != Cause::NotInstalled)
    }
}

impl From<Error> for ApiError {
    fn from(Error { cause, message }: Error) -> Self {
        Self { code: None, cause, message }
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::new(error.cause, error.message)
    }
}
