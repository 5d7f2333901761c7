//! Each limit, just within and just past.

use std::time::Duration;

use windlass_core::{
    abi::report::Outcomes,
    plugin::limits::{KIB, Limits, MIB},
};
use windlass_sandbox::Trap;

use crate::{guest::*, support::*};

/// Checks that the guest runs with the limit at `enough`, and ends with `trap` at one less.
async fn needs(guest: Guest, enough: usize, limit: fn(&mut Limits) -> &mut usize, trap: fn(usize) -> Trap) {
    let subject = Subject::of(guest).await;
    subject.desire(limits(|limits| *limit(limits) = enough)).await.unwrap();
    assert_eq!(subject.desire(limits(|limits| *limit(limits) = enough - 1)).await, Err(trap(enough - 1)));
}

/// The memory of a guest that does nothing: its page, and the table through which it calls the host.
async fn least_memory() -> usize {
    Subject::of(Guest::default()).await.instance(Limits::default()).await.unwrap().memory_bytes()
}

#[tokio::test]
async fn memory_is_counted_over_all_memories_and_tables() {
    let grow = "(drop (memory.grow 0 (i32.const 2))) (drop (memory.grow $second (i32.const 3)))
                (drop (table.grow $table (ref.null func) (i32.const 1000)))";
    let guest = Guest { items: "(memory $second 1) (table $table 0 funcref)".into(), ..desiring(grow) };
    let enough = least_memory().await + 6 * PAGE + 1000 * size_of::<usize>();
    needs(guest, enough, |limits| &mut limits.memory_bytes, Trap::MemoryLimit).await;
}

#[tokio::test]
async fn initial_memory_and_endless_growth_meet_the_limit() {
    let large = Guest { items: "(memory 4000)".into(), ..Guest::default() };
    for guest in [large, desiring("(loop (drop (memory.grow (i32.const 16))) (br 0))")] {
        let trap = Subject::of(guest).await.desire(Limits::default()).await.unwrap_err();
        assert_says(trap, &["memory limit of 128Mi", "raise the limit `memory`"]);
    }
}

#[tokio::test]
async fn an_instance_has_at_most_eight_memories() {
    let with = |memories: usize| Guest { items: "(memory 0)".repeat(memories - 1), ..Guest::default() };
    Subject::of(with(8)).await.desire(Limits::default()).await.unwrap();
    assert_says(Subject::of(with(9)).await.desire(Limits::default()).await.unwrap_err(), &["memory count"]);
}

#[tokio::test]
async fn http_responses_count_as_memory_while_they_are_held() {
    let send = "(call $send (call $http_request (call $nothing) (call $nothing)) (i32.const 64))";
    let least = least_memory().await;
    needs(desiring(repeat(3, send)), least + 3 * PAGE, |limits| &mut limits.memory_bytes, Trap::MemoryLimit).await;
    let send_and_drop = desiring(repeat(3, &format!("{send} (call $drop_response (i32.load (i32.const 68)))")));
    needs(send_and_drop, least + PAGE, |limits| &mut limits.memory_bytes, Trap::MemoryLimit).await;
}

#[tokio::test]
async fn reads_and_http_requests_are_counted() {
    let get = "(call $get (call $query (call $nothing) (call $nothing)) (call $nothing) (i32.const 64))";
    needs(desiring(repeat(7, get)), 7, |limits| &mut limits.reads, Trap::TooManyReads).await;
    let send = "(call $send (call $http_request (call $nothing) (call $nothing)) (i32.const 64))";
    needs(desiring(repeat(3, send)), 3, |limits| &mut limits.http_requests, Trap::TooManyHttpRequests).await;
}

#[tokio::test]
async fn the_plan_size_is_summed_over_all_that_is_handed_over() {
    let add = "(call $add (local.get $plan) (call $child (call $nothing) (call $text (i32.const 10240))))";
    let status = "(call $set_body (local.get $report) (call $text (i32.const 10240)))".into();
    let subject = Subject::of(Guest { status, ..desiring(repeat(3, add)) }).await;
    let pass = async |plan_bytes| {
        let mut instance = subject.instance(limits(|limits| limits.plan_bytes = plan_bytes)).await.unwrap();
        (instance.desire().await.err(), instance.status(Outcomes::default()).await.err())
    };
    assert_eq!(pass(41 * KIB).await, (None, None));
    assert_eq!(pass(40 * KIB).await, (None, Some(Trap::PlanTooLarge(40 * KIB))));
    assert_eq!(pass(30 * KIB).await.0, Some(Trap::PlanTooLarge(30 * KIB)));
}

