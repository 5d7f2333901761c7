//! Who has read what, so that a change wakes exactly the parents concerned.

use std::collections::{BTreeMap, HashMap};

use windlass_core::object::{Key, Object, quick_hash, selector::Selector};

/// A hash of the cache and what was asked of it. A collision would only cause a needless pass.
pub(crate) type ReadId = u64;

#[derive(Clone)]
pub(crate) struct Read {
    pub id: ReadId,
    /// For a list: a hash of the cache and the namespace, and the selector.
    list: Option<Box<(u64, Selector)>>,
}

impl Read {
    pub fn get(cache: u64, key: &Key) -> Self {
        Self { id: quick_hash((cache, key)), list: None }
    }

    pub fn list(cache: u64, namespace: Option<&str>, selector: &Selector) -> Self {
        let place = quick_hash((cache, namespace));
        Self { id: quick_hash((place, selector)), list: Some((place, selector.clone()).into()) }
    }
}

#[derive(Default)]
pub(crate) struct ReadIndex {
    /// Whether `desire` made the read.
    readers: BTreeMap<(ReadId, Key), bool>,
    selectors: HashMap<u64, HashMap<ReadId, Selector>>,
    by_parent: HashMap<Key, Vec<Read>>,
}

impl ReadIndex {
    pub fn add(&mut self, parent: &Key, read: Read, by_desire: bool) {
        if let Some(known) = self.readers.get_mut(&(read.id, parent.clone())) {
            *known |= by_desire;
            return;
        }
        self.readers.insert((read.id, parent.clone()), by_desire);
        if let Some((place, selector)) = read.list.as_deref() {
            self.selectors.entry(*place).or_default().entry(read.id).or_insert_with(|| selector.clone());
        }
        self.by_parent.entry(parent.clone()).or_insert_with(|| Vec::with_capacity(1)).push(read);
    }

    /// Ends the parent's other subscriptions.
    pub fn keep_only(&mut self, parent: &Key, kept: &HashMap<ReadId, bool>) {
        let Some(mut reads) = self.by_parent.remove(parent) else { return };
        reads.retain(|read| {
            let entry = (read.id, parent.clone());
            if let Some(by_desire) = kept.get(&read.id) {
                self.readers.insert(entry, *by_desire);
                return true;
            }
            self.readers.remove(&entry);
            if let Some((collection, _)) = read.list.as_deref()
                && self.readers_of(read.id).next().is_none()
                && let Some(selectors) = self.selectors.get_mut(collection)
                && selectors.remove(&read.id).is_some()
                && selectors.is_empty()
            {
                self.selectors.remove(collection);
            }
            false
        });
        if !reads.is_empty() {
            self.by_parent.insert(parent.clone(), reads);
        }
    }

    fn readers_of(&self, id: ReadId) -> impl Iterator<Item = (Key, bool)> {
        let entries = self.readers.range((id, Key::new("", ""))..).take_while(move |((other, _), _)| *other == id);
        entries.map(|((_, parent), by_desire)| (parent.clone(), *by_desire))
    }

    /// `states` are the object before and after. A parent may be named more than once.
    pub fn concerned(&self, cache: u64, states: &[&Object]) -> Vec<(Key, bool)> {
        if self.readers.is_empty() || states.is_empty() {
            return Vec::new();
        }
        let key = &states[0].key;
        let collections =
            [None].into_iter().chain(key.namespace().map(Some)).map(|namespace| quick_hash((cache, namespace)));
        let lists = collections.filter_map(|collection| self.selectors.get(&collection)).flatten();
        let matching =
            lists.filter(|(_, selector)| states.iter().any(|object| object.matches(selector))).map(|(id, _)| *id);
        matching.chain([Read::get(cache, key).id]).flat_map(|id| self.readers_of(id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    fn object(namespace: &str, tier: &str) -> Object {
        let value = json!({"metadata": {"namespace": namespace, "name": "x", "labels": {"tier": tier}}});
        Object::from_value(&value, &Kind::new("v1", "Pod", "pods", true)).unwrap()
    }

    #[test]
    fn a_change_concerns_those_who_asked_for_it_before_or_after() {
        let (getter, lister) = (Key::new("n", "getter"), Key::new("n", "lister"));
        let mut index = ReadIndex::default();
        index.add(&getter, Read::get(1, &Key::new("n", "x")), false);
        index.add(&lister, Read::list(1, Some("n"), &"tier=web".parse().unwrap()), true);

        assert_eq!(
            index.concerned(1, &[&object("n", "web"), &object("n", "db")]),
            [(lister.clone(), true), (getter.clone(), false)]
        );
        assert_eq!(index.concerned(1, &[&object("n", "db")]), [(getter.clone(), false)]);
        assert_eq!(index.concerned(1, &[&object("other", "web")]), []);
        assert_eq!(index.concerned(2, &[&object("n", "web")]), []);

        [getter, lister].iter().for_each(|parent| index.keep_only(parent, &HashMap::new()));
        assert!(index.readers.is_empty() && index.selectors.is_empty() && index.by_parent.is_empty());
    }
}
