//! Keeps the books of the passes under way, and shows each what it has pretended to write.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use windlass_core::{
    mask::Masker,
    object::{Id, Key, Kind, Object, Packed, diff::merge_patch, kind::group_of, quick_hash, selector::Selector},
    plugin::limits::KIB,
    text::cut,
};

use super::pass::{Action, Pass, Read, Write};
use crate::guest::{Charge, Ledger};

/// The first pass often only adds a finalizer or sets a phase, and the next one does the work.
const ROUNDS: usize = 4;
const READS: usize = 1000;

/// An object by its `apiVersion`, plural and key.
pub(super) type Place = (String, String, Key);

/// An object that a pass has written: as the cluster has it, and as the pass believes it to be.
#[derive(Clone)]
pub(super) struct Pretence {
    pub real: Option<Value>,
    pub now: Option<Value>,
    pub removal: Option<Removal>,
}

/// How the pass has removed an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removal {
    Eviction,
    Deletion,
}

#[derive(Default)]
pub(super) struct Open {
    pub pass: Pass,
    pub overlay: BTreeMap<Place, Pretence>,
    /// This round has changed the overlay, or lost a race with the running revision.
    pub deserves_another_round: bool,
    /// This round has tried to create what the pass has created before, since some read does not show pretended writes.
    pub has_repeated_a_creation: bool,
    rounds: usize,
    charges: Vec<Charge>,
}

pub(crate) struct Stage {
    /// Cancelled when the passes begin.
    pub begun: CancellationToken,
    in_detail: bool,
    ledger: Ledger,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// By number. 0 has what belongs to no pass.
    open: BTreeMap<u64, Open>,
    last: u64,
    ended: Vec<(Pass, Charge)>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    error: Option<String>,
    #[serde(default)]
    unfinished: bool,
    requeue_after_milliseconds: Option<u64>,
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Without what the server changes at every write.
pub(super) fn stated(object: &Value) -> Value {
    let mut stated = object.clone();
    if let Some(metadata) = stated.get_mut("metadata").and_then(Value::as_object_mut) {
        let set_by_server = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
        metadata.retain(|name, _| !set_by_server.contains(&name.as_str()));
    }
    stated
}

impl Pretence {
    fn write(&self, key: &Key, in_detail: bool) -> Option<Write> {
        let (before, after) = (self.real.as_ref().map(stated), self.now.as_ref().map(stated));
        let without_status = |object: &Value| object.as_object().cloned().map(|mut it| (it.remove("status"), it).1);
        let action = match (&before, &after) {
            (None, None) => return None,
            (None, Some(_)) => Action::Create,
            (Some(_), None) if self.removal == Some(Removal::Eviction) => Action::Evict,
            (Some(_), None) => Action::Delete,
            _ if self.removal.is_some() => Action::Replace,
            _ if before == after => return None,
            (Some(old), Some(new)) if without_status(old) == without_status(new) => Action::Report,
            _ => Action::Update,
        };
        let object = before.as_ref().or(after.as_ref())?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // A name that the server makes up would differ between two previews.
        let prefix = object["metadata"]["generateName"].as_str().filter(|_| action == Action::Create);
        let key =
            prefix.map_or(key.clone(), |prefix| Key::new(key.namespace().unwrap_or_default(), &format!("{prefix}*")));
        let id = Id { group: group_of(&text(&object["apiVersion"])).into(), kind: text(&object["kind"]), key };
        let content = before.as_ref().zip(after.as_ref()).filter(|_| action == Action::Update);
        let content = content.map(|(old, new)| quick_hash(without_status(&merge_patch(old, new))));
        Some(Write { id, action, content, before: before.filter(|_| in_detail), after: after.filter(|_| in_detail) })
    }
}

impl Open {
    pub fn note_read(&mut self, request: String, found: Result<usize, String>) {
        let read = Read { request: cut(&request, KIB), found };
        if self.pass.reads.len() < READS && !self.pass.reads.iter().any(|known| known.request == read.request) {
            self.pass.reads.push(read);
        }
    }

    pub fn note_object(&mut self, id: Id, is_terminating: bool) {
        if self.pass.parent.is_none() && id.key.to_string() == self.pass.key {
            (self.pass.parent, self.pass.is_terminating) = (Some(id), is_terminating);
        }
    }

    pub fn note_secret(&mut self, object: &Value, ledger: &Ledger) {
        if is_secret(object) && !self.pass.secrets.contains(object) {
            self.charges.push(ledger.charge(object.to_string().len()));
            self.pass.secrets.push(object.clone());
        }
    }

