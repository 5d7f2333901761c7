//! A kind as a program's cache has it, made of the host's shared informers.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde::Deserialize;
use windlass_cluster::{Cache, CacheKey, Feed, Filter, Informer, Interruption, Listener, Selection};
use windlass_core::{
    object::{Key, Kind, Object, Packed, selector::Selector},
    text::{is_dns_label, is_dns_subdomain},
};

use super::{
    charge::{Charge, Ledger},
    wakeups::Bell,
};
use crate::{handover::Handover, launch::Launch};

/// Over all collections of an instance. Each takes a watch.
const INFORMERS: usize = 4096;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Asked {
    kind: Kind,
    metadata_only: bool,
    parts: Vec<Part>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Part {
    /// Empty for all that no other part names.
    namespace: String,
    labels: Selector,
    fields: String,
    managed_fields: bool,
}

pub(crate) struct Collection {
    pub kind: Kind,
    informers: Vec<Arc<Informer>>,
    bell: Bell,
    /// Of the followers that have found it unreadable.
    held_back: Mutex<HashMap<u64, Bell>>,
}

/// Those that an instance has open.
#[derive(Default)]
pub(crate) struct Collections(Mutex<Vec<Weak<Collection>>>);

/// One cache for each part, within the namespaces that the plugin covers.
fn cache_keys(Asked { kind, metadata_only, parts }: &Asked, covered: &[String]) -> Vec<CacheKey> {
    let key = |namespace: Option<&String>, part: &Part, fields: String| {
        let selection = Selection { labels: part.labels.clone(), fields, managed_fields: part.managed_fields };
        let filter = Filter::Verbatim(selection);
        CacheKey { kind: kind.clone(), namespace: namespace.cloned(), filter, full: !metadata_only }
    };
    let named = BTreeSet::from_iter(parts.iter().map(|part| &part.namespace).filter(|name| !name.is_empty()));
    let part_for = |namespace: &str| parts.iter().find(|part| part.namespace == namespace);
    let only = |namespace: &String| {
        part_for(namespace).or(part_for("")).map(|part| key(Some(namespace), part, part.fields.clone()))
    };
    if kind.namespaced && !covered.is_empty() {
        return BTreeSet::from_iter(covered).into_iter().filter_map(only).collect();
    }
    let others = part_for("").map(|part| {
        let excluded = named.iter().map(|name| format!("metadata.namespace!={name}"));
        let fields = Vec::from_iter(excluded.chain(Some(part.fields.clone()).filter(|fields| !fields.is_empty())));
        key(None, part, fields.join(","))
    });
    named.iter().copied().filter_map(only).chain(others).collect()
}

impl Collections {
    pub(super) fn open(&self, launch: &Launch, selection: &str, bell: Bell) -> Result<Arc<Collection>, String> {
        let asked: Asked = serde_json::from_str(selection).map_err(|why| format!("it cannot be cached: {why}"))?;
        let kind = &asked.kind;
        let mut namespaces = asked.parts.iter().map(|part| &part.namespace).filter(|name| !name.is_empty());
        let group_fits = kind.group().is_empty() || is_dns_subdomain(kind.group());
        let names_fit = is_dns_label(kind.version()) && is_dns_label(&kind.plural);
        if !(group_fits && names_fit && namespaces.all(|name| is_dns_label(name))) {
            return Err(format!("{kind} cannot be cached, since a name of the kind or of a namespace is not valid"));
        }
        let mut covered = launch.policy.namespaces.clone();
        let own = launch.process().namespace;
        // The program has asked for its own namespace by name, and its role there decides.
        if !covered.is_empty() && asked.parts.iter().any(|part| part.namespace == own) {
            covered.push(own);
        }
        let keys = cache_keys(&asked, &covered);
        if keys.is_empty() {
            return Err(format!(
                "the program caches {kind} only in namespaces that the plugin does not cover; add them"
            ));
        }
        if self.informers().len() + keys.len() > INFORMERS {
            return Err(format!("{kind} cannot be cached, since a plugin may have only {INFORMERS} watches"));
        }
        let informers = keys.iter().map(|key| launch.host.caches().informer(key, &launch.api)).collect();
        let collection = Arc::new(Collection { kind: asked.kind, informers, bell, held_back: Mutex::default() });
        for informer in &collection.informers {
            informer.cache().listen(&(Arc::downgrade(&collection) as Weak<dyn Listener>));
        }
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&collection));
        Ok(collection)
    }

    fn all(&self) -> Vec<Arc<Collection>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn informers(&self) -> Vec<Arc<Informer>> {
        self.all().iter().flat_map(|collection| collection.informers.clone()).collect()
    }

    /// Why some cannot be read.
    pub fn failures(&self) -> BTreeSet<String> {
        self.all().iter().filter_map(|collection| collection.status().err()).collect()
    }

    /// The whole object, if the program could read it from a cache that has a working watch.
    pub fn cached(&self, api_version: &str, plural: &str, key: &Key) -> Option<Object> {
        let mut all =
            self.all().into_iter().filter(|it| it.kind.api_version == api_version && it.kind.plural == plural);
        all.find_map(|collection| {
            let informer = collection.informer_for(key.namespace()).ok()?;
            let cache = informer.cache();
            (cache.key.full && cache.staleness().is_zero()).then(|| informer.held(key))?.map(|held| held.unpack())
        })
    }
}

