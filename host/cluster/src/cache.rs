//! One watched collection, shared by everyone who may read it.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use windlass_core::{
    abi::error::Error,
    object::{Kind, Object, mark, quick_hash},
};

use crate::store::{Change, Store};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    All,
    /// Only the children of plugins.
    Marked,
    /// One object, which RBAC can grant by its name. It is for the host's own use, so no access review guards it.
    Named(String),
}

impl Filter {
    pub(crate) fn label_selector(&self) -> Option<String> {
        (*self == Self::Marked).then(|| mark::LABEL.into())
    }

    pub(crate) fn field_selector(&self) -> Option<String> {
        let Self::Named(name) = self else { return None };
        Some(name_selector(name))
    }

    fn admits(&self, object: &Object) -> bool {
        match self {
            Self::All => true,
            Self::Marked => object.is_marked(),
            Self::Named(name) => object.key.name() == name,
        }
    }
}

pub(crate) fn name_selector(name: &str) -> String {
    format!("metadata.name={}", name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\="))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CacheKey {
    pub kind: Kind,
    /// None for all namespaces.
    pub namespace: Option<String>,
    pub filter: Filter,
    /// False to hold only metadata.
    pub full: bool,
}

/// Called on the task that made the change, so it must not wait.
pub trait Listener: Send + Sync {
    fn changed(&self, cache: &Cache, old: Option<&Object>, new: Option<&Object>);
    /// An object of a list that is still arriving, in a cache that answers no reads yet.
    fn loading(&self, _cache: &Cache, _object: &Object) {}
    /// Reads have begun or ceased to fail.
    fn availability_changed(&self, cache: &Cache);
    /// The cluster has gone back to an older revision, so the cache was emptied and is loading again. The listener must
    /// drop what it has concluded from objects and their resourceVersions.
    fn reset(&self, _cache: &Cache) {}
}

/// Whether reads succeed. It is none while they would wait.
pub(crate) type Availability = Option<Result<(), Error>>;

pub struct Cache {
    pub key: CacheKey,
    /// A hash of `key`.
    pub id: u64,
    pub(crate) store: RwLock<Store>,
    pub(crate) availability: watch::Sender<Availability>,
    /// Tells the watch to start again with a list.
    pub(crate) was_reset: Notify,
    contact: Mutex<Contact>,
    listeners: RwLock<Vec<Weak<dyn Listener>>>,
}

struct Contact {
    last: Instant,
    lost: bool,
}

impl Cache {
    pub(crate) fn new(key: CacheKey) -> Self {
        Self {
            id: quick_hash(&key),
            key,
            store: RwLock::default(),
            availability: watch::Sender::new(None),
            was_reset: Notify::new(),
            contact: Mutex::new(Contact { last: Instant::now(), lost: false }),
            listeners: RwLock::default(),
        }
    }

    pub fn listen(&self, listener: &Weak<dyn Listener>) {
        let mut listeners = self.listeners.write();
        listeners.retain(|other| other.strong_count() > 0 && !other.ptr_eq(listener));
        listeners.push(listener.clone());
    }

    fn listeners(&self) -> Vec<Arc<dyn Listener>> {
        self.listeners.read().iter().filter_map(Weak::upgrade).collect()
    }

    /// Listeners hear of a change only after it can be read, so one who subscribes and then reads misses nothing.
    pub(crate) fn update<C: IntoIterator<Item = Change>>(&self, change: impl FnOnce(&mut Store) -> C) {
        let changes = change(&mut self.store.write());
        // Nobody has read a cache that has not loaded, and its listeners get `availability_changed` when it has.
        if !self.has_loaded() {
            return;
        }
        let listeners = std::cell::LazyCell::new(|| self.listeners());
        for (old, new) in changes {
            let old = old.map(|old| old.unpack());
            let new = new.map(|new| new.unpack());
            for listener in listeners.iter() {
                listener.changed(self, old.as_ref(), new.as_ref());
            }
        }
    }

    /// Takes the answer to a write or a live read.
    pub(crate) fn observe(&self, object: &Object) {
        if !self.key.filter.admits(object) {
            self.update(|store| store.forget(&object.key, object.uid_hash, object.version));
        } else if self.key.full {
            self.update(|store| store.observed(object));
        } else {
            self.update(|store| store.observed(&object.without_body()));
        }
    }

    /// Forgets everything. Reads wait until the next list has ended.
    pub(crate) fn reset(&self) {
        self.availability.send_replace(None);
        *self.store.write() = Store::default();
        for listener in self.listeners() {
            listener.reset(self);
        }
    }

    pub(crate) fn announce(&self, object: &Object) {
        if !self.has_loaded() {
            for listener in self.listeners() {
                listener.loading(self, object);
            }
        }
    }

    /// Sets whether reads succeed, for the cache itself or for one user of it, and tells the listeners of a change.
    pub(crate) fn publish(&self, channel: &watch::Sender<Availability>, new: Result<(), Error>) {
        let old = channel.send_replace(Some(new.clone()));
        if old.is_none_or(|old| old.map_err(|why| why.cause) != new.map_err(|why| why.cause)) {
            for listener in self.listeners() {
                listener.availability_changed(self);
            }
        }
    }

    pub(crate) fn in_contact(&self) {
        *self.contact.lock() = Contact { last: Instant::now(), lost: false };
    }

    pub(crate) fn lose_contact(&self) {
        self.contact.lock().lost = true;
    }

    /// For how long it has been answering reads without a working watch; zero while it has one.
    pub fn staleness(&self) -> Duration {
        let contact = self.contact.lock();
        if contact.lost && self.has_loaded() { contact.last.elapsed() } else { Duration::ZERO }
    }

    /// Whether it answers reads.
    pub(crate) fn has_loaded(&self) -> bool {
        matches!(*self.availability.borrow(), Some(Ok(())))
    }

    pub fn was_ever_listed(&self) -> bool {
        self.store.read().was_ever_listed()
    }

    /// Of the latest list or watch event; 0 before the first.
    pub fn resource_version(&self) -> u64 {
        self.store.read().watched_to()
    }

    /// The number of objects, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        self.store.read().size()
    }
}
