//! Turns a Stack into Components and claims, and tells its gateways which models and tools belong to it.

mod components;
mod slots;
#[cfg(test)]
mod tests;
mod types;
mod volumes;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use windlass_sdk::prelude::*;

use crate::{slots::Slot, types::*};

#[derive(Default)]
struct Stacks {
    volumes: Vec<(String, Result<Option<PersistentVolume>>)>,
    /// Failed reads of Components and members. They stop only the work that needs them.
    unread: Vec<String>,
}
plugin!(Stacks);

impl Controller for Stacks {
    type Parent = Stack;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Stack>();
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
        for name in &stack.spec.shared_volumes {
            if let (_, Ok(Some(_))) = self.volumes.push_mut((name.clone(), cx.get(name))) {
                volumes::plan(stack, name, &mut plan);
            }
        }
        let mut members = Vec::new();
        for kind in member_kinds() {
            match components::members(stack, cx, &kind) {
                Ok(found) => members.extend(found),
                Err(error) => self.unread.push(error.to_string()),
            }
        }
        if let Err(error) = components::plan(stack, cx, self.unread.is_empty().then_some(members), &mut plan) {
            self.unread.push(error.to_string());
            plan.prune_nothing();
        }
        plan.take_all_fields_from("manager");
        Ok(plan)
    }

    fn status(&mut self, stack: &Stack, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let slots = Slot::all(stack, &cx.settings);
        let templates = slots.iter().map(|slot| (slot.field.into(), slot.status().into()));
        let mut report = Report::new().body(StackStatus { component_status: Some(templates.collect()) });
        let volumes = self.volumes.iter().filter_map(|(name, volume)| volumes::problem(name, volume, outcomes));
        let components = [components::problems(&slots, outcomes), self.unread.clone()].concat();
        for (type_, mut problems, success) in [
            ("SharedVolumesResolved", volumes.collect(), "every shared volume has its claim"),
            ("ComponentsReconciled", components, "every Component is available"),
        ] {
            problems.extend(outcomes.error().map(Error::to_string));
            report = match problems.is_empty() {
                true => report.condition(type_, true, "ReconcileSucceeded", success),
                false => report.condition(type_, false, "ReconcileFailed", problems.join("; ")),
            };
        }
        let all_read = self.unread.is_empty() && self.volumes.iter().all(|(_, volume)| volume.is_ok());
        Ok(if all_read { report } else { report.next(Next::Retry) })
    }
}

fn labels(stack: &Stack, component: &str, name: &str) -> Value {
    json!({"locostack.com/stack": stack.name_any(), "locostack.com/component": component, "locostack.com/name": name})
}
