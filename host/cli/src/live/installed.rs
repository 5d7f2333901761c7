//! The ControllerPlugins of a cluster.

use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::{Cause, Error},
    crd::{
        controller_plugin::{self, SHARD_LABEL, Spec, Status, USUAL_NAMESPACE},
        rollout_spec::Rollout,
        rollout_status::{Recorded, ShortHash},
    },
    object::{Id, Key, Kind, Object},
    plugin::parents::is_stand_in,
};

use super::{condition::explain, requests::list};

#[derive(Clone)]
pub struct Installed {
    pub key: Key,
    pub shard: Option<String>,
    pub spec: Spec,
    pub status: Status,
    pub resource_version: String,
    generation: Option<i64>,
}

impl Installed {
    /// Those in `namespace`, or else all that the user may see: in the whole cluster, or failing that in the usual
    /// namespace or in `own`.
    pub async fn find(api: &Api, namespace: Option<&str>, own: &str) -> Result<Vec<Self>, Error> {
        let places = namespace.map_or(vec![None, Some(USUAL_NAMESPACE), Some(own)], |only| vec![Some(only)]);
        let mut denied = None;
        for place in places {
            match list(api, &controller_plugin::kind(), vec![place.map(str::to_owned)]).await {
                Ok(objects) => return objects.iter().map(Self::parse).collect(),
                Err(error) if error.cause == Cause::NotInstalled => return Ok(Vec::new()),
                Err(error) if error.is(403) => denied = denied.or(Some(error.into())),
                Err(error) => return Err(error.into()),
            }
        }
        let remedy = "name the operator's namespace with --operator-namespace";
        denied.map_or(Ok(Vec::new()), |why| Err(Error { message: format!("{why}; {remedy}"), ..why }))
    }

    fn parse(object: &Object) -> Result<Self, Error> {
        let unreadable = |error| Error::invalid(format!("ControllerPlugin {} cannot be read: {error}", object.key));
        let spec = serde_json::from_value(object.field("spec")).map_err(unreadable)?;
        let status: Option<Status> = serde_json::from_value(object.field("status")).map_err(unreadable)?;
        let shard = object.label(SHARD_LABEL).filter(|shard| !shard.is_empty()).map(str::to_owned);
        Ok(Self {
            key: object.key.clone(),
            shard,
            spec,
            status: status.unwrap_or_default(),
            resource_version: object.meta().resource_version.clone(),
            generation: object.generation,
        })
    }

    pub async fn get(api: &Api, key: &Key) -> Result<Self, Error> {
        let live = api.get(&controller_plugin::kind(), key).await?;
        Self::parse(&live.ok_or_else(|| Error::invalid(format!("the ControllerPlugin {key} has been deleted")))?.object)
    }

    /// Whether the status is about the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation == self.generation
    }

    pub fn rollout_spec(&self) -> Rollout {
        self.spec.rollout.clone().unwrap_or_default()
    }

    fn as_if_running(&self, Recorded { digest, record }: &Recorded) -> Self {
        let mut installed = self.clone();
        installed.status.active_digest = Some(digest.clone());
        installed.status.active = Some(record.clone());
        installed
    }

    /// As if the revision ran that is held or on its way. None if there is none.
    pub fn pending(&self) -> Option<Self> {
        match self.status.pending.as_ref().or(self.status.incoming()) {
            Some(revision) => Some(self.as_if_running(revision)),
            None => self.status.pending_revision.as_ref().map(|_| self.clone()),
        }
    }

    /// As if the revision that has this parent had every parent.
    pub fn serving(&self, parent: &Id) -> Self {
        let has_moved = self.status.rollout.iter().any(|it| it.moved.0.contains(&ShortHash::of_parent(parent)));
        let is_new_kind = || {
            !self
                .status
                .active
                .iter()
                .flat_map(|it| &it.controllers)
                .any(|it| Id::new(&it.parent, &parent.key) == *parent && !is_stand_in(&it.parent))
        };
        match self.status.incoming() {
            Some(target) if has_moved || is_new_kind() => self.as_if_running(target),
            _ => self.clone(),
        }
    }

    /// The name in the running plugin's manifest.
    pub fn plugin_name(&self) -> Option<&str> {
        self.status.active.as_ref().map(|active| active.plugin.as_str())
    }

    /// The settings that run, which are not the wanted ones while a revision is held.
    pub fn active_settings(&self) -> &Value {
        self.status.active.as_ref().map_or(&self.spec.settings, |active| &active.spec.settings)
    }

    pub fn controls(&self, kind: &Kind) -> bool {
        let mut controllers = self.status.active.iter().flat_map(|active| &active.controllers);
        controllers.any(|controller| controller.parent.same_objects(kind))
    }

    /// Which kinds it controls shows only when it runs.
    pub fn is_resident(&self) -> bool {
        self.status.active.as_ref().is_some_and(|active| active.resident)
    }

    pub fn covers_namespace(&self, namespace: Option<&str>) -> bool {
        self.spec.namespaces.is_empty() || self.spec.namespaces.iter().any(|covered| Some(&**covered) == namespace)
    }

    pub fn covers(&self, parent: &Object) -> bool {
        self.covers_namespace(parent.key.namespace())
            && self.spec.parent_selector().is_ok_and(|selector| parent.matches(&selector))
    }

    /// The user that the plugin acts as.
    pub fn user(&self) -> String {
        self.spec.user(self.key.namespace().unwrap_or_default(), self.key.name())
    }

    /// Why it does not run, runs with something amiss, or does not run what is wanted.
    pub fn problems(&self) -> Vec<String> {
        if self.spec.suspend {
            return vec!["it is suspended; remove spec.suspend to resume".to_owned()];
        }
        if self.status.conditions.is_empty() {
            return vec!["no operator has taken it up; check that one runs in its namespace and shard".to_owned()];
        }
        let unmet = ["Ready", "UpToDate"].map(|type_| self.status.condition(type_)).into_iter();
        let is_amiss = |condition: &Value| matches!(condition["reason"].as_str(), Some("Degraded" | "Unverified"));
        let unmet = unmet.filter(|it| !it.is_null() && (it["status"] != "True" || is_amiss(it)));
        let mut problems: Vec<_> = unmet.map(explain).collect();
        problems.dedup();
        problems
    }
}
