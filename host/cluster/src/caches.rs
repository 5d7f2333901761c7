//! All caches of the process, and each identity's share in them. A cache lives for as long as someone has a share.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use windlass_core::{
    failure::{Cause, Failure},
    manifest::Kind,
    mark,
    object::{Key, Object},
    rights::Right,
    selector::Selector,
};

use crate::{
    api::Api,
    bodies::Bodies,
    cache::{Availability, Cache, CacheKey, Filter},
    watch::keep_current,
};

/// A revoked right ends within this time and that of one request.
const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
/// For a right that is missing, or a review that got no answer.
const REVIEW_RETRY: Duration = Duration::from_secs(5);
const LONGEST_UNREVIEWED: Duration = Duration::from_secs(50);
/// Shorter than a pass's default time limit, so that the plugin gets a typed error and can report it.
const READ_PATIENCE: Duration = Duration::from_secs(20);

struct Running {
    cache: Arc<Cache>,
    _watch: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Caches {
    by_kind: Mutex<HashMap<Kind, Vec<Weak<Running>>>>,
    bodies: Mutex<Bodies>,
}

/// One identity's use of a cache. An impersonated identity reads only while an access review allows it.
pub struct Share {
    running: Arc<Running>,
    api: Api,
    admission: watch::Sender<Availability>,
    reviewed: Mutex<Instant>,
}

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
    // It outlives the pass that first needs it, so it must not log as part of that pass.
    tokio::spawn(work.instrument(tracing::Span::none()))
}

impl Caches {
    pub fn share(&self, key: &CacheKey, api: &Api) -> Arc<Share> {
        let running = {
            let mut by_kind = self.by_kind.lock();
            let known = by_kind.entry(key.kind.clone()).or_default();
            known.retain(|running| running.strong_count() > 0);
            let existing = known.iter().filter_map(Weak::upgrade).find(|running| running.cache.key == *key);
            existing.unwrap_or_else(|| {
                let cache = Arc::new(Cache::new(key.clone()));
                let running =
                    Arc::new(Running { _watch: AbortOnDropHandle::new(spawn(keep_current(cache.clone()))), cache });
                known.push(Arc::downgrade(&running));
                running
            })
        };
        let mut users = running.cache.users.lock();
        users.retain(|user| user.strong_count() > 0);
        if let Some(share) =
            users.iter().filter_map(Weak::upgrade).find(|user| user.api.impersonated() == api.impersonated())
        {
            return share;
        }
        let admission = watch::Sender::new(api.impersonated().is_none().then_some(Ok(())));
        let share =
            Arc::new(Share { running: running.clone(), api: api.clone(), admission, reviewed: Instant::now().into() });
        users.push(Arc::downgrade(&share));
        if api.impersonated().is_some() {
            spawn(keep_reviewing(Arc::downgrade(&share)));
        } else {
            running.cache.user_admitted.notify_one();
        }
        share
    }

    pub fn all(&self) -> Vec<Arc<Cache>> {
        let by_kind = self.by_kind.lock();
        by_kind.values().flatten().filter_map(Weak::upgrade).map(|running| running.cache.clone()).collect()
    }

    fn covering(&self, kind: &Kind, key: &Key) -> Vec<Arc<Cache>> {
        let by_kind = self.by_kind.lock();
        let caches =
            by_kind.get(kind).into_iter().flatten().filter_map(Weak::upgrade).map(|running| running.cache.clone());
        caches
            .filter(|cache| cache.key.namespace.is_none() || cache.key.namespace.as_deref() == key.namespace())
            .collect()
    }

    /// Puts the answer to a write or a live read into every cache that it belongs in.
    pub fn observe(&self, kind: &Kind, object: &Arc<Object>) {
        let header = std::cell::LazyCell::new(|| Arc::new(object.without_body()));
        for cache in self.covering(kind, &object.key) {
            if cache.key.filter == Filter::Marked && object.label(mark::LABEL).is_none() {
                cache.update(|store| store.forget(&object.key, object.incarnation, object.version));
            } else {
                cache.update(|store| store.observed(if cache.key.whole { object.clone() } else { header.clone() }));
            }
        }
    }

    /// Takes an object that was seen gone out of every cache.
    pub fn forget(&self, kind: &Kind, key: &Key, incarnation: u64) {
        self.bodies.lock().forget(incarnation);
        for cache in self.covering(kind, key) {
            cache.update(|store| store.forget(key, incarnation, u64::MAX));
        }
    }

    /// The whole object, if it was kept and has not changed. Having its header is proof of the right to list it.
    pub fn body_of(&self, header: &Object) -> Option<Arc<Object>> {
        self.bodies.lock().of(header)
    }

    pub fn keep_body(&self, object: Arc<Object>) {
        self.bodies.lock().keep(object);
    }
}

async fn keep_reviewing(share: Weak<Share>) {
    while let Some(share) = share.upgrade() {
        let allowed = share.review().await;
        drop(share);
        tokio::time::sleep(if allowed { REVIEW_INTERVAL } else { REVIEW_RETRY }).await;
    }
}

