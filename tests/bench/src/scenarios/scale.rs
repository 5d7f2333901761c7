//! Many parents. Setting them up is slow, so latency, restarts and `go` use the clusters of the last round.

use super::{
    Scenario,
    converge::{Race, note_requests},
    latency, restart,
};
use crate::{
    Bench, kea,
    operator::Launch,
    options::Side,
    usage::{Memory, with_peak_private},
};

pub fn run(bench: &Bench) {
    let Bench { options, shelf, figures, .. } = bench;
    let (plugin, count) = (kea::publish(shelf), options.many_parents);
    let sides = options.operators();
    for (round, &side) in (1..=options.large_rounds).flat_map(|round| sides.iter().map(move |side| (round, side))) {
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
        if side == Side::Baseline {
            topic.add("live_heap_mb", "Go's live heap (MB)", operator.metric("go_gc_heap_live_bytes") / 1e6);
            topic.add("gomemlimit_mb", "GOMEMLIMIT (MB)", operator.metric("go_gc_gomemlimit_bytes") / 1e6);
        }
        note_requests(&rig, side, &topic);
        if round < options.large_rounds {
            operator.stop();
            continue;
        }

        latency::measure(bench, side, &rig, &parents);
        // The last edits' statuses may still be on their way, and would count against the first restart.
        rig.wait_quiet();
        operator.stop();
        restart::measure(bench, side, &rig, &parents, &launch);

        // A cluster that is kept would disturb whatever is timed in between.
        let go_is_next = options.scenarios.windows(2).any(|pair| matches!(pair, [Scenario::Scale, Scenario::Go]));
        if go_is_next && side == Side::Baseline && sides.last() == Some(&side) {
            bench.left_by_scale.set(Some(rig));
        }
    }
}
