//! Finds the container that runs the program.

use serde_json::Value;

use super::{Config, Notes, describe, list, name, text};

/// Both values are null if the project deploys none.
pub struct Manager<'a> {
    pub workload: &'a Value,
    pub container: &'a Value,
    pub namespace: String,
}

impl<'a> Manager<'a> {
    pub fn find(config: &'a Config, plugin: &str, main: &str, notes: &mut Notes) -> Self {
        let workloads = ["Deployment", "StatefulSet", "DaemonSet"].into_iter().flat_map(|kind| config.all(kind));
        let candidates = Vec::from_iter(workloads.flat_map(|workload| {
            list(&workload["spec"]["template"]["spec"]["containers"]).iter().map(move |it| (workload, it))
        }));
        let program = main.rsplit('/').next().unwrap_or_default();
        // Of equals, `max_by_key` takes the last.
        let best = candidates.iter().rev().max_by_key(|(workload, container)| likeness(workload, container, program));
        let (workload, container) = best.copied().unwrap_or((&Value::Null, &Value::Null));
        let namespace = match workload["metadata"]["namespace"].as_str() {
            Some(namespace) if config.is_rendered || namespace != "system" => namespace.into(),
            _ => format!("{plugin}-system"),
        };
        let manager = Self { workload, container, namespace };
        if candidates.iter().any(|(other, _)| *other != workload) {
            notes.push(format!("the plugin takes the place of {}, one of several workloads", describe(workload)));
        }
        if workload.is_null() {
            notes.push("config/ has no Deployment, so the plugin has no default arguments or variables".into());
        }
        let others = list(&manager.pod()["initContainers"]).iter().chain(list(&manager.pod()["containers"]));
        for other in others.filter(|other| *other != container && !is_metrics_proxy(other)) {
            notes.push(format!("the container {} of {} does not run", text(&other["name"]), name(workload)));
        }
        manager
    }

    pub fn pod(&self) -> &'a Value {
        &self.workload["spec"]["template"]["spec"]
    }

    pub fn account(&self) -> &'a str {
        self.pod()["serviceAccountName"].as_str().or(self.pod()["serviceAccount"].as_str()).unwrap_or("default")
    }
}

/// The signs that a container runs the program, the strongest first.
fn likeness(workload: &Value, container: &Value, program: &str) -> [bool; 4] {
    let command = text(&container["command"][0]).rsplit('/').next().unwrap_or_default();
    [
        command == program || container["name"] == program,
        command == "manager" || container["name"] == "manager",
        !is_metrics_proxy(container),
        text(&workload["metadata"]["labels"]["control-plane"]).ends_with("controller-manager"),
    ]
}

fn is_metrics_proxy(container: &Value) -> bool {
    container["name"] == "kube-rbac-proxy"
}
