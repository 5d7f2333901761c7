//! All caches of the process. A cache lives for as long as someone has a share in it.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use windlass_core::object::{Key, Kind, Object};

use crate::{
    api::Api,
    bodies::Bodies,
    cache::{Cache, CacheKey},
    informer::{Informer, Running, Users},
    watch::keep_current,
};

/// The longest that a new cache lets others load first.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Caches {
    by_kind: Mutex<HashMap<Kind, Vec<Weak<Running>>>>,
    bodies: Mutex<Bodies>,
}

impl Caches {
    pub fn informer(&self, key: &CacheKey, api: &Api) -> Arc<Informer> {
        self.informer_after(key, api, &[])
    }

    /// If the cache is new, it leaves the API server to `first` until those have loaded.
    pub fn informer_after(&self, key: &CacheKey, api: &Api, first: &[Arc<Informer>]) -> Arc<Informer> {
        let mut by_kind = self.by_kind.lock();
        let known = by_kind.entry(key.kind.clone()).or_default();
        known.retain(|running| running.strong_count() > 0);
        let existing = known.iter().filter_map(Weak::upgrade).find(|running| running.cache.key == *key);
        let running = existing.unwrap_or_else(|| {
            let (cache, users) = (Arc::new(Cache::new(key.clone())), Arc::<Users>::default());
            let running =
                Arc::new(Running::new(cache.clone(), users.clone(), load_after(cache, users, first.to_vec())));
            known.push(Arc::downgrade(&running));
            running
        });
        drop(by_kind);
        Informer::of(running, api)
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
    pub fn observe(&self, kind: &Kind, object: &Object) {
        self.covering(kind, &object.key).iter().for_each(|cache| cache.observe(object));
    }

    /// Takes an object that was seen gone out of every cache.
    pub fn forget(&self, kind: &Kind, key: &Key, uid_hash: u64) {
        self.bodies.lock().forget(uid_hash);
        for cache in self.covering(kind, key) {
            cache.update(|store| store.forget(key, uid_hash, u64::MAX));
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

async fn load_after(cache: Arc<Cache>, users: Arc<Users>, first: Vec<Arc<Informer>>) {
    let loaded = first.into_iter().map(|informer| async move { informer.settled().await });
    _ = tokio::time::timeout(LONGEST_DEFERRAL, futures::future::join_all(loaded)).await;
    keep_current(cache, users).await
}
