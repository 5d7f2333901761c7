//! Creates a child, and deletes and creates one whose change cannot be made in place.

use std::sync::Arc;

use serde_json::Value;
use windlass_core::{
    abi::plan::Mode,
    children::{
        decide::{DeleteReason, may_delete},
        desired::DesiredChild,
        op::{Op, Preconditions},
    },
    object::{
        Object,
        write::{ApiError, Propagation, Write},
    },
};

use super::{error::StepResult, parent::Pass, send::send};

pub(super) async fn create(pass: &Pass, child: &DesiredChild) -> StepResult<Arc<Object>> {
    create_from(pass, child, child.body.clone()).await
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
    body: Value,
    refusal: ApiError,
) -> StepResult<Arc<Object>> {
    let context = &pass.context;
    // The server's words are no guide to whether a field is immutable. A dry run that fails only because the name is
    // taken shows that the new object is valid.
    let trial = Write::Post { body: body.clone(), manager: context.owner.manager() };
    match context.reader.dry_run(&child.kind, child.key(), &trial).await {
        Err(taken) if taken.is(409) => {}
        Err(invalid) if invalid.is(422) => return Err(invalid.into()),
        _ => return Err(refusal.into()),
    }
    if may_delete(&context.owner, child.id(), live, DeleteReason::of(child)).is_err() {
        return Err(refusal.into());
    }
    pass.parent.confirm_unchanged().await?;
    let op = Op::Replace { preconditions: Preconditions::of(live), propagation: Propagation::Background };
    match context.execute(&child.kind, child.key(), op).await {
        Ok(Some(terminating)) => Ok(terminating),
        Ok(None) => create_from(pass, child, body).await,
        Err(error) => Err(ApiError { message: format!("cannot replace it: {error}"), ..error }.into()),
    }
}
