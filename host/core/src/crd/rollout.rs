//! Decides whether a change may go ahead, from what the running and the new revision would do to the live parents.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    crd::{
        effects::Effects,
        preview::{Preview, Tally},
    },
    object::Id,
    text::{cut, short_hash, some_of},
};

const EXAMPLES: usize = 5;

/// Names a digest together with its settings. Stored in ControllerPlugins, so it must never change.
pub fn revision_name(digest: &str, settings: &Value) -> String {
    let none = settings.as_object().is_none_or(|fields| fields.is_empty());
    let settings = if none { "{}".to_owned() } else { settings.to_string() };
    format!("r-{}", short_hash(format!("{digest} {settings}").as_bytes()))
}

/// Something that happens only with a person's approval.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Deleted(Id),
    FieldRemoved(Id, String),
    Stranded(String),
    /// A stored object that a hook would refuse.
    Refused(Id),
    /// A child of a parent for which the preview could not see the plan.
    AtRisk(Id),
    /// A parent that would fail, or a child whose write would be refused.
    Failed(Id),
    /// One of more updates than `rollout.maxUpdates` allows.
    Updated(Id),
    /// Something that would be done outside the cluster for this parent.
    Outside(Id, String),
}

/// The comparison of two revisions, parent by parent.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub preview: Preview,
    losses: BTreeSet<Loss>,
    children_at_risk: i64,
    failed: BTreeSet<Id>,
    updated: BTreeSet<Id>,
    outside: BTreeSet<(Id, String)>,
}

impl Comparison {
    /// Counts what `pending` would do and `running` would not.
    pub fn add(&mut self, parent: &Id, running: &Effects, pending: &Effects) {
        self.preview.parents += 1;
        let running = &*running.as_excuse_for(pending);
        for id in pending.creates.difference(&running.creates) {
            self.preview.creates.add(id);
        }
        for id in &pending.updates_beyond(running) {
            self.preview.updates.add(id);
            self.updated.insert(id.clone());
        }
        for effect in pending.outside.difference(&running.outside) {
            self.preview.outside.add(format!("{parent}: {effect}"));
            self.outside.insert((parent.clone(), effect.clone()));
        }
        for id in &pending.deletions_beyond(running) {
            self.preview.deletions.add(id);
            self.losses.insert(Loss::Deleted(id.clone()));
        }
        for (id, paths) in &pending.removals {
            let is_new = |path: &&String| running.removals.get(id).is_none_or(|known| !known.contains(path));
            let paths: Vec<_> = paths.iter().filter(is_new).cloned().collect();
            if !paths.is_empty() {
                self.preview.removals.add(format!("{id}: {}", some_of(&paths, EXAMPLES)));
                self.losses.extend(paths.into_iter().map(|path| Loss::FieldRemoved(id.clone(), path)));
            }
        }
        if let Some(request) = &pending.withheld {
            self.preview.inconclusive.add(format!("{parent}: {request} was not sent"));
        } else if pending.has_no_plan && running.has_no_plan {
            self.preview.inconclusive.add(parent);
        } else if let Some(failure) = &pending.failure
            && pending.fails_worse_than(running)
        {
            self.preview.failures.add(format!("{parent}: {failure}"));
            self.failed.extend(pending.refusals_beyond(running).chain([parent]).cloned());
        }
    }

    /// The undecided children that could still lose something which this has not counted.
    pub fn uncounted(&self, effects: &Effects) -> BTreeSet<Id> {
        let is_counted =
            |id: &Id| self.losses.contains(&Loss::Deleted(id.clone())) || effects.removals.contains_key(id);
        effects.undecided.iter().filter(|id| !is_counted(id)).cloned().collect()
    }

    /// Counts the children of a parent that works today and whose new plan the preview could not see.
    pub fn add_at_risk(&mut self, children: impl IntoIterator<Item = Id>) {
        for child in children {
            if !self.losses.contains(&Loss::Deleted(child.clone())) && self.losses.insert(Loss::AtRisk(child)) {
                self.children_at_risk += 1;
            }
        }
    }

    /// Counts an object that the new revision would never clean up.
    pub fn add_stranded(&mut self, object: String) {
        if self.losses.insert(Loss::Stranded(object.clone())) {
            self.preview.stranded.add(object);
        }
    }

