//! The Secrets that a program has read last, which its last words or its probes may quote.

use std::collections::VecDeque;

use parking_lot::Mutex;
use windlass_core::{abi::guest::Json, mask::Masker, plugin::limits::MIB};

/// It may read every Secret of the cluster, so not all can be kept.
const BYTES: usize = 4 * MIB;
const SECRETS: usize = 256;

#[derive(Default)]
pub(crate) struct RecentSecrets(Mutex<VecDeque<Json>>);

impl RecentSecrets {
    pub fn note(&self, secret: &Json) {
        let mut all = self.0.lock();
        all.retain(|known| known != secret);
        all.push_front(secret.clone());
        let left = all.iter().take(SECRETS).scan(BYTES, |left, it| left.checked_sub(it.len()).map(|now| *left = now));
        let fitting = left.count();
        all.truncate(fitting);
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masker = Masker::default();
        for secret in self.0.lock().iter() {
            masker.learn_secret(&serde_json::from_str(secret).unwrap_or_default());
        }
        masker.mask(text)
    }
}
