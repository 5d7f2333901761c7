//! Runs the Kea REST service of a namespace.

mod deployment;
#[cfg(test)]
mod tests;
mod types;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Secret, Service, ServiceAccount},
    rbac::v1::{Role, RoleBinding},
};
use windlass_sdk::prelude::*;

use crate::{
    deployment::{Pods, deployment},
    types::{KeaAPI, KeaAPIStatus, Phase, Settings},
};

const GROUP: &str = "kea.unkin.net";
const RULES: [(&[&str], &[&str]); 2] = [
    (&["keasubnets", "keaclientclasses"], &["get", "list", "watch", "create", "update", "patch", "delete"]),
    (&["keasubnets/status", "keaclientclasses/status"], &["get"]),
];

#[derive(Default)]
struct Kea;
plugin!(Kea);

impl Controller for Kea {
    type Parent = KeaAPI;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<KeaAPI>().child_labels(KeaAPI::child_labels).take_fields_from("manager");
        it.failure_reason("ReconcileError");
        it.reads::<Secret>();
        it.reads::<Deployment>();
        it.writes::<ServiceAccount>();
        it.writes::<Role>();
        it.writes::<RoleBinding>();
        it.writes::<Secret>();
        it.writes::<Deployment>();
        it.writes::<Service>();
        for (resources, verbs) in RULES {
            it.extra_rule(GROUP, resources, verbs);
        }
    }

    fn desire(&mut self, kea: &KeaAPI, cx: &Context<Settings>) -> Result<Plan> {
        let name = kea.name_any();
        let pods = Pods::of(kea, cx)?;
        let rules =
            RULES.map(|(resources, verbs)| json!({"apiGroups": [GROUP], "resources": resources, "verbs": verbs}));
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": kea.namespace()}],
        });
        let token = json!({"type": "Opaque", "stringData": {"token": cx.random_hex(32)}});
        let service = json!({
            "metadata": {"annotations": kea.spec.service.as_ref().map(|service| &service.annotations)},
            "spec": {
                "type": kea.service_type(),
                "selector": pods.service_selector(),
                "ports": [{"name": "http", "port": kea.port(), "targetPort": kea.port()}],
            },
        });

        let mut plan = Plan::new();
        plan.apply("account", object::<ServiceAccount>(&name, json!({})));
        plan.apply("role", object::<Role>(&name, json!({"rules": rules})));
        plan.apply("binding", object::<RoleBinding>(&name, binding));
        plan.create("token", object::<Secret>(&kea.token_secret(), token)).lifetime(Lifetime::Forever);
        plan.apply("deployment", object::<Deployment>(&name, deployment(kea, &pods)));
        plan.apply("service", object::<Service>(&name, service));
        plan.in_order();
        if let Err(error) = check_token(kea, cx) {
            plan.fail(error);
        }
        Ok(plan)
    }

    fn status(&mut self, kea: &KeaAPI, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let ready = outcomes.field::<i32>("deployment", "/status/readyReplicas");
        let outcomes = outcomes.with_problems(ready.as_ref().err());
        let ready_replicas = match ready {
            Ok(ready) => Some(ready.unwrap_or(0)),
            Err(_) => kea.status.as_ref().and_then(|status| status.ready_replicas),
        };
        let serving = ready_replicas > Some(0);
        let (reason, message) = if serving {
            ("Ready", "the API is serving")
        } else if kea.replicas() == 0 {
            ("ScaledToZero", "spec.replicas is 0")
        } else {
            ("Progressing", "waiting for pods to become ready")
        };
        let phase = match outcomes.problem() {
            Some(_) => Phase::Error,
            None if serving => Phase::Ready,
            None => Phase::Progressing,
        };
        let next = match phase {
            Phase::Error if outcomes.refusal().is_none() => Next::Retry,
            Phase::Progressing if kea.replicas() > 0 => Next::After(cx.settings.requeue_short),
            _ => Next::After(cx.settings.requeue_long),
        };
        let endpoint = format!("http://{}.{}.svc:{}", kea.name_any(), kea.namespace().unwrap_or_default(), kea.port());
        let body = KeaAPIStatus { phase: Some(phase), ready_replicas, endpoint: Some(endpoint) };
        Ok(Report::new().body(body).condition_from("Ready", &outcomes, serving, reason, message).next(next))
    }
}

/// A Secret that does not exist yet is fine, since the plan creates it.
fn check_token(kea: &KeaAPI, cx: &Context<Settings>) -> Result {
    let name = kea.token_secret();
    let Some(secret) = cx.get::<Secret>(&name)? else { return Ok(()) };
    if secret.data.unwrap_or_default().get("token").is_none_or(|token| token.0.is_empty()) {
        return Err(Error::refuse("TokenSecretInvalid", format!("Secret {name} has no key token")));
    }
    Ok(())
}
