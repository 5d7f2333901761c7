//! One connection pool to the API server, and the identities that use it. Every request has a deadline.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::sleep,
};
use windlass_core::{
    abi::error::{Cause, Error},
    object::write::ApiError,
};

use crate::{
    metrics::{Metrics, RequestLabels},
    pacer::Pacer,
    rejection::{Rejection, unreadable},
    request::{Call, JSON},
    transport::{AnswerBody, IMPERSONATE_USER, Transport},
    warnings::WarningLog,
};

/// Gives the time until which writes may be sent, or none if they may not be sent at all.
pub type WriteDeadline = Arc<dyn Fn() -> Option<Instant> + Send + Sync>;

/// Each request takes a connection. The bound is per revision, so that one plugin cannot take all of the pacer's permits.
const REQUESTS_IN_FLIGHT: usize = 32;
const ATTEMPTS: u32 = 4;
const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("windlass/", env!("CARGO_PKG_VERSION")));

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
    transport: Arc<Transport>,
    options: Options,
    pacer: Pacer,
    warnings: WarningLog,
}

#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    impersonated: Option<HeaderValue>,
    in_flight: Arc<Semaphore>,
    /// One more permit, which no other pass can take.
    lane: Option<Arc<Semaphore>>,
}

impl Api {
    pub fn new(mut config: kube::Config, options: Options) -> Result<Self, Error> {
        config.connect_timeout = Some(options.timeout.min(Duration::from_secs(10)));
        let transport = Transport::open(config)?;
        let connection = Connection {
            transport,
            pacer: Pacer::new(options.requests_per_second),
            options,
            warnings: WarningLog::default(),
        };
        Ok(Self {
            connection: connection.into(),
            impersonated: None,
            in_flight: Semaphore::new(REQUESTS_IN_FLIGHT).into(),
            lane: None,
        })
    }

    /// The same connections, acting as another user.
    pub fn impersonating(&self, user: &str) -> Result<Self, Error> {
        let user = HeaderValue::from_str(user).map_err(|_| Error::invalid(format!("{user:?} is not a user's name")))?;
        Ok(Self { impersonated: Some(user), in_flight: Semaphore::new(REQUESTS_IN_FLIGHT).into(), ..self.clone() })
    }

    /// The same identity, with room for one request however many of its others hang.
    pub fn in_own_lane(&self) -> Self {
        Self { lane: Some(Semaphore::new(1).into()), ..self.clone() }
    }

    /// Fails each request of the lane that has not begun, and every later one.
    pub fn close_lane(&self) {
        if let Some(lane) = &self.lane {
            lane.close();
        }
    }

    async fn permit(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        let permit = match &self.lane {
            Some(lane) => tokio::select! {
                biased;
                permit = lane.acquire() => permit,
                permit = self.in_flight.acquire() => permit,
            },
            None => self.in_flight.acquire().await,
        };
        permit.map_err(|_| Error::new(Cause::Unavailable, "not sent, since the controller is stopping").into())
    }

    pub fn impersonated(&self) -> Option<&str> {
        self.impersonated.as_ref().and_then(|user| user.to_str().ok())
    }

    pub fn timeout(&self) -> Duration {
        self.connection.options.timeout
    }

    /// Whether a request sent now, by any identity, would wait for a permit.
    pub fn is_congested(&self) -> bool {
        self.connection.pacer.is_congested()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.connection.options.metrics
    }

    /// Reads any path as JSON.
    pub async fn get_json(&self, path: &str) -> Result<Value, ApiError> {
        let text = self.call(Call::get_path(path)?).await?;
        serde_json::from_str(&text).map_err(unreadable)
    }

    pub(crate) async fn call(&self, call: Call) -> Result<String, Rejection> {
        self.retrying(call.writes, || self.call_once(&call)).await
    }

    /// As `call`, with the answer still to be read.
    pub(crate) async fn begin(&self, call: Call) -> Result<AnswerBody, Rejection> {
        let response = self.retrying(call.writes, || self.within(self.timeout(), self.send(&call, self.timeout())));
        Ok(response.await?.into_body())
    }

    /// Sends the request again while the server asks for that with a 429 or `Retry-After`.
    async fn retrying<T, F>(&self, writes: bool, request: impl Fn() -> F) -> Result<T, Rejection>
    where
        F: Future<Output = Result<T, Rejection>>,
    {
        let _permit = self.permit().await?;
        let mut attempt = 1;
        let mut may_have_landed = None;
        loop {
            let rejection = match self.connection.pacer.run(pin!(request())).await {
                Ok(answer) => return Ok(answer),
                Err(rejection) => rejection,
            };
            if let Some(wait) = rejection.retry_after {
                // After the last attempt too, since the caller's own retry would come too soon.
                sleep(wait).await;
            }
            if attempt == ATTEMPTS || rejection.retry_after.is_none() {
                // A refusal of the last attempt does not show that an earlier one had no effect.
                return Err(may_have_landed.unwrap_or(rejection));
            }
            if writes && rejection.error.is_uncertain() {
                may_have_landed = Some(rejection);
            }
            attempt += 1;
        }
    }