    pub fn pretend(&mut self, place: Place, pretence: Pretence, ledger: &Ledger) {
        let before = self.overlay.get(&place).map_or(&pretence.real, |earlier| &earlier.now);
        self.deserves_another_round |= before.as_ref().map(stated) != pretence.now.as_ref().map(stated);
        for object in pretence.real.iter().chain(&pretence.now) {
            self.note_secret(object, ledger);
            self.charges.push(ledger.charge(object.to_string().len()));
        }
        self.overlay.insert(place, pretence);
    }

    fn close(self, in_detail: bool) -> Pass {
        let mut pass = self.pass;
        pass.writes = self.overlay.iter().filter_map(|((.., key), it)| it.write(key, in_detail)).collect();
        if let Some(error) = &mut pass.error {
            let mut masker = Masker::default();
            pass.secrets.iter().for_each(|secret| masker.learn_secret(secret));
            *error = cut(&masker.mask(error), 2 * KIB);
        }
        if !in_detail {
            (pass.reads, pass.secrets) = Default::default();
        }
        pass
    }
}

impl Stage {
    pub fn new(in_detail: bool, ledger: Ledger) -> Self {
        Self { begun: CancellationToken::new(), in_detail, ledger, books: Mutex::default() }
    }

    pub fn has_begun(&self) -> bool {
        self.begun.is_cancelled()
    }

    /// A call without the pass's context belongs to the only pass under way, if there is just one.
    pub(super) fn with<T>(&self, pass: u64, work: impl FnOnce(&mut Open, &Ledger) -> T) -> T {
        let mut books = self.books.lock();
        let under_way = Vec::from_iter(books.open.keys().copied().filter(|number| *number != 0));
        let number = match under_way[..] {
            [only] if pass == 0 => only,
            _ if under_way.contains(&pass) => pass,
            _ => 0,
        };
        work(books.open.entry(number).or_default(), &self.ledger)
    }

    pub fn begin(&self, controller: &str, key: &str) -> u64 {
        let mut books = self.books.lock();
        books.last += 1;
        let number = books.last;
        let pass = Pass { controller: controller.into(), key: key.into(), ..Pass::default() };
        let charges = vec![self.ledger.charge(4 * KIB)];
        books.open.insert(number, Open { pass, charges, ..Open::default() });
        number
    }

    /// Returns whether the pass is to run again.
    pub fn end(&self, number: u64, outcome: &str) -> bool {
        let Outcome { error, unfinished, requeue_after_milliseconds } =
            serde_json::from_str(outcome).unwrap_or_default();
        let mut books = self.books.lock();
        let Some(mut open) = books.open.remove(&number) else { return false };
        open.rounds += 1;
        if !std::mem::take(&mut open.has_repeated_a_creation) || open.rounds == 1 {
            (open.pass.error, open.pass.requeue) = (error, requeue_after_milliseconds.map(Duration::from_millis));
        }
        if unfinished {
            open.pass.withheld.get_or_insert("what the pass kept waiting for".into());
        }
        if std::mem::take(&mut open.deserves_another_round) && open.rounds < ROUNDS && open.pass.withheld.is_none() {
            books.open.insert(number, open);
            return true;
        }
        let pass = open.close(self.in_detail);
        let charge = self.ledger.charge(size_of::<Pass>() + pass.writes.len() * 256);
        books.ended.push((pass, charge));
        false
    }

    /// How many passes have begun, and the keys of those under way.
    pub(super) fn progress(&self) -> (u64, Vec<String>) {
        let books = self.books.lock();
        (books.last, books.open.range(1..).map(|(_, open)| open.pass.key.clone()).collect())
    }

    /// Every pass, and last what belongs to none if that has any effect.
    pub(super) fn take_passes(&self) -> Vec<Pass> {
        let books = std::mem::take(&mut *self.books.lock());
        let rest = books.open.into_values().map(|open| open.close(self.in_detail));
        let rest = rest.filter(|pass| !pass.writes.is_empty() || pass.withheld.is_some());
        books.ended.into_iter().map(|(pass, _)| pass).chain(rest).collect()
    }

    pub fn withhold(&self, pass: u64, what: String) {
        self.with(pass, |open, _| _ = open.pass.withheld.get_or_insert(cut(&what, KIB)));
    }

