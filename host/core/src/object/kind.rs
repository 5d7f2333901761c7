//! A kind of object, as a manifest names it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind, with enough to reach it and to write RBAC for it without asking a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && (!group.ends_with(".k8s.io") || group.starts_with("gateway."))
}

impl Kind {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), plural: plural.into(), namespaced }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// Whether both name the same objects, at whichever version.
    pub fn same_objects(&self, other: &Self) -> bool {
        self.is(other.group(), &other.kind)
    }

    /// As kubectl names it, which is also the name of its CRD: `deployments.apps`.
    pub fn resource(&self) -> String {
        if self.group().is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group()) }
    }

    /// Whether a CRD defines it, as far as its group shows.
    pub fn is_custom(&self) -> bool {
        is_custom_group(self.group())
    }

    /// Secrets and ConfigMaps, whose bodies are large or private.
    pub fn holds_data(&self) -> bool {
        self.is("", "Secret") || self.is("", "ConfigMap")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}
