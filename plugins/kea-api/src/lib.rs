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
        it.crd::<KeaAPI>().reads::<Secret>();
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
        plan.label_all(&kea.child_labels()).in_order().take_all_fields_from("manager");
        Ok(plan)
    }

    fn status(&mut self, kea: &KeaAPI, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let (secret, namespace) = (kea.token_secret(), kea.namespace().unwrap_or_default());
        let has_token = cx.get::<Secret>(&secret).map(|secret| {
            secret.and_then(|secret| secret.data?.remove("token")).is_some_and(|token| !token.0.is_empty())
        });
        let ready = outcomes.object::<Value>("deployment").map(|deployment| {
            deployment.and_then(|deployment| deployment["status"]["readyReplicas"].as_i64()).unwrap_or(0) as i32
        });
        let (short, long) = (Next::After(cx.settings.requeue_short), Next::After(cx.settings.requeue_long));
        let failed = |message: String| (Phase::Error, "ReconcileError", message, Next::Retry);
        let (phase, reason, message, next) = match (outcomes.problem(), &has_token, &ready) {
            (Some(problem), _, _) => failed(problem),
            (_, Err(error), _) | (_, _, Err(error)) => failed(error.to_string()),
            (_, Ok(false), _) => {
                (Phase::Error, "TokenSecretInvalid", format!("Secret {secret} has no key token"), long)
            }
            (_, _, Ok(1..)) => (Phase::Ready, "Ready", "the API is serving".into(), long),
            _ if kea.replicas() == 0 => (Phase::Progressing, "ScaledToZero", "spec.replicas is 0".into(), long),
            _ => (Phase::Progressing, "Progressing", "waiting for pods to become ready".into(), short),
        };
        let body = KeaAPIStatus {
            phase: Some(phase),
            ready_replicas: ready.ok().or_else(|| kea.status.as_ref()?.ready_replicas),
            endpoint: Some(format!("http://{}.{namespace}.svc:{}", kea.name_any(), kea.port())),
        };
        Ok(Report::new().body(body).condition("Ready", phase == Phase::Ready, reason, message).next(next))
    }
}
