//! One pass for one parent, as a sequence of stages that each return a value. Those marked * write.
//!
//! 1. `prepare`* stores the ids and the status that the last pass could not, and chooses the work. If the plugin has a
//!    `finalize`, it adds the finalizer. A parent that is being deleted or has left the selector gets `clean_up`* in place
//!    of stages 2 to 6.
//! 2. `desire`* asks the plugin for a plan. The plugin may write the journal meanwhile.
//! 3. `validate` checks the plan as a whole.
//! 4. `observe` finds the children that have left the plan.
//! 5. `apply`* adds the finalizer if a child needs it, and carries out the steps that core's `Schedule` gives: writes, then
//!    planned deletions, then pruning. Last, it removes the patches and the finalizer that are no longer needed.
//! 6. `status` asks the plugin for a report.
//! 7. `conclude` decides the status, the Events and the requeue, and masks Secrets.
//! 8. `publish`* writes the status and the Events.
//!
//! Every write is an [`Op`](windlass_core::children::op::Op). For a new kind of write, add a variant there, and an `Action`
//! to core's `decide` or a `Step` to its `Schedule`. Build the `Op` in `write.rs` or `delete.rs`, and handle it in
//! `preview/overlay.rs` and `controller/guarded.rs` if it can destroy something.
//!
//! A crash at any write leaves nothing that the next pass cannot finish: the finalizer comes before the first child that
//! needs it, each child carries its own mark, and the finalizer goes last.

mod apply;
mod claim;
mod clean_up;
mod delete;
mod error;
mod events;
mod evict;
mod finalizer;
mod initial;
mod journal;
mod observe;
mod once;
mod options;
mod outside;
mod parent;
mod prepare;
mod publish;
mod refusals;
mod remove_unused;
mod replace;
mod restore;
mod result;
mod room;
mod send;
mod state;
mod subresource;
mod update;
mod write;

use std::sync::Arc;

use windlass_core::{
    abi::{error::Error, plan::Plan},
    children::desired::Desired,
    object::Object,
    status::conclude::{Attempt, conclude},
};

pub(crate) use self::parent::Pass;
use self::{
    apply::{Applied, apply},
    clean_up::clean_up,
    observe::observe,
    prepare::{Work, prepare},
    publish::publish,
    room::make_room,
};
pub use self::{options::Options, result::ReconcileResult, state::ParentState};
use crate::{
    client::{Client, context::Context},
    guest::Guest,
    heavy,
    revision::ControllerSpec,
};

/// `state` is what the previous pass for this parent left in memory, and may be empty.
pub async fn run(
    client: Client,
    spec: Arc<ControllerSpec>,
    parent: Arc<Object>,
    options: &Options,
    state: &mut ParentState,
) -> ReconcileResult {
    let mut pass = Pass::new(Context::new(client, spec, &parent), parent, options);
    let work = prepare(&mut pass, state).await;
    let pass = Arc::new(pass);
    let mut guest = Guest::new(pass.clone(), &pass.parent.object, options.environment.clone());
    let mut attempt = match work {
        Work::Reconcile => reconcile(&pass, &mut guest, state).await,
        Work::CleanUp => clean_up(&pass, &mut guest, state).await,
        Work::Report(attempt) => *attempt,
        Work::Nothing => return ReconcileResult::default(),
    };
    pass.report_journal(&mut attempt, &mut state.unsettled);
    if let Some(body) = attempt.report.as_mut().and_then(|report| report.body.as_mut()) {
        pass.context.mask_body(body);
    }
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
    let stale = pass.journal.lock().stale;
    let applied = match (stale, &plan) {
        (Some(stale), _) => Applied::stale(stale),
        (None, Ok(plan)) => match validate(pass, plan).await {
            Ok((desired, at_once)) => {
                let observed = observe(&pass.context, &desired).await;
                apply(pass, &desired, observed, &guest.reads(), at_once, state).await
            }
            Err(refused) => Applied::refused(refused.about("the plan is refused")),
        },
        (None, Err(error)) => Applied::failed(error.clone()),
    };
    let attempt = Attempt { plan: plan.ok(), ..applied.attempt };
    // A stale pass reports nothing, unless the plugin alone knows what an outside call has done.
    if attempt.stale.is_some() && !guest.reads().side_effects {
        return attempt;
    }
    match guest.status(attempt.outcomes.clone(), applied.children).await {
        Ok(report) => Attempt { report: Some(report), ..attempt },
        // With no report nothing else is published, so this error goes ahead of an earlier one.
        Err(error) => Attempt { error: Some(error), ..attempt },
    }
}

/// Also gives how many children may be written at once.
async fn validate(pass: &Pass, plan: &Plan) -> Result<(Desired, usize), Error> {
    let Context { spec, owner, share, .. } = &*pass.context;
    let bytes = plan.children.iter().map(|child| child.object.len()).sum();
    let at_once = make_room(plan, bytes, share).await?;
    let scope = pass.context.scope();
    let check = || Desired::check(plan, spec.controller(), owner, scope, spec.limits.children, &spec.memo);
    Ok((heavy::run(bytes, check)?, at_once))
}
