//! One identity's use of a cache: whether it may read, and the reads.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Key, LabelSketch, Object, Packed, selector::Selector},
    plugin::rbac::Permission,
};

use crate::{
    api::Api,
    cache::{Availability, Cache, CacheKey, Filter},
    feed::Feed,
    store::PartialList,
};

/// A read after this long has the permission reviewed again, and does not wait for the answer.
const REVIEW_INTERVAL: Duration = Duration::from_secs(25);
/// A read after this long waits for the answer, so a revoked permission yields nothing for longer.
const LONGEST_UNREVIEWED: Duration = Duration::from_secs(50);
/// Reviews go into the audit log. One for a cache that nobody reads only serves to report a lost permission.
const IDLE_REVIEW_INTERVAL: Duration = Duration::from_secs(600);
/// For a permission that is missing, or a review that got no answer.
const REVIEW_RETRY: Duration = Duration::from_secs(5);
/// A permission that has been missing for so many reviews is asked about every `REVIEW_INTERVAL`.
const QUICK_RETRIES: u32 = 12;
/// Shorter than a pass's default time limit, so that the plugin gets a typed error and can report it.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// The informers that share one cache.
#[derive(Default)]
pub(crate) struct Users {
    informers: Mutex<Vec<Weak<Informer>>>,
    /// Tells the watch that someone may now be able to open it.
    pub admitted: Notify,
}

impl Users {
    pub fn all(&self) -> Vec<Arc<Informer>> {
        self.informers.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// A cache with the task that keeps it current.
pub(crate) struct Running {
    pub cache: Arc<Cache>,
    users: Arc<Users>,
    _watch: AbortOnDropHandle<()>,
}

impl Running {
    pub fn new(cache: Arc<Cache>, users: Arc<Users>, watch: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { cache, users, _watch: AbortOnDropHandle::new(spawn(watch)) }
    }
}

/// An impersonated identity reads only while an access review allows it.
pub struct Informer {
    running: Arc<Running>,
    api: Api,
    admission: watch::Sender<Availability>,
    reviewed: watch::Sender<Instant>,
    review_wanted: Arc<Notify>,
    /// Since when reviews have had no answer.
    unanswered: Mutex<Option<Instant>>,
}

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    // It outlives the pass that first needs it, so it must not log as part of that pass.
    tokio::spawn(work.instrument(tracing::Span::none()))
}

fn reviewed_user<'a>(api: &'a Api, cache: &Cache) -> Option<&'a str> {
    api.impersonated().filter(|_| !matches!(cache.key.filter, Filter::Named(_)))
}

async fn keep_reviewing(informer: Weak<Informer>) {
    let mut failures = 0;
    while let Some(informer) = informer.upgrade() {
        // Boxed, since it is most of this task's size, and the task mostly sleeps.
        let allowed = Box::pin(informer.review_verbs(informer.is_admitted())).await;
        // Reads that came during the review have had their answer.
        _ = informer.review_wanted.notified().now_or_never();
        let allowed = allowed && informer.is_admitted();
        failures = if allowed { 0 } else { failures + 1 };
        let wait = match failures {
            // A resident plugin is fed without reading.
            0 if !informer.cache().key.filter.is_verbatim() => IDLE_REVIEW_INTERVAL,
            1..=QUICK_RETRIES => REVIEW_RETRY,
            _ => REVIEW_INTERVAL,
        };
        let is_denied = matches!(&*informer.admission.borrow(), Some(Err(why)) if why.cause == Cause::Forbidden);
        let wait = if allowed || is_denied { wait } else { REVIEW_RETRY };
        let wanted = informer.review_wanted.clone();
        drop(informer);
        tokio::select! {
            // Plugins that started together must not all ask at the same moment.
            () = tokio::time::sleep(wait.mul_f64(0.8 + fastrand::f64() / 5.0)) => {}
            () = wanted.notified(), if allowed => {}
        }
    }
}

impl Informer {
    /// The informer that this identity already has for the cache, or a new one.
    pub(crate) fn of(running: Arc<Running>, api: &Api) -> Arc<Self> {
        let mut users = running.users.informers.lock();
        users.retain(|user| user.strong_count() > 0);
        if let Some(informer) =
            users.iter().filter_map(Weak::upgrade).find(|user| user.api.impersonated() == api.impersonated())
        {
            return informer;
        }
        let is_reviewed = reviewed_user(api, &running.cache).is_some();
        let admission = watch::Sender::new((!is_reviewed).then_some(Ok(())));
        let informer = Arc::new(Self {
            running: running.clone(),
            api: api.in_own_lane(),
            admission,
            reviewed: watch::Sender::new(Instant::now()),
            review_wanted: Arc::default(),
            unanswered: Mutex::default(),
        });
        users.push(Arc::downgrade(&informer));
        if is_reviewed {
            spawn(keep_reviewing(Arc::downgrade(&informer)));
        } else {
            running.users.admitted.notify_one();
        }
        informer
    }

