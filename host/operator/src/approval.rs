//! Whether `spec.rollout.approve` covers what a preview shows.

use std::collections::VecDeque;

use windlass_core::crd::{controller_plugin::Spec, effects::Effects, rollout::Comparison};
use windlass_engine::PluginRuntime;

use crate::{reason::Reason, resource::Resource, status::Wanted};

/// A preview can change between the moment that a person reads it and the moment that they approve.
const REMEMBERED: usize = 8;

/// The previews that the status has shown, each with the change that it was for.
#[derive(Default)]
pub(crate) struct Approvals(VecDeque<(Change, Comparison)>);

#[derive(Clone, PartialEq)]
pub(crate) struct Change {
    revision: String,
    /// Tells this change from any other to the same revision, so that an approval left in the spec fits no later one.
    occasion: String,
}

impl Change {
    pub fn new(resource: &Resource, revision: &str, approvals_used: i64) -> Self {
        let running = resource.status.active.as_ref().map_or("", |active| &active.revision);
        Self {
            revision: revision.into(),
            occasion: format!("{} {running} {approvals_used}", resource.object.meta().uid),
        }
    }

    fn approval(&self, comparison: &Comparison) -> String {
        comparison.approval(&self.revision, &self.occasion)
    }
}

impl Approvals {
    /// An approval also holds if fewer things would be lost than were shown, and never if anything else would.
    pub fn cover(&self, spec: &Spec, change: &Change, comparison: &Comparison) -> bool {
        let Some(approved) = spec.rollout.as_ref().and_then(|rollout| rollout.approve.as_ref()) else { return false };
        let covers = |shown: &Comparison| change.approval(shown) == *approved && comparison.is_within(shown);
        covers(comparison) || self.0.iter().any(|(earlier, shown)| earlier == change && covers(shown))
    }

    /// `subject` says what is held, and `objection` is the reason with its explanation.
    pub fn ask(
        &mut self,
        change: Change,
        comparison: Comparison,
        subject: &str,
        objection: (&'static str, String),
    ) -> Wanted {
        let (reason, explanation) = objection;
        let approval = change.approval(&comparison);
        let preview = Box::new(comparison.preview.clone());
        let message = format!(
            "{subject} held ({explanation}); to let it run, use `windlass rollout approve`, which sets spec.rollout.approve to {approval}. It would {}",
            preview.summary()
        );
        self.0.retain(|(earlier, shown)| earlier.approval(shown) != approval);
        self.0.push_front((change, comparison));
        self.0.truncate(REMEMBERED);
        Wanted::Held { approval, preview, why: Reason::new(reason, message), pending: None }
    }
}

/// The holds on single parents that one running revision was not previewed for.
pub(crate) struct HeldParents<'a> {
    pub runtime: &'a PluginRuntime,
    pub revision: &'a str,
    pub allowance_used: &'a mut i64,
    pub approvals_used: &'a mut i64,
}

impl Approvals {
    /// Lets the held parents go ahead if the allowance or an approval covers them, and returns whether there were any.
    /// Otherwise it asks for an approval.
    pub fn review(&mut self, parents: HeldParents<'_>, resource: &Resource, spec: &Spec) -> Result<bool, Wanted> {
        let HeldParents { runtime, revision, allowance_used, approvals_used } = parents;
        runtime.record_scope();
        let Some(gate) = runtime.safeguards().map(|safeguards| &safeguards.gate) else { return Ok(false) };
        let held = gate.held();
        if held.is_empty() {
            return Ok(false);
        }
        let mut comparison = Comparison::default();
        for parent in held.values() {
            comparison.add(&parent.id, &Effects::default(), &parent.effects.losses());
        }
        let change = Change::new(resource, revision, *approvals_used);
        match comparison.excess_loss((spec.max_deletions() - *allowance_used).max(0)) {
            None => *allowance_used += comparison.cost(),
            Some(_) if self.cover(spec, &change, &comparison) => *approvals_used += 1,
            Some(objection) => {
                let subject = format!("for {} parents that it has not run on yet, the revision is", held.len());
                return Err(self.ask(change, comparison, &subject, objection));
            }
        }
        gate.approve(held.into_iter().map(|(tag, parent)| (tag, comparison.uncounted(&parent.effects))));
        Ok(true)
    }
}
