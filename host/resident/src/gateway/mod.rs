//! An instance's way out: every request to the API server and every connection is checked and carried out here.

mod answers;
mod bounds;
mod connection;
mod exchange;
mod secrets;
mod target;
mod unchanged;

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Response, StatusCode, header};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::task::TaskTracker;
use windlass_cluster::AnswerBody;
use windlass_core::{
    object::Object,
    plugin::limits::{KIB, MIB},
};

use self::{
    bounds::Bounds,
    exchange::{JSON, head},
    secrets::RecentSecrets,
    unchanged::Repeats,
};
pub(crate) use self::{
    exchange::{Answer, Call, Request},
    target::Target,
};
use crate::{
    guest::{Collections, Ledger, Outlet},
    handover::Handover,
    launch::Launch,
    rehearsal::Stage,
};

/// Of reads, and of all others.
const IN_FLIGHT: usize = 16;
/// A slower request goes on without its turn, since it may be waiting for a webhook that needs one.
const LONGEST_TURN: Duration = Duration::from_millis(500);
const WRITE_OVERHEAD: usize = 32 * KIB;
/// Watches and logs that the program has opened itself. Each keeps a connection.
const STREAMS: usize = 1024;
/// For an answer that the host reads whole: that of a write, and any in a rehearsal.
const ANSWER_BYTES: usize = 64 * MIB;

#[derive(Default)]
pub(crate) struct Counts {
    pub sent: AtomicU64,
    pub skipped: AtomicU64,
}

pub(crate) struct Gateway {
    pub launch: Launch,
    pub ledger: Ledger,
    pub collections: Collections,
    pub secrets: RecentSecrets,
    pub handover: Mutex<Handover>,
    bounds: Bounds,
    counts: Arc<Counts>,
    /// Takes the writes that are only pretended: all of a rehearsal's, and those of a standby's `main`.
    stage: Stage,
    is_rehearsal: bool,
    leads: AtomicBool,
    has_started: AtomicBool,
    has_pretended: AtomicBool,
    repeats: Mutex<Repeats>,
    reads: Semaphore,
    writes: Semaphore,
    writing: TaskTracker,
    streams: Semaphore,
    connections: Semaphore,
}

impl Gateway {
    /// It writes nothing before `lead`.
    pub fn live(launch: Launch, counts: Arc<Counts>) -> Self {
        let ledger = Ledger::new(launch.policy.limits.resident_memory_bytes);
        Self {
            stage: Stage::new(false, ledger.clone()),
            bounds: Bounds::of(&launch),
            launch,
            ledger,
            collections: Collections::default(),
            handover: Mutex::default(),
            counts,
            is_rehearsal: false,
            leads: false.into(),
            has_started: false.into(),
            has_pretended: false.into(),
            repeats: Mutex::default(),
            reads: Semaphore::new(IN_FLIGHT),
            writes: Semaphore::new(IN_FLIGHT),
            writing: TaskTracker::new(),
            secrets: RecentSecrets::default(),
            streams: Semaphore::new(STREAMS),
            connections: Semaphore::new(connection::CONNECTIONS),
        }
    }

    pub fn rehearsing(launch: Launch, in_detail: bool) -> Self {
        let live = Self::live(launch, Arc::default());
        Self { stage: Stage::new(in_detail, live.ledger.clone()), is_rehearsal: true, ..live }
    }

    /// None unless this is a rehearsal.
    pub fn stage(&self) -> Option<&Stage> {
        self.is_rehearsal.then_some(&self.stage)
    }

    pub fn mark_started(&self) {
        self.has_started.store(true, SeqCst);
    }

    /// False if the program believes in a write that was only pretended, so that it has to start again.
    pub fn lead(&self) -> bool {
        let may = !self.has_pretended.load(SeqCst);
        self.leads.store(may, SeqCst);
        may
    }

    pub fn step_down(&self) {
        self.leads.store(false, SeqCst);
    }

