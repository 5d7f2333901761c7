//! One connection pool to the API server, and the identities that use it. Every request has a deadline.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tower::ServiceExt;
use windlass_core::{
    abi::error::{Cause, Error},
    object::write::ApiError,
    text::cut,
};

use crate::{
    metrics::{Metrics, RequestLabels},
    pacer::Pacer,
    transport::{self, AnswerBody, Transport},
};

/// Until when writes may be sent; none means not at all.
pub type WriteDeadline = Arc<dyn Fn() -> Option<Instant> + Send + Sync>;

/// Each takes a connection. The bound is per revision, so that one plugin cannot take all of the turns.
const REQUESTS_IN_FLIGHT: usize = 32;
const ATTEMPTS_WHEN_THROTTLED: u32 = 4;
const MESSAGE_BYTES: usize = 8 * 1024;
const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("windlass/", env!("CARGO_PKG_VERSION")));
const IMPERSONATE_USER: HeaderName = HeaderName::from_static("impersonate-user");

#[derive(Clone)]
pub struct Options {
    pub timeout: Duration,
    pub requests_per_second: Option<f64>,
    pub write_deadline: Option<WriteDeadline>,
    pub metrics: Metrics,
}

impl Default for Options {
    fn default() -> Self {
        let timeout = Duration::from_secs(30);
        Self { timeout, requests_per_second: None, write_deadline: None, metrics: Metrics::default() }
    }
}

struct Connection {
    transport: Transport,
    host: String,
    options: Options,
    pacer: Pacer,
}

#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    impersonated: Option<HeaderValue>,
    in_flight: Arc<Semaphore>,
}

pub(crate) struct Call {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
    /// Whether it changes the cluster, which only the leader may.
    pub writes: bool,
}

