//! The first stage: whether the parent needs a pass, and of which kind.

use std::time::Instant;

use windlass_core::{
    abi::{error::Error, plan::Lifetime},
    object::Id,
    status::{conclude::Attempt, error::Reason},
};

use super::{
    finalizer,
    parent::{Parent, Pass},
    publish::store_unstored,
    state::ParentState,
};

pub(super) enum Work {
    Reconcile,
    /// The parent is being deleted, or has left the manifest's selector.
    CleanUp,
    /// The pass cannot go on, and only reports why.
    Report(Box<Attempt>),
    Nothing,
}

pub(super) async fn prepare(pass: &mut Pass, state: &mut ParentState) -> Work {
    choose(pass, state).await.unwrap_or_else(|attempt| Work::Report(attempt.into()))
}

async fn choose(pass: &mut Pass, state: &mut ParentState) -> Result<Work, Attempt> {
    let object = pass.parent.object.clone();
    let options = &pass.options;
    if (object.meta().is_paused() && !options.ignore_pause) || (options.finalize_only && !object.terminating) {
        return Ok(Work::Nothing);
    }
    let controller = pass.context.controller();
    let held = finalizer::is_held(&pass.context, &object);
    // A child that only our finalizer cleans up is never created before that finalizer is there.
    let may_have_creates = held && !controller.writes.is_empty();
    let started = if may_have_creates { options.started } else { None };
    state.belong_to(&object, started.map(|started| started + options.request_timeout));

    if held || controller.selects(&object) {
        match pass.context.full(&controller.parent, object).await {
            Ok(Some(full)) => pass.parent = Parent::new(pass.context.clone(), full),
            Ok(None) => return Ok(Work::Nothing),
            Err(error) => return Err(Attempt::failed(Reason::ReconcileFailed.because(error))),
        }
    }
    pass.store_unsettled(&mut state.unsettled).await?;
    store_unstored(pass, state).await?;
    let parent = &pass.parent.object;
    let controller = pass.context.controller();
    if let Err(error) = resolve_uncertain_writes(pass, state).await {
        return Err(Attempt::failed(Reason::CleanupFailed.because(error)));
    }
    if parent.terminating {
        // Without our finalizer, the deletion is the garbage collector's alone.
        return Ok(if held { Work::CleanUp } else { Work::Nothing });
    }
    let selected = controller.selects(parent);
    // Most objects outside the selector have never been parents.
    if !selected && !held && !has_traces(pass).await {
        return Ok(Work::Nothing);
    }
    if let Some(why) = &pass.options.hold {
        return Err(Attempt::failed(Reason::Held.because(why)));
    }
    if !selected {
        return Ok(Work::CleanUp);
    }
    state.finalized = false;
    // `desire` may create something outside the cluster, so the finalizer has to be there first.
    if controller.finalize {
        finalizer::add(pass).await.map_err(|error| error.into_attempt(Reason::FinalizerNotAdded))?;
    }
    Ok(Work::Reconcile)
}

async fn has_traces(Pass { context, parent, .. }: &Pass) -> bool {
    let children = context.children(|_| true).await.found;
    children.iter().any(|child| child.mark.lifetime == Lifetime::Managed)
        || !context.patched().await.found.is_empty()
        || parent.object.json().contains(&context.controller().host_condition(&context.owner.plugin))
}

/// A write whose answer was lost may have created a child that no cache shows yet, and that clean-up would miss.
async fn resolve_uncertain_writes(pass: &Pass, state: &mut ParentState) -> Result<(), Error> {
    let now = Instant::now();
    state.inherited_creates_until.take_if(|until| *until <= now);
    for ((kind, key), lands_until) in state.uncertain.clone() {
        match pass.context.fetch(&kind, &key, None).await {
            Err(error) if error.is_transient() && pass.parent.object.terminating => {
                return Err(error.about(Id::new(&kind, &key)));
            }
            Err(error) if error.is_transient() => {}
            // The create may still land, so a later pass has to look again.
            _ if lands_until.is_some_and(|until| now < until) => {}
            _ => _ = state.uncertain.remove(&(kind, key)),
        }
    }
    Ok(())
}
