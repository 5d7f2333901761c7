//! Holds, before and during a rollout.

use super::*;

fn parent(name: &str, children: &[&str]) -> Value {
    script(
        name,
        Vec::from_iter(children.iter().map(|it| child(config_map(&format!("{name}-{it}"), json!({"k": "v"}))))),
    )
}

#[test]
fn an_approval_lasts_through_the_waves_and_covers_nothing_that_was_added_since() {
    let t = Test::shared();
    let proxy = t.proxy();
    let op = t.operator_with(|host| host.through(&proxy));
    op.install("script");
    let settle = |name: &str, children: &[&str]| {
        t.apply(parent(name, children));
        children.iter().for_each(|child| drop(t.wait_for("ConfigMap", &format!("{name}-{child}"))));
        t.wait_condition("Script", name, "Ready", "True");
    };
    let children = || t.names("ConfigMap", "windlass.dev/plugin");
    let diff = || t.windlass(&["diff", "script", "--pending", "--operator-namespace", &op.namespace]);
    ["a", "b", "c"].iter().for_each(|name| settle(name, &["one"]));
    assert_refused(&op, "script", &["approve"], &["nothing to approve"]);
    assert_exit(diff(), 2, &["no revision that is held"]);

    op.edit("script", json!({"settings": {"empty": true}}));
    assert_exit(rollout(&op, "script", &["status"]), 3, &["WouldDelete", "delete 3 children"]);
    assert_exit(diff(), 1, &["a-one", "3 to delete"]);
    let revision = op.plugin("script").text("/status/pending/record/revision").to_owned();
    assert_refused(&op, "script", &["approve", "--revision", "r-another"], &[&revision, "not r-another"]);

    let deletion = proxy.add(on("delete", "configmaps").once(), Fault::Hold);
    assert_mentions(rollout(&op, "script", &["approve", "--revision", &revision]).succeeds(), &["delete 3 children"]);
    deletion.wait_hit();
    rollout(&op, "script", &["pause"]).succeeds();
    op.wait_behind("script", &["Paused"]);
    deletion.release();
    eventually_eq("the first wave", || children().len(), 2);
    let edited = children()[0].replace("-one", "");
    settle(&edited, &["one", "two"]);
    settle("new", &["one"]);
    op.host.restart();

    rollout(&op, "script", &["resume"]).succeeds();
    op.wait_behind("script", &["WouldDelete", &format!("{edited}-two")]);
    assert!(["one", "two"].iter().all(|it| t.exists("ConfigMap", &format!("{edited}-{it}"))));
    op.host.settle();
    rollout(&op, "script", &["approve"]).succeeds();

    op.wait_behind("script", &["WouldDelete", "delete 1 children", "new-one"]);
    eventually_eq("only the new parent's child to stay", children, ["new-one"]);
    rollout(&op, "script", &["approve"]).succeeds();
    eventually_eq("no child to stay", || children().len(), 0);
}
