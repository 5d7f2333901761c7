//! Where a resident plugin holds its rules.

use std::collections::{BTreeMap, BTreeSet};

use super::{Holder, Process, Resident};
use crate::{
    object::{cluster_scoped, kind::is_custom_group},
    plugin::{
        manifest::{Manifest, PolicyRule},
        rbac::{Permission, READ},
        settings::Settings,
    },
};

/// Those that Kubernetes itself asks about. A rule may have others, which are granted but not reviewed.
const VERBS: [&str; 17] = [
    "*",
    "approve",
    "attest",
    "bind",
    "create",
    "delete",
    "deletecollection",
    "escalate",
    "get",
    "impersonate",
    "list",
    "patch",
    "proxy",
    "sign",
    "update",
    "use",
    "watch",
];

/// No list of rules in `covered` is empty.
pub(crate) struct Rights {
    /// By namespace. None stands for the whole cluster.
    pub covered: BTreeMap<Option<String>, Vec<PolicyRule>>,
    pub own_namespace: String,
    pub own: Vec<PolicyRule>,
}

impl Resident {
    /// `namespaces` are those that it covers; none means all.
    pub(crate) fn rights(&self, manifest: &Manifest, settings: &Settings, namespaces: &[String]) -> Rights {
        let process = self.process(settings.value());
        let mut covered = BTreeMap::from_iter(namespaces.iter().map(|name| (Some(name.clone()), self.rules.clone())));
        covered.insert(None, if namespaces.is_empty() { self.rules.clone() } else { self.cluster_reads(manifest) });
        covered.retain(|_, rules| !rules.is_empty());
        let own = self.own_rules.iter().cloned().chain(reads_of_settings(&process)).collect();
        Rights { covered, own_namespace: process.namespace, own }
    }

    /// A watch of Nodes, say, has to work or the manager never starts. A kind of unknown scope is left out, since
    /// the right would hold in every namespace, and so are subresources: `get` on `nodes/proxy` runs commands.
    fn cluster_reads(&self, manifest: &Manifest) -> Vec<PolicyRule> {
        let crds = manifest.crds.iter().filter(|crd| crd["spec"]["scope"] == "Cluster");
        let names = crds.filter_map(|crd| crd["metadata"]["name"].as_str()?.split_once('.'));
        let own = names.map(|(plural, group)| (group, plural)).filter(|(group, _)| is_custom_group(group));
        let has = |list: &[String], word: &str| list.iter().any(|it| it == word || it == "*");
        let mut reads = Vec::new();
        for (group, plural) in cluster_scoped::built_in().chain(own) {
            for rule in self.rules.iter().filter(|rule| has(&rule.api_groups, group) && has(&rule.resources, plural)) {
                let read = PolicyRule {
                    api_groups: vec![group.into()],
                    resources: vec![plural.into()],
                    resource_names: rule.resource_names.clone(),
                    verbs: READ.iter().filter(|verb| has(&rule.verbs, verb)).map(|verb| verb.to_string()).collect(),
                };
                if !read.verbs.is_empty() && !reads.contains(&read) {
                    reads.push(read);
                }
            }
        }
        reads
    }
}

/// The host reads these under the plugin's identity.
fn reads_of_settings(process: &Process) -> impl Iterator<Item = PolicyRule> {
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for reference in process.references() {
        let (resource, name) = match &reference.holder {
            Holder::Secret(name) => ("secrets", name),
            Holder::ConfigMap(name) => ("configmaps", name),
        };
        names.entry(resource).or_default().insert(name.clone());
    }
    names.into_iter().map(|(resource, names)| PolicyRule {
        api_groups: vec![String::new()],
        resources: vec![resource.into()],
        resource_names: names.into_iter().collect(),
        verbs: vec!["get".into()],
    })
}

impl Rights {
    /// A `*` stays, as an access review takes it to mean all. A rule on named objects gives none: a `Permission` is
    /// on every object, so its review would be refused although the rule is held.
    pub fn permissions(&self) -> Vec<Permission> {
        let own_namespace = Some(self.own_namespace.clone());
        let mut permissions = Vec::new();
        for (namespace, rules) in self.covered.iter().chain([(&own_namespace, &self.own)]) {
            for rule in rules.iter().filter(|rule| rule.resource_names.is_empty()) {
                let targets = rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |it| (group, it)));
                for (group, resource) in targets {
                    let verbs = VERBS.into_iter().filter(|verb| rule.verbs.iter().any(|it| it == verb));
                    permissions.extend(verbs.map(|verb| Permission {
                        namespace: namespace.clone(),
                        group: group.clone(),
                        resource: resource.clone(),
                        verb,
                    }));
                }
            }
        }
        permissions
    }
}
