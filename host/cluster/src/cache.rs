//! One watched collection, shared by everyone who may read it.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use windlass_core::{
    abi::error::Error,
    object::{Kind, Object, Packed, mark, quick_hash},
};

use crate::{
    feed::{Change, Feed, Interruption},
    selection::Selection,
    store::Store,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    All,
    /// Only the children of plugins.
    Marked,
    /// One object, which RBAC can grant by its name. It is for the host's own use, so no access review guards it.
    Named(String),
    /// For resident plugins. Its objects keep all their annotations, and only `Caches::observe_text` writes ahead.
    Verbatim(Selection),
}

impl Filter {
    pub(crate) fn label_selector(&self) -> Option<String> {
        match self {
            Self::Marked => Some(mark::LABEL.into()),
            Self::Verbatim(selection) if !selection.labels.is_empty() => Some(selection.labels.to_string()),
            _ => None,
        }
    }

    pub(crate) fn field_selector(&self) -> Option<String> {
        match self {
            Self::Named(name) => Some(name_selector(name)),
            Self::Verbatim(selection) if !selection.fields.is_empty() => Some(selection.fields.clone()),
            _ => None,
        }
    }

    /// None if only the API server can tell.
    pub fn admits(&self, object: &Object) -> Option<bool> {
        match self {
            Self::All => Some(true),
            Self::Marked => Some(object.is_marked()),
            Self::Named(name) => Some(object.key.name() == name),
            Self::Verbatim(selection) => selection.admits(object),
        }
    }

    pub(crate) fn is_verbatim(&self) -> bool {
        matches!(self, Self::Verbatim(_))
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

impl CacheKey {
    /// An object in the form in which this cache holds it.
    pub fn parse(&self, text: &str) -> serde_json::Result<Object> {
        match &self.filter {
            Filter::Verbatim(selection) => {
                Object::parse_verbatim(text, &self.kind, self.full, selection.managed_fields)
            }
            _ => Object::parse(text, &self.kind, self.full),
        }
    }
}

/// Called on the task that made the change, so it must neither wait nor change a cache.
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
    /// Held from a change until the listeners have heard of it.
    updating: Mutex<()>,
    listeners: RwLock<Vec<Weak<dyn Listener>>>,
    /// Used only while `store` is locked, which keeps each feed in order.
    feeds: Mutex<Vec<Weak<Feed>>>,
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
            updating: Mutex::default(),
            listeners: RwLock::default(),
            feeds: Mutex::default(),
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
    ///
    /// They have heard of all that the cache holds when this returns. Otherwise a pass could end before the watch has
    /// told of the pass's own write, which would then look like another's.
    pub(crate) fn update<C: IntoIterator<Item = Change>>(&self, change: impl FnOnce(&mut Store) -> C) {
        let _updating = self.updating.lock();
        let changes = {
            let mut store = self.store.write();
            let changes = Vec::from_iter(change(&mut store));
            self.tell_feeds(&store, &changes);
            changes
        };
        // Nobody has read a cache that has not loaded, and its listeners get `availability_changed` when it has.
        if !self.has_loaded() {
            return;
        }
        let listeners = std::cell::LazyCell::new(|| self.listeners());
        for (old, new) in changes.into_iter().filter(|_| !listeners.is_empty()) {
            let old = old.map(|old| old.unpack());
            let new = new.map(|new| new.unpack());
            for listener in listeners.iter() {
                listener.changed(self, old.as_ref(), new.as_ref());
            }
        }
    }

    /// Returns what the cache holds now, and gives the feed each change after that.
    pub(crate) fn feed(&self, feed: &Arc<Feed>) -> Vec<Arc<Packed>> {
        let store = self.store.read();
        let mut feeds = self.feeds.lock();
        feeds.retain(|other| other.strong_count() > 0);
        feeds.push(Arc::downgrade(feed));
        store.list(None).cloned().collect()
    }

    fn tell_feeds(&self, store: &Store, changes: &[Change]) {
        // A state that a write has overtaken never enters the store, and would take a feed back in time.
        let is_held = |new: &Arc<Packed>| store.get(&new.key).is_some_and(|held| Arc::ptr_eq(held, new));
        for feed in self.feeds.lock().iter().filter_map(Weak::upgrade) {
            changes.iter().filter(|(_, new)| new.as_ref().is_none_or(is_held)).for_each(|change| feed.push(change));
        }
    }

    /// Takes the answer to a write or a live read.
    pub(crate) fn observe(&self, object: &Object) {
        match self.key.filter.admits(object) {
            Some(false) => self.update(|store| store.forget(&object.key, object.uid_hash, object.version)),
            Some(true) if self.key.full => self.update(|store| store.observed(object)),
            Some(true) => self.update(|store| store.observed(&object.without_body())),
            None => {}
        }
    }

    /// Forgets everything. Reads wait until the next list has ended.
    pub(crate) fn reset(&self) {
        self.availability.send_replace(None);
        let mut store = self.store.write();
        *store = Store::default();
        self.feeds
            .lock()
            .drain(..)
            .filter_map(|feed| feed.upgrade())
            .for_each(|it| it.interrupt(Interruption::Restore));
        drop(store);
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

    /// Of the latest list or watch event that the listeners have heard of; 0 before the first.
    pub fn resource_version(&self) -> u64 {
        let _updating = self.updating.lock();
        self.store.read().watched_to()
    }

    /// The number of objects, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        self.store.read().size()
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use serde_json::json;

    use super::*;

    /// Stays in its call until it is told to leave, as a thread does that has lost its core.
    struct Stalled {
        entered: mpsc::Sender<()>,
        leave: Mutex<mpsc::Receiver<()>>,
        order: Mutex<Vec<&'static str>>,
    }

    impl Listener for Stalled {
        fn changed(&self, _: &Cache, _: Option<&Object>, _: Option<&Object>) {
            self.entered.send(()).unwrap();
            _ = self.leave.lock().recv_timeout(Duration::from_millis(200));
            self.order.lock().push("heard");
        }

        fn availability_changed(&self, _: &Cache) {}
    }

    #[test]
    fn a_write_returns_only_after_the_listeners_have_heard_of_it_from_the_watch() {
        let kind = Kind::new("v1", "Node", "nodes", false);
        let value = json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": "5"}});
        let object = Object::from_value(&value, &kind).unwrap();
        let cache = Cache::new(CacheKey { kind, namespace: None, filter: Filter::All, full: true });
        cache.publish(&cache.availability, Ok(()));
        let ((entered, has_entered), (let_go, leave)) = (mpsc::channel(), mpsc::channel());
        let listener = Arc::new(Stalled { entered, leave: leave.into(), order: Mutex::default() });
        cache.listen(&(Arc::downgrade(&listener) as Weak<dyn Listener>));
        thread::scope(|scope| {
            scope.spawn(|| cache.update(|store| store.watched(&object, false)));
            has_entered.recv().unwrap();
            cache.observe(&object);
            listener.order.lock().push("returned");
            let_go.send(()).unwrap();
        });
        assert_eq!(*listener.order.lock(), ["heard", "returned"]);
    }
}
