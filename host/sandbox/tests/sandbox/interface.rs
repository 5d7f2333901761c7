//! What crosses the interface, and how a trap is told.

use std::time::{Duration, SystemTime};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::{Child, Mode},
        report::{Outcome, Outcomes, State},
    },
    plugin::limits::Limits,
};
use windlass_sandbox::Environment;

use crate::{guest::*, support::*};

#[tokio::test]
async fn a_pass_carries_the_parent_the_plan_the_outcomes_and_the_report() {
    let desire = "
        (call $get (call $query (call $text (i32.const 1)) (call $text (i32.const 2))) (call $text (i32.const 3))
                   (i32.const 64))
        (call $parent (local.get $request) (i32.const 64))
        (local.set $handle (call $child (call $text (i32.const 3)) (call $answer)))
        (call $after (local.get $handle) (call $text (i32.const 1)))
        (call $set_mode (local.get $handle) (i32.const 1))
        (call $add (local.get $plan) (local.get $handle))";
    let status = "
        (call $outcome_list (local.get $outcomes) (i32.const 64))
        (call $outcome_key (i32.load offset=4 (i32.load (i32.const 64))) (i32.const 64))
        (call $set_body (local.get $report) (call $answer))";
    let subject = Subject::of(Guest { status: status.into(), ..desiring(desire).with_text("abc") }).await;
    let mut instance = subject.instance(Limits::default()).await.unwrap();

    let child = Child { key: "abc".into(), object: PARENT.into(), ..Child::default() };
    let child = Child { mode: Mode::Create, after: vec!["a".into()], ..child };
    assert_eq!(instance.desire().await.unwrap().unwrap().children, [child]);
    assert_eq!(*subject.host.gets.lock(), [("ab".to_owned(), "abc".to_owned())]);

    let outcome = |key: &str| Outcome { key: key.into(), kind: "Pod".into(), name: "p".into(), state: State::Created };
    let outcomes = Outcomes { error: None, children: vec![outcome("first"), outcome("second")] };
    assert_eq!(instance.status(outcomes).await.unwrap().unwrap().body.unwrap(), "second");
    assert_eq!(instance.memory_bytes() / PAGE, 1);
    assert_eq!(instance.finalize().await, Ok(Ok(None)));
}

#[tokio::test]
async fn the_guests_own_error_is_no_trap() {
    let fail = "
        (call $drop_request (local.get $request))
        (i32.store (i32.const 0) (i32.const 1))
        (i32.store (i32.const 4) (i32.const 4))
        (i32.store (i32.const 16) (i32.const 1024))
        (i32.store (i32.const 20) (i32.const 5))
        (return (i32.const 0))";
    let mut instance = Subject::of(desiring(fail).with_text("taken")).await.instance(Limits::default()).await.unwrap();
    assert_eq!(instance.desire().await, Ok(Err(Error::new(Cause::Conflict, "taken"))));
    assert!(instance.status(Outcomes::default()).await.unwrap().is_ok());
}

#[tokio::test]
async fn a_trap_tells_the_panic_message_the_same_way_each_time_even_past_the_log_limit() {
    let logged = "(call $log (i32.const 3) (call $text (i32.const 24)) (call $nothing)) unreachable";
    let written = "(call $write (call $stderr) (call $text (i32.const 24)) (i32.const 64)) unreachable";
    for instructions in [logged, written] {
        let subject = Subject::of(desiring(instructions).with_text("panicked at a.rs:\nno way")).await;
        let trap = subject.desire(Limits::default()).await.unwrap_err();
        assert_eq!(trap.reason(), "Trap");
        assert_says(&trap, &["panicked at a.rs: no way", "unreachable"]);
        assert_eq!(subject.desire(limits(|limits| limits.log_bytes = 0)).await, Err(trap));
    }
}

#[tokio::test]
async fn endless_recursion_is_a_trap_and_the_instance_is_not_entered_again() {
    let guest = Guest { items: "(func $deep (call $deep))".into(), ..desiring("(call $deep)") };
    let mut instance = Subject::of(guest).await.instance(Limits::default()).await.unwrap();
    let trap = instance.desire().await.unwrap_err();
    assert_says(&trap, &["call stack exhausted"]);
    assert_eq!(instance.status(Outcomes::default()).await, Err(trap));
}

#[tokio::test]
async fn there_is_no_environment() {
    let trap_if_any = "(call $environment (i32.const 64)) (if (i32.load (i32.const 68)) (then unreachable))";
    assert!(std::env::vars_os().next().is_some());
    Subject::of(desiring(trap_if_any)).await.desire(Limits::default()).await.unwrap();
}

#[tokio::test]
async fn the_clock_can_be_stopped() {
    let trap_unless_42 =
        "(call $now (i32.const 64)) (if (i64.ne (i64.load (i32.const 64)) (i64.const 42)) (then unreachable))";
    let mut subject = Subject::of(desiring(trap_unless_42)).await;
    subject.desire(Limits::default()).await.unwrap_err();
    subject.environment.now = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(42));
    subject.desire(Limits::default()).await.unwrap();
}

#[tokio::test]
async fn randomness_repeats_only_with_a_seed() {
    let plan_random_text = "
        (call $random (i64.const 8) (i32.const 64))
        (i64.store (i32.const 1024) (i64.and (i64.load (i32.load (i32.const 64))) (i64.const 0x7f7f7f7f7f7f7f7f)))
        (call $add (local.get $plan) (call $child (call $text (i32.const 8)) (call $nothing)))";
    let subject = Subject::of(desiring(plan_random_text)).await;
    let draw = async |random_seed| {
        let subject = Subject { environment: Environment { now: None, random_seed }, ..subject.clone() };
        subject.desire(Limits::default()).await.unwrap().children.remove(0).key.into_bytes()
    };
    assert_ne!(draw(None).await, draw(None).await);
    assert_ne!(draw(Some(1)).await, draw(Some(2)).await);
    // Users' test cases hold what a seed gives.
    assert_eq!(draw(Some(0)).await[..3], [0x2f, 0x74, 0x4f]);
}
