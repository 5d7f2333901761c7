//! Takes a version that a CRD has dropped out of its objects' `managedFields`. While one entry still names it, the API
//! server refuses every server-side apply to that object.

use std::{collections::BTreeMap, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use windlass_cluster::{Api, CacheKey, Filter, crd_kind};
use windlass_core::{
    object::{
        Key, Kind,
        write::{ApiError, Write},
    },
    webhook::versions::Versions,
};

use crate::{MANAGER, bundle::again_if_stale, endpoint::Endpoint};

const RETRY: Duration = Duration::from_secs(30);
const OBJECTS_AT_ONCE: usize = 8;

/// Dropping it stops the work.
#[derive(Default)]
pub struct DroppedVersions(BTreeMap<String, Attempt>);

struct Attempt {
    task: AbortOnDropHandle<Result<(), ApiError>>,
    /// Why the one before it failed.
    error: Option<String>,
}

impl DroppedVersions {
    /// `known` has each CRD's versions. One that the live CRD lacks stays there until no object names it.
    pub fn follow(&mut self, endpoint: &Endpoint, known: &mut BTreeMap<String, Vec<String>>) {
        let Some(api) = endpoint.api() else { return };
        let mut earlier = std::mem::take(&mut self.0);
        for seen in endpoint.seen.borrow().iter().filter(|seen| seen.kind == crd_kind()) {
            let Some(crd) = seen.object() else { continue };
            let name = seen.key.name();
            let versions = known.entry(name.into()).or_default();
            let has_dropped = !versions.iter().all(|version| Versions(crd).has(version));
            match has_dropped.then(|| advance(earlier.remove(name), &api, crd)).flatten() {
                Some(attempt) => _ = self.0.insert(name.into(), attempt),
                None => *versions = Versions(crd).names().map(Into::into).collect(),
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    pub fn errors(&self) -> impl Iterator<Item = String> {
        self.0.values().filter_map(|attempt| attempt.error.clone())
    }
}

/// None once there is nothing more to do.
fn advance(attempt: Option<Attempt>, api: &Api, crd: &Value) -> Option<Attempt> {
    let mut error = None;
    if let Some(mut attempt) = attempt {
        let Some(ended) = (&mut attempt.task).now_or_never() else { return Some(attempt) };
        let failure = ended.ok()?.err()?;
        let message = format!(
            "cannot take a dropped version out of the managedFields of {}: {failure}",
            Versions(crd).crd_name()
        );
        if failure.is(403) {
            // GitOps has pruned the right together with the version, and it will not come back.
            tracing::warn!("{message}");
            return None;
        }
        error = Some(message);
    }
    let (api, crd, wait) = (api.clone(), crd.clone(), if error.is_some() { RETRY } else { Duration::ZERO });
    let task = tokio::spawn(async move {
        tokio::time::sleep(wait).await;
        relabel_all(&api, Versions(&crd)).await
    });
    Some(Attempt { task: AbortOnDropHandle::new(task), error })
}

async fn relabel_all(api: &Api, crd: Versions<'_>) -> Result<(), ApiError> {
    let Some(kind) = crd.readable().map(|version| crd.kind(version)) else { return Ok(()) };
    let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: false };
    let mut keys = Vec::new();
    api.list(&all, |object| keys.push(object.key)).await?;
    let kind = &kind;
    let each = |key: Key| async move { again_if_stale(|| relabel(api, crd, kind, &key)).await };
    let results: Vec<_> = stream::iter(keys).map(each).buffer_unordered(OBJECTS_AT_ONCE).collect().await;
    results.into_iter().collect()
}

/// The entries are kept, so that each manager still owns the fields that have the same path in both versions.
async fn relabel(api: &Api, crd: Versions<'_>, kind: &Kind, key: &Key) -> Result<(), ApiError> {
    let Some(live) = api.get(kind, key).await? else { return Ok(()) };
    let before = live.managed_fields();
    let mut entries = before.clone();
    for entry in &mut entries {
        if crd.of(&json!({"apiVersion": entry["apiVersion"], "kind": kind.kind})).is_none() {
            entry["apiVersion"] = json!(kind.api_version);
        }
    }
    if entries == before {
        return Ok(());
    }
    let body = json!({"metadata": {"resourceVersion": live.object.meta().resource_version, "managedFields": entries}});
    match api.write(kind, key, &Write::Merge { body, manager: MANAGER.into() }, false).await {
        Err(error) if !error.is(404) => Err(error),
        _ => Ok(()),
    }
}
