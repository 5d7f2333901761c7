//! `diff`, `why` and `status`.

use super::*;

#[test]
fn diff_and_why_show_a_pass_and_write_nothing() {
    let t = Test::shared();
    let op = t.operator();
    op.install(plain());
    t.create(
        secret("login", json!({"password": "correct-horse-battery"}))
            .with(json!({"metadata": {"labels": {"gizmo": "true"}}})),
    );
    served(&t, "a", json!({"children": 2}));
    let compiled = op.cache.to_str().unwrap();
    let windlass = |words: &[&str]| {
        t.windlass(&[words, &["--operator-namespace", &op.namespace, "--cache-dir", compiled]].concat())
    };
    let stored = || [t.list("ConfigMap", ""), t.list(GIZMO, "")];
    let before = stored();

    assert_mentions(windlass(&["diff", "gizmo"]).stderr, &["1 parent: no changes"]);
    let fewer = windlass(&["diff", "gizmo", "--settings", &settings_file(json!({"args": ["--most=1"]}))]);
    assert_eq!(fewer.status.code(), Some(1), "{}", fewer.stderr);
    assert_mentions(fewer.stdout, &[&format!("delete ConfigMap {}/a-1", t.namespace), "status.children", "- 2", "+ 1"]);

    let why = ["why", "gizmo/a", "-n", &t.namespace];
    let read = format!("get ConfigMap {}/a-1  found", t.namespace);
    assert_mentions(windlass(&why).succeeds(), &["controller gizmo", &read, "Would write now\n  nothing"]);
    let failing = settings_file(json!({"args": ["--do=quote-secret", "--with=login"]}));
    let explained = windlass(&[&why[..], &["--settings", &failing]].concat()).succeeds();
    assert_mentions(&explained, &["cannot log in with [redacted]", "after a backoff"]);
    assert_eq!(stored(), before);
    assert_mentions(t.windlass(&["status", "--operator-namespace", &op.namespace]).succeeds(), &["gizmo", "True"]);
}
