//! The host's finalizer on a parent. It comes with a *witness*, an entry of `managedFields` that shows whether the parent
//! was deleted with `--cascade=orphan`; `core::children::orphaning` explains how.

use std::time::{Duration, Instant};

use serde_json::json;
use windlass_core::{
    children::{
        op::Op,
        orphaning::{Witness, shown_by_child, with_witness, without_witness, witness},
    },
    object::Object,
};

use super::{error::StepResult, parent::Pass, state::ParentState};
use crate::client::context::Context;

/// Whether the parent has our finalizer, or an older one that the manifest names.
pub(super) fn is_held(context: &Context, parent: &Object) -> bool {
    let finalizers = &parent.meta().finalizers;
    !finalizers.is_empty() && context.spec.finalizer_names().iter().any(|name| finalizers.contains(name))
}

pub(super) async fn add(pass: &Pass) -> StepResult<()> {
    let owner = &pass.context.owner;
    let name = pass.context.controller().finalizer_name(&owner.plugin);
    if !pass.context.controller().has_parent() || pass.parent.latest().meta().finalizers.contains(&name) {
        return Ok(());
    }
    let add = |names: &mut Vec<String>| {
        if !names.contains(&name) {
            names.push(name.clone());
        }
    };
    let written = pass.parent.write_with_managers(|parent, managers| {
        let mut patch = parent.meta().finalizer_patch(add)?;
        patch["metadata"]["managedFields"] = with_witness(owner, managers).into();
        Some(Op::AddFinalizer { patch })
    });
    written.await.map_err(|error| error.about(format!("cannot add the finalizer {name}")))
}

/// A restore drops the witness, and a parent from before it has none. A settled parent costs no write, so it gets one
/// with its next change.
pub(super) async fn renew_witness(pass: &Pass, changed: bool) -> StepResult<()> {
    let owner = &pass.context.owner;
    let due = match witness(owner, &pass.parent.latest()) {
        Witness::Intact => false,
        Witness::Tripped => true,
        Witness::Missing => changed,
    };
    if !due {
        return Ok(());
    }
    let written = pass.parent.write_with_managers(|parent, managers| {
        let metadata =
            json!({"resourceVersion": parent.meta().resource_version, "managedFields": with_witness(owner, managers)});
        Some(Op::Witness { patch: json!({"metadata": metadata}) })
    });
    written.await
}

pub(super) async fn remove(pass: &Pass, removed: &[String]) -> StepResult<()> {
    let owner = &pass.context.owner;
    let remove = |names: &mut Vec<String>| names.retain(|name| !removed.contains(name));
    let parent = pass.parent.latest();
    let written = if parent.terminating || witness(owner, &parent) == Witness::Missing {
        let op = |parent: &Object| Some(Op::RemoveFinalizers { patch: parent.meta().finalizer_patch(remove)? });
        pass.parent.write(op).await.map(drop)
    } else {
        let written = pass.parent.write_with_managers(|parent, managers| {
            let mut patch = parent.meta().finalizer_patch(remove)?;
            patch["metadata"]["managedFields"] = without_witness(owner, managers).into();
            Some(Op::RemoveFinalizers { patch })
        });
        written.await
    };
    written.map_err(|error| error.about("cannot remove the finalizer"))
}

/// Removes the finalizers, unless a create whose answer never came may still land. Gives how long that may take.
pub(super) async fn release(pass: &Pass, names: &[String], state: &ParentState) -> StepResult<Option<Duration>> {
    match state.creates_in_flight_until() {
        Some(until) => {
            tracing::info!("the finalizer stays until a create that got no answer can no longer land");
            Ok(Some(until.saturating_duration_since(Instant::now())))
        }
        None => remove(pass, names).await.map(|()| None),
    }
}

/// Once nothing needs it, the finalizer is only a way for a deletion to get stuck.
pub(super) async fn release_if_needless(pass: &Pass, state: &ParentState) -> StepResult<Option<Duration>> {
    let context = &pass.context;
    let ours = [context.controller().finalizer_name(&context.owner.plugin)];
    if context.controller().finalize || !pass.parent.object.meta().finalizers.contains(&ours[0]) {
        return Ok(None);
    }
    let needed = context.children(|_| true).await.complete()?.iter().any(|child| child.mark.needs_finalizer())
        || !context.patched().await.complete()?.is_empty()
        || pass.read_journal().map_or(true, |journal| !journal.resources.is_empty() || !journal.patches.is_empty());
    if needed { Ok(None) } else { release(pass, &ours, state).await }
}

/// Whether the parent, as it has just been read, was deleted with `--cascade=orphan`.
pub(super) async fn is_orphaning(pass: &Pass) -> StepResult<bool> {
    let context = &pass.context;
    let parent = pass.parent.latest();
    if !parent.terminating || parent.meta().is_orphaning() {
        return Ok(parent.terminating);
    }
    match witness(&context.owner, &parent) {
        Witness::Missing if pass.options.seen_orphaning => return Ok(true),
        Witness::Missing => {}
        known => return Ok(known == Witness::Tripped),
    }
    let mut stripped = false;
    for child in context.children(|_| true).await.complete()?.iter().filter(|child| child.mark.owner_reference) {
        let live = context.fetch(&child.kind, &child.object.key, Some(&child.object)).await?;
        match live.and_then(|live| shown_by_child(&context.owner, &live)) {
            Some(true) => stripped = true,
            // The garbage collector strips every reference before it removes the finalizer `orphan`.
            Some(false) => return Ok(false),
            None => {}
        }
    }
    Ok(stripped)
}
