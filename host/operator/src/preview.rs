//! Runs a new revision beside the running one on the live parents, writing nothing.

use std::sync::Arc;

use futures::{StreamExt, stream};
use windlass_core::{
    controller_plugin::Preview,
    failure::Failure,
    hold::Effects,
    object::{Id, Key},
};
use windlass_engine::{
    Access, Deployment,
    rehearsal::{Options, rehearse_live},
};

/// Few, since the running revision's real passes go on meanwhile.
const PARENTS_AT_ONCE: usize = 4;
const ATTEMPTS: usize = 5;

/// Without a running revision to compare with, everything that the new one would do counts.
pub(crate) async fn preview(running: Option<&Deployment>, pending: &Deployment) -> Result<Preview, Failure> {
    let mut preview = Preview::default();
    for access in &pending.controllers {
        let counterpart = |other: &&Arc<Access>| other.program.is_same_controller(&access.program);
        let baseline = running.and_then(|running| running.controllers.iter().find(counterpart));
        access.settled().await;
        let keys: Vec<Key> = access.parents().await?.iter().map(|parent| parent.key.clone()).collect();
        let mut results =
            stream::iter(keys).map(|key| compare(baseline, access, key)).buffer_unordered(PARENTS_AT_ONCE);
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
    baseline: Option<&Arc<Access>>,
    pending: &Arc<Access>,
    key: Key,
) -> Result<Option<(Id, Effects, Effects)>, Failure> {
    let (id, options) = (Id::new(&pending.program.controller().parent, &key), Options::default());
    let mut last = None;
    for _ in 0..ATTEMPTS {
        let Some(parent) = pending.parent(&key).await? else { return Ok(None) };
        let before = match baseline {
            Some(baseline) => rehearse_live(baseline, parent.clone(), &options).await.effects(&id),
            None => Effects::default(),
        };
        let rehearsal = rehearse_live(pending, parent.clone(), &options).await;
        let after =
            Effects { inconclusive: rehearsal.inconclusive || rehearsal.verdict.superseded, ..rehearsal.effects(&id) };
        let unedited = pending.parent(&key).await?.is_some_and(|now| now.generation == parent.generation);
        last = Some((id.clone(), before, after));
        if unedited && !rehearsal.verdict.superseded {
            break;
        }
    }
    Ok(last)
}
