//! The spec's five slots, with their defaults.

use windlass_sdk::prelude::*;

use crate::types::*;

pub struct Slot {
    pub field: &'static str,
    pub category: &'static str,
    /// Of its Component.
    pub name: String,
    pub on: bool,
    pub template: String,
    pub resolves: bool,
}

impl Slot {
    pub fn all(stack: &Stack, settings: &Settings) -> [Self; 5] {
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
            Self { field, category, name, on, resolves: settings.templates.contains(&template), template }
        })
    }

    pub fn status(&self) -> &str {
        match (self.on, self.resolves) {
            (true, true) => &self.template,
            (true, false) => "unknown",
            (false, _) => "disabled",
        }
    }
}