#[tokio::test]
async fn neither_empty_things_nor_one_huge_list_get_past_the_plan_size() {
    let empty_children = "(loop (call $add (local.get $plan) (call $child (call $nothing) (call $nothing))) (br 0))";
    let empty_options = "(local.set $handle (call $child (call $nothing) (call $nothing)))
                         (loop (call $after (local.get $handle) (call $nothing)) (br 0))";
    let huge_list = "(drop (memory.grow (i32.const 1000)))
                     (call $log (i32.const 1) (call $nothing) (i32.const 65536) (i32.const 4000000))";
    for instructions in [empty_children, empty_options, huge_list] {
        let trap =
            Subject::of(desiring(instructions)).await.desire(limits(|limits| limits.plan_bytes = 64 * KIB)).await;
        assert_eq!(trap, Err(Trap::PlanTooLarge(64 * KIB)), "{instructions}");
    }
}

#[tokio::test]
async fn handles_are_limited_whoever_made_them() {
    let small = || limits(|limits| (limits.plan_bytes, limits.children) = (KIB, 1));
    for make in ["(drop (call $plan))", "(drop (call $stderr))"] {
        Subject::of(desiring(repeat(1020, make))).await.desire(small()).await.unwrap();
        assert_eq!(
            Subject::of(desiring(repeat(1024, make))).await.desire(small()).await,
            Err(Trap::TooManyHandles(1024))
        );
    }
}

#[tokio::test]
async fn one_draw_of_random_bytes_is_limited() {
    let draw = |bytes| {
        desiring(format!("(drop (memory.grow (i32.const 20))) (call $random (i64.const {bytes}) (i32.const 64))"))
    };
    Subject::of(draw(MIB)).await.desire(Limits::default()).await.unwrap();
    let trap = Subject::of(draw(MIB + 1)).await.desire(Limits::default()).await.unwrap_err();
    assert_says(trap, &["exceeds limit 1048576"]);
}

#[tokio::test]
async fn the_log_is_cut_with_one_notice_and_the_pass_goes_on() {
    let log = "(call $log (i32.const 1) (call $text (i32.const 4)) (call $nothing))";
    let write = "(call $write (call $stderr) (call $text (i32.const 8)) (i32.const 64))";
    let subject = Subject::of(desiring(format!("{log} {write}")).with_text("line\nend")).await;
    let log_at = async |log_bytes| {
        subject.desire(limits(|limits| limits.log_bytes = log_bytes)).await.unwrap();
        subject.take_log()
    };
    assert_eq!(log_at(KIB).await, ["line", "line", "end"]);
    let (within, past) = (log_at(5).await, log_at(4).await);
    assert_eq!((within.len(), within[0].as_str(), past.len()), (2, "line", 1));
    assert_says(&past[0], &["dropped at 4 bytes", "logSize"]);
}

#[tokio::test]
async fn a_spinner_ends_at_whichever_limit_comes_first_even_while_it_is_instantiated() {
    let short = Duration::from_millis(100);
    let at_start = Guest { items: format!("(func $start {SPIN}) (start $start)"), ..Guest::default() };
    for guest in [desiring(SPIN), at_start] {
        let subject = Subject::of(guest).await;
        assert_eq!(subject.desire(limits(|limits| limits.cpu = short)).await, Err(Trap::CpuLimit(short)));
        assert_eq!(subject.desire(limits(|limits| limits.timeout = short)).await, Err(Trap::Timeout(short)));
    }
}

#[tokio::test]
async fn work_within_the_cpu_limit_finishes() {
    let subject = Subject::of(desiring(repeat(200_000_000, ""))).await;
    subject.desire(Limits::default()).await.unwrap();
    let short = Duration::from_millis(1);
    assert_eq!(subject.desire(limits(|limits| limits.cpu = short)).await, Err(Trap::CpuLimit(short)));
}

#[tokio::test]
async fn the_timeout_sums_sleeps_over_calls_and_leaves_out_the_time_between_them() {
    let subject = Subject::of(Guest { status: sleep(400), ..desiring(sleep(400)) }).await;
    let pass = async |timeout, between| {
        let mut instance = subject.instance(limits(|limits| limits.timeout = timeout)).await.unwrap();
        instance.desire().await?.unwrap();
        tokio::time::sleep(between).await;
        instance.status(Outcomes::default()).await.map(drop)
    };
    assert_eq!(pass(Duration::from_secs(4), Duration::from_secs(4)).await, Ok(()));
    assert_eq!(pass(Duration::from_millis(790), Duration::ZERO).await, Err(Trap::Timeout(Duration::from_millis(790))));
}

#[tokio::test]
async fn the_timeout_covers_a_read_that_never_ends() {
    let subject =
        Subject::of(desiring("(call $list (call $query (call $nothing) (call $nothing)) (i32.const 64))")).await;
    let trap = subject.desire(limits(|limits| limits.timeout = Duration::from_millis(50))).await.unwrap_err();
    assert_says(trap, &["time limit of 50ms"]);
}
