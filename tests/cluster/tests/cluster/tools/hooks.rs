//! Hooks and conversions in `windlass render`, `test` and `inspect`.

use super::{cases::Case, render::render, *};

fn custom(kind: &str, version: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("test.windlass.dev/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn widget(version: &str, name: &str, spec: Value) -> Value {
    custom("Widget", version, name, spec)
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn guarded(action: &str) -> Value {
    config_map("c", json!({"do": action, "secret": "key"}))
}

#[test]
fn render_converts_and_mutates_before_the_pass() {
    let labelled = widget("v1", "old", json!({"size": 3})).with(json!({"metadata": {"labels": {"a": "b"}}}));
    let printed = render("widget", list(&[labelled, widget("v1", "plain", json!({}))]), &[]).documents();
    let seen = printed.iter().map(|it| json!([it["apiVersion"], it["spec"], it.condition("Ready").unwrap()["status"]]));
    let expected = [3, 1].map(|replicas| json!(["test.windlass.dev/v2", {"replicas": replicas}, "True"]));
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(printed[0]["metadata"]["labels"], json!({"a": "b"}));
    render("widget", widget("v1", "w", json!({"replicas": 3})), &[])
        .fails(&["spec.replicas is not in the CRD's schema"]);
}

#[test]
fn a_refused_object_gets_no_pass_and_fails_the_render() {
    let objects = list(&[widget("v1", "big", json!({"size": 11})), widget("v2", "small", json!({"replicas": 2}))]);
    let output = render("widget", objects.clone(), &[]);
    assert_eq!(Vec::from_iter(parse_yaml(&output.stdout).iter().map(Value::name)), ["small"]);
    output.fails(&["Widget default/big: the create is refused: spec.replicas: 11 is more than the maximum of 10"]);
    assert_eq!(render("widget", objects, &["--settings", &file_of(&json!({"max": 11}))]).documents().len(), 2);
}

#[test]
fn an_object_from_a_cluster_is_converted_but_meets_no_hook() {
    let stored = json!({"metadata": {"uid": "u", "resourceVersion": "7"}});
    let printed = render("widget", widget("v1", "big", json!({"size": 11})).with(stored), &[]).documents();
    assert_eq!(printed[0]["spec"], json!({"replicas": 11}));
}

#[test]
fn no_hook_sees_what_the_cluster_needs_in_order_to_start() {
    let printed = render("hooks", guarded("refuse"), &["-n", "kube-system"]).documents();
    assert_eq!((printed[0].name(), &printed[0]["metadata"]["labels"]), ("c", &Value::Null));
}

#[test]
fn render_prints_what_a_plugin_without_a_controller_admits() {
    let output = render("hooks", guarded("warn"), &[]);
    assert_mentions(&output.stderr, &["warning", "ConfigMap default/c: warned as asked"]);
    assert_eq!(output.documents()[0]["metadata"]["labels"], json!({"stamped": "yes"}));
    let gadget = render("hooks", custom("Gadget", "v1", "g", json!({"text": "t"})), &[]).documents();
    assert_eq!(gadget[0]["apiVersion"], "test.windlass.dev/v2");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}});
    render("hooks", secret, &[]).fails(&["none of the objects", "v1 ConfigMap"]);
}

#[test]
fn a_hook_reads_objects_from_anywhere_in_the_files_and_cannot_quote_a_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "hunter2-hunter2"}});
    render("hooks", guarded("need-secret"), &[]).fails(&["data.secret: there is no Secret key"]);
    assert_eq!(render("hooks", list(&[guarded("need-secret"), secret.clone()]), &[]).documents().len(), 1);
    let said = render("hooks", list(&[guarded("quote-secret"), secret]), &[]).fails(&["the Secret holds"]);
    assert_hides(&said, &["hunter2"]);
}

#[test]
fn the_failure_policy_decides_when_a_hook_fails() {
    render("hooks", guarded("trap"), &[]).fails(&["the create is refused", "validate hook guard", "trapped as asked"]);
    render("hooks", guarded("fail"), &[]).fails(&["the create is refused", "failed as asked"]);
    let lenient =
        Plugin::built("hooks").with_manifest(|manifest| manifest["hooks"][0]["failurePolicy"] = json!("Ignore"));
    let output = windlass(&["render", &path(lenient.file()), &file_of(&guarded("fail"))]);
    assert_mentions(&output.stderr, &["warning", "failed as asked"]);
    assert_eq!(output.documents().len(), 1);
}