pub(crate) const JSON: &str = "application/json";

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, accept: JSON, content_type: JSON, body: Bytes::new(), writes: false }
    }

    pub fn with_body(method: Method, path: String, body: &Value) -> Self {
        Self { method, body: body.to_string().into(), ..Self::get(path) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub code: u16,
    pub message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
}

impl Api {
    pub fn new(mut config: kube::Config, options: Options) -> Result<Self, Error> {
        config.connect_timeout = Some(options.timeout.min(Duration::from_secs(10)));
        let host = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
        let transport = transport::open(config).map_err(|error| {
            Error::invalid(format!("cannot make a client for {host}: {}; check the kubeconfig", root_cause(&error)))
        })?;
        let connection = Connection { transport, host, pacer: Pacer::new(options.requests_per_second), options };
        Ok(Self {
            connection: connection.into(),
            impersonated: None,
            in_flight: Semaphore::new(REQUESTS_IN_FLIGHT).into(),
        })
    }

    /// The same connections, acting as another user.
    pub fn impersonating(&self, user: &str) -> Result<Self, Error> {
        let user = HeaderValue::from_str(user).map_err(|_| Error::invalid(format!("{user:?} is not a user's name")))?;
        Ok(Self { impersonated: Some(user), in_flight: Semaphore::new(REQUESTS_IN_FLIGHT).into(), ..self.clone() })
    }

    pub fn impersonated(&self) -> Option<&str> {
        self.impersonated.as_ref().and_then(|user| user.to_str().ok())
    }

    pub fn timeout(&self) -> Duration {
        self.connection.options.timeout
    }

    /// Whether a request sent now, by any identity, would wait for its turn.
    pub fn is_congested(&self) -> bool {
        self.connection.pacer.is_congested()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.connection.options.metrics
    }

    /// Reads any path as JSON.
    pub async fn get_json(&self, path: &str) -> Result<Value, ApiError> {
        serde_json::from_str(&self.call(Call::get(path.into())).await?).map_err(|error| garbled(&error))
    }

    pub(crate) async fn call(&self, call: Call) -> Result<String, ApiError> {
        let _permit = self.in_flight.acquire().await;
        let mut attempt = 1;
        loop {
            let exchange = async { self.read(self.send(&call).await?).await };
            // The Lease may be lost while it waits for its turn.
            let in_time = async { self.within(self.time_left(&call)?, exchange).await };
            let answer = self.connection.pacer.run(pin!(in_time)).await;
            if attempt == ATTEMPTS_WHEN_THROTTLED || !answer.as_ref().is_err_and(|error| error.is(429)) {
                return answer;
            }
            // The API server asks for at least a second, and for longer while it stays overloaded.
            tokio::time::sleep(Duration::from_secs(attempt.into())).await;
            attempt += 1;
        }
    }

    /// Starts a request whose answer is a stream.
    pub(crate) async fn open(&self, call: Call) -> Result<AnswerBody, ApiError> {
        let exchange = async {
            let response = self.send(&call).await?;
            if response.status().is_success() {
                Ok(response.into_body())
            } else {
                self.read(response).await.map(|_| AnswerBody::default())
            }
        };
        self.connection.pacer.run(pin!(self.within(self.timeout(), exchange))).await
    }

    fn time_left(&self, call: &Call) -> Result<Duration, ApiError> {
        let Some(deadline) = self.connection.options.write_deadline.as_ref().filter(|_| call.writes) else {
            return Ok(self.timeout());
        };
        match deadline().and_then(|deadline| deadline.checked_duration_since(Instant::now())) {
            Some(left) => Ok(left.min(self.timeout())),
            None => {
                Err(Error::new(Cause::Unavailable, "this host does not hold the lease, so it does not write").into())
            }
        }
    }

    async fn within<T>(&self, time: Duration, work: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        tokio::time::timeout(time, work).await.unwrap_or_else(|_| Err(self.silent()))
    }

    pub(crate) fn silent(&self) -> ApiError {
        Error::new(Cause::TimedOut, format!("the API server at {} did not answer in time", self.connection.host)).into()
    }

    pub(crate) fn unreachable(&self, error: &dyn std::error::Error) -> ApiError {
        let message = format!("cannot reach the API server at {}: {}", self.connection.host, root_cause(error));
        Error::new(Cause::Unavailable, message).into()
    }

    async fn send(&self, call: &Call) -> Result<Response<AnswerBody>, ApiError> {
        let mut request = http::Request::builder()
            .method(&call.method)
            .uri(&call.path)
            .header(header::ACCEPT, HeaderValue::from_static(call.accept))
            .header(header::CONTENT_TYPE, HeaderValue::from_static(call.content_type))
            .header(header::USER_AGENT, USER_AGENT);
        if let Some(user) = &self.impersonated {
            request = request.header(IMPERSONATE_USER, user);
        }
        let request = request.body(Body::from(call.body.clone())).map_err(|error| Error::invalid(error.to_string()))?;
        let response = self.connection.transport.clone().oneshot(request).await;
        let code = response.as_ref().map_or("<error>".into(), |response| response.status().as_str().to_owned());
        tracing::trace!(method = %call.method, path = call.path, code, "request");
        let labels = RequestLabels { code, host: self.connection.host.clone(), method: call.method.to_string() };
        self.metrics().requests.get_or_create(&labels).inc();
        response.map_err(|error| self.unreachable(&*error))
    }

    async fn read(&self, response: Response<AnswerBody>) -> Result<String, ApiError> {
        let code = response.status();
        let bytes = response.into_body().collect().await.map_err(|error| self.unreachable(&*error))?.to_bytes();
        let text = String::from_utf8(bytes.into()).map_err(|error| garbled(&error))?;
        if code.is_success() {
            return Ok(text);
        }
        let status = serde_json::from_str(&text).unwrap_or_else(|_| Status { message: text, ..Status::default() });
        Err(Status { code: code.as_u16(), ..status }.into())
    }
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        // Long messages echo whole objects. Cutting at a space keeps a cut from leaving half a Secret value unmasked.
        let mut message = cut(status.message.trim(), MESSAGE_BYTES);
        if status.message.trim().len() > MESSAGE_BYTES {
            message.truncate(message.rfind([' ', '"']).unwrap_or(0));
        }
        let mut error =
            ApiError::new(status.code, if message.is_empty() { format!("HTTP {}", status.code) } else { message });
        // A missing object is named in the details; a missing kind is not.
        if status.code == 404 && status.details.name.is_empty() {
            error.cause = Cause::NotInstalled;
            error.message = "the kind is not installed; apply its CRD".into();
        }
        error
    }
}

pub(crate) fn garbled(error: &dyn std::error::Error) -> ApiError {
    Error::new(Cause::Unavailable, format!("the API server's answer cannot be read: {error}")).into()
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
