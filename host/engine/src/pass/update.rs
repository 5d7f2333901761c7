//! Changes a child that exists: by server-side apply, and with the extra writes that some changes need around it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_core::{
    children::{decide::Why, desired::DesiredChild, initial::InitialValues, op::Op, takeover::take_fields},
    object::{
        Id, Kind, Object,
        mark::{self, Mark},
        owner::Claim,
        write::ApiError,
    },
};

use super::{
    error::{StepError, StepResult, unless_stale},
    parent::Pass,
    replace::replace,
    send::{gone, send},
};

pub(super) async fn update(pass: &Pass, child: &DesiredChild, live: Arc<Object>, why: &Why) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let adds_reference = child.mark.owner_reference && !live.meta().refers_to(&owner.reference.uid);
    if *why == Why::TakingOver || adds_reference {
        // A reference to a parent that has gone would have the garbage collector delete the object.
        pass.parent.confirm_alive().await?;
    }
    let mut live = take_older_fields(pass, child, live).await?;
    let mut body = child.body.clone();
    // Leaving an `initial` path out of the apply would remove it, so its live value is carried.
    if !child.options.initial.is_empty() || child.options.replace {
        live = pass.context.full(&child.kind, live).await?.ok_or_else(gone)?;
        body = InitialValues::of(child, &live.value()).body_of(child);
    }
    let guarded = *why == Why::TakingOver || !child.options.initial.is_empty();
    let may_replace = child.options.replace && *why == Why::Changed;
    let written = match unless_stale(apply(pass, child, &body, &live, guarded, may_replace).await)? {
        Ok(written) => written,
        // An apply merges list items by key, so it cannot undo an edit to a key, such as a Service's port.
        Err(error)
            if error.is(422) && (matches!(why, Why::Drifted(_)) || error.message.contains("Duplicate value")) =>
        {
            let repaired = overwrite(pass, child, &body, &live, error).await?;
            apply(pass, child, &body, &repaired, guarded, false).await?
        }
        Err(error) if error.is(422) && may_replace => return Box::pin(replace(pass, child, &live, body, error)).await,
        Err(error) => return Err(error.into()),
    };
    tidy(pass, child, written).await
}

/// The UID keeps the apply from bringing a deleted object back.
async fn apply(
    pass: &Pass,
    child: &DesiredChild,
    body: &Value,
    live: &Object,
    guarded: bool,
    may_replace: bool,
) -> StepResult<Arc<Object>> {
    let mut body = body.clone();
    body["metadata"]["uid"] = live.meta().uid.as_str().into();
    if guarded {
        body["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
    }
    send(pass, child, Op::Update { body, may_replace }).await
}

/// The option `takeFieldsFrom`, for the managers that the mark does not list as done.
async fn take_older_fields(pass: &Pass, child: &DesiredChild, live: Arc<Object>) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let mut older = child.mark.took_from.clone();
    if let Claim::Ours(Some(mark)) = owner.claim(child.id(), live.meta()) {
        older.retain(|manager| !mark.took_from.contains(manager));
    }
    if older.is_empty() {
        return Ok(live);
    }
    edit_managers(pass, child, live, |entries| take_fields(&child.kind, entries, &older, &owner.manager())).await
}

/// `refusal` is the answer to the apply, which explains more than a second refusal does.
async fn overwrite(
    pass: &Pass,
    child: &DesiredChild,
    body: &Value,
    live: &Object,
    refusal: ApiError,
) -> StepResult<Arc<Object>> {
    let mut patch = body.clone();
    // A merge patch replaces lists, and those in metadata are shared with others.
    patch["metadata"] = json!({"resourceVersion": live.meta().resource_version});
    match send(pass, child, Op::Repair { patch }).await {
        Err(StepError::Api(second)) if second.is(422) => Err(refusal.into()),
        other => other,
    }
}

/// Removes what a repair or another manager has left on a child that is otherwise as planned.
async fn tidy(pass: &Pass, child: &DesiredChild, mut written: Arc<Object>) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let repair = owner.repair_manager();
    if written.has_manager(&repair) {
        let others = |all: &[Value]| Some(all.iter().filter(|entry| entry["manager"] != repair).cloned().collect());
        written = edit_managers(pass, child, written, others).await?;
    }
    // Another manager's reference to the parent would let the garbage collector overrule the lifetime.
    if !owner.reference_fits(written.meta(), child.mark.owner_reference) {
        written = correct_metadata(pass, &child.kind, &child.mark, &written).await?;
    }
    Ok(written)
}

/// Caches hold only our own entries of `managedFields`, so this reads the object live.
async fn edit_managers(
    pass: &Pass,
    child: &DesiredChild,
    known: Arc<Object>,
    edit: impl Fn(&[Value]) -> Option<Vec<Value>>,
) -> StepResult<Arc<Object>> {
    let live = pass.context.reader.fetch(&child.kind, child.key(), Some(&known)).await?.ok_or_else(gone)?;
    if live.object.uid_hash != known.uid_hash || live.object.version != known.version {
        return Err(ApiError::new(409, "it changed during the write").into());
    }
    let Some(entries) = edit(&live.managed_fields()) else { return Ok(known) };
    send(pass, child, Op::TakeFields { entries, resource_version: known.meta().resource_version.clone() }).await
}

/// Sets the mark, the label and the owner reference, and leaves the content alone.
pub(super) async fn correct_metadata(pass: &Pass, kind: &Kind, mark: &Mark, live: &Object) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    pass.parent.confirm_alive().await?;
    let mut references = live.meta().owner_references.clone();
    references.retain(|reference| !owner.is_namesake(reference));
    if mark.owner_reference {
        references.push(owner.reference.clone());
    }
    let metadata = json!({
        "resourceVersion": live.meta().resource_version,
        "labels": {mark::LABEL: owner.plugin},
        "annotations": {mark::ANNOTATION: mark.text()},
        "ownerReferences": references,
    });
    Ok(pass
        .context
        .execute(kind, &live.key, Op::Mark { patch: json!({"metadata": metadata}) })
        .await?
        .ok_or_else(gone)?)
}

/// A restore from backup strips owner references, and a CRD can stop serving the version that they name. A child that is
/// only kept would never get a working one, and would then outlive the parent.
pub(super) async fn restore_reference(pass: &Pass, kind: &Kind, id: &Id, live: Arc<Object>) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    if let Claim::Ours(Some(mark)) = owner.claim(id, live.meta())
        && mark.owner_reference
        && !owner.reference_fits(live.meta(), true)
        && !live.terminating
    {
        match correct_metadata(pass, kind, mark, &live).await {
            // The change that caused the conflict wakes the parent.
            Err(StepError::Api(error)) if error.is_stale() => {}
            written => return written,
        }
    }
    Ok(live)
}
