//! A resident plugin's webhooks as they are installed: the project's own entries, with the protections of any hook.

use serde_json::{Value, json};

use super::{
    configuration::{Client, IS_NOT_BY_THE_CLUSTER, NAMESPACE_LABEL, Target, is_not_by_the_host},
    request::{changes_something, system_namespaces},
};
use crate::{
    object::{cluster_scoped, kind::is_custom_group},
    plugin::{
        manifest::{HookType, Manifest, UNHOOKABLE_GROUPS},
        resident::Webhook,
    },
};

/// The resource of a request, named as its CRD would be. One of the core group ends in a dot.
const RESOURCE: &str = "request.resource.resource + '.' + request.resource.group";
/// As `is_custom_group`.
const IS_CUSTOM: &str = "request.resource.group.contains('.') \
    && (!request.resource.group.endsWith('.k8s.io') || request.resource.group.startsWith('gateway.'))";

/// Those of this type that are installed. `namespaces` are those that the plugin covers; none means all.
pub(super) fn installed<'a>(manifest: &'a Manifest, type_: HookType, namespaces: &[String]) -> Vec<&'a Webhook> {
    let all = manifest.resident.iter().flat_map(|resident| &resident.webhooks);
    all.filter(|webhook| webhook.type_ == type_ && !webhook.installed_rules(namespaces).is_empty()).collect()
}

impl Webhook {
    /// Without the groups that the host needs, and with no cluster-scoped kind if it is confined to `namespaces`.
    pub fn installed_rules(&self, namespaces: &[String]) -> Vec<Value> {
        let narrow = |rule: &Value| {
            let groups = Vec::from_iter(words(&rule["apiGroups"]).filter(|group| !UNHOOKABLE_GROUPS.contains(group)));
            if groups.is_empty() || (!namespaces.is_empty() && rule["scope"] == "Cluster") {
                return None;
            }
            let mut rule = rule.clone();
            rule["apiGroups"] = json!(groups);
            if !namespaces.is_empty() {
                // A namespace selector lets every cluster-scoped object through.
                rule["scope"] = "Namespaced".into();
            }
            Some(rule)
        };
        self.rules().iter().filter_map(narrow).collect()
    }

    /// Whether it is on one of Kubernetes' own groups.
    pub fn is_on_built_in(&self) -> bool {
        targets(&self.installed_rules(&[])).any(|(group, _)| !is_custom_group(group))
    }

    fn host_path(&self, configuration: &str) -> String {
        format!("/{configuration}/{}/{}", self.type_, self.name)
    }

    /// As `configuration::calls`.
    pub(super) fn is_called_by(&self, live: &Value, configuration: &str, namespaces: &[String]) -> bool {
        let is_ours = |entry: &&Value| Client(&entry["clientConfig"]).path() == self.host_path(configuration);
        let live_rules =
            Vec::from_iter(list(&live["webhooks"]).iter().filter(is_ours).flat_map(|it| list(&it["rules"])));
        let has = |rule: &Value, field: &str, word: &str| words(&rule[field]).any(|it| covers(it, word));
        let is_sent = |group: &str, resource: &str, operation: &str| {
            let fields = [("apiGroups", group), ("resources", resource), ("operations", operation)];
            live_rules.iter().any(|rule| fields.iter().all(|(field, word)| has(rule, field, word)))
        };
        let wanted = self.installed_rules(namespaces);
        wanted.iter().all(|rule| {
            let is_whole = |group| {
                words(&rule["resources"])
                    .all(|it| words(&rule["operations"]).all(|operation| is_sent(group, it, operation)))
            };
            words(&rule["apiGroups"]).all(is_whole)
        })
    }
}

