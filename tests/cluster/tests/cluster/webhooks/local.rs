//! `windlass run` serves hooks with no set-up, and leaves none behind.

use super::*;

fn run_with_crds(t: &Test, plugin: &str) -> Host {
    t.windlass(&["install", Plugin::built(plugin).file().to_str().unwrap(), "--crds-only", "--apply"]).succeeds();
    t.run(plugin)
}

#[test]
fn run_registers_its_hooks_and_takes_them_away_again() {
    let t = bare_cluster();
    let host = run_with_crds(&t, "widget");
    wait_refused(&t, &widget("v1", "big", json!({"size": 11})), &["spec.replicas", "maximum of 10"]);
    assert_eq!(t.apply(widget("v1", "a", json!({})))["spec"], json!({"size": 1}));
    t.wait_condition(&at("v1", "Widget"), "a", "Ready", "True");
    assert_eq!(t.get(&at("v2", "Widget"), "a")["spec"], json!({"replicas": 1}));
    let nameless = widget("v1", "", json!({})).with(json!({"metadata": {"name": null, "generateName": "made-"}}));
    assert_eq!(t.create(nameless)["spec"], json!({"size": 1}));

    host.stop();
    assert_eq!([t.names(VALIDATING, ""), t.names(MUTATING, "")].concat(), [""; 0]);
    let client = t.get(CRD, WIDGETS)["spec"]["conversion"]["webhook"]["clientConfig"].clone();
    assert_eq!((client.text("/service/name"), client.text("/url")), ("windlass-webhooks", ""));

    // A converter that misbehaves fails only the request.
    let _host = run_with_crds(&t, "hooks");
    let gadget = |action: &str| object("Gadget", "v1", action, json!({"do": action, "text": "kept"}));
    assert_eq!(wait_admitted(&t, &gadget("nothing"))["spec"]["text"], "kept");
    assert_refused(t.try_create(&gadget("rename")), &["plugin hooks", "changed the object's metadata.name"]);
    assert_refused(t.try_create(&gadget("trap")), &["plugin hooks", "trapped as asked"]);
    assert_eq!(t.names(&at("v2", "Gadget"), ""), ["nothing"]);
}

#[test]
fn hooks_that_the_api_server_cannot_reach_are_not_registered() {
    let t = Test::shared();
    let elsewhere = Stub::start(|_| Answer::new(404, ""));
    let host = t.host().plugin(guard()).args(&["--webhook-url", &elsewhere.url().replace("http:", "https:")]).start();
    host.wait_log(&["its hooks are not called", "cannot reach", "--webhook-url"]);
    t.create(asking("refuse"));
}
