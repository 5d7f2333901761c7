//! Whether a host can be shown to have nothing to do, so that a test need not wait to find out.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::object::Object;

/// What a test has done that a host may still react to.
#[derive(Default)]
pub(crate) struct Changes {
    /// The resourceVersion and time of the latest write, by `plural.group`.
    writes: HashMap<String, (u64, Instant)>,
    /// The time of the latest change whose consequences no watch position shows.
    indirect: Option<Instant>,
}

impl Changes {
    /// Notes a request that succeeded.
    pub fn note_request(&mut self, method: &str, path: &str, answer: &Value) {
        if method == "GET" {
            return;
        }
        let resource = resource_of(path);
        // The garbage collector follows a deletion up, and a host finds new rights and kinds by trying again.
        if method == "DELETE"
            || resource.ends_with(".rbac.authorization.k8s.io")
            || resource.ends_with(".apiextensions.k8s.io")
        {
            self.note_indirect();
        } else if let Ok(version) = answer.text("/metadata/resourceVersion").parse::<u64>() {
            let earlier = self.writes.get(&resource).map_or(0, |(version, _)| *version);
            self.writes.insert(resource, (version.max(earlier), Instant::now()));
        }
    }

    pub fn note_indirect(&mut self) {
        self.indirect = Some(Instant::now());
    }

    /// Whether the host's watches have delivered every change that is younger than `age`. A write that a watch filters
    /// out is never seen to arrive, so it too has to grow old.
    pub fn have_reached(&self, host: &Scrape, age: Duration) -> bool {
        let has_arrived = |resource: &str, version: u64| {
            let label = format!("resource=\"{resource}\"");
            host.values("windlass_cache_resource_version", &[&label]).all(|seen| seen >= version as f64)
        };
        self.indirect.is_none_or(|at| at.elapsed() > age)
            && self.writes.iter().all(|(resource, (version, at))| at.elapsed() > age || has_arrived(resource, *version))
    }
}

/// `plural.group`, as the host's metrics name it.
fn resource_of(path: &str) -> String {
    let segments: Vec<_> = path.split('?').next().unwrap().split('/').skip(1).collect();
    let (group, rest) = match segments.as_slice() {
        ["apis", group, _, rest @ ..] => (*group, rest),
        ["api", _, rest @ ..] => ("", rest),
        _ => return String::new(),
    };
    let plural = match rest {
        ["namespaces", _, "status" | "finalize"] => "namespaces",
        ["namespaces", _, plural, ..] | [plural, ..] => plural,
        [] => "",
    };
    format!("{plural}.{group}").trim_end_matches('.').into()
}

/// The text of `/metrics`.
pub(crate) struct Scrape(pub String);

impl Scrape {
    /// The samples of this name whose labels hold all of the words.
    pub fn values(&self, name: &str, words: &[&str]) -> impl Iterator<Item = f64> {
        let named = move |line: &&str| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' ']));
        let samples = self.0.lines().filter(named).filter(move |line| words.iter().all(|word| line.contains(word)));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    pub fn sum(&self, name: &str) -> f64 {
        self.values(name, &[]).sum()
    }

    pub fn controllers(&self) -> usize {
        self.values("windlass_next_pass_seconds", &[]).count()
    }

    pub fn passes(&self) -> f64 {
        self.sum("controller_runtime_reconcile_total")
    }

    pub fn is_busy(&self) -> bool {
        self.sum("workqueue_depth") + self.sum("controller_runtime_active_workers") > 0.0
    }

    /// Whether a controller is still to load its caches.
    pub fn is_starting(&self) -> bool {
        self.values("windlass_next_pass_seconds", &[]).any(|next| next == 0.0)
    }

    /// Whether no pass will run for this long unless a watch reports a change.
    pub fn rests_for(&self, time: Duration) -> bool {
        !self.is_busy()
            && self.sum("windlass_cache_staleness_seconds") == 0.0
            && self.values("windlass_next_pass_seconds", &[]).all(|next| next > time.as_secs_f64())
    }

    /// Whether the host runs what this ControllerPlugin asks for, and has no reason to look at it again.
    pub fn is_done_with(&self, plugin: &Value) -> bool {
        let label = format!("controllerplugin=\"{}\"", plugin.name());
        let up_to_date = plugin.condition("UpToDate").is_some_and(|condition| {
            condition["status"] == "True" && condition["observedGeneration"] == plugin["metadata"]["generation"]
        });
        up_to_date
            && !plugin.is_terminating()
            && plugin["spec"]["pollInterval"].is_null()
            && self.values("windlass_plugin_ready", &[&label]).any(|ready| ready == 1.0)
    }
}
