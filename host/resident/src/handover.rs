//! What one leading instance leaves to the next, so that a reload loses no event.
//!
//! The next one hears of every object that exists. It would miss only those that have gone: the requests that were still
//! queued for them, and the deletions in between.

use std::sync::Arc;

use bytes::Bytes;
use windlass_cluster::{Feed, Informer};
use windlass_core::object::{Kind, Packed};

#[derive(Clone, Default)]
pub struct Handover {
    /// The answer to the order `stop`.
    pub(crate) owed: Bytes,
    /// They also keep the caches warm.
    deletions: Vec<(Arc<Informer>, Arc<Feed>)>,
}

impl Handover {
    /// Notes deletions from now on.
    pub(crate) fn begin(informers: Vec<Arc<Informer>>, capacity_bytes: usize) -> Self {
        let watch = |informer: Arc<Informer>| {
            let feed = Feed::of_deletions(capacity_bytes);
            informer.feed(&feed);
            (informer, feed)
        };
        Self { owed: Bytes::new(), deletions: informers.into_iter().map(watch).collect() }
    }

    /// For an instance that is replaced before it has followed all that its predecessor did.
    pub(crate) fn after(mut self, earlier: Self) -> Self {
        self.deletions.extend(earlier.deletions);
        self
    }

    pub(crate) fn deleted(&self, kind: &Kind) -> impl Iterator<Item = Arc<Packed>> {
        let of_kind = self.deletions.iter().filter(move |(informer, _)| informer.cache().key.kind == *kind);
        of_kind.flat_map(|(_, feed)| feed.waiting()).filter_map(|(old, _)| old)
    }
}
