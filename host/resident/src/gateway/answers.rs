//! Puts the answer to a write into the caches ahead of the watch, so that the program reads what it wrote.

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use windlass_cluster::Caches;
use windlass_core::object::{Key, Kind, quick_hash};

use super::exchange::Call;

/// An object or a Status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answered<'a> {
    kind: String,
    metadata: Metadata,
    /// Of a Status. An object may have a field of that name too.
    #[serde(borrow)]
    details: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
    finalizers: Vec<IgnoredAny>,
}

impl Metadata {
    /// A Namespace or a Pod can be left with no finalizer, but then not with a grace period of 0.
    fn is_gone(&self, was_deleted: bool) -> bool {
        match self.deletion_timestamp {
            Some(_) => self.finalizers.is_empty() && self.deletion_grace_period_seconds == Some(0),
            None => was_deleted,
        }
    }
}

/// Returns the object's version, if the answer is the object and that still exists.
pub(super) fn observe(caches: &Caches, call: &Call, text: &str) -> Option<u64> {
    let target = &call.target;
    let kind = caches.kind_named(&target.api_version, &target.plural).filter(|_| target.is_whole_object())?;
    let was_deleted = call.method == Method::DELETE;
    if was_deleted && (target.parameter("dryRun").is_some() || !call.json()["dryRun"].is_null()) {
        return None;
    }
    let answered: Answered = serde_json::from_str(text).ok()?;
    if answered.kind == kind.kind {
        return observe_object(caches, &kind, &answered.metadata, text, was_deleted);
    }
    if was_deleted && answered.kind == "Status" {
        let Metadata { uid, .. } = serde_json::from_str(answered.details?.get()).ok()?;
        caches.forget(&kind, &target.key(), quick_hash(uid));
    }
    // The answer to deleting a collection lists the objects as they were before, so one with a finalizer looks the same
    // as one that has gone. The watch tells.
    None
}

fn observe_object(caches: &Caches, kind: &Kind, metadata: &Metadata, text: &str, was_deleted: bool) -> Option<u64> {
    let key = Key::new(&metadata.namespace, &metadata.name);
    if metadata.is_gone(was_deleted) {
        caches.forget(kind, &key, quick_hash(&metadata.uid));
        return None;
    }
    caches.observe_text(kind, &key, text);
    metadata.resource_version.parse().ok()
}
