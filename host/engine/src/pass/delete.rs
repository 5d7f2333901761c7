//! Every deletion goes through here: the parent is confirmed live, ownership is proved, and the request has preconditions.

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::Subresource,
        report::State,
    },
    children::{
        decide::{DeleteReason, may_delete},
        op::{Op, Preconditions},
        result::ChildResult,
    },
    object::{Id, Kind, Object},
    status::error::{PassError, Reason},
};

use super::{
    error::{ATTEMPTS, StepResult, unless_stale},
    parent::Pass,
    restore::restore_patches,
    state::ParentState,
};

/// The caller has just confirmed the parent with `confirm_unchanged`.
pub(super) async fn delete(
    pass: &Pass,
    kind: &Kind,
    id: &Id,
    mut object: Arc<Object>,
    reason: DeleteReason,
) -> ChildResult {
    let context = &pass.context;
    let failed = |error: Error, object| ChildResult::new(State::Failed(error.about(id)), Some(object));
    for _ in 0..ATTEMPTS {
        if let Err(state) = may_delete(&context.owner, id, &object, reason) {
            return ChildResult::new(state, Some(object).filter(|object| context.owns(id, object)));
        }
        let op = Op::Delete { preconditions: Preconditions::of(&object), reason };
        match context.execute(kind, &id.key, op).await {
            Ok(None) => return ChildResult::new(State::Deleted, None),
            Ok(Some(left)) => return ChildResult::terminating(left),
            Err(error) if error.cause == Cause::NotInstalled => return ChildResult::new(State::Absent, None),
            Err(error) if !error.is_stale() => return failed(error.into(), object),
            Err(_) => {}
        }
        object = match context.fetch(kind, &id.key, Some(&object)).await {
            Ok(Some(live)) => live,
            Ok(None) => return ChildResult::new(State::Absent, None),
            Err(error) => return failed(error, object),
        };
    }
    failed(Error::new(Cause::Conflict, "it keeps changing, so it was not deleted"), object)
}

/// Withdraws the `wanted` patches. One that the API server refuses for good holds nothing up, and gives a warning.
pub(super) async fn withdraw_patches(
    pass: &Pass,
    wanted: impl Fn(&Id, Option<Subresource>) -> bool,
    state: &mut ParentState,
) -> StepResult<Vec<PassError>> {
    // First, since a plain withdrawal would remove the fields that are to get their old values.
    Box::pin(restore_patches(pass, &wanted)).await?;
    let patched = pass.context.patched().await;
    let mut first_error = patched.error.map(Into::into);
    let mut warnings = Vec::new();
    for (kind, id, object) in patched.found {
        if !wanted(&id, None) {
            continue;
        }
        if let Some((_, warning)) = state.refused_withdrawals.get(&id).filter(|(at, _)| *at == object.version) {
            warnings.push(warning.clone());
            continue;
        }
        match unless_stale(withdraw(pass, kind, &object).await)? {
            Ok(None) => {}
            Ok(Some(refused)) => {
                let message = format!("{id} keeps the patched fields, since removing them was refused: {refused}");
                let warning = Reason::WithdrawRefused.because(message);
                state.refused_withdrawals.insert(id, (object.version, warning.clone()));
                warnings.push(warning);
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
