//! `windlass test`, and the cases that the plugins carry.

use super::*;

fn assert_passes(folder: &str, plugin: &str) {
    let cases = path(repo(format!("plugins/{folder}/cases")));
    assert_mentions(windlass(&["test", &cases, "--plugin", &built(plugin)]).succeeds(), &["passed, 0 failed"]);
}

#[test]
fn each_plugin_passes_its_cases() {
    for plugin in
        ["database", "kea-api", "model-route", "passthrough-model", "record", "stack", "terdut-server", "vault-secret"]
    {
        assert_passes(plugin, plugin);
    }
}

#[test]
fn the_python_port_passes_the_cases_of_the_original() {
    assert_passes("model-route", "model-route-python");
}

pub(super) struct Case {
    pub folder: std::path::PathBuf,
    pub plugin: String,
}

impl Case {
    pub fn new(plugin: &str, objects: Value) -> Self {
        let case = Self { folder: temp_dir(), plugin: built(plugin) };
        case.write("objects.yaml", objects);
        case
    }

    pub fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.folder.join(name), content.to_string()).unwrap();
    }

    pub fn run(&self, options: &[&str]) -> Output {
        windlass(&[&["test", &path(&self.folder), "--plugin", &self.plugin], options].concat())
    }

    pub fn update(&self) -> Value {
        self.run(&["--update"]).succeeds();
        read_yaml(self.folder.join("expected.yaml")).remove(0)
    }
}

fn parent(colour: &str) -> Value {
    script("s", [child(config_map("c", json!({"colour": colour})))])
}

#[test]
fn a_case_fails_with_the_field_that_differs_until_it_is_updated() {
    let case = Case::new("script", parent("red"));
    case.run(&[]).fails(&["no expected.yaml", "--update"]);
    let expected = case.update();
    case.run(&[]).succeeds();
    case.write("objects.yaml", parent("blue"));
    case.run(&[]).fails(&["[\"ConfigMap default/c\"].object.data.colour\n", "- red\n", "+ blue\n", "1 failed"]);
    case.write("expected.yaml", expected.to_string().replace("\"red\"", "\"<any>\""));
    case.run(&[]).succeeds();
}

#[test]
fn later_steps_see_what_earlier_ones_wrote() {
    let case = Case::new("script", parent("red"));
    let edit = config_map("c", json!({"colour": "green"}));
    let denied = json!([{"kind": "ConfigMap", "verb": "delete", "cause": "forbidden", "message": "not today"}]);
    let steps =
        json!([{}, {"patch": [edit]}, {"settings": {"empty": true}, "failedWrites": denied}, {"failedWrites": []}]);
    case.write("case.yaml", json!({"then": steps}));
    let expected = case.update();
    let state = |step: &Value| step["Script default/s"]["children"]["ConfigMap default/c"]["state"].clone();
    let states: Vec<_> = expected.items("/then").iter().map(state).collect();
    assert_eq!(states, ["unchanged", "updated", "failed", "deleted"]);
}

#[test]
fn a_childs_finalizer_holds_its_deletion() {
    let case = Case::new("script", parent("red"));
    let finalizers = |names: Value| json!([{"kind": "ConfigMap", "metadata": {"name": "c", "finalizers": names}}]);
    let held = json!({"patch": finalizers(json!(["example.com/hold"])), "settings": {"empty": true}});
    case.write("case.yaml", json!({"then": [held, {"patch": finalizers(json!([]))}]}));
    let expected = case.update();
    let children = |step: usize| &expected["then"][step]["Script default/s"]["children"];
    assert_eq!((&children(0)["ConfigMap default/c"]["state"], children(1)), (&json!("blocked"), &Value::Null));
}

#[test]
fn render_takes_a_cases_settings() {
    let case = Case::new("script", parent("red"));
    case.write("settings.yaml", "empty: true");
    case.write("case.yaml", "");
    let [objects, steps] = ["objects.yaml", "case.yaml"].map(|name| path(case.folder.join(name)));
    assert_eq!(windlass(&["render", &case.plugin, &objects, "--case", &steps]).documents().len(), 1);
}

