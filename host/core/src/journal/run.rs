//! The journal's entry for a child that is created once for a token.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Journal, in_doubt};
use crate::{abi::error::Error, plugin::limits::FORMER_RUNS};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub token: String,
    pub begun: Timestamp,
    /// False from just before the create until the child is known to have existed.
    pub done: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunStep {
    Nothing,
    /// The child that exists is this token's run.
    Record,
    /// The child that exists is an earlier token's.
    Delete,
    Create,
    /// It may have been created and deleted again.
    Doubt,
}

impl Run {
    pub fn key(child_key: &str) -> String {
        format!("once:{child_key}")
    }

    /// An entry is begun only once the name is free, so a child beside a pending entry is that entry's.
    pub fn next(stored: Option<&Self>, token: &str, child_exists: bool) -> RunStep {
        match (stored, child_exists) {
            (Some(run), _) if run.token == token && run.done => RunStep::Nothing,
            (Some(run), false) if run.token == token => RunStep::Doubt,
            (Some(run), true) if run.token != token => RunStep::Delete,
            (_, true) => RunStep::Record,
            (_, false) => RunStep::Create,
        }
    }

    pub(super) fn describe(&self) -> String {
        let state = if self.done {
            "created"
        } else if self.in_doubt {
            "in doubt"
        } else {
            "pending"
        };
        format!("{state} for {:?}", self.token)
    }
}

impl Journal {
    pub fn unconfirmed_run(&self, key: &str) -> Error {
        in_doubt(format!(
            "whether the child of {key:?} has run is in doubt: its create may have been sent, and it does not exist. Run \
             `{}` with --done if it has run or --forget to run it now",
            self.resolve_command(key)
        ))
    }

    /// Keeps the runs of the `planned` keys and the latest of the others, which may come back into the plan.
    pub fn trim_runs(&mut self, planned: &[String]) {
        let former = self.runs.iter().filter(|(key, _)| !planned.contains(key));
        let mut former = Vec::from_iter(former.map(|(key, run)| (run.begun, key.clone())));
        former.sort();
        for (_, key) in former.iter().rev().skip(FORMER_RUNS) {
            self.runs.remove(key);
        }
    }
}
