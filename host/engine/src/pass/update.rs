//! Changes a child that exists: by server-side apply, and with the extra writes that some changes need around it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_core::{
    children::{
        decide::Why, desired::DesiredChild, initial::InitialValues, kinds::reset_carried, op::Op,
        replacement::is_ignored_update, rivals, siblings, stated::StatedFields,
    },
    object::{
        Id, Kind, Object,
        diff::merge_patch,
        mark::{self, Mark},
        owner::Claim,
        write::ApiError,
    },
};

use super::{
    claim::{claim_fields, read_unchanged},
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
    let needs_body = !child.options.initial.is_empty() || child.options.replace;
    let mut live = if needs_body { pass.context.full(&child.kind, live).await?.ok_or_else(gone)? } else { live };
    let old = live.value();
    let earlier = earlier_fields(pass, child, &live, why);
    // Leaving an `initial` path out of the apply would remove it, so its live value is carried.
    let values = InitialValues::of(child, &old, &earlier);
    let mut body = values.body_of(child);
    reset_carried(&child.kind, &mut body, &earlier);
    // Someone else's edit, such as the expansion of a claim, is never a reason to delete.
    let may_replace = child.options.replace && !matches!(why, Why::Drifted(_));
    if may_replace && is_ignored_update(&child.kind, &old, &body) {
        let refusal = ApiError::new(422, "a headless Service cannot be given an address");
        return Box::pin(replace(pass, child, &live, &values, refusal)).await;
    }
    live = claim_fields(pass, child, live, &old, earlier).await?;

    let guarded = *why == Why::TakingOver || !child.options.initial.is_empty();
    let written = match unless_stale(apply(pass, child, &body, &live, guarded, may_replace).await)? {
        Ok(written) => written,
        Err(refusal) if refusal.is(422) => match repair(pass, child, &body, &live, why, &refusal).await? {
            Some(repaired) => apply(pass, child, &body, &repaired, guarded, false).await?,
            None if may_replace => return Box::pin(replace(pass, child, &live, &values, refusal)).await,
            None => return Err(refusal.into()),
        },
        Err(error) => return Err(error.into()),
    };
    tidy(pass, child, written).await
}

/// What the plan that last wrote the object stated.
fn earlier_fields(pass: &Pass, child: &DesiredChild, live: &Object, why: &Why) -> StatedFields {
    match (why, pass.context.owner.claim(child.id(), live.meta())) {
        (Why::Drifted(_), _) => StatedFields::of(&child.body()),
        (_, Claim::Ours(Some(mark))) => StatedFields::parse(&mark.fields),
        _ => StatedFields::default(),
    }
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
    let repaired = match rivals::go_unchecked(&child.kind) {
        true => Box::pin(remove_rivals(pass, child, &body, live)).await?,
        false => None,
    };
    let live = repaired.as_deref().unwrap_or(live);
    if guarded {
        body["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
    }
    send(pass, child, Op::Update { body, may_replace }).await
}

/// If the API server would accept an apply that leaves rivals in the Pod template, first writes that template without them.
async fn remove_rivals(
    pass: &Pass,
    child: &DesiredChild,
    body: &Value,
    live: &Object,
) -> StepResult<Option<Arc<Object>>> {
    let old = live.value();
    if rivals::removed(&old, body).is_none() {
        return Ok(None);
    }
    // The apply itself removes those that only we own.
    let trial = Op::Update { body: body.clone(), may_replace: false }.into_write(&pass.context.owner);
    let applied = match pass.context.reader.dry_run(&child.kind, child.key(), &trial).await {
        Err(refusal) if refusal.is(422) => return Ok(None),
        applied => applied?.ok_or_else(gone)?,
    };
    let Some(cleared) = rivals::removed(&applied.value(), body) else { return Ok(None) };
    let template = merge_patch(&old["spec"]["template"], &cleared["spec"]["template"]);
    let patch = json!({"metadata": {"resourceVersion": live.meta().resource_version}, "spec": {"template": template}});
    send(pass, child, Op::Repair { patch }).await.map(Some)
}

/// Makes, by a merge patch, the part of a change that an apply cannot make. None if that is not why it was refused.
async fn repair(
    pass: &Pass,
    child: &DesiredChild,
    body: &Value,
    live: &Object,
    why: &Why,
    refusal: &ApiError,
) -> StepResult<Option<Arc<Object>>> {
    let old = live.value();
    let cleared = siblings::cleared(&child.kind, &old, body, &refusal.message);
    let mut patches: Vec<_> = cleared.iter().map(|cleared| merge_patch(&old, cleared)).collect();
    // An apply merges list items by key, so it cannot undo an edit to a key, such as a Service's port.
    if matches!(why, Why::Drifted(_)) || refusal.message.contains("Duplicate value") {
        patches.push(body.clone());
    }
    for mut patch in patches {
        // A merge patch replaces lists, and those in metadata are shared with others.
        patch["metadata"] = json!({"resourceVersion": live.meta().resource_version});
        let op = Op::Repair { patch };
        match pass.context.reader.dry_run(&child.kind, child.key(), &op.clone().into_write(&pass.context.owner)).await {
            Ok(_) => return send(pass, child, op).await.map(Some),
            Err(error) if error.is(422) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(None)
}

/// Removes what a repair or another manager has left on a child that is otherwise as planned.
async fn tidy(pass: &Pass, child: &DesiredChild, mut written: Arc<Object>) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let repair = owner.repair_manager();
    if written.has_manager(&repair) {
        let mut entries = read_unchanged(pass, child, &written).await?.managed_fields();
        entries.retain(|entry| entry["manager"] != repair);
        let resource_version = written.meta().resource_version.clone();
        written = send(pass, child, Op::TakeFields { takeover: false, entries, resource_version }).await?;
    }
    // Another manager's reference to the parent would let the garbage collector overrule the lifetime.
    if !owner.reference_fits(written.meta(), child.mark.owner_reference) {
        written = correct_metadata(pass, &child.kind, &child.mark, &written).await?;
    }
    Ok(written)
}

/// Sets the mark, the label and the owner reference, and leaves the content alone.
pub(super) async fn correct_metadata(pass: &Pass, kind: &Kind, mark: &Mark, live: &Object) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    pass.parent.confirm_alive().await?;
    let mut mark = mark.clone();
    if let Claim::Ours(Some(written)) = owner.claim(&mark.child, live.meta()) {
        // The content is still what that plan stated.
        mark.fields = written.fields.clone();
    }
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