#[test]
fn http_replies_come_from_the_case() {
    let calls =
        json!([{"url": "https://a.example/x?y", "method": "POST", "body": "hi"}, {"url": "https://b.example/"}]);
    let case = Case::new("probe", probe("p", json!({"calls": calls})));
    case.write("case.yaml", "http:\n- {url: 'https://a.example/*', status: 201, body: {id: 7}}\n");
    let pass = &case.update()["Probe default/p (probe)"];
    assert_eq!(pass["http"][0], json!({"method": "POST", "url": "https://a.example/x?y", "body": "hi"}));
    assert_eq!(
        (&pass["status"]["calls"][0]["status"], pass.text("/status/calls/0/body")),
        (&json!(201), r#"{"id":7}"#)
    );
    assert_mentions(pass.text("/status/calls/1/message"), &["b.example", "case.yaml"]);
}

#[test]
fn a_plan_that_is_random_is_flagged_even_by_an_update() {
    let case = Case::new("probe", probe("p", json!({"random": {}})));
    case.run(&["--update"]).fails(&["differs between two runs", "never settles", "data.value"]);
    assert!(!case.folder.join("expected.yaml").exists());
}

#[test]
fn what_is_written_only_once_may_be_random() {
    for options in [json!({"mode": "create"}), json!({"initial": ["/data/value"]})] {
        let expected = Case::new("probe", probe("p", json!({"random": options}))).update();
        let child = &expected["Probe default/p (probe)"]["children"]["ConfigMap default/p-random"];
        assert_eq!(child["object"]["data"]["value"], "<any>");
    }
}

#[test]
fn a_plugin_that_feeds_on_its_own_output_is_flagged() {
    let copy_all = probe("p", json!({"reads": [{"kind": "ConfigMap", "childPrefix": "copy"}]}));
    let case = Case::new("probe", json!([copy_all, config_map("c", json!({}))]));
    assert_hides(&case.run(&["--update"]).fails(&["never settles", "copy-copy-copy"]), &["differs between"]);
}

#[test]
fn a_mistake_in_a_case_is_named() {
    let case = Case::new("script", parent("red"));
    for (content, words) in [
        ("failedWrite: []", ["case.yaml", "failedWrite"]),
        ("then: [{time: soon}]", ["case.yaml", "then[0].time"]),
        ("notInstalled: [Configmap]", ["case.yaml", "no kind \"Configmap\""]),
        ("then: [{only: [Script default/z]}]", ["case.yaml: step 2", "existing parent"]),
        ("then: [{delete: [{kind: Secret, name: x}]}]", ["step 2", "Secret default/x does not exist"]),
    ] {
        case.write("case.yaml", content);
        case.run(&["--update"]).fails(&words);
    }
    case.write("case.yaml", "");
    case.write("expected.yaml", "a: [");
    case.run(&["--update"]).fails(&["expected.yaml", "fix or delete"]);
    let unselected = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});
    Case::new("probe", unselected.clone()).run(&["--update"]).fails(&["Service with the labels"]);
    windlass(&["render", &built("probe"), &file_of(&unselected)]).fails(&["Service with the labels"]);
    windlass(&["test", &path(temp_dir()), "--plugin", &case.plugin]).fails(&["holds no case"]);
    windlass(&["test", &case.plugin]).fails(&["is a file", "--plugin"]);
}

#[test]
fn a_typo_fails_a_case_even_in_an_update() {
    let rule =
        |name: &str, cause: &str| format!("[{{kind: ConfigMap, name: {name}, cause: '{cause}', message: no room}}]");
    let misspelt_child = script("s", [child(config_map("c", json!({})).with(json!({"date": {}})))]);
    for (file, content, word) in [
        ("case.yaml", format!("failedWrites: {}", rule("c", "forbiden")), "\"forbiden\" is not a cause"),
        ("case.yaml", format!("failedWrites: {}", rule("d", "forbidden")), "name: d} matched no request"),
        ("case.yaml", format!("failedReads: {}", rule("d", "forbidden")), "failedReads"),
        ("case.yaml", "http: [{url: 'https://a.example/'}]".into(), "a.example/ matched no request"),
        ("case.yaml", "http: [{url: a, error: {cause: timeout, message: b}}]".into(), "timed-out"),
        (
            "case.yaml",
            "then: [{patch: [{kind: ConfigMap, metadata: {name: c}, date: {}}]}]".into(),
            "date is an unknown",
        ),
        ("cases.yaml", String::new(), "cases.yaml"),
        ("case.yaml.txt", String::new(), "case.yaml.txt"),
        ("objects.json", String::new(), "objects.json"),
        ("objects.yaml", parent("red").to_string().replace("children", "childern"), "spec.childern"),
        ("objects.yaml", misspelt_child.to_string(), "ConfigMap default/c: date"),
    ] {
        let case = Case::new("script", parent("red"));
        case.write(file, content);
        case.run(&["--update"]).fails(&[word]);
        assert!(!case.folder.join("expected.yaml").exists());
    }

    let case = Case::new("script", misspelt_child);
    case.write("case.yaml", format!("validate: warn\nfailedWrites: {}", rule("c", "other:full")));
    assert_mentions(case.run(&["--update"]).succeeds(), &["warning", "date", "no room"]);
    fs::rename(case.folder.join("objects.yaml"), case.folder.join("object.yaml")).unwrap();
    case.run(&[]).fails(&["no objects.yaml"]);
}
