//! From the start of the process, among settled parents, until an edit made at that moment has reached its Deployment,
//! and on until every parent has had a pass.

use std::collections::HashSet;

use serde_json::Value;
use windlass_cluster_tests::{Call, Object};

use crate::{
    Bench, kea,
    operator::{Launch, account},
    options::Side,
    rig::{Rig, count_writes},
    usage::Memory,
    watch::Watch,
};

const WRITES_SHOWN: usize = 10;

pub fn measure(Bench { options, figures, .. }: &Bench, side: Side, rig: &Rig, parents: &[Value], launch: &Launch) {
    let topic = figures.about(side, "restart", format!("Restart among {} parents", parents.len()));
    let restarts = options.repeats();
    for restart in 1..=restarts {
        // Evenly spaced in the order of a list, which may be the order in which an operator comes to them.
        let parent = &parents[parents.len() * restart / (restarts + 1)];
        let image = format!("restart:{restart}");
        let earlier = rig.requests_by(account(side)).len();
        let watch = Watch::open(rig, "Deployment");
        rig.wait_quiet();

        let operator = launch.start();
        kea::set_image(rig, parent, &image);
        let handled = watch.until(1, "the edit to be handled", |deployment| kea::image_of(deployment) == image);
        topic.add("seconds", "start to edit handled (s)", (handled - operator.started).as_secs_f64());

        let cpu = operator.wait_settled(rig, parents.len());
        topic.add("cpu_seconds", "operator's CPU until every parent has had a pass (s)", cpu);
        topic.add("peak_resident_mb", "peak resident (MB)", Memory::of(operator.pid).peak_resident);
        operator.stop();
        let requests = rig.requests_by(account(side)).split_off(earlier);
        let needless = needless_writes(&requests, parent);
        topic.add("other_writes", "writes besides the edit's", needless.len() as f64);
        needless.iter().take(WRITES_SHOWN).for_each(|write| eprintln!("    {write:?}"));
        topic.add("other_requests", "other requests", requests.len() as f64 - count_writes(&requests));
    }
}

/// The edit accounts for one write to the Deployment and one to the status.
fn needless_writes<'a>(requests: &'a [Call], edited: &Value) -> Vec<&'a Call> {
    let mut needed = HashSet::from(["deployments", "keaapis/status"]);
    let writes = requests.iter().filter(|request| request.is_write());
    writes.filter(|write| !(write.name == edited.name() && needed.remove(write.resource.as_str()))).collect()
}
