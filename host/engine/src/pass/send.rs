//! Sends one write for a child that is to exist afterwards.

use std::sync::Arc;

use windlass_core::{
    children::{desired::DesiredChild, op::Op},
    object::{Object, write::ApiError},
};

use super::{error::StepResult, parent::Pass};

/// A conflict, so that the caller reads the child and decides again.
pub(super) fn gone() -> ApiError {
    ApiError::new(409, "it was deleted during the write")
}

pub(super) async fn send(pass: &Pass, child: &DesiredChild, op: Op) -> StepResult<Arc<Object>> {
    Ok(pass.context.execute(&child.kind, child.key(), op).await?.ok_or_else(gone)?)
}
