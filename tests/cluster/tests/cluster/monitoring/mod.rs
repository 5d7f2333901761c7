//! The gauges that call for a person, and the alerts and the dashboard that read them. Those about hooks are in
//! `webhooks::gauges`.

mod parents;
mod plugins;
mod promql;
mod queries;

use windlass_cluster_tests::*;

/// Waits until the one series of this name whose labels hold all of the words has this value, or until there is none.
#[track_caller]
pub fn wait_gauge(host: &Host, name: &str, words: &[&str], value: impl Into<Option<f64>>) {
    let values = || {
        let metrics = host.metrics();
        let samples = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let ours = samples.filter(|line| words.iter().all(|word| line.contains(word)));
        Vec::from_iter(ours.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()))
    };
    eventually_eq(&format!("{name} with {words:?}"), values, Vec::from_iter(value.into()));
}

fn failing(name: &str) -> Value {
    script(name, json!([])).with(json!({"spec": {"fail": "error"}}))
}
