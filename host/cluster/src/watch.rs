//! Keeps one cache current: list, watch, and start again whatever goes wrong.
//!
//! kube's `watcher` is not used because it hides the list's resourceVersion, which the store needs in order to expire
//! what it remembers of writes, gives a list no deadline, and does not list again when a watch is refused with 410.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use windlass_core::{
    abi::error::Cause,
    object::{Key, Object, write::ApiError},
    rate_limit,
};

use crate::{
    api::Api,
    cache::Cache,
    informer::Users,
    metrics::ResourceLabels,
    objects::named_object,
    rejection::{Rejection, Status, unreadable},
    request::Call,
};

/// For this long a cache that has never loaded keeps its readers waiting through errors that may pass.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// This is also how soon a CRD that arrives is noticed.
const LONGEST_RETRY: Duration = Duration::from_secs(4);

/// A watch may end this much before its time and still be on time, since the server's clock for it starts first.
const EARLY: Duration = Duration::from_secs(2);
/// A watch that ends sooner than this with no event has not worked.
const SHORTEST_WATCH: Duration = Duration::from_millis(500);
/// Breaks that follow one another within this time are taken for a load balancer's idle timeout, and cause no list.
const RECURRING_BREAK: Duration = Duration::from_secs(600);

/// How often a kind that cannot be watched is listed.
const POLL_INTERVAL: Duration = Duration::from_secs(15);

/// Called when a list shows that the cluster has gone back to an older revision.
pub(crate) type OnRestore = Arc<dyn Fn() + Send + Sync>;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Enough of an event to tell that it only repeats the answer to one of the host's own writes, as most events do.
#[derive(Deserialize)]
struct EventHeader<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: HeaderObject<'a>,
}

#[derive(Deserialize)]
struct HeaderObject<'a> {
    #[serde(borrow)]
    metadata: HeaderMetadata<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeaderMetadata<'a> {
    #[serde(default)]
    namespace: &'a str,
    name: &'a str,
    resource_version: &'a str,
}

struct Watch {
    cache: Arc<Cache>,
    users: Arc<Users>,
    /// Where to resume; none when a list is needed.
    version: Option<String>,
    failures: u32,
    started: Instant,
    last_break: Option<Instant>,
    /// When the server last showed that it has reached `version`. A break clears it.
    confirmed: Option<Instant>,
    /// The kind can only be listed, as those of `metrics.k8s.io` can.
    polls: bool,
    on_restore: OnRestore,
}

pub(crate) async fn keep_current(cache: Arc<Cache>, users: Arc<Users>, on_restore: OnRestore) {
    loop {
        let watch = Watch {
            cache: cache.clone(),
            users: users.clone(),
            version: None,
            failures: 0,
            started: Instant::now(),
            last_break: None,
            confirmed: None,
            polls: false,
            on_restore: on_restore.clone(),
        };
        tokio::select! {
            biased;
            () = cache.was_reset.notified() => {}
            () = watch.run() => {}
        }
    }
}

impl Watch {
    async fn run(mut self) {
        loop {
            // Each failure moves on to the next user, in case this one has lost the permission.
            let Some(api) = self.opener() else {
                self.cache.availability.send_replace(None);
                self.version = None;
                self.users.admitted.notified().await;
                continue;
            };
            let began = Instant::now();
            let result = self.list_and_follow(&api).await;
            if let Err(error) = &result {
                Box::pin(self.failed(error)).await;
            }
            if result.is_err() || began.elapsed() < Duration::from_secs(1) {
                let wait = rate_limit::doubling(Duration::from_millis(100), self.failures, LONGEST_RETRY);
                tokio::time::sleep(wait.mul_f64(0.75 + fastrand::f64() / 4.0)).await;
            }
        }
    }

    fn opener(&self) -> Option<Api> {
        let users = self.users.all();
        let admitted: Vec<_> = users.iter().filter(|user| user.is_admitted()).collect();
        Some(admitted[(self.failures as usize).checked_rem(admitted.len())?].api().clone())
    }

