//! The ControllerPlugin resource. Doc comments here become the text of `kubectl explain`.

use std::{collections::BTreeMap, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    label_selector::LabelSelector,
    preview::Preview,
    rollout_spec::Rollout,
    rollout_status::{Recorded, RolloutStatus},
    tracking::{ParentScope, Tracking},
    verify::Verify,
};
use crate::{
    object::{Object, kind::Kind, owner::Owner, selector::Selector},
    plugin::{
        limits::Limits,
        manifest::{Controller, Manifest},
        origin::AllowList,
        proxy::HttpProxy,
    },
    text::is_dns_label,
    webhook::status::{Declared, Migration},
};

/// Where `windlass install` and the docs put the host.
pub const USUAL_NAMESPACE: &str = "windlass-system";
pub const SHARD_LABEL: &str = "windlass.dev/shard";
/// Holds a deleted ControllerPlugin, and a plugin's roles in a deleted namespace, while parents have its finalizers.
pub const FINALIZER: &str = "windlass.dev/release";

pub(super) const DURATION: &str = r"^([0-9]+(ms|s|m|h))+$";
const SIZE: &str = r"^[0-9]+(Ki|Mi|Gi)?$";
const DNS_LABEL: &str = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$";
const ORIGIN: &str = r"^(https?|tcp)://[^/?#@ ]+/?$";

pub fn kind() -> Kind {
    Kind::new("windlass.dev/v1alpha1", "ControllerPlugin", "controllerplugins", true)
}

/// Which plugin to run, as whom, and on which parents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The OCI reference of the plugin, with a tag or a digest.
    #[schemars(length(min = 1, max = 1024), pattern(r"^\S+$"))]
    pub image: String,
    /// How often to ask the registry whether the tag has moved, such as 5m; at most once a second. Without it a tag is
    /// resolved again only when image or verify changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub poll_interval: Option<String>,
    /// Reach the registry without TLS.
    #[serde(default, rename = "plainHTTP", skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
    /// Secrets in this namespace with credentials for the registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub image_pull_secrets: Vec<SecretName>,
    /// Signature verification.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// The ServiceAccount in this namespace that the plugin acts as. The default is the name of this object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,
    /// The plugin's settings. A change is previewed as new code is.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "any_object")]
    pub settings: Value,
    /// Outbound HTTP, which is denied unless it is allowed here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<Http>,
    /// What one pass may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<LimitOverrides>,
    /// Cover only the parents in these namespaces, and no cluster-scoped ones. The others keep their children.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(pattern(DNS_LABEL)))]
    pub namespaces: Vec<String>,
    /// Cover only the parents with these labels. The others keep their children.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Stop reconciling and reloading. Children and finalizers stay.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// When a new revision is held for approval, and how it reaches the parents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The name of a Secret of type kubernetes.io/dockerconfigjson.
    #[schemars(pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Http {
    /// Origins such as https://api.example.com or https://*.example.com:8443, and for a Go operator also
    /// tcp://db.example.com:5432. A loopback or link-local address must be written out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(pattern(ORIGIN)))]
    pub allow: Vec<String>,
    /// The proxy to send requests through, such as http://proxy.example.com:3128. Its user and password are taken from
    /// the host's HTTPS_PROXY or HTTP_PROXY, if that names the same proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(ORIGIN))]
    pub proxy: Option<String>,
    /// Origins that are reached without the proxy, written as in allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(pattern(ORIGIN)))]
    pub no_proxy: Vec<String>,
    /// Certificates in PEM to trust beside the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LimitOverrides {
    /// The plugin's memory. The default is 128Mi, and 512Mi for a Go operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(SIZE))]
    pub memory: Option<String>,
    /// Time spent running the plugin's code. The default is 5s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub cpu_time: Option<String>,
    /// Time spent in the plugin, including its reads, HTTP calls and sleeps. The default is 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub timeout: Option<String>,
    /// Children in a plan. The default is 2000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub children: Option<i32>,
    /// Everything that the plugin hands to the host. The default is 32Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(SIZE))]
    pub plan_size: Option<String>,
    /// Calls of get and list. The default is 10000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub reads: Option<i32>,
    /// Log output. The default is 64Ki.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(SIZE))]
    pub log_size: Option<String>,
    /// HTTP requests. The default is 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub http_requests: Option<i32>,
    /// The body of an HTTP request or response. The default is 8Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(SIZE))]
    pub http_body_size: Option<String>,
    /// Parents of one controller that are reconciled at once. The default is 16.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1024))]
    pub workers: Option<i32>,
}

