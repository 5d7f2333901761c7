//! Puts a hosted OpenAI-style API behind an external and an internal gateway.

mod gateway;
mod key_store;
#[cfg(test)]
mod tests;
mod types;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use windlass_sdk::prelude::*;

use crate::{gateway::endpoints, types::*};

#[derive(Default)]
struct Passthrough {
    /// What is wrong with the spec.
    invalid: Option<String>,
    /// Why the key store cannot be used.
    no_key_store: Option<Error>,
}
plugin!(Passthrough);

impl Controller for Passthrough {
    type Parent = PassthroughModel;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<PassthroughModel>().finalizer("llm.nebari.dev/cleanup");
        it.reads::<Secret>();
        it.reads::<ConfigMap>();
        for kind in
            [Kind::of::<Secret>(), Kind::of::<ConfigMap>(), BACKEND, TLS, AI_BACKEND, UPSTREAM_AUTH, POLICY, ROUTE]
        {
            it.writes_kind(kind);
        }
    }

    fn desire(&mut self, model: &PassthroughModel, cx: &Context<Settings>) -> Result<Plan> {
        let name = model.name_any();
        let mut plan = Plan::new();
        self.invalid = check(&name, &model.spec).err();
        self.no_key_store = key_store::plan(&name, self.invalid.is_none(), cx, &mut plan).err();
        if self.invalid.is_some() {
            plan.prune_nothing();
            return Ok(plan);
        }
        let [keys, metadata] = key_store::KEYS;
        if self.no_key_store.is_some() {
            plan.prune_nothing();
        } else {
            for object in gateway::backend(&name, &model.spec.provider) {
                let key = format!("backend/{}", object["kind"].as_str().unwrap_or_default());
                plan.apply(key, object).after(keys).after(metadata).adopt().take_fields_from("manager");
            }
        }
        for endpoint in endpoints(model, &cx.settings) {
            let [policy, route] = ["policy", "route"].map(|part| format!("{}/{part}", endpoint.name));
            if !endpoint.on {
                plan.delete(&policy, endpoint.policy);
                plan.delete(route, endpoint.route).after(policy);
            } else if self.no_key_store.is_some() {
                plan.keep(&policy, endpoint.policy);
                plan.keep(route, endpoint.route).requires(policy);
            } else {
                plan.apply(&policy, endpoint.policy).after(keys).after(metadata).adopt().take_fields_from("manager");
                plan.apply(route, endpoint.route).requires(policy).adopt().take_fields_from("manager");
            }
        }
        plan.label_all(&json!({
            "app.kubernetes.io/managed-by": "nebari-llm-operator",
            "app.kubernetes.io/name": "passthroughmodel",
            "app.kubernetes.io/instance": name,
            "llm.nebari.dev/model": name,
        }));
        Ok(plan)
    }

    fn status(&mut self, model: &PassthroughModel, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let problem_in = |set: &str| outcomes.problem_among(|key| key.starts_with(set));
        let key_store = self.no_key_store.as_ref().map(Error::to_string).or_else(|| problem_in("keys"));
        let failure = if self.invalid.is_some() { "BuildFailed" } else { "ApplyFailed" };
        let [external, internal] = endpoints(model, &cx.settings);
        let (mut report, mut phase) = (Report::new(), Phase::Ready);
        for (type_, set, on, objects) in [
            ("BackendConfigured", "backend", true, "the key store and the backend"),
            ("ExternalEndpointReady", "external", external.on, "the external route and its API-key policy"),
            ("InternalEndpointReady", "internal", internal.on, "the internal route and its JWT policy"),
        ] {
            report = match self.invalid.clone().or(key_store.clone().filter(|_| on)).or_else(|| problem_in(set)) {
                Some(problem) => {
                    phase = Phase::Error;
                    report.condition(type_, false, failure, problem)
                }
                None if on => report.condition(type_, true, "Applied", format!("{objects} are applied")),
                None => report.condition(type_, false, "EndpointDisabled", format!("spec.endpoints.{set} disables it")),
            };
        }
        let next = match phase {
            Phase::Error if key_store.is_some() => Next::Retry,
            Phase::Error if self.invalid.is_none() => Next::After(Duration::seconds(60)),
            _ => Next::WhenChanged,
        };
        let [external, internal] = [external, internal].map(|each| each.on.then(|| format!("https://{}", each.host)));
        let body = PassthroughModelStatus { phase: Some(phase), endpoints: Some(Urls { external, internal }) };
        Ok(report.body(body).next(next))
    }
}

fn check(name: &str, spec: &PassthroughModelSpec) -> Result<(), String> {
    let PassthroughModelSpec { provider, access, models, .. } = spec;
    Err(if !access.public && access.groups.is_empty() {
        "spec.access must be public or name a group".into()
    } else if provider.hostname.contains(|c: char| c == '/' || c == ':' || c.is_whitespace()) {
        format!("spec.provider.hostname {:?} must have no slash, colon or white space", provider.hostname)
    } else if provider.credential_secret_name.trim().is_empty() {
        "spec.provider.credentialSecretName must not be blank".into()
    } else if !models.catch_all && models.declared.is_empty() {
        "spec.models must set catchAll or declare a model".into()
    } else if let Some(index) = models.declared.iter().position(|id| id.trim().is_empty()) {
        format!("spec.models.declared[{index}] must not be blank")
    } else if name.len() > 63 {
        "metadata.name is used as a label value, so it may have at most 63 characters".into()
    } else {
        return Ok(());
    })
}
