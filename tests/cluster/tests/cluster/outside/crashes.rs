//! The host is killed before and after every write and every HTTP call in the life of a record.

use std::sync::{Arc, Mutex};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Before,
    After,
}

/// Counts the writes and the calls together.
#[derive(Default)]
struct Countdown {
    left: usize,
    /// The request at which the host is killed, once it has come.
    hit: Option<String>,
}

fn is_due(countdown: &Mutex<Countdown>, request: String) -> bool {
    let mut countdown = countdown.lock().unwrap();
    let due = countdown.left == 1;
    countdown.left = countdown.left.saturating_sub(1);
    if due {
        countdown.hit = Some(request);
    }
    due
}

struct Sweep {
    t: Test,
    proxy: Proxy,
    service: Service,
    host: Host,
    recovery: Recovery,
    countdown: Arc<Mutex<Countdown>>,
    /// Where the host has been killed so far.
    points: Vec<String>,
    doubts: usize,
}

impl Sweep {
    fn new(recovery: Recovery) -> Self {
        let t = Test::shared();
        let (proxy, service) = (t.proxy(), Service::start(recovery));
        let host = record_host(&t, &service).through(&proxy).start();
        Self { t, proxy, service, host, recovery, countdown: Arc::default(), points: Vec::new(), doubts: 0 }
    }

    fn arm(&self, side: Side, point: usize) {
        self.proxy.calm();
        *self.countdown.lock().unwrap() = Countdown { left: point, hit: None };
        let (countdown, kill) = (self.countdown.clone(), self.host.killer());
        let writes = on("write", "*").matching(move |request| {
            let due = is_due(&countdown, format!("{} {}", request.verb, request.resource));
            if due && side == Side::Before {
                kill();
            }
            due
        });
        self.proxy.add(writes, if side == Side::Before { Fault::Drop } else { Fault::after(self.host.killer()) });
        let (countdown, kill) = (self.countdown.clone(), self.host.killer());
        self.service.intercept(move |request, serve| {
            if !is_due(&countdown, request.method.clone()) {
                return serve();
            }
            let answer = if side == Side::Before { Answer::new(503, "") } else { serve() };
            kill();
            answer
        });
    }

    /// Waits for `done`. Meanwhile it restarts a killed host, after `while_down`, and settles a doubt as a person would.
    fn drive(&mut self, name: &str, while_down: impl Fn(&Test), done: impl Fn(Option<&Value>) -> bool) {
        let mut resolved = false;
        eventually(&format!("{name} to come to rest"), || {
            let parent = self.t.find(RECORD, name);
            assert!(
                self.service.created(name) <= 1,
                "{name} has a duplicate, after a crash at {:?}",
                self.points.last()
            );
            let hit = self.countdown.lock().unwrap().hit.take();
            if let Some(request) = hit {
                _ = self.host.wait_exit();
                self.points.push(request);
                while_down(&self.t);
                self.host.restart();
                return false;
            }
            if !resolved && parent.as_ref().is_some_and(is_in_doubt) {
                assert_eq!(
                    self.recovery,
                    Recovery::None,
                    "{name} is in doubt, after a crash at {:?}",
                    self.points.last()
                );
                match &self.service.ids(name)[..] {
                    [id] => resolve(&self.t, name, &["--id", id]).succeeds(),
                    _ => resolve(&self.t, name, &["--forget"]).succeeds(),
                };
                resolved = true;
                self.doubts += 1;
            }
            done(parent.as_ref())
        });
    }

    /// A create, an update and a deletion. Returns whether the host was killed.
    fn whole_life(&mut self, name: &str) -> bool {
        let before = self.points.len();
        self.t.create(self.service.parent(name));
        self.drive(name, |_| {}, |parent| parent.is_some_and(is_ready));
        let id = wait_one_record(&self.t, &self.service, name);
        self.t.patch(RECORD, name, json!({"spec": {"value": "b"}}));
        self.drive(name, |_| {}, |parent| parent.is_some_and(is_ready));
        assert_eq!((wait_one_record(&self.t, &self.service, name), self.service.value(&id)), (id, json!("b")));
        self.t.delete(RECORD, name);
        self.drive(name, |_| {}, |parent| parent.is_none());
        wait_cleaned_up(&self.t, &self.service, name);
        self.points.len() > before
    }

    /// A create whose parent is deleted while the host is down.
    fn cut_short(&mut self, name: &str) -> bool {
        let before = self.points.len();
        self.t.create(self.service.parent(name));
        let ended = |parent: Option<&Value>| parent.is_none_or(|parent| is_ready(parent) && !parent.is_terminating());
        self.drive(name, |t| t.delete(RECORD, name), ended);
        let crashed = self.points.len() > before;
        if !crashed {
            *self.countdown.lock().unwrap() = Countdown::default();
            self.t.delete(RECORD, name);
        }
        wait_cleaned_up(&self.t, &self.service, name);
        crashed
    }

    /// Gives the requests at which the host was killed.
    fn series(&mut self, label: &str, side: Side, play: fn(&mut Self, &str) -> bool) -> Vec<String> {
        self.points.clear();
        for point in 1.. {
            self.arm(side, point);
            if !play(self, &format!("{label}-{side:?}-{point}").to_lowercase()) {
                break;
            }
        }
        self.points.clone()
    }
}

/// Gives how many runs needed a person.
fn sweep(recovery: Recovery) -> usize {
    const WRITE: &str = "patch records";
    const STATUS: &str = "patch records/status";
    let create = [WRITE, WRITE, "POST", WRITE, "GET", STATUS];
    let life = [&create[..], &["GET", "PUT", STATUS, "DELETE", WRITE, WRITE]].concat();
    let mut sweep = Sweep::new(recovery);
    for side in [Side::Before, Side::After] {
        assert_eq!(sweep.series("life", side, Sweep::whole_life), life);
    }
    for side in sized(&[Side::After][..], &[Side::Before, Side::After]) {
        assert_eq!(sweep.series("short", *side, Sweep::cut_short), create);
    }
    sweep.doubts
}

#[test]
fn with_idempotency_keys_large_numbers_of_crashes_leave_one_record_and_then_none() {
    assert_eq!(sweep(Recovery::IdempotencyKey), 0);
}

#[test]
fn with_a_search_large_numbers_of_crashes_leave_one_record_and_then_none() {
    assert_eq!(sweep(Recovery::Search), 0);
}

/// A doubt follows only a crash between storing the intent and storing the id.
#[test]
fn with_neither_large_numbers_of_crashes_leave_one_record_or_a_doubt_and_never_two() {
    assert_eq!(sweep(Recovery::None), sized(6, 8));
}
