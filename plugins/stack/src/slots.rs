//! The spec's five slots, with their defaults.

use windlass_sdk::{merge, prelude::*};

use crate::types::*;

pub struct Slot {
    pub field: &'static str,
    pub category: &'static str,
    /// The name of its Component.
    pub name: String,
    pub on: bool,
    pub template_name: String,
    /// The Stack's overrides, merged over the catalogue's entry.
    pub template: Value,
    pub is_in_catalogue: bool,
    /// Whether the settings have the template, in the catalogue or just by name.
    pub is_known: bool,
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
            let mut overrides = block.as_ref().and_then(|block| block.template.clone()).unwrap_or_default();
            if overrides.name.is_empty() {
                overrides.name = default.into();
            }
            let entry = settings.catalogue.get(&overrides.name);
            let mut template = json!(entry);
            merge(&mut template, json!(overrides));
            Self {
                field,
                category,
                name: format!("{}-{}", category.to_lowercase(), stack.name_any()),
                on: block.as_ref().map_or(on_if_absent, |block| block.enabled != Some(false)),
                template,
                is_in_catalogue: entry.is_some(),
                is_known: entry.is_some() || settings.templates.contains(&overrides.name),
                template_name: overrides.name,
            }
        })
    }

    pub fn status(&self) -> &str {
        match (self.on, self.is_known) {
            (true, true) => &self.template_name,
            (true, false) => "unknown",
            (false, _) => "disabled",
        }
    }
}
