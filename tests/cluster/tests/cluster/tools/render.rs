//! `windlass render`, which needs no cluster.

use std::process::Stdio;

use super::*;

pub(super) fn render(plugin: &str, objects: Value, options: &[&str]) -> Output {
    windlass(&[&["render", &built(plugin), &file_of(&objects)], options].concat())
}

fn one_child() -> Value {
    script("s", [child(config_map("c", json!({"a": "no", "b": "1e3", "c": "0755"})))])
}

#[test]
fn it_prints_the_children_and_then_the_parent_with_its_status() {
    let printed = render("script", one_child(), &["-n", "team"]).documents();
    let [child, parent] = &printed[..] else { panic!("{printed:?}") };
    assert_eq!((child.name(), child.text("/metadata/namespace")), ("c", "team"));
    assert_eq!(child["data"], json!({"a": "no", "b": "1e3", "c": "0755"}));
    assert_eq!(child.owners()[0]["uid"], parent.uid());
    assert_eq!(parent.condition("Ready").unwrap()["status"], "True");
    assert_eq!(parent["status"]["observedGeneration"], 1);
    let list = render("script", one_child(), &["-n", "team", "-o", "json"]).succeeds();
    assert_eq!(
        serde_json::from_str::<Value>(&list).unwrap(),
        json!({"apiVersion": "v1", "kind": "List", "items": printed})
    );
}

#[test]
fn objects_come_from_standard_input_or_a_folder_as_well() {
    let (plugin, file) = (built("script"), temp_file("a.json", one_child().to_string()));
    let expected = windlass(&["render", &plugin, &path(&file)]).succeeds();
    assert_eq!(windlass(&["render", &plugin, &path(file.parent().unwrap())]).succeeds(), expected);
    for dash in [&["-"][..], &[]] {
        let piped =
            command("windlass").args(["render", &plugin]).args(dash).stdin(fs::File::open(&file).unwrap()).output();
        assert_eq!(String::from_utf8(piped.unwrap().stdout).unwrap(), expected);
    }
    windlass(&["render", &plugin, "-", "--settings", "-"]).fails(&["only once"]);
}

#[test]
fn random_values_are_fresh_unless_a_seed_is_given() {
    let parents = json!([probe("a", json!({"random": {}})), probe("b", json!({"random": {}}))]);
    let fresh = || render("probe", parents.clone(), &[]).documents();
    assert_ne!(fresh()[0]["data"], fresh()[0]["data"]);
    let first = render("probe", parents.clone(), &["--seed", "0"]).documents();
    assert_eq!(render("probe", parents.clone(), &["--seed", "0"]).documents(), first);
    assert_ne!(first[0]["data"], first[2]["data"]);
    let other = render("probe", parents, &["--seed", "7", "--time", "2030-06-01T12:00:00Z"]).documents();
    assert_ne!(other[0]["data"], first[0]["data"]);
    assert_eq!(other[1].condition("Ready").unwrap()["lastTransitionTime"], "2030-06-01T12:00:00Z");
}

#[test]
fn objects_are_given_to_the_plugin_as_the_api_server_would_store_them() {
    let defaulting = Plugin::built("probe").with_manifest(|manifest| {
        let crd =
            manifest["crds"].as_array_mut().unwrap().iter_mut().find(|crd| crd["spec"]["names"]["kind"] == "Probe");
        let spec = &mut crd.unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        spec["properties"]["reads"]["default"] = json!([{"kind": "Secret", "name": "s", "childPrefix": "copy"}]);
    });
    let objects = json!([probe("p", json!({"misspelt": 1})), secret("s", json!({"key": "value"}))]);
    let output = windlass(&["render", &path(defaulting.file()), &file_of(&objects), "--validate", "warn"]);
    assert_mentions(&output.stderr, &["Probe default/p: spec.misspelt is not in the CRD's schema"]);
    let printed = output.documents();
    assert_eq!(printed[0]["data"], json!({"key": "dmFsdWU="}));
    assert_eq!(printed[1]["spec"].get("misspelt"), None);
}