    /// Requests are boxed here and below, so that a watch that waits for events has no room for them.
    async fn list_and_follow(&mut self, api: &Api) -> Result<(), ApiError> {
        if !Box::pin(self.can_resume(api)).await? {
            self.version = None;
            Box::pin(self.list(api)).await?;
        }
        match self.version.as_deref() {
            // The list found a restore, and this watch is about to be replaced.
            None => return Ok(()),
            Some("") => {}
            Some(_) => match self.follow(api).await {
                Err(error) if error.is(405) => {}
                result => return result,
            },
        }
        self.wait_to_list_again().await;
        Ok(())
    }

    async fn wait_to_list_again(&mut self) {
        if !self.polls {
            let resource = self.cache.key.kind.resource();
            tracing::info!(resource, "the kind cannot be watched, so it is listed every {POLL_INTERVAL:?}");
        }
        self.polls = true;
        self.version = None;
        self.recovered();
        tokio::time::sleep(POLL_INTERVAL).await;
    }

    /// A watch from a resourceVersion that the server has not reached is silent, just as that of an idle kind is. So
    /// after a break or a long silence, the server is asked for its resourceVersion.
    async fn can_resume(&mut self, api: &Api) -> Result<bool, ApiError> {
        let Some(version) = &self.version else { return Ok(false) };
        if self.confirmed.is_some_and(|confirmed| confirmed.elapsed() < api.timeout() * 3) {
            return Ok(true);
        }
        let newest = self.cache.store.read().newest_version().max(version.parse().unwrap_or(0));
        let current = api.current_version(&self.cache.key).await?;
        self.confirmed = Some(Instant::now());
        Ok(current >= newest)
    }

    async fn list(&mut self, api: &Api) -> Result<(), ApiError> {
        let cache = &self.cache;
        cache.store.write().begin_list();
        let mut listed = Vec::new();
        let keep = |object: Object| {
            listed.push(cache.store.write().pack(&object));
            cache.announce(&object);
        };
        let version = api.list(&cache.key, keep).await?;
        api.metrics().lists.get_or_create(&ResourceLabels { resource: cache.key.kind.resource() }).inc();
        let number = version.parse().unwrap_or(0);
        if !self.polls && cache.store.read().is_contradicted_by(&listed, number) {
            let resource = cache.key.kind.resource();
            tracing::warn!(resource, "the cluster has gone back to an older revision; loading every cache again");
            (self.on_restore)();
            return Ok(());
        }
        cache.update(|store| store.end_list(listed, number));
        cache.in_contact();
        cache.publish(&cache.availability, Ok(()));
        self.version = Some(version);
        self.confirmed = Some(Instant::now());
        Ok(())
    }

