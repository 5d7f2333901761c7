//! The host is killed before and after every write and every HTTP call in the life of a record.

use std::sync::{Arc, Mutex};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Before,
    After,
}

const WRITE: &str = "patch records";
const STATUS: &str = "patch records/status";
/// What the host sends for a record that is created, updated and deleted.
const LIFE: [&str; 12] = [WRITE, WRITE, "POST", WRITE, "GET", STATUS, "GET", "PUT", STATUS, "DELETE", WRITE, WRITE];
const CREATE: &[&str] = LIFE.split_at(6).0;

/// Counts each sort of request apart, since the host may run a pass more at any time, and that sends a GET.
#[derive(Default)]
struct Tripwire {
    /// The host is killed at the last of these.
    path: &'static [&'static str],
    seen: Vec<String>,
    is_hit: bool,
}

fn is_due(tripwire: &Mutex<Tripwire>, request: String) -> bool {
    let mut tripwire = tripwire.lock().unwrap();
    let is_last = tripwire.path.last().is_some_and(|last| *last == request);
    let earlier = tripwire.seen.iter().filter(|other| **other == request).count();
    let due = is_last && earlier + 1 == tripwire.path.iter().filter(|other| **other == request).count();
    tripwire.seen.push(request);
    tripwire.is_hit |= due;
    due
}

struct Sweep {
    t: Test,
    proxy: Proxy,
    service: Service,
    host: Host,
    recovery: Recovery,
    tripwire: Arc<Mutex<Tripwire>>,
    crashes: usize,
    doubts: usize,
}

impl Sweep {
    fn new(recovery: Recovery) -> Self {
        let t = Test::shared();
        let (proxy, service) = (t.proxy(), Service::start(recovery));
        let host = record_host(&t, &service).through(&proxy).start();
        Self { t, proxy, service, host, recovery, tripwire: Arc::default(), crashes: 0, doubts: 0 }
    }

    fn arm(&self, side: Side, path: &'static [&'static str]) {
        self.proxy.calm();
        *self.tripwire.lock().unwrap() = Tripwire { path, ..Tripwire::default() };
        let (tripwire, kill) = (self.tripwire.clone(), self.host.killer());
        let writes = on("write", "*").matching(move |request| {
            let due = is_due(&tripwire, format!("{} {}", request.verb, request.resource));
            if due && side == Side::Before {
                kill();
            }
            due
        });
        self.proxy.add(writes, if side == Side::Before { Fault::Drop } else { Fault::after(self.host.killer()) });
        let (tripwire, kill) = (self.tripwire.clone(), self.host.killer());
        self.service.intercept(move |request, serve| {
            if !is_due(&tripwire, request.method.clone()) {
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
            assert!(self.service.created(name) <= 1, "{name} has a duplicate");
            let is_hit = std::mem::take(&mut self.tripwire.lock().unwrap().is_hit);
            if is_hit {
                _ = self.host.wait_exit();
                self.crashes += 1;
                while_down(&self.t);
                self.host.restart();
                return false;
            }
            if !resolved && parent.as_ref().is_some_and(is_in_doubt) {
                assert_eq!(self.recovery, Recovery::None, "{name} is in doubt");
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

    /// A create, an update and a deletion.
    fn whole_life(&mut self, name: &str) {
        self.t.create(self.service.parent(name));
        self.drive(name, |_| {}, |parent| parent.is_some_and(is_ready));
        let id = wait_one_record(&self.t, &self.service, name);
        self.t.patch(RECORD, name, json!({"spec": {"value": "b"}}));
        self.drive(name, |_| {}, |parent| parent.is_some_and(is_ready));
        assert_eq!((wait_one_record(&self.t, &self.service, name), self.service.value(&id)), (id, json!("b")));
        self.t.delete(RECORD, name);
        self.drive(name, |_| {}, |parent| parent.is_none());
        wait_cleaned_up(&self.t, &self.service, name);
    }

    /// A create whose parent is deleted while the host is down.
    fn cut_short(&mut self, name: &str) {
        self.t.create(self.service.parent(name));
        self.drive(name, |t| t.delete(RECORD, name), |parent| parent.is_none());
        wait_cleaned_up(&self.t, &self.service, name);
    }

    /// Plays once for each request, and kills the host at that one.
    fn series(&mut self, label: &str, side: Side, requests: &'static [&'static str], play: fn(&mut Self, &str)) {
        for point in 1..=requests.len() {
            let name = format!("{label}-{side:?}-{point}").to_lowercase();
            self.crashes = 0;
            self.arm(side, &requests[..point]);
            play(self, &name);
            assert_eq!(self.crashes, 1, "{name} had {:?}", self.tripwire.lock().unwrap().seen);
        }
    }

    /// Shows that the series leave out no write and no call that changes something.
    fn undisturbed(&mut self) {
        self.arm(Side::After, &[]);
        self.whole_life("undisturbed");
        let changes = |requests: Vec<String>| Vec::from_iter(requests.into_iter().filter(|request| request != "GET"));
        let seen = self.tripwire.lock().unwrap().seen.clone();
        assert_eq!(changes(seen), changes(LIFE.map(String::from).into()));
    }
}

/// Gives how many runs needed a person.
fn sweep(recovery: Recovery) -> usize {
    let mut sweep = Sweep::new(recovery);
    sweep.undisturbed();
    for side in [Side::Before, Side::After] {
        sweep.series("life", side, &LIFE, Sweep::whole_life);
    }
    for side in sized(&[Side::After][..], &[Side::Before, Side::After]) {
        sweep.series("short", *side, CREATE, Sweep::cut_short);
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
