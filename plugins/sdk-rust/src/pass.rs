//! One pass through a controller.

use serde_json::Value;

use crate::{
    context::Context,
    controller::{Controller, Declaration, Finalized},
    error::{Cause, Error, Result},
    group::{GroupError, Groups},
    host::Host,
    json::decode_own,
    outcomes::{Outcome, Outcomes, State},
    plan::Plan,
    report::{EventType, Next, Report},
    settings,
};

/// A pass of any controller, so that a plugin can hold several.
pub trait Running {
    fn desire(&mut self) -> Result<Plan>;
    fn status(&mut self, error: Option<Error>, children: Vec<Outcome>) -> Result<Report>;
    fn finalize(&mut self) -> Result<Finalized>;
}

pub struct Pass<'a, C: Controller> {
    controller: C,
    declaration: Declaration<C>,
    parent: C::Parent,
    context: Context<'a, C::Settings>,
    desire_error: Option<Error>,
    groups: Groups,
}

impl<'a, C: Controller> Pass<'a, C> {
    pub fn start(host: &'a dyn Host, parent: Value, settings: &Value) -> Result<Self> {
        let declaration = Declaration::<C>::read();
        let context = Context {
            settings: settings::decode(settings)?,
            host,
            conditions: parent["status"]["conditions"].clone(),
            owns_status: declaration.entry.owns_status,
        };
        let parent = decode_own(parent)?;
        Ok(Self {
            controller: C::default(),
            declaration,
            parent,
            context,
            desire_error: None,
            groups: Groups::default(),
        })
    }

    fn outcomes(&self, host_error: Option<Error>, mut children: Vec<Outcome>) -> Outcomes<'a> {
        for child in &mut children {
            if let (State::Kept | State::Absent, Some(error)) = (&child.state, self.groups.held.get(&child.key)) {
                child.state = State::Blocked(format!("it waits for a group that failed: {error}"));
            }
        }
        // The host's copy of an error from `desire` has lost the author's type and reason.
        let whole = self.desire_error.clone().or(host_error).map(|error| GroupError { group: String::new(), error });
        Outcomes {
            errors: whole.into_iter().chain(self.groups.errors.clone()).collect(),
            children,
            other_problems: Vec::new(),
            failure_reason: self.declaration.failure_reason,
            host: self.context.host,
        }
    }

    fn finish(&self, report: Report) -> Result<Report> {
        report.finish(|type_| self.context.condition(type_))
    }
}

impl<C: Controller> Running for Pass<'_, C> {
    fn desire(&mut self) -> Result<Plan> {
        let labels = self.declaration.child_labels.map(|labels| labels(&self.parent));
        let plan = self.controller.desire(&self.parent, &self.context);
        let plan = plan.and_then(|plan| plan.finish(&self.declaration.entry, labels));
        match &plan {
            Ok(plan) => self.groups = plan.groups.clone(),
            Err(error) => self.desire_error = Some(error.clone()),
        }
        plan
    }

    fn status(&mut self, error: Option<Error>, children: Vec<Outcome>) -> Result<Report> {
        let outcomes = self.outcomes(error, children);
        let report = self.controller.status(&self.parent, &self.context, &outcomes)?;
        let mut report = self.finish(report)?;
        if self.desire_error.is_some() && outcomes.refusal().is_some() {
            report.next.get_or_insert(Next::WhenChanged);
        }
        // The host does not see a group's error, so it neither retries for one nor reports one.
        if self.groups.errors.iter().any(|failed| failed.error.refusal().is_none()) {
            report.next.get_or_insert(Next::Retry);
        }
        if !self.groups.errors.is_empty()
            && report.is_empty()
            && let Some(problem) = outcomes.problem()
        {
            report = report.event(EventType::Warning, outcomes.failure_reason(), "Reconcile", problem);
        }
        Ok(report)
    }

    fn finalize(&mut self) -> Result<Finalized> {
        let Some(finalize) = self.declaration.finalize else {
            return Err(Error::new(Cause::Invalid, "the controller declares no `finalize`"));
        };
        match finalize(&self.parent, &self.context)? {
            Finalized::NotYet(report) => self.finish(report).map(Finalized::NotYet),
            Finalized::Done => Ok(Finalized::Done),
        }
    }
}
