//! Decides which of the ControllerPlugins that run one plugin answers for a parent. Each works it out from the same specs
//! and statuses, so they agree without talking to each other.

use super::{controller_plugin::ActiveController, tracking::ParentScope};
use crate::object::Object;

/// A later one is preferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Terminating,
    #[default]
    Stopped,
    Running,
}

/// One ControllerPlugin.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peer {
    pub scope: ParentScope,
    /// The latest scopes that it has had.
    pub scopes: Vec<ParentScope>,
    /// Where it sees parents.
    pub watched: ParentScope,
    pub controllers: Vec<ActiveController>,
    pub standing: Standing,
    /// Its creation time and name. A later one is preferred, since it will have taken its parents from an earlier one.
    pub seniority: (String, String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Watches,
    Covered,
    Covers,
}

impl Peer {
    fn claim(&self, parent: &Object) -> (Tie, Standing, &(String, String)) {
        let tie = if self.scope.covers(parent) {
            Tie::Covers
        } else if self.scopes.iter().any(|scope| scope.covers(parent)) {
            Tie::Covered
        } else {
            Tie::Watches
        };
        (tie, self.standing, &self.seniority)
    }

    fn can_finalize(&self, parent: &Object) -> bool {
        self.watched.covers(parent) && self.controllers.iter().any(|controller| controller.holds(parent))
    }
}

/// The default has no others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers {
    pub own: Peer,
    pub others: Vec<Peer>,
}

impl Peers {
    /// Whether another has a better claim to the parent than we have.
    pub fn answer_for(&self, parent: &Object) -> bool {
        let mut able = self.others.iter().filter(|peer| peer.scope.covers(parent) || peer.can_finalize(parent));
        able.any(|peer| peer.claim(parent) > self.own.claim(parent))
    }

    /// Whether another covers every parent in the namespace.
    pub fn cover_namespace(&self, namespace: &str) -> bool {
        let whole = ParentScope { namespaces: vec![namespace.into()], ..ParentScope::default() };
        self.others.iter().any(|peer| peer.scope.selector.is_empty() && peer.scope.overlaps(&whole))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    /// The last of the selectors is the present one.
    fn peer(name: &str, selectors: &[&str], standing: Standing) -> Peer {
        let scope = |selector: &&str| ParentScope { namespaces: Vec::new(), selector: selector.parse().unwrap() };
        let scopes: Vec<_> = selectors.iter().map(scope).collect();
        let controllers = vec![ActiveController { name: "c".into(), parent: kind(), finalizers: vec!["ours".into()] }];
        let seniority = (String::new(), name.into());
        Peer { scope: scopes.last().unwrap().clone(), scopes, controllers, standing, seniority, ..Peer::default() }
    }

    fn kind() -> Kind {
        Kind::new("v1", "Service", "services", true)
    }

    /// Whether each of the two takes a parent of this tier for its own.
    fn takes(one: &Peer, other: &Peer, tier: &str) -> [bool; 2] {
        let metadata = json!({"namespace": "n", "name": "p", "labels": {"tier": tier}, "finalizers": ["ours"]});
        let parent = Object::from_value(&json!({"metadata": metadata}), &kind()).unwrap();
        [(one, other), (other, one)]
            .map(|(own, other)| !Peers { own: own.clone(), others: vec![other.clone()] }.answer_for(&parent))
    }

    #[test]
    fn one_that_is_being_deleted_keeps_its_parents_unless_another_covers_them() {
        let leaving = peer("b", &["tier=b"], Standing::Terminating);
        assert_eq!(takes(&leaving, &peer("a", &["tier=a"], Standing::Running), "b"), [true, false]);
        assert_eq!(takes(&leaving, &peer("a", &["tier"], Standing::Stopped), "b"), [false, true]);
        assert_eq!(takes(&leaving, &peer("a", &["tier"], Standing::Terminating), "b"), [true, false]);
    }

    #[test]
    fn a_parent_that_none_covers_goes_to_one_and_first_to_the_one_that_covered_it() {
        let mut narrowed = peer("a", &["tier in (a,old)", "tier=a"], Standing::Running);
        let other = peer("b", &["tier=b"], Standing::Running);
        assert_eq!(takes(&narrowed, &other, "old"), [true, false]);
        assert_eq!(takes(&narrowed, &other, "relabelled"), [false, true]);
        narrowed.watched.namespaces = vec!["elsewhere".into()];
        assert!(takes(&narrowed, &other, "old")[1]);
    }
}
