//! A few parents in a cluster that also holds many large Secrets of no concern to them.

use std::iter::repeat_with;

use serde_json::json;
use windlass_cluster_tests::{Object, secret};

use crate::{Bench, kea, operator::Launch, rig::namespace, watch::Watch};

const PARENTS: usize = 10;
const SECRET_BYTES: usize = 100_000;
const NAMESPACE: &str = "unrelated";

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let plugin = kea::publish(shelf);
    for side in options.operators() {
        let (rig, _) = kea::cluster(&plugin, PARENTS);
        rig.create(namespace(NAMESPACE));
        rig.create_each(options.secrets, |number| {
            let content: String = repeat_with(fastrand::alphanumeric).take(SECRET_BYTES).collect();
            let secret = secret(&format!("secret-{number}"), json!({"content": content}));
            secret.with(json!({"metadata": {"namespace": NAMESPACE}}))
        });
        let watch = Watch::open(&rig, kea::KIND);
        let operator = Launch::new(options, &rig, side).start();
        kea::wait_converged(&watch, PARENTS);
        let topic = figures.about(side, "secrets", format!("Beside {} Secrets of 100 kB", options.secrets));
        operator.note_memory_at_rest(options, &topic);
        operator.stop();
    }
}
