//! Why a pass failed or stopped early.

use std::fmt;

use crate::abi::report::{Event, EventType};

/// What the host reports on a parent because the plugin cannot. `docs/children.md` explains each name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The sandbox stopped the plugin. It holds `Trap` or the name of a limit.
    Stopped(&'static str),
    InvalidParent,
    PluginError,
    PlanRefused,
    ReportRefused,
    ReconcileFailed,
    StatusRejected,
    StatusNotWritten,
    StatusFieldDropped,
    CannotPrune,
    PruneDelayed,
    WithdrawRefused,
    Contested,
    Held,
    CreateUnconfirmed,
    JournalNotWritten,
    FinalizerNotAdded,
    FinalizerNotRemoved,
    FinalizeFailed,
    CleanupFailed,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(name) => f.write_str(name),
            other => fmt::Debug::fmt(other, f),
        }
    }
}

impl Reason {
    pub fn because(self, message: impl ToString) -> PassError {
        PassError { reason: self, message: message.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassError {
    pub reason: Reason,
    pub message: String,
}

impl PassError {
    pub fn event(&self) -> Event {
        let action = if self.reason == Reason::WithdrawRefused { "Withdraw" } else { "Reconcile" };
        Event {
            type_: EventType::Warning,
            reason: self.reason.to_string(),
            action: action.into(),
            note: self.message.clone(),
        }
    }
}

/// The pass worked from a state that is out of date. That is no failure: another pass follows at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    /// The parent has changed or gone.
    Parent,
    /// A child that the plugin read has been edited since, so the plugin may plan it differently.
    Child,
    /// A write to the parent met a conflict on every attempt.
    Retries,
    /// Something failed while the caches were loading, which may be the only cause.
    Loading,
}
