//! What the host keeps in a ControllerPlugin's status so that a restart forgets no parent. Doc comments on the stored
//! types become the text of `kubectl explain`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::controller_plugin::ActiveController;
use crate::object::{Key, Object, selector::Selector};

/// Keeps the status small however often the selector changes.
const SCOPES_KEPT: usize = 16;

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
    /// The earlier namespaces in which parents were last seen with a finalizer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited_namespaces: Vec<String>,
    /// The latest selectors that the spec has had, with the namespaces that they applied to. Children may be left there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<ParentScope>,
    /// What the running revision can clean up. A new one is compared with this if the running one cannot be loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reach: Vec<String>,
    /// Finalizers of earlier revisions that are still to be taken off parents, by the plugin's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub abandoned: BTreeMap<String, Vec<ActiveController>>,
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

impl Tracking {
    pub fn add_scope(&mut self, scope: ParentScope) {
        self.watched_namespaces = union(&self.watched_namespaces, &scope.namespaces);
        self.awaited_namespaces.retain(|name| !scope.namespaces.is_empty() && !scope.namespaces.contains(name));
        let known = self.scopes.extract_if(.., |known| known.selector == scope.selector).next();
        let namespaces = known.map_or(scope.namespaces.clone(), |known| union(&known.namespaces, &scope.namespaces));
        self.scopes.push(ParentScope { namespaces, ..scope });
        if self.scopes.len() > SCOPES_KEPT {
            // A selector only breaks a tie between peers, but a namespace must still be searched for children.
            let oldest = self.scopes.remove(0);
            self.scopes[0].namespaces = union(&self.scopes[0].namespaces, &oldest.namespaces);
        }
    }

    /// This, with the parts that each revision has for itself taken from `own`.
    pub fn for_revision(&self, own: &Self) -> Self {
        Self {
            previewed: own.previewed.clone(),
            unpreviewed: own.unpreviewed.clone(),
            absent_fields: own.absent_fields.clone(),
            allowance_used: own.allowance_used,
            ..self.clone()
        }
    }

    /// Stops waiting for the parents in these former namespaces.
    pub fn give_up(&mut self, namespaces: &[String]) {
        let given_up: Vec<_> = self.awaited_namespaces.extract_if(.., |name| namespaces.contains(name)).collect();
        self.watched_namespaces.retain(|name| !given_up.contains(name));
    }

    /// Strikes off what someone has struck off the status, which went from `before` to `now`.
    pub fn follow_release(&mut self, before: &Self, now: &Self) {
        let mut released = before.awaited_namespaces.clone();
        released.retain(|name| !now.awaited_namespaces.contains(name));
        self.give_up(&released);
        if now.abandoned.is_empty() && self.abandoned == before.abandoned {
            self.abandoned.clear();
        }
    }

    /// Every namespace in which the plugin may have left children. Without any, all.
    pub fn ever_covered(&self) -> Vec<String> {
        self.scopes.iter().fold(self.watched_namespaces.clone(), |all, scope| union(&all, &scope.namespaces))
    }

    /// Notes the finalizers of `old`, the controllers of the revision before, and keeps only those that `new` lacks.
    pub fn abandon(&mut self, plugin: &str, old: &[ActiveController], new: &[ActiveController]) {
        self.abandoned.entry(plugin.into()).or_default().extend_from_slice(old);
        self.abandoned.retain(|_, controllers| {
            *controllers = ActiveController::abandoned(controllers, new);
            !controllers.is_empty()
        });
    }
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
    fn a_namespace_that_is_no_longer_watched_still_counts_as_covered_once() {
        let mut tracking = Tracking { watched_namespaces: names("a"), ..Tracking::default() };
        for namespaces in ["a b", "a"] {
            tracking.add_scope(ParentScope { namespaces: names(namespaces), ..ParentScope::default() });
        }
        tracking.watched_namespaces = names("a");
        assert_eq!((tracking.ever_covered(), tracking.scopes.len()), (names("a b"), 1));
    }

    #[test]
    fn old_selectors_are_forgotten_and_their_namespaces_are_not() {
        let scope = |number: usize| ParentScope {
            namespaces: vec![format!("n{number:03}")],
            selector: format!("release=r{number}").parse().unwrap(),
        };
        let mut tracking = Tracking { watched_namespaces: names("n000"), ..Tracking::default() };
        (0..100).for_each(|number| tracking.add_scope(scope(number)));
        tracking.watched_namespaces = names("n099");
        assert_eq!((tracking.scopes.len(), tracking.scopes.last()), (SCOPES_KEPT, Some(&scope(99))));
        assert_eq!(tracking.ever_covered(), Vec::from_iter((0..100).flat_map(|number| scope(number).namespaces)));
    }

    #[test]
    fn abandoned_finalizers_add_up_until_a_revision_knows_them_again() {
        let with = |finalizer: &str| {
            let parent = crate::object::Kind::new("v1", "Service", "services", true);
            [ActiveController { name: "c".into(), parent, finalizers: names(finalizer) }]
        };
        let mut tracking = Tracking::default();
        tracking.abandon("web", &with("first"), &with("first"));
        assert!(tracking.abandoned.is_empty());
        tracking.abandon("web", &with("first"), &with("second"));
        tracking.abandon("web", &with("second"), &with("third"));
        assert_eq!(tracking.abandoned["web"], [with("first"), with("second")].concat());
        tracking.abandon("web", &with("third"), &with("first"));
        assert_eq!(tracking.abandoned["web"], [with("second"), with("third")].concat());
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
