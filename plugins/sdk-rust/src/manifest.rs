//! The parts of the manifest that a controller declares.

use serde::Serialize;

use crate::{
    child::{Child, Subresource},
    kind::Kind,
};

/// One of the manifest's `controllers`, with its share of the manifest's top level.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: Option<&'static str>,
    pub parent: Option<Kind>,
    pub selector: Option<String>,
    pub annotation: Option<String>,
    pub owns_status: bool,
    pub reads: Vec<Grant>,
    pub writes: Vec<Grant>,
    pub patches: Vec<Grant>,
    pub evicts: Vec<Grant>,
    pub retired: Vec<Grant>,
    pub token_audiences: Vec<String>,
    pub finalizer: Option<String>,
    pub old_finalizers: Vec<String>,
    pub finalize: bool,
    pub event_source: Option<String>,
    #[serde(skip)]
    pub extra_rules: Vec<Rule>,
    #[serde(skip)]
    pub take_fields_from: Vec<String>,
}

impl Entry {
    /// Gives an applied child the options that are declared for all children, or for those of its kind.
    pub fn add_options(&self, child: &mut Child) {
        let mut managers = Vec::from_iter(&self.take_fields_from);
        for grant in &self.writes {
            if child.object["kind"] == *grant.resource.kind && child.object["apiVersion"] == *grant.resource.api_version
            {
                child.adopt |= grant.adopt;
                managers.extend(&grant.take_fields_from);
            }
        }
        for manager in managers {
            if !child.take_fields_from.contains(manager) {
                child.take_fields_from(manager);
            }
        }
    }

    /// Whether an option for children was given to a kind that has none.
    pub fn has_misplaced_options(&self) -> bool {
        let mut others = self.reads.iter().chain(&self.patches).chain(&self.evicts).chain(&self.retired);
        others.any(Grant::has_child_options)
    }
}

/// The permission to use one kind. By default it holds in the parent's namespace, or everywhere if the parent is
/// cluster-scoped.
#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    pub(crate) resource: Kind,
    pub(crate) scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subresource: Option<Subresource>,
    #[serde(skip)]
    adopt: bool,
    #[serde(skip)]
    take_fields_from: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    Parent,
    Setting(String),
    Any,
}

impl Grant {
    pub(crate) fn new(resource: Kind) -> Self {
        Self { resource, scope: Scope::Parent, subresource: None, adopt: false, take_fields_from: Vec::new() }
    }

    pub(crate) fn has_child_options(&self) -> bool {
        self.adopt || !self.take_fields_from.is_empty()
    }

    /// For a kind that is written: [`Child::adopt`] for every applied child of this kind.
    pub fn adopt(&mut self) -> &mut Self {
        self.adopt = true;
        self
    }

    /// For a kind that is written: [`Child::take_fields_from`] for every applied child of this kind.
    pub fn take_fields_from(&mut self, manager: &str) -> &mut Self {
        self.take_fields_from.push(manager.into());
        self
    }

    /// For a kind that is patched: allows [`Plan::patch_status`](crate::Plan::patch_status) in place of plain patches.
    pub fn status(&mut self) -> &mut Self {
        self.subresource = Some(Subresource::Status);
        self
    }

    /// For a kind that is patched: allows [`Plan::scale`](crate::Plan::scale) in place of plain patches.
    pub fn scale(&mut self) -> &mut Self {
        self.subresource = Some(Subresource::Scale);
        self
    }

    /// In every namespace.
    pub fn anywhere(&mut self) -> &mut Self {
        self.scope = Scope::Any;
        self
    }

    /// Only in the namespace that this top-level setting names, which also becomes the default for the kind.
    pub fn in_namespace_from(&mut self, setting: &str) -> &mut Self {
        self.scope = Scope::Setting(setting.into());
        self
    }
}

/// Permissions that the plugin holds only in order to hand them on.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    verbs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_names: Option<Vec<String>>,
}

impl Rule {
    pub(crate) fn new(group: &str, resources: &[&str], verbs: &[&str]) -> Self {
        Self { api_groups: owned(&[group]), resources: owned(resources), verbs: owned(verbs), resource_names: None }
    }

    /// Only on the objects with these names.
    pub fn resource_names(&mut self, names: &[&str]) -> &mut Self {
        self.resource_names = Some(owned(names));
        self
    }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}
