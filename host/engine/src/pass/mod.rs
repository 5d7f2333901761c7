//! One pass for one parent, as a sequence of stages that each return a value.
//!
//! Every write is an [`Op`](windlass_core::children::op::Op) that a stage hands to the client's `Writer`. A new kind of
//! write to a child is a variant there, chosen in `children::decide` or `children::schedule`, and sent from `write.rs`.
//!
//! A crash at any write leaves nothing that the next pass cannot finish: the finalizer comes before the first child that
//! needs it, each child carries its own mark, and the finalizer goes last.

mod apply;
mod claim;
mod clean_up;
mod delete;
mod error;
mod events;
mod finalizer;
mod initial;
mod observe;
mod options;
mod parent;
mod prepare;
mod publish;
mod replace;
mod result;
mod send;
mod state;
mod tidy_up;
mod update;
mod write;

use std::sync::Arc;

use windlass_core::{
    abi::{error::Error, plan::Plan},
    children::desired::Desired,
    object::Object,
    status::conclude::{Attempt, conclude},
};

use self::{
    apply::{Applied, apply},
    clean_up::clean_up,
    observe::observe,
    parent::Pass,
    prepare::{Work, prepare},
    publish::publish,
};
pub use self::{options::Options, result::ReconcileResult, state::ParentState};
use crate::{client::Client, guest::Guest, revision::ControllerSpec};

/// `state` is what the previous pass for this parent left in memory, and may be empty.
pub async fn run(
    client: Client,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
    state: &mut ParentState,
) -> ReconcileResult {
    let Some((pass, work)) = prepare(client, spec, parent, options, state).await else {
        return ReconcileResult::default();
    };
    let mut guest = Guest::new(pass.context.clone(), &pass.parent.object, options.environment.clone());
    let attempt = match work {
        Ok(Work::Reconcile) => reconcile(&pass, &mut guest, state).await,
        Ok(Work::CleanUp) => clean_up(&pass, &mut guest, state).await,
        Err(interrupted) => interrupted,
    };
    let conclusion = conclude(attempt, pass.circumstances(&guest, state), |text| pass.context.mask(text));
    let published = publish(&pass, &conclusion, state).await;
    ReconcileResult::new(conclusion.published(published), &pass, guest.usage, state)
}

/// Asks the plugin what should exist, makes it so, and asks the plugin what the status is.
async fn reconcile(pass: &Pass, guest: &mut Guest, state: &mut ParentState) -> Attempt {
    let plan = match guest.desire().await {
        Ok(plan) => plan,
        Err(stopped) => return Attempt::failed(stopped),
    };
    let applied = match plan.as_ref().map(|plan| validate(pass, plan)) {
        Ok(Ok(desired)) => {
            let observed = observe(&pass.context, &desired).await;
            apply(pass, &desired, observed, &guest.reads(), state).await
        }
        Ok(Err(refused)) => Applied::refused(refused),
        Err(error) => Applied::failed(error.clone()),
    };
    let attempt = Attempt { plan: plan.ok(), ..applied.attempt };
    // A stale pass reports nothing, unless the plugin alone knows what an outside call has done.
    if attempt.stale.is_some() && !guest.reads().side_effects {
        return attempt;
    }
    match guest.status(attempt.outcomes.clone(), applied.children).await {
        Ok(report) => Attempt { report: Some(report), ..attempt },
        Err(error) => Attempt { error: Some(error), ..attempt },
    }
}

fn validate(pass: &Pass, plan: &Plan) -> Result<Desired, Error> {
    let context = &pass.context;
    Desired::check(plan, context.controller(), &context.owner, context.scope(), context.spec.limits.children)
        .map_err(|error| error.about("the plan is refused"))
}
