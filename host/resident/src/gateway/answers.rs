//! Puts the answer to a write or a live read into the caches ahead of the watch, so that the program reads what it wrote.

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use windlass_cluster::Caches;
use windlass_core::object::{Key, Kind, quick_hash};

use super::{
    exchange::{Answer, Call},
    target::Target,
};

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
    None
}

/// The objects that a write has changed and that its answer does not show, each with its UID if the answer has that.
pub(super) fn unseen(call: &Call, answer: &Answer) -> Vec<(Target, Option<u64>)> {
    let target = &call.target;
    if !target.is_whole_object() {
        return if matches!(&*target.subresource, "token" | "proxy") {
            Vec::new()
        } else {
            vec![(target.owner(), None)]
        };
    }
    if call.method != Method::DELETE || !target.name.is_empty() {
        return Vec::new();
    }
    // They are listed as they were before, so one that a finalizer holds looks like one that has gone.
    let one = |item: &Value| {
        let name = utf8_percent_encode(item["metadata"]["name"].as_str()?, NON_ALPHANUMERIC);
        Some((Target::parse(&format!("{}/{name}", target.path))?, item["metadata"]["uid"].as_str().map(quick_hash)))
    };
    answer.json()["items"].as_array().into_iter().flatten().filter_map(one).collect()
}

fn observe_object(caches: &Caches, kind: &Kind, metadata: &Metadata, text: &str, was_deleted: bool) -> Option<u64> {
    let key = Key::new(&metadata.namespace, &metadata.name);
    let version = metadata.resource_version.parse().ok();
    if metadata.is_gone(was_deleted) {
        caches.forget_since(kind, &key, quick_hash(&metadata.uid), version.unwrap_or(0));
        return None;
    }
    caches.observe_text(kind, &key, text);
    version
}
