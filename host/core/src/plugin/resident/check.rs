//! What makes a resident plugin's declaration, or its process, usable.

use std::{collections::HashSet, path::Path};

use super::{Holder, Process, Reference, Resident, Source, Webhook};
use crate::{
    plugin::manifest::{Manifest, PolicyRule},
    text::{cut, is_dns_label, is_dns_subdomain, some_of},
};

/// Of a Pod's fields, these have a meaning for a plugin.
pub const FIELDS: [&str; 3] = ["metadata.namespace", "metadata.name", "spec.serviceAccountName"];
/// Of each of `args`, `env`, `envFrom`, `files` and `webhooks`.
const ENTRIES: usize = 1024;
/// Of a path, or of a variable's name.
const NAME_BYTES: usize = 1024;
/// Combinations of group, resource, name and verb. A reload asks the API server about each.
const RIGHTS: usize = 10_000;

impl Resident {
    pub(crate) fn check(&self, manifest: &Manifest) -> Result<(), String> {
        let mut problems = Vec::from_iter(self.process.problems().iter().map(|it| format!("resident.process.{it}")));
        if !(manifest.controllers.is_empty() && manifest.hooks.is_empty() && manifest.extra_rules.is_empty()) {
            problems.push("a resident plugin cannot have controllers, hooks or extraRules; remove them".into());
        }
        for (field, rules) in [("rules", &self.rules), ("ownRules", &self.own_rules)] {
            for (index, _) in rules.iter().enumerate().filter(|(_, rule)| !is_rule(rule)) {
                problems.push(format!("resident.{field}[{index}]: give it apiGroups, resources and verbs"));
            }
        }
        if self.rules.iter().chain(&self.own_rules).map(rights).fold(0, usize::saturating_add) > RIGHTS {
            problems.push(format!("resident: its rules make more than {RIGHTS} single rights; use fewer"));
        }
        if self.webhooks.len() > ENTRIES {
            problems.push(format!("resident.webhooks: there are more than {ENTRIES}; use fewer"));
        }
        let mut names = HashSet::new();
        for webhook in &self.webhooks {
            let is_repeated = !names.insert((webhook.type_, &webhook.name));
            let problem = webhook.problem().or(is_repeated.then_some("another of its type has this name; rename one"));
            problems.extend(problem.map(|it| format!("resident webhook {:?}: {it}", cut(&webhook.name, 100))));
        }
        if problems.is_empty() { Ok(()) } else { Err(some_of(&problems, 10)) }
    }
}

fn is_rule(rule: &PolicyRule) -> bool {
    let are_words = |words: &[String]| !words.is_empty() && words.iter().all(|word| !word.is_empty());
    !rule.api_groups.is_empty() && are_words(&rule.resources) && are_words(&rule.verbs)
}

fn rights(rule: &PolicyRule) -> usize {
    let lists = [&rule.api_groups, &rule.resources, &rule.resource_names, &rule.verbs];
    lists.iter().map(|list| list.len().max(1)).fold(1, usize::saturating_mul)
}

impl Webhook {
    fn problem(&self) -> Option<&'static str> {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"?#".contains(&byte);
        let is_list = |field: &str| self.entry[field].is_null() || self.entry[field].is_array();
        let is_selector = |field: &str| self.entry[field].is_null() || self.entry[field].is_object();
        if !is_dns_label(&self.name) {
            Some("its name must be 1 to 63 lower-case letters, digits or inner hyphens")
        } else if !self.path.starts_with('/') || self.path.len() > NAME_BYTES || !self.path.bytes().all(is_plain) {
            Some("its path must start with / and have no space or query")
        } else if self.entry.as_object().is_none_or(|it| it.contains_key("name") || it.contains_key("clientConfig")) {
            Some("its entry must be a map without name and clientConfig")
        } else if !is_list("rules") || !self.rules().iter().all(|rule| rule["apiGroups"].is_array()) {
            Some("its rules must be a list, each with apiGroups")
        } else if !is_list("matchConditions") || !is_selector("namespaceSelector") || !is_selector("objectSelector") {
            Some("its matchConditions must be a list, and its selectors maps")
        } else {
            None
        }
    }
}

impl Process {
    /// Each starts with the entry that it is about. None shows a value, which may be confidential.
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut report = |entry: String, problem: Option<String>| {
            problems.extend(problem.map(|problem| format!("{}: {problem}", cut(&entry, 200))));
        };
        report("namespace".into(), unless(is_dns_label(&self.namespace), "must be the name of a namespace"));
        let counts = [self.args.len(), self.env.len(), self.env_from.len(), self.files.len()];
        for (field, count) in ["args", "env", "envFrom", "files"].into_iter().zip(counts) {
            report(field.into(), unless(count <= ENTRIES, &format!("has {count} entries and the limit is {ENTRIES}")));
        }
        for (index, arg) in self.args.iter().enumerate() {
            report(format!("args[{index}]"), unless(!arg.contains('\0'), "cannot hold a zero byte"));
        }
        for (name, source) in &self.env {
            report(format!("env.{name}"), variable_problem(name, source));
        }
        for (index, reference) in self.env_from.iter().enumerate() {
            let keyed = unless(reference.key.is_none(), "takes every key; remove `key`, or move the entry to env");
            report(format!("envFrom[{index}]"), reference.problem().or(keyed));
        }
        for (path, source) in &self.files {
            report(format!("files.{path}"), self.path_problem(path).or_else(|| source.problem()));
        }
        problems
    }

    fn path_problem(&self, path: &str) -> Option<String> {
        let is_part = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\0');
        if path.len() > NAME_BYTES || !path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_part)) {
            return Some(format!("must be an absolute path of up to {NAME_BYTES} bytes, without ., .. or a final /"));
        }
        let is_file = |source: &Source| !matches!(source, Source::Object(Reference { key: None, .. }));
        let mut folders = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
        let file = folders.find(|folder| self.files.get(*folder).is_some_and(is_file))?;
        Some(format!("lies inside {file}, which is a file; remove one of them"))
    }
}

fn variable_problem(name: &str, source: &Source) -> Option<String> {
    let is_name = (1..=NAME_BYTES).contains(&name.len()) && name.bytes().all(|it| matches!(it, b' '..=b'~'));
    match source {
        _ if !is_name || name.contains('=') => Some("a variable's name must be printable ASCII without =".into()),
        Source::Text(text) if text.contains('\0') => Some("cannot hold a zero byte".into()),
        Source::Object(Reference { key: None, .. }) => Some("needs a `key`; for every key, use envFrom".into()),
        _ => source.problem(),
    }
}

impl Source {
    fn problem(&self) -> Option<String> {
        match self {
            Self::Text(_) => None,
            Self::Object(reference) => reference.problem(),
            Self::Field { field } => {
                unless(FIELDS.contains(&field.as_str()), &format!("`field` must be one of {}", FIELDS.join(", ")))
            }
        }
    }
}

impl Reference {
    fn problem(&self) -> Option<String> {
        let (Holder::Secret(name) | Holder::ConfigMap(name)) = &self.holder;
        let is_key = |key: &str| {
            !matches!(key, "" | "." | "..")
                && key.len() <= 253
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        unless(is_dns_subdomain(name), "must name a Secret or ConfigMap of the plugin's own namespace")
            .or_else(|| unless(self.key.as_deref().is_none_or(is_key), "`key` must be letters, digits, -, _ or ."))
    }
}

fn unless(holds: bool, problem: &str) -> Option<String> {
    (!holds).then(|| problem.into())
}
