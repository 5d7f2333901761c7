//! What a pass would write, field by field and with Secrets masked.

use std::fmt::Write;

use serde::Serialize;
use serde_json::{Value, json};
use windlass_authoring::{
    difference::FieldChange,
    pass::{FinishedPass, mark_of, stated, unmark},
    secrets::SecretValues,
};
use windlass_core::{
    abi::plan::Subresource,
    object::{Object, mark, pointer},
};
use windlass_engine::preview::Change;

use crate::style::{BAD, DIM, GOOD, NOTICE, printable};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
}

#[derive(Serialize)]
pub struct ObjectChange {
    pub action: Action,
    /// `Kind namespace/name`.
    pub object: String,
    pub parent: String,
    /// For a creation, one change with the whole object. For a deletion, none.
    pub fields: Vec<FieldChange>,
}

/// The children's changes and then the parent's, without those that only update the host's hash of the plan.
pub fn changes(pass: &FinishedPass, secrets: &SecretValues) -> Vec<ObjectChange> {
    let parent = pass.parent_id();
    let mut desired = pass.desired_children();
    desired.retain(|child| child.options.subresource == Some(Subresource::Status));
    let patched_statuses = Vec::from_iter(desired.iter().map(|child| child.id().clone()));
    let own = pass.dry_run.changes.iter().filter(|change| change.id == parent);
    let describe = |Change { id, before, after, .. }: &Change| {
        let (action, fields) = match (before, after) {
            (None, None) => return None,
            (Some(_), None) => (Action::Delete, Vec::new()),
            (None, Some(after)) => {
                let mut object = stated(after);
                unmark(&mut object);
                pointer::remove(&mut object, "/status");
                secrets.mask(&mut object);
                (Action::Create, vec![FieldChange { path: String::new(), before: None, after: Some(object) }])
            }
            (Some(before), Some(after)) => {
                let action = if before.uid_hash == after.uid_hash { Action::Update } else { Action::Replace };
                let with_status = *id == parent || patched_statuses.contains(id);
                (action, secrets.masked_changes(&compared(before, with_status), &compared(after, with_status)))
            }
        };
        let change = ObjectChange { action, object: id.to_string(), parent: parent.to_string(), fields };
        (action != Action::Update || !change.fields.is_empty()).then_some(change)
    };
    pass.child_changes().chain(own).filter_map(describe).collect()
}

/// Of the mark, only what decides the child's fate is shown.
fn compared(object: &Object, with_status: bool) -> Value {
    let mut value = stated(object);
    if !with_status {
        pointer::remove(&mut value, "/status");
    }
    if let Some(mark) = mark_of(object) {
        value["metadata"]["annotations"][mark::ANNOTATION] = json!({"parent": mark.parent, "lifetime": mark.lifetime});
    }
    value
}

pub fn render(changes: &[ObjectChange], indent: &str) -> String {
    let mut text = String::new();
    for change in changes {
        let (style, action) = match change.action {
            Action::Create => (GOOD.bold(), "create"),
            Action::Update => (NOTICE.bold(), "update"),
            Action::Replace => (BAD.bold(), "replace"),
            Action::Delete => (BAD.bold(), "delete"),
        };
        let _ = write!(text, "{indent}{style}{action} {}{style:#}", printable(&change.object));
        if change.parent != change.object {
            let _ = write!(text, " {DIM}(for {}){DIM:#}", printable(&change.parent));
        }
        let _ = write!(text, "\n{}", crate::changes::render(&change.fields, &format!("{indent}  ")));
    }
    text
}

/// Such as `2 to create, 1 to delete`.
pub fn summary(changes: &[ObjectChange]) -> String {
    let actions = [
        (Action::Create, "create"),
        (Action::Update, "update"),
        (Action::Replace, "replace"),
        (Action::Delete, "delete"),
    ];
    let counts = actions.map(|(action, verb)| (changes.iter().filter(|change| change.action == action).count(), verb));
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(n, verb)| format!("{n} to {verb}")).collect();
    if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") }
}
