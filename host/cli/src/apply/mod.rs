//! `windlass install --apply`: every change is worked out and checked before the first is made.

mod crds;
mod pruned;
mod webhooks;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use windlass_cluster::{Api, CacheKey, Filter, crd_kind};
use windlass_core::{
    abi::error::Cause,
    crd::{
        controller_plugin::{self, SHARD_LABEL, Spec, Status},
        reinstall::{keep_exemptions, keep_granted, keep_hooks},
    },
    object::diff::merge_patch,
    object::{Key, Kind, Object, write::Write},
    plugin::manifest::Manifest,
    webhook::configuration::{Target, WEBHOOK_URL, clients_of},
};

pub use self::pruned::ensure_kept;
use crate::output::{note, print};

const MANAGER: &str = "windlass-install";
const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);

/// The ControllerPlugin that is in the cluster.
pub struct Installed {
    object: Object,
    pub spec: Spec,
    pub status: Status,
}

impl Installed {
    pub async fn find(api: &Api, key: &Key) -> anyhow::Result<Option<Self>> {
        let object = match api.get(&controller_plugin::kind(), key).await {
            Ok(Some(live)) => live.object,
            Ok(None) => return Ok(None),
            Err(error) if error.cause == Cause::NotInstalled => {
                bail!("the cluster has no ControllerPlugin CRD; install the host first, or give --crds-only")
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read the ControllerPlugin {key}")),
        };
        ensure!(!object.terminating, "the ControllerPlugin {key} is being deleted; install again once it has gone");
        let unreadable = || format!("cannot understand the ControllerPlugin {key}; use the host's version of windlass");
        let spec = serde_json::from_value(object.field("spec")).with_context(unreadable)?;
        let status = serde_json::from_value::<Option<Status>>(object.field("status")).with_context(unreadable)?;
        Ok(Some(Self { object, spec, status: status.unwrap_or_default() }))
    }

    pub fn shard(&self) -> Option<String> {
        self.object.label(SHARD_LABEL).map(String::from)
    }

    pub fn webhook_url(&self) -> Option<String> {
        self.object.field("metadata")["annotations"][WEBHOOK_URL].as_str().map(String::from)
    }

    /// Whether this digest runs under this spec and nothing is left to finalize outside it, so that the roles need no
    /// more than the spec asks for.
    pub fn has_finished_rollout(&self, digest: &str, spec: &Value) -> bool {
        let up_to_date = self.status.condition("UpToDate");
        let status = self.object.field("status");
        let watched = status["tracking"]["watchedNamespaces"].as_array().map_or(0, Vec::len);
        let has_narrowed = status["tracking"].is_object() && watched != self.spec.namespaces.len();
        json!(self.spec) == *spec
            && !has_narrowed
            && self.status.tracking.as_ref().is_none_or(|tracking| tracking.abandoned.is_empty())
            && self.status.active_digest.as_deref() == Some(digest)
            && up_to_date["status"] == "True"
            && up_to_date["observedGeneration"].as_i64() == self.object.generation
    }
}

struct Change {
    kind: Kind,
    key: Key,
    write: Write,
    /// None if the object is new.
    live_version: Option<u64>,
    /// It has the API server call a hook that it does not call now.
    adds_calls: bool,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.key)
    }
}

/// The writes of one installation, in order.
pub struct Changes<'a> {
    api: &'a Api,
    target: &'a Target,
    changes: Vec<Change>,
    /// The plugin's, once its ControllerPlugin is among the changes.
    digest: Option<String>,
}

fn identify(object: &Value) -> (Kind, Key) {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    // This holds for every kind that `install` prints.
    let plural = text("/kind").to_lowercase() + "s";
    let namespace = text("/metadata/namespace");
    let kind = Kind::new(text("/apiVersion"), text("/kind"), &plural, !namespace.is_empty());
    (kind, Key::new(namespace, text("/metadata/name")))
}

impl<'a> Changes<'a> {
    pub fn new(api: &'a Api, target: &'a Target) -> Self {
        Self { api, target, changes: Vec::new(), digest: None }
    }

