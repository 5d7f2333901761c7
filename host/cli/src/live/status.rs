//! `windlass status`: the plugins, and the parents that need attention.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{
    crd::controller_plugin::ActiveController,
    journal::{self, Journal},
    object::{Id, Object},
    plugin::{manifest, parents::is_stand_in, rbac::parent_namespaces},
    text::cut,
};
use windlass_operator::{host_is_running, lease_name};

use super::{condition::explain, installed::Installed, requests::list};
use crate::style::{NOTICE, printable, table};

const MESSAGE_BYTES: usize = 160;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginStatus {
    namespace: String,
    name: String,
    image: String,
    version: Option<String>,
    revision: Option<String>,
    active_digest: Option<String>,
    pending_revision: Option<String>,
    /// The revision that has some of the parents.
    #[serde(skip_serializing_if = "Option::is_none")]
    incoming_revision: Option<String>,
    ready: Value,
    up_to_date: Value,
    problems: Vec<String>,
    /// Only those that need attention.
    parents: Vec<ParentStatus>,
}

#[derive(Serialize)]
struct ParentStatus {
    kind: String,
    namespace: Option<String>,
    name: String,
    state: ParentState,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize)]
enum ParentState {
    InDoubt,
    Failing,
    NotReady,
    Deleting,
    Paused,
}

impl PluginStatus {
    /// Looks at the parents in `namespace`, or at all that the plugin covers.
    pub async fn gather(api: &Api, plugin: &Installed, namespace: Option<&str>) -> Self {
        let active = plugin.status.active.as_ref();
        let namespaces = namespace.map_or_else(|| plugin.spec.namespaces.clone(), |only| vec![only.to_owned()]);
        let mut problems = plugin.problems();
        let mut parents = Vec::<(Id, _)>::new();
        let host_namespace = plugin.key.namespace().unwrap_or_default();
        // A user who may not read Leases sees the conditions alone.
        let has_no_host = matches!(host_is_running(api, host_namespace, plugin.shard.as_deref()).await, Ok(false));
        if has_no_host && !plugin.status.conditions.is_empty() {
            let lease = lease_name(plugin.shard.as_deref());
            problems.insert(0, format!("no host is running, so nothing is reconciled and this status is out of date: nobody holds the Lease {host_namespace}/{lease}. Check the host's Pods"));
        }
        for controller in active.iter().flat_map(|active| &active.controllers) {
            let kind = &controller.parent;
            if is_stand_in(kind) || (!kind.namespaced && !namespaces.is_empty()) {
                continue;
            }
            let host_condition = manifest::host_condition(plugin.plugin_name().unwrap_or_default(), &controller.name);
            let annotation = journal::annotation(plugin.plugin_name().unwrap_or_default(), &controller.name);
            let state = |parent: &Object| {
                let id = Id::new(kind, &parent.key);
                let state =
                    doubt_of(parent, &id, &annotation).or_else(|| state_of(parent, controller, &host_condition));
                Some((id, state?))
            };
            match list(api, kind, parent_namespaces(kind, &namespaces)).await {
                Ok(objects) => parents.extend(objects.iter().filter(|object| plugin.covers(object)).filter_map(state)),
                Err(error) => problems.push(format!("cannot list its parents of kind {}: {error}", kind.kind)),
            }
        }
        parents.sort();
        parents.dedup_by(|later, earlier| later.0 == earlier.0);
        let parents = parents.into_iter().map(|(id, (state, message))| ParentStatus {
            namespace: id.key.namespace().map(str::to_owned),
            name: id.key.name().to_owned(),
            kind: id.kind,
            state,
            message,
        });
        Self {
            namespace: host_namespace.to_owned(),
            name: plugin.key.name().to_owned(),
            image: plugin.spec.image.clone(),
            version: active.map(|active| active.version.clone()),
            revision: active.map(|active| active.revision.clone()),
            active_digest: plugin.status.active_digest.clone(),
            pending_revision: plugin.status.pending_revision.clone(),
            incoming_revision: plugin.status.incoming().map(|target| target.record.revision.clone()),
            ready: if has_no_host { "Unknown".into() } else { plugin.status.condition("Ready")["status"].clone() },
            up_to_date: plugin.status.condition("UpToDate")["status"].clone(),
            problems,
            parents: parents.collect(),
        }
    }

    fn row(&self) -> [String; 10] {
        let count =
            |states: &[ParentState]| self.parents.iter().filter(|it| states.contains(&it.state)).count().to_string();
        let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
        [
            self.namespace.clone(),
            self.name.clone(),
            or_dash(self.version.as_deref()),
            or_dash(self.revision.as_deref()),
            or_dash(self.pending_revision.as_deref().or(self.incoming_revision.as_deref())),
            or_dash(self.ready.as_str()),
            or_dash(self.up_to_date.as_str()),
            count(&[ParentState::Failing, ParentState::InDoubt]),
            count(&[ParentState::NotReady]),
            count(&[ParentState::Paused]),
        ]
    }
}

