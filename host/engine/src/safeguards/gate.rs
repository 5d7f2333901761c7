//! Knows the parents for which a revision has not been previewed. Such a parent is *closed*: it is previewed before its
//! next pass, and loses nothing until that preview is harmless or approved. If the preview left some children
//! undecided, the parent stays closed for those alone.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_core::{
    crd::{
        effects::Effects,
        tracking::{ParentScope, Tracking},
    },
    object::{Id, Key, Object},
    text::short_hash,
};

/// With more closed parents than this, the status records that none has been previewed.
const MOST_RECORDED: usize = 10_000;

/// Stands for one controller's parent. It is stored in the ControllerPlugin's status, so it must never change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(String);

impl Tag {
    pub(crate) fn new(controller: &str, parent: &Key) -> Self {
        Self(short_hash(format!("{controller} {parent}").as_bytes())[..12].to_owned())
    }
}

/// A closed parent that would lose something.
#[derive(Clone)]
pub struct HeldParent {
    pub id: Id,
    pub effects: Effects,
}

#[derive(Default)]
struct State {
    previewed: Option<ParentScope>,
    closed: BTreeSet<Tag>,
    /// Parents outside `previewed` that have been opened since the last `record_scope`.
    opened: HashSet<Tag>,
    held: BTreeMap<Tag, HeldParent>,
    /// The closed parents that have been previewed for all but these children. A restart closes them wholly.
    undecided: BTreeMap<Tag, BTreeSet<Id>>,
    /// Whether `record_scope` has seen every parent.
    is_complete: bool,
}

impl State {
    fn is_open(&self, controller: &str, parent: &Object) -> bool {
        let in_scope = self.previewed.as_ref().is_some_and(|scope| scope.covers(parent));
        if in_scope && self.closed.is_empty() {
            return true;
        }
        let tag = Tag::new(controller, &parent.key);
        !self.closed.contains(&tag) && (in_scope || self.opened.contains(&tag))
    }
}

/// The default has every parent closed.
#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    /// How often held parents have been let through.
    approvals: Mutex<u64>,
}

impl Gate {
    pub fn restore(tracking: &Tracking) -> Self {
        let closed = tracking.unpreviewed.split_whitespace().map(|tag| Tag(tag.to_owned())).collect();
        let state = State { previewed: tracking.previewed.clone(), closed, ..State::default() };
        Self { state: state.into(), ..Self::default() }
    }

    pub fn save(&self, tracking: Tracking) -> Tracking {
        let state = self.state.lock();
        if state.closed.len() > MOST_RECORDED {
            return Tracking { previewed: None, unpreviewed: String::new(), ..tracking };
        }
        let tags: Vec<_> = state.closed.iter().map(|tag| tag.0.as_str()).collect();
        Tracking { previewed: state.previewed.clone(), unpreviewed: tags.join(" "), ..tracking }
    }

    pub(crate) fn is_open(&self, controller: &str, parent: &Object) -> bool {
        self.state.lock().is_open(controller, parent)
    }

    /// The only children that a closed parent is closed for, if it is not closed for all.
    pub(crate) fn undecided(&self, tag: &Tag) -> Option<BTreeSet<Id>> {
        self.state.lock().undecided.get(tag).cloned()
    }

    pub fn open_except(&self, tag: Tag, undecided: BTreeSet<Id>) {
        if undecided.is_empty() {
            return self.open(tag);
        }
        let mut state = self.state.lock();
        state.held.remove(&tag);
        state.closed.insert(tag.clone());
        state.undecided.insert(tag, undecided);
    }

    /// Lets held parents through, each but for these children. The caller must wake every parent afterwards.
    pub fn approve(&self, parents: impl Iterator<Item = (Tag, BTreeSet<Id>)>) {
        let mut approvals = self.approvals.lock();
        *approvals += 1;
        parents.for_each(|(tag, undecided)| self.open_except(tag, undecided));
    }

    pub(crate) fn approvals(&self) -> u64 {
        *self.approvals.lock()
    }

    /// Records what a pass has found, unless that would undo an approval which came while it ran.
    pub(crate) fn unless_approved_since(&self, approvals: u64, record: impl FnOnce(&Self)) {
        let now = self.approvals.lock();
        if *now == approvals {
            record(self);
        }
    }

    /// For a closed parent that no longer asks for an approval.
    pub(crate) fn lift_hold(&self, tag: Tag) {
        let mut state = self.state.lock();
        state.opened.remove(&tag);
        state.held.remove(&tag);
        state.closed.insert(tag);
    }

    fn open(&self, tag: Tag) {
        let mut state = self.state.lock();
        state.closed.remove(&tag);
        state.held.remove(&tag);
        state.undecided.remove(&tag);
        if !state.is_complete {
            state.opened.insert(tag);
        }
    }

