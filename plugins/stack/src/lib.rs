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

const SUCCEEDED: &str = "ReconcileSucceeded";

#[derive(Default)]
struct Stacks;
plugin!(Stacks);

impl Controller for Stacks {
    type Parent = Stack;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Stack>();
        for kind in MEMBER_KINDS {
            it.reads_kind(kind);
        }
        it.reads::<PersistentVolume>();
        it.reads::<PersistentVolumeClaim>();
        it.writes::<PersistentVolumeClaim>().adopt().take_fields_from("manager");
        it.reads::<Component>();
        it.writes::<Component>().adopt();
        it.patches::<Component>();
    }

    fn desire(&mut self, stack: &Stack, cx: &Context<Settings>) -> Result<Plan> {
        let mut plan = Plan::new();
        for volume in &stack.spec.shared_volumes {
            plan.group(&format!("volumes/{volume}"), |plan| {
                volumes::plan(stack, volume, cx, plan).map_err(|error| error.about(format!("volume {volume}")))
            });
        }
        plan.group(components::GROUP, |plan| components::plan(stack, cx, plan));
        Ok(plan)
    }

    fn status(&mut self, stack: &Stack, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let slots = Slot::all(stack, &cx.settings);
        let templates = slots.iter().map(|slot| (slot.field.into(), slot.status().into())).collect();
        let volumes = outcomes.group("volumes");
        let components = outcomes.group(components::GROUP).with_problems(components::awaited(&slots, outcomes));
        Ok(Report::new()
            .body(StackStatus { component_status: Some(templates) })
            .condition_from("SharedVolumesResolved", &volumes, true, SUCCEEDED, "every shared volume has its claim")
            .condition_from("ComponentsReconciled", &components, true, SUCCEEDED, "every Component is available"))
    }
}
