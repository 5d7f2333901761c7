//! What a pass says on the parent, and when it runs again.

use std::time::Duration;

use proptest::{option, prelude::*, sample::select};
use windlass_core::{
    abi::report::{Condition, ConditionStatus, Event, EventType, Next, Outcome, Outcomes, Report, State},
    status::{
        conclude::{Attempt, Circumstances, Conclusion, HostCondition, conclude},
        error::{Reason, Stale},
    },
};

use super::*;

const SECRET: &str = "hunter2";
const BACKOFF: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn report(silent: bool, next: Option<Next>) -> Report {
    let text = || SECRET.to_owned();
    let condition =
        Condition { type_: "Ready".into(), status: ConditionStatus::False, reason: text(), message: text() };
    let event = Event { type_: EventType::Warning, reason: text(), action: text(), note: text() };
    let (conditions, events) = if silent { (vec![], vec![]) } else { (vec![condition], vec![event]) };
    Report { conditions, events, next, ..Report::default() }
}

fn attempts() -> impl Strategy<Value = Attempt> {
    let next = option::of(select(vec![Next::WhenChanged, Next::After(HOUR), Next::Retry]));
    let reports = option::of((any::<bool>(), next).prop_map(|(silent, next)| report(silent, next)));
    (any::<[bool; 6]>(), reports).prop_map(|([cleaning_up, desire, child, host, warned, stale], report)| {
        let state = if child { State::Failed(Error::invalid(SECRET)) } else { State::Unchanged };
        let children = vec![Outcome { key: "a".into(), kind: "Secret".into(), name: "a".into(), state }];
        Attempt {
            cleaning_up,
            outcomes: Outcomes { error: desire.then(|| Error::invalid(SECRET)), children },
            report,
            error: host.then(|| Reason::PlanRefused.because(SECRET)),
            warnings: Vec::from_iter(warned.then(|| Reason::WithdrawRefused.because(SECRET))),
            stale: stale.then_some(Stale::Parent),
            ..Attempt::default()
        }
    })
}

fn concluded(
    attempt: &Attempt,
    [owns_status, warming_up, transient_read_error, side_effects]: [bool; 4],
) -> Conclusion {
    let circumstances = Circumstances { owns_status, warming_up, transient_read_error, side_effects, contested: None };
    conclude(attempt.clone(), circumstances, |text| text.replace(SECRET, "[redacted]"))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_leaves_unmasked(attempt in attempts(), flags: [bool; 4]) {
        let conclusion = format!("{:?}", concluded(&attempt, flags));
        prop_assert!(!conclusion.contains(SECRET), "{}", conclusion);
    }

    #[test]
    fn a_failure_is_said_by_the_plugin_in_its_own_status_or_else_by_the_host(attempt in attempts(), owns_status: bool) {
        let conclusion = concluded(&attempt, [owns_status, false, false, false]);
        if attempt.failure().is_some() && attempt.stale.is_none() {
            let by_plugin = owns_status && attempt.report.as_ref().is_some_and(|report| !report.is_silent());
            prop_assert!(by_plugin || conclusion.warnings.iter().any(|it| it.reason != Reason::WithdrawRefused));
        }
        prop_assert!(owns_status || !matches!(conclusion.status, Some((_, HostCondition::Set(_)))));
    }

    #[test]
    fn a_stale_pass_runs_again_and_publishes_only_what_an_outside_call_taught_it(attempt in attempts(), flags: [bool; 4]) {
        let conclusion = concluded(&attempt, flags);
        if conclusion.attempt.stale.is_some() {
            prop_assert_eq!(conclusion.status.is_some(), flags[3] && attempt.report.is_some());
            prop_assert_eq!((conclusion.requeue(BACKOFF), conclusion.warnings.len()), (Some(Next::Retry), 0));
            prop_assert_eq!(conclusion.attempt.outcomes.children.len(), 1);
        }
    }

    #[test]
    fn an_error_of_the_host_or_of_a_read_is_retried_whatever_the_plugin_asks(attempt in attempts(), flags: [bool; 4]) {
        if attempt.error.is_some() || flags[2] {
            let next = concluded(&attempt, flags).requeue(BACKOFF);
            prop_assert!([Some(Next::Retry), Some(Next::After(BACKOFF))].contains(&next), "{:?}", next);
        }
    }
}

#[test]
fn the_plugin_chooses_when_to_run_again_unless_the_host_needs_it_sooner() {
    let requeue = |next, failed: bool, recheck_after| {
        let outcomes = Outcomes { error: failed.then(|| Error::invalid("no")), children: vec![] };
        let attempt = Attempt { report: Some(report(true, next)), outcomes, recheck_after, ..Attempt::default() };
        concluded(&attempt, [true, false, false, false]).requeue(BACKOFF)
    };
    assert_eq!(requeue(None, false, None), None);
    assert_eq!(requeue(None, true, None), Some(Next::Retry));
    assert_eq!(requeue(Some(Next::WhenChanged), true, None), Some(Next::WhenChanged));
    assert_eq!(requeue(Some(Next::After(HOUR)), false, None), Some(Next::After(HOUR)));
    assert_eq!(requeue(Some(Next::After(HOUR)), false, Some(BACKOFF)), Some(Next::After(BACKOFF)));
}
