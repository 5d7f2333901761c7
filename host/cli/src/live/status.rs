//! `windlass status`: the plugins, and the parents that need attention.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{
    crd::controller_plugin::ActiveController,
    object::{Id, Object},
    plugin::{manifest, rbac::parent_places},
    text::cut,
};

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
    state: Standing,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize)]
enum Standing {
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
        let (mut problems, mut parents) = (plugin.problems(), Vec::<(Id, _)>::new());
        for controller in active.iter().flat_map(|active| &active.controllers) {
            let kind = &controller.parent;
            if !kind.namespaced && !namespaces.is_empty() {
                continue;
            }
            let host_condition = manifest::host_condition(plugin.plugin_name().unwrap_or_default(), &controller.name);
            match list(api, kind, parent_places(kind, &namespaces)).await {
                Ok(objects) => parents.extend(
                    objects
                        .iter()
                        .filter(|object| plugin.covers(object))
                        .filter_map(|it| Some((Id::new(kind, &it.key), judge(it, controller, &host_condition)?))),
                ),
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
            namespace: plugin.key.namespace().unwrap_or_default().to_owned(),
            name: plugin.key.name().to_owned(),
            image: plugin.spec.image.clone(),
            version: active.map(|active| active.version.clone()),
            revision: active.map(|active| active.revision.clone()),
            active_digest: plugin.status.active_digest.clone(),
            pending_revision: plugin.status.pending_revision.clone(),
            ready: plugin.status.condition("Ready")["status"].clone(),
            up_to_date: plugin.status.condition("UpToDate")["status"].clone(),
            problems,
            parents: parents.collect(),
        }
    }

    fn row(&self) -> [String; 10] {
        let count = |state| self.parents.iter().filter(|parent| parent.state == state).count().to_string();
        let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
        [
            self.namespace.clone(),
            self.name.clone(),
            or_dash(self.version.as_deref()),
            or_dash(self.revision.as_deref()),
            or_dash(self.pending_revision.as_deref()),
            or_dash(self.ready.as_str()),
            or_dash(self.up_to_date.as_str()),
            count(Standing::Failing),
            count(Standing::NotReady),
            count(Standing::Paused),
        ]
    }
}

fn judge(parent: &Object, controller: &ActiveController, host_condition: &str) -> Option<(Standing, String)> {
    let meta = parent.meta();
    if meta.is_paused() {
        return Some((Standing::Paused, "remove the annotation windlass.dev/paused to resume".to_owned()));
    }
    let status = parent.field("status");
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let held = meta.finalizers.iter().find(|name| parent.terminating && controller.finalizers.contains(name));
    let result = judge_conditions(conditions, host_condition);
    match (result, held) {
        (Some((Standing::NotReady, _)) | None, Some(name)) => Some((Standing::Deleting, format!("held by {name}"))),
        (result, _) => result,
    }
}

/// Plugins name their own conditions, so beyond the host's this goes by Kubernetes' conventions.
fn judge_conditions(conditions: &[Value], host_condition: &str) -> Option<(Standing, String)> {
    let says_failure = |condition: &Value| {
        let words = ["Fail", "Error", "Invalid", "Conflict", "Forbidden", "NotInstalled"];
        condition["reason"].as_str().is_some_and(|reason| words.iter().any(|word| reason.contains(word)))
    };
    let standing = |condition: &Value| match (condition["type"].as_str()?, condition["status"] == "True") {
        ("Stalled" | "Degraded" | "Failed", holds) => holds.then_some(Standing::Failing),
        (_, true) => None,
        (type_, _) if type_ == host_condition || says_failure(condition) => Some(Standing::Failing),
        (type_, _) => (type_ == "Ready").then_some(Standing::NotReady),
    };
    let judged = conditions.iter().filter_map(|condition| Some((standing(condition)?, condition)));
    let worst = judged.min_by_key(|(standing, condition)| (*standing, condition["type"] != host_condition))?;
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

    fn standing(conditions: &[(&str, &str, &str)]) -> Option<(Standing, String)> {
        let condition =
            |(type_, status, reason): &(_, _, _)| json!({"type": type_, "status": status, "reason": reason});
        judge_conditions(&conditions.iter().map(condition).collect::<Vec<_>>(), "host")
    }

    #[test]
    fn a_false_condition_alone_is_no_failure() {
        assert_eq!(standing(&[("Ready", "True", "Ready"), ("Public", "False", "Disabled")]), None);
        assert_eq!(standing(&[("Degraded", "False", "NoErrors")]), None);
        assert_eq!(standing(&[("Ready", "False", "Starting")]), Some((Standing::NotReady, "Starting".into())));
    }

    #[test]
    fn the_hosts_condition_explains_a_failure_before_the_plugins() {
        let own = ("Public", "False", "WriteFailed");
        assert_eq!(standing(&[own]), Some((Standing::Failing, "WriteFailed".into())));
        assert_eq!(standing(&[own, ("host", "False", "Trapped")]), Some((Standing::Failing, "Trapped".into())));
    }
}