    /// Counts what the new hooks would do to a stored object, and the running ones would not.
    pub fn add_harm(&mut self, id: &Id, refusal: Option<String>, lost_fields: BTreeSet<String>) {
        if let Some(why) = refusal
            && self.losses.insert(Loss::Refused(id.clone()))
        {
            self.preview.refusals.add(format!("{id}: {why}"));
        }
        let is_new = |path: &String| self.losses.insert(Loss::FieldRemoved(id.clone(), path.clone()));
        let paths: Vec<_> = lost_fields.into_iter().filter(is_new).collect();
        if !paths.is_empty() {
            self.preview.losses.add(format!("{id}: {}", some_of(&paths, EXAMPLES)));
        }
    }

    /// The reason and the explanation, if its hooks would harm a stored object. No allowance covers that.
    pub fn harm(&self) -> Option<(&'static str, String)> {
        if self.preview.losses.count > 0 {
            return Some(("WouldLoseFields", "its hooks would not keep all that is stored".into()));
        }
        (self.preview.refusals.count > 0).then(|| ("WouldRefuse", "its hooks would refuse what is stored".into()))
    }

    /// How much of `rollout.maxDeletions` it takes.
    pub fn cost(&self) -> i64 {
        let Preview { deletions, removals, stranded, .. } = &self.preview;
        deletions.count + removals.count + stranded.count + self.children_at_risk
    }

    /// The reason and the explanation, if more would be lost than `allowance` permits.
    pub fn excess_loss(&self, allowance: i64) -> Option<(&'static str, String)> {
        if self.cost() <= allowance {
            return None;
        }
        let limit = format!("rollout.maxDeletions allows {allowance}");
        Some(if self.preview.deletions.count > 0 {
            ("WouldDelete", limit)
        } else if self.preview.removals.count > 0 {
            ("WouldRemoveFields", limit)
        } else if self.preview.stranded.count > 0 {
            (
                "WouldStrand",
                "nothing would clean these objects up; a kind that the manifest lists as retired still is".into(),
            )
        } else {
            ("Inconclusive", format!("the preview cannot tell what becomes of {} objects", self.children_at_risk))
        })
    }

    /// The reason and the explanation, if the new revision fails, does more outside the cluster, or updates more than
    /// `max_updates` permits. An approval then has to cover all of that too.
    pub fn regression(&mut self, max_updates: Option<i64>) -> Option<(&'static str, String)> {
        let exceeded = max_updates.filter(|most| self.preview.updates.count > *most);
        self.losses.extend(self.failed.iter().cloned().map(Loss::Failed));
        self.losses.extend(self.outside.iter().cloned().map(|(parent, effect)| Loss::Outside(parent, effect)));
        if exceeded.is_some() {
            self.losses.extend(self.updated.iter().cloned().map(Loss::Updated));
        }
        if self.preview.failures.count > 0 {
            return Some(("WouldFail", "it fails where the running revision does not".into()));
        }
        if self.preview.outside.count > 0 {
            return Some((
                "WouldChangeOutside",
                "it acts outside the cluster where the running revision does not".into(),
            ));
        }
        exceeded.map(|most| ("WouldUpdate", format!("rollout.maxUpdates is {most}")))
    }

    /// The value that approves `revision` with exactly these losses. `occasion` tells this change from every other.
    pub fn approval(&self, revision: &str, occasion: &str) -> String {
        let losses = self.losses.iter().map(|loss| match loss {
            Loss::Deleted(id) => format!("delete {}", String::from(id.clone())),
            Loss::FieldRemoved(id, path) => format!("remove {} {path}", String::from(id.clone())),
            Loss::Stranded(object) => format!("strand {object}"),
            Loss::Refused(id) => format!("refuse {}", String::from(id.clone())),
            Loss::AtRisk(id) => format!("risk {}", String::from(id.clone())),
            Loss::Failed(id) => format!("fail {}", String::from(id.clone())),
            Loss::Updated(id) => format!("update {}", String::from(id.clone())),
            Loss::Outside(id, effect) => format!("outside {} {effect}", String::from(id.clone())),
        });
        let text = losses.chain([occasion.to_owned()]).collect::<Vec<_>>().join("\n");
        format!("{revision}-{}", &short_hash(text.as_bytes())[..12])
    }