    /// Waits for the writes on their way, which go on when the program has ended.
    pub async fn drain(&self, patience: Duration) {
        self.writing.close();
        if timeout(patience, self.writing.wait()).await.is_err() {
            self.launch.host.note_abandoned_write();
        }
    }

    pub async fn serve(self: Arc<Self>, request: Request, outlet: Outlet) {
        let call = match Call::check(&request) {
            Ok(call) => call,
            Err(refusal) => return deliver(Ok(refusal), &outlet).await,
        };
        if let Some(why) = self.bounds.refusal(&call) {
            return deliver(Ok(Answer::refusal(StatusCode::FORBIDDEN, "Forbidden", &why)), &outlet).await;
        }
        let Request { pass, charge: _charge, .. } = request;
        let is_finite_read = call.method == Method::GET && !call.target.is_endless();
        let is_pretending = self.is_rehearsal || (self.has_pretended.load(SeqCst) && !self.has_started.load(SeqCst));
        let answer = if call.writes() {
            self.write(pass, call).await
        } else if is_finite_read && is_pretending {
            self.stage.read(&self, pass, call).await
        } else if is_finite_read && call.target.is_whole_object() && !call.target.name.is_empty() {
            self.read(call).await
        } else {
            match self.stream(call, &outlet).await {
                Ok(()) => return,
                Err(why) => Err(why),
            }
        };
        deliver(answer, &outlet).await
    }

    async fn send(&self, call: Call, writes: bool) -> Result<Response<AnswerBody>, String> {
        let turns = if call.method.is_safe() { &self.reads } else { &self.writes };
        let turn = turns.acquire().await;
        if writes && !self.leads.load(SeqCst) {
            return Err("this instance has ceased to lead".into());
        }
        let request = call.into_request().map_err(|error| format!("the request is not valid: {error}"))?;
        let mut answer = pin!(self.launch.api.relay(request, writes));
        let answer = match timeout(LONGEST_TURN, &mut answer).await {
            Ok(answer) => answer,
            Err(_) => {
                drop(turn);
                answer.await
            }
        };
        answer.map_err(|error| error.message)
    }

    /// Of one object. The caches must not be behind what the program has seen, or a write would be taken for needless.
    async fn read(&self, call: Call) -> Result<Answer, String> {
        let answer = self.fetch(call.clone()).await?;
        if let Some(text) = answer.text() {
            answers::observe(self.launch.host.caches(), &call, text);
            if call.target.api_version == "v1" && call.target.plural == "secrets" {
                self.secrets.note(&text.into());
            }
        }
        Ok(answer)
    }

    /// Reads again what a write has changed without showing it.
    async fn catch_up(&self, call: &Call, answer: &Answer) {
        let (caches, Target { api_version, plural, .. }) = (self.launch.host.caches(), &call.target);
        let Some(kind) = caches.kind_named(api_version, plural) else { return };
        for (target, uid_hash) in answers::unseen(call, answer) {
            let key = target.key();
            let uid_hash = uid_hash.or_else(|| Some(self.collections.cached(api_version, plural, &key)?.uid_hash));
            match (self.read(Call::get(target)).await, uid_hash) {
                (Ok(found), _) if found.status.is_success() => {}
                (Ok(found), Some(uid_hash)) if found.json()["reason"] == "NotFound" => {
                    caches.forget(&kind, &key, uid_hash)
                }
                // The watch will tell.
                _ => return *self.repeats.lock() = Repeats::default(),
            }
        }
    }

    /// The cached object, and whether the update would leave it as it is.
    pub fn compare(&self, call: &Call) -> Option<(Object, bool)> {
        let Target { api_version, plural, .. } = &call.target;
        let cached = call.is_update().then(|| self.collections.cached(api_version, plural, &call.target.key()))??;
        let is_needless = self.repeats.lock().changes_nothing(call, &cached);
        Some((cached, is_needless))
    }

