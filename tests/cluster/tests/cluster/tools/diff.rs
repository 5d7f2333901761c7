//! `windlass diff` on a real API server.

use super::*;

/// Asserts the exit code and that nothing was written, and returns all that was printed.
#[track_caller]
fn diff(t: &Test, arguments: &[&str], code: i32) -> String {
    let user = t.administrator();
    let output = t.as_user(&user).windlass(&[&["diff", "-n", &t.namespace], arguments].concat());
    let text = output.stdout + &output.stderr;
    assert_eq!(output.status.code(), Some(code), "{text}");
    assert_eq!(t.writes_by(&user.name), []);
    text
}

fn run_once(t: &Test, plugin: &str, parent: Value) {
    let host = t.run(plugin);
    let parent = t.create(parent);
    t.wait_condition(parent.text("/kind"), parent.name(), "Ready", "True");
    host.stop();
}

#[test]
fn it_shows_what_would_be_created_updated_and_deleted_and_no_defaults() {
    let (t, plugin) = (Test::shared(), built("script"));
    run_once(&t, "script", script("s", [child(deployment("web", "web:1")), child(config_map("old", json!({})))]));
    assert_mentions(diff(&t, &[&plugin], 0), &["1 parent: no changes"]);

    t.patch(
        "Script",
        "s",
        script("s", [child(deployment("web", "web:2")), child(config_map("new", json!({"a": "b"})))]),
    );
    let text = diff(&t, &[&plugin], 1);
    let named = |action: &str, name: &str| format!("{action} {}/{name}", t.namespace);
    assert_mentions(&text, &[&named("create ConfigMap", "new"), &named("delete ConfigMap", "old"), "+   a: b"]);
    assert_mentions(&text, &["  spec.template.spec.containers[name=main].image\n    - web:1\n    + web:2\n"]);
    assert_hides(&text, &["imagePullPolicy", "resourceVersion", "hash", "\u{1b}"]);
    assert!(t.exists("ConfigMap", "old") && !t.exists("ConfigMap", "new"));

    let data = parse_yaml(&t.windlass(&["diff", &plugin, "-n", &t.namespace, "-o", "json"]).stdout).remove(0);
    let actions: Vec<_> = data.items("/changes").iter().map(|change| change.text("/action")).collect();
    assert_eq!(actions, ["create", "delete", "update", "update"]);
    let mut coloured = t.command("windlass");
    coloured.args(["diff", &plugin, "-n", &t.namespace]).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1");
    assert_mentions(run(&mut coloured).stdout, &["\u{1b}[32m+ web:2"]);
}

#[test]
fn secret_values_and_their_copies_are_masked() {
    let t = Test::shared();
    t.create(secret("source", json!({"key": "first-source"})));
    let reads = json!([{"kind": "Secret", "name": "source", "childPrefix": "copy"}]);
    run_once(
        &t,
        "probe",
        probe(
            "p",
            json!({"reads": reads, "noBody": true, "children": [child(secret("own", json!({"key": "first-own"})))]}),
        ),
    );
    let old = [t.get("Secret", "source"), t.get("Secret", "own")];
    let new = t.patch("Secret", "source", secret("source", json!({"key": "second-source"})));
    let children =
        [child(secret("own", json!({"key": "second-own"}))), child(secret("more", json!({"key": "third-own"})))];
    t.patch("Probe", "p", json!({"spec": {"children": children}}));
    for format in [&[][..], &["-o", "yaml"]] {
        let text = diff(&t, &[&[built("probe").as_str()], format].concat(), 1);
        assert_mentions(&text, &["copy-source", "/own", "/more", "data.key", "***"]);
        assert_hides(&text, &["first-", "second-", "third-", "c2Vjb25k", "dGhpcmQ"]);
        assert_hides(&text, &[old[0].text("/data/key"), old[1].text("/data/key"), new.text("/data/key")]);
    }
}

#[test]
fn a_port_is_compared_with_what_its_old_operator_made() {
    let t = Test::shared();
    let takes_over = child(deployment("web", "web:1")).with(json!({"takeFieldsFrom": ["manager"]}));
    let parent = t.create(script("s", [takes_over]));
    let extras = json!({"metadata": {"ownerReferences": [parent.as_owner()]}, "spec": {"minReadySeconds": 7}});
    t.as_manager("manager").create(deployment("web", "web:1").with(extras));
    let data = parse_yaml(&t.windlass(&["diff", &built("script"), "-n", &t.namespace, "-o", "json"]).stdout).remove(0);
    let beyond_marks = data.items("/changes/0/fields").iter().filter(|field| field.text("/path").starts_with("spec"));
    assert_eq!(json!(beyond_marks.collect::<Vec<_>>()), json!([{"path": "spec.minReadySeconds", "before": 7}]));
}

#[test]
fn new_settings_are_tried_on_the_plugin_that_runs() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    t.create(script("s", [child(config_map("c", json!({})))]));
    t.wait_condition("Script", "s", "Ready", "True");
    // Other tests leave ControllerPlugins of this name that cover every namespace.
    diff(&t, &["script", "--operator-namespace", &op.namespace], 0);
    let text = diff(&t, &["--operator-namespace", &op.namespace, "--settings", &file_of(&json!({"empty": true}))], 1);
    assert_mentions(text, &[&op.account("script"), "delete ConfigMap", "1 to delete"]);

    op.edit("script", json!({"settings": {"empty": true}, "rollout": {"maxDeletions": 1}}));
    t.wait_gone("ConfigMap", "c");
    op.wait_field("ControllerPlugin", "script", "/status/active/spec/settings/empty", true);
    let by_reference = ["diff", &op.registry.image("script:latest"), "--plain-http", "-n", &t.namespace];
    let by_reference = [&by_reference[..], &["--operator-namespace", &op.namespace]].concat();
    eventually("a diff with the settings that run to be empty", || t.windlass(&by_reference).status.success());
    assert_mentions(diff(&t, &[&built("script"), "--settings", &file_of(&json!({}))], 1), &["create ConfigMap"]);
}

#[test]
fn errors_and_refused_writes_exit_above_one() {
    let (t, plugin) = (Test::shared(), built("script"));
    diff(&t, &["missing.wasm"], 2);
    diff(&t, &[&plugin, "--settings", &file_of(&json!({"empty": "very"}))], 2);
    assert_eq!(windlass(&["diff", &plugin]).status.code(), Some(2));
    t.create(script("s", [child(deployment("web", "web:1").with(json!({"spec": {"replicas": -1}})))]));
    assert_mentions(diff(&t, &[&plugin], 2), &["spec.replicas", "greater than or equal to 0"]);
}

#[test]
fn it_is_never_clean_about_what_it_could_not_compare() {
    let t = Test::shared();
    let plugin = built("script");
    assert_mentions(diff(&t, &[&plugin], 2), &["nothing was compared"]);

    run_once(&t, "script", script("s", [child(config_map("c", json!({})))]));
    t.patch("Script", "s", json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}}));
    let text = diff(&t, &[&plugin, "--settings", &file_of(&json!({"empty": true}))], 1);
    assert_mentions(text, &["delete ConfigMap", "is paused"]);

    let service = Stub::start(|_| Answer::new(200, ""));
    let login = format!("{}/login", service.url());
    t.create(probe("p", json!({"calls": [{"method": "POST", "url": login, "required": true}]})));
    assert_mentions(diff(&t, &[&built("probe"), "--allow-http", &service.url()], 2), &[&format!("POST {login}")]);
    assert!(service.requests().is_empty());
}
