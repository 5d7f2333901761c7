//! From an HTTP request to the revision that answers it, within the limits on size, time and workers.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
};
use serde_json::Value;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};
use tracing::Instrument;
use windlass_core::{
    plugin::{
        limits::{ADMISSION_BYTES, ADMISSION_TIMEOUT, CONVERSION_BYTES, CONVERSION_TIMEOUT, Limits, MIB},
        manifest::HookType,
    },
    text::cut,
    webhook::{conversion::check_known, mutation::carry_over, request::Request as Write},
};
use windlass_engine::{
    WebhookMetrics,
    hooks::{Decision, HookError, Hooks, Relay},
};

use crate::{
    endpoint::{Admitter, Endpoint, Served},
    reviews::{Admission, Conversion},
    webhooks::Webhooks,
};

/// Added to a hook's own time limit, so that its message is the one that is given. The API server waits longer still.
const MARGIN: Duration = Duration::from_secs(1);

/// The API server shows the text to its client, and the webhook's failure policy decides.
struct Failure(StatusCode, String);

impl Failure {
    fn malformed(why: String) -> Self {
        Self(StatusCode::BAD_REQUEST, why)
    }
}

pub(crate) async fn answer(webhooks: &Webhooks, request: Request<Incoming>) -> Response<String> {
    let (status, content_type, body) = match route(webhooks, request).await {
        Ok(review) => (StatusCode::OK, "application/json", review.to_string()),
        Err(Failure(status, text)) => (status, "text/plain; charset=utf-8", text),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

async fn route(webhooks: &Webhooks, request: Request<Incoming>) -> Result<Value, Failure> {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let not_found = || Failure(StatusCode::NOT_FOUND, format!("this host serves no hook at {}", cut(path, 300)));
    let (name, hook) = match path.split('/').collect::<Vec<_>>()[..] {
        ["", name, "convert"] => (name, None),
        ["", name, "mutate", hook] => (name, Some((HookType::Mutate, hook))),
        ["", name, "validate", hook] => (name, Some((HookType::Validate, hook))),
        _ => return Err(not_found()),
    };
    let endpoint = webhooks.find(name).ok_or_else(not_found)?;
    if head.method != Method::POST {
        return Err(Failure(StatusCode::METHOD_NOT_ALLOWED, "use POST".into()));
    }
    let known = hook.is_none_or(|(type_, hook)| {
        endpoint.served.borrow().converters.iter().any(|hooks| has_hook(hooks, type_, hook))
    });
    // Anyone can make up a path, and each label costs memory for good.
    let label = if known { path.to_owned() } else { format!("/{name}/unknown") };
    let metrics = webhooks.host.webhook_metrics();
    let call = Call::begin(&endpoint, metrics, label);
    let limit = if hook.is_some() { ADMISSION_TIMEOUT } else { CONVERSION_TIMEOUT };
    let served = async {
        match hook {
            Some((type_, hook)) => call.admit(type_, hook, body).await,
            None => call.convert(body).await,
        }
    };
    let answer = timeout(limit + MARGIN, served.instrument(tracing::info_span!("hook", webhook = call.label))).await;
    let answer = answer.unwrap_or_else(|_| {
        let why = "its plugin does not run yet, or more requests wait than its limit `workers` lets it answer";
        let message = format!("the hook {path} did not answer within its time limit of {limit:?}: {why}");
        Err(Failure(StatusCode::SERVICE_UNAVAILABLE, message))
    });
    let code = answer.as_ref().map_or_else(|failure| failure.0, |_| StatusCode::OK);
    metrics.requests.get_or_create(&vec![("code", code.as_str().into()), ("webhook", call.label.clone())]).inc();
    answer
}

/// One request. It is counted until it is dropped, which happens early if the client hangs up.
struct Call<'a> {
    endpoint: &'a Endpoint,
    metrics: &'a WebhookMetrics,
    label: String,
    started: Instant,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let labels = vec![("webhook", self.label.clone())];
        self.metrics.in_flight.get_or_create(&labels).dec();
        self.metrics.latency.get_or_create(&labels).observe(self.started.elapsed().as_secs_f64());
    }
}

impl<'a> Call<'a> {
    fn begin(endpoint: &'a Endpoint, metrics: &'a WebhookMetrics, label: String) -> Self {
        metrics.in_flight.get_or_create(&vec![("webhook", label.clone())]).inc();
        Self { endpoint, metrics, label, started: Instant::now() }
    }

