//! Runs a new revision beside the running one on the live parents, writing nothing.

use std::sync::Arc;

use futures::{StreamExt, stream};
use windlass_core::{
    abi::error::Error,
    crd::{controller_plugin::Preview, rollout::Effects},
    object::{Id, Key},
};
use windlass_engine::{
    Informers, PluginRuntime,
    preview::{Options, dry_run_live},
};

/// Few, since the running revision's real passes go on meanwhile.
const PARENTS_AT_ONCE: usize = 4;
const ATTEMPTS: usize = 5;

/// Without a running revision to compare with, everything that the new one would do counts.
pub(crate) async fn preview(running: Option<&PluginRuntime>, pending: &PluginRuntime) -> Result<Preview, Error> {
    let mut preview = Preview::default();
    for informers in &pending.controllers {
        let counterpart = |other: &&Arc<Informers>| other.spec.is_same_controller(&informers.spec);
        let baseline = running.and_then(|running| running.controllers.iter().find(counterpart));
        informers.settled().await;
        let keys: Vec<Key> = informers.parents().await?.iter().map(|parent| parent.key.clone()).collect();
        let mut results =
            stream::iter(keys).map(|key| compare(baseline, informers, key)).buffer_unordered(PARENTS_AT_ONCE);
        while let Some(result) = results.next().await {
            if let Some((parent, running, pending)) = result? {
                preview.add(&parent, &running, &pending);
            }
        }
    }
    Ok(preview)
}

/// The running revision goes first: what its real passes then settle cannot be blamed on the new one.
async fn compare(
    baseline: Option<&Arc<Informers>>,
    pending: &Arc<Informers>,
    key: Key,
) -> Result<Option<(Id, Effects, Effects)>, Error> {
    let (id, options) = (Id::new(&pending.spec.controller().parent, &key), Options::default());
    let mut last = None;
    for _ in 0..ATTEMPTS {
        let Some(parent) = pending.parent(&key).await? else { return Ok(None) };
        let before = match baseline {
            Some(baseline) => dry_run_live(baseline, parent.clone(), &options).await.effects(&id),
            None => Effects::default(),
        };
        let dry_run = dry_run_live(pending, parent.clone(), &options).await;
        let after =
            Effects { inconclusive: dry_run.inconclusive || dry_run.result.stale.is_some(), ..dry_run.effects(&id) };
        let unedited = pending.parent(&key).await?.is_some_and(|now| now.generation == parent.generation);
        last = Some((id.clone(), before, after));
        if unedited && dry_run.result.stale.is_none() {
            break;
        }
    }
    Ok(last)
}
