//! Routes requests for a URL prefix to weighted ModelDeployments, through Istio.

#[cfg(test)]
mod tests;
mod types;

use kube::core::{OwnerRefExt, PartialObjectMeta};
use windlass_sdk::prelude::*;

use crate::types::*;

#[derive(Default)]
struct Routes {
    /// The targets and the mirror that are missing or not ready, in the spec's order.
    not_ready: Vec<String>,
}
plugin!(Routes);

impl Controller for Routes {
    type Parent = ModelRoute;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<ModelRoute>().take_fields_from("manager").failure_reason("ApplyFailed");
        it.reads::<ModelDeployment>();
        it.writes_kind(VIRTUAL_SERVICE);
    }

    fn desire(&mut self, route: &ModelRoute, cx: &Context<Settings>) -> Result<Plan> {
        let spec = &route.spec;
        check(spec).map_err(|problem| Error::refuse("InvalidSpec", problem))?;
        let mut targets = Vec::new();
        for target in &spec.model_deployments {
            targets.push((self.look_up(&target.md_name, cx)?, target.weight.unwrap_or(100)));
        }
        let mirror = spec.mirror.as_ref().filter(|name| !name.is_empty());
        let mirror = mirror.map(|name| self.look_up(name, cx)).transpose()?.filter(|mirror| serves(mirror, "Ready"));

        let namespace = Some(cx.settings.knative_namespace.clone()).filter(|given| !given.is_empty());
        let namespace = namespace.or(route.namespace());
        let destinations = |state| -> Vec<Value> {
            let chosen = targets.iter().filter(|(target, weight)| *weight > 0 && serves(target, state));
            chosen.map(|(target, weight)| destination(target, *weight, namespace.as_deref())).collect()
        };
        let mut plan = Plan::new();
        // One that is scaling or rolling out still serves, and with none of those the last route stays.
        let Some(destinations) = ["Ready", "Processing"].map(destinations).into_iter().find(|any| !any.is_empty())
        else {
            plan.keep("route", VIRTUAL_SERVICE.named(&route.name_any()));
            return Ok(plan);
        };
        let rule = |uri: Value, rewrite: &str| {
            json!({
                "match": [{"uri": uri}],
                "rewrite": {"uri": rewrite},
                "retries": {"attempts": 30, "perTryTimeout": "1s", "retryOn": "5xx,connect-failure,refused-stream"},
                "route": destinations,
                "mirror": mirror.as_ref().map(|mirror| json!({"host": mirror.service_url})),
            })
        };
        let info = rule(json!({"exact": spec.url_prefix}), "/api/model/info");
        let api = rule(json!({"prefix": format!("{}/api", spec.url_prefix.trim_end_matches('/'))}), "/api");
        let service = json!({"spec": {"hosts": ["*"], "gateways": ["edge"], "http": [info, api]}});
        plan.apply("route", VIRTUAL_SERVICE.object(&route.name_any(), service));
        Ok(plan)
    }

    fn status(&mut self, route: &ModelRoute, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let taken =
            is_taken(route, outcomes)?.then(|| format!("VirtualService {} is not this route's", route.name_any()));
        let outcomes = outcomes.with_problems(taken);
        let (reason, message) = if self.not_ready.is_empty() {
            ("Ready", "every ModelDeployment is ready".into())
        } else {
            ("DeploymentsNotReady", format!("ModelDeployments that are not ready: {}", self.not_ready.join(", ")))
        };
        let ready = self.not_ready.is_empty() && outcomes.problem().is_none();
        let body = ModelRouteStatus {
            edge_url: format!("{}{}", cx.settings.edge_host, route.spec.url_prefix),
            state: if ready { RouteState::Ready } else { RouteState::Processing },
        };
        Ok(Report::new().body(body).condition_from("Ready", &outcomes, ready, reason, message))
    }
}

impl Routes {
    fn look_up(&mut self, name: &String, cx: &Context<Settings>) -> Result<ModelDeploymentStatus> {
        let status = cx.get::<ModelDeployment>(name)?.and_then(|found| found.spec.observed).unwrap_or_default();
        if !serves(&status, "Ready") && !self.not_ready.contains(name) {
            self.not_ready.push(name.clone());
        }
        Ok(status)
    }
}

/// Whether the VirtualService that was left as it is belongs to someone else.
fn is_taken(route: &ModelRoute, outcomes: &Outcomes) -> Result<bool> {
    if outcomes.child("route").is_none_or(|service| service.state != State::Kept) {
        return Ok(false);
    }
    let service = outcomes.object::<PartialObjectMeta>("route")?;
    Ok(service.is_none_or(|service| !service.has_owner_reference(&route.uid().unwrap_or_default())))
}

fn serves(deployment: &ModelDeploymentStatus, state: &str) -> bool {
    deployment.state == state && !deployment.service_url.is_empty() && !deployment.last_revision_name.is_empty()
}

fn destination(target: &ModelDeploymentStatus, weight: i32, namespace: Option<&str>) -> Value {
    json!({
        "destination": {"host": target.service_url, "port": {"number": 80}},
        "weight": weight,
        "headers": {"request": {"add": {
            "knative-serving-revision": target.last_revision_name,
            "knative-serving-namespace": namespace,
        }}},
    })
}

fn check(spec: &ModelRouteSpec) -> Result<(), String> {
    let targets = &spec.model_deployments;
    if !spec.url_prefix.starts_with('/') {
        return Err("spec.urlPrefix must start with /".into());
    }
    for (index, target) in targets.iter().enumerate() {
        let problem = match target.weight {
            None if targets.len() > 1 => "is required when there are several targets",
            Some(..0) => "must not be negative",
            _ => continue,
        };
        return Err(format!("spec.modelDeployments[{index}].weight {problem}"));
    }
    if targets.iter().all(|target| target.weight == Some(0)) {
        return Err("spec.modelDeployments must have a target with a weight above 0".into());
    }
    Ok(())
}
