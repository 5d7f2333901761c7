//! Keeps other field managers from holding on to a field that the plan drops.
//!
//! Server-side apply removes a field only if no other manager owns it, and managers come to share our fields without
//! meaning to: a restore tool, the creator of an adopted object, or our own earlier create. Before an apply, those fields
//! are therefore moved to our manager. A manager that sets a field after us keeps it.

use serde_json::{Map, Value, json};

use super::{
    desired::DesiredChild,
    kinds,
    stated::{PathHash, StatedFields},
    takeover::{give_to, unite},
};
use crate::object::{
    field_set::{is_item, names_item},
    mark,
};

/// Built-in fields whose keys are independent of one another, so that what others add to them is theirs.
const MAPS: [&str; 11] = [
    "metadata",
    "labels",
    "annotations",
    "data",
    "binaryData",
    "nodeSelector",
    "matchLabels",
    "resources",
    "limits",
    "requests",
    "hard",
];
/// Holds the fields of a deleted parent's plan after another parent has adopted the object.
const FORMER_PARENT: &str = "windlass-former-parent";

/// A member of such a manager's set that stands for no real annotation: see `Sharer::came_first`. It is stored in clusters.
const CAME_FIRST: &str = "f:windlass.dev/came-first";

pub struct Claiming<'a> {
    pub child: &'a DesiredChild,
    pub live: &'a Value,
    pub manager: &'a str,
    /// What the live object's mark says that its plan stated.
    pub earlier: StatedFields,
    /// The mark is another parent's. What that parent stated was never stated by this one, and stays.
    pub from_former_parent: bool,
}

/// Another manager's entry.
#[derive(Clone, Copy)]
struct Sharer {
    /// It owns our label or mark, so it wrote a copy of what we had written.
    copied: bool,
    /// It had some of the stated fields before we adopted the object, and still owns the defaults beside them.
    came_first: bool,
    /// It is our own manager, from a time when the mode was `create`.
    ourselves: bool,
}

/// One field, as the live object, the plan and our own entry have it.
#[derive(Clone, Copy)]
struct Node<'a> {
    hash: PathHash,
    live: &'a Value,
    stated: Option<&'a Value>,
    ours: Option<&'a Value>,
}

