//! The baseline's own source as a plugin, against its native build. Both start on parents that are settled already.

use std::{thread, time::Duration};

use serde_json::json;
use windlass_cluster_tests::{CONTROLLER_PLUGIN, Object, Plugin, eventually_within, patience, temp_dir};

use super::steady;
use crate::{
    Bench, kea,
    operator::{Launch, Operator},
    options::{Side, in_turns},
    rig::Rig,
    shelf::Published,
    watch::Watch,
};

pub fn run(bench: &Bench) {
    let Bench { options, shelf, figures, .. } = bench;
    let plugin = Plugin::built_from_go("baseline");
    let args = ["short", "long"].map(|which| format!("--requeue-{which}={}", kea::REQUEUE));
    let mut published = shelf.publish_uncompiled(&plugin, json!({"args": args}), &[]);
    published.objects.splice(..0, Plugin::built(kea::PLUGIN).manifest().items("/crds").to_vec());
    let cache = temp_dir();
    let start = |rig: &Rig, side, passes: usize| {
        let mut launch = Launch::new(options, rig, side);
        launch.cache.clone_from(&cache);
        let operator = launch.start();
        wait_passes(&operator, passes);
        operator
    };

    let small = kea::cluster(&published, options.parents);
    steady::settle(bench, &small.0, &small.1, Side::Baseline);
    if options.has(Side::Windlass) {
        let (topic, operator) = (figures.about(Side::Windlass, "go", "Go plugin"), start(&small.0, Side::Windlass, 1));
        topic.add("size_mb", "file (MB)", plugin.bytes.len() as f64 / 1e6);
        topic.add("cold_seconds", "cold start to a first pass (s)", operator.started.elapsed().as_secs_f64());
        topic.add("cold_cpu_seconds", "CPU of that, mostly compiling (s)", operator.cpu_seconds());
        operator.stop();
    }
    let label = format!("Go plugin, rollouts under {} parents", options.parents);
    steady::compare(bench, "go_steady", &label, |_| &small, |rig, side| start(rig, side, options.parents));
    drop(small);

    let (rig, parents) = (large_cluster(bench, &published), options.many_parents);
    for side in in_turns(&options.operators(), options.large_rounds) {
        let topic = figures.about(side, "go_loaded", format!("Go plugin, started on {parents} parents"));
        let writes_before = kea::writes_to_workload(&rig, side);
        let operator = start(&rig, side, parents);
        topic.add("seconds", "time to a pass for each (s)", operator.started.elapsed().as_secs_f64());
        topic.add("cpu_seconds", "CPU of that (s)", operator.cpu_seconds());
        let memory = operator.note_memory_at_rest(options, &topic);
        topic.add("code_mb", "resident files, which is code (MB)", memory.resident - memory.private);
        operator.stop();
        assert_eq!(kea::writes_to_workload(&rig, side), writes_before, "a start on settled parents has written");
    }
}

fn wait_passes(operator: &Operator, passes: usize) {
    eventually_within(patience() * 10, "a pass for every parent", || {
        thread::sleep(Duration::from_secs(1));
        // A plugin's metrics are up to 5 s old, so its times are too long by as much.
        operator.metric("controller_runtime_reconcile_total") >= passes as f64
    });
}

/// Many parents that the native build has settled.
fn large_cluster(Bench { options, left_by_scale, .. }: &Bench, plugin: &Published) -> Rig {
    if let Some(rig) = left_by_scale.take() {
        rig.delete(CONTROLLER_PLUGIN, kea::PLUGIN);
        rig.wait_gone(CONTROLLER_PLUGIN, kea::PLUGIN);
        rig.install([plugin]);
        return rig;
    }
    let (rig, parents) = kea::cluster(plugin, options.many_parents);
    let watch = Watch::open(&rig, kea::KIND);
    let operator = Launch::new(options, &rig, Side::Baseline).start();
    kea::wait_converged(&watch, parents.len());
    rig.wait_quiet();
    operator.stop();
    rig
}
