//! What the host keeps in a ControllerPlugin's status so that a restart forgets no parent. Doc comments on the stored
//! types become the text of `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::object::{Key, Object, selector::Selector};

/// A set of parents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParentScope {
    /// Without any, all namespaces and the cluster-scoped parents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// A label selector, as for kubectl.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    #[schemars(with = "String")]
    pub selector: Selector,
}

impl ParentScope {
    pub fn covers_namespace_of(&self, parent: &Key) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|name| Some(name.as_str()) == parent.namespace())
    }

    pub fn covers(&self, parent: &Object) -> bool {
        self.covers_namespace_of(&parent.key) && parent.matches(&self.selector)
    }

    /// Whether the two plainly share parents. Selectors that merely might select the same labels do not count.
    pub fn overlaps(&self, other: &Self) -> bool {
        let share_namespace = self.namespaces.is_empty()
            || other.namespaces.is_empty()
            || self.namespaces.iter().any(|namespace| other.namespaces.contains(namespace));
        share_namespace && (self.selector.within(&other.selector) || other.selector.within(&self.selector))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tracking {
    /// The parents for which the running revision has been previewed. Any other is previewed before its first pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previewed: Option<ParentScope>,
    /// Hashes of further parents that are previewed before their next pass, separated by spaces.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unpreviewed: String,
    /// The namespaces of the spec, and earlier ones in which parents still have a finalizer. Without any, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watched_namespaces: Vec<String>,
    /// Fields of the plugin's CRDs that the cluster's CRDs have never had while this revision ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent_fields: Option<Vec<String>>,
    /// How much of rollout.maxDeletions the parents that came into scope under this revision have used.
    #[serde(default)]
    pub allowance_used: i64,
    /// How many approvals have been used. It is part of the next value to approve, so that none works twice.
    #[serde(default)]
    pub approvals: i64,
}

/// The namespaces that are in either list, where an empty list stands for all.
pub fn union(one: &[String], other: &[String]) -> Vec<String> {
    if one.is_empty() || other.is_empty() {
        return Vec::new();
    }
    let mut all = [one, other].concat();
    all.sort();
    all.dedup();
    all
}

/// The namespaces to watch for the parents that are in `watched` and not in `current`, if there can be any.
pub fn former_namespaces(watched: &[String], current: &[String]) -> Option<Vec<String>> {
    let former: Vec<_> = watched.iter().filter(|name| !current.contains(name)).cloned().collect();
    (!current.is_empty() && (watched.is_empty() || !former.is_empty())).then_some(former)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        text.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn an_empty_list_of_namespaces_stands_for_all() {
        assert_eq!(union(&names("b a"), &names("a c")), names("a b c"));
        assert_eq!(union(&names(""), &names("a")), names(""));
        assert_eq!(former_namespaces(&names("a b"), &names("a")), Some(names("b")));
        assert_eq!(former_namespaces(&names(""), &names("a")), Some(names("")));
        assert_eq!(former_namespaces(&names("a"), &names("a")), None);
        assert_eq!(former_namespaces(&names(""), &names("")), None);
    }
}
