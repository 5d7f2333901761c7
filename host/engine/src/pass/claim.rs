//! Edits a child's `managedFields` ahead of an apply. `core::children::sharing` says why.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_cluster::Live;
use windlass_core::{
    children::{desired::DesiredChild, op::Op, sharing::Claiming, stated::StatedFields, takeover::take_fields},
    object::{Object, owner::Claim, write::ApiError},
};

use super::{
    error::StepResult,
    parent::Pass,
    send::{gone, send},
};

/// Moves the fields to our manager that the apply is to remove, or that a later one may have to. Most updates need none.
pub(super) async fn claim_fields(
    pass: &Pass,
    child: &DesiredChild,
    mut live: Arc<Object>,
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
    let shares = applied.is_none() || (live.shared && claiming.earlier != StatedFields::of(&child.body()));
    if older.is_empty() && !from_former_parent && !shares && !claiming.has_outdated_defaults(applied.as_ref()) {
        return Ok(live);
    }
    let mut current = read_unchanged(pass, child, &live).await?;
    if current.managed_fields().is_empty() {
        // The first apply makes the API server give every existing field to a manager of its own. This one states nothing.
        let metadata = json!({"name": child.key().name(), "uid": live.meta().uid});
        let body = json!({"apiVersion": child.kind.api_version, "kind": child.kind.kind, "metadata": metadata});
        live = send(pass, child, Op::StartTracking { body }).await?;
        current = read_unchanged(pass, child, &live).await?;
    }
    let before = current.managed_fields();
    let taken = take_fields(&child.kind, &before, &older, &manager);
    let takeover = taken.is_some();
    let claimed = Claiming { live: &current.object.value(), ..claiming }.claim(taken.as_ref().unwrap_or(&before));
    let Some(entries) = claimed.or(taken) else { return Ok(live) };
    send(pass, child, Op::TakeFields { takeover, entries, resource_version: live.meta().resource_version.clone() })
        .await
}

/// Caches hold only our own entries of `managedFields`, so this reads the object live.
pub(super) async fn read_unchanged(pass: &Pass, child: &DesiredChild, known: &Object) -> StepResult<Live> {
    let live = pass.context.reader.fetch(&child.kind, child.key(), Some(known)).await?.ok_or_else(gone)?;
    if live.object.uid_hash != known.uid_hash || live.object.version != known.version {
        return Err(ApiError::new(409, "it changed during the write").into());
    }
    Ok(live)
}