    pub fn cache(&self) -> &Cache {
        &self.running.cache
    }

    pub(crate) fn api(&self) -> &Api {
        &self.api
    }

    pub(crate) fn is_admitted(&self) -> bool {
        matches!(*self.admission.borrow(), Some(Ok(())))
    }

    /// A permission that cannot be confirmed must not go on yielding fresh objects.
    fn last_answer_stands(&self) -> bool {
        let known = self.admission.borrow().is_some();
        known
            && (!self.is_admitted()
                || self.reviewed.borrow().elapsed() < LONGEST_UNREVIEWED
                || !self.cache().staleness().is_zero())
    }

    /// Returns whether reviews have only just begun to fail. Reads then wait for the next, and do not fail yet.
    fn note_unanswered(&self) -> bool {
        self.is_admitted() && self.unanswered.lock().get_or_insert_with(Instant::now).elapsed() < REVIEW_INTERVAL
    }

    /// Asks now, and returns whether the answer was yes.
    pub async fn review(&self) -> bool {
        let allowed = self.review_verbs(false).await;
        if !allowed {
            // The reviewing task may be in its long sleep, and no read wakes it for a missing permission.
            self.review_wanted.notify_one();
        }
        allowed
    }

    /// `watch` alone shows every object whole, so a cache shows nothing more to one who still has that verb.
    async fn review_verbs(&self, only_watch: bool) -> bool {
        let Some(user) = reviewed_user(&self.api, self.cache()) else { return true };
        let CacheKey { kind, namespace, filter, .. } = &self.cache().key;
        let mut result = Ok(());
        // A program with caches of its own needs no `get`, so its role may lack it. Whole objects need no later read.
        let verbs = if filter.is_verbatim() { &["list", "watch"][..] } else { &["list", "watch", "get"] };
        for &verb in verbs.iter().filter(|verb| !only_watch || **verb == "watch") {
            let permission = Permission {
                namespace: namespace.clone(),
                group: kind.group().into(),
                resource: kind.plural.clone(),
                verb,
            };
            result = match self.api.may(&permission).await {
                Ok(true) => continue,
                // The message names the same verb whenever the loss is found.
                Ok(false) if only_watch => return Box::pin(self.review_verbs(false)).await,
                Ok(false) => {
                    Err(Error::new(Cause::Forbidden, format!("forbidden: {user} may not {permission}; grant it")))
                }
                // While the API server is away no permission can be revoked, and failing every read would help nobody.
                Err(error) if !error.is(403) && (self.note_unanswered() || self.last_answer_stands()) => return false,
                Err(error) => Err(error.into()),
            };
            break;
        }
        self.cache().publish(&self.admission, result.map_err(|why| why.about(format!("cannot read {kind}"))));
        *self.unanswered.lock() = None;
        self.reviewed.send_replace(Instant::now());
        if self.is_admitted() {
            self.running.users.admitted.notify_one();
        }
        self.is_admitted()
    }

    /// Whether a read would succeed now; none if it would wait.
    pub fn availability(&self) -> Option<Result<(), Error>> {
        match self.admission.borrow().clone()? {
            Ok(()) => self.cache().availability.borrow().clone(),
            refused => Some(refused),
        }
    }

    /// Waits until reads succeed or fail. Every request on the way has a deadline, so this ends.
    pub async fn settled(&self) -> Result<(), Error> {
        let mut admission = self.admission.subscribe();
        let mut availability = self.cache().availability.subscribe();
        loop {
            if let Some(known) = self.availability() {
                return known;
            }
            tokio::select! {
                _ = admission.changed() => {}
                _ = availability.changed() => {}
            }
        }
    }

    /// Has the permission reviewed if that is due.
    async fn confirm(&self) -> Result<(), Error> {
        let age = self.reviewed.borrow().elapsed();
        if age < REVIEW_INTERVAL || reviewed_user(&self.api, self.cache()).is_none() || !self.is_admitted() {
            return Ok(());
        }
        self.review_wanted.notify_one();
        if self.last_answer_stands() {
            return Ok(());
        }
        let mut reviewed = self.reviewed.subscribe();
        let answered = reviewed.wait_for(|at| at.elapsed() < LONGEST_UNREVIEWED);
        tokio::time::timeout(READ_TIMEOUT, answered).await.map(drop).map_err(|_| {
            let message =
                format!("cannot read {}: the API server does not answer access reviews", self.cache().key.kind);
            Error::new(Cause::Unavailable, message)
        })
    }

    async fn loaded(&self) -> Result<(), Error> {
        self.confirm().await?;
        if let Some(known) = self.availability() {
            return known;
        }
        tokio::time::timeout(READ_TIMEOUT, self.settled()).await.unwrap_or_else(|_| {
            Err(Error::new(
                Cause::Unavailable,
                format!("cannot list {}: its cache has not loaded yet", self.cache().key.kind),
            ))
        })
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        self.loaded().await?;
        Ok(self.held(key).map(|packed| Arc::new(packed.unpack())))
    }

