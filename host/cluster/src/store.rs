//! The contents of one cache. The watch fills it; what the host has written or read live is put in ahead of the watch,
//! so that a pass sees earlier writes however far the watch lags. A resourceVersion of 0 cannot be ordered, so such an
//! object is only ever taken from the watch.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use windlass_core::object::{Key, Object, Packed, Packer};

use crate::feed::Change;

/// What a live list found in one part of a collection.
pub(crate) struct PartialList {
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub version: u64,
    pub found: HashSet<Key>,
}

impl PartialList {
    fn missed(&self, key: &Key) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| key.namespace() == Some(namespace))
            && self.name.as_deref().is_none_or(|name| key.name() == name)
            && !self.found.contains(key)
    }
}

#[derive(Default)]
pub(crate) struct Store {
    objects: BTreeMap<Key, Arc<Packed>>,
    packer: Packer,
    by_owner: BTreeSet<(u64, Key)>,
    /// Objects seen gone before the watch has said so, with the version that they last had.
    gone: HashMap<Key, u64>,
    /// How far the watch has come.
    watched_to: u64,
    /// While a list is under way: what has been put in or taken out since it began.
    touched: Option<HashSet<Key>>,
    /// Live lists made before the first full list ended. The full list may show an earlier state than they did.
    partial_lists: Vec<PartialList>,
    listed: bool,
    bytes: usize,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Packed>> {
        self.objects.get(key)
    }

    pub fn list<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Arc<Packed>> {
        let within = move |object: &&Arc<Packed>| namespace.is_none() || object.key.namespace() == namespace;
        self.objects.range(Key::new(namespace.unwrap_or_default(), "")..).map(|(_, object)| object).take_while(within)
    }

    pub fn owned_by(&self, owner: u64) -> impl Iterator<Item = &Arc<Packed>> {
        let entries = self.by_owner.range((owner, Key::new("", ""))..).take_while(move |(other, _)| *other == owner);
        entries.filter_map(|(_, key)| self.objects.get(key))
    }

    pub fn was_ever_listed(&self) -> bool {
        self.listed
    }

    pub fn watched_to(&self) -> u64 {
        self.watched_to
    }

    /// The number of objects, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.objects.len(), self.bytes)
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<Packed>> {
        let old = self.objects.remove(key)?;
        for owner in &old.owners {
            self.by_owner.remove(&(*owner, key.clone()));
        }
        self.bytes -= old.size();
        Some(old)
    }

    /// Reusing what is unchanged keeps a second list from doubling the memory.
    pub fn pack(&mut self, object: &Object) -> Arc<Packed> {
        let same = self.get(&object.key).filter(|old| old.has_text_of(object)).cloned();
        same.unwrap_or_else(|| self.packer.pack(object).into())
    }

    fn put(&mut self, object: &Object) -> Change {
        let packed = self.packer.pack(object);
        self.insert(packed.into())
    }

    fn insert(&mut self, object: Arc<Packed>) -> Change {
        let old = self.remove(&object.key);
        self.gone.remove(&object.key);
        self.by_owner.extend(object.owners.iter().map(|owner| (*owner, object.key.clone())));
        self.bytes += object.size();
        self.objects.insert(object.key.clone(), object.clone());
        (old, Some(object))
    }

    fn touch(&mut self, key: &Key) {
        if let Some(touched) = &mut self.touched {
            touched.insert(key.clone());
        }
    }

    fn known_version(&self, key: &Key) -> u64 {
        self.objects.get(key).map(|object| object.version).or(self.gone.get(key).copied()).unwrap_or(0)
    }

    /// Takes an event of the watch that only repeats the answer to a write, and returns whether it was one.
    pub fn watched_own_write(&mut self, key: &Key, version: u64) -> bool {
        let is_own_write = version != 0 && self.get(key).is_some_and(|known| known.version == version);
        if is_own_write {
            self.watched_to = self.watched_to.max(version);
        }
        is_own_write
    }

    /// An event of the watch.
    pub fn watched(&mut self, object: &Object, deleted: bool) -> Option<Change> {
        self.watched_to = self.watched_to.max(object.version);
        let known = self.known_version(&object.key);
        if object.version != 0 && object.version < known {
            // Overtaken by a write of ours, but still someone's change that no pass may have seen.
            return Some((None, Some(self.pack(object))));
        }
        if deleted {
            self.gone.remove(&object.key);
            return self.remove(&object.key).map(|old| (Some(old), None));
        }
        (object.version == 0 || object.version > known).then(|| self.put(object))
    }

    /// The answer to a write or a live read.
    pub fn observed(&mut self, object: &Object) -> Option<Change> {
        // Once the watch is past this version it knows better: the object may have been deleted since.
        let is_newer = object.version > self.watched_to.max(self.known_version(&object.key));
        let wrongly_gone = self.gone.get(&object.key).is_some_and(|last| object.version >= *last);
        // A change to the CRD changes what is pruned and defaulted, and not the version.
        let reshaped = self
            .get(&object.key)
            .is_some_and(|old| old.version == object.version && old.version != 0 && !old.has_text_of(object));
        if !(is_newer || wrongly_gone || reshaped) {
            return None;
        }
        self.touch(&object.key);
        Some(self.put(object))
    }