    pub(crate) fn close(&self, tag: Tag) {
        self.state.lock().undecided.remove(&tag);
        self.lift_hold(tag);
    }

    /// For a parent that has gone.
    pub(crate) fn forget(&self, tag: &Tag) {
        let mut state = self.state.lock();
        state.opened.remove(tag);
        state.held.remove(tag);
        state.closed.remove(tag);
        state.undecided.remove(tag);
    }

    pub(crate) fn hold(&self, tag: Tag, parent: HeldParent) {
        let mut state = self.state.lock();
        state.closed.insert(tag.clone());
        state.held.insert(tag, parent);
    }

    pub(crate) fn is_held(&self, tag: &Tag) -> bool {
        self.state.lock().held.contains_key(tag)
    }

    pub fn held(&self) -> BTreeMap<Tag, HeldParent> {
        self.state.lock().held.clone()
    }

    /// Call it before a pass runs in a new scope.
    pub(crate) fn enter_scope(&self, scope: &ParentScope) {
        let mut state = self.state.lock();
        if state.previewed.as_ref() == Some(scope) {
            state.is_complete |= state.closed.is_empty();
        } else {
            state.is_complete = false;
            state.undecided.clear();
            state.held.retain(|_, parent| scope.covers_namespace_of(&parent.id.key));
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.state.lock().is_complete
    }

    /// Closes by name each of `parents` that is not open, after which all others in `scope` are new and count as
    /// previewed. `unlisted` are the namespaces whose parents are not known, where none stands for all.
    pub(crate) fn record_scope<'a>(
        &self,
        mut scope: ParentScope,
        unlisted: &[Option<String>],
        parents: impl Iterator<Item = (&'a str, Arc<Object>)>,
    ) {
        if unlisted.contains(&None) {
            return;
        }
        let mut state = self.state.lock();
        let mut closed = if unlisted.is_empty() { BTreeSet::new() } else { state.closed.clone() };
        for (controller, parent) in parents {
            if !scope.covers(&parent) || !state.is_open(controller, &parent) {
                closed.insert(Tag::new(controller, &parent.key));
            }
        }
        if unlisted.is_empty() {
            state.opened = HashSet::new();
            state.is_complete = true;
        } else {
            let was_previewed = |name: &String| {
                let earlier = state.previewed.as_ref().filter(|earlier| earlier.selector == scope.selector);
                earlier.is_some_and(|earlier| earlier.covers_namespace_of(&Key::new(name, "")))
            };
            scope.namespaces.retain(|name| !unlisted.contains(&Some(name.clone())) || was_previewed(name));
            if scope.namespaces.is_empty() {
                return;
            }
        }
        state.closed = closed;
        state.previewed = Some(scope);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    fn parent(namespace: &str, name: &str) -> Arc<Object> {
        let value = json!({"metadata": {"namespace": namespace, "name": name}});
        Object::from_value(&value, &Kind::new("v1", "Service", "services", true)).unwrap().into()
    }

    fn scope(namespaces: &[&str]) -> ParentScope {
        ParentScope { namespaces: namespaces.iter().map(|name| name.to_string()).collect(), ..ParentScope::default() }
    }

    #[test]
    fn a_pass_that_began_before_an_approval_does_not_hold_its_parent_again() {
        let gate = Gate::default();
        let held = parent("a", "held");
        let tag = Tag::new("c", &held.key);
        let hold = |gate: &Gate| {
            let id = Id::new(&Kind::new("v1", "Service", "services", true), &held.key);
            gate.hold(tag.clone(), HeldParent { id, effects: Effects::default() });
        };
        let before = gate.approvals();
        gate.unless_approved_since(before, hold);
        assert_eq!(gate.held().len(), 1);
        gate.approve([(tag.clone(), BTreeSet::new())].into_iter());
        gate.unless_approved_since(before, hold);
        assert!(gate.held().is_empty() && gate.is_open("c", &held));
    }

    #[test]
    fn a_parent_that_was_not_previewed_stays_closed_across_a_restart_and_a_new_one_is_open() {
        let gate = Gate::default();
        let [seen, unseen] = [parent("a", "seen"), parent("a", "unseen")];
        gate.open(Tag::new("c", &seen.key));
        gate.record_scope(
            scope(&["a", "b"]),
            &[Some("b".into())],
            [("c", seen.clone()), ("c", unseen.clone())].into_iter(),
        );

        let gate = Gate::restore(&gate.save(Tracking::default()));
        assert!(gate.is_open("c", &seen) && gate.is_open("c", &parent("a", "new")));
        assert!(!gate.is_open("c", &unseen) && !gate.is_open("c", &parent("b", "unlisted")));
    }
}
