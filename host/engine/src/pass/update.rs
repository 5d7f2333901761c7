//! Changes a child that exists: by server-side apply, and with the extra writes that some changes need around it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_cluster::Live;
use windlass_core::{
    children::{
        decide::Why, desired::DesiredChild, initial::InitialValues, op::Op, replacement::is_ignored_update,
        sharing::Claiming, siblings, stated::StatedFields, takeover::take_fields,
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
    let body = values.body_of(child);
    if child.options.replace && is_ignored_update(&child.kind, &old, &body) {
        let refusal = ApiError::new(422, "a headless Service cannot be given an address");
        return Box::pin(replace(pass, child, &live, &values, refusal)).await;
    }
    live = claim_fields(pass, child, live, &old, earlier).await?;

    let guarded = *why == Why::TakingOver || !child.options.initial.is_empty();
    let written = match unless_stale(apply(pass, child, &body, &live, guarded, child.options.replace).await)? {
        Ok(written) => written,
        Err(refusal) if refusal.is(422) => match repair(pass, child, &body, &live, why, &refusal).await? {
            Some(repaired) => apply(pass, child, &body, &repaired, guarded, false).await?,
            None if child.options.replace => return Box::pin(replace(pass, child, &live, &values, refusal)).await,
            None => return Err(refusal.into()),
        },
        Err(error) => return Err(error.into()),
    };
    tidy(pass, child, written).await
}

/// What the plan that last wrote the object stated.
fn earlier_fields(pass: &Pass, child: &DesiredChild, live: &Object, why: &Why) -> StatedFields {
    match (why, pass.context.owner.claim(child.id(), live.meta())) {
        (Why::Drifted(_), _) => StatedFields::of(&child.body),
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
    if guarded {
        body["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
    }
    send(pass, child, Op::Update { body, may_replace }).await
}

/// Moves the fields to our manager that the apply is to remove, or that a later one may have to. Most updates need none.
async fn claim_fields(
    pass: &Pass,
    child: &DesiredChild,
    live: Arc<Object>,
    old: &Value,
    earlier: StatedFields,
) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let manager = owner.manager();
    // The option `takeFieldsFrom` acts once for each manager.
    let mut older = child.mark.took_from.clone();
    if let Claim::Ours(Some(mark)) = owner.claim(child.id(), live.meta()) {
        older.retain(|manager| !mark.took_from.contains(manager));
    }
    let from_former_parent = owner.other_parent(child.id(), live.meta()).is_some();
    let claiming = Claiming { child, live: old, manager: &manager, earlier, from_former_parent };
    let applied: Option<Value> = live.applied_by(&manager).and_then(|set| serde_json::from_str(set).ok());
    let shares = live.shared && (applied.is_none() || claiming.earlier != StatedFields::of(&child.body));
    if older.is_empty() && !from_former_parent && !shares && !claiming.has_outdated_defaults(applied.as_ref()) {
        return Ok(live);
    }
    let current = read_unchanged(pass, child, &live).await?;
    let before = current.managed_fields();
    let taken = take_fields(&child.kind, &before, &older, &manager);
    let takeover = taken.is_some();
    let claimed = Claiming { live: &current.object.value(), ..claiming }.claim(taken.as_ref().unwrap_or(&before));
    let Some(entries) = claimed.or(taken) else { return Ok(live) };
    send(pass, child, Op::TakeFields { takeover, entries, resource_version: live.meta().resource_version.clone() })
        .await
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
    let mut patches = Vec::new();
    if let Some(cleared) = siblings::cleared(&child.kind, &old, body, &refusal.message) {
        patches.push(merge_patch(&old, &cleared));
    }
    // An apply merges list items by key, so it cannot undo an edit to a key, such as a Service's port.
    if matches!(why, Why::Drifted(_)) || refusal.message.contains("Duplicate value") {
        patches.push(body.clone());
    }
    for mut patch in patches {
        // A merge patch replaces lists, and those in metadata are shared with others.
        patch["metadata"] = json!({"resourceVersion": live.meta().resource_version});
        match send(pass, child, Op::Repair { patch }).await {
            Err(StepError::Api(error)) if error.is(422) => {}
            repaired => return repaired.map(Some),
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

/// Caches hold only our own entries of `managedFields`, so this reads the object live.
async fn read_unchanged(pass: &Pass, child: &DesiredChild, known: &Object) -> StepResult<Live> {
    let live = pass.context.reader.fetch(&child.kind, child.key(), Some(known)).await?.ok_or_else(gone)?;
    if live.object.uid_hash != known.uid_hash || live.object.version != known.version {
        return Err(ApiError::new(409, "it changed during the write").into());
    }
    Ok(live)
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
