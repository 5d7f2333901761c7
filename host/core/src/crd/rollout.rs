//! Whether a new revision may replace the running one, judged by what each would do to the live parents.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    crd::controller_plugin::{Preview, Rollout, Spec, Tally},
    object::Id,
    text::{cut, short_hash},
};

const EXAMPLES: usize = 5;

/// Names a digest together with its settings. Stored in ControllerPlugins, so it must never change.
pub fn revision_name(digest: &str, settings: &Value) -> String {
    let none = settings.as_object().is_none_or(|fields| fields.is_empty());
    let settings = if none { "{}".to_owned() } else { settings.to_string() };
    format!("r-{}", short_hash(format!("{digest} {settings}").as_bytes()))
}

/// The value that approves going from one revision to another. An approval left in the spec fits no later change.
pub fn approval(running: &str, pending: &str) -> String {
    format!("{pending}-{}", &short_hash(running.as_bytes())[..8])
}

/// What one revision would do for one parent.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub creates: BTreeSet<Id>,
    pub updates: BTreeSet<Id>,
    /// Replacements too.
    pub deletions: BTreeSet<Id>,
    /// Children that a later pass would delete, once whatever holds that up has passed.
    pub condemned: BTreeSet<Id>,
    pub failure: Option<String>,
    /// It failed before it had a plan, so what it would do is not known.
    pub planless: bool,
    /// It asked for an HTTP request with side effects.
    pub inconclusive: bool,
}

impl Effects {
    fn harm(&self) -> (bool, bool) {
        (self.planless, self.failure.is_some())
    }
}

impl Tally {
    fn add(&mut self, example: String) {
        self.count += 1;
        self.examples.push(cut(&example, 300));
        self.examples.sort();
        self.examples.truncate(EXAMPLES);
    }

    fn describe(&self, verb: &str, noun: &str) -> Option<String> {
        let more = if self.count > self.examples.len() as i64 { ", ..." } else { "" };
        (self.count > 0).then(|| format!("{verb} {} {noun} ({}{more})", self.count, self.examples.join(", ")))
    }
}

impl Preview {
    pub fn add(&mut self, parent: &Id, running: &Effects, pending: &Effects) {
        self.parents += 1;
        // What it did for want of an answer is not what it really does.
        let succeeds = Effects::default();
        let running = if running.inconclusive && !pending.inconclusive { &succeeds } else { running };
        pending.creates.difference(&running.creates).for_each(|id| self.creates.add(id.to_string()));
        pending.updates.difference(&running.updates).for_each(|id| self.updates.add(id.to_string()));
        // Counted for an inconclusive parent as well: a revision that deletes when a call fails deserves a look.
        let doomed = &pending.deletions | &(&pending.condemned - &running.condemned);
        doomed.difference(&running.deletions).for_each(|id| self.deletions.add(id.to_string()));
        if pending.inconclusive || (pending.planless && running.planless) {
            self.inconclusive.add(parent.to_string());
        } else if let Some(failure) = pending.failure.as_ref().filter(|_| pending.harm() > running.harm()) {
            self.failures.add(format!("{parent}: {failure}"));
        }
    }

    /// The reason to hold the revision, as a condition's reason and in words.
    pub fn objection(&self, rollout: &Rollout) -> Option<(&'static str, String)> {
        let most_deletions = rollout.max_deletions.unwrap_or(0);
        if self.deletions.count > most_deletions {
            Some(("WouldDelete", format!("rollout.maxDeletions is {most_deletions}")))
        } else if self.failures.count > 0 {
            Some(("WouldFail", "it fails where the running revision does not".into()))
        } else {
            let exceeded = rollout.max_updates.filter(|most| self.updates.count > *most);
            exceeded.map(|most| ("WouldUpdate", format!("rollout.maxUpdates is {most}")))
        }
    }

