//! A proxy between a host and the real API server that makes things go wrong on demand.

mod rule;
mod watch;

use std::{
    future::pending,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::sleep};
use windlass_envtest::ControlPlane;

pub use self::{
    rule::{ApiRequest, Fault, Rule, When, on},
    watch::Interruption,
};
use crate::{
    Answer, Request,
    server::{Response, Server},
};

/// These describe one hop, or would make the answer unreadable here.
const NOT_FORWARDED: [&str; 5] = ["host", "connection", "content-length", "transfer-encoding", "accept-encoding"];

/// Requests pass untouched unless a rule applies; of several, the oldest does.
pub struct Proxy {
    server: Server,
    state: Arc<State>,
    /// Once a watch has been held back or interrupted, its events may arrive at any time.
    pub(crate) has_disturbed_watches: Arc<AtomicBool>,
}

struct State {
    upstream: String,
    client: reqwest::Client,
    rules: Mutex<Vec<Rule>>,
    watches: Mutex<Vec<watch::OpenWatch>>,
}

impl Proxy {
    pub(crate) fn start(plane: &ControlPlane) -> Self {
        let ca = reqwest::Certificate::from_pem(plane.ca().as_bytes()).unwrap();
        let client = reqwest::Client::builder().tls_certs_only([ca]).no_proxy().build().unwrap();
        let state =
            Arc::new(State { upstream: plane.url(), client, rules: Mutex::default(), watches: Mutex::default() });
        let shared = state.clone();
        Self {
            server: Server::start(None, move |request| shared.clone().handle(request)),
            state,
            has_disturbed_watches: Arc::default(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    pub fn add(&self, when: When, fault: Fault) -> Rule {
        self.has_disturbed_watches.fetch_or(fault.is_for_events(), Ordering::Relaxed);
        let rule = Rule::new(when, fault);
        self.state.rules.lock().push(rule.clone());
        rule
    }

    /// Releases every rule.
    pub fn calm(&self) {
        self.state.rules.lock().drain(..).for_each(|rule| rule.release());
    }

    /// Calls back once the API server has answered the k-th write from now, counting from 1, and before the host
    /// hears of it. No later write gets through meanwhile, so with `host.killer()` the host dies after exactly k.
    /// The rule has a hit from the moment that the callback has returned.
    pub fn after_write(&self, k: usize, call: impl Fn() + Send + Sync + 'static) -> Rule {
        let writes = on("write", "*").skip(k - 1);
        let done = Rule::new(writes.clone().skip(0), Fault::Record);
        let signal = done.clone();
        let fault = Fault::after(move || {
            call();
            signal.release();
            signal.count();
        });
        let mut halves = [Rule::new(writes.clone().once(), fault), Rule::new(writes, Fault::BlackHole)];
        halves.iter_mut().for_each(|rule| rule.released = done.released.clone());
        self.state.rules.lock().extend(halves);
        done
    }

    /// Interrupts the matching watches that are open now, and returns how many there were.
    pub fn interrupt(&self, when: When, interruption: Interruption) -> usize {
        self.has_disturbed_watches.store(true, Ordering::Relaxed);
        let watches = self.state.open_watches();
        watches.iter().filter(|watch| when.fits(&watch.request) && watch.interrupt.send(interruption).is_ok()).count()
    }

    /// The watches that are open now.
    pub fn watches(&self) -> Vec<ApiRequest> {
        self.state.open_watches().iter().map(|watch| watch.request.clone()).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.calm();
    }
}

fn status(code: u16) -> Value {
    let reason = match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    let message = format!("{reason}, says the fault proxy");
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code, "reason": reason, "message": message})
}

impl State {
    fn rule_for(&self, request: &ApiRequest, events: bool) -> Option<Rule> {
        let mut rules = self.rules.lock();
        rules.retain(|rule| !rule.released.is_cancelled());
        rules.iter().find(|rule| rule.fault.is_for_events() == events && rule.takes(request)).cloned()
    }

    fn open_watches(&self) -> MutexGuard<'_, Vec<watch::OpenWatch>> {
        let mut watches = self.watches.lock();
        watches.retain(|watch| !watch.interrupt.is_closed());
        watches
    }

    async fn handle(self: Arc<Self>, request: Request) -> io::Result<Response> {
        let request = ApiRequest::parse(request);
        let Some(rule) = self.rule_for(&request, false) else { return Ok(self.forward(request).await?.1) };
        match rule.fault.clone() {
            Fault::Delay(delay) => _ = rule.released.run_until_cancelled(sleep(delay)).await,
            Fault::Hold => rule.released.cancelled().await,
            Fault::Drop => return Err(io::ErrorKind::ConnectionReset.into()),
            Fault::BlackHole => pending().await,
            Fault::Status(429) => return Ok(Answer::json(429, status(429)).header("retry-after", "1").response()),
            Fault::Status(code) => return Ok(Answer::json(code, status(code)).response()),
            Fault::Replay(answer) => return Ok(answer.response()),
            Fault::Before(call) => spawn_blocking(move || call()).await?,
            _ => {}
        }
        let (answer, response) = self.forward(request).await?;
        if !answer.body.is_empty() {
            rule.answers.lock().push(answer.clone());
        }
        match rule.fault.clone() {
            Fault::HoldReply => rule.released.cancelled().await,
            Fault::StallReply => return Ok(answer.with_body(watch::stalled(&answer.body))),
            Fault::LoseReply => return Err(io::ErrorKind::ConnectionReset.into()),
            Fault::After(call) => spawn_blocking(move || call()).await?,
            _ => {}
        }
        Ok(response)
    }

    /// The answer, which has no body if it opens a watch, and the response that passes it on.
    async fn forward(self: Arc<Self>, request: ApiRequest) -> io::Result<(Answer, Response)> {
        let Request { method, path, headers, body } = &request.http;
        let mut outgoing = self.client.request(method.parse().unwrap(), format!("{}{path}", self.upstream));
        for (name, value) in headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str())) {
            outgoing = outgoing.header(name, value);
        }
        let upstream = outgoing.body(body.clone()).send().await.map_err(io::Error::other)?;
        let mut answer = Answer::new(upstream.status().as_u16(), "");
        for (name, value) in upstream.headers().iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str())) {
            answer = answer.header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        let response = if request.verb == "watch" && answer.code == 200 {
            answer.with_body(watch::body(self, request, upstream))
        } else {
            answer.body = upstream.bytes().await.map_err(io::Error::other)?;
            answer.response()
        };
        Ok((answer, response))
    }
}
