//! Which requests a fault applies to, and what it does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Answer, Request, eventually};

/// A request in the API server's terms.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    /// As in [`crate::Call`].
    pub verb: &'static str,
    /// The plural, with any subresource: `configmaps`, `scripts/status`. It is "" for discovery.
    pub resource: String,
    pub namespace: String,
    /// "" for a list, a watch or a create.
    pub name: String,
    pub http: Request,
}

impl ApiRequest {
    pub(super) fn parse(http: Request) -> Self {
        let (path, query) = http.path.split_once('?').unwrap_or((&http.path, ""));
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (namespace, rest) = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => match rest {
                ["namespaces", _, "status" | "finalize"] => ("", rest),
                ["namespaces", namespace, inner @ ..] if !inner.is_empty() => (*namespace, inner),
                _ => ("", rest),
            },
            _ => ("", &[][..]),
        };
        let name = rest.get(1).copied().unwrap_or_default();
        let resource = rest.first().into_iter().chain(rest.get(2)).copied().collect::<Vec<_>>().join("/");
        let verb = match http.method.as_str() {
            "POST" => "create",
            "PUT" => "update",
            "PATCH" => "patch",
            "DELETE" => "delete",
            _ if query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1")) => "watch",
            _ if name.is_empty() && !resource.is_empty() => "list",
            _ => "get",
        };
        Self { verb, resource, namespace: namespace.into(), name: name.into(), http }
    }

    pub fn is_write(&self) -> bool {
        crate::audit::is_write(self.verb, &self.resource, &self.http.path)
    }
}

type Test = Arc<dyn Fn(&ApiRequest) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct When {
    tests: Vec<Test>,
    skip: usize,
    times: usize,
}

/// Requests with one of these verbs for one of these resources. Each is a list with spaces between, or `*`; the verb
/// `write` stands for whatever the audit log counts as one.
pub fn on(verbs: &str, resources: &str) -> When {
    let verbs = verbs.to_owned();
    let resources = resources.to_owned();
    When { tests: Vec::new(), skip: 0, times: usize::MAX }.matching(move |request| {
        verbs.split(' ').any(|verb| verb == "*" || verb == request.verb || verb == "write" && request.is_write())
            && resources.split(' ').any(|resource| resource == "*" || resource == request.resource)
    })
}

impl When {
    pub fn named(self, name: &str) -> Self {
        let name = name.to_owned();
        self.matching(move |request| request.name == name || request.http.json()["metadata"]["name"] == *name)
    }

    pub fn matching(mut self, test: impl Fn(&ApiRequest) -> bool + Send + Sync + 'static) -> Self {
        self.tests.push(Arc::new(test));
        self
    }

    /// Lets the first few through.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn once(self) -> Self {
        self.times(1)
    }

    pub(super) fn fits(&self, request: &ApiRequest) -> bool {
        self.tests.iter().all(|test| test(request))
    }
}

#[derive(Clone)]
pub enum Fault {
    /// Forward the request after this long.
    Delay(Duration),
    /// Forward it once the rule is released, even if its sender has gone.
    Hold,
    /// Forward it now, and pass the answer on once the rule is released.
    HoldReply,
    /// Close the connection and forward nothing.
    Drop,
    /// Leave the connection open for good and forward nothing.
    BlackHole,
    /// Forward it, pass on half of the answer, and then leave the connection open for good.
    StallReply,
    /// Forward it, and close the connection in place of the answer.
    LoseReply,
    /// Answer with a Status of this code, such as 403, 409, 410, 429 or 500, and forward nothing.
    Status(u16),
    /// Answer with this, such as one of [`Rule::answers`], and forward nothing.
    Replay(Answer),
    /// Forward it, and keep the answer for [`Rule::answers`].
    Record,
    /// Call this, which may block, and then forward the request.
    Before(Arc<dyn Fn() + Send + Sync>),
    /// Forward the request, and call this before the answer is passed on.
    After(Arc<dyn Fn() + Send + Sync>),
    /// Pass each watch event on this much later. It applies to watches that are already open too.
    DelayEvents(Duration),
    /// Keep watch events until the rule is released. It applies to watches that are already open too.
    HoldEvents,
}

impl Fault {
    pub fn before(call: impl Fn() + Send + Sync + 'static) -> Self {
        Self::Before(Arc::new(call))
    }

    pub fn after(call: impl Fn() + Send + Sync + 'static) -> Self {
        Self::After(Arc::new(call))
    }

    pub(super) fn is_for_events(&self) -> bool {
        matches!(self, Self::DelayEvents(_) | Self::HoldEvents)
    }
}

/// A fault in force. It stays so until it is used up or released; dropping this changes nothing.
#[derive(Clone)]
pub struct Rule {
    when: When,
    pub(super) fault: Fault,
    pub(super) released: CancellationToken,
    pub(super) answers: Arc<Mutex<Vec<Answer>>>,
    seen: Arc<AtomicUsize>,
}

impl Rule {
    pub(super) fn new(when: When, fault: Fault) -> Self {
        Self { when, fault, released: CancellationToken::new(), answers: Arc::default(), seen: Arc::default() }
    }

    /// Counts the request, and says whether the fault applies to it.
    pub(super) fn takes(&self, request: &ApiRequest) -> bool {
        !self.released.is_cancelled()
            && self.when.fits(request)
            && self.count().checked_sub(self.when.skip).is_some_and(|n| n < self.when.times)
    }

    /// Returns how many were counted before.
    pub(super) fn count(&self) -> usize {
        self.seen.fetch_add(1, Ordering::SeqCst)
    }

    /// How many requests or watch events it has applied to.
    pub fn hits(&self) -> usize {
        self.seen.load(Ordering::SeqCst).saturating_sub(self.when.skip).min(self.when.times)
    }

    #[track_caller]
    pub fn wait_hit(&self) {
        eventually("a request that the proxy's rule applies to", || self.hits() > 0);
    }

    /// Ends the rule, and lets go of what it holds or delays.
    pub fn release(&self) {
        self.released.cancel();
    }

    /// The API server's answers to the requests that it applied to, watches aside.
    pub fn answers(&self) -> Vec<Answer> {
        self.answers.lock().clone()
    }
}
