//! From the start of `windlass push` until the new revision runs, with a preview of settled parents on the way.

use std::time::Instant;

use serde_json::json;
use windlass_cluster_tests::{CONTROLLER_PLUGIN, Object, Plugin, temp_dir};

use crate::{Bench, kea, operator::Launch, options::Side, watch::Watch};

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let (rig, _) = kea::cluster(&kea::publish(shelf), options.parents);
    let mut launch = Launch::new(options, &rig, Side::Windlass);
    // A cache of its own, which cannot hold the new code from an earlier run.
    launch.cache = temp_dir();
    let parents = Watch::open(&rig, kea::KIND);
    let operator = launch.start();
    kea::wait_converged(&parents, options.parents);

    let topic = figures.about(Side::Windlass, "push", format!("Push to running, with {} parents", options.parents));
    let watch = Watch::open(&rig, CONTROLLER_PLUGIN);
    for repeat in 0..options.repeats() {
        let new_code = Plugin::built(kea::PLUGIN).stamped(&repeat.to_string());
        let same_code = new_code.versioned("next");
        for (key, label, plugin) in
            [("seconds", "new code (s)", new_code), ("compiled_seconds", "code already compiled (s)", same_code)]
        {
            let file = plugin.file();
            operator.wait_quiet();
            let started = Instant::now();
            let image = shelf.push(&file, &format!("{}:{key}-{repeat}", kea::PLUGIN));
            let wanted = rig.patch(CONTROLLER_PLUGIN, kea::PLUGIN, json!({"spec": {"image": image}}));
            let running = watch.until(1, "the new revision to run", |plugin| {
                plugin.condition("UpToDate").is_some_and(|condition| {
                    condition["status"] == "True" && condition["observedGeneration"] == wanted["metadata"]["generation"]
                })
            });
            topic.add(key, label, (running - started).as_secs_f64());
        }
    }
    operator.stop();
}
