//! The reason and message of a condition.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reason {
    pub name: &'static str,
    pub message: String,
}

impl Reason {
    pub fn new(name: &'static str, message: impl ToString) -> Self {
        Self { name, message: message.to_string() }
    }
}
