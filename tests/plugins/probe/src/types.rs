//! The kinds in which a test states what the plugin does.

use std::collections::BTreeMap;

use test_plugin_parts::{ChildOptions, ChildStatus, Fail, StatedChild};
use windlass_sdk::prelude::*;

/// Reads, calls, children and a report, stated as data.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "test.windlass.dev", version = "v1", kind = "Probe", namespaced, status = "Status")]
pub struct ProbeSpec {
    #[serde(flatten)]
    pub steps: Steps,
    /// What the `second` controller reports, if the Probe has the label that it selects.
    pub second: Option<StatedCondition>,
}

/// A Probe without a namespace.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "test.windlass.dev", version = "v1", kind = "ClusterProbe", status = "Status")]
pub struct ClusterProbeSpec {
    #[serde(flatten)]
    pub steps: Steps,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Steps {
    pub logs: Option<Vec<Log>>,
    pub reads: Option<Vec<Read>>,
    pub calls: Option<Vec<Call>>,
    /// Makes `desire` take this long, after its reads and calls.
    pub sleep: Option<Duration>,
    /// Makes `desire` go wrong, after its reads and calls.
    pub fail: Option<Fail>,
    pub fail_status: Option<Fail>,
    pub children: Option<Vec<StatedChild>>,
    /// Children whose objects are text that need not parse.
    pub raw_children: Option<Vec<RawChild>>,
    pub generated: Option<Generated>,
    pub random: Option<Random>,
    pub prune_nothing: Option<bool>,
    /// The status body, verbatim, in place of the results.
    pub body: Option<Value>,
    /// As `body`, as text that need not parse.
    pub raw_body: Option<String>,
    /// Reports no body at all.
    pub no_body: Option<bool>,
    /// Lists the keys of the existing children in `status.liveChildren`.
    pub list_children: Option<bool>,
    /// Set after `Ready`, which they may replace.
    pub conditions: Option<Vec<StatedCondition>>,
    pub remove_conditions: Option<Vec<String>>,
    pub events: Option<Vec<StatedEvent>>,
    /// `retry`, `when-changed` or a duration.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    pub level: Option<Level>,
    pub message: String,
    pub fields: Option<BTreeMap<String, String>>,
    pub repeat: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    /// The default is v1.
    pub api_version: Option<String>,
    pub kind: String,
    /// With a name it is a get, and otherwise a list.
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub all_namespaces: Option<bool>,
    pub labels: Option<String>,
    pub metadata_only: Option<bool>,
    pub select: Option<Vec<String>>,
    /// Reads in `status` and not in `desire`.
    pub in_status: Option<bool>,
    /// Makes `desire` return the error of a failed read.
    pub required: Option<bool>,
    /// Plans a ConfigMap called PREFIX-NAME for each object read, with that object's `data`. Implies `required`.
    pub child_prefix: Option<String>,
    pub repeat: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub url: String,
    /// The default is GET.
    pub method: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub body: Option<String>,
    /// Sends a body of this many bytes.
    pub body_size: Option<u32>,
    pub timeout: Option<Duration>,
    pub side_effect_free: Option<bool>,
    /// Makes `desire` return the error of a failed call.
    pub required: Option<bool>,
    pub repeat: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RawChild {
    pub key: String,
    pub text: String,
    #[serde(flatten)]
    pub options: ChildOptions,
}

/// ConfigMaps called PARENT-0, PARENT-1 and so on, which are also their keys.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Generated {
    pub count: u32,
    /// The bytes of padding in each.
    pub size: Option<u32>,
    #[serde(flatten)]
    pub options: ChildOptions,
}

/// A child with key `random`, called PARENT-random, whose `data.value` differs in every pass.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Random {
    /// ConfigMap, the default, or Secret.
    pub kind: Option<String>,
    #[serde(flatten)]
    pub options: ChildOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatedCondition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatedEvent {
    #[serde(rename = "type")]
    pub severity: EventType,
    pub reason: String,
    /// The default is the reason.
    pub action: Option<String>,
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// One for each of the spec's reads, in order.
    pub reads: Option<Vec<Answer>>,
    /// One for each of the spec's calls, in order.
    pub calls: Option<Vec<Answer>>,
    pub children: Option<Vec<ChildStatus>>,
    pub live_children: Option<Vec<String>>,
    /// For a stated body: takes only an integer.
    pub count: Option<i64>,
    /// For a stated body: takes anything.
    pub anything: Option<Value>,
}

/// The result of a read or call.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// If it failed, such as `not-declared`.
    pub cause: Option<String>,
    pub message: Option<String>,
    /// The names of the objects read. A miss gives an empty list.
    pub names: Option<Vec<String>>,
    /// The first ten objects read, with only the name, namespace and labels of their metadata.
    pub objects: Option<Vec<Value>>,
    pub status: Option<u16>,
    /// Without `date`.
    pub headers: Option<BTreeMap<String, String>>,
    /// The first 1024 characters.
    pub body: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    /// The only namespace in which Probes may read and write ServiceAccounts.
    pub shared_namespace: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { shared_namespace: "default".into() }
    }
}
