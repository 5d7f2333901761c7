//! One pass in the sandbox, by the host's own metric, for the same controller in two languages.

use serde_json::{Value, json};
use windlass_cluster_tests::{Plugin, eventually};

use crate::{Bench, model_route, options::Side};

const MOST_ROUTES: usize = 300;
const LANGUAGES: [(&str, &str, &str); 2] =
    [("pass_rust", "Rust", "model-route"), ("pass_python", "Python", "model-route-python")];

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let routes = options.parents.min(MOST_ROUTES);
    for (key, language, name) in LANGUAGES {
        let topic = figures.about(Side::Windlass, key, format!("One pass in {language}"));
        // The metric is time on the clock, so passes must not wait for each other or for a write.
        let plugin = shelf.publish(&Plugin::built(name), Value::Null).with_spec(json!({"limits": {"workers": 1}}));
        let (rig, operator) = model_route::settled(options, &plugin, routes);
        let read = || ["sum", "count"].map(|part| operator.metric(&format!("windlass_sandbox_time_seconds_{part}")));
        for repeat in 0..options.repeats() {
            let [seconds_before, passes_before] = read();
            model_route::set_image(&rig, &format!("model:{repeat}"));
            let [seconds, passes] = eventually("a pass for every route", || {
                operator.wait_quiet();
                Some(read()).filter(|[_, passes]| passes - passes_before >= routes as f64)
            });
            topic.add("us", "time in the sandbox (µs)", (seconds - seconds_before) * 1e6 / (passes - passes_before));
        }
        operator.stop();
    }
}
