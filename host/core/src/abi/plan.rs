//! A plan as the plugin states it, before any check.

use serde::{Deserialize, Serialize};

use super::guest::Json;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Apply,
    Create,
    Keep,
    Delete,
    Patch,
    Evict,
}

impl Mode {
    /// Whether the object need not be a child, and so gets no mark.
    pub fn is_unmarked(self) -> bool {
        matches!(self, Self::Patch | Self::Evict)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subresource {
    Status,
    Scale,
}

impl Subresource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Scale => "scale",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lifetime {
    Managed,
    Parent,
    Forever,
}

/// The options are specified in `wit/controller.wit`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Child {
    pub key: String,
    /// JSON text, which may not parse.
    pub object: Json,
    pub mode: Mode,
    pub lifetime: Option<Lifetime>,
    pub decline_owner_reference: bool,
    pub after: Vec<String>,
    pub requires: Vec<String>,
    pub initial: Vec<String>,
    pub adopt: bool,
    pub take_fields_from: Vec<String>,
    pub replace: bool,
    pub withdraw: bool,
    pub ordered_deletion: bool,
    pub once: Option<String>,
    /// Comes with `withdraw`.
    pub restore: bool,
    pub subresource: Option<Subresource>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub children: Vec<Child>,
    pub prune_nothing: bool,
    pub kept_groups: Vec<String>,
}
