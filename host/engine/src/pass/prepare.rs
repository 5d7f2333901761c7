//! The first stage: whether the parent needs a pass, and of which kind.

use std::{sync::Arc, time::Instant};

use windlass_core::{
    abi::{error::Error, plan::Lifetime},
    object::{Id, Object},
    status::{conclude::Attempt, error::Reason},
};

use super::{
    finalizer,
    options::Options,
    parent::{Parent, Pass},
    publish::store_unstored,
    state::ParentState,
};
use crate::{
    client::{Client, context::Context},
    revision::ControllerSpec,
};

pub(super) enum Work {
    Reconcile,
    /// The parent is being deleted, or has left the manifest's selector.
    CleanUp,
}

/// None if there is nothing to do. The error is a pass that ends here, and only reports.
pub(super) async fn prepare(
    client: Client,
    spec: Arc<ControllerSpec>,
    object: Arc<Object>,
    options: &Options,
    state: &mut ParentState,
) -> Option<(Pass, Result<Work, Attempt>)> {
    if (object.meta().is_paused() && !options.ignore_pause) || (options.finalize_only && !object.terminating) {
        return None;
    }
    let context = Arc::new(Context::new(client, spec, &object));
    let controller = context.controller();
    let held = finalizer::is_held(&context, &object);
    let full = if held || object.matches(&controller.selector) {
        context.full(&controller.parent, object.clone()).await.transpose()?
    } else {
        Ok(object.clone())
    };
    let parent = Parent::new(context.clone(), full.clone().unwrap_or(object));
    let mut pass = Pass { context, parent, options: options.clone() };

    // A child that only our finalizer cleans up is never created before that finalizer is there.
    let may_have_creates = held && !pass.context.controller().writes.is_empty();
    let inherited = options.started.filter(|_| may_have_creates).map(|started| started + options.request_timeout);
    state.belong_to(&pass.parent.object, inherited);
    let work = match full {
        Ok(_) => choose(&mut pass, held, state).await.transpose()?,
        Err(error) => Err(Attempt::failed(Reason::ReconcileFailed.because(error))),
    };
    Some((pass, work))
}

async fn choose(pass: &mut Pass, held: bool, state: &mut ParentState) -> Result<Option<Work>, Attempt> {
    store_unstored(pass, state).await?;
    let parent = &pass.parent.object;
    let controller = pass.context.controller();
    if let Err(error) = resolve_uncertain_writes(pass, state).await {
        return Err(Attempt::failed(Reason::CleanupFailed.because(error)));
    }
    if parent.terminating {
        // Without our finalizer, the deletion is the garbage collector's alone.
        return Ok(held.then_some(Work::CleanUp));
    }
    let selected = parent.matches(&controller.selector);
    // Most objects outside the selector have never been parents.
    if !selected && !held && !has_traces(pass).await {
        return Ok(None);
    }
    if let Some(why) = &pass.options.hold {
        return Err(Attempt::failed(Reason::Held.because(why)));
    }
    if !selected {
        return Ok(Some(Work::CleanUp));
    }
    state.finalized = false;
    // `desire` may create something outside the cluster, so the finalizer has to be there first.
    if controller.finalize {
        finalizer::add(pass).await.map_err(|error| error.into_attempt(Reason::FinalizerNotAdded))?;
    }
    Ok(Some(Work::Reconcile))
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
            _ if lands_until.is_some_and(|until| now < until) => {}
            _ => _ = state.uncertain.remove(&(kind, key)),
        }
    }
    Ok(())
}
