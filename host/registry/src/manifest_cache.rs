//! What each manifest's address last answered, so that a HEAD can stand in for the next GET. Docker Hub counts a GET as
//! a pull, and a HEAD as none.

use std::collections::HashMap;

use parking_lot::Mutex;
use reqwest::Url;
use windlass_core::plugin::limits::KIB;

const ENTRIES: usize = 1024;
/// A plugin's manifest has under 1 KiB.
const ENTRY_BYTES: usize = 32 * KIB;

/// An entry is empty if there was no manifest, or one too large to keep.
#[derive(Default)]
pub(crate) struct ManifestCache(Mutex<HashMap<Url, Vec<u8>>>);

impl ManifestCache {
    pub fn get(&self, url: &Url) -> Option<Vec<u8>> {
        self.0.lock().get(url).cloned()
    }

    pub fn insert(&self, url: Url, manifest: &[u8]) {
        let mut entries = self.0.lock();
        if entries.len() >= ENTRIES && !entries.contains_key(&url) {
            entries.clear();
        }
        entries.insert(url, if manifest.len() <= ENTRY_BYTES { manifest.to_vec() } else { Vec::new() });
    }
}
