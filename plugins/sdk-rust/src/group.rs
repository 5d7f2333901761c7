//! Groups of children: their names, their errors, and the links that lead into them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    child::{Child, Mode},
    error::Error,
};

/// An error of one group. The group with the empty name is the whole plan.
#[derive(Clone, Debug)]
pub struct GroupError {
    pub group: String,
    pub error: Error,
}

/// The full name of a key or group inside `group`.
pub fn join(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

/// Whether a key or group is `group` or lies inside it.
pub fn is_within(name: &str, group: &str) -> bool {
    group.is_empty() || name.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What a plan knows of its groups.
#[derive(Clone, Debug, Default)]
pub struct Groups {
    pub names: BTreeSet<String>,
    pub errors: Vec<GroupError>,
    /// By key, the children that come after a failed group, each with that group's error.
    pub held: BTreeMap<String, Error>,
}

impl Groups {
    /// Turns each child's links into the full keys that the host expects, and holds back the children that come after a
    /// failed group.
    pub fn resolve(&mut self, children: &mut Vec<Child>) {
        if self.names.is_empty() && self.errors.is_empty() {
            return;
        }
        let keys: BTreeSet<String> = children.iter().map(|child| child.key.clone()).collect();
        for child in children.iter_mut() {
            for links in [&mut child.after, &mut child.requires] {
                for link in std::mem::take(links) {
                    let (targets, error) = self.follow(&link, &child.group, &keys);
                    links.extend(targets);
                    if let Some(error) = error {
                        self.held.insert(child.key.clone(), error);
                    }
                }
            }
        }
        while let Some((key, error)) = children.iter().find_map(|child| self.newly_held(child)) {
            self.held.insert(key, error);
        }
        self.leave_held_alone(children);
    }

    /// The keys that a link from inside `group` stands for, and the error if it leads into a failed group.
    fn follow(&self, link: &str, group: &str, keys: &BTreeSet<String>) -> (Vec<String>, Option<Error>) {
        let outwards = [group].into_iter().chain(group.rmatch_indices('/').map(|(end, _)| &group[..end])).chain([""]);
        let candidates: Vec<String> = outwards.map(|scope| join(scope, link)).collect();
        for name in &candidates {
            if keys.contains(name) {
                return (vec![name.clone()], None);
            }
            if self.names.contains(name) {
                let members = keys.iter().filter(|key| is_within(key, name)).cloned().collect();
                let failed = self.errors.iter().find(|failed| is_within(&failed.group, name));
                return (members, failed.map(|failed| failed.error.clone()));
            }
        }
        match self.errors.iter().find(|failed| candidates.iter().any(|name| is_within(name, &failed.group))) {
            Some(failed) => (Vec::new(), Some(failed.error.clone())),
            // The host refuses the plan, and names the link.
            None => (vec![link.into()], None),
        }
    }

    fn newly_held(&self, child: &Child) -> Option<(String, Error)> {
        if self.held.contains_key(&child.key) {
            return None;
        }
        let error = child.after.iter().chain(&child.requires).find_map(|key| self.held.get(key))?;
        Some((child.key.clone(), error.clone()))
    }

    /// A held child becomes a `keep`, and goes on requiring what it did. A patch or an eviction cannot, so it is left out
    /// and its group takes the error.
    fn leave_held_alone(&mut self, children: &mut Vec<Child>) {
        let mut left_out = BTreeSet::new();
        for child in children.iter_mut() {
            let Some(error) = self.held.get(&child.key) else { continue };
            if matches!(child.mode, Mode::Patch | Mode::Evict) {
                self.errors.push(GroupError { group: child.group.clone(), error: error.clone() });
                left_out.insert(child.key.clone());
            }
            child.mode = Mode::Keep;
        }
        children.retain(|child| !left_out.contains(&child.key));
        for child in children {
            child.after.retain(|key| !left_out.contains(key));
            child.requires.retain(|key| !left_out.contains(key));
        }
    }
}
