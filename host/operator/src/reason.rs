//! The reason and message of a condition.

use windlass_resident::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason {
    pub name: &'static str,
    pub message: String,
}

impl From<Problem> for Reason {
    fn from(Problem { reason, message }: Problem) -> Self {
        Self { name: reason, message }
    }
}

impl Reason {
    pub fn new(name: &'static str, message: impl ToString) -> Self {
        Self { name, message: message.to_string() }
    }
}
