//! Every deletion goes through here: the parent is confirmed live, ownership is proved, and the request has preconditions.

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::State,
    },
    children::{
        decide::{DeleteReason, may_delete},
        op::{Op, Preconditions},
        result::ChildResult,
    },
    object::{Id, Kind, Object},
    status::error::{PassError, Reason, Stale},
};

use super::{
    error::{ATTEMPTS, StepResult, unless_stale},
    parent::Pass,
    state::ParentState,
};

pub(super) async fn delete(
    pass: &Pass,
    kind: &Kind,
    id: &Id,
    mut object: Arc<Object>,
    reason: DeleteReason,
) -> Result<ChildResult, Stale> {
    let context = &pass.context;
    let failed = |error: Error, object| Ok(ChildResult::new(State::Failed(error.about(id)), Some(object)));
    for _ in 0..ATTEMPTS {
        if let Err(state) = may_delete(&context.owner, id, &object, reason) {
            return Ok(ChildResult::new(state, Some(object).filter(|object| context.owns(id, object))));
        }
        if let Err(error) = unless_stale(pass.parent.confirm_unchanged().await)? {
            return failed(error.into(), object);
        }
        let op = Op::Delete { preconditions: Preconditions::of(&object), reason };
        match context.execute(kind, &id.key, op).await {
            Ok(None) => return Ok(ChildResult::new(State::Deleted, None)),
            Ok(Some(left)) => return Ok(ChildResult::terminating(left)),
            Err(error) if error.cause == Cause::NotInstalled => return Ok(ChildResult::new(State::Absent, None)),
            Err(error) if !error.is_stale() => return failed(error.into(), object),
            Err(_) => {}
        }
        object = match context.fetch(kind, &id.key, Some(&object)).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(ChildResult::new(State::Absent, None)),
            Err(error) => return failed(error, object),
        };
    }
    failed(Error::new(Cause::Conflict, "it keeps changing, so it was not deleted"), object)
}

/// Withdraws the `wanted` patches. One that the API server refuses for good holds nothing up, and gives a warning.
pub(super) async fn withdraw_patches(
    pass: &Pass,
    wanted: impl Fn(&Id) -> bool,
    state: &mut ParentState,
) -> StepResult<Vec<PassError>> {
    let patched = pass.context.patched().await;
    let mut first_error = patched.error.map(Into::into);
    let mut warnings = Vec::new();
    for (kind, id, object) in patched.found {
        if !wanted(&id) || state.refused_withdrawals.get(&id) == Some(&object.version) {
            continue;
        }
        match unless_stale(withdraw(pass, kind, &object).await)? {
            Ok(None) => {}
            Ok(Some(refused)) => {
                let message = format!("{id} keeps the patched fields, since removing them was refused: {refused}");
                warnings.push(Reason::WithdrawRefused.because(message));
                state.refused_withdrawals.insert(id, object.version);
            }
            Err(error) => first_error = first_error.or(Some(error.about(id).into())),
        }
    }
    first_error.map_or(Ok(warnings), Err)
}

/// Gives a refusal that trying again would not change. The error is one that may pass.
async fn withdraw(pass: &Pass, kind: &Kind, object: &Object) -> StepResult<Option<Error>> {
    let context = &pass.context;
    pass.parent.confirm_unchanged().await?;
    match context.execute(kind, &object.key, Op::withdraw(kind, object, true)).await {
        Ok(_) => Ok(None),
        Err(error) if error.is_uncertain() || error.is(429) => Err(error.into()),
        Err(error) if !error.is_stale() => Ok(Some(error.into())),
        // A conflict does not show that the object has gone or been replaced. Only a read does.
        Err(error) => match context.fetch(kind, &object.key, Some(object)).await? {
            Some(live) if live.has_manager(&context.owner.patch_manager(true)) => Err(error.into()),
            _ => Ok(None),
        },
    }
}
