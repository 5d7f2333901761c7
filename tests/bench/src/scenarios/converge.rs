//! From the start of the process until every parent, created beforehand, has its children and status.

use std::{process, time::Instant};

use crate::{
    Bench,
    end_state::EndState,
    figures::Topic,
    floor::Recording,
    kea,
    operator::{Launch, Operator, account},
    options::{Side, in_turns},
    rig::{Rig, count_writes},
    usage::cpu_seconds,
    watch::Watch,
};

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let (plugin, count) = (kea::publish(shelf), options.parents);
    let recording = options.has(Side::Floor).then(|| Recording::make(options, &plugin));
    let mut first: Option<EndState> = None;
    for side in in_turns(&options.sides, options.rounds) {
        let topic = figures.about(side, "converge", format!("Converge {count} parents"));
        let (rig, parents) = kea::cluster(&plugin, count);
        if let (Side::Floor, Some(recording)) = (side, &recording) {
            let send = recording.prepare(&rig, &parents);
            let race = Race::ready(&rig, count);
            race.finish(send(), &topic);
        } else {
            let launch = Launch::new(options, &rig, side);
            let race = Race::ready(&rig, count);
            let operator = launch.start();
            race.finish_with(&operator, &topic);
            operator.stop();
        }
        note_requests(&rig, side, &topic);
        let state = EndState::read(&rig, side, count);
        match &first {
            Some(first) => state.assert_same_as(first),
            None => first = Some(state),
        }
    }
}

/// One timed convergence.
pub struct Race<'a> {
    rig: &'a Rig,
    parents: usize,
    watch: Watch,
    plane_cpu: f64,
    own_cpu: f64,
}

impl<'a> Race<'a> {
    /// Returns once the control plane has got over being set up.
    pub fn ready(rig: &'a Rig, parents: usize) -> Self {
        let watch = Watch::open(rig, kea::KIND);
        rig.wait_quiet();
        Self { rig, parents, watch, plane_cpu: rig.cpu_seconds(), own_cpu: cpu_seconds(&[process::id()]) }
    }

    fn finish(self, started: Instant, topic: &Topic) {
        let time = kea::wait_converged(&self.watch, self.parents) - started;
        topic.add("seconds", "time (s)", time.as_secs_f64());
        topic.add("plane_cpu_seconds", "control plane's CPU (s)", self.rig.cpu_seconds() - self.plane_cpu);
        topic.add("own_cpu_seconds", "benchmark's own CPU (s)", cpu_seconds(&[process::id()]) - self.own_cpu);
    }

    /// Also records the operator's CPU up to the moment that the control plane is quiet. The operator itself may never
    /// be, once the first parents' timers have come round.
    pub fn finish_with(self, operator: &Operator, topic: &Topic) {
        let (parents, rig) = (self.parents as f64, self.rig);
        self.finish(operator.started, topic);
        rig.wait_quiet();
        let cpu = operator.cpu_seconds();
        topic.add("cpu_seconds", "operator's CPU (s)", cpu);
        topic.add("cpu_ms_per_parent", "operator's CPU per parent (ms)", cpu * 1e3 / parents);
    }
}

pub fn note_requests(rig: &Rig, side: Side, topic: &Topic) {
    let requests = rig.requests_by(account(side));
    let writes = count_writes(&requests);
    topic.add("writes", "writes", writes);
    topic.add("other_requests", "other requests", requests.len() as f64 - writes);
}
