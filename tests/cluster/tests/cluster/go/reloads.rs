//! New revisions: previews, holds and the swap.

use std::thread;

use super::*;

#[test]
fn a_revision_that_deletes_children_or_fails_is_held_and_its_preview_writes_nothing() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install(plain());
    t.create(
        secret("login", json!({"password": "correct-horse-battery"}))
            .with(json!({"metadata": {"labels": {"gizmo": "true"}}})),
    );
    served(&t, "a", json!({"children": 3}));
    let writes = || op.host.writes().into_iter().filter(|call| call.namespace == t.namespace).count();
    let before = writes();

    op.edit("gizmo", json!({"settings": {"args": ["--do=quote-secret", "--with=login"]}}));
    let held = op.wait_behind("gizmo", &["WouldFail"]);
    assert_mentions(&held["status"]["preview"]["failures"], &["cannot log in with [redacted]"]);

    // Its first pass only adds the finalizer.
    op.edit("gizmo", json!({"settings": {"args": ["--most=1", "--finalizer=test.windlass.dev/gizmo"]}}));
    let held = op.wait_behind("gizmo", &["WouldDelete"]);
    let deletions = [1, 2].map(|number| format!("ConfigMap {}/a-{number}", t.namespace));
    assert_eq!(held["status"]["preview"]["deletions"], json!({"count": 2, "examples": deletions}));
    assert_eq!((writes(), t.get(GIZMO, "a").finalizers()), (before, vec![]));
    assert_eq!(served(&t, "b", json!({"children": 1}))["children"], 1);

    op.edit("gizmo", json!({"rollout": {"approve": held["status"]["pendingRevision"]}}));
    op.wait_running("gizmo", &digest);
    t.wait_field(GIZMO, "a", "/status/children", 1);
    t.delete(GIZMO, "b");
    t.wait_gone(GIZMO, "b");

    // A pass that waits for what a dry run never brings can be approved, as any that is inconclusive.
    op.edit("gizmo", json!({"settings": {"args": ["--do=wait"]}}));
    op.wait_behind("gizmo", &["Inconclusive"]);
    t.delete(GIZMO, "a");
    t.wait_gone(GIZMO, "a");
}

#[test]
fn reloads_lose_no_deletion_and_never_run_two_leaders() {
    const RELOADS: usize = 3;
    let t = Test::shared();
    let settings = |mark: usize| json!({"args": ["--tombstones"], "env": {"MARK": mark}});
    let host = t.host().plugin(plain()).settings("gizmo", settings(0)).start();
    served(&t, "first", json!({}));
    let mut deleted = 0;
    thread::scope(|scope| {
        let reloading = scope.spawn(|| (1..=RELOADS).for_each(|mark| host.reload_settings("gizmo", settings(mark))));
        while !reloading.is_finished() {
            t.create(gizmo(&format!("g{deleted}"), json!({})));
            t.delete(GIZMO, &format!("g{deleted}"));
            deleted += 1;
        }
    });
    eventually_eq(
        "a pass for each that has gone",
        || t.names("ConfigMap", "").iter().filter(|it| it.starts_with("gone-")).count(),
        deleted,
    );
    let turns = Vec::from_iter(host.logged(&["the leader's task has"]).iter().map(|line| line.contains("started")));
    assert_eq!(turns, Vec::from_iter((0..=2 * RELOADS).map(|turn| turn % 2 == 0)));

    // The only worker hangs, with a deletion queued behind it.
    served(&t, "queued", json!({"children": 0}));
    t.create(gizmo("hanging", json!({"do": "wait", "children": 1})));
    t.wait_for("ConfigMap", "hanging-0");
    t.delete(GIZMO, "queued");
    t.delete(GIZMO, "hanging");
    host.reload_settings("gizmo", settings(RELOADS + 1));
    t.wait_for("ConfigMap", "gone-queued");

    host.replace_settings("gizmo", json!({"args": ["--unknown"]}));
    host.wait_log(&["plugin not loaded", "flag provided but not defined"]);
    assert_eq!(result_of(&t, "env", "MARK"), (RELOADS + 1).to_string());
    host.stop();
    assert_eq!(host.logged(&["the leader's task has stopped"]).len(), RELOADS + 2);
}