    /// The object with this UID was found to have gone, or at `before` to have left the cache's filter.
    pub fn forget(&mut self, key: &Key, uid_hash: u64, before: u64) -> Option<Change> {
        let known = self.get(key).filter(|known| known.uid_hash == uid_hash)?.version;
        if !(1..before).contains(&known) {
            return None;
        }
        self.touch(key);
        self.gone.insert(key.clone(), known);
        Some((self.remove(key), None))
    }

    /// As `forget`, for a deletion whose version is known. The watch's earlier events then do not bring the object back.
    pub fn deleted(&mut self, key: &Key, uid_hash: u64, version: u64) -> Option<Change> {
        let change = self.forget(key, uid_hash, u64::MAX)?;
        self.gone.entry(key.clone()).and_modify(|last| *last = version.max(*last));
        Some(change)
    }

    /// Takes a live list that was read ahead of the first full one. False if it comes too late for that.
    pub fn read_ahead(&mut self, partial: PartialList, objects: &[Object]) -> bool {
        if self.listed {
            return false;
        }
        let missed: Vec<Key> = (self.list(partial.namespace.as_deref()))
            .filter(|old| old.version < partial.version && partial.missed(&old.key))
            .map(|old| old.key.clone())
            .collect();
        for key in &missed {
            self.remove(key);
        }
        for object in objects {
            self.observed(object);
        }
        self.partial_lists.push(partial);
        true
    }

    /// Whether a list contradicts what the store has seen, which shows that the cluster's storage has gone back to an
    /// older revision. The revision may have moved past ours again since then.
    pub fn is_contradicted_by(&self, listed: &[Arc<Packed>], version: u64) -> bool {
        // An aggregated API need not order its resourceVersions.
        let is_ordered = version != 0 && listed.iter().all(|object| object.version <= version);
        if !self.listed || !is_ordered {
            return false;
        }
        // What was written or read while the list was under way may be newer than the list.
        let predates_list = |key: &Key| self.touched.as_ref().is_none_or(|touched| !touched.contains(key));
        let is_from_the_future = |held: &Arc<Packed>| held.version > version && predates_list(&held.key);
        let is_unexpected = |object: &Arc<Packed>| {
            let known = self.known_version(&object.key);
            let watch_missed_it = known < object.version && object.version <= self.watched_to;
            object.version != 0 && (object.version < known || watch_missed_it) && predates_list(&object.key)
        };
        version < self.watched_to || self.objects.values().any(is_from_the_future) || listed.iter().any(is_unexpected)
    }

    /// The highest resourceVersion that the store has seen.
    pub fn newest_version(&self) -> u64 {
        self.objects.values().map(|object| object.version).fold(self.watched_to, u64::max)
    }

    pub fn begin_list(&mut self) {
        self.touched = Some(HashSet::new());
    }

