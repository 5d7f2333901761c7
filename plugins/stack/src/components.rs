//! A Component for each slot that is on, and the dependencies of every gateway.

use kube::core::OwnerRefExt;
use windlass_sdk::{Outcome, prelude::*};

use crate::{labels, slots::Slot, types::*};

/// Each Component's key is its name. `members` is none if they are not known.
pub fn plan(stack: &Stack, cx: &Context<Settings>, members: Option<Vec<Dependency>>, plan: &mut Plan) -> Result {
    let (stack_name, uid) = (stack.name_any(), stack.uid().unwrap_or_default());
    let selector = format!("locostack.com/stack={stack_name},locostack.com/component=Gateway");
    let gateways = cx.query::<Component>().labels(selector).list()?;
    let new_members = |live: &ComponentSpec| {
        members.clone().filter(|members| members != live.dependencies.as_deref().unwrap_or_default())
    };
    let mut unresolved = Vec::new();
    for Slot { category, name, on, template, resolves, .. } in Slot::all(stack, &cx.settings) {
        let component = |fields| object::<Component>(&name, fields);
        let live = cx.get::<Component>(&name)?;
        let ours = live.as_ref().is_some_and(|live| live.has_owner_reference(&uid));
        let live = live.map(|live| live.spec).unwrap_or_default();
        if on && (resolves || ours) {
            let mut labels = labels(stack, category, &stack_name);
            labels["stack.locostack.com/default"] = "true".into();
            let spec = ComponentSpec {
                category: Some(category.into()),
                stack_ref: Some(Named { name: stack.name_any() }),
                dependencies: if category == "Gateway" { new_members(&live).or(live.dependencies) } else { None },
                template: if resolves { Some(Named { name: template }) } else { live.template },
            };
            plan.apply(&name, component(json!({"metadata": {"labels": labels}, "spec": spec}))).adopt();
        } else if !on && ours {
            plan.delete(&name, component(json!({})));
        } else if on {
            unresolved.push(name);
        }
    }
    for gateway in gateways {
        let name = gateway.name_any();
        if let (None, Some(members)) = (plan.child(&name), new_members(&gateway.spec)) {
            plan.patch(&name, object::<Component>(&name, json!({"spec": {"dependencies": members}})));
        }
    }
    // One that lost its owner reference, as in a restore, is still ours and would be pruned.
    unresolved.retain(|name| plan.child(name).is_none());
    for name in unresolved {
        plan.keep(&name, object::<Component>(&name, json!({})));
    }
    Ok(())
}

pub fn members(stack: &Stack, cx: &Context<Settings>, kind: &Kind) -> Result<Vec<Dependency>> {
    // The four kinds have the same shape.
    let mut members = cx.query_kind(kind).decode_as::<ExternalModel>().list()?;
    members.retain(|member| member.spec.stack_ref.as_ref().is_some_and(|named| named.name == stack.name_any()));
    let entry = |name| Dependency { kind: kind.name().into(), name, namespace: stack.namespace() };
    Ok(members.iter().map(ResourceExt::name_any).map(entry).collect())
}

pub fn problems(slots: &[Slot], outcomes: &Outcomes) -> Vec<String> {
    let (mut problems, mut awaited) = (Vec::new(), Vec::new());
    for Slot { category, name, template, resolves, .. } in slots.iter().filter(|slot| slot.on) {
        if !resolves {
            problems.push(format!("{category}: there is no template {template}"));
        } else if outcomes.child(name).is_none_or(|child| child.problem().is_none() && !is_available(child)) {
            awaited.push(*category);
        }
    }
    problems.extend(outcomes.children().iter().filter(|child| child.kind == "Component").filter_map(Outcome::problem));
    if !awaited.is_empty() {
        problems.push(format!("waiting for {} to become available: {}", awaited.len(), awaited.join(", ")));
    }
    problems
}

fn is_available(child: &Outcome) -> bool {
    let Ok(Some(Component { metadata, status: Some(status), .. })) = child.object() else { return false };
    status.conditions.iter().any(|condition| {
        let current = condition.observed_generation.is_none_or(|seen| Some(seen) == metadata.generation);
        condition.type_ == "Available" && condition.status == "True" && current
    })
}
