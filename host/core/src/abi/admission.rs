//! What an admission hook is asked, and what it answers.

use serde::{Deserialize, Serialize};

use super::guest::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub hook: String,
    pub operation: Operation,
    pub object: Json,
    pub old_object: Option<Json>,
    pub user: String,
    pub groups: Vec<String>,
    pub dry_run: bool,
    pub settings: Json,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// The object before and after, as JSON that has not been checked.
    pub change: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Empty if it is about the whole object.
    pub field: String,
    pub message: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.field, self.message)
    }
}