/// What runs, and why the wanted revision does not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The OCI digest of the last good revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_digest: Option<String>,
    /// The last good revision, from which the host starts again after a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<Active>,
    /// Names the change that is held, with what it would lose. Copy it to spec.rollout.approve to let it run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_revision: Option<String>,
    /// The revision that is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Recorded>,
    /// What the held revision would do, beyond what the running one would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// The new revision that has some of the parents, while status.active has the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The revision before status.active, which an undo goes back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Recorded>,
    /// What the host has to remember across a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking: Option<Tracking>,
    /// The webhooks that every replica serves for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhooks: Option<WebhookStatus>,
    /// Ready while some revision works, UpToDate when that is the spec's, and Stalled when the spec's needs a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Active {
    /// Names the digest together with the settings.
    pub revision: String,
    /// Where it was pulled from, after mirrors.
    pub reference: String,
    /// The name in the plugin's manifest.
    pub plugin: String,
    /// The version in the plugin's manifest.
    pub version: String,
    /// Its controllers.
    pub controllers: Vec<ActiveController>,
    /// It is a whole program, such as a Go operator, and declares no controllers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resident: bool,
    /// The spec that it was accepted under.
    #[schemars(schema_with = "any_object")]
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookStatus {
    /// Of the running revision, and of any other since the last rollout ended.
    #[serde(flatten)]
    pub declared: Declared,
    /// A verified revision that does not run yet. It answers the conversions that the running one lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The first revision has been held, so admission requests are let through with a warning until one runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bypassed: bool,
    /// The CAs that the API server has to trust, as PEM in base64.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "caBundle")]
    pub ca_bundle: Option<String>,
    /// For each converted CRD, the versions that its objects' managedFields may name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, Vec<String>>,
    /// How far the stored objects have been rewritten in their CRD's storage version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migrations: Vec<Migration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    /// Its OCI digest.
    pub digest: String,
    /// The spec that it was verified under.
    #[schemars(schema_with = "any_object")]
    pub spec: Spec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActiveController {
    /// The controller's name in the manifest.
    pub name: String,
    /// The kind of its parents: apiVersion, kind, plural and namespaced.
    #[schemars(schema_with = "any_object")]
    pub parent: Kind,
    /// The finalizers that are released from its parents when the plugin is removed.
    pub finalizers: Vec<String>,
}

/// The parts of a spec that take effect at once, checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub limits: Limits,
    pub allow: AllowList,
    pub proxy: Option<HttpProxy>,
    pub ca_bundle: Option<String>,
    pub namespaces: Vec<String>,
    pub selector: Selector,
}

impl Policy {
    pub fn scope(&self) -> ParentScope {
        ParentScope { namespaces: self.namespaces.clone(), selector: self.selector.clone() }
    }
}

impl ActiveController {
    pub fn new(plugin: &str, controller: &Controller) -> Self {
        Self {
            name: controller.name.clone(),
            parent: controller.parent.clone(),
            finalizers: controller.finalizer_names(plugin),
        }
    }

    pub fn all_of(manifest: &Manifest) -> Vec<Self> {
        manifest.controllers.iter().map(|controller| Self::new(&manifest.name, controller)).collect()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.parent.same_objects(&other.parent)
    }

    pub fn holds(&self, parent: &Object) -> bool {
        parent.meta().finalizers.iter().any(|name| self.finalizers.contains(name))
    }

    /// Whether the parent waits for this controller. Outside the scope, a finalizer that the manifest shares with an
    /// older operator is that operator's, unless the host has written to the parent.
    pub fn must_finalize(&self, plugin: &str, parent: &Object, in_scope: bool) -> bool {
        let is_generated = |name: &String| name.ends_with(".windlass.dev/cleanup") && self.finalizers.contains(name);
        let manager = || Owner::new(plugin, &self.name, &self.parent, &parent.key, "").manager();
        self.holds(parent)
            && (in_scope || parent.meta().finalizers.iter().any(is_generated) || parent.has_manager(&manager()))
    }

