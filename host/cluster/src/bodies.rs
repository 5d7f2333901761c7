//! The bodies of recently read objects whose kind is watched only as metadata.

use std::{collections::HashMap, sync::Arc};

use windlass_core::{object::Object, plugin::limits::MIB};

const GENERATION_BYTES: usize = 8 * MIB;

/// When the newer generation is full, the older is dropped.
#[derive(Default)]
pub(crate) struct Bodies {
    newer: HashMap<u64, Arc<Object>>,
    older: HashMap<u64, Arc<Object>>,
    newer_bytes: usize,
}

impl Bodies {
    pub fn of(&mut self, header: &Object) -> Option<Arc<Object>> {
        if let Some(body) = self.older.remove(&header.uid_hash) {
            self.keep(body);
        }
        let current = |body: &&Arc<Object>| {
            body.version == header.version && body.version != 0 && body.metadata_json() == *header.json()
        };
        self.newer.get(&header.uid_hash).filter(current).cloned()
    }

    pub fn keep(&mut self, body: Arc<Object>) {
        self.forget(body.uid_hash);
        if self.newer_bytes + body.size() > GENERATION_BYTES {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += body.size();
        self.newer.insert(body.uid_hash, body);
    }

    pub fn forget(&mut self, uid_hash: u64) {
        self.older.remove(&uid_hash);
        self.newer_bytes -= self.newer.remove(&uid_hash).map_or(0, |body| body.size());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    #[test]
    fn sixteen_mebibytes_are_kept_and_the_oldest_go_first() {
        let body = |index: usize| {
            let metadata = json!({"name": "s", "uid": index.to_string(), "resourceVersion": "1"});
            let value = json!({"metadata": metadata, "data": {"k": "x".repeat(MIB - 4096)}});
            Arc::new(Object::from_value(&value, &Kind::new("v1", "Secret", "secrets", true)).unwrap())
        };
        let all: Vec<_> = (0..17).map(body).collect();
        let has_first_of = |count: usize| {
            let mut bodies = Bodies::default();
            all[..count].iter().for_each(|body| bodies.keep(body.clone()));
            assert!(bodies.of(&all[count - 1].without_body()).is_some());
            bodies.of(&all[0].without_body()).is_some()
        };
        assert_eq!((has_first_of(16), has_first_of(17)), (true, false));
    }
}
