//! `windlass inspect`: what a plugin declares, without running it.

mod resident;

use std::process::ExitCode;

use anyhow::ensure;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use windlass_core::{
    object::Kind,
    plugin::manifest::{Controller, FailurePolicy, Grant, Hook, HookType, Scope},
    webhook::versions::Versions,
};

use super::runtime::block_on;
use crate::{
    input::Packaged,
    output::{Format, describe_rule, print},
    remote::{Access, Verification},
    style::printable,
};

const EXAMPLES: &str = "\
Examples:
  # What a plugin would read and write
  windlass inspect registry.example.com/team/website:1.0

  # Its whole manifest
  windlass inspect website.wasm -o yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A plugin's .wasm file, or its reference in a registry
    #[arg(value_name = "FILE-or-REF")]
    plugin: String,
    /// Print the whole manifest instead of a summary
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    verification: Verification,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let verify = args.verification.read()?;
    let verified = verify.is_some();
    let plugin = block_on(args.access.open(&args.plugin, verify))?;
    ensure!(!verified || plugin.origin.is_some(), "a file has no signature to verify; give its reference instead");
    let mut whole = json!({"size": plugin.component.len(), "manifest": plugin.manifest});
    if let Some(origin) = &plugin.origin {
        whole["reference"] = json!(origin.reference);
        whole["digest"] = json!(origin.digest);
    }
    match args.output {
        Some(format) => format.print(&whole)?,
        None => {
            print(summary(&plugin, verified).iter().map(|line| printable(line.trim_end()) + "\n").collect::<String>())?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The label, then the values below each other. Nothing if there are none.
fn rows(label: &str, values: impl IntoIterator<Item = String>) -> Vec<String> {
    let label_of = |index| if index == 0 { format!("{label}:") } else { String::new() };
    values.into_iter().enumerate().map(|(index, value)| format!("{:14}{value}", label_of(index))).collect()
}

fn summary(plugin: &Packaged, verified: bool) -> Vec<String> {
    let manifest = &plugin.manifest;
    let crd_name = |crd: &Value| crd["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let mut lines = [
        rows("Name", [manifest.name.clone()]),
        rows("Version", [manifest.version.clone()]),
        rows("Description", manifest.description.lines().map(String::from)),
        rows("Reference", plugin.origin.iter().map(|origin| origin.reference.clone())),
        rows("Signature", verified.then(|| "verified".into())),
        rows("Size", [HumanBytes(plugin.component.len() as u64).to_string()]),
        rows("CRDs", manifest.crds.iter().map(crd_name)),
        rows("Converts", manifest.converted_crds().map(Versions).map(conversion)),
        rows("Extra rules", manifest.extra_rules.iter().map(describe_rule)),
        rows("Settings", manifest.settings_schema.as_ref().map_or_else(|| vec!["none".into()], settings)),
    ]
    .concat();
    for each in &manifest.controllers {
        lines.extend([String::new(), format!("Controller {}", each.name)]);
        lines.extend(controller(each, &manifest.name));
    }
    for each in &manifest.hooks {
        let role = if each.type_ == HookType::Mutate { "Mutator" } else { "Validator" };
        lines.extend([String::new(), format!("{role} {}", each.name)]);
        lines.extend(hook(each));
    }
    lines.extend(manifest.resident.iter().flat_map(resident::describe));
    lines
}

fn conversion(crd: Versions) -> String {
    let marked = |version: &str| if version == crd.storage() { format!("{version} (stored)") } else { version.into() };
    format!("{}: {}", crd.crd_name(), Vec::from_iter(crd.in_use().into_iter().map(marked)).join(", "))
}

fn settings(schema: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let types = property["type"].as_array().map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
        let types: Vec<&str> = types.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect();
        let facts = [
            (!types.is_empty()).then(|| types.join(" or ")),
            schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))).then(|| "required".into()),
            property.get("enum").map(|choices| format!("one of {choices}")),
            property.get("default").filter(|default| !default.is_null()).map(|default| format!("default {default}")),
        ];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        lines.push(if facts.is_empty() { name.clone() } else { format!("{name} ({})", facts.join(", ")) });
        lines.extend(property["description"].as_str().unwrap_or_default().lines().map(|line| format!("  {line}")));
    }
    lines
}

/// `subject` is the parent, or the object under review, and `role` says which.
fn describe_grant(grant: &Grant, subject: &Kind, role: &str) -> String {
    let place = match &grant.scope {
        _ if !grant.resource.namespaced => "cluster-scoped".into(),
        Scope::Parent if subject.namespaced => format!("in the {role}'s namespace"),
        Scope::Setting(name) => format!("in the namespace of the setting {name}"),
        Scope::Parent | Scope::Any => "in any namespace".into(),
    };
    let part = grant.subresource.map(|part| format!("the {} of ", part.name())).unwrap_or_default();
    format!("{part}{}, {place}", grant.resource)
}

fn hook(hook: &Hook) -> Vec<String> {
    let operations = hook.operations.iter().map(|operation| format!("{operation:?}").to_lowercase());
    let outcome = if hook.failure_policy == FailurePolicy::Ignore { "admitted" } else { "refused" };
    [
        rows("  Kind", [hook.resource.to_string()]),
        rows("  Operations", [Vec::from_iter(operations).join(", ")]),
        rows("  Selector", (!hook.selector.is_empty()).then(|| hook.selector.to_string())),
        rows("  On failure", [format!("the write is {outcome}")]),
        rows("  Reads", hook.reads.iter().map(|grant| describe_grant(grant, &hook.resource, "object"))),
    ]
    .concat()
}

fn controller(controller: &Controller, plugin: &str) -> Vec<String> {
    let grant = |grant: &Grant| describe_grant(grant, &controller.parent, "parent");
    let status = if controller.owns_status { "owned" } else { "only its own conditions" };
    [
        rows("  Parent", [if controller.has_parent() { controller.parent.to_string() } else { "none".into() }]),
        rows("  Annotation", controller.annotation.clone()),
        rows("  Selector", (!controller.selector.is_empty()).then(|| controller.selector.to_string())),
        rows("  Status", [status.into()]),
        rows("  Reads", controller.reads.iter().map(grant)),
        rows("  Writes", controller.writes.iter().map(grant)),
        rows("  Patches", controller.patches.iter().map(grant)),
        rows("  Evicts", controller.evicts.iter().map(grant)),
        rows("  Retired", controller.retired.iter().map(grant)),
        rows("  Tokens for", controller.token_audiences.clone()),
        rows("  Finalizers", controller.finalizer_names(plugin)),
    ]
    .concat()
}
