//! How one step of a pass can end early.

use windlass_core::{
    abi::error::Error,
    object::write::ApiError,
    status::{
        conclude::Attempt,
        error::{Reason, Stale},
    },
};

/// Tries at a write that is guarded by a resourceVersion.
pub(super) const ATTEMPTS: usize = 4;

#[derive(Clone, Debug)]
pub(super) enum StepError {
    /// The whole pass stops, and keeps the results that it has.
    Stale(Stale),
    /// Only this step has failed.
    Api(ApiError),
}

pub(super) type StepResult<T> = Result<T, StepError>;

impl StepError {
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Api(error) => error.about(subject).into(),
            stale => stale,
        }
    }

    /// For a step that the rest of the pass cannot do without.
    pub fn into_attempt(self, reason: Reason) -> Attempt {
        match self {
            Self::Stale(stale) => Attempt { stale: Some(stale), ..Attempt::default() },
            Self::Api(error) => Attempt::failed(reason.because(error)),
        }
    }
}

/// Separates staleness, for `?`, from a failure that the caller handles.
pub(super) fn unless_stale<T>(result: StepResult<T>) -> Result<Result<T, ApiError>, Stale> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(StepError::Api(error)) => Ok(Err(error)),
        Err(StepError::Stale(stale)) => Err(stale),
    }
}

impl From<Stale> for StepError {
    fn from(stale: Stale) -> Self {
        Self::Stale(stale)
    }
}

impl From<ApiError> for StepError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        Self::Api(error.into())
    }
}