fn doubt_of(parent: &Object, id: &Id, annotation: &str) -> Option<(ParentState, String)> {
    let message = match Journal::read(annotation, id, parent) {
        Ok(journal) => format!("see `{}`", journal.resolve_command(journal.doubts().first()?)),
        Err(unreadable) => unreadable.message,
    };
    Some((ParentState::InDoubt, message))
}

fn state_of(parent: &Object, controller: &ActiveController, host_condition: &str) -> Option<(ParentState, String)> {
    let meta = parent.meta();
    if meta.is_paused() {
        return Some((ParentState::Paused, "remove the annotation windlass.dev/paused to resume".to_owned()));
    }
    let status = parent.field("status");
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let held = meta.finalizers.iter().find(|name| parent.terminating && controller.finalizers.contains(name));
    let result = state_from_conditions(conditions, host_condition);
    match (result, held) {
        (Some((ParentState::NotReady, _)) | None, Some(name)) => {
            Some((ParentState::Deleting, format!("held by {name}")))
        }
        (result, _) => result,
    }
}

/// Plugins name their own conditions, so beyond the host's this goes by Kubernetes' conventions.
fn state_from_conditions(conditions: &[Value], host_condition: &str) -> Option<(ParentState, String)> {
    let says_failure = |condition: &Value| {
        let words = ["Fail", "Error", "Invalid", "Conflict", "Forbidden", "NotInstalled"];
        condition["reason"].as_str().is_some_and(|reason| words.iter().any(|word| reason.contains(word)))
    };
    let state = |condition: &Value| match (condition["type"].as_str()?, condition["status"] == "True") {
        ("Stalled" | "Degraded" | "Failed", holds) => holds.then_some(ParentState::Failing),
        (_, true) => None,
        (type_, _) if type_ == host_condition || says_failure(condition) => Some(ParentState::Failing),
        (type_, _) => (type_ == "Ready").then_some(ParentState::NotReady),
    };
    let states = conditions.iter().filter_map(|condition| Some((state(condition)?, condition)));
    let worst = states.min_by_key(|(state, condition)| (*state, condition["type"] != host_condition))?;
    Some((worst.0, explain(worst.1)))
}

pub fn render(plugins: &[PluginStatus]) -> String {
    let header = [
        "NAMESPACE",
        "NAME",
        "VERSION",
        "REVISION",
        "PENDING",
        "READY",
        "UP-TO-DATE",
        "FAILING",
        "NOT-READY",
        "PAUSED",
    ];
    let mut text = table(header, &plugins.iter().map(PluginStatus::row).collect::<Vec<_>>());
    let mut rows = Vec::new();
    for plugin in plugins {
        for problem in &plugin.problems {
            let _ = writeln!(text, "\n{NOTICE}{}/{}{NOTICE:#}: {}", plugin.namespace, plugin.name, printable(problem));
        }
        rows.extend(plugin.parents.iter().map(|parent| {
            [
                plugin.name.clone(),
                parent.namespace.clone().unwrap_or_else(|| "-".to_owned()),
                format!("{}/{}", parent.kind.to_lowercase(), parent.name),
                format!("{:?}", parent.state),
                cut(&parent.message, MESSAGE_BYTES),
            ]
        }));
    }
    if !rows.is_empty() {
        let parents = table(["PLUGIN", "NAMESPACE", "PARENT", "STATE", "MESSAGE"], &rows);
        let _ = write!(text, "\n{parents}\nTo look into one: windlass why PARENT -n NAMESPACE\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(conditions: &[(&str, &str, &str)]) -> Option<(ParentState, String)> {
        let condition =
            |(type_, status, reason): &(_, _, _)| json!({"type": type_, "status": status, "reason": reason});
        state_from_conditions(&conditions.iter().map(condition).collect::<Vec<_>>(), "host")
    }

    #[test]
    fn a_false_condition_alone_is_no_failure() {
        assert_eq!(state(&[("Ready", "True", "Ready"), ("Public", "False", "Disabled")]), None);
        assert_eq!(state(&[("Degraded", "False", "NoErrors")]), None);
        assert_eq!(state(&[("Ready", "False", "Starting")]), Some((ParentState::NotReady, "Starting".into())));
    }

    #[test]
    fn the_hosts_condition_explains_a_failure_before_the_plugins() {
        let own = ("Public", "False", "WriteFailed");
        assert_eq!(state(&[own]), Some((ParentState::Failing, "WriteFailed".into())));
        assert_eq!(state(&[own, ("host", "False", "Trapped")]), Some((ParentState::Failing, "Trapped".into())));
    }
}
