//! Listing objects and trying a pass, through plain requests.

use std::{sync::Arc, time::SystemTime};

use windlass_authoring::pass::FinishedPass;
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
pub async fn dry_run(
    api: &Api,
    cluster: &Arc<Direct>,
    spec: Arc<ControllerSpec>,
    parent: &Object,
    now: SystemTime,
    ignore_pause: bool,
) -> Result<Option<FinishedPass>, Error> {
    let options = Options { environment: Environment { now: Some(now), random_seed: None }, ignore_pause };
    for _ in 0..ATTEMPTS {
        let live = match spec.controller().has_parent() {
            true => api.get(&spec.controller().parent, &parent.key).await?,
            false => Some(parent.clone().into()),
        };
        let Some(live) = live else { return Ok(None) };
        let parent = Arc::new(live.object);
        let dry_run = dry_run_direct(cluster, spec.clone(), parent.clone(), &options).await;
        if dry_run.result.stale.is_none() {
            return Ok(Some(FinishedPass { spec, parent, dry_run }));
        }
    }
    Err(Error::invalid(format!("{} keeps changing during the pass; try again", parent.key)))
}
