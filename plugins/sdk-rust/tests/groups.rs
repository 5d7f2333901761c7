//! Groups, conditions that are made from outcomes, and options that are declared once.

use k8s_openapi::api::core::v1::{ConfigMap, Service};
use windlass_sdk::{
    Mode,
    prelude::*,
    testing::{Cluster, Passed},
};

/// Copies the ConfigMaps `a` and `b`, each in a group, and has more children that come after `a`.
#[derive(Default)]
struct Copies<const REPORTS: bool>;

fn named(name: &str) -> Value {
    Kind::of::<ConfigMap>().named(name)
}

impl<const REPORTS: bool> Controller for Copies<REPORTS> {
    type Parent = Service;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.child_labels(|service| json!({"app": service.name_any(), "role": "copy"})).failure_reason("CopyFailed");
        it.reads::<ConfigMap>();
        it.writes::<ConfigMap>();
        it.patches::<ConfigMap>();
    }

    fn desire(&mut self, _: &Service, cx: &Context) -> Result<Plan> {
        let mut plan = Plan::new();
        for name in ["a", "b"] {
            plan.group(name, |plan| {
                plan.apply("first", named(&format!("{name}-first")));
                cx.get::<ConfigMap>(name)?.ok_or_else(|| Error::refuse("NoSource", format!("no {name}")))?;
                plan.apply("copy", named(&format!("{name}-copy"))).after("first");
                Ok(())
            });
        }
        plan.group("users", |plan| {
            let labelled = object::<ConfigMap>("index", json!({"metadata": {"labels": {"role": "index"}}}));
            plan.apply("index", labelled).after("a");
            plan.apply("reader", named("reader")).requires("a/copy");
            plan.apply("last", named("last")).after("index");
            Ok(())
        });
        plan.group("others", |plan| {
            plan.patch("note", named("theirs")).after("a");
            Ok(())
        });
        Ok(plan)
    }

    fn status(&mut self, _: &Service, _: &Context, outcomes: &Outcomes) -> Result<Report> {
        let mut report = Report::new();
        if REPORTS {
            for group in ["a", "b", "users", "others"] {
                report = report.condition_from(group, &outcomes.group(group), true, "Copied", "done").with_event();
            }
        }
        Ok(report)
    }
}

fn with(sources: &[&str]) -> Cluster {
    let mut cluster = Cluster::new();
    for source in sources {
        cluster.put(named(source));
    }
    cluster
}

fn keys(passed: &Passed, mode: Mode) -> Vec<&str> {
    let children = passed.plan.as_ref().unwrap().children().iter();
    children.filter(|child| child.mode() == mode).map(|child| child.key()).collect()
}

fn reasons(passed: &Passed) -> Vec<&str> {
    passed.conditions.iter().map(|condition| condition.reason.as_str()).collect()
}

#[test]
fn an_error_stays_in_its_group() {
    let passed = with(&["a"]).pass::<Copies<true>>(json!({}));
    let applied = ["a/first", "a/copy", "b/first", "users/index", "users/reader", "users/last"];
    assert_eq!(keys(&passed, Mode::Apply), applied);
    assert_eq!(reasons(&passed), ["Copied", "NoSource", "Copied", "Copied"]);
    assert_eq!((passed.condition("b").message.as_str(), passed.next), ("no b", Next::WhenChanged));
}

#[test]
fn what_comes_after_a_failed_group_is_left_alone_and_says_why() {
    let passed = with(&["b"]).pass::<Copies<true>>(json!({}));
    assert_eq!(keys(&passed, Mode::Keep), ["users/index", "users/reader", "users/last"]);
    assert_eq!(keys(&passed, Mode::Patch), [""; 0]);
    assert_eq!(reasons(&passed), ["NoSource", "Copied", "CopyFailed", "NoSource"]);
    assert!(passed.condition("users").message.starts_with("ConfigMap index: it waits for a group that failed: no a"));
}

#[test]
fn a_failure_is_retried_and_outweighs_a_refusal() {
    let passed = with(&[]).fail_reads("ConfigMap", Cause::Unavailable).pass::<Copies<true>>(json!({}));
    assert_eq!((passed.condition("a").reason.as_str(), passed.next), ("CopyFailed", Next::Retry));

    let passed = with(&["a"]).fail_writes("ConfigMap", Cause::Forbidden).pass::<Copies<true>>(json!({}));
    let b = passed.condition("b");
    assert_eq!((b.reason.as_str(), b.message.as_str()), ("CopyFailed", "no b; ConfigMap default/b-first: forbidden"));
}

#[test]
fn a_groups_error_becomes_an_event_if_the_report_is_empty() {
    let passed = with(&["a"]).pass::<Copies<false>>(json!({}));
    let [event] = &passed.events[..] else { panic!("{:?}", passed.events) };
    assert_eq!((event.severity, event.reason.as_str(), event.note.as_str()), (EventType::Warning, "NoSource", "no b"));
    assert_eq!(with(&["a", "b"]).pass::<Copies<false>>(json!({})).events, []);
}

#[test]
fn only_a_changed_condition_gives_an_event() {
    let stored = ["a", "b", "users"].map(|type_| json!({"type": type_, "status": "True", "reason": "Copied"}));
    let passed = with(&["a"]).pass::<Copies<true>>(json!({"status": {"conditions": stored}}));
    let events = Vec::from_iter(passed.events.iter().map(|event| (event.severity, event.reason.as_str())));
    assert_eq!(events, [(EventType::Warning, "NoSource"), (EventType::Normal, "Copied")]);
}

#[test]
fn declared_labels_go_on_children_but_not_on_patches_and_a_childs_own_wins() {
    let passed = with(&["a", "b"]).pass::<Copies<true>>(json!({}));
    let labels = |key| &passed.planned(key)["metadata"]["labels"];
    assert_eq!(*labels("a/copy"), json!({"app": "parent", "role": "copy"}));
    assert_eq!(*labels("users/index"), json!({"app": "parent", "role": "index"}));
    assert_eq!(*labels("others/note"), Value::Null);
}
