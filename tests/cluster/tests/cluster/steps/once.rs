//! A child that is created once for a token.

use super::*;

fn backup(token: &str) -> Value {
    entry("backup", job("backup", "app:1"), json!({"mode": "create", "once": token}))
}

fn runs(host: &Host) -> usize {
    writes_to(&host.writes(), "jobs").iter().filter(|call| call.verb == "create" && call.succeeded()).count()
}

fn resolve(t: &Api, verdict: &str) {
    t.windlass(&["resolve", "script/p", "-n", &t.namespace, verdict]).succeeds();
}

#[test]
fn a_child_runs_once_for_each_token_however_it_goes() {
    let t = Test::shared();
    let host = t.run(stepper());
    t.state(script("p", [backup("monday"), map("then", json!({"after": ["backup"]}))]));
    t.delete_with("Job", "backup", "Background");
    host.settle();
    host.restart();
    host.assert_quiet(secs(2));
    t.state(script("p", json!([])));
    let parent = t.state(script("p", [backup("monday"), map("then", json!({"after": ["backup"]}))]));
    assert_eq!((runs(&host), t.exists("Job", "backup"), t.maps()), (1, false, vec!["then".to_owned()]));
    assert!(parent.finalizers().is_empty());

    t.state(script("p", [backup("tuesday")]));
    let first = t.get("Job", "backup");
    t.state(script("p", [backup("wednesday")]));
    assert_ne!(t.get("Job", "backup").uid(), first.uid());
    assert_eq!(runs(&host), 3);
}

#[test]
fn a_refused_create_is_tried_again_and_anothers_object_is_left_alone() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(stepper()).through(&proxy).start();
    let theirs = t.create(job("backup", "theirs"));
    t.plan("p", &[backup("1")], "backup=conflict");
    assert_eq!(t.get("Job", "backup").uid(), theirs.uid());

    proxy.add(on("create", "jobs").times(2), Fault::Status(403));
    t.delete_with("Job", "backup", "Background");
    t.touch("Script", "p");
    t.wait_condition("Script", "p", "Ready", "True");
    assert_eq!(runs(&host), 1);
}

#[test]
fn a_crash_around_the_create_never_leads_to_a_second_run() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(stepper()).through(&proxy).start();
    // The writes are the intent, the create and the fact. The Job may end and be deleted before the host is back.
    for (write, is_deleted, verdict) in
        [(1, false, Some("--forget")), (2, false, None), (2, true, Some("--done")), (3, true, None)]
    {
        let before = runs(&host);
        proxy.after_write(write, host.killer());
        t.apply(script("p", [backup(&format!("{write}-{is_deleted}"))]));
        _ = host.wait_exit();
        proxy.calm();
        if is_deleted {
            t.delete_with("Job", "backup", "Background");
        }
        host.restart();
        if let Some(verdict) = verdict {
            t.wait_condition_saying("Script", "p", SCRIPT_RECONCILED, "False", &["CreateUnconfirmed", "--done"]);
            resolve(&t, verdict);
        }
        t.wait_condition_saying("Script", "p", "Ready", "True", &[]);
        assert_eq!(runs(&host), before + 1, "after write {write}");
        if !is_deleted {
            t.delete_with("Job", "backup", "Background");
        }
        host.settle();
    }
}