impl Listener for Collection {
    fn changed(&self, _: &Cache, _: Option<&Object>, _: Option<&Object>) {}

    fn availability_changed(&self, _: &Cache) {
        self.bell.ring();
        self.held_back.lock().drain().for_each(|(_, bell)| bell.ring());
    }
}

fn is_readable(informer: &Informer) -> Result<bool, String> {
    Ok(informer.availability().transpose().map_err(|why| why.message)?.is_some())
}

impl Collection {
    /// Whether it has loaded.
    pub(super) fn status(&self) -> Result<bool, String> {
        self.informers.iter().try_fold(true, |all, informer| Ok(is_readable(informer)? && all))
    }

    fn require(&self, has_loaded: bool) -> Result<(), String> {
        if has_loaded { Ok(()) } else { Err(format!("the cache of {} has not loaded", self.kind)) }
    }

    /// An object in a namespace that is not cached must not look deleted.
    fn informer_for(&self, namespace: Option<&str>) -> Result<&Arc<Informer>, String> {
        let holding =
            |place: Option<&str>| self.informers.iter().find(|it| it.cache().key.namespace.as_deref() == place);
        let informer = holding(namespace).or_else(|| holding(None)).ok_or_else(|| {
            let (kind, namespace) = (&self.kind, namespace.unwrap_or_default());
            format!("{kind} is not cached in the namespace {namespace:?}: the plugin's namespaces, or the program's cache options, leave it out")
        })?;
        self.require(is_readable(informer)?).map(|()| informer)
    }

    pub(super) fn get(&self, key: &Key) -> Result<Option<Object>, String> {
        Ok(self.informer_for(key.namespace())?.held(key).map(|held| held.unpack()))
    }

    /// Those that may have the labels.
    pub(super) fn list(&self, namespace: Option<&str>, labels: &Selector) -> Result<Vec<Arc<Packed>>, String> {
        if namespace.is_some() {
            return Ok(self.informer_for(namespace)?.held_in(namespace, labels));
        }
        self.require(self.status()?)?;
        Ok(self.informers.iter().flat_map(|informer| informer.held_in(None, labels)).collect())
    }

    /// The object as this collection would hold it, if it would.
    pub fn adopt(&self, key: &Key, text: &str) -> Option<Object> {
        let cache = &self.informer_for(key.namespace()).ok()?.cache().key;
        let whole = CacheKey { full: true, ..cache.clone() }.parse(text).ok()?;
        let is_admitted = cache.filter.admits(&whole) != Some(false);
        is_admitted.then(|| if cache.full { whole } else { whole.without_body() })
    }

