//! The passes of a resident plugin, for `diff` and `why`.

use windlass_authoring::{difference::FieldChange, secrets::SecretValues};
use windlass_core::object::pointer;
use windlass_resident::rehearsal::{self, Pass, Rehearsal, Write};

use super::diff::{Action, ObjectChange};

pub fn secrets(rehearsal: &Rehearsal, pass: &Pass) -> SecretValues {
    let mut secrets = SecretValues::default();
    rehearsal.secrets.iter().chain(&pass.secrets).for_each(|secret| secrets.learn(secret));
    secrets
}

pub fn changes(pass: &Pass, secrets: &SecretValues) -> Vec<ObjectChange> {
    let describe = |Write { id, action, before, after, .. }: &Write| {
        let fields = match (before, after) {
            (Some(before), Some(after)) => secrets.masked_changes(before, after),
            (None, Some(after)) => {
                let mut object = after.clone();
                pointer::remove(&mut object, "/status");
                secrets.mask(&mut object);
                vec![FieldChange { path: String::new(), before: None, after: Some(object) }]
            }
            (_, None) => Vec::new(),
        };
        let action = match action {
            rehearsal::Action::Create => Action::Create,
            rehearsal::Action::Update | rehearsal::Action::Report => Action::Update,
            rehearsal::Action::Replace => Action::Replace,
            rehearsal::Action::Delete | rehearsal::Action::Evict => Action::Delete,
        };
        ObjectChange { action, object: id.to_string(), parent: pass.subject().to_string(), fields }
    };
    pass.writes.iter().map(describe).collect()
}

pub fn failure(pass: &Pass, secrets: &SecretValues) -> Option<String> {
    let withheld =
        pass.withheld.as_ref().map(|what| format!("inconclusive: {what} was not made, since it may have side effects"));
    withheld.or(pass.error.clone()).map(|text| secrets.mask_text(&text))
}

pub fn skipped(rehearsal: &Rehearsal) -> impl Iterator<Item = String> {
    rehearsal.skipped.iter().map(|what| format!("not previewed: {what}"))
}
