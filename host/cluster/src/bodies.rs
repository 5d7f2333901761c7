//! The bodies of recently read objects whose kind is watched only as metadata.

use std::{collections::HashMap, sync::Arc};

use windlass_core::{limits::MIB, object::Object};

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
        if let Some(body) = self.older.remove(&header.incarnation) {
            self.keep(body);
        }
        let current = |body: &&Arc<Object>| {
            body.version == header.version && body.version != 0 && body.metadata_json() == *header.json()
        };
        self.newer.get(&header.incarnation).filter(current).cloned()
    }

    pub fn keep(&mut self, body: Arc<Object>) {
        self.forget(body.incarnation);
        if self.newer_bytes + body.size() > GENERATION_BYTES {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += body.size();
        self.newer.insert(body.incarnation, body);
    }

    pub fn forget(&mut self, incarnation: u64) {
        self.older.remove(&incarnation);
        self.newer_bytes -= self.newer.remove(&incarnation).map_or(0, |body| body.size());
    }
}
