//! `windlass status` beside a real operator.

use super::*;

#[test]
fn it_lists_plugins_with_their_revisions_and_the_parents_that_need_attention() {
    let t = Test::shared();
    let op = t.operator();
    let digest = op.install("script");
    t.create(script("fine", [child(config_map("c", json!({})))]));
    t.create(script("broken", json!([])).with(json!({"spec": {"fail": "trap"}})));
    t.create(script("resting", json!([])).with(json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}})));
    t.wait_condition("Script", "fine", "Ready", "True");
    t.wait_condition("Script", "broken", "script.windlass.dev/Reconciled", "False");
    op.edit("script", json!({"settings": {"empty": true}}));
    let held = op.wait_until("ControllerPlugin", "script", |it| it["status"]["pendingRevision"].is_string());

    for namespace in [&t.namespace, &op.namespace] {
        let status = |more: &[&str]| {
            t.windlass(&[&["status", "-n", namespace, "--operator-namespace", &op.namespace], more].concat())
        };
        let text = status(&[]).succeeds();
        assert_mentions(&text, &[held.text("/status/active/revision"), held.text("/status/pendingRevision")]);
        assert_mentions(&text, &["script/broken", "Failing", "script/resting", "Paused", "windlass why"]);
        assert_hides(&text, &["script/fine"]);
        let plugin = &status(&["-o", "yaml"]).documents()[0]["plugins"][0];
        assert_eq!((plugin.text("/activeDigest"), plugin.text("/upToDate")), (digest.as_str(), "False"));
        assert_eq!((plugin.items("/parents").len(), plugin.items("/problems").len()), (2, 1));
    }
    assert_mentions(t.windlass(&["why", "script/resting"]).succeeds(), &["paused"]);
    t.windlass(&["status", "unheard-of"]).fails(&["no ControllerPlugin unheard-of"]);
    t.as_user(&t.guest()).windlass(&["status"]).fails(&["forbidden", "--operator-namespace"]);
}