    /// Sorted by namespace and name.
    pub async fn list(&self, namespace: Option<&str>, selector: &Selector) -> Result<Vec<Arc<Object>>, Error> {
        let likely = self.candidates(namespace, selector).await?;
        Ok(likely.iter().map(|it| it.unpack()).filter(|object| object.matches(selector)).map(Arc::new).collect())
    }

    /// What `list` would unpack, which includes some that do not match.
    pub async fn candidates(&self, namespace: Option<&str>, selector: &Selector) -> Result<Vec<Arc<Packed>>, Error> {
        self.loaded().await?;
        Ok(self.held_in(namespace, selector))
    }

    /// As `get`, without waiting. The caller has checked `availability`.
    pub fn held(&self, key: &Key) -> Option<Arc<Packed>> {
        self.cache().store.read().get(key).cloned()
    }

    /// As `held`, for those that may have the labels.
    pub fn held_in(&self, namespace: Option<&str>, selector: &Selector) -> Vec<Arc<Packed>> {
        let demanded = LabelSketch::demanded_by(selector);
        self.cache().store.read().list(namespace).filter(|it| it.sketch.may_satisfy(demanded)).cloned().collect()
    }

    /// As `held`, for all. The feed gets every later change.
    pub fn feed(&self, feed: &Arc<Feed>) -> Vec<Arc<Packed>> {
        self.cache().feed(feed)
    }

    pub async fn owned_by(&self, owner: u64) -> Result<Vec<Arc<Packed>>, Error> {
        self.loaded().await?;
        Ok(self.cache().store.read().owned_by(owner).cloned().collect())
    }

    /// What the cache last held, whatever the identity's permissions are now. For the host's own use, never a plugin's.
    pub fn last_seen(&self) -> impl Iterator<Item = Arc<Object>> + use<> {
        self.held_in(None, &Selector::default()).into_iter().map(|packed| Arc::new(packed.unpack()))
    }

    /// Asks the API server in place of a cache that is loading: for everything, or one namespace, or one name. None if
    /// it is for the cache to answer, because it has loaded or because there is more than one page. Listeners hear of no
    /// change until it has loaded, so the caller must read again then.
    pub async fn read_ahead(
        &self,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Vec<Arc<Object>>>, Error> {
        let held = &self.cache().key;
        let part = CacheKey { namespace: namespace.map(Into::into).or_else(|| held.namespace.clone()), ..held.clone() };
        let answer = tokio::select! {
            biased;
            loaded = self.loaded() => return loaded.map(|()| None),
            answer = Box::pin(self.api.short_list(&part, name)) => answer,
        };
        let Ok(Some((mut objects, version))) = answer else { return Ok(None) };
        objects.sort_by(|a, b| a.key.cmp(&b.key));
        let partial = PartialList {
            namespace: part.namespace,
            name: name.map(Into::into),
            version: version.parse().unwrap_or(0),
            found: objects.iter().map(|object| object.key.clone()).collect(),
        };
        let in_time = self.cache().store.write().read_ahead(partial, &objects);
        Ok(in_time.then(|| objects.into_iter().map(Arc::new).collect()))
    }
}

#[cfg(test)]
mod tests {
    use windlass_core::object::Kind;

    use super::*;

    #[tokio::test]
    async fn a_permission_that_cannot_be_reviewed_lapses_unless_the_cache_has_no_watch_either() {
        // Bound and not listening, so each review is refused a connection.
        let server = tokio::net::TcpSocket::new_v4().unwrap();
        server.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let config = kube::Config::new(format!("http://{}", server.local_addr().unwrap()).parse().unwrap());
        let api = Api::new(config, crate::Options::default()).unwrap().impersonating("plugin").unwrap();

        for (seconds, watching, readable) in [(45, true, true), (51, true, false), (51, false, true)] {
            let kind = Kind::new("v1", "Secret", "secrets", true);
            let cache = Arc::new(Cache::new(CacheKey { kind, namespace: None, filter: Filter::All, full: false }));
            cache.publish(&cache.availability, Ok(()));
            if !watching {
                cache.lose_contact();
            }
            let informer = Informer {
                running: Running::new(cache, Arc::default(), async {}).into(),
                api: api.clone(),
                admission: watch::Sender::new(Some(Ok(()))),
                reviewed: watch::Sender::new(Instant::now() - Duration::from_secs(seconds)),
                review_wanted: Arc::default(),
                unanswered: Some(Instant::now() - REVIEW_INTERVAL).into(),
            };
            assert!(!informer.review().await);
            assert_eq!(
                informer.get(&Key::new("home", "a")).await.is_ok(),
                readable,
                "{seconds} s, watching: {watching}"
            );
        }
    }
}