#[test]
fn a_case_fails_on_a_refusal_until_it_expects_it() {
    let case = Case::new("widget", widget("v2", "w", json!({"replicas": 10})));
    case.update();
    case.write("settings.yaml", "max: 9");
    case.run(&[]).fails(&["the create is refused", "spec.replicas: 10 is more than", "1 failed"]);
    let refused = json!({"refused": ["spec.replicas: 10 is more than the maximum of 9"]});
    assert_eq!(case.update(), json!({"Widget default/w, create": refused}));
    case.run(&[]).succeeds();
}

#[test]
fn patches_are_updates_at_their_own_version() {
    let case = Case::new("widget", widget("v2", "w", json!({"replicas": 2})));
    let resize = |size: Value| json!([widget("v1", "w", json!({"size": size}))]);
    let status = json!([{"kind": "Widget", "metadata": {"name": "w"}, "status": {"observedGeneration": 1}}]);
    let steps = json!([
        {"patch": resize(json!(11))},
        {"patch": resize(Value::Null)},
        {"patch": resize(json!(12)), "skipHooks": true},
        {"patch": status, "skipHooks": false},
    ]);
    case.write("case.yaml", json!({"then": steps}));
    let expected = case.update();
    let [refused, defaulted, skipped, status] = expected.items("/then") else { panic!("{expected}") };
    let (write, pass) = ("Widget default/w, update", "Widget default/w");
    assert_mentions(&refused[write]["refused"], &["11 is more than"]);
    assert_eq!(refused[pass]["status"]["observedGeneration"], 1);
    assert_eq!(defaulted[write]["object"]["spec"], json!({"replicas": 1}));
    assert_eq!(defaulted[pass]["status"]["observedGeneration"], 2);
    assert_eq!(skipped[write]["object"]["spec"], json!({"replicas": 12}));
    assert_eq!((&status[write], &status[pass]["status"]["observedGeneration"]), (&Value::Null, &json!(3)));
}

#[test]
fn a_hook_sees_the_old_object_and_can_refuse_a_deletion() {
    let operations = json!(["UPDATE", "DELETE"]);
    let plugin = Plugin::built("hooks").with_manifest(|manifest| manifest["hooks"][0]["operations"] = operations);
    let case = Case { plugin: path(plugin.file()), ..Case::new("hooks", guarded("refuse")) };
    let delete = json!({"delete": [{"kind": "ConfigMap", "name": "c"}]});
    case.write("case.yaml", json!({"then": [delete, {"patch": [guarded("who")]}, delete]}));
    let expected = case.update();
    assert_eq!(expected["then"][0]["ConfigMap default/c, delete"]["refused"], json!(["data.do: refused as asked"]));
    let warning =
        |step: usize, verb: &str| &expected["then"][step][format!("ConfigMap default/c, {verb}")]["warnings"][0];
    assert_mentions(warning(1, "update"), &["Update by windlass", "refuse"]);
    assert_mentions(warning(2, "delete"), &["Delete by windlass", "from null"]);
}

#[test]
fn a_conversion_that_harms_an_object_fails_the_case_whatever_it_expects() {
    let gadget = |version: &str, action: &str| custom("Gadget", version, "g", json!({"text": "t", "do": action}));
    assert_eq!(Case::new("hooks", gadget("v2", "keep")).update(), json!({}));
    for (version, action, words) in [
        ("v2", "lose", "Gadget default/g loses spec.text (through v1)"),
        ("v1", "lose", "Gadget default/g loses spec.text (through v2)"),
        ("v2", "rename", "it changed the object's metadata.name"),
        ("v2", "trap", "Gadget default/g cannot be converted"),
    ] {
        Case::new("hooks", gadget(version, action)).run(&["--update"]).fails(&[words]);
    }
}

#[test]
fn inspect_shows_hooks_and_conversions() {
    let shown = windlass(&["inspect", &built("hooks")]).succeeds();
    assert_mentions(&shown, &["gadgets.test.windlass.dev: v1, v2 (stored)", "Validator guard", "Mutator stamp"]);
    assert_mentions(&shown, &["create, update", "the write is refused", "in the object's namespace"]);
}
