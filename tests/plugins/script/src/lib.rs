//! Plans whatever its parent's spec lists.

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, StatefulSet},
        autoscaling,
        batch::v1::Job,
        core::v1::{
            ConfigMap, Namespace, PersistentVolume, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount,
        },
        rbac::v1::{ClusterRole, ClusterRoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use test_plugin_parts::{ChildStatus, Fail, StatedChild, child_statuses, ready};
use windlass_sdk::prelude::*;

/// A plan stated as data.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "test.windlass.dev", version = "v1", kind = "Script", namespaced, status = "ScriptStatus")]
#[serde(rename_all = "camelCase")]
pub struct ScriptSpec {
    children: Option<Vec<StatedChild>>,
    prune_nothing: Option<bool>,
    /// Makes `desire` go wrong in this way.
    fail: Option<Fail>,
    /// Logs a token of this ServiceAccount for the audience `test`, and puts it in the status.
    show_token_of: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScriptStatus {
    children: Option<Vec<ChildStatus>>,
    note: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Makes every plan empty.
    empty: bool,
    /// Plans only the stated children at these positions.
    only: Option<Vec<usize>>,
}

#[derive(Default)]
struct Scripts;
plugin!(Scripts);

impl Controller for Scripts {
    type Parent = Script;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Script>();
        for kind in [
            Kind::of::<ConfigMap>(),
            Kind::of::<Secret>(),
            Kind::of::<Service>(),
            Kind::of::<ServiceAccount>(),
            Kind::of::<PersistentVolumeClaim>(),
            Kind::of::<PersistentVolume>(),
            Kind::of::<Pod>(),
            Kind::of::<Namespace>(),
            Kind::of::<Deployment>(),
            Kind::of::<StatefulSet>(),
            Kind::of::<Job>(),
            Kind::of::<autoscaling::v1::HorizontalPodAutoscaler>(),
            Kind::of::<autoscaling::v2::HorizontalPodAutoscaler>(),
            Kind::of::<ClusterRole>(),
            Kind::of::<ClusterRoleBinding>(),
            Kind::of::<CustomResourceDefinition>(),
        ] {
            it.writes_kind(kind.clone()).anywhere();
            it.patches_kind(kind).anywhere();
        }
    }

    fn desire(&mut self, script: &Script, cx: &Context<Settings>) -> Result<Plan> {
        if let Some(fail) = script.spec.fail {
            return Err(fail.happen());
        }
        let mut plan = Plan::new();
        if cx.settings.empty {
            return Ok(plan);
        }
        for (position, child) in script.spec.children.iter().flatten().enumerate() {
            if cx.settings.only.as_ref().is_none_or(|only| only.contains(&position)) {
                child.add_to(&mut plan);
            }
        }
        if script.spec.prune_nothing == Some(true) {
            plan.prune_nothing();
        }
        Ok(plan)
    }

    fn status(&mut self, script: &Script, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let stored = script.status.as_ref().and_then(|status| status.children.as_ref());
        let children = Some(child_statuses(&script.metadata, stored, cx, outcomes));
        let token = script.spec.show_token_of.as_ref().map(|account| cx.token(account, "test")).transpose()?;
        let note = token.map(|token| format!("the token is {token}")).inspect(|note| cx.log(Level::Info, note, &[]));
        Ok(ready(outcomes).body(ScriptStatus { children, note }))
    }
}