#[test]
fn an_unknown_field_or_kind_fails_as_it_fails_kubectl() {
    let misspelt = deployment("web", "web:1").with(json!({"spec": {"template": {"spec": {"nodeSelecter": {}}}}}));
    let of_kind = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    let nested = "spec.template.spec.nodeSelecter";
    let parent = one_child();
    for (objects, word) in [
        (json!([parent.with(json!({"spec": {"childern": []}}))]), "spec.childern"),
        (json!([parent.with(json!({"metadata": {"lables": {}}}))]), "metadata.lables"),
        (json!([parent, misspelt]), nested),
        (json!([parent, of_kind("v1", "Configmap")]), "v1 ConfigMap"),
        (json!([parent, of_kind("v1", "Deployment")]), "apps/v1 Deployment"),
        (json!([script("s", [child(misspelt.clone())])]), nested),
        (json!([script("s", [child(misspelt.clone()).with(json!({"mode": "create"}))])]), nested),
    ] {
        render("script", objects.clone(), &[]).fails(&[word, "--validate warn"]);
        let output = render("script", objects, &["--validate", "warn"]);
        assert_mentions(&output.stderr, &["warning", word]);
        output.succeeds();
    }
    let from_a_newer_cluster = misspelt.with(json!({"metadata": {"uid": "1", "resourceVersion": "7"}}));
    let unused = of_kind("serving.knative.dev/v1", "Service");
    render("script", json!([parent, from_a_newer_cluster, unused]), &[]).succeeds();
}

#[test]
fn its_own_output_can_be_fed_back_to_see_what_is_pruned() {
    let first = render("script", one_child(), &[]).documents();
    let output = render("script", json!([first[0], script("s", json!([]))]), &[]);
    assert_mentions(&output.stderr, &["ConfigMap default/c is deleted"]);
    assert_eq!(output.documents().len(), 1);
}

#[test]
fn a_failed_pass_exits_non_zero_and_still_prints_every_status() {
    let trapping = script("t", json!([])).with(json!({"spec": {"fail": "trap"}}));
    let output = render("script", json!([one_child(), config_map("c", json!({})), trapping]), &[]);
    let printed = parse_yaml(&output.stdout);
    output.fails(&["Script default/s: ConfigMap default/c: conflict", "Script default/t: "]);
    assert_eq!(printed[0].condition("Ready").unwrap()["status"], "False");
    assert_eq!(printed[1].condition("script.windlass.dev/Reconciled").unwrap()["status"], "False");
}

#[test]
fn unusable_input_is_named_with_its_remedy() {
    let parent = one_child();
    render("script", config_map("c", json!({})), &[]).fails(&["is a parent", "test.windlass.dev/v1 Script"]);
    render("script", parent.with(json!({"metadata": {"name": null}})), &[])
        .fails(&["given.json: line 1", "metadata.name"]);
    render("script", parent.with(json!({"metadata": {"labels": {"on": true}}})), &[]).fails(&["labels.on", "quotes"]);
    render("script", json!([parent, script("s", json!([]))]), &[]).fails(&["Script default/s is given twice"]);
    render("script", parent.clone(), &["--settings", &file_of(&json!({"emtpy": true}))])
        .fails(&["given.json", "emtpy"]);
    for metadata in [json!("text"), json!([1]), json!({"name": "s", "generation": "one"})] {
        render("script", parent.with(json!({"metadata": metadata})), &[]).fails(&["metadata"]);
    }
    windlass(&["render", &file_of(&parent), &built("script")]).fails(&["given.json"]);
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let objects = file_of(&probe("p", json!({"generated": {"count": 20, "size": 50_000}})));
    let mut render = command("windlass");
    render.args(["render", &built("probe"), &objects]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = render.spawn().unwrap();
    drop(process.stdout.take());
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
