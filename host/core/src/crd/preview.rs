//! What a preview shows in a ControllerPlugin's status. Doc comments here become the text of `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Parents that both revisions were run on.
    pub parents: i64,
    /// Children that it would create.
    pub creates: Tally,
    /// Children that it would update.
    pub updates: Tally,
    /// Children that it would delete or replace.
    pub deletions: Tally,
    /// Objects from which it would remove fields as it takes them over.
    #[serde(default)]
    pub removals: Tally,
    /// Objects that the running revision would clean up one day, and that it would not.
    #[serde(default)]
    pub stranded: Tally,
    /// Stored objects that its hooks would refuse, or could not convert.
    #[serde(default)]
    pub refusals: Tally,
    /// Stored objects that would lose fields to its mutators or its conversion.
    #[serde(default)]
    pub losses: Tally,
    /// Outside resources that it would create, and other HTTP requests with side effects that it would send.
    #[serde(default)]
    pub outside: Tally,
    /// Parents on which it fails and the running revision does not.
    pub failures: Tally,
    /// Parents for which it needs an HTTP request with side effects, or for which neither revision has a plan.
    pub inconclusive: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many.
    pub count: i64,
    /// The first few.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
}
