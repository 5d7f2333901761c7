//! Puts a hosted OpenAI-style API behind an external and an internal gateway.

mod checks;
mod gateway;
mod key_store;
#[cfg(test)]
mod tests;
mod types;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use windlass_sdk::prelude::*;

use crate::{
    gateway::{Endpoint, endpoints},
    types::*,
};

#[derive(Default)]
struct Passthrough;
plugin!(Passthrough);

impl Controller for Passthrough {
    type Parent = PassthroughModel;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<PassthroughModel>().child_labels(labels).failure_reason("ApplyFailed");
        it.finalizer("llm.nebari.dev/cleanup").finalize(key_store::finalize);
        for kind in [Kind::of::<Secret>(), Kind::of::<ConfigMap>()] {
            it.reads_kind(kind.clone());
            it.writes_kind(kind);
        }
        for kind in [BACKEND, TLS, AI_BACKEND, UPSTREAM_AUTH, POLICY, ROUTE] {
            it.writes_kind(kind).adopt().take_fields_from("manager");
        }
        let hook = it.validate(checks::validate);
        hook.reads::<Namespace>();
        hook.reads_kind(LLM_MODEL);
    }

    fn desire(&mut self, model: &PassthroughModel, cx: &Context<Settings>) -> Result<Plan> {
        let mut plan = Plan::new();
        // The model may have been stored before the hook was there.
        let problem = checks::problems(model).into_iter().next();
        plan.group("keys", |plan| key_store::plan(model, problem.is_none(), cx, plan));
        if let Some((field, message)) = problem {
            plan.fail(Error::refuse("BuildFailed", format!("{field} {message}")));
            return Ok(plan);
        }
        plan.group("backend", |plan| {
            for (kind, object) in gateway::backend(model) {
                plan.apply(kind.name(), object).after("keys");
            }
            Ok(())
        });
        for endpoint in endpoints(model, &cx.settings) {
            // A route without its policy would open the provider to anyone.
            plan.group(endpoint.name, |plan| {
                if endpoint.on {
                    plan.apply("policy", endpoint.policy).after("keys");
                    plan.apply("route", endpoint.route).requires("policy");
                } else {
                    plan.delete("policy", endpoint.policy);
                    plan.delete("route", endpoint.route).after("policy");
                }
                Ok(())
            });
        }
        Ok(plan)
    }

    fn status(&mut self, model: &PassthroughModel, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let [external, internal] = endpoints(model, &cx.settings);
        let backend = outcomes.groups(&["keys", "backend"]);
        let report = Report::new().condition_from(
            "BackendConfigured",
            &backend,
            true,
            "Applied",
            "the key store and the backend are applied",
        );
        let report = with_endpoint(report, "ExternalEndpointReady", &external, "API-key", outcomes);
        let report = with_endpoint(report, "InternalEndpointReady", &internal, "JWT", outcomes);
        let failed = outcomes.problem().is_some();
        let body = PassthroughModelStatus {
            phase: Some(if failed { Phase::Error } else { Phase::Ready }),
            endpoints: Some(Urls { external: external.url(), internal: internal.url() }),
        };
        Ok(report.body(body).next(next_pass(outcomes)))
    }
}

fn with_endpoint(report: Report, type_: &str, endpoint: &Endpoint, policy: &str, outcomes: &Outcomes) -> Report {
    let name = endpoint.name;
    if endpoint.on {
        let message = format!("the {name} route and its {policy} policy are applied");
        report.condition_from(type_, &outcomes.groups(&["keys", name]), true, "Applied", message)
    } else {
        let message = format!("spec.endpoints.{name} disables it");
        report.condition_from(type_, &outcomes.group(name), false, "EndpointDisabled", message)
    }
}

fn next_pass(outcomes: &Outcomes) -> Next {
    if outcomes.problem().is_none() || outcomes.refusal().is_some() {
        // All is well, or the spec was refused and only an edit can help.
        Next::WhenChanged
    } else if outcomes.group("keys").problem().is_some() {
        // Everything else waits for the key store, so it is retried with backoff.
        Next::Retry
    } else {
        // A gateway object failed, as when its CRD is missing, which takes a while to be put right.
        Next::After(Duration::seconds(60))
    }
}

fn labels(model: &PassthroughModel) -> Value {
    json!({
        "app.kubernetes.io/managed-by": "nebari-llm-operator",
        "app.kubernetes.io/name": "passthroughmodel",
        "app.kubernetes.io/instance": model.name_any(),
        "llm.nebari.dev/model": model.name_any(),
    })
}
