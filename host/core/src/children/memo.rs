//! What earlier passes have found out about children whose text has not changed. It holds for one controller of one
//! revision, and forgetting costs only the work of finding out again.

use lru::LruCache;
use parking_lot::Mutex;

use crate::{
    object::{Key, Kind},
    plugin::manifest::Controller,
};

const CHILDREN: usize = 8192;

/// What the check of a child's text has shown.
pub(super) struct Checked {
    pub kind: Kind,
    pub key: Key,
    pub has_finalizers: bool,
    pub hash: String,
    pub settled: Option<u64>,
}

struct Entry {
    /// Into the controller's `writes`.
    grant: u32,
    has_finalizers: bool,
    key: Key,
    hash: Box<str>,
    settled: u64,
}

pub struct Memo(Mutex<LruCache<u64, Entry>>);

impl Default for Memo {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl Memo {
    pub(super) fn recall(&self, identity: u64, controller: &Controller) -> Option<Checked> {
        let mut entries = self.0.lock();
        let entry = entries.get(&identity)?;
        Some(Checked {
            kind: controller.writes.get(entry.grant as usize)?.resource.clone(),
            key: entry.key.clone(),
            has_finalizers: entry.has_finalizers,
            hash: entry.hash.to_string(),
            settled: Some(entry.settled),
        })
    }

    pub(super) fn keep(&self, identity: u64, checked: Checked, controller: &Controller) {
        let Checked { kind, key, has_finalizers, hash, settled } = checked;
        let grant = controller.writes.iter().position(|grant| grant.resource == kind);
        let Some((grant, settled)) = grant.zip(settled) else { return };
        let mut entries = self.0.lock();
        entries.put(identity, Entry { grant: grant as u32, has_finalizers, key, hash: hash.into(), settled });
        if entries.len() > CHILDREN {
            entries.pop_lru();
        }
    }
}
