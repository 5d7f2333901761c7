//! From sending an edit of a parent to seeing its Deployment change.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{Bench, kea, options::Side, rig::Rig, statistics::percentile, watch::Watch};

const EDIT_EVERY: Duration = Duration::from_millis(50);
/// A prime above the most parents, so that edits are scattered and none is edited again before all have been.
const STRIDE: usize = 104_729;

pub fn measure(Bench { options, figures, .. }: &Bench, side: Side, rig: &Rig, parents: &[Value]) {
    let topic = figures.about(side, "latency", format!("Edit to child changed, among {} parents", parents.len()));
    // Of two edits to one parent, an operator that is behind would rightly skip the first.
    let edits = parents.len().min(options.window.div_duration_f64(EDIT_EVERY) as usize);
    let watch = Watch::open(rig, "Deployment");
    rig.wait_quiet();
    for window in 0..options.repeats() {
        let numbers = window * edits..(window + 1) * edits;
        let sent =
            send(rig, numbers.map(|number| (&parents[number * STRIDE % parents.len()], format!("edit:{number}"))));
        let latencies = milliseconds_until_seen(&watch, sent);
        topic.add("p50_ms", "median (ms)", percentile(&latencies, 50));
        topic.add("p99_ms", "p99 (ms)", percentile(&latencies, 99));
    }
}

/// Each edit has a thread, so that a slow answer does not put off the next. Returns when each image was sent.
fn send<'a>(rig: &Rig, edits: impl Iterator<Item = (&'a Value, String)>) -> HashMap<String, Instant> {
    let (mut due, mut sent) = (Instant::now(), HashMap::new());
    thread::scope(|scope| {
        for (parent, image) in edits {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            due += EDIT_EVERY;
            sent.insert(image.clone(), Instant::now());
            scope.spawn(move || kea::set_image(rig, parent, &image));
        }
    });
    sent
}

fn milliseconds_until_seen(watch: &Watch, mut sent: HashMap<String, Instant>) -> Vec<f64> {
    let mut latencies = Vec::new();
    while !sent.is_empty() {
        let (arrived, deployment) = watch.next("every edit to reach its Deployment");
        latencies.extend(sent.remove(kea::image_of(&deployment)).map(|sent| (arrived - sent).as_secs_f64() * 1e3));
    }
    latencies
}