impl Claiming<'_> {
    /// The new `managedFields`, or none if they are right as they are.
    pub fn claim(&self, before: &[Value]) -> Option<Vec<Value>> {
        let mut entries = before.to_vec();
        let is_ours = |entry: &Value| entry["manager"] == self.manager && entry["operation"] == "Apply";
        if self.from_former_parent {
            for entry in entries.iter_mut().filter(|entry| entry["manager"] == self.manager) {
                entry["manager"] = FORMER_PARENT.into();
            }
        }
        let ours = entries.iter().find(|entry| is_ours(entry)).map(|entry| entry["fieldsV1"].clone());
        let stated = self.child.enforced();
        let root = Node { hash: PathHash::ROOT, live: self.live, stated: Some(&stated), ours: ours.as_ref() };
        let defaults = self.outdated_defaults(ours.as_ref());

        let mut taken = defaults.clone();
        for entry in &mut entries {
            if is_ours(entry) || !entry["subresource"].is_null() {
                continue;
            }
            let metadata = &entry["fieldsV1"]["f:metadata"];
            let copied = metadata["f:labels"].get(format!("f:{}", mark::LABEL)).is_some()
                || metadata["f:annotations"].get(format!("f:{}", mark::ANNOTATION)).is_some();
            let came_first = metadata["f:annotations"].get(CAME_FIRST).is_some();
            let sharer = Sharer { copied, came_first, ourselves: entry["manager"] == self.manager };
            let part = self.take(&mut entry["fieldsV1"], root, sharer);
            let is_taken_over = ours.is_none() && part != json!({});
            unite(&mut taken, part);
            if copied || came_first || is_taken_over {
                subtract(&mut entry["fieldsV1"], &defaults);
            }
            if is_taken_over && !copied && entry["fieldsV1"] != json!({}) {
                entry["fieldsV1"]["f:metadata"]["f:annotations"][CAME_FIRST] = json!({});
            }
        }
        if taken != json!({}) {
            entries.retain(|entry| entry["fieldsV1"] != json!({}));
            give_to(&mut entries, self.manager, &self.child.kind.api_version.as_str().into(), taken);
        }
        (entries != before).then_some(entries)
    }

    /// Whether there is anything to claim even if no other manager owns a field. `ours` is the set that we applied last.
    pub fn has_outdated_defaults(&self, ours: Option<&Value>) -> bool {
        self.outdated_defaults(ours) != json!({})
    }

    fn outdated_defaults(&self, ours: Option<&Value>) -> Value {
        let was_stated = |path: &str| match ours {
            Some(ours) => ours.pointer(&path.replace('/', "/f:")).is_some(),
            None => self.earlier.contains(PathHash::of(path, self.live)),
        };
        kinds::outdated_defaults(&self.child.kind, self.live, &self.child.body(), was_stated)
    }

    /// Removes from `theirs`, the set of one manager below `node`, what is to be ours, and returns that.
    fn take(&self, theirs: &mut Value, node: Node, sharer: Sharer) -> Value {
        let mut taken = Map::new();
        let Some(members) = theirs.as_object_mut() else { return taken.into() };
        members.retain(|member, inner| {
            let Some(below) = node.below(member) else { return true };
            let is_leaf = *inner == json!({});
            let part = match below.stated {
                None if self.is_dropped(member, below, sharer) && (is_leaf || is_item(member)) => inner.take(),
                None if self.is_dropped(member, below, sharer) => self.take_dropped(member, inner, below, sharer),
                None => return true,
                // Null stands for an `initial` value, which stays theirs.
                Some(Value::Null) => return true,
                // A field that we own already was set by them after us. A forced apply takes one that differs.
                Some(stated) if is_leaf && below.ours.is_none() && stated == below.live => inner.take(),
                Some(_) if is_leaf => return true,
                Some(_) => {
                    let mut part = self.take(inner, below, sharer);
                    if below.ours.is_none() && inner.as_object_mut().and_then(|set| set.remove(".")).is_some() {
                        part["."] = json!({});
                    }
                    part
                }
            };
            let stays = !inner.is_null() && *inner != json!({});
            if is_leaf || part != json!({}) {
                taken.insert(member.clone(), part);
            }
            stays
        });
        taken.into()
    }

    /// Whether an earlier plan stated the field, and the sharer has it for that reason alone.
    fn is_dropped(&self, member: &str, node: Node, sharer: Sharer) -> bool {
        let was_stated = node.ours.is_some() || self.earlier.contains(node.hash);
        // Our manager also writes the finalizer, on a child that is itself a parent.
        (sharer.ourselves && member != "f:finalizers")
            || (sharer.copied && was_stated)
            || (sharer.came_first && node.ours.is_some())
    }

    /// The defaults in a dropped struct go with it. Of a map or a list, only the parts that were stated go.
    fn take_dropped(&self, member: &str, inner: &mut Value, node: Node, sharer: Sharer) -> Value {
        let is_map = member.strip_prefix("f:").is_some_and(|name| MAPS.contains(&name));
        let is_struct = node.live.is_object() && !is_map;
        let mut part = self.take(inner, node, sharer);
        if let Some(rest) = inner.as_object_mut() {
            let is_container =
                |name: &str| node.below(name).is_some_and(|it| it.live.is_array() || MAPS.contains(&&name[2..]));
            let goes = |name: &String| if name == "." { true } else { is_struct && !is_container(name) };
            for name in Vec::from_iter(rest.keys().filter(|name| goes(name)).cloned()) {
                unite(&mut part, json!({&name: rest.remove(&name)}));
            }
        }
        part
    }
}

impl<'a> Node<'a> {
    /// None for a member that is never taken, or that the live object does not have.
    fn below(self, member: &str) -> Option<Self> {
        let ours = self.ours.and_then(|ours| ours.get(member));
        if let Some(name) = member.strip_prefix("f:") {
            // The label shows in later passes that its owner made a copy.
            if name == "ownerReferences" || name == mark::LABEL {
                return None;
            }
            let stated = self.stated.and_then(|stated| stated.get(name));
            return Some(Self { hash: self.hash.field(name), live: self.live.get(name)?, stated, ours });
        }
        let find = |list: &'a Value| list.as_array()?.iter().find(|item| names_item(member, item));
        let live = find(self.live)?;
        Some(Self { hash: self.hash.item(live), live, stated: self.stated.and_then(find), ours })
    }
}

fn subtract(set: &mut Value, other: &Value) {
    let Some(members) = set.as_object_mut() else { return };
    members.retain(|member, inner| match other.get(member) {
        Some(leaf) if *leaf == json!({}) => false,
        Some(other) if *inner != json!({}) => {
            subtract(inner, other);
            *inner != json!({})
        }
        _ => true,
    });
}
