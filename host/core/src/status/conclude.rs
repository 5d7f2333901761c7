//! Decides what a pass says on the parent, and when the parent runs again. All text is masked here.

use std::time::Duration;

use super::{
    error::{PassError, Reason, Stale},
    merge::Update,
};
use crate::{
    abi::{
        plan::Plan,
        report::{Event, Next, Outcomes, Report, State},
    },
    object::Id,
    text::some_of,
};

/// What happened in a pass, up to and including the plugin's last call.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// The parent is being deleted, or has left the selector.
    pub cleaning_up: bool,
    pub plan: Option<Plan>,
    pub outcomes: Outcomes,
    /// Children that are to go and have not yet.
    pub pending_deletions: Vec<Id>,
    /// Children that a later pass may delete, replace or take over, though this one could not tell.
    pub undecided: Vec<Id>,
    pub report: Option<Report>,
    pub error: Option<PassError>,
    /// These become Events, and cause no retry.
    pub warnings: Vec<PassError>,
    pub stale: Option<Stale>,
    /// The host has something left to do after this long, which no event will announce.
    pub recheck_after: Option<Duration>,
}

impl Attempt {
    pub fn failed(error: PassError) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// Adds why a later step ended early.
    pub fn interrupt(&mut self, later: Self) {
        self.error = later.error.or(self.error.take());
        self.stale = later.stale.or(self.stale);
    }

    /// Everything that failed, in one message.
    pub fn failure(&self) -> Option<String> {
        describe_failure(&self.outcomes, self.error.as_ref())
    }
}

pub struct Circumstances {
    pub owns_status: bool,
    /// The caches are loading for the first time.
    pub warming_up: bool,
    /// A read failed in a way that no watch event is sure to follow.
    pub transient_read_error: bool,
    /// The plugin has made an outside call with side effects, whose result may be known to its report alone.
    pub side_effects: bool,
    /// A contested child is reported like an error, but causes no retry.
    pub contested: Option<PassError>,
}

/// What to do with the host's own condition on the parent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostCondition {
    Set(PassError),
    Remove,
    Leave,
}

#[derive(Clone, Debug)]
pub struct Conclusion {
    /// With its messages masked, and with the error that the host reports.
    pub attempt: Attempt,
    /// Whether the status must not be lost if it cannot be stored now.
    pub irreplaceable: bool,
    /// None if nothing is to be published.
    pub status: Option<(Update, HostCondition)>,
    /// The plugin's Events, which are recorded only once its status is stored.
    pub events: Vec<Event>,
    /// The host's Events.
    pub warnings: Vec<PassError>,
    transient_read_error: bool,
}

/// Everything that failed, in one message.
pub fn describe_failure(outcomes: &Outcomes, error: Option<&PassError>) -> Option<String> {
    let mut all: Vec<String> = outcomes.error.iter().map(ToString::to_string).collect();
    for outcome in &outcomes.children {
        if let State::Failed(error) = &outcome.state {
            all.push(error.message.clone());
        }
    }
    if let Some(error) = error
        && !all.iter().any(|other| error.message.contains(other))
    {
        all.push(error.message.clone());
    }
    if all.is_empty() { None } else { Some(some_of(&all, 3)) }
}

pub fn mask_outcomes(outcomes: &mut Outcomes, mask: &impl Fn(&str) -> String) {
    let children = outcomes.children.iter_mut().filter_map(|outcome| match &mut outcome.state {
        State::Failed(error) => Some(error),
        _ => None,
    });
    for error in children.chain(&mut outcomes.error) {
        error.message = mask(&error.message);
    }
}

/// The body stays as it is: the plugin reads it back, and may publish a part of a Secret there on purpose.
fn mask_report(report: &mut Report, mask: &impl Fn(&str) -> String) {
    // The API server would refuse a reason with the mask's brackets in it.
    let mask_word = |word: &mut String| {
        if mask(word) != *word {
            *word = "Redacted".into();
        }
    };
    for condition in &mut report.conditions {
        condition.message = mask(&condition.message);
        mask_word(&mut condition.reason);
    }
    for event in &mut report.events {
        event.note = mask(&event.note);
        mask_word(&mut event.reason);
        mask_word(&mut event.action);
    }
}

