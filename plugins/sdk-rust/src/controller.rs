//! The trait that authors implement, and one pass through it.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Cause, Context, Declaration, Error, Next, Object, Outcome, Outcomes, Plan, Report, Result, context::Host,
    json::decode_object, settings,
};

/// A controller for one kind of parent.
///
/// Each pass makes a new value with `Default`, and calls `desire` and then `status` on it. Its fields carry what the
/// first learned to the second; nothing survives to the next pass.
pub trait Controller: Default + 'static {
    /// The kind that is reconciled: a custom resource or a built-in one.
    type Parent: Object + DeserializeOwned;
    /// The plugin's settings, or `()` for none. The host checks them against this type's schema before it runs the
    /// plugin, and refuses unknown ones.
    type Settings: DeserializeOwned + JsonSchema + 'static;

    /// The CRDs, and the kinds that are read and written. The host refuses everything else.
    fn declare(it: &mut Declaration<Self>);

    /// What should exist. After an error no child is written or deleted. Never called once the parent is being
    /// deleted. The default is no children.
    fn desire(&mut self, _parent: &Self::Parent, _cx: &Context<Self::Settings>) -> Result<Plan> {
        Ok(Plan::new())
    }

    /// What the status is, once the host has acted: after failed writes and an error from `desire` too. For a
    /// controller that [owns the status](Declaration::owns_status), the default is a `Ready` condition that says what
    /// went wrong, if anything did. Any other controller writes no status by default, and its failures become Events.
    fn status(&mut self, _parent: &Self::Parent, cx: &Context<Self::Settings>, outcomes: &Outcomes) -> Result<Report> {
        if !cx.owns_status {
            return Ok(Report::new());
        }
        let reason = outcomes.refusal().map_or("ReconcileFailed", |(reason, _)| reason);
        Ok(match outcomes.problem() {
            Some(problem) => Report::new().condition("Ready", false, reason, problem),
            None => Report::new().condition("Ready", true, "Reconciled", "everything is as planned"),
        })
    }
}

/// The answer of a function given to [`Declaration::finalize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Finalized {
    /// The children and then the parent may go.
    Done,
    /// The report's conditions and Events are written, and it says when to ask again: by default, with backoff.
    NotYet(Report),
}

/// A pass of any controller, so that a plugin can hold several.
pub trait Running {
    fn desire(&mut self) -> Result<Plan>;
    fn status(&mut self, error: Option<Error>, children: Vec<Outcome>) -> Result<Report>;
    fn finalize(&mut self) -> Result<Finalized>;
}

pub struct Pass<'a, C: Controller> {
    controller: C,
    parent: C::Parent,
    context: Context<'a, C::Settings>,
    desire_error: Option<Error>,
}

impl<'a, C: Controller> Pass<'a, C> {
    pub fn start(host: &'a dyn Host, parent: Value, settings: &Value) -> Result<Self> {
        let conditions = parent["status"]["conditions"].clone();
        let owns_status = Declaration::<C>::read().entry.owns_status;
        let context = Context { settings: settings::decode(settings)?, host, conditions, owns_status };
        Ok(Self { controller: C::default(), parent: decode_parent(parent)?, context, desire_error: None })
    }
}

/// A status in which only the host has written counts as none. Any other must fit the type: it may hold the only record
/// of something that the controller made, which a pass without it would make again or never clean up.
fn decode_parent<P: DeserializeOwned>(mut parent: Value) -> Result<P> {
    if let Ok(decoded) = decode_object(&parent) {
        return Ok(decoded);
    }
    if let Some(fields) = parent.as_object_mut() {
        fields.entry("spec").or_insert_with(|| json!({}));
        if fields.get("status").is_some_and(has_no_body) {
            fields.remove("status");
        }
    }
    decode_object(&parent)
}

fn has_no_body(status: &Value) -> bool {
    let is_the_hosts = |name: &String| name == "conditions" || name == "observedGeneration";
    status.as_object().is_some_and(|fields| fields.keys().all(is_the_hosts))
}

impl<C: Controller> Running for Pass<'_, C> {
    fn desire(&mut self) -> Result<Plan> {
        let plan = self.controller.desire(&self.parent, &self.context).and_then(Plan::checked);
        self.desire_error = plan.as_ref().err().cloned();
        plan
    }

    fn status(&mut self, error: Option<Error>, children: Vec<Outcome>) -> Result<Report> {
        // The host's copy of the error has lost the author's type and reason.
        let outcomes = Outcomes { error: self.desire_error.take().or(error), children, host: self.context.host };
        let mut report = self.controller.status(&self.parent, &self.context, &outcomes)?.checked()?;
        if outcomes.refusal().is_some() {
            report.next.get_or_insert(Next::WhenChanged);
        }
        Ok(report)
    }

    fn finalize(&mut self) -> Result<Finalized> {
        let finalize = Declaration::<C>::read().finalize;
        let finalize = finalize.ok_or_else(|| Error::new(Cause::Invalid, "the controller declares no `finalize`"))?;
        match finalize(&self.parent, &self.context)? {
            Finalized::NotYet(report) => report.checked().map(Finalized::NotYet),
            Finalized::Done => Ok(Finalized::Done),
        }
    }
}
