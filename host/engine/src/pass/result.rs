//! How a pass went.

use windlass_core::{
    abi::{
        plan::Plan,
        report::{Next, Outcomes, Report},
    },
    object::Id,
    status::{
        conclude::{Attempt, Conclusion, describe_failure},
        error::{PassError, Reason, Stale},
    },
};

use super::{parent::Pass, state::ParentState};
use crate::guest::Usage;

#[derive(Clone, Debug, Default)]
pub struct ReconcileResult {
    /// None means when something changes.
    pub next: Option<Next>,
    pub plan: Option<Plan>,
    pub outcomes: Outcomes,
    /// Children that are to go and have not yet, for a preview to count.
    pub pending_deletions: Vec<Id>,
    /// Children that a later pass may delete, replace or take over, though this one could not tell.
    pub undecided: Vec<Id>,
    pub report: Option<Report>,
    pub error: Option<PassError>,
    /// Set if the pass stopped early. The outcomes still show what it did.
    pub stale: Option<Stale>,
    pub guest: Usage,
    /// The tokens, logins and client keys that the plugin has handled, for whoever shows the pass to mask.
    pub credentials: Vec<String>,
}

impl ReconcileResult {
    pub(super) fn new(conclusion: Conclusion, pass: &Pass, guest: Usage, state: &ParentState) -> Self {
        let next =
            if pass.parent.was_seen_in_part() { Some(Next::Retry) } else { conclusion.requeue(state.next_backoff()) };
        let Attempt { plan, outcomes, pending_deletions, undecided, report, error, stale, .. } = conclusion.attempt;
        Self {
            next,
            plan,
            outcomes,
            pending_deletions,
            undecided,
            report,
            error,
            stale,
            guest,
            credentials: pass.context.credentials(),
        }
    }

    /// Why the sandbox stopped the plugin, if it did.
    pub fn trap(&self) -> Option<&'static str> {
        match self.error.as_ref()?.reason {
            Reason::Stopped(name) => Some(name),
            _ => None,
        }
    }

    /// Everything that failed, in one message. A stale pass has not failed, since it did not work from the present state.
    pub fn failure(&self) -> Option<String> {
        if self.stale.is_some() { None } else { describe_failure(&self.outcomes, self.error.as_ref()) }
    }
}
