//! A Component for each slot that is on, and the dependencies of every gateway.

use kube::core::OwnerRefExt;
use windlass_sdk::{Outcome, prelude::*};

use crate::{slots::Slot, types::*};

/// The plan's group of all Components. Each slot has a group within it, which holds one child.
pub const GROUP: &str = "components";
const CHILD: &str = "component";

fn component_key(slot: &Slot) -> String {
    format!("{GROUP}/{}/{CHILD}", slot.field)
}

pub fn plan(stack: &Stack, cx: &Context<Settings>, plan: &mut Plan) -> Result {
    let selector = format!("locostack.com/stack={},locostack.com/component=Gateway", stack.name_any());
    let gateways = cx.query::<Component>().labels(selector).list()?;
    let members = members(stack, cx, plan);
    let slots = Slot::all(stack, &cx.settings);
    for slot in &slots {
        plan.group(slot.field, |plan| plan_slot(stack, slot, &members, cx, plan));
    }
    // The other gateways, such as those that users made, get the members and nothing else.
    for gateway in gateways {
        let name = gateway.name_any();
        // A slot that failed, or that is off and has nothing to delete, has no child, so its name counts as any other.
        let is_planned = slots.iter().any(|slot| slot.name == name && plan.child(&component_key(slot)).is_some());
        if !is_planned && is_outdated(&gateway.spec, &members) {
            let patch = object::<Component>(&name, json!({"spec": {"dependencies": members}}));
            plan.patch(format!("gateways/{name}"), patch);
        }
    }
    Ok(())
}

/// None while they are not all known.
type Members = Option<Vec<Dependency>>;

fn members(stack: &Stack, cx: &Context<Settings>, plan: &mut Plan) -> Members {
    let mut members = Vec::new();
    let mut complete = true;
    for kind in MEMBER_KINDS {
        match cx.query_kind(&kind).decode_as::<Member>().list() {
            Ok(all) => members.extend(all.iter().filter_map(|member| member.as_dependency_of(stack, &kind))),
            Err(error) => {
                plan.fail(error);
                complete = false;
            }
        }
    }
    complete.then_some(members)
}

fn is_outdated(gateway: &ComponentSpec, members: &Members) -> bool {
    members.as_deref().is_some_and(|members| members != gateway.dependencies.as_deref().unwrap_or_default())
}

fn plan_slot(stack: &Stack, slot: &Slot, members: &Members, cx: &Context<Settings>, plan: &mut Plan) -> Result {
    let live = cx.get::<Component>(&slot.name)?;
    if !slot.on {
        if live.is_some_and(|live| live.has_owner_reference(&stack.uid().unwrap_or_default())) {
            plan.delete(CHILD, Kind::of::<Component>().named(&slot.name));
        }
        return Ok(());
    }
    if !slot.is_known {
        let message = format!("{}: there is no template {}", slot.category, slot.template_name);
        return Err(Error::refuse("ReconcileFailed", message));
    }
    let live = live.map(|live| live.spec).unwrap_or_default();
    let dependencies = match slot.category {
        "Gateway" if is_outdated(&live, members) => members.as_ref(),
        "Gateway" => live.dependencies.as_ref(),
        _ => None,
    };
    let mut labels = stack.child_labels(slot.category, &stack.name_any());
    labels["stack.locostack.com/default"] = "true".into();
    let spec = json!({
        "category": slot.category,
        "template": slot.template,
        "stackRef": {"name": stack.name_any()},
        "dependencies": dependencies,
    });
    let child =
        plan.apply(CHILD, object::<Component>(&slot.name, json!({"metadata": {"labels": labels}, "spec": spec})));
    // Without the catalogue's entry the template is known only in part, so what an earlier operator wrote of it stays.
    let replaces_template =
        slot.is_in_catalogue || live.template.is_some_and(|template| template.name != slot.template_name);
    if replaces_template {
        child.take_fields_from("manager");
    }
    Ok(())
}

/// Says which Components were written and are not available yet.
pub fn awaited(slots: &[Slot], outcomes: &Outcomes) -> Option<String> {
    let is_awaited = |slot: &&Slot| {
        let component = outcomes.child(&component_key(slot));
        slot.on && component.is_some_and(|component| component.problem().is_none() && !is_available(component))
    };
    let awaited: Vec<_> = slots.iter().filter(is_awaited).map(|slot| slot.category).collect();
    (!awaited.is_empty()).then(|| format!("waiting for {} to become available: {}", awaited.len(), awaited.join(", ")))
}

fn is_available(child: &Outcome) -> bool {
    let Ok(Some(Component { metadata, status: Some(status), .. })) = child.object() else { return false };
    status.conditions.iter().any(|condition| {
        let current = condition.observed_generation.is_none_or(|seen| Some(seen) == metadata.generation);
        condition.type_ == "Available" && condition.status == "True" && current
    })
}
