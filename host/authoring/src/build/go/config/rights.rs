//! The rules that are bound to the manager's ServiceAccount.

use serde_json::Value;
use windlass_core::plugin::manifest::PolicyRule;

use super::{Config, Manager, Notes, describe, has_labels, is_in, list, name, text};
use crate::build::go::Error;

const BY_HAND: &str = "if the program needs that, bind it to the plugin's ServiceAccount yourself";

/// Those for the whole cluster, and those for its own namespace.
pub fn of(config: &Config, manager: &Manager, notes: &mut Notes) -> Result<(Vec<PolicyRule>, Vec<PolicyRule>), Error> {
    let (mut everywhere, mut own) = (Vec::new(), Vec::new());
    for (role, is_own) in roles(config, manager, notes) {
        let rules = if is_own { &mut own } else { &mut everywhere };
        for part in parts(config, role, notes) {
            for rule in list(&part["rules"]) {
                let rule = read(part, rule, notes)?;
                rules.extend(rule.filter(|rule| !rules.contains(rule)));
            }
        }
    }
    if everywhere.is_empty() && own.is_empty() {
        notes.push(format!(
            "config/ gives the ServiceAccount {} no rights, so the plugin has none; generate config/rbac/role.yaml, \
             usually with `make manifests`",
            manager.account()
        ));
    }
    Ok((everywhere, own))
}

/// Each with whether it holds only in the manager's namespace.
fn roles<'a>(config: &'a Config, manager: &Manager, notes: &mut Notes) -> Vec<(&'a Value, bool)> {
    if !config.is_rendered {
        // The marker `+kubebuilder:rbac:namespace=NAME` makes a Role.
        let is_own = |role: &&Value| ["system", &manager.namespace].iter().any(|own| is_in(&role["metadata"], own));
        let (own, others): (Vec<_>, Vec<_>) = config.all("Role").partition(is_own);
        for role in others {
            let other = text(&role["metadata"]["namespace"]);
            notes.push(format!("the {} in the namespace {other} is left out; {BY_HAND}", describe(role)));
        }
        let everywhere = config.all("ClusterRole").map(|role| (role, false));
        return everywhere.chain(own.into_iter().map(|role| (role, true))).collect();
    }
    let namespace = &manager.namespace;
    let user = format!("system:serviceaccount:{namespace}:{}", manager.account());
    // Where the kustomization sets no namespace, the subject's is a placeholder.
    let is_placed = manager.workload["metadata"]["namespace"].is_string();
    let is_manager = |subject: &Value| match text(&subject["kind"]) {
        "ServiceAccount" => subject["name"] == manager.account() && (!is_placed || is_in(subject, namespace)),
        kind => kind == "User" && subject["name"] == user,
    };
    let mut roles = Vec::new();
    let bindings = config.all("ClusterRoleBinding").chain(config.all("RoleBinding"));
    for binding in bindings.filter(|binding| list(&binding["subjects"]).iter().any(is_manager)) {
        let (kind, role) = (text(&binding["roleRef"]["kind"]), text(&binding["roleRef"]["name"]));
        let is_own = binding["kind"] == "RoleBinding";
        let found =
            config.all(kind).find(|it| name(it) == role && (kind != "Role" || is_in(&it["metadata"], namespace)));
        match found {
            _ if is_own && !is_in(&binding["metadata"], namespace) => {
                let other = text(&binding["metadata"]["namespace"]);
                notes.push(format!("the {kind} {role} in the namespace {other} is left out; {BY_HAND}"));
            }
            Some(role) => roles.push((role, is_own)),
            None => notes.push(format!("the {kind} {role} is not in config/, so it is left out; {BY_HAND}")),
        }
    }
    roles
}

/// The role and, if it is aggregated, those that it gathers.
fn parts<'a>(config: &'a Config, role: &'a Value, notes: &mut Notes) -> Vec<&'a Value> {
    let mut parts = vec![role];
    let mut next = 0;
    while let Some(part) = parts.get(next) {
        let selectors = list(&part["aggregationRule"]["clusterRoleSelectors"]);
        for other in config.all("ClusterRole") {
            if selectors.iter().any(|it| selects(it, &other["metadata"]["labels"])) && !parts.contains(&other) {
                parts.push(other);
            }
        }
        next += 1;
    }
    if !role["aggregationRule"].is_null() {
        notes.push(format!("the {} is aggregated, and only its parts in config/ are taken; {BY_HAND}", describe(role)));
    }
    parts
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |requirement: &Value| {
        let label = &labels[text(&requirement["key"])];
        match text(&requirement["operator"]) {
            "In" => list(&requirement["values"]).contains(label),
            "NotIn" => !list(&requirement["values"]).contains(label),
            "Exists" => !label.is_null(),
            operator => operator == "DoesNotExist" && label.is_null(),
        }
    };
    has_labels(labels, &selector["matchLabels"]) && list(&selector["matchExpressions"]).iter().all(holds)
}

fn read(role: &Value, rule: &Value, notes: &mut Notes) -> Result<Option<PolicyRule>, Error> {
    let urls = Vec::from_iter(list(&rule["nonResourceURLs"]).iter().map(text));
    if !urls.is_empty() {
        notes.push(format!("the rule on {} in the {} is left out; {BY_HAND}", urls.join(", "), describe(role)));
        return Ok(None);
    }
    let mut rule = rule.clone();
    if let Some(fields) = rule.as_object_mut() {
        fields.retain(|name, field| !field.is_null() && name != "nonResourceURLs");
    }
    let refuse = |cause| Error::Config(format!("a rule of the {} is invalid: {cause}; correct it", describe(role)));
    serde_json::from_value(rule).map(Some).map_err(refuse)
}
