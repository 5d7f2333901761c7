//! Settled parents whose Deployments go through a rolling update.

use std::{collections::HashMap, time::Instant};

use serde_json::Value;
use windlass_cluster_tests::{Object, eventually};

use crate::{
    Bench,
    end_state::EndState,
    figures::Topic,
    kea,
    operator::{Launch, Operator},
    options::{Side, in_turns},
    rig::Rig,
    rollout::{Rollout, ready_replicas},
    watch::Watch,
};

/// Each side has a cluster of its own, since its objects carry its own marks and `managedFields`.
pub fn run(bench: &Bench) {
    let Bench { options, shelf, .. } = bench;
    let plugin = kea::publish(shelf);
    let settled = |side| {
        let (rig, parents) = kea::cluster(&plugin, options.parents);
        settle(bench, &rig, &parents, side);
        (side, (rig, parents))
    };
    let clusters: HashMap<_, _> = options.operators().into_iter().map(settled).collect();
    let label = format!("Rollouts under {} parents", options.parents);
    compare(bench, "steady", &label, |side| &clusters[&side], |rig, side| Launch::new(options, rig, side).start());
}

/// Lets this side serve new parents until each is ready, and stops it.
pub fn settle(bench: &Bench, rig: &Rig, parents: &[Value], side: Side) {
    let (rollout, watch) = (bench.rollout(), Watch::open(rig, kea::KIND));
    let mut launch = Launch::new(&bench.options, rig, side);
    launch.wrap = None;
    let operator = launch.start();
    kea::wait_converged(&watch, parents.len());
    rollout.rewind(rig, parents);
    watch.until(parents.len(), "every parent to be ready", |parent| ready_replicas(parent) == rollout.ready_replicas());
    rig.wait_quiet();
    operator.stop();
}

/// The rounds divide the Deployments between them. Each has a new process, so that no requeue falls due in it.
pub fn compare<'a>(
    bench: &Bench,
    key: &str,
    label: &str,
    cluster_of: impl Fn(Side) -> &'a (Rig, Vec<Value>),
    start: impl Fn(&Rig, Side) -> Operator,
) {
    let Bench { options, figures, .. } = bench;
    let (sides, rounds) = (options.operators(), options.repeats().min(options.parents));
    let mut ends = Vec::new();
    for (turn, side) in in_turns(&sides, rounds).enumerate() {
        let (round, (rig, parents)) = (turn / sides.len(), cluster_of(side));
        let share = &parents[parents.len() * round / rounds..parents.len() * (round + 1) / rounds];
        // The other side may have had its turn on this cluster.
        bench.rollout().rewind(rig, share);
        let operator = start(rig, side);
        operator.wait_settled(rig, parents.len());
        measure(rig, &operator, side, bench.rollout(), share, &figures.about(side, key, label));
        operator.stop();
        if round + 1 == rounds {
            ends.push(EndState::read(rig, side, parents.len()));
        }
    }
    ends.windows(2).for_each(|pair| pair[0].assert_same_as(&pair[1]));
}

fn measure(rig: &Rig, operator: &Operator, side: Side, rollout: &Rollout, parents: &[Value], topic: &Topic) {
    let stored = || -> HashMap<_, _> {
        rig.within("").list(kea::KIND, "").into_iter().map(|parent| (parent.uid().to_owned(), parent)).collect()
    };
    let (before, writes_before) = (stored(), kea::writes_to_workload(rig, side));
    let (started, cpu_before) = (Instant::now(), operator.cpu_seconds());
    rollout.replay(rig, parents);
    let seconds = started.elapsed().as_secs_f64();
    let cpu = eventually("every parent to follow its Deployment", || {
        rig.wait_quiet();
        operator.wait_quiet();
        let (cpu, after) = (operator.cpu_seconds() - cpu_before, stored());
        // A parent ends with the status that it began with, so only its version shows that it has followed.
        let has_followed = |uid: &str| {
            after[uid].resource_version() != before[uid].resource_version()
                && after[uid]["status"]["readyReplicas"] == rollout.ready_replicas()
        };
        parents.iter().all(|parent| has_followed(parent.uid())).then_some(cpu)
    });
    let changes = (rollout.steps() * parents.len()) as f64;
    let writes = kea::writes_to_workload(rig, side) - writes_before;
    topic.add("steps", "steps of one rollout", rollout.steps() as f64);
    topic.add("steps_for_parent", "steps that change the parent's status", rollout.steps_for_parent() as f64);
    topic.add("writes_each", "operator's writes for one rollout", writes / parents.len() as f64);
    topic.add("changes_a_second", "changes a second", changes / seconds);
    topic.add("cpu_ms", "operator's CPU for each change (ms)", cpu * 1e3 / changes);
}
