//! One host with the five plugins against one baseline, with no parents.

use std::fs;

use windlass_cluster_tests::{Plugin, read_yaml, repo};

use crate::{
    Bench,
    operator::Launch,
    options::{Side, in_turns},
    rig::Rig,
};

const PLUGINS: [&str; 5] = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"];

pub fn run(Bench { options, shelf, figures }: &Bench) {
    let plugins = PLUGINS.map(|name| {
        let file = repo(format!("plugins/{name}/settings.yaml"));
        let settings = file.exists().then(|| read_yaml(file).remove(0));
        shelf.publish(&Plugin::built(name), settings.into())
    });
    // Without the CRDs of their children's kinds the plugins would hold fewer watches.
    let files = fs::read_dir(repo("tests/cluster/crds")).unwrap();
    let crds: Vec<_> = files.flat_map(|file| read_yaml(file.unwrap().path())).collect();
    for side in in_turns(&options.operators(), options.repeats()) {
        let rig = Rig::start();
        rig.install_crds(&crds);
        rig.install(&plugins);
        let operator = Launch::new(options, &rig, side).start();
        if side == Side::Windlass {
            rig.wait_plugins_running();
        } else {
            operator.process.wait_log(&["Starting workers"]);
        }
        operator.note_memory_at_rest(options, &figures.about(side, "idle", "Idle"));
        operator.stop();
    }
}
