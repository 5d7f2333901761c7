//! Creates a child, and deletes and creates one whose change cannot be made in place.

use std::sync::Arc;

use serde_json::Value;
use windlass_core::{
    abi::plan::{Lifetime, Mode},
    children::{
        decide::{DeleteReason, may_delete},
        desired::DesiredChild,
        initial::InitialValues,
        op::{Op, Preconditions},
        replacement::{frees_quota, propagation, trial},
    },
    object::{
        Object,
        mark::Reading,
        write::{ApiError, Write},
    },
};

use super::{error::StepResult, initial, parent::Pass, send::send};

pub(super) async fn create(pass: &Pass, child: &DesiredChild) -> StepResult<Arc<Object>> {
    if child.options.initial.is_empty() {
        return create_from(pass, child, child.body_to_write()).await;
    }
    let body = Box::pin(initial::load(pass, child)).await?.body_of(child);
    pass.context.note_secret(&child.kind, || body.to_string().into());
    create_from(pass, child, body).await
}

async fn create_from(pass: &Pass, child: &DesiredChild, body: Value) -> StepResult<Arc<Object>> {
    pass.parent.confirm_alive().await?;
    send(pass, child, if child.options.mode == Mode::Create { Op::Post { body } } else { Op::Create { body } }).await
}

/// `refusal` is the answer to the update. Returns the new object, or the old one if that is still terminating.
pub(super) async fn replace(
    pass: &Pass,
    child: &DesiredChild,
    live: &Object,
    values: &InitialValues,
    refusal: ApiError,
) -> StepResult<Arc<Object>> {
    let context = &pass.context;
    let old = live.value();
    let body = values.body_of(child);
    // The server's words are no guide to whether a field is immutable. A dry run that fails only because the name is
    // taken shows that the new object is valid.
    let trial = Write::Post { body: trial(&child.kind, &old, &body), manager: context.owner.manager() };
    match context.reader.dry_run(&child.kind, child.key(), &trial).await {
        Err(taken) if taken.is(409) => {}
        Err(full) if full.is(403) && frees_quota(&child.kind, &old, &body, &full.message) => {}
        Err(invalid) if invalid.is(422) => return Err(invalid.into()),
        _ => return Err(refusal.into()),
    }
    // An object that is not ours has come this far only because the plan adopts it.
    let is_kept = match live.meta().mark() {
        _ if context.owns(child.id(), live) => {
            may_delete(&context.owner, child.id(), live, DeleteReason::of(child)).is_err()
        }
        Reading::Mark(mark) => mark.lifetime == Lifetime::Forever,
        Reading::Nothing | Reading::UnknownVersion => false,
    };
    if is_kept {
        return Err(refusal.into());
    }
    if !child.options.initial.is_empty() {
        let stored = initial::store(pass, child, values).await;
        stored.map_err(|error| error.about("cannot store its initial values, so it is not replaced"))?;
    }
    pass.parent.confirm_unchanged().await?;
    let op = Op::Replace { preconditions: Preconditions::of(live), propagation: propagation(&child.kind, &old, &body) };
    match context.execute(&child.kind, child.key(), op).await {
        Ok(Some(terminating)) => Ok(terminating),
        Ok(None) => create_from(pass, child, body).await,
        Err(error) => Err(ApiError { message: format!("cannot replace it: {error}"), ..error }.into()),
    }
}