    /// A read from the cache, as the pass would see it. `adopt` gives a pretended object the cache's form.
    pub fn get(
        &self,
        pass: u64,
        kind: &Kind,
        key: &Key,
        cached: Option<Object>,
        adopt: impl Fn(&str) -> Option<Object>,
    ) -> Option<Object> {
        self.with(pass, |open, ledger| {
            let found = match open.overlay.get(&(kind.api_version.clone(), kind.plural.clone(), key.clone())) {
                Some(pretence) => pretence.now.as_ref().and_then(|now| adopt(&now.to_string())),
                None => cached,
            };
            if open.pass.controller.is_empty() || key.name().is_empty() {
                return found;
            }
            open.note_read(format!("get {} {key}", kind.kind), Ok(found.iter().count()));
            if let Some(object) = &found {
                open.note_object(Id::new(kind, key), object.terminating);
                if kind.is("", "Secret") {
                    open.note_secret(&object.value(), ledger);
                }
            }
            found
        })
    }

    /// Takes what the pass has written out of a list from the cache, and returns it as the pass believes it to be.
    pub fn list(
        &self,
        pass: u64,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Selector,
        held: &mut Vec<Arc<Packed>>,
        adopt: impl Fn(&Key, &str) -> Option<Object>,
    ) -> Vec<Object> {
        self.with(pass, |open, ledger| {
            let mut pretended = Vec::new();
            for ((api_version, plural, key), Pretence { now, .. }) in &open.overlay {
                if *api_version == kind.api_version
                    && *plural == kind.plural
                    && namespace.is_none_or(|it| key.namespace() == Some(it))
                {
                    held.retain(|object| object.key != *key);
                    pretended.extend(now.as_ref().and_then(|now| adopt(key, &now.to_string())));
                }
            }
            let is_secret = kind.is("", "Secret");
            if !open.pass.controller.is_empty() && (self.in_detail || is_secret) {
                let mut found = Vec::from_iter(held.iter().map(|held| held.unpack()).chain(pretended.clone()));
                found.retain(|object| object.matches(labels));
                found.iter().filter(|_| is_secret).for_each(|secret| open.note_secret(&secret.value(), ledger));
                let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
                let labels = if labels.is_empty() { String::new() } else { format!(" with {labels}") };
                open.note_read(format!("list {}{place}{labels}", kind.kind), Ok(found.len()));
            }
            pretended
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(version: &str, spec: u8, status: u8) -> Option<Value> {
        Some(
            json!({"apiVersion": "a.b/v1", "kind": "K", "metadata": {"resourceVersion": version}, "spec": spec, "status": status}),
        )
    }

    #[test]
    fn a_write_is_named_by_what_it_has_changed_in_the_end() {
        let action =
            |real, now, removal| Pretence { real, now, removal }.write(&Key::new("", "a"), false).map(|it| it.action);
        assert_eq!(action(object("1", 1, 1), object("2", 1, 1), None), None);
        assert_eq!(action(object("1", 1, 1), object("1", 1, 2), None), Some(Action::Report));
        assert_eq!(action(object("1", 1, 1), object("1", 2, 2), None), Some(Action::Update));
        assert_eq!(action(object("1", 1, 1), object("1", 1, 1), Some(Removal::Deletion)), Some(Action::Replace));
        assert_eq!(action(object("1", 1, 1), None, Some(Removal::Deletion)), Some(Action::Delete));
        assert_eq!(action(object("1", 1, 1), None, Some(Removal::Eviction)), Some(Action::Evict));
        assert_eq!(action(None, None, Some(Removal::Deletion)), None);
    }

    #[test]
    fn a_pass_runs_again_while_it_changes_something_but_not_for_ever() {
        let stage = Stage::new(false, Ledger::new(usize::MAX));
        let rounds = |spec: fn(u8) -> u8| {
            let pass = stage.begin("c", "a");
            (1..).find(|round| {
                let pretence = Pretence { real: object("1", 0, 0), now: object("1", spec(*round), 0), removal: None };
                // Without the pass's context.
                stage.with(0, |open, ledger| {
                    open.pretend(("a.b/v1".into(), "ks".into(), Key::new("", "a")), pretence, ledger)
                });
                !stage.end(pass, "{}")
            })
        };
        assert_eq!([rounds(|_| 0), rounds(|_| 1), rounds(|round| round)], [Some(1), Some(2), Some(ROUNDS as u8)]);
        assert_eq!(Vec::from_iter(stage.take_passes().iter().map(|pass| pass.writes.len())), [0, 1, 1]);
    }
}
