//! The rights that a manifest needs. `windlass install` grants exactly these, and a reload checks them.

use std::{collections::BTreeSet, fmt};

use crate::{
    children::steps::intermediate_kinds,
    object::kind::Kind,
    plugin::{
        manifest::{Grant, Manifest, Scope},
        settings::Settings,
    },
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    /// None for all namespaces, and for a cluster-scoped resource.
    pub namespace: Option<String>,
    pub group: String,
    /// With its subresource, if any: `deployments/status`.
    pub resource: String,
    pub verb: &'static str,
}

pub(super) const READ: &[&str] = &["get", "list", "watch"];

/// `namespaces` are those whose parents the plugin covers; none means all. The manifest's extra rules are not included,
/// nor are a resident plugin's rights on named objects.
pub fn needed(manifest: &Manifest, settings: &Settings, namespaces: &[String]) -> BTreeSet<Permission> {
    let mut permissions = BTreeSet::new();
    let mut add = |granted_in: &[Option<String>], group: &str, resource: &str, verbs: &[&'static str]| {
        for (namespace, verb) in
            granted_in.iter().flat_map(|namespace| verbs.iter().map(move |verb| (namespace.clone(), *verb)))
        {
            permissions.insert(Permission { namespace, group: group.into(), resource: resource.into(), verb });
        }
    };
    for controller in manifest.controllers.iter().filter(|controller| controller.runs_in(namespaces)) {
        let parent = &controller.parent;
        let parents_in = parent_namespaces(parent, namespaces);
        if controller.has_parent() {
            add(&parents_in, parent.group(), &parent.plural, &["get", "list", "watch", "patch"]);
            add(&parents_in, parent.group(), &format!("{}/status", parent.plural), &["patch"]);
        }
        if controller.has_parent() && !controller.writes.is_empty() {
            // An owner reference that blocks deletion needs this where the API server enforces it.
            add(&parents_in, parent.group(), &format!("{}/finalizers", parent.plural), &["update"]);
        }
        if !controller.token_audiences.is_empty() {
            add(&parents_in, "", "serviceaccounts/token", &["create"]);
        }
        let event_namespaces = if parent.namespaced { parents_in.clone() } else { vec![Some("default".into())] };
        add(&event_namespaces, "events.k8s.io", "events", &["get", "create"]);
        let uses: [(&[Grant], &[&str]); 4] = [
            (&controller.reads, &[]),
            (&controller.writes, &["create", "patch", "delete"]),
            (&controller.patches, &["patch"]),
            (&controller.retired, &["delete"]),
        ];
        for (grants, verbs) in uses {
            for grant in grants {
                let granted_in = grant_namespaces(grant, parent, settings, namespaces);
                let (group, plural) = (grant.resource.group(), &grant.resource.plural);
                add(&granted_in, group, plural, READ);
                match grant.subresource {
                    Some(part) => add(&granted_in, group, &format!("{plural}/{}", part.name()), &["get", "patch"]),
                    None => add(&granted_in, group, plural, verbs),
                }
            }
        }
        for grant in &controller.evicts {
            let granted_in = grant_namespaces(grant, parent, settings, namespaces);
            add(&granted_in, "", "pods/eviction", &["create"]);
            for kind in intermediate_kinds().iter().chain([&grant.resource]) {
                add(&granted_in, kind.group(), &kind.plural, &["get"]);
            }
        }
    }
    for hook in manifest.hooks.iter().filter(|hook| hook.runs_in(namespaces)) {
        // A preview shows the stored objects to the hook.
        add(&parent_namespaces(&hook.resource, namespaces), hook.resource.group(), &hook.resource.plural, &["list"]);
        for grant in &hook.reads {
            let granted_in = grant_namespaces(grant, &hook.resource, settings, namespaces);
            add(&granted_in, grant.resource.group(), &grant.resource.plural, READ);
        }
    }
    permissions.extend(manifest.resident.iter().flat_map(|it| it.rights(manifest, settings, namespaces).permissions()));
    let everywhere = permissions.clone();
    permissions.retain(|permission| {
        permission.namespace.is_none() || !everywhere.contains(&Permission { namespace: None, ..permission.clone() })
    });
    permissions
}

/// The name of the roles and bindings that `windlass install` prints for the ControllerPlugin `name`. No namespace or
/// name has a colon, so no two installations share a role.
pub fn role_name(namespace: &str, name: &str) -> String {
    format!("windlass:{namespace}:{name}")
}

/// Where parents are watched. None stands for the whole cluster.
pub fn parent_namespaces(parent: &Kind, namespaces: &[String]) -> Vec<Option<String>> {
    if parent.namespaced && !namespaces.is_empty() {
        namespaces.iter().cloned().map(Some).collect()
    } else {
        vec![None]
    }
}

/// Where a granted kind is watched. None stands for the whole cluster.
pub fn grant_namespaces(
    grant: &Grant,
    parent: &Kind,
    settings: &Settings,
    namespaces: &[String],
) -> Vec<Option<String>> {
    match &grant.scope {
        Scope::Parent if grant.resource.namespaced => parent_namespaces(parent, namespaces),
        Scope::Setting(name) if grant.resource.namespaced => vec![Some(settings.namespace(name).to_owned())],
        _ => vec![None],
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (plural, subresource) = self.resource.split_at(self.resource.find('/').unwrap_or(self.resource.len()));
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {plural}{dot}{}{subresource}", self.verb, self.group)?;
        match &self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None => write!(f, " in all namespaces"),
        }
    }
}
