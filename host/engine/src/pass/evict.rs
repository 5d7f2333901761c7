//! Evicts a Pod that belongs to the parent. The UID in the request makes that happen at most once.

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::State,
    },
    children::{
        decide::{DeleteReason, may_delete},
        desired::DesiredChild,
        op::Op,
        result::ChildResult,
        steps::owner_kind,
    },
    object::{Id, Key, Object},
    plugin::limits::OWNER_CHAIN,
};

use super::{error::StepResult, parent::Pass};
use crate::client::context::Context;

pub(super) async fn evict(pass: &Pass, child: &DesiredChild) -> StepResult<ChildResult> {
    let context = &pass.context;
    let body = child.body();
    let uid = body["metadata"]["uid"].as_str().unwrap_or_default();
    let find = async || -> Result<_, Error> {
        Ok(context.fetch(&child.kind, child.key(), None).await?.filter(|pod| pod.meta().uid == uid))
    };
    let Some(pod) = find().await? else { return Ok(ChildResult::new(State::Absent, None)) };
    if let Some(end) = foreign_end(context, child.id().clone(), pod.clone()).await? {
        let message = format!(
            "it is not this parent's, since its chain of controllers ends at {end}; evict only the Pods of the parent's \
             children, and declare any kind in between in reads"
        );
        return Ok(ChildResult::new(State::Failed(Error::new(Cause::Conflict, message).about(child.id())), None));
    }
    if pod.terminating {
        return Ok(ChildResult::terminating(pod));
    }
    if context.owns(child.id(), &pod)
        && let Err(state) = may_delete(&context.owner, child.id(), &pod, DeleteReason::of(child))
    {
        return Ok(ChildResult::new(state, Some(pod)));
    }
    pass.parent.confirm_unchanged().await?;
    Ok(match context.execute(&child.kind, child.key(), Op::Evict { uid: uid.into() }).await {
        Ok(None) => ChildResult::new(State::Deleted, None),
        Ok(Some(left)) => ChildResult::terminating(left),
        Err(error) if error.is(429) => ChildResult::new(State::Blocked(context.mask(&error.message)), Some(pod)),
        Err(error) if error.is_stale() && find().await?.is_none() => ChildResult::new(State::Absent, None),
        Err(error) => ChildResult::new(State::Failed(error.about(child.id())), Some(pod)),
    })
}

/// Follows the controller references by live reads. Gives where they end, unless that is at the parent or its child.
async fn foreign_end(context: &Context, mut id: Id, mut object: Arc<Object>) -> Result<Option<String>, Error> {
    for _ in 0..=OWNER_CHAIN {
        if context.owns(&id, &object) {
            return Ok(None);
        }
        let Some(reference) = object.meta().controller().cloned() else { break };
        let named = format!("{} {}", reference.kind, reference.name);
        let Some(kind) = owner_kind(context.controller(), &reference) else { return Ok(Some(named)) };
        let key = Key::new(id.key.namespace().filter(|_| kind.namespaced).unwrap_or_default(), &reference.name);
        match context.fetch(&kind, &key, None).await? {
            Some(owner) if owner.meta().uid == reference.uid => (id, object) = (Id::new(&kind, &key), owner),
            _ => return Ok(Some(format!("{named}, which has gone"))),
        }
    }
    Ok(Some(id.to_string()))
}