    /// Whether the two revisions differ in anything that they would do, or may.
    pub fn differs(&self) -> bool {
        let Preview { creates, updates, failures, outside, .. } = &self.preview;
        self.cost() + creates.count + updates.count + failures.count + outside.count > 0
    }

    /// Whether approving `shown` covers everything that this would lose.
    pub fn is_within(&self, shown: &Self) -> bool {
        self.losses.is_subset(&shown.losses)
    }
}

impl Tally {
    fn add(&mut self, example: impl ToString) {
        self.count += 1;
        self.examples.push(cut(&example.to_string(), 300));
        self.examples.sort();
        self.examples.truncate(EXAMPLES);
    }

    fn describe(&self, verb: &str, noun: &str) -> Option<String> {
        let more = if self.count > self.examples.len() as i64 { ", ..." } else { "" };
        (self.count > 0).then(|| format!("{verb} {} {noun} ({}{more})", self.count, self.examples.join(", ")))
    }
}

impl Preview {
    pub fn summary(&self) -> String {
        let parts = [
            self.deletions.describe("delete", "children"),
            self.removals.describe("remove fields from", "objects"),
            self.stranded.describe("strand", "objects"),
            self.losses.describe("lose fields of", "stored objects"),
            self.refusals.describe("refuse", "stored objects"),
            self.failures.describe("fail on", "parents"),
            self.outside.describe("make", "changes outside the cluster"),
            self.updates.describe("update", "children"),
            self.creates.describe("create", "children"),
            self.inconclusive.describe("be inconclusive for", "parents"),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "change nothing".into() } else { parts.join("; ") }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::abi::error::Cause;

    fn id(name: &str) -> Id {
        format!("/ConfigMap/n/{name}").try_into().unwrap()
    }

    fn compare(running: Effects, pending: Effects) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.add(&id("parent"), &running, &pending);
        comparison
    }

