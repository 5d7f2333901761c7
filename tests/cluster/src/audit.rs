//! What the API server says that each user did.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{Api, Object, eventually, files::next_number, secs};

/// One request that the API server has answered, or a watch that it has opened.
#[derive(Clone, PartialEq)]
pub struct Call {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` (an apply too), `delete` or `deletecollection`.
    pub verb: String,
    /// The plural, with any subresource: `configmaps`, `scripts/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    pub user: String,
    /// "" unless the user acted as another.
    pub impersonated: String,
    pub uri: String,
    /// What a write sent: the object, the patch or the DeleteOptions.
    pub body: Value,
    /// When the request arrived and when it was answered, as RFC 3339 in microseconds, which sorts as text.
    pub received: String,
    pub answered: String,
}

/// Whether a request tries to change what is stored. Reviews, Leases and dry runs do not count; Events do.
pub(crate) fn is_write(verb: &str, resource: &str, uri: &str) -> bool {
    matches!(verb, "create" | "update" | "patch" | "delete" | "deletecollection")
        && !resource.ends_with("reviews")
        && resource != "leases"
        && !uri.contains("dryRun=")
}

impl Call {
    pub fn is_write(&self) -> bool {
        is_write(&self.verb, &self.resource, &self.uri) && self.body.get("dryRun").is_none() && !self.is_registration()
    }

    /// `windlass run` registers its hooks at each start, and takes them away at each stop.
    fn is_registration(&self) -> bool {
        self.resource.ends_with("webhookconfigurations") && self.name.contains("-run-")
    }

    pub fn succeeded(&self) -> bool {
        self.code < 300
    }

    /// Such as `patch configmaps web`.
    pub fn summary(&self) -> String {
        format!("{} {} {}", self.verb, self.resource, self.name).trim_end().into()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {:?} -> {}", self.summary(), self.namespace, self.code)
    }
}

/// Each call's [`Call::summary`], for comparing with a list of texts.
pub fn summaries(calls: &[Call]) -> Vec<String> {
    calls.iter().map(Call::summary).collect()
}

#[derive(Default)]
struct UserLog {
    calls: Vec<Call>,
    unanswered_writes: HashSet<String>,
}

pub(crate) struct AuditLog {
    path: PathBuf,
    read_to: u64,
    users: HashMap<String, UserLog>,
    markers: HashSet<String>,
}

const MARKER: &str = "/version?audit-marker=";

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, read_to: 0, users: HashMap::new(), markers: HashSet::new() }
    }

    fn read_on(&mut self) {
        let mut reader = BufReader::new(File::open(&self.path).unwrap());
        reader.seek(SeekFrom::Start(self.read_to)).unwrap();
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).unwrap() > 0 && line.ends_with(b"\n") {
            self.read_to += line.len() as u64;
            // A killed server can leave half a line.
            if let Ok(event) = serde_json::from_slice(&line) {
                self.note(event);
            }
            line.clear();
        }
    }

    fn note(&mut self, mut event: Value) {
        let body = event["requestObject"].take();
        let text = |pointer| event.text(pointer).to_owned();
        if event.text("/requestURI").starts_with(MARKER) {
            self.markers.insert(text("/requestURI"));
            return;
        }
        let resource = format!("{}/{}", event.text("/objectRef/resource"), event.text("/objectRef/subresource"));
        let call = Call {
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').into(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
            user: text("/user/username"),
            impersonated: text("/impersonatedUser/username"),
            uri: text("/requestURI"),
            body,
            received: text("/requestReceivedTimestamp"),
            answered: text("/stageTimestamp"),
        };
        let log = self.users.entry(call.user.clone()).or_default();
        match (event.text("/stage"), call.verb == "watch") {
            ("RequestReceived", _) if call.is_write() => drop(log.unanswered_writes.insert(text("/auditID"))),
            ("ResponseStarted", true) | ("ResponseComplete" | "Panic", false) => {
                log.unanswered_writes.remove(event.text("/auditID"));
                log.calls.push(call);
            }
            _ => {}
        }
    }
}

impl Api {
    /// A user's requests so far, in the order of their answers. Every write that has reached the server is there.
    #[track_caller]
    pub fn calls_by(&self, user: &str) -> Vec<Call> {
        let marker = format!("{MARKER}{}", next_number());
        let administrator = Self::new(self.cluster.clone(), "");
        eventually("the API server to answer", || administrator.request("GET", &marker, None));
        let started = Instant::now();
        let mut awaited: Option<HashSet<String>> = None;
        eventually("the audit log to catch up", || {
            let mut audit = self.cluster.audit.lock();
            audit.read_on();
            if awaited.is_none() && !audit.markers.remove(&marker) {
                return None;
            }
            let log = audit.users.entry(user.into()).or_default();
            let awaited = awaited.get_or_insert_with(|| log.unanswered_writes.clone());
            if started.elapsed() > LOST_AFTER {
                log.unanswered_writes.retain(|id| !awaited.contains(id));
            }
            awaited.is_disjoint(&log.unanswered_writes).then(|| log.calls.clone())
        })
    }

    /// A user's writes so far, refused ones too.
    #[track_caller]
    pub fn writes_by(&self, user: &str) -> Vec<Call> {
        self.calls_by(user).into_iter().filter(Call::is_write).collect()
    }
}

/// A write with no answer by then was cut off by a restart of the API server.
const LOST_AFTER: Duration = secs(15);
