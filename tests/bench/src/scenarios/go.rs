//! The baseline's own source as a plugin, against its native build. Both start on parents that are settled already.

use std::{cell::RefCell, collections::HashSet, thread, time::Duration};

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, Plugin, eventually_within, patience, temp_dir};

use crate::{
    Bench,
    figures::Topic,
    kea,
    operator::{Launch, Operator, account},
    options::{Side, in_turns},
    rig::{Rig, count_writes},
    shelf::Published,
    watch::Watch,
};

const CHANGE_EVERY: Duration = Duration::from_millis(10);
/// Of two replicas: how many exist, are updated and are ready, as one rolling update goes on.
const ROLLOUT: [(u32, u32, u32); 4] = [(3, 1, 2), (2, 1, 1), (3, 2, 1), (2, 2, 2)];

pub fn run(bench: &Bench) {
    let Bench { options, shelf, figures } = bench;
    let plugin = Plugin::built_from_go("baseline");
    let args = ["short", "long"].map(|which| format!("--requeue-{which}={}", kea::REQUEUE));
    let mut published = shelf.publish_uncompiled(&plugin, json!({"args": args}), &[]);
    published.objects.splice(..0, Plugin::built(kea::PLUGIN).manifest().items("/crds").to_vec());
    let cache = temp_dir();
    let start = |rig: &Rig, side, parents: usize| {
        let mut launch = Launch::new(options, rig, side);
        launch.cache.clone_from(&cache);
        let operator = launch.start();
        eventually_within(patience() * 10, "a pass for every parent", || {
            thread::sleep(Duration::from_secs(1));
            // A plugin's metrics are up to 5 s old, so its times are too long by as much.
            operator.metric("controller_runtime_reconcile_total") >= parents as f64
        });
        operator
    };

    let (rig, parents) = settled_cluster(bench, &published, options.parents);
    if options.has(Side::Windlass) {
        let (topic, operator) = (figures.about(Side::Windlass, "go", "Go plugin"), start(&rig, Side::Windlass, 1));
        topic.add("size_mb", "file (MB)", plugin.bytes.len() as f64 / 1e6);
        topic.add("cold_seconds", "cold start to a first pass (s)", operator.started.elapsed().as_secs_f64());
        topic.add("cold_cpu_seconds", "CPU of that, mostly compiling (s)", operator.cpu_seconds());
        operator.stop();
    }
    for (round, side) in in_turns(&options.operators(), options.repeats()).enumerate() {
        let topic =
            figures.about(side, "go_steady", format!("Go plugin, a rollout under each of {} parents", parents.len()));
        let operator = start(&rig, side, parents.len());
        roll_out(&rig, &operator, &parents, round, &topic);
        operator.stop();
    }
    drop(rig);

    let (rig, parents) = settled_cluster(bench, &published, options.many_parents);
    for side in options.operators() {
        let topic = figures.about(side, "go_loaded", format!("Go plugin, started on {} parents", parents.len()));
        let writes_before = writes_to_workload(&rig, side);
        let operator = start(&rig, side, parents.len());
        topic.add("seconds", "time to a pass for each (s)", operator.started.elapsed().as_secs_f64());
        topic.add("cpu_seconds", "CPU of that (s)", operator.cpu_seconds());
        let memory = operator.note_memory_at_rest(options, &topic);
        topic.add("code_mb", "resident files, which is code (MB)", memory.resident - memory.private);
        operator.stop();
        assert_eq!(writes_to_workload(&rig, side), writes_before, "a start on settled parents has written");
    }
}

fn writes_to_workload(rig: &Rig, side: Side) -> f64 {
    let mut requests = rig.requests_by(account(side));
    requests.retain(|request| request.namespace != rig.namespace);
    count_writes(&requests)
}

fn settled_cluster(Bench { options, .. }: &Bench, plugin: &Published, count: usize) -> (Rig, Vec<Value>) {
    let (rig, parents) = kea::cluster(plugin, count);
    let watch = Watch::open(&rig, kea::KIND);
    let operator = Launch::new(options, &rig, Side::Baseline).start();
    kea::wait_converged(&watch, count);
    rig.wait_quiet();
    operator.stop();
    (rig, parents)
}

/// Each step reaches every parent before the next, so that no queue merges two.
fn roll_out(rig: &Rig, operator: &Operator, parents: &[Value], round: usize, topic: &Topic) {
    operator.wait_quiet();
    let watch = Watch::open(rig, kea::KIND);
    let cpu = operator.cpu_seconds();
    for (step, (replicas, updated, ready)) in ROLLOUT.into_iter().enumerate() {
        let condition = |type_: &str, reason: &str| {
            let time = format!("2026-01-01T00:{:02}:{step:02}Z", round % 60);
            json!({
                "type": type_, "status": "True", "reason": reason, "message": format!("{reason} in step {step}"),
                "lastUpdateTime": time, "lastTransitionTime": time,
            })
        };
        let status = json!({
            "observedGeneration": 1, "replicas": replicas, "updatedReplicas": updated, "readyReplicas": ready,
            "availableReplicas": ready,
            "conditions": [condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "ReplicaSetUpdated")],
        });
        for parent in parents {
            rig.within(parent.text("/metadata/namespace")).patch_status("Deployment", parent.name(), status.clone());
            thread::sleep(CHANGE_EVERY);
        }
    }
    let dipped = RefCell::new(HashSet::new());
    watch.until(parents.len(), "every parent to follow its Deployment", |parent| {
        // The first step has two ready replicas too, so the step with one must have been seen.
        let mut has_dipped = dipped.borrow_mut();
        if parent["status"]["readyReplicas"] == 1 {
            has_dipped.insert(parent.uid().to_owned());
        }
        parent["status"]["readyReplicas"] == 2 && has_dipped.contains(parent.uid())
    });
    operator.wait_quiet();
    let (cpu, changes) = (operator.cpu_seconds() - cpu, (ROLLOUT.len() * parents.len()) as f64);
    topic.add("cpu_ms", "operator's CPU for each change (ms)", cpu * 1e3 / changes);
}
