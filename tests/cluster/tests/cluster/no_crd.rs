//! Parents that are chosen by an annotation, and a controller with no parent, through the plugin `companion`.

use std::fs;

use windlass_cluster_tests::*;

/// The plugin with one of its controllers.
fn only(name: &str) -> Plugin {
    Plugin::built("companion").with_manifest(|manifest| {
        manifest["controllers"].as_array_mut().unwrap().retain(|controller| controller["name"] == name);
    })
}

fn annotated(object: Value, name: &str, value: impl Into<Value>) -> Value {
    object.with(json!({"metadata": {"annotations": {format!("test.windlass.dev/{name}"): value.into()}}}))
}

/// Gives a namespace the label that `chosen` selects, or takes it away.
fn choose(t: &Test, namespace: &Api, is_chosen: bool) {
    let labels = json!({"chosen-by": is_chosen.then_some(&t.namespace)});
    t.patch("Namespace", &namespace.namespace, json!({"metadata": {"labels": labels}}));
}

fn chosen(t: &Test) -> String {
    format!("chosen-by={}", t.namespace)
}

#[test]
fn only_annotated_deployments_are_restarted_and_no_other_is_written_to() {
    let t = Test::shared();
    t.create(config_map("web", json!({"a": "1"})));
    t.create(annotated(deployment("web", "app:1"), "restart", "true"));
    t.create(annotated(deployment("declined", "app:1"), "restart", "false"));
    t.create(deployment("bystander", "app:1"));
    let host = t.run(only("restart"));
    let stamp = || t.get("Deployment", "web")["spec"]["template"]["metadata"]["annotations"].clone();
    assert_eq!((summaries(&host.settle()), stamp()), (vec!["patch deployments web".to_owned()], Value::Null));

    t.patch("ConfigMap", "web", json!({"data": {"a": "2"}}));
    let first = eventually("a restart", || Some(stamp()).filter(|stamp| !stamp.is_null()));
    host.settle();
    t.patch("ConfigMap", "web", json!({"metadata": {"labels": {"a": "b"}}}));
    host.assert_quiet(secs(1));
    t.patch("ConfigMap", "web", json!({"data": {"a": "3"}}));
    let second = eventually("another restart", || Some(stamp()).filter(|stamp| *stamp != first));
    t.patch("Deployment", "web", json!({"spec": {"template": {"metadata": {"annotations": first}}}}));
    eventually_eq("the stamp to be put back", stamp, second);
    assert!(host.writes().iter().all(|call| call.name == "web" && call.resource == "deployments"));
}

#[test]
fn an_annotated_secret_is_copied_until_it_loses_the_annotation_or_goes() {
    let t = Test::shared();
    let [red, blue, squatted] = ["red", "blue", "squatted"].map(|name| t.new_namespace(name));
    let theirs = squatted.create(secret("pull", json!({"key": "theirs"})));
    t.create(secret("unrelated", json!({"key": "v"})));
    let host = t.run(only("copy"));
    [&red, &blue, &squatted].into_iter().for_each(|namespace| choose(&t, namespace, true));
    t.create(annotated(secret("pull", json!({"key": "one"})), "copy-to", chosen(&t)));
    t.patch("Secret", "pull", json!({"stringData": {"key": "two"}}));
    for namespace in [&red, &blue] {
        namespace.wait_until("Secret", "pull", |copy| copy.secret("key") == "two");
    }
    t.wait_event("pull", &[&squatted.namespace, "conflict"]);

    // The conflict in one namespace does not hold up a revocation in another.
    choose(&t, &red, false);
    red.wait_gone("Secret", "pull");
    t.patch("Secret", "pull", json!({"metadata": {"annotations": null}}));
    blue.wait_gone("Secret", "pull");
    t.wait_until("Secret", "pull", |source| source.finalizers().is_empty());

    t.patch("Secret", "pull", annotated(json!({}), "copy-to", chosen(&t)));
    blue.wait_for("Secret", "pull");
    t.delete("Secret", "pull");
    t.wait_gone("Secret", "pull");
    assert_eq!((blue.exists("Secret", "pull"), squatted.get("Secret", "pull")), (false, theirs));
    assert!(host.calls().iter().all(|call| call.name != "unrelated") && t.events("unrelated").is_empty());
}

#[test]
fn a_controller_with_no_parent_is_installed_previewed_explained_and_removed() {
    let t = Test::shared();
    let [red, blue] = ["red", "blue"].map(|name| t.new_namespace(name));
    let op = t.operator();
    let (plugin, settings) = (only("notice"), temp_file("settings.json", json!({"notify": chosen(&t)}).to_string()));
    choose(&t, &red, true);
    let image = op.registry.image("companion:1");
    op.registry.push(&plugin, "companion:1");
    let file = plugin.file();
    let install = ["install", file.to_str().unwrap(), "--image", &image, "--plain-http", "-n", &op.namespace];
    op.apply_all(t.windlass(&[&install[..], &["--settings", settings.to_str().unwrap()]].concat()).documents());
    let notice = red.wait_field("ConfigMap", "notice", "/data/from", "companion");
    assert!(notice.owners().is_empty());
    red.delete("ConfigMap", "notice");
    red.wait_for("ConfigMap", "notice");

    let ours = ["--operator-namespace", op.namespace.as_str()];
    blue.create(config_map("notice", json!({})));
    choose(&t, &blue, true);
    op.wait_condition_saying(CONTROLLER_PLUGIN, "companion", "Ready", "True", &["controller notice fails", "conflict"]);
    assert_mentions(t.windlass(&[&["status"], &ours[..]].concat()).succeeds(), &["controller notice fails"]);
    let case = temp_dir().join("case");
    let why = t.windlass(&[&["why", "plugin/companion", "--save", case.to_str().unwrap()], &ours[..]].concat());
    assert_mentions(why.succeeds(), &[&red.namespace, "unchanged", "conflict"]);
    assert_mentions(fs::read_to_string(case.join("expected.yaml")).unwrap(), &["Plugin companion", "conflict"]);
    blue.delete("ConfigMap", "notice");
    blue.wait_field("ConfigMap", "notice", "/data/from", "companion");
    choose(&t, &red, false);
    red.wait_gone("ConfigMap", "notice");
    t.windlass(&[&["diff", "companion"], &ours[..]].concat()).succeeds();

    op.edit("companion", json!({"settings": {"notify": null}}));
    op.wait_behind("companion", &["WouldDelete", &blue.namespace]);
    op.delete(CONTROLLER_PLUGIN, "companion");
    op.wait_gone(CONTROLLER_PLUGIN, "companion");
    assert!(blue.exists("ConfigMap", "notice"));
}
