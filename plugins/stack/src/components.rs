//! A Component for each slot that is on, and the dependencies of every gateway.

use windlass_sdk::prelude::*;

use crate::{Stacks, labels, types::*};

pub struct Slot {
    pub field: &'static str,
    category: &'static str,
    /// The Component's name, and its key.
    name: String,
    on: bool,
    template: String,
    resolves: bool,
}

pub fn slots(stack: &Stack, settings: &Settings) -> [Slot; 5] {
    let table = [
        ("gateway", "Gateway", &stack.spec.gateway, true, "litellm"),
        ("vectorStore", "VectorStore", &stack.spec.vector_store, true, "qdrant"),
        ("graphStore", "GraphStore", &stack.spec.graph_store, false, "neo4j"),
        ("database", "Database", &stack.spec.database, true, "postgresql"),
        ("observability", "Observability", &stack.spec.observability, false, "phoenix"),
    ];
    table.map(|(field, category, block, on_if_absent, default)| {
        let on = block.as_ref().map_or(on_if_absent, |block| block.enabled != Some(false));
        let given = block.as_ref().and_then(|block| block.template.clone()).filter(|given| !given.name.is_empty());
        let template = given.map_or(default.into(), |given| given.name);
        let name = format!("{}-{}", category.to_lowercase(), stack.name_any());
        Slot { field, category, name, on, resolves: settings.templates.contains(&template), template }
    })
}

impl Slot {
    pub fn shown(&self) -> &str {
        match (self.on, self.resolves) {
            (true, true) => &self.template,
            (true, false) => "unknown",
            (false, _) => "disabled",
        }
    }
}

impl Stacks {
    pub(crate) fn plan_components(&mut self, stack: &Stack, cx: &Context<Settings>, plan: &mut Plan) -> Result {
        let selector = format!("locostack.com/stack={},locostack.com/component=Gateway", stack.name_any());
        let gateways = cx.query::<Component>().labels(selector).list()?;
        let members = self.members(stack, cx);
        // The new dependencies, if they are known and differ.
        let change =
            |live: &ComponentSpec| members.clone().filter(|new| new != live.dependencies.as_deref().unwrap_or(&[]));

        for Slot { category, name, on, template, resolves, .. } in slots(stack, &cx.settings) {
            let live = cx.get::<Component>(&name)?;
            let ours = live
                .iter()
                .flat_map(ResourceExt::owner_references)
                .any(|owner| Some(&owner.uid) == stack.uid().as_ref());
            let live = live.map(|live| live.spec).unwrap_or_default();
            if on && (resolves || ours) {
                let spec = ComponentSpec {
                    category: Some(category.into()),
                    stack_ref: Some(Named { name: stack.name_any() }),
                    dependencies: if category == "Gateway" { change(&live).or(live.dependencies) } else { None },
                    template: if resolves { Some(Named { name: template }) } else { live.template },
                };
                let mut labels = labels(stack, category, &stack.name_any());
                labels["stack.locostack.com/default"] = "true".into();
                plan.apply(&name, object::<Component>(&name, json!({"metadata": {"labels": labels}, "spec": spec})))
                    .adopt();
            } else if ours {
                plan.delete(&name, object::<Component>(&name, json!({})));
            } else if on && !gateways.iter().any(|gateway| gateway.name_any() == name) {
                plan.keep(&name, object::<Component>(&name, json!({})));
            }
        }
        for gateway in gateways {
            let name = gateway.name_any();
            if let (None, Some(members)) = (plan.child(&name), change(&gateway.spec)) {
                plan.patch(&name, object::<Component>(&name, json!({"spec": {"dependencies": members}})));
            }
        }
        Ok(())
    }

    /// None if any kind cannot be listed.
    fn members(&mut self, stack: &Stack, cx: &Context<Settings>) -> Option<Vec<Dependency>> {
        let mut members = Vec::new();
        for kind in member_kinds() {
            // The four kinds have the same shape.
            let listed = cx.query_kind(&kind).decode_as::<ExternalModel>().list();
            for member in listed.map_err(|error| self.unread.push(error)).unwrap_or_default() {
                if member.spec.stack_ref.as_ref().is_some_and(|named| named.name == stack.name_any()) {
                    members.push(Dependency {
                        kind: kind.name().into(),
                        name: member.name_any(),
                        namespace: stack.namespace(),
                    });
                }
            }
        }
        self.unread.is_empty().then_some(members)
    }

    pub(crate) fn component_problems(&self, slots: &[Slot], outcomes: &Outcomes) -> Vec<String> {
        let (mut problems, mut awaited) = (Vec::new(), Vec::new());
        for Slot { category, name, on, template, resolves, .. } in slots {
            if *on && !resolves {
                problems.push(format!("{category}: there is no template {template}"));
            }
            if let Some(problem) = outcomes.child(name).and_then(|child| child.problem()) {
                problems.push(problem);
            } else if *on && *resolves && !outcomes.object(name).is_ok_and(|live| live.is_some_and(is_available)) {
                awaited.push(*category);
            }
        }
        let others = outcomes.children().iter().filter(|child| slots.iter().all(|slot| slot.name != child.key));
        problems.extend(others.filter(|child| child.kind == "Component").filter_map(|child| child.problem()));
        problems.extend(self.unread.iter().map(Error::to_string));
        if !awaited.is_empty() {
            problems.push(format!("waiting for {} to become available: {}", awaited.len(), awaited.join(", ")));
        }
        problems
    }
}

fn is_available(component: Component) -> bool {
    component.status.iter().flat_map(|status| &status.conditions).any(|condition| {
        let current = condition.observed_generation.is_none_or(|seen| Some(seen) == component.metadata.generation);
        condition.type_ == "Available" && condition.status == "True" && current
    })
}