    /// The server ends the watch at a time that we choose, so one that is still open well after that has gone silent.
    async fn follow(&mut self, api: &Api) -> Result<(), ApiError> {
        let key = &self.cache.key;
        let seconds = api.timeout().mul_f64(1.5 + fastrand::f64() / 2.0).as_secs().max(1);
        let call = Call::watch(key, self.version.as_deref().unwrap_or_default(), seconds as u32)?;
        let mut body = match Box::pin(api.open(call)).await {
            Ok(body) => body,
            Err(rejection) => return Err(Box::pin(api.explain(rejection, &key.kind, None)).await),
        };
        self.cache.in_contact();
        self.polls = false;
        let opened = Instant::now();
        let due = opened + Duration::from_secs(seconds);
        let deadline = due + api.timeout() / 3;
        let mut pending = Vec::new();
        loop {
            let frame = tokio::time::timeout_at(deadline.into(), body.frame()).await.map_err(|_| api.silent())?;
            let Some(frame) = frame else { break };
            let Ok(data) = frame.map_err(|error| api.unreachable(&*error))?.into_data() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.take(&std::mem::take(&mut pending))?;
                }
            }
        }
        let had_events = self.confirmed.is_some_and(|confirmed| confirmed > opened);
        if !pending.is_empty() || (!had_events && opened.elapsed() < SHORTEST_WATCH) {
            return Err(unreadable("the watch ended before a whole event"));
        }
        if Instant::now() + EARLY < due {
            self.broke();
            // The server ends a watch when its CRD changes, and until then prunes the events by the old schema.
            if self.cache.key.kind.group().contains('.') {
                self.version = None;
            }
        }
        self.recovered();
        Ok(())
    }

    fn take(&mut self, line: &[u8]) -> Result<(), ApiError> {
        if let Some(version) = self.version_if_held(line) {
            self.version = Some(version.into());
            self.confirmed = Some(Instant::now());
            self.recovered();
            return Ok(());
        }
        // An event that cannot be read must not be skipped, so a list has to follow.
        self.version = None;
        let event: Event = serde_json::from_slice(line).map_err(unreadable)?;
        if event.type_ == "ERROR" {
            let status: Status = serde_json::from_str(event.object.get()).map_err(unreadable)?;
            return Err(Rejection::from(status).error);
        }
        let key = &self.cache.key;
        if event.type_ == "BOOKMARK" {
            let bookmark: Value = serde_json::from_str(event.object.get()).map_err(unreadable)?;
            self.version = bookmark["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        } else {
            let object = named_object(key.parse(event.object.get()))?;
            self.version = Some(if object.version == 0 {
                object.meta().resource_version.clone()
            } else {
                object.version.to_string()
            });
            self.cache.update(|store| store.watched(&object, event.type_ == "DELETED"));
        }
        self.confirmed = Some(Instant::now());
        self.recovered();
        Ok(())
    }

    /// The event's resourceVersion, if the cache holds that state already.
    fn version_if_held<'a>(&self, line: &'a [u8]) -> Option<&'a str> {
        let EventHeader { type_, object } = serde_json::from_slice(line).ok()?;
        let HeaderMetadata { namespace, name, resource_version } = object.metadata;
        let key = Key::new(namespace, name);
        let version = resource_version.parse().ok()?;
        (matches!(type_, "ADDED" | "MODIFIED") && self.cache.store.write().watched_own_write(&key, version))
            .then_some(resource_version)
    }

    /// A restore of etcd breaks every watch. The restored server accepts a resourceVersion that it has not reached, or
    /// has reached by other changes, so only a list can show what happened.
    fn broke(&mut self) {
        self.confirmed = None;
        let previous = self.last_break.replace(Instant::now());
        if previous.is_none_or(|previous| previous.elapsed() > RECURRING_BREAK) {
            self.version = None;
        }
    }

    fn recovered(&mut self) {
        self.cache.in_contact();
        self.failures = 0;
    }

    async fn failed(&mut self, error: &ApiError) {
        self.failures += 1;
        // A list would only add to an overload.
        if !error.is(429) {
            self.broke();
            // After a second failure in a row, the server may have been away for long enough to be restored.
            if self.failures > 1 {
                self.version = None;
            }
        }
        let cache = &self.cache;
        let cause = &error.cause;
        cache.lose_contact();
        if self.failures == 1 && !error.is(410) {
            tracing::warn!(resource = cache.key.kind.resource(), error = %error, "cannot watch; trying again");
        }
        let users = self.users.all();
        if error.is(403) {
            // One user's lost permission must not fail the reads of the others.
            futures::future::join_all(users.iter().map(|user| user.review())).await;
        }
        let lasting = *cause == Cause::NotInstalled || (error.is(403) && self.failures as usize >= users.len());
        if lasting || error.is(410) {
            self.version = None;
        }
        if lasting || (!cache.has_loaded() && self.started.elapsed() > FIRST_LIST_TIMEOUT) {
            cache.publish(&cache.availability, Err(error.clone().about(format!("cannot list {}", cache.key.kind))));
        }
        if *cause == Cause::NotInstalled {
            // Nobody is told: a version that is no longer served does not mean that its objects were deleted.
            cache.store.write().end_list(Vec::new(), 0);
        }
    }
}