    /// Takes the list as the truth, except for what was learnt while it was under way and may be newer.
    pub fn end_list(&mut self, listed: Vec<Arc<Packed>>, version: u64) -> Vec<Change> {
        let touched = self.touched.take().unwrap_or_default();
        let listed_keys: HashSet<Key> = listed.iter().map(|object| object.key.clone()).collect();
        self.gone.retain(|key, last| touched.contains(key) && (listed_keys.contains(key) || *last > version));
        for later in std::mem::take(&mut self.partial_lists).iter().filter(|partial| partial.version > version) {
            for key in listed_keys.iter().filter(|key| later.missed(key)) {
                // One that is held by now was made again afterwards.
                if self.objects.get(key).is_none_or(|held| held.version <= version) {
                    self.remove(key);
                    self.gone.insert(key.clone(), later.version);
                }
            }
        }
        let newer = |object: &Packed| touched.contains(&object.key) && object.version > version;
        let vanished = self.objects.values().filter(|old| !listed_keys.contains(&old.key) && !newer(old));
        let vanished: Vec<Key> = vanished.map(|old| old.key.clone()).collect();
        let mut changes: Vec<Change> = vanished.iter().map(|key| (self.remove(key), None)).collect();
        for object in listed {
            let same = |old: &Arc<Packed>| Arc::ptr_eq(old, &object) || old.has_text_of(&object.unpack());
            let stands = self.get(&object.key).is_some_and(|old| same(old) || newer(old));
            if !stands && self.gone.get(&object.key).is_none_or(|last| object.version > *last) {
                changes.push(self.insert(object));
            }
        }
        self.watched_to = version;
        self.listed = true;
        changes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    fn object(version: u64) -> Object {
        let value = json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": version.to_string()}});
        Object::from_value(&value, &Kind::new("v1", "Node", "nodes", false)).unwrap()
    }

    fn version(store: &Store) -> Option<u64> {
        store.get(&object(0).key).map(|object| object.version)
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write_but_is_still_heard() {
        let mut store = Store::default();
        store.observed(&object(10));
        assert!(store.watched(&object(8), false).is_some());
        assert!(store.watched(&object(10), false).is_none());
        assert_eq!(version(&store), Some(10));
    }

    #[test]
    fn an_object_that_a_changed_crd_reshapes_is_taken_at_the_same_version() {
        let mut value = object(10).value();
        value["spec"] = json!({"added": true});
        let reshaped = Object::from_value(&value, &Kind::new("v1", "Node", "nodes", false)).unwrap();
        let (mut read, mut listed) = (Store::default(), Store::default());
        read.watched(&object(10), false);
        listed.watched(&object(10), false);
        assert!(read.observed(&reshaped).is_some());
        let reshaped = listed.pack(&reshaped);
        assert_eq!(listed.end_list(vec![reshaped], 10).len(), 1);
    }

    #[test]
    fn only_the_version_that_is_held_is_an_own_write() {
        let mut store = Store::default();
        store.observed(&object(10));
        assert_eq!(
            [0, 9, 10, 11].map(|version| store.watched_own_write(&object(0).key, version)),
            [false, false, true, false]
        );
    }

    #[test]
    fn a_list_does_not_bring_back_what_a_later_live_read_missed() {
        for (missed_at, name, expected) in [(20, "a", None), (11, "a", Some(10)), (20, "other", Some(10))] {
            let mut store = Store::default();
            store.begin_list();
            let miss =
                || PartialList { namespace: None, name: Some(name.into()), version: missed_at, found: [].into() };
            assert!(store.read_ahead(miss(), &[]));
            let listed = store.pack(&object(10));
            store.end_list(vec![listed], 12);
            assert_eq!(version(&store), expected);
            assert!(!store.read_ahead(miss(), &[]));
            store.watched(&object(21), false);
            assert_eq!(version(&store), Some(21));
        }
    }

    #[test]
    fn a_list_shows_a_restore_even_after_the_revision_has_caught_up() {
        let cases = [
            ("nothing has changed", Some(10), Some(10), 20, false),
            ("it has changed since", Some(10), Some(25), 30, false),
            ("it was deleted since", Some(10), None, 30, false),
            ("it was created since", None, Some(25), 30, false),
            ("the revision is lower", Some(10), Some(10), 15, true),
            ("the object is older", Some(10), Some(5), 30, true),
            ("it changed at a revision that was watched", Some(10), Some(15), 30, true),
            ("a deleted object is back", None, Some(5), 30, true),
        ];
        for (case, held, listed, list_version, expected) in cases {
            let mut store = Store::default();
            let held = Vec::from_iter(held.map(|version| store.pack(&object(version))));
            store.end_list(held, 20);
            store.begin_list();
            let listed = Vec::from_iter(listed.map(|version| store.pack(&object(version))));
            assert_eq!(store.is_contradicted_by(&listed, list_version), expected, "{case}");
        }
    }

    #[test]
    fn a_write_during_a_list_is_no_sign_of_a_restore() {
        let mut store = Store::default();
        store.end_list(Vec::new(), 5);
        store.begin_list();
        let listed = [store.pack(&object(8))];
        store.observed(&object(10));
        assert!(!store.is_contradicted_by(&listed, 9));
        store.begin_list();
        assert!(store.is_contradicted_by(&listed, 9));
    }

    #[test]
    fn a_late_answer_does_not_bring_back_what_the_watch_saw_go() {
        let mut store = Store::default();
        store.watched(&object(11), true);
        store.observed(&object(10));
        assert_eq!(version(&store), None);
    }

    #[test]
    fn a_lagging_watch_does_not_bring_back_what_was_deleted() {
        let mut store = Store::default();
        store.observed(&object(10));
        store.forget(&object(10).key, object(10).uid_hash, u64::MAX);
        store.watched(&object(10), false);
        assert_eq!(version(&store), None);
    }

    #[test]
    fn a_change_between_the_cached_state_and_a_deletion_does_not_bring_the_object_back() {
        let mut store = Store::default();
        store.observed(&object(10));
        store.deleted(&object(10).key, object(10).uid_hash, 12);
        store.watched(&object(11), false);
        assert_eq!(version(&store), None);
    }

    #[test]
    fn what_is_remembered_of_writes_expires_at_a_list_unless_it_is_newer() {
        for (written_during_list, list_version, expected) in [(false, 5, None), (true, 12, None), (true, 5, Some(10))] {
            let mut store = Store::default();
            if written_during_list {
                store.begin_list();
            }
            store.observed(&object(10));
            store.end_list(Vec::new(), list_version);
            assert_eq!(version(&store), expected);
        }
    }
}