    async fn stream(&self, call: Call, outlet: &Outlet) -> Result<(), String> {
        let too_many = |_| format!("a plugin may have only {STREAMS} answers open");
        let _stream = self.streams.try_acquire().map_err(too_many)?;
        let patience = if call.target.is_endless() { Duration::MAX } else { self.launch.api.timeout() };
        let (answer, mut body) = self.send(call, false).await?.into_parts();
        outlet.put([head(answer.status, &answer.headers)]).await;
        while let Some(data) = next_data(&mut body, patience).await? {
            outlet.put([data]).await;
        }
        Ok(())
    }

    /// A read or a dry run, with its whole answer.
    pub async fn fetch(&self, call: Call) -> Result<Answer, String> {
        self.collect(self.send(call, false).await?).await
    }

    async fn collect(&self, response: Response<AnswerBody>) -> Result<Answer, String> {
        let (head, mut body) = response.into_parts();
        let mut whole = Vec::new();
        while let Some(data) = next_data(&mut body, self.launch.api.timeout()).await? {
            whole.extend_from_slice(&data);
            if whole.len() > ANSWER_BYTES {
                return Err(format!("the answer is larger than {} MiB", ANSWER_BYTES / MIB));
            }
        }
        Ok(Answer { status: head.status, headers: head.headers, body: whole.into() })
    }

    async fn write(self: &Arc<Self>, pass: u64, mut call: Call) -> Result<Answer, String> {
        if call.target.is_whole_object() {
            // The caches need the whole object, even if the program asks for its metadata.
            call.headers.insert(header::ACCEPT, header::HeaderValue::from_static(JSON));
        }
        // The host sets its own, which ends with its Lease.
        call.target.query.retain(|(name, _)| name != "timeout");
        let leads = self.leads.load(SeqCst);
        if self.is_rehearsal {
            return self.stage.write(self, pass, call).await;
        }
        if !leads && !self.has_started.load(SeqCst) {
            self.has_pretended.store(true, SeqCst);
            return self.stage.write(self, 0, call).await;
        }
        let cached = match self.compare(&call) {
            Some((cached, true)) => {
                self.counts.skipped.fetch_add(1, SeqCst);
                return Ok(Answer::new(StatusCode::OK, cached.json().to_string()));
            }
            compared => compared.map(|(cached, _)| cached),
        };
        if !leads {
            let why = "only the leader writes, and this instance is on a standby or of a revision that does not run; \
                an operator whose webhooks write needs a host with one replica";
            return Ok(Answer::refusal(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", why));
        }
        self.counts.sent.fetch_add(1, SeqCst);
        let this = self.clone();
        // A write that the program gives up on may still land, and the caches should show it.
        let write = self.writing.spawn(async move {
            let _charge = this.ledger.charge(call.body.len() + WRITE_OVERHEAD);
            let answer = this.collect(this.send(call.clone(), true).await?).await?;
            if let Some(text) = answer.text() {
                match answers::observe(this.launch.host.caches(), &call, text) {
                    Some(version) if call.is_update() => this.repeats.lock().learn(&call, cached.as_ref(), version),
                    Some(_) => {}
                    None => this.catch_up(&call, &answer).await,
                }
            }
            Ok(answer)
        });
        write.await.map_err(|error| error.to_string())?
    }
}

async fn next_data(body: &mut AnswerBody, patience: Duration) -> Result<Option<Bytes>, String> {
    let frame = timeout(patience, body.frame()).await.map_err(|_| "the API server has gone silent")?;
    Ok(frame.transpose().map_err(|error| error.to_string())?.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn deliver(answer: Result<Answer, String>, outlet: &Outlet) {
    match answer {
        Ok(Answer { status, headers, body }) => _ = outlet.put([head(status, &headers), body]).await,
        Err(why) => outlet.fail(why).await,
    }
}