    async fn live(&self, object: &Value) -> anyhow::Result<Option<Object>> {
        let (kind, key) = identify(object);
        let live = self.api.get(&kind, &key).await.with_context(|| format!("cannot read {} {key}", kind.kind))?;
        Ok(live.map(|live| live.object))
    }

    fn push_apply(&mut self, body: Value, live: Option<&Object>) {
        let (kind, key) = identify(&body);
        // A new CRD has no objects and no clients yet.
        let adds_calls = (live.is_some() || kind != crd_kind())
            && webhooks::adds_calls(
                &body,
                &live.map(Object::value).unwrap_or_default(),
                &self.target.configuration_name(),
            );
        let write = Write::Apply { body, manager: MANAGER.into() };
        self.changes.push(Change { kind, key, write, live_version: live.map(|live| live.version), adds_calls });
    }

    /// `allow_pruning` names the fields, as `KIND.PATH`, that stored objects may lose.
    pub async fn add_crd(&mut self, manifest: &Manifest, crd: Value, allow_pruning: &[String]) -> anyhow::Result<()> {
        let live = self.live(&crd).await?;
        if let Some(live) = &live {
            ensure!(!live.terminating, "the CRD {} is being deleted; install again once it has gone", live.key);
            let value = live.value();
            if crds::belongs_to_another_project(manifest, &crd, &value) {
                note(&format!(
                    "note: the CRD {} came from elsewhere and is no parent's, so it stays as it is",
                    live.key
                ));
                return Ok(());
            }
            crds::check_no_injector(&value, &crd)?;
            crds::check(self.api, &value, &crd, allow_pruning).await?;
        }
        self.push_apply(crd, live.as_ref());
        Ok(())
    }

    /// It is only ever created: one that exists is someone else's to label.
    pub async fn add_namespace(&mut self, namespace: Value) -> anyhow::Result<()> {
        let (kind, key) = identify(&namespace);
        match self.api.get(&kind, &key).await {
            Ok(None) => self.push_apply(namespace, None),
            Ok(Some(live)) => {
                ensure!(
                    !live.object.terminating,
                    "the namespace {key} is being deleted; install again once it has gone"
                );
            }
            // The check of its Role shows whether it is there.
            Err(error) if error.cause == Cause::Forbidden => {}
            Err(error) => return Err(error).with_context(|| format!("cannot read the namespace {key}")),
        }
        Ok(())
    }

    /// A ServiceAccount, a role, a binding or a webhook configuration. Returns whether it keeps permissions or hooks that
    /// the new revision does not need.
    pub async fn add_grant(&mut self, mut object: Value, may_revoke: bool) -> anyhow::Result<bool> {
        let live = self.live(&object).await?;
        live.iter().for_each(|live| keep_exemptions(&mut object, &live.value()));
        let kept = live.as_ref().filter(|_| !may_revoke).map(Object::value);
        let has_kept = kept.is_some_and(|live| keep_granted(&mut object, &live) || keep_hooks(&mut object, &live));
        self.push_apply(object, live.as_ref());
        Ok(has_kept)
    }

