//! One change to an object that many parents have read.

use std::time::Instant;

use serde_json::Value;
use windlass_cluster_tests::Plugin;

use crate::{Bench, figures::Topic, model_route, operator::account, options::Side, rig::count_writes, watch::Watch};

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let routes = options.parents;
    let plugin = shelf.publish(&Plugin::built("model-route"), Value::Null);
    let (rig, operator) = model_route::settled(options, &plugin, routes);
    let writes = || count_writes(&rig.requests_by(account(Side::Windlass)));
    let note_cost = |topic: &Topic, change: &dyn Fn()| {
        let (writes_before, cpu_before) = (writes(), operator.cpu_seconds());
        change();
        operator.wait_quiet();
        topic.add("cpu_seconds", "operator's CPU (s)", operator.cpu_seconds() - cpu_before);
        topic.add("writes", "writes", writes() - writes_before);
    };

    let about = |key, what| figures.about(Side::Windlass, key, format!("A change that {routes} parents read, {what}"));
    let (altering, harmless) = (about("fan_out", "altering each child"), about("fan_out_harmless", "altering none"));
    let watch = Watch::open(&rig, model_route::CHILD);
    for repeat in 0..options.repeats() {
        note_cost(&altering, &|| {
            let (revision, sent) = (format!("revision-{repeat}"), Instant::now());
            model_route::set_revision(&rig, &revision);
            let done =
                watch.until(routes, "every child to follow", |child| model_route::revision_of(child) == revision);
            altering.add("seconds", "time (s)", (done - sent).as_secs_f64());
        });
        note_cost(&harmless, &|| model_route::set_image(&rig, &format!("model:{repeat}")));
    }
    operator.stop();
}