impl Target {
    pub(super) fn resident_webhook(&self, manifest: &Manifest, webhook: &Webhook, namespaces: &[String]) -> Value {
        let name = self.configuration_name();
        let rules = webhook.installed_rules(namespaces);
        let mut entry = webhook.entry.clone();
        entry["name"] = format!("{}.{name}", webhook.name).into();
        entry["clientConfig"] = self.client(&webhook.host_path(&name));
        entry["admissionReviewVersions"] = json!(["v1"]);

        let requirement =
            |operator, values: Value| json!({"key": NAMESPACE_LABEL, "operator": operator, "values": values});
        if !namespaces.is_empty() {
            push(&mut entry["namespaceSelector"]["matchExpressions"], requirement("In", json!(namespaces)));
        }
        if is_all_built_in(&rules) {
            let exempt = json!(system_namespaces(&self.namespace));
            push(&mut entry["namespaceSelector"]["matchExpressions"], requirement("NotIn", exempt));
        }
        for (name, expression) in self.protections(manifest, &rules) {
            push(
                &mut entry["matchConditions"],
                json!({"name": format!("windlass.dev/{name}"), "expression": expression}),
            );
        }
        entry["rules"] = rules.into();
        entry
    }

    /// One entry can be on kinds of every sort, so each condition says which requests it is about.
    fn protections(&self, manifest: &Manifest, rules: &[Value]) -> Vec<(&'static str, String)> {
        let mut conditions = Vec::new();
        if targets(rules).any(|(group, _)| group == "*") {
            conditions.push((
                "is-not-needed-by-the-host",
                format!("!(request.resource.group in {})", json!(UNHOOKABLE_GROUPS)),
            ));
        }
        if !is_all_built_in(rules) && targets(rules).any(|(group, _)| !is_custom_group(group)) {
            let exempt = json!(system_namespaces(&self.namespace));
            let expression = format!("!has(request.namespace) || !(request.namespace in {exempt}) || ({IS_CUSTOM})");
            conditions.push(("is-outside-the-system", expression));
        }
        // The plugin's own kinds behave as they do under the native operator.
        let own = Vec::from_iter(manifest.crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str()));
        let sees_updates = rules.iter().any(|rule| words(&rule["operations"]).any(|it| covers(it, "UPDATE")));
        if sees_updates && targets(rules).any(|(group, plural)| !own.contains(&format!("{plural}.{group}").as_str())) {
            let expression = format!("{RESOURCE} in {} || {}", json!(own), changes_something());
            conditions.push(("does-more-than-remove-finalizers", expression));
        }
        let is_hooked =
            |(group, plural): &(&str, &str)| targets(rules).any(|it| covers(it.0, group) && covers(it.1, plural));
        let unscoped =
            Vec::from_iter(cluster_scoped::built_in().filter(is_hooked).map(|it| format!("{}.{}", it.1, it.0)));
        if !unscoped.is_empty() {
            let expression = format!("!({RESOURCE} in {}) || ({IS_NOT_BY_THE_CLUSTER})", json!(unscoped));
            conditions.push(("is-not-by-the-cluster", expression));
        }
        if is_hooked(&("apiextensions.k8s.io", "customresourcedefinitions")) {
            let is_other = "request.resource.group != 'apiextensions.k8s.io'";
            conditions.push(("is-not-by-the-host", format!("{is_other} || {}", is_not_by_the_host(&self.namespace))));
        }
        conditions
    }
}

fn is_all_built_in(rules: &[Value]) -> bool {
    targets(rules).all(|(group, _)| group != "*" && !is_custom_group(group))
}

/// Groups with plurals, without subresources. Either may be `*`.
fn targets(rules: &[Value]) -> impl Iterator<Item = (&str, &str)> {
    rules.iter().flat_map(|rule| {
        let plurals = || words(&rule["resources"]).filter_map(|resource| resource.split('/').next());
        words(&rule["apiGroups"]).flat_map(move |group| plurals().map(move |plural| (group, plural)))
    })
}

/// `*` stands for no subresource.
fn covers(pattern: &str, word: &str) -> bool {
    pattern == word || pattern == "*/*" || (pattern == "*" && !word.contains('/'))
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}
