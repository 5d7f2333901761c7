//! One identity's use of a cache: whether it may read, and the reads.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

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
    store::{PartialList, Store},
};

/// A revoked permission ends within this time and that of one request.
const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
/// For a permission that is missing, or a review that got no answer.
const REVIEW_RETRY: Duration = Duration::from_secs(5);
const LONGEST_UNREVIEWED: Duration = Duration::from_secs(50);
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
    reviewed: Mutex<Instant>,
}

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    // It outlives the pass that first needs it, so it must not log as part of that pass.
    tokio::spawn(work.instrument(tracing::Span::none()))
}

fn reviewed_user<'a>(api: &'a Api, cache: &Cache) -> Option<&'a str> {
    api.impersonated().filter(|_| !matches!(cache.key.filter, Filter::Named(_)))
}

async fn keep_reviewing(informer: Weak<Informer>) {
    while let Some(informer) = informer.upgrade() {
        let allowed = informer.review().await;
        drop(informer);
        // Plugins that started together must not all ask at the same moment.
        let wait = if allowed { REVIEW_INTERVAL } else { REVIEW_RETRY };
        tokio::time::sleep(wait.mul_f64(0.8 + fastrand::f64() / 5.0)).await;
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
        let informer =
            Arc::new(Self { running: running.clone(), api: api.clone(), admission, reviewed: Instant::now().into() });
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
                || self.reviewed.lock().elapsed() < LONGEST_UNREVIEWED
                || !self.cache().staleness().is_zero())
    }

    /// Asks now, and returns whether the answer was yes.
    pub async fn review(&self) -> bool {
        let Some(user) = reviewed_user(&self.api, self.cache()) else { return true };
        let CacheKey { kind, namespace, filter, .. } = &self.cache().key;
        let mut result = Ok(());
        // A program with caches of its own needs no `get`, so its role may lack it. Whole objects need no later read.
        let verbs = if filter.is_verbatim() { &["list", "watch"][..] } else { &["list", "watch", "get"] };
        for &verb in verbs {
            let permission = Permission {
                namespace: namespace.clone(),
                group: kind.group().into(),
                resource: kind.plural.clone(),
                verb,
            };
            result = match self.api.may(&permission).await {
                Ok(true) => continue,
                Ok(false) => {
                    Err(Error::new(Cause::Forbidden, format!("forbidden: {user} may not {permission}; grant it")))
                }
                // While the API server is away no permission can be revoked, and failing every read would help nobody.
                Err(error) if !error.is(403) && self.last_answer_stands() => return false,
                Err(error) => Err(error.into()),
            };
            break;
        }
        *self.reviewed.lock() = Instant::now();
        self.cache().publish(&self.admission, result.map_err(|why| why.about(format!("cannot read {kind}"))));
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

    async fn loaded(&self) -> Result<(), Error> {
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

    /// Unpacks one at a time, and not under the lock.
    fn unpacked<F: FnOnce(&Store) -> Vec<Arc<Packed>>>(&self, find: F) -> impl Iterator<Item = Arc<Object>> + use<F> {
        let found = find(&self.cache().store.read());
        found.into_iter().map(|packed| Arc::new(packed.unpack()))
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        self.loaded().await?;
        Ok(self.unpacked(|store| store.get(key).cloned().into_iter().collect()).next())
    }

    /// Sorted by namespace and name.
    pub async fn list(&self, namespace: Option<&str>, selector: &Selector) -> Result<Vec<Arc<Object>>, Error> {
        self.loaded().await?;
        let demanded = LabelSketch::demanded_by(selector);
        let likely = self.unpacked(|store| {
            store.list(namespace).filter(|object| object.sketch.may_satisfy(demanded)).cloned().collect()
        });
        Ok(likely.filter(|object| object.matches(selector)).collect())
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

    pub async fn owned_by(&self, owner: u64) -> Result<Vec<Arc<Object>>, Error> {
        self.loaded().await?;
        Ok(self.unpacked(|store| store.owned_by(owner).cloned().collect()).collect())
    }

    /// What the cache last held, whatever the identity's permissions are now. For the host's own use, never a plugin's.
    pub fn last_seen(&self) -> impl Iterator<Item = Arc<Object>> {
        self.unpacked(|store| store.list(None).cloned().collect())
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
                reviewed: (Instant::now() - Duration::from_secs(seconds)).into(),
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