    /// The roles of this name, with any suffix such as `:extra`, that are in the cluster and not among the changes.
    pub async fn unused_roles(&self, name: &str) -> Vec<String> {
        let mut unused = Vec::new();
        for (kind, plural, namespaced) in [("ClusterRole", "clusterroles", false), ("Role", "roles", true)] {
            let kind = Kind::new("rbac.authorization.k8s.io/v1", kind, plural, namespaced);
            let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: false };
            let note_unused = |role: Object| {
                let is_ours = role.key.name().strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with(':'));
                if is_ours && !self.changes.iter().any(|change| change.kind == kind && change.key == role.key) {
                    unused.push(format!("{} {}", kind.kind, role.key));
                }
            };
            // This is only advice, and someone who installs into a few namespaces may not list the others.
            let _ = self.api.list(&all, note_unused).await;
        }
        unused
    }

    /// One that exists gets a merge patch: an apply could not remove a setting that another manager has set.
    pub fn add_controller_plugin(&mut self, object: Value, installed: Option<&Installed>, digest: String) {
        self.digest = Some(digest);
        let Some(installed) = installed else { return self.push_apply(object, None) };
        let (kind, key) = identify(&object);
        let shard = &object["metadata"]["labels"][SHARD_LABEL];
        let body = json!({
            "metadata": {"uid": installed.object.meta().uid, "labels": {SHARD_LABEL: shard}, "annotations": {WEBHOOK_URL: self.target.url}},
            "spec": merge_patch(&json!(installed.spec), &object["spec"]),
        });
        let write = Write::Merge { body, manager: MANAGER.into() };
        self.changes.push(Change { kind, key, write, live_version: Some(installed.object.version), adds_calls: false });
    }

    /// Has the API server try each write without storing it.
    pub async fn check(&self) -> anyhow::Result<()> {
        for change in &self.changes {
            match self.api.write(&change.kind, &change.key, &change.write, true).await {
                // Unless the user may bind any role, the server looks for the role, which a dry run has not made.
                Err(error) if error.is(404) && self.binds_new_role(change) => {}
                Err(error) if error.is(404) && self.is_in_new_namespace(change) => {}
                answer => {
                    let tried = answer.with_context(|| format!("the API server refuses {change}"))?;
                    ensure_kept(&change.write, tried.as_ref())?;
                }
            }
        }
        Ok(())
    }

    fn is_in_new_namespace(&self, change: &Change) -> bool {
        self.changes.iter().any(|it| it.kind.is("", "Namespace") && change.key.namespace() == Some(it.key.name()))
    }

    fn binds_new_role(&self, binding: &Change) -> bool {
        self.changes.iter().any(|role| {
            binding.kind.kind.strip_suffix("Binding") == Some(&role.kind.kind)
                && role.key == binding.key
                && role.live_version.is_none()
        })
    }

    pub async fn apply(&self) -> anyhow::Result<()> {
        let digest = self.digest.as_deref().filter(|_| self.changes.iter().any(|change| change.adds_calls));
        // A configuration may name a version that a CRD which waits brings, so they all wait together.
        let waits = |change: &&Change| {
            digest.is_some() && (change.adds_calls || change.kind.kind.ends_with("WebhookConfiguration"))
        };
        let (later, first): (Vec<_>, Vec<_>) = self.changes.iter().partition(waits);
        for change in first {
            self.write(change, None).await?;
        }
        if let Some(digest) = digest {
            let bundle = webhooks::wait_for_host(self.api, self.target, digest).await?;
            for change in later {
                self.write(change, bundle.as_deref()).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, change: &Change, host_bundle: Option<&str>) -> anyhow::Result<()> {
        let mut write = change.write.clone();
        let name = self.target.configuration_name();
        if let Write::Apply { body, .. } = &mut write
            && !clients_of(body, &name).is_empty()
        {
            let live = self.live(body).await?.map(|live| live.value()).unwrap_or_default();
            webhooks::fill_bundles(body, &live, &name, host_bundle);
        }
        let written = self.api.write(&change.kind, &change.key, &write, false).await;
        let written = written.with_context(|| format!("cannot write {change}; run the command again to finish"))?;
        if change.kind.same_objects(&crd_kind()) {
            self.wait_until_established(change).await?;
        }
        let outcome = match change.live_version {
            None => "created",
            before if before == written.map(|object| object.version) => "unchanged",
            _ => "configured",
        };
        print(format!("{change} {outcome}\n"))
    }

    async fn wait_until_established(&self, crd: &Change) -> anyhow::Result<()> {
        let deadline = tokio::time::Instant::now() + ESTABLISHED_WITHIN;
        loop {
            let status = self.api.get(&crd.kind, &crd.key).await?.map(|live| live.object.field("status"));
            for condition in status.iter().filter_map(|status| status["conditions"].as_array()).flatten() {
                match (condition["type"].as_str(), condition["status"].as_str()) {
                    (Some("NamesAccepted"), Some("False")) => bail!("{crd} is not served: {}", condition["message"]),
                    (Some("Established"), Some("True")) => return Ok(()),
                    _ => {}
                }
            }
            ensure!(tokio::time::Instant::now() < deadline, "{crd} is not served yet; run the command again to finish");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