    pub(super) fn follow(
        self: &Arc<Self>,
        bell: Bell,
        handover: &Handover,
        ledger: &Ledger,
    ) -> Result<Changes, String> {
        self.require(self.status()?)?;
        let ringing = bell.clone();
        let feed = Feed::new(ledger.backlog_bytes(), move || ringing.ring());
        let existing = Vec::from_iter(self.informers.iter().flat_map(|informer| informer.feed(&feed)));
        let is_gone = |old: &Arc<Packed>| self.get(&old.key).is_ok_and(|now| now.is_none());
        let deleted = handover.deleted(&self.kind).filter(is_gone);
        let deleted = deleted.filter_map(|old| self.adopt(&old.key, old.unpack().json()));
        let mut changes = Changes::of_list(existing, Vec::new(), Selector::default(), ledger);
        changes.missed = deleted.collect();
        changes.followed = Some((self.clone(), feed, bell));
        Ok(changes)
    }
}

pub struct Changes {
    existing: VecDeque<Arc<Packed>>,
    /// What a rehearsed pass has written.
    pretended: Vec<Object>,
    labels: Selector,
    /// Deleted during a handover.
    missed: Vec<Object>,
    followed: Option<(Arc<Collection>, Arc<Feed>, Bell)>,
    _charge: Charge,
}

/// The object before and after.
pub(super) type Change = (Option<Object>, Option<Object>);

impl Changes {
    pub(super) fn of_list(
        existing: Vec<Arc<Packed>>,
        pretended: Vec<Object>,
        labels: Selector,
        ledger: &Ledger,
    ) -> Self {
        let _charge = ledger.charge(existing.len() * size_of::<usize>());
        Self { existing: existing.into(), pretended, labels, missed: Vec::new(), followed: None, _charge }
    }

    pub(super) fn initial(&self) -> usize {
        self.existing.len() + self.pretended.len()
    }

    pub(super) fn next(&mut self) -> Result<Option<Change>, Interruption> {
        while let Some(object) = self.existing.pop_front().map(|held| held.unpack()).or_else(|| self.pretended.pop()) {
            if object.matches(&self.labels) {
                return Ok(Some((None, Some(object))));
            }
        }
        if let Some(deleted) = self.missed.pop() {
            return Ok(Some((Some(deleted), None)));
        }
        let Some((collection, feed, bell)) = &self.followed else { return Ok(None) };
        feed.check()?;
        let mut held_back = collection.held_back.lock();
        if collection.status() != Ok(true) {
            // A right that has been taken away yields no more objects. They wait in the feed in case it comes back.
            held_back.insert(bell.token(), bell.clone());
            return Ok(None);
        }
        let unpack = |held: Option<Arc<Packed>>| held.map(|held| held.unpack());
        Ok(feed.take()?.map(|(old, new)| (unpack(old), unpack(new))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn places(namespaced: bool, parts: &[&str], covered: &[&str]) -> Vec<String> {
        let parts = Vec::from_iter(parts.iter().map(|name| json!({"namespace": name, "fields": format!("f={name}")})));
        let kind = Kind::new("v1", "Thing", "things", namespaced);
        let asked = serde_json::from_value(json!({"kind": kind, "metadataOnly": false, "parts": parts})).unwrap();
        let describe = |key: CacheKey| match key.filter {
            Filter::Verbatim(selection) => format!("{} {}", key.namespace.as_deref().unwrap_or("*"), selection.fields),
            other => panic!("{other:?}"),
        };
        cache_keys(&asked, &Vec::from_iter(covered.iter().map(|it| it.to_string()))).into_iter().map(describe).collect()
    }

    #[test]
    fn each_namespace_is_in_one_cache_and_only_if_the_plugin_covers_it() {
        assert_eq!(places(true, &[""], &[]), ["* f="]);
        assert_eq!(places(true, &["", "a"], &[]), ["a f=a", "* metadata.namespace!=a,f="]);
        assert_eq!(places(true, &["", "a"], &["b", "a"]), ["a f=a", "b f="]);
        assert_eq!(places(true, &["a", "c"], &["a", "b"]), ["a f=a"]);
        assert_eq!(places(false, &[""], &["a"]), ["* f="]);
    }
}