    fn reason(running: Effects, pending: Effects) -> Option<&'static str> {
        let mut comparison = compare(running, pending);
        comparison.excess_loss(0).or(comparison.regression(None)).map(|(reason, _)| reason)
    }

    fn deletes(names: &[&str]) -> Effects {
        Effects { deletions: names.iter().map(|name| id(name)).collect(), ..Effects::default() }
    }

    #[test]
    fn only_what_the_running_revision_would_not_do_counts() {
        assert_eq!(reason(deletes(&["a"]), deletes(&["a"])), None);
        assert_eq!(reason(deletes(&["a"]), deletes(&["b"])), Some("WouldDelete"));
        assert_eq!(compare(deletes(&["a"]), deletes(&["b"])).excess_loss(1), None);
        let mut updates = compare(Effects::default(), Effects { updates: [id("a")].into(), ..Effects::default() });
        assert_eq!(updates.regression(None), None);
        assert_eq!(updates.regression(Some(0)).unwrap().0, "WouldUpdate");
        let removes = |path: &str| Effects { removals: [(id("a"), vec![path.into()])].into(), ..Effects::default() };
        assert_eq!(reason(removes(".x"), removes(".x")), None);
        assert_eq!(reason(removes(".x"), removes(".y")), Some("WouldRemoveFields"));
    }

    #[test]
    fn a_child_that_both_would_write_counts_as_an_update_if_they_would_write_it_differently() {
        let content = |hash: u64| Effects { contents: [(id("a"), hash)].into(), ..Effects::default() };
        let writers: [&dyn Fn(u64) -> Effects; 3] = [
            &|hash| Effects { updates: [id("a")].into(), ..content(hash) },
            &|hash| Effects { creates: [id("a")].into(), ..content(hash) },
            &|hash| Effects { deletions: [id("a")].into(), ..content(hash) },
        ];
        for writes in writers {
            assert!(!compare(writes(1), writes(1)).differs());
            let mut comparison = compare(writes(1), writes(2));
            assert!(comparison.differs());
            assert_eq!((comparison.preview.updates.count, comparison.cost()), (1, 0));
            assert_eq!(comparison.regression(Some(0)).unwrap().0, "WouldUpdate");
        }
    }

    #[test]
    fn a_replacement_or_an_eviction_excuses_only_its_like() {
        let replaces = || Effects { replacements: [id("a")].into(), ..deletes(&["a"]) };
        let evicts = || Effects { evictions: [id("a")].into(), ..deletes(&["a"]) };
        for milder in [replaces(), evicts()] {
            assert_eq!(reason(milder.clone(), milder.clone()), None);
            assert_eq!(reason(deletes(&["a"]), milder.clone()), None);
            assert_eq!(reason(milder, deletes(&["a"])), Some("WouldDelete"));
        }
        assert_eq!(reason(evicts(), replaces()), Some("WouldDelete"));
    }

    #[test]
    fn a_replacement_with_another_content_would_be_a_second_one() {
        let replaces =
            |hash| Effects { replacements: [id("a")].into(), contents: [(id("a"), hash)].into(), ..deletes(&["a"]) };
        assert_eq!(reason(replaces(1), replaces(1)), None);
        assert_eq!(reason(replaces(1), replaces(2)), Some("WouldDelete"));
    }

    #[test]
    fn a_revision_that_repairs_a_failing_finalize_puts_off_no_new_deletion() {
        let waits = Effects { pending_deletions: [id("a")].into(), ..Effects::default() };
        let fails = Effects { failure: Some("trap".into()), has_no_plan: true, ..waits.clone() };
        assert_eq!(reason(fails, waits), None);
    }

    #[test]
    fn a_deletion_after_a_failed_read_or_in_a_stale_pass_excuses_no_certain_one() {
        for unsure in
            [Effects { has_failed_read: true, ..deletes(&["a"]) }, Effects { is_stale: true, ..deletes(&["a"]) }]
        {
            assert_eq!(reason(unsure.clone(), deletes(&["a"])), Some("WouldDelete"));
            assert_eq!(reason(unsure.clone(), unsure), None);
        }
    }

    #[test]
    fn a_child_that_the_running_revision_is_about_to_write_stays_guarded() {
        let running = Effects {
            creates: [id("new")].into(),
            updates: [id("adopted"), id("a")].into(),
            replacements: [id("replaced")].into(),
            ..deletes(&["replaced"])
        };
        let mut pending = Effects { creates: [id("new")].into(), ..deletes(&["a"]) };
        pending.allow_for_writes_of(&running);
        let guarded = compare(running, pending.clone()).uncounted(&pending);
        assert_eq!(guarded, ["adopted", "new", "replaced"].map(id).into());
    }

    #[test]
    fn a_new_failure_holds_unless_a_request_was_withheld() {
        let fails = |withheld: bool| Effects {
            failure: Some("trap".into()),
            withheld: withheld.then(|| "POST /".into()),
            ..Effects::default()
        };
        assert_eq!(reason(Effects::default(), fails(false)), Some("WouldFail"));
        assert_eq!(reason(fails(true), fails(false)), Some("WouldFail"));
        assert_eq!(reason(fails(false), fails(false)), None);
        assert_eq!(reason(Effects::default(), fails(true)), None);
        let refused = |cause: Cause| Effects { refused: [(id("a"), cause)].into(), ..fails(false) };
        assert_eq!(reason(fails(false), refused(Cause::Invalid)), Some("WouldFail"));
        assert_eq!(reason(refused(Cause::Invalid), refused(Cause::Invalid)), None);
        assert_eq!(reason(refused(Cause::Unavailable), refused(Cause::Invalid)), Some("WouldFail"));
    }

    #[test]
    fn an_outside_change_holds_unless_the_running_revision_makes_it_too() {
        let does = |effect: &str| Effects {
            outside: [effect.to_owned()].into(),
            withheld: Some("POST /".into()),
            ..Effects::default()
        };
        assert_eq!(reason(Effects::default(), does("create a")), Some("WouldChangeOutside"));
        assert_eq!(reason(does("create a"), does("create b")), Some("WouldChangeOutside"));
        assert_eq!(reason(does("create a"), does("create a")), None);
        assert_eq!(reason(does("create a"), Effects::default()), None);
    }

    #[test]
    fn a_child_at_risk_holds_and_is_counted_once() {
        let mut comparison = Comparison::default();
        comparison.add_at_risk([id("a")]);
        assert_eq!(comparison.excess_loss(0).unwrap().0, "Inconclusive");
        let mut comparison = compare(Effects::default(), deletes(&["a"]));
        comparison.add_at_risk([id("a"), id("b")]);
        assert_eq!(comparison.cost(), 2);
    }

    #[test]
    fn a_deletion_that_is_only_put_off_counts() {
        let later = Effects { pending_deletions: [id("a")].into(), ..Effects::default() };
        assert_eq!(reason(Effects::default(), later.clone()), Some("WouldDelete"));
        assert_eq!(reason(later.clone(), deletes(&["a"])), Some("WouldDelete"));
        assert_eq!(reason(later.clone(), later), None);
    }

    #[test]
    fn a_child_that_a_failed_group_keeps_is_no_loss_yet_and_excuses_none() {
        let delayed = Effects { pending_deletions: [id("a")].into(), ..Effects::default() };
        let kept = Effects { undecided: [id("a")].into(), ..delayed.clone() };
        assert!(kept.losses().deletions.is_empty());
        assert_eq!(reason(kept.clone(), delayed), Some("WouldDelete"));
        assert_eq!(reason(kept.clone(), kept.clone()), None);
        assert_eq!(compare(kept.clone(), kept.clone()).uncounted(&kept), [id("a")].into());
        assert_eq!(compare(Effects::default(), kept.clone()).uncounted(&kept), [].into());

        let mut forbidden = deletes(&["a"]);
        forbidden.leave_undecided([id("a")].into());
        assert_eq!(reason(forbidden, deletes(&["a"])), Some("WouldDelete"));
    }

    #[test]
    fn an_approval_covers_only_the_failures_and_the_excess_updates_that_were_shown() {
        let judged = |failing: &[&str], updated: &[&str]| {
            let updates = updated.iter().map(|name| id(name)).collect();
            let mut comparison = compare(Effects::default(), Effects { updates, ..deletes(&["gone"]) });
            let fails = Effects { failure: Some("trap".into()), ..Effects::default() };
            for parent in failing {
                comparison.add(&id(parent), &Effects::default(), &fails);
            }
            comparison.regression(Some(1));
            comparison
        };
        for (shown, later) in [
            (judged(&[], &[]), judged(&["p"], &[])),
            (judged(&["p"], &[]), judged(&["q"], &[])),
            (judged(&[], &["a"]), judged(&[], &["a", "b"])),
            (judged(&["p"], &["a", "b"]), judged(&["p"], &["a", "b", "c"])),
        ] {
            assert_ne!(shown.approval("r-1", "first"), later.approval("r-1", "first"));
            assert!(!later.is_within(&shown));
        }
        assert_eq!(judged(&[], &["a"]).approval("r-1", "first"), judged(&[], &["b"]).approval("r-1", "first"));
    }

    #[test]
    fn having_no_plan_is_worse_than_a_failed_write() {
        let fails = |has_no_plan| Effects { failure: Some("no".into()), has_no_plan, ..Effects::default() };
        assert_eq!(reason(fails(false), fails(true)), Some("WouldFail"));
        let preview = compare(fails(true), fails(true)).preview;
        assert_eq!((preview.failures.count, preview.inconclusive.count), (0, 1));
    }

    #[test]
    fn an_approval_is_for_one_change_and_the_losses_that_were_shown() {
        let one = compare(Effects::default(), deletes(&["a"]));
        let two = compare(Effects::default(), deletes(&["a", "b"]));
        assert_ne!(one.approval("r-1", "first"), one.approval("r-1", "second"));
        assert_ne!(one.approval("r-1", "first"), two.approval("r-1", "first"));
        assert!(one.is_within(&two) && !two.is_within(&one));
    }

    #[test]
    fn settings_are_part_of_a_revision() {
        assert_eq!(revision_name("sha256:a", &Value::Null), revision_name("sha256:a", &json!({})));
        assert_ne!(revision_name("sha256:a", &json!({"x": 1})), revision_name("sha256:a", &json!({})));
    }
}
