//! One host with the five plugins against one baseline, with no parents; and the host's start, warm and cold.

use std::fs;

use windlass_cluster_tests::{CONTROLLER_PLUGIN, Object, Plugin, read_yaml, repo, temp_dir};

use crate::{
    Bench,
    figures::Topic,
    operator::{Launch, Operator},
    options::{Side, in_turns},
    rig::Rig,
    watch::Watch,
};

const PLUGINS: [&str; 5] = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"];

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let plugins = PLUGINS.map(|name| {
        let file = repo(format!("plugins/{name}/settings.yaml"));
        let settings = file.exists().then(|| read_yaml(file).remove(0));
        shelf.publish(&Plugin::built(name), settings.into())
    });
    // Without the CRDs of their children's kinds the plugins would hold fewer watches.
    let files = fs::read_dir(repo("tests/cluster/crds")).unwrap();
    let crds: Vec<_> = files.flat_map(|file| read_yaml(file.unwrap().path())).collect();
    let cluster = || {
        let rig = Rig::start();
        rig.install_crds(&crds);
        rig.install(&plugins);
        rig
    };
    let start_with = |key, cache| figures.about(Side::Windlass, key, format!("Five plugins, {cache} compile cache"));
    for side in in_turns(&options.operators(), options.repeats()) {
        let rig = cluster();
        let launch = Launch::new(options, &rig, side);
        let operator = if side == Side::Windlass {
            start_serving(&rig, &launch, &start_with("start_warm", "warm"))
        } else {
            let operator = launch.start();
            operator.process.wait_log(&["Starting workers"]);
            operator
        };
        operator.note_memory_at_rest(options, &figures.about(side, "idle", "Idle"));
        operator.stop();
    }
    if options.has(Side::Windlass) {
        let rig = cluster();
        let mut launch = Launch::new(options, &rig, Side::Windlass);
        launch.cache = temp_dir();
        start_serving(&rig, &launch, &start_with("start_cold", "empty")).stop();
    }
}

fn start_serving(rig: &Rig, launch: &Launch, topic: &Topic) -> Operator {
    let watch = Watch::open(rig, CONTROLLER_PLUGIN);
    rig.wait_quiet();
    let operator = launch.start();
    let serving = watch.until(PLUGINS.len(), "every plugin to run", |plugin| {
        plugin.condition("Ready").is_some_and(|ready| ready["status"] == "True" && ready["reason"] == "Running")
    });
    topic.add("seconds", "start to all running (s)", (serving - operator.started).as_secs_f64());
    topic.add("cpu_seconds", "CPU of that (s)", operator.cpu_seconds());
    operator
}
