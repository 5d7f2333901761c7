//! The part of the summary that is about a resident plugin.

use indicatif::HumanBytes;
use serde_json::Value;
use windlass_core::{
    plugin::{
        manifest::HookType,
        resident::{Reference, Resident, Source, Webhook},
    },
    text::cut,
};

use super::rows;
use crate::output::describe_rule;

const VALUE_BYTES: usize = 100;

pub fn describe(resident: &Resident) -> Vec<String> {
    let process = &resident.process;
    let variables = process.env.iter().map(|(name, source)| match source {
        Source::Text(text) => format!("{name}={}", cut(text, VALUE_BYTES)),
        other => format!("{name}, {}", origin(other)),
    });
    let mut lines = [
        vec![String::new(), "Resident program".into()],
        rows("  Namespace", [process.namespace.clone()]),
        rows("  Arguments", process.args.iter().cloned()),
        rows("  Variables", variables.chain(process.env_from.iter().map(reference))),
        rows("  Files", process.files.iter().map(|(path, source)| format!("{path}, {}", origin(source)))),
        rows("  Rights", resident.rules.iter().map(describe_rule)),
        rows("  Own rights", resident.own_rules.iter().map(describe_rule)),
    ]
    .concat();
    lines.extend(resident.webhooks.iter().flat_map(webhook));
    lines
}

fn origin(source: &Source) -> String {
    match source {
        Source::Text(text) => format!("{} of text", HumanBytes(text.len() as u64)),
        Source::Object(it) => reference(it),
        Source::Field { field } => format!("its {field}"),
    }
}

fn reference(reference: &Reference) -> String {
    let key = reference.key.as_ref().map_or("every key".into(), |key| format!("the key {key}"));
    format!("{key} of the {}{}", reference.holder, if reference.optional { ", if it exists" } else { "" })
}

fn webhook(webhook: &Webhook) -> Vec<String> {
    let words = |list: &Value| {
        let words = list.as_array().into_iter().flatten().filter_map(Value::as_str);
        Vec::from_iter(words.map(|word| if word.is_empty() { "core" } else { word })).join(", ")
    };
    let rule = |rule: &Value| {
        let [operations, resources, groups, versions] =
            ["operations", "resources", "apiGroups", "apiVersions"].map(|field| words(&rule[field]));
        format!("{} of {resources} ({groups}; {versions})", operations.to_lowercase())
    };
    let filters = ["namespaceSelector", "objectSelector", "matchConditions"].into_iter();
    let role = if webhook.type_ == HookType::Mutate { "Mutator" } else { "Validator" };
    let outcome = if webhook.entry["failurePolicy"] == "Ignore" { "admitted" } else { "refused" };
    [
        vec![String::new(), format!("{role} {}", webhook.name)],
        rows("  Sees", webhook.installed_rules(&[]).iter().map(rule)),
        rows("  Only with", filters.filter_map(|field| Some(format!("{field} {}", webhook.entry.get(field)?)))),
        rows("  On failure", [format!("the write is {outcome}")]),
    ]
    .concat()
}
