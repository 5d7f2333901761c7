//! The API server's `Warning` headers, such as those about Pod Security and deprecated APIs.

use std::{cell::RefCell, collections::HashSet};

use http::{HeaderMap, header::WARNING};
use parking_lot::Mutex;
use windlass_core::object::quick_hash;

const MOST_REMEMBERED: usize = 1000;

tokio::task_local! {
    static COLLECTED: RefCell<Vec<String>>;
}

/// Runs `requests`, and returns the warnings that they got in place of logging them. A warning about a write may quote
/// what was written, so the caller has to mask it.
pub async fn collect_warnings<T>(requests: impl Future<Output = T>) -> (T, Vec<String>) {
    COLLECTED.scope(RefCell::default(), async { (requests.await, COLLECTED.with(RefCell::take)) }).await
}

/// Takes the warnings that nobody collects. It logs each text once, since a deprecated API warns at every watch.
#[derive(Default)]
pub(crate) struct WarningLog {
    logged: Mutex<HashSet<u64>>,
}

impl WarningLog {
    pub fn note(&self, headers: &HeaderMap) {
        for warning in in_headers(headers) {
            if COLLECTED.try_with(|collected| collected.borrow_mut().push(warning.clone())).is_ok() {
                continue;
            }
            let mut logged = self.logged.lock();
            if logged.len() >= MOST_REMEMBERED {
                logged.clear();
            }
            if logged.insert(quick_hash(&warning)) {
                tracing::warn!(warning, "the API server warns");
            }
        }
    }
}

/// Kubernetes sends `299 - "TEXT"`. Other codes come from HTTP caches.
fn in_headers(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers.get_all(WARNING).iter().filter_map(|value| {
        let (_agent, quoted) = str::from_utf8(value.as_bytes()).ok()?.strip_prefix("299 ")?.split_once(' ')?;
        Some(serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn only_the_text_of_a_kubernetes_warning_is_taken() {
        let values = [r#"299 - "pod \"é\" is unsafe""#, r#"110 cache "stale""#, r#"299 - "second""#];
        let headers = values.map(|value| (WARNING, HeaderValue::from_bytes(value.as_bytes()).unwrap()));
        assert_eq!(Vec::from_iter(in_headers(&HeaderMap::from_iter(headers))), ["pod \"é\" is unsafe", "second"]);
    }
}
