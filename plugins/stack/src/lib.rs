//! Turns a Stack into Components and claims, and tells its gateways which models and tools belong to it.

mod components;
#[cfg(test)]
mod tests;
mod types;
mod volumes;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use windlass_sdk::prelude::*;

use crate::types::*;

#[derive(Default)]
struct Stacks {
    /// One for each entry of `sharedVolumes`.
    volumes: Vec<Result<Option<PersistentVolume>>>,
    /// Failed reads of Components and members. They stop only the work that needs them.
    unread: Vec<Error>,
}
plugin!(Stacks);

impl Controller for Stacks {
    type Parent = Stack;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Stack>().crd::<Component>();
        it.crd::<ExternalModel>().crd::<ManagedModel>().crd::<ExternalTool>().crd::<ManagedTool>();
        for kind in member_kinds() {
            it.reads_kind(kind);
        }
        it.reads::<PersistentVolume>();
        it.writes::<PersistentVolumeClaim>();
        it.reads::<Component>();
        it.writes::<Component>();
        it.patches::<Component>();
    }

    fn desire(&mut self, stack: &Stack, cx: &Context<Settings>) -> Result<Plan> {
        let mut plan = Plan::new();
        self.plan_claims(stack, cx, &mut plan);
        if let Err(error) = self.plan_components(stack, cx, &mut plan) {
            self.unread.push(error);
            plan.prune_nothing();
        }
        plan.take_all_fields_from("manager");
        Ok(plan)
    }

    fn status(&mut self, stack: &Stack, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let slots = components::slots(stack, &cx.settings);
        let templates = slots.iter().map(|slot| (slot.field.into(), slot.shown().into()));
        let mut report = Report::new().body(StackStatus { component_status: Some(templates.collect()) });
        for (type_, problems, success) in [
            ("SharedVolumesResolved", self.volume_problems(stack, outcomes), "every shared volume has its claim"),
            ("ComponentsReconciled", self.component_problems(&slots, outcomes), "every Component is available"),
        ] {
            let problems: Vec<_> = outcomes.error().map(Error::to_string).into_iter().chain(problems).collect();
            report = match problems.is_empty() {
                true => report.condition(type_, true, "ReconcileSucceeded", success),
                false => report.condition(type_, false, "ReconcileFailed", problems.join("; ")),
            };
        }
        let all_read = self.unread.is_empty() && self.volumes.iter().all(Result::is_ok);
        Ok(if all_read { report } else { report.next(Next::Retry) })
    }
}

fn labels(stack: &Stack, component: &str, name: &str) -> Value {
    json!({"locostack.com/stack": stack.name_any(), "locostack.com/component": component, "locostack.com/name": name})
}