    pub fn summary(&self) -> String {
        let parts = [
            self.deletions.describe("delete", "children"),
            self.failures.describe("fail on", "parents"),
            self.updates.describe("update", "children"),
            self.creates.describe("create", "children"),
            self.inconclusive.describe("be inconclusive for", "parents"),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "change nothing".into() } else { parts.join("; ") }
    }
}

/// Whether two ControllerPlugins plainly cover some of the same parents. Selectors that merely might are not judged.
pub fn cover_same_parents(one: &Spec, other: &Spec) -> bool {
    let (Ok(selector), Ok(other_selector)) = (one.parent_selector(), other.parent_selector()) else { return false };
    let share_namespace = one.namespaces.is_empty()
        || other.namespaces.is_empty()
        || one.namespaces.iter().any(|namespace| other.namespaces.contains(namespace));
    share_namespace && (selector.within(&other_selector) || other_selector.within(&selector))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn id(name: &str) -> Id {
        format!("/ConfigMap/n/{name}").try_into().unwrap()
    }

    fn reason(running: Effects, pending: Effects, rollout: Value) -> Option<&'static str> {
        let mut preview = Preview::default();
        preview.add(&id("parent"), &running, &pending);
        preview.objection(&serde_json::from_value(rollout).unwrap()).map(|(reason, _)| reason)
    }

    #[test]
    fn only_what_the_running_revision_would_not_do_counts() {
        let deletes = |name| Effects { deletions: [id(name)].into(), ..Effects::default() };
        assert_eq!(reason(deletes("a"), deletes("a"), json!({})), None);
        assert_eq!(reason(deletes("a"), deletes("b"), json!({})), Some("WouldDelete"));
        assert_eq!(reason(deletes("a"), deletes("b"), json!({"maxDeletions": 1})), None);
        let updates = Effects { updates: [id("a")].into(), ..Effects::default() };
        assert_eq!(reason(Effects::default(), updates.clone(), json!({})), None);
        assert_eq!(reason(Effects::default(), updates, json!({"maxUpdates": 0})), Some("WouldUpdate"));
    }

    #[test]
    fn a_new_failure_holds_unless_the_parent_is_inconclusive() {
        let fails = |inconclusive| Effects { failure: Some("trap".into()), inconclusive, ..Effects::default() };
        assert_eq!(reason(Effects::default(), fails(false), json!({})), Some("WouldFail"));
        assert_eq!(reason(fails(true), fails(false), json!({})), Some("WouldFail"));
        assert_eq!(reason(fails(false), fails(false), json!({})), None);
        assert_eq!(reason(Effects::default(), fails(true), json!({})), None);
    }

    #[test]
    fn a_deletion_that_is_only_put_off_counts() {
        let later = Effects { condemned: [id("a")].into(), ..Effects::default() };
        let now = Effects { deletions: [id("a")].into(), ..Effects::default() };
        assert_eq!(reason(Effects::default(), later.clone(), json!({})), Some("WouldDelete"));
        assert_eq!(reason(later.clone(), now, json!({})), Some("WouldDelete"));
        assert_eq!(reason(later.clone(), later, json!({})), None);
    }

    #[test]
    fn having_no_plan_is_worse_than_a_failed_write() {
        let fails = |planless| Effects { failure: Some("no".into()), planless, ..Effects::default() };
        assert_eq!(reason(fails(false), fails(true), json!({})), Some("WouldFail"));
        let mut preview = Preview::default();
        preview.add(&id("parent"), &fails(true), &fails(true));
        assert_eq!((preview.failures.count, preview.inconclusive.count), (0, 1));
    }

    #[test]
    fn an_approval_is_for_one_change() {
        assert_ne!(approval("r-0", "r-1"), approval("r-2", "r-1"));
    }

    #[test]
    fn settings_are_part_of_a_revision() {
        assert_eq!(revision_name("sha256:a", &Value::Null), revision_name("sha256:a", &json!({})));
        assert_ne!(revision_name("sha256:a", &json!({"x": 1})), revision_name("sha256:a", &json!({})));
    }
}