    async fn call_once(&self, call: &Call) -> Result<String, Rejection> {
        // The Lease may have been lost while the request waited for the pacer.
        let time = self.time_left(call)?;
        let text = async {
            let bytes = self.collect(self.send(call, time).await?.into_body()).await?;
            Ok(String::from_utf8(bytes.into()).map_err(unreadable)?)
        };
        self.within(time, text).await
    }

    /// Starts a request whose answer is a stream of JSON.
    pub(crate) async fn open(&self, call: Call) -> Result<AnswerBody, Rejection> {
        let exchange = self.within(self.timeout(), self.send(&call, self.timeout()));
        let response = match self.connection.pacer.run(pin!(exchange)).await {
            Ok(response) => response,
            Err(rejection) => {
                // The caller tries again, and must not do so sooner than the server asked.
                sleep(rejection.retry_after.unwrap_or_default()).await;
                return Err(rejection);
            }
        };
        let content_type = response.headers().get(header::CONTENT_TYPE);
        if !content_type.is_some_and(|content_type| content_type.as_bytes().starts_with(JSON.as_bytes())) {
            return Err(unreadable("it is not JSON").into());
        }
        Ok(response.into_body())
    }

    pub(crate) async fn paced<T>(&self, request: impl Future<Output = T>) -> T {
        self.connection.pacer.run(pin!(request)).await
    }

    pub(crate) fn time_left(&self, call: &Call) -> Result<Duration, ApiError> {
        if call.writes { self.time_to_write() } else { Ok(self.timeout()) }
    }

    /// How long a write that starts now may take. It is an error if this host may not write.
    pub fn time_to_write(&self) -> Result<Duration, ApiError> {
        let Some(deadline) = &self.connection.options.write_deadline else { return Ok(self.timeout()) };
        match deadline().and_then(|deadline| deadline.checked_duration_since(Instant::now())) {
            Some(left) => Ok(left.min(self.timeout())),
            None => {
                Err(Error::new(Cause::Unavailable, "this host does not hold the lease, so it does not write").into())
            }
        }
    }

    async fn within<T>(
        &self,
        time: Duration,
        work: impl Future<Output = Result<T, Rejection>>,
    ) -> Result<T, Rejection> {
        tokio::time::timeout(time, work).await.unwrap_or_else(|_| Err(self.silent().into()))
    }

    pub(crate) fn silent(&self) -> ApiError {
        Error::new(
            Cause::TimedOut,
            format!("the API server at {} did not answer in time", self.connection.transport.host()),
        )
        .into()
    }

    pub(crate) fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> ApiError {
        self.connection.transport.unreachable(error).into()
    }

    /// Returns the response if it is a success.
    async fn send(&self, call: &Call, time: Duration) -> Result<Response<AnswerBody>, Rejection> {
        let response = self.exchange(call, time).await?;
        self.connection.warnings.note(response.headers());
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Err(Rejection::parse(head.status, &head.headers, &self.collect(body).await?))
    }

    /// The server gives up on a write after `time`, as the host does, so that the write cannot land later.
    pub(crate) async fn exchange(&self, call: &Call, time: Duration) -> Result<Response<AnswerBody>, ApiError> {
        let mut call = call.clone();
        if call.writes {
            // The server reads 0 as no limit.
            call = call.with_parameter(&format!("timeout={}ms", time.as_millis().max(1)))?;
        }
        let mut request = call.request;
        request.headers_mut().entry(header::USER_AGENT).or_insert(USER_AGENT);
        if let Some(user) = &self.impersonated {
            request.headers_mut().insert(IMPERSONATE_USER, user.clone());
        }
        let method = request.method().to_string();
        let path = request.uri().clone();
        let response = self.connection.transport.send(request).await;
        let code = response.as_ref().map_or("<error>".into(), |response| response.status().as_str().to_owned());
        tracing::trace!(method, %path, code, "request");
        let labels = RequestLabels { code, host: self.connection.transport.host().into(), method };
        self.metrics().requests.get_or_create(&labels).inc();
        Ok(response?)
    }

    async fn collect(&self, body: AnswerBody) -> Result<Bytes, ApiError> {
        Ok(body.collect().await.map_err(|error| self.unreachable(&*error))?.to_bytes())
    }
}
