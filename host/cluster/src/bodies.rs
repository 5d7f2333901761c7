//! The bodies of recently read objects whose kind is watched only as metadata.

use std::sync::Arc;

use lru::LruCache;
use windlass_core::{
    object::{Object, Packed, Packer},
    plugin::limits::MIB,
};

/// As they are packed.
const MOST_BYTES: usize = 32 * MIB;

pub(crate) struct Bodies {
    by_uid: LruCache<u64, Arc<Packed>>,
    packer: Packer,
    bytes: usize,
}

impl Default for Bodies {
    fn default() -> Self {
        Self { by_uid: LruCache::unbounded(), packer: Packer::default(), bytes: 0 }
    }
}

impl Bodies {
    pub fn of(&mut self, header: &Object) -> Option<Arc<Packed>> {
        self.by_uid.get(&header.uid_hash).filter(|body| body.version == header.version && body.version != 0).cloned()
    }

    pub fn keep(&mut self, body: &Object) {
        self.forget(body.uid_hash);
        let packed = self.packer.pack(body);
        self.bytes += packed.size();
        self.by_uid.put(body.uid_hash, packed.into());
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.by_uid.pop_lru()
        {
            self.bytes -= oldest.size();
        }
    }

    pub fn forget(&mut self, uid_hash: u64) {
        self.bytes -= self.by_uid.pop(&uid_hash).map_or(0, |body| body.size());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    #[test]
    fn the_bodies_that_were_read_last_are_kept_up_to_the_limit() {
        let noise = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(MIB - 32 * 1024));
        let body = |index: usize| {
            let metadata = json!({"name": "s", "uid": index.to_string(), "resourceVersion": "1"});
            let value = json!({"metadata": metadata, "data": {"k": noise}});
            Object::from_value(&value, &Kind::new("v1", "Secret", "secrets", true)).unwrap()
        };
        let mut bodies = Bodies::default();
        let first = body(0);
        bodies.keep(&first);
        for index in 1..36 {
            bodies.keep(&body(index));
            assert!(bodies.of(&first).is_some());
        }
        assert!((32..=33).contains(&bodies.by_uid.len()) && bodies.of(&body(1)).is_none());
    }
}
