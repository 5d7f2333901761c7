//! Waiting for conditions.

use std::{
    env,
    fmt::Debug,
    thread,
    time::{Duration, Instant},
};

/// How long a wait lasts before it fails the test: 90 s, or the seconds in `WINDLASS_TEST_TIMEOUT`.
pub fn patience() -> Duration {
    secs(env::var("WINDLASS_TEST_TIMEOUT").ok().and_then(|text| text.parse().ok()).unwrap_or(90))
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// One try at a condition: a `bool`, an `Option`, or a `Result` whose error says what was seen instead.
pub trait Attempt {
    type Output;
    fn outcome(self) -> Result<Self::Output, String>;
}

impl Attempt for bool {
    type Output = ();
    fn outcome(self) -> Result<(), String> {
        self.then_some(()).outcome()
    }
}

impl<T> Attempt for Option<T> {
    type Output = T;
    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: ToString> Attempt for Result<T, E> {
    type Output = T;
    fn outcome(self) -> Result<T, String> {
        self.map_err(|seen| seen.to_string())
    }
}

/// Tries until the condition holds, and returns what it gave. `what` completes "waited for ...".
#[track_caller]
pub fn eventually<A: Attempt>(what: &str, attempt: impl FnMut() -> A) -> A::Output {
    eventually_within(patience(), what, attempt)
}

#[track_caller]
pub fn eventually_within<A: Attempt>(limit: Duration, what: &str, mut attempt: impl FnMut() -> A) -> A::Output {
    let started = Instant::now();
    loop {
        match attempt().outcome() {
            Ok(output) => return output,
            Err(seen) if started.elapsed() > limit => panic!("waited {limit:?} for {what}\n{seen}"),
            Err(_) => {
                thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(30), Duration::from_millis(400)))
            }
        }
    }
}

#[track_caller]
pub fn eventually_eq<T: Debug + PartialEq<U>, U: Debug>(what: &str, mut actual: impl FnMut() -> T, expected: U) {
    eventually(what, || {
        let actual = actual();
        if actual == expected { Ok(()) } else { Err(format!("expected: {expected:?}\n   found: {actual:?}")) }
    });
}

/// Fails if the condition stops holding within `duration`.
#[track_caller]
pub fn consistently<A: Attempt>(duration: Duration, what: &str, mut attempt: impl FnMut() -> A) {
    let started = Instant::now();
    loop {
        if let Err(seen) = attempt().outcome() {
            panic!("after {:?} it no longer held that {what}\n{seen}", started.elapsed());
        }
        if started.elapsed() > duration {
            return;
        }
        thread::sleep(Duration::from_millis(200));
    }
}

/// Fails unless the text holds each of the words.
#[track_caller]
pub fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "expected {word:?} in:\n{text}");
    }
}