    /// Each hook has its own workers, so a slow one holds up no other. The body is read only once it has one.
    async fn read(&self, body: Incoming, limit: usize) -> Result<(Bytes, Option<OwnedSemaphorePermit>), Failure> {
        let too_large = || Failure(StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have {} MiB", limit / MIB));
        let workers = self.endpoint.served.borrow().converters.first().map(|hooks| hooks.policy.limits.workers);
        let workers = self.endpoint.workers(&self.label, workers.unwrap_or(Limits::default().workers));
        let worker = workers.acquire_owned().await.ok();
        let mut body = pin!(body);
        match Limited::new(body.as_mut(), limit).collect().await {
            Ok(collected) => Ok((collected.to_bytes(), worker)),
            Err(error) if error.is::<LengthLimitError>() => {
                drop(worker);
                // A client that is still sending would see a broken connection, and not the answer.
                while let Some(Ok(_)) = body.frame().await {}
                Err(too_large())
            }
            Err(error) => Err(Failure::malformed(format!("the body cannot be read: {error}"))),
        }
    }

    async fn served_once(&self, is_settled: impl Fn(&Served) -> bool) -> Served {
        let mut served = self.endpoint.served.subscribe();
        served.wait_for(is_settled).await.map(|served| served.clone()).unwrap_or_default()
    }

    fn note(&self, error: HookError) -> String {
        if error.was_stopped {
            self.metrics.traps.inc();
        }
        tracing::warn!(error = error.message, "a hook failed");
        error.message
    }

    async fn admit(&self, type_: HookType, name: &str, body: Incoming) -> Result<Value, Failure> {
        let (body, _worker) = self.read(body, ADMISSION_BYTES).await?;
        // A resident plugin's webhooks may be for requests that no declarative hook can have, such as CONNECT.
        let review = Admission::parse(&body);
        let is_dry_run = review.as_ref().is_ok_and(|review| review.request.dry_run);
        let is_settled = |served: &Served| match &served.admitter {
            Admitter::Missing => !served.is_loading,
            Admitter::Running(hooks) => has_hook(hooks, type_, name) || !served.is_loading,
            Admitter::Pending { is_bypassed, .. } => is_dry_run || *is_bypassed,
        };
        let served = self.served_once(is_settled).await;
        let hooks = match &served.admitter {
            Admitter::Missing => {
                return Err(Failure(StatusCode::SERVICE_UNAVAILABLE, served.error.unwrap_or_default()));
            }
            Admitter::Pending { .. } if !is_dry_run => None,
            Admitter::Running(hooks) | Admitter::Pending { hooks, .. } => Some(hooks),
        };
        let failed = |error| Failure(StatusCode::INTERNAL_SERVER_ERROR, self.note(error));
        if let Some((relay, path)) = hooks.and_then(|hooks| relayed(hooks, type_, name)) {
            return relay.post(path, &body).await.map_err(failed);
        }
        let review = review.map_err(Failure::malformed)?;
        let decision = match hooks {
            Some(hooks) => decide(&served, hooks, type_, name, &review.request).await.map_err(failed)?,
            None => None,
        };
        Ok(review.answer(decision.unwrap_or_else(|| {
            let name = cut(name, 100);
            let warning =
                format!("the {type_} hook {name} of {} was skipped: no running revision has it", self.endpoint.name);
            Decision { warnings: vec![warning], ..Decision::default() }
        })))
    }

    async fn convert(&self, body: Incoming) -> Result<Value, Failure> {
        let (body, _worker) = self.read(body, CONVERSION_BYTES).await?;
        let (review, objects) = Conversion::parse(&body).map_err(Failure::malformed)?;
        drop(body);
        let version = &review.api_version;
        let served =
            self.served_once(|served| !served.is_loading || converter(served, &objects, version).is_ok()).await;
        let converted = match converter(&served, &objects, version) {
            Ok(hooks) => hooks.convert(objects, version).await.map_err(|error| self.note(error)),
            Err(unknown) => Err(served.error.clone().unwrap_or_else(|| {
                let (name, version, unknown) = (&self.endpoint.name, cut(version, 300), cut(&unknown, 300));
                format!("no revision of {name} can convert to {version} and knows {unknown}; run the one that its CRD belongs to")
            })),
        };
        Ok(review.answer(converted))
    }
}

/// Who answers a resident plugin's webhook, and at which path.
fn relayed<'a>(hooks: &'a Hooks, type_: HookType, name: &str) -> Option<(&'a dyn Relay, &'a str)> {
    Some((hooks.relay.as_deref()?, &hooks.manifest().resident.as_ref()?.webhook(type_, name)?.path))
}

fn has_hook(hooks: &Hooks, type_: HookType, name: &str) -> bool {
    hooks.manifest().hook(type_, name).is_some() || relayed(hooks, type_, name).is_some()
}

/// The error is what the last of them does not know.
fn converter<'a>(served: &'a Served, objects: &[Value], api_version: &str) -> Result<&'a Arc<Hooks>, String> {
    let mut unknown = "this kind".to_owned();
    for hooks in &served.converters {
        match objects.iter().try_for_each(|object| check_known(hooks.manifest(), object, api_version)) {
            Ok(()) => return Ok(hooks),
            Err(what) => unknown = what,
        }
    }
    Err(unknown)
}

/// None if the running revision has no such hook, as when a newer one's configuration has been applied.
async fn decide(
    served: &Served,
    hooks: &Hooks,
    type_: HookType,
    name: &str,
    request: &Write,
) -> Result<Option<Decision>, HookError> {
    let object = &request.object;
    let Some(hook) = hooks.manifest().hook(type_, name).filter(|hook| object["kind"] == hook.resource.kind) else {
        return Ok(None);
    };
    let version = &hook.resource.api_version;
    if object["apiVersion"] == *version {
        return hooks.ask(hook, request).await.map(Some);
    }
    // The newer configuration names another version of the kind, and the running hook must still guard it.
    let both =
        [object, &request.old_object].into_iter().filter(|object| !object.is_null()).cloned().collect::<Vec<_>>();
    let Ok(converter) = converter(served, &both, version) else { return Ok(None) };
    let mut converted = converter.convert(both, version).await?.into_iter();
    let (new, old_object) = (converted.next().unwrap_or_default(), converted.next().unwrap_or_default());
    let mut decision = hooks.ask(hook, &Write { object: new.clone(), old_object, ..request.clone() }).await?;
    if let Some(mutated) = decision.mutated.take() {
        let back = converter.convert(vec![new, mutated], object["apiVersion"].as_str().unwrap_or_default()).await?;
        carry_over(decision.mutated.insert(object.clone()), &back[0], &back[1]);
    }
    Ok(Some(decision))
}