pub fn conclude(mut attempt: Attempt, circumstances: Circumstances, mask: impl Fn(&str) -> String) -> Conclusion {
    mask_outcomes(&mut attempt.outcomes, &mask);
    let failure = attempt.failure();
    let transient_read_error = circumstances.transient_read_error;
    if circumstances.warming_up && (failure.is_some() || transient_read_error) {
        attempt.stale = attempt.stale.or(Some(Stale::Loading));
    }
    // The host reports a failure that the plugin has not.
    if let (None, Some(failure)) = (&attempt.error, failure) {
        if attempt.cleaning_up {
            attempt.error = Some(Reason::CleanupFailed.because(failure));
        } else if attempt.report.as_ref().is_none_or(Report::is_silent) {
            attempt.error = Some(Reason::ReconcileFailed.because(failure));
        } else if !circumstances.owns_status || !attempt.report.as_ref().is_some_and(Report::shows_a_problem) {
            // The report hides the failure, or the parent may have no place for it.
            attempt.warnings.push(Reason::ReconcileFailed.because(failure));
        }
    }
    let mut update = Update::default();
    let mut events = Vec::new();
    if let Some(report) = &mut attempt.report {
        mask_report(report, &mask);
        match Update::check(report, circumstances.owns_status) {
            Ok(checked) => {
                update = checked;
                events = report.events.clone();
            }
            Err(refused) => attempt.error = Some(Reason::ReportRefused.because(refused)),
        }
    }
    for error in attempt.error.iter_mut().chain(&mut attempt.warnings) {
        error.message = mask(&error.message);
    }

    let reported = attempt.error.clone().or(circumstances.contested);
    let mut warnings: Vec<_> = attempt.warnings.iter().cloned().chain(reported.clone()).collect();
    let condition = match reported {
        // A failed deletion leaves the status as it is.
        Some(error) if error.reason == Reason::CleanupFailed => HostCondition::Leave,
        Some(error) if circumstances.owns_status => HostCondition::Set(error),
        _ => HostCondition::Remove,
    };
    let irreplaceable = circumstances.side_effects && attempt.report.is_some();
    let status = match attempt.stale {
        None => Some((update, condition)),
        Some(_) => {
            warnings.clear();
            irreplaceable.then_some((update, HostCondition::Leave))
        }
    };
    Conclusion { attempt, irreplaceable, status, events, warnings, transient_read_error }
}

impl Conclusion {
    /// Adds how publishing went. An error of the pass itself stays the one that is reported.
    pub fn published(mut self, result: Result<Option<PassError>, Stale>) -> Self {
        match result {
            Ok(error) => self.attempt.error = self.attempt.error.or(error),
            Err(stale) => self.attempt.stale = Some(stale),
        }
        self
    }

    /// When the parent runs again. None means when something changes. `backoff` is the wait that a retry would have.
    pub fn requeue(&self, backoff: Duration) -> Option<Next> {
        let attempt = &self.attempt;
        let reason = attempt.error.as_ref().map(|error| error.reason);
        let must_retry = reason.is_some() || self.transient_read_error;
        let next = match attempt.report.as_ref().and_then(|report| report.next) {
            _ if attempt.stale.is_some() => Some(Next::Retry),
            // A plugin's terminal error is not retried, even if the host is the one that reports it.
            Some(Next::WhenChanged) if reason == Some(Reason::ReconcileFailed) && !self.transient_read_error => {
                Some(Next::WhenChanged)
            }
            Some(Next::After(delay)) if must_retry => Some(Next::After(delay.min(backoff))),
            _ if must_retry => Some(Next::Retry),
            // A report from `finalize` means that it has not finished.
            None if attempt.cleaning_up && attempt.report.is_some() => Some(Next::Retry),
            None if attempt.failure().is_some() => Some(Next::Retry),
            asked => asked,
        };
        match (next, attempt.recheck_after) {
            (Some(Next::Retry), _) | (_, None) => next,
            (Some(Next::After(delay)), Some(recheck)) => Some(Next::After(delay.min(recheck))),
            (_, Some(recheck)) => Some(Next::After(recheck)),
        }
    }
}
