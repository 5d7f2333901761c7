//! Many parents. Setting them up is slow, so each side does it once, and latency and restarts use the same cluster.

use super::{
    converge::{Race, note_requests},
    latency, restart,
};
use crate::{
    Bench, kea,
    operator::Launch,
    usage::{Memory, with_peak_private},
};

pub fn run(bench: &Bench) {
    let Bench { options, shelf, figures } = bench;
    let (plugin, count) = (kea::publish(shelf), options.many_parents);
    for side in options.operators() {
        let topic = figures.about(side, "scale", format!("Converge {count} parents"));
        let (rig, parents) = kea::cluster(&plugin, count);
        let launch = Launch::new(options, &rig, side);
        let race = Race::ready(&rig, count);
        let operator = launch.start();
        let ((), peak_private) = with_peak_private(operator.pid, || race.finish_with(&operator, &topic));
        let memory = Memory::of(operator.pid);
        topic.add("peak_resident_mb", "peak resident (MB)", memory.peak_resident);
        topic.add("peak_private_mb", "peak private (MB)", peak_private);
        topic.add("resident_mb", "resident afterwards (MB)", memory.resident);
        topic.add("private_mb", "private afterwards (MB)", memory.private);
        note_requests(&rig, side, &topic);

        latency::measure(bench, side, &rig, &parents);
        // The last edits' statuses may still be on their way, and would count against the first restart.
        rig.wait_quiet();
        operator.stop();
        restart::measure(bench, side, &rig, &parents, &launch);
    }
}
