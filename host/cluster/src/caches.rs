//! All caches of the process. A cache lives for as long as someone holds an informer of it.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use windlass_core::object::{Key, Kind, Object};

use crate::{
    api::Api,
    bodies::Bodies,
    cache::{Cache, CacheKey},
    informer::{Informer, Running, Users},
    watch::{OnRestore, keep_current},
};

/// The longest that a new cache lets others load first.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Caches {
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    by_kind: Mutex<HashMap<Kind, Vec<Weak<Running>>>>,
    bodies: Mutex<Bodies>,
    epoch: AtomicU64,
}

impl State {
    fn all(&self) -> Vec<Arc<Cache>> {
        let by_kind = self.by_kind.lock();
        by_kind.values().flatten().filter_map(Weak::upgrade).map(|running| running.cache.clone()).collect()
    }

    /// When one cache finds that the cluster has gone back, none can be trusted.
    fn reset(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        *self.bodies.lock() = Bodies::default();
        let caches = self.all();
        // No cache may load again, and start passes, while another still holds objects from before.
        for cache in &caches {
            cache.reset();
        }
        for cache in &caches {
            cache.was_reset.notify_one();
        }
    }
}

impl Caches {
    pub fn informer(&self, key: &CacheKey, api: &Api) -> Arc<Informer> {
        self.informer_after(key, api, &[])
    }

    /// If the cache is new, it leaves the API server to `first` until those have loaded.
    pub fn informer_after(&self, key: &CacheKey, api: &Api, first: &[Arc<Informer>]) -> Arc<Informer> {
        let mut by_kind = self.state.by_kind.lock();
        let known = by_kind.entry(key.kind.clone()).or_default();
        known.retain(|running| running.strong_count() > 0);
        let existing = known.iter().filter_map(Weak::upgrade).find(|running| running.cache.key == *key);
        let running = existing.unwrap_or_else(|| {
            let cache = Arc::new(Cache::new(key.clone()));
            let users = Arc::<Users>::default();
            // The state holds the caches weakly, so a watch that holds the state keeps none of them alive.
            let state = self.state.clone();
            let watch = load_after(cache.clone(), users.clone(), first.to_vec(), Arc::new(move || state.reset()));
            let running = Arc::new(Running::new(cache, users, watch));
            known.push(Arc::downgrade(&running));
            running
        });
        drop(by_kind);
        Informer::of(running, api)
    }

    pub fn all(&self) -> Vec<Arc<Cache>> {
        self.state.all()
    }

    /// How often the cluster has gone back to an older revision. resourceVersions compare only within one epoch.
    pub fn epoch(&self) -> u64 {
        self.state.epoch.load(Ordering::SeqCst)
    }

    fn covering(&self, kind: &Kind, key: &Key) -> Vec<Arc<Cache>> {
        let by_kind = self.state.by_kind.lock();
        let caches =
            by_kind.get(kind).into_iter().flatten().filter_map(Weak::upgrade).map(|running| running.cache.clone());
        caches
            .filter(|cache| cache.key.namespace.is_none() || cache.key.namespace.as_deref() == key.namespace())
            .collect()
    }

    /// Puts the answer to a write or a live read into every cache that it belongs in.
    pub fn observe(&self, kind: &Kind, object: &Object) {
        for cache in self.covering(kind, &object.key).iter().filter(|cache| !cache.key.filter.is_verbatim()) {
            cache.observe(object);
        }
    }

    /// As `observe`, for an answer as the server has sent it.
    pub fn observe_text(&self, kind: &Kind, key: &Key, text: &str) {
        for cache in self.covering(kind, key) {
            if let Ok(object) = (CacheKey { full: true, ..cache.key.clone() }).parse(text) {
                cache.observe(&object);
            }
        }
    }

    /// The kind with this plural, if it is cached.
    pub fn kind_named(&self, api_version: &str, plural: &str) -> Option<Kind> {
        let by_kind = self.state.by_kind.lock();
        let is_live = |caches: &Vec<Weak<Running>>| caches.iter().any(|running| running.strong_count() > 0);
        let mut named = by_kind.iter().filter(|(kind, _)| kind.api_version == api_version && kind.plural == plural);
        named.find(|(_, caches)| is_live(caches)).map(|(kind, _)| kind.clone())
    }

    /// Takes an object that was seen gone out of every cache.
    pub fn forget(&self, kind: &Kind, key: &Key, uid_hash: u64) {
        self.forget_since(kind, key, uid_hash, 0);
    }

    /// As `forget`, where the answer gives the version at which it went.
    pub fn forget_since(&self, kind: &Kind, key: &Key, uid_hash: u64, version: u64) {
        self.state.bodies.lock().forget(uid_hash);
        for cache in self.covering(kind, key) {
            cache.update(|store| store.deleted(key, uid_hash, version));
        }
    }

    /// The full object, if it was kept and has not changed. A caller that has its metadata was allowed to list it.
    pub fn body_of(&self, header: &Object) -> Option<Arc<Object>> {
        let body = self.state.bodies.lock().of(header)?;
        Some(Arc::new(body.unpack())).filter(|body| body.metadata_json() == *header.json())
    }

    /// Whether `body_of` is likely to find it.
    pub fn has_body_of(&self, header: &Object) -> bool {
        self.state.bodies.lock().of(header).is_some()
    }

    pub fn keep_body(&self, object: &Object) {
        self.state.bodies.lock().keep(object);
    }
}

async fn load_after(cache: Arc<Cache>, users: Arc<Users>, first: Vec<Arc<Informer>>, on_restore: OnRestore) {
    let loaded = first.into_iter().map(|informer| async move { informer.settled().await });
    _ = tokio::time::timeout(LONGEST_DEFERRAL, futures::future::join_all(loaded)).await;
    keep_current(cache, users, on_restore).await
}
