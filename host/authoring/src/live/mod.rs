//! Looking at a live cluster with the user's own credentials. Nothing here writes to it.

pub mod diff;
mod discovery;
mod installed;
pub mod status;
pub mod why;

use std::{sync::Arc, time::SystemTime};

use serde_json::Value;
use windlass_cluster::{Api, CacheKey, Filter};
use windlass_core::{
    abi::error::Error,
    object::{Kind, Object, write::ApiError},
};
use windlass_engine::{
    ControllerSpec,
    preview::{Direct, Options, dry_run_direct},
};
use windlass_sandbox::Environment;

pub use self::{discovery::resolve_kind, installed::Installed};
use crate::account::Account;

/// Tries at a pass on a parent that changes under it.
const ATTEMPTS: usize = 4;

/// The objects in each of `places`, where none stands for the whole cluster.
pub async fn list(api: &Api, kind: &Kind, places: Vec<Option<String>>) -> Result<Vec<Object>, ApiError> {
    let mut objects = Vec::new();
    for namespace in places {
        let what = CacheKey { kind: kind.clone(), namespace, filter: Filter::All, full: !kind.holds_data() };
        api.list(&what, |object| objects.push(object)).await?;
    }
    Ok(objects)
}

/// A pass whose writes are dry runs. None if the parent has gone.
pub async fn rehearse(
    api: &Api,
    cluster: &Arc<Direct>,
    spec: Arc<ControllerSpec>,
    parent: &Object,
    now: SystemTime,
) -> Result<Option<Account>, Error> {
    let options = Options { environment: Environment { now: Some(now), random_seed: None }, ask_server: true };
    for _ in 0..ATTEMPTS {
        let Some(live) = api.get(&spec.controller().parent, &parent.key).await? else { return Ok(None) };
        let parent = Arc::new(live.object);
        let dry_run = dry_run_direct(cluster, spec.clone(), parent.clone(), &options).await;
        if dry_run.result.stale.is_none() {
            return Ok(Some(Account { spec, parent, dry_run }));
        }
    }
    Err(Error::invalid(format!("{} keeps changing during the pass; try again", parent.key)))
}

/// A condition's reason and message.
fn explain(condition: &Value) -> String {
    let parts = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}