    /// The finalizers of `old` that no controller of `new` would ever remove.
    pub fn abandoned(old: &[Self], new: &[Self]) -> Vec<Self> {
        let mut abandoned = old.to_vec();
        for controller in &mut abandoned {
            let heirs: Vec<_> = new.iter().filter(|heir| heir.parent.same_objects(&controller.parent)).collect();
            controller.finalizers.retain(|name| !heirs.iter().any(|heir| heir.finalizers.contains(name)));
        }
        abandoned.retain(|controller| !controller.finalizers.is_empty());
        abandoned
    }
}

impl Spec {
    pub fn policy(&self) -> Result<Policy, String> {
        let mut limits = Limits::default();
        for (name, value) in json!(self.limits).as_object().into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            limits.set(name, &text).map_err(|error| format!("spec.limits: {error}"))?;
        }
        if let Some(name) = self.namespaces.iter().find(|name| !is_dns_label(name)) {
            return Err(format!("spec.namespaces: {name:?} is not the name of a namespace"));
        }
        let http = self.http.clone().unwrap_or_default();
        Ok(Policy {
            limits,
            allow: AllowList::parse(&http.allow).map_err(|error| format!("spec.http.allow: {error}"))?,
            proxy: HttpProxy::parse(http.proxy.as_deref(), &http.no_proxy)
                .map_err(|why| format!("spec.http: {why}"))?,
            ca_bundle: http.ca_bundle,
            namespaces: self.namespaces.clone(),
            selector: self.parent_selector()?,
        })
    }

    pub fn parent_selector(&self) -> Result<Selector, String> {
        let Some(selector) = &self.selector else { return Ok(Selector::default()) };
        selector.parse().map_err(|error| format!("spec.selector: {error}"))
    }

    pub fn max_deletions(&self) -> i64 {
        self.rollout.as_ref().and_then(|rollout| rollout.max_deletions).unwrap_or(0)
    }

    pub fn poll_interval(&self) -> Result<Option<Duration>, String> {
        let parse = |text: &String| {
            humantime::parse_duration(text).map_err(|error| format!("spec.pollInterval: {error}; write it like 5m"))
        };
        Ok(self.poll_interval.as_ref().map(parse).transpose()?.map(|interval| interval.max(Duration::from_secs(1))))
    }

    /// The user that the plugin of this ControllerPlugin acts as.
    pub fn user(&self, namespace: &str, name: &str) -> String {
        format!("system:serviceaccount:{namespace}:{}", self.service_account_name.as_deref().unwrap_or(name))
    }
}

impl Status {
    /// The digest and the record of the last good revision.
    pub fn last_good(&self) -> Option<(&str, &Active)> {
        self.active_digest.as_deref().zip(self.active.as_ref())
    }

    /// The revision that is being rolled out, unless its parents are going back.
    pub fn incoming(&self) -> Option<&Recorded> {
        self.rollout.as_ref().filter(|rollout| !rollout.returning).map(|rollout| &rollout.target)
    }

    /// The digest and the record of the newest revision that runs, whose hooks are the ones that answer.
    pub fn newest(&self) -> Option<(&str, &Active)> {
        self.incoming().map(|target| (target.digest.as_str(), &target.record)).or(self.last_good())
    }

    /// Null if there is none of that type.
    pub fn condition(&self, type_: &str) -> &Value {
        self.conditions.iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
    }
}

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn conditions(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": {"type": "string", "description": "Ready, UpToDate or Stalled."},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"], "description": "Whether it holds."},
                "reason": {"type": "string", "description": "The cause, for programs."},
                "message": {"type": "string", "description": "The cause and the remedy, for people."},
                "observedGeneration": {"type": "integer", "format": "int64", "description": "The generation judged."},
                "lastTransitionTime": {"type": "string", "format": "date-time", "description": "When status last changed."},
            },
        },
    })
}