impl Share {
    pub fn cache(&self) -> &Cache {
        &self.running.cache
    }

    pub(crate) fn api(&self) -> &Api {
        &self.api
    }

    pub(crate) fn is_admitted(&self) -> bool {
        matches!(*self.admission.borrow(), Some(Ok(())))
    }

    /// A yes that cannot be renewed must not go on yielding fresh objects.
    fn last_answer_stands(&self) -> bool {
        let known = self.admission.borrow().is_some();
        known
            && (!self.is_admitted()
                || self.reviewed.lock().elapsed() < LONGEST_UNREVIEWED
                || !self.cache().staleness().is_zero())
    }

    /// Asks now, and returns whether the answer was yes.
    pub async fn review(&self) -> bool {
        let Some(user) = self.api.impersonated() else { return true };
        let CacheKey { kind, namespace, .. } = &self.cache().key;
        let mut verdict = Ok(());
        for verb in ["list", "watch", "get"] {
            let right =
                Right { namespace: namespace.clone(), group: kind.group().into(), resource: kind.plural.clone(), verb };
            verdict = match self.api.may(&right).await {
                Ok(true) => continue,
                Ok(false) => {
                    Err(Failure::new(Cause::Forbidden, format!("forbidden: {user} may not {right}; grant it")))
                }
                // While the API server is away no right can be revoked, and failing every read would help nobody.
                Err(refusal) if !refusal.is(403) && self.last_answer_stands() => return false,
                Err(refusal) => Err(refusal.failure),
            };
            break;
        }
        *self.reviewed.lock() = Instant::now();
        self.cache().publish(&self.admission, verdict.map_err(|why| why.about(format!("cannot read {kind}"))));
        if self.is_admitted() {
            self.cache().user_admitted.notify_one();
        }
        self.is_admitted()
    }

    /// Whether a read would succeed now; none if it would wait.
    pub fn availability(&self) -> Option<Result<(), Failure>> {
        match self.admission.borrow().clone()? {
            Ok(()) => self.cache().availability.borrow().clone(),
            refused => Some(refused),
        }
    }

    /// Waits until reads succeed or fail. Every request on the way has a deadline, so this ends.
    pub async fn settled(&self) -> Result<(), Failure> {
        let (mut admission, mut availability) = (self.admission.subscribe(), self.cache().availability.subscribe());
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

    async fn loaded(&self) -> Result<(), Failure> {
        if let Some(known) = self.availability() {
            return known;
        }
        tokio::time::timeout(READ_PATIENCE, self.settled()).await.unwrap_or_else(|_| {
            Err(Failure::new(
                Cause::Unavailable,
                format!("cannot list {}: its cache has not loaded yet", self.cache().key.kind),
            ))
        })
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        self.loaded().await?;
        Ok(self.cache().store.read().get(key).cloned())
    }

    /// Sorted by namespace and name.
    pub async fn list(&self, namespace: Option<&str>, selector: &Selector) -> Result<Vec<Arc<Object>>, Failure> {
        self.loaded().await?;
        Ok(self.cache().store.read().list(namespace).filter(|object| object.matches(selector)).cloned().collect())
    }

    pub async fn owned_by(&self, owner: u64) -> Result<Vec<Arc<Object>>, Failure> {
        self.loaded().await?;
        Ok(self.cache().store.read().owned_by(owner).cloned().collect())
    }

    /// What the cache last held, whatever the identity's rights are now. For the host's own use, never a plugin's.
    pub fn last_seen(&self) -> Vec<Arc<Object>> {
        self.cache().store.read().list(None).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_right_that_cannot_be_reviewed_lapses_unless_the_cache_has_no_watch_either() {
        // Bound and not listening, so each review is refused a connection.
        let server = tokio::net::TcpSocket::new_v4().unwrap();
        server.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let config = kube::Config::new(format!("http://{}", server.local_addr().unwrap()).parse().unwrap());
        let api = Api::new(config, crate::Options::default()).unwrap().impersonating("plugin").unwrap();

        for (seconds, watching, readable) in [(45, true, true), (51, true, false), (51, false, true)] {
            let kind = Kind::new("v1", "Secret", "secrets", true);
            let cache = Arc::new(Cache::new(CacheKey { kind, namespace: None, filter: Filter::All, whole: false }));
            cache.publish(&cache.availability, Ok(()));
            if !watching {
                cache.lose_contact();
            }
            let share = Share {
                running: Running { cache, _watch: AbortOnDropHandle::new(spawn(async {})) }.into(),
                api: api.clone(),
                admission: watch::Sender::new(Some(Ok(()))),
                reviewed: (Instant::now() - Duration::from_secs(seconds)).into(),
            };
            assert!(!share.review().await);
            assert_eq!(share.get(&Key::new("home", "a")).await.is_ok(), readable, "{seconds} s, watching: {watching}");
        }
    }
}
