//! Resources outside the cluster, through the plugin `record`. Every service here is the test's own, on loopback.

mod crashes;
mod disturbances;
mod doubts;
mod previews;
mod service;

use windlass_cluster_tests::*;

use self::service::{Recovery, Service};

const RECORD: &str = "example.windlass.dev/v1/Record";
const JOURNAL: &str = "record.windlass.dev/journal";
const RECONCILED: &str = "record.windlass.dev/Reconciled";

fn record_host(t: &Test, service: &Service) -> HostBuilder {
    t.host().plugin("record").settings("record", json!({"grace": "2s"})).allow_http(&service.url())
}

fn is_ready(parent: &Value) -> bool {
    let is_current = |ready: &Value| ready["observedGeneration"] == parent["metadata"]["generation"];
    parent.condition("Ready").is_some_and(|ready| ready["status"] == "True" && is_current(ready))
}

fn is_in_doubt(parent: &Value) -> bool {
    parent.condition(RECONCILED).is_some_and(|condition| condition["reason"] == "CreateUnconfirmed")
}

/// Waits until the parent is ready, and demands that it stands for the only record that was ever made for it.
#[track_caller]
fn wait_one_record(t: &Api, service: &Service, name: &str) -> String {
    let id = t.wait_until(RECORD, name, is_ready).text("/status/id").to_owned();
    assert_eq!((service.ids(name), service.created(name)), (vec![id.clone()], 1), "{name}");
    id
}

#[track_caller]
fn wait_cleaned_up(t: &Api, service: &Service, name: &str) {
    t.wait_gone(RECORD, name);
    assert_eq!(service.ids(name), [""; 0], "{name}");
}

fn resolve(t: &Api, name: &str, arguments: &[&str]) -> Output {
    t.windlass(&[&["resolve", &format!("record/{name}"), "-n", &t.namespace], arguments].concat())
}
