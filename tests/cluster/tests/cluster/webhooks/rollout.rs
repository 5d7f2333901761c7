//! A revision whose hooks would harm what is stored is held.

use super::*;

fn approve(op: &Operator, held: &Value) {
    op.edit(held.name(), json!({"rollout": {"approve": held["status"]["pendingRevision"]}}));
}

#[test]
fn a_stricter_rule_is_held_and_once_approved_blocks_no_deletion() {
    let t = bare_cluster();
    let op = t.operator();
    let digest = install(&op, "widget");
    let finalized = json!({"metadata": {"finalizers": ["example.com/other"]}});
    wait_admitted(&t, &widget("v2", "eight", json!({"replicas": 8})).with(finalized));

    op.edit("widget", json!({"settings": {"max": 9}}));
    op.wait_running("widget", &digest);
    wait_refused(&t, &widget("v2", "ten", json!({"replicas": 10})), &["maximum of 9"]);

    op.edit("widget", json!({"settings": {"max": 5}, "rollout": {"maxDeletions": 100}}));
    let held = op.wait_behind("widget", &["WouldRefuse", "eight", "maximum of 5"]);
    assert_eq!(held["status"]["preview"]["refusals"]["count"], 1);
    t.patch(&at("v1", "Widget"), "eight", json!({"spec": {"size": 9}}));
    approve(&op, &held);
    op.wait_running("widget", &digest);
    wait_refused(&t, &widget("v2", "six", json!({"replicas": 6})), &["maximum of 5"]);
    t.delete(&at("v2", "Widget"), "eight");
    t.patch(&at("v2", "Widget"), "eight", json!({"metadata": {"finalizers": null}}));
    t.wait_gone(&at("v2", "Widget"), "eight");

    // The CRD still serves v1, so going on to a revision without the converter would strand its clients.
    op.upgrade(&with_only("widget", "v2"));
    op.wait_behind("widget", &["ConversionMissing", WIDGETS]);
    t.create(widget("v1", "converted", json!({})));
}

#[test]
fn a_converter_that_would_lose_a_field_converts_nothing_until_it_is_approved() {
    let t = bare_cluster();
    let op = t.operator();
    install(&op, with_only("hooks", "v1"));
    t.create(object("Gadget", "v1", "lossy", json!({"do": "lose", "text": "precious"})));

    run_install(&op, "hooks", &["--apply"]).1.fails(&["spec.text (through v2)", "were not applied"]);
    assert_eq!(t.get(CRD, GADGETS)["status"]["storedVersions"], json!(["v1"]));

    let digest = sync(&op, "hooks", &[]);
    let held = op.wait_behind("hooks", &["WouldLoseFields", "lossy", "spec.text (through v2)"]);
    assert!(t.try_patch(&at("v1", "Gadget"), "lossy", &json!({"metadata": {"labels": {"a": "b"}}})).is_err());
    assert_eq!(t.get(&at("v1", "Gadget"), "lossy")["spec"]["text"], "precious");
    assert_eq!(t.get(CRD, GADGETS)["status"]["storedVersions"], json!(["v1", "v2"]));
    wait_refused(&t, &asking("refuse"), &["refused as asked"]);

    approve(&op, &held);
    op.wait_running("hooks", &digest);
    t.wait_field(CRD, GADGETS, "/status/storedVersions", json!(["v2"]));
}

#[test]
fn a_first_revision_that_is_held_judges_no_write_even_when_it_is_suspended() {
    let t = Test::shared();
    t.create(asking("refuse"));
    let op = t.operator();
    apply(&op, guard(), &["--namespaces", &t.namespace]);
    op.wait_behind("hooks", &["WouldRefuse"]);
    op.edit("hooks", json!({"suspend": true}));
    op.wait_behind("hooks", &["Suspended"]);
    assert!(t.create(config_map("other", json!({"do": "refuse"})))["metadata"]["labels"].is_null());
}

#[test]
fn a_revision_runs_only_with_its_configurations_and_those_that_it_drops_are_deleted() {
    let t = Test::shared();
    let op = t.operator();
    let of_type = |type_: &str| {
        guard().with_manifest(|manifest| {
            manifest["hooks"].as_array_mut().unwrap().retain(|hook| hook["type"] == type_);
            manifest["version"] = json!(type_);
        })
    };
    let name = configuration_name(&op, "hooks");
    op.install(of_type("validate"));
    op.upgrade(&of_type("mutate"));
    op.wait_behind("hooks", &["WebhooksUnusable", MUTATING, "windlass install"]);
    wait_refused(&t, &asking("refuse"), &["refused as asked"]);

    let digest = apply(&op, of_type("mutate"), &["--namespaces", &t.namespace]);
    op.wait_running("hooks", &digest);
    t.wait_gone(VALIDATING, &name);
    assert_eq!(wait_admitted(&t, &asking("refuse"))["metadata"]["labels"]["stamped"], "yes");

    // The configurations of a first revision go too, even if it never loads.
    op.delete(CONTROLLER_PLUGIN, "hooks");
    op.wait_gone(CONTROLLER_PLUGIN, "hooks");
    op.apply_all(op.manifests(guard(), &op.registry.image("hooks:absent"), &[]));
    op.wait_condition(CONTROLLER_PLUGIN, "hooks", "Stalled", "True");
    op.delete(CONTROLLER_PLUGIN, "hooks");
    op.wait_gone(CONTROLLER_PLUGIN, "hooks");
    assert!(!t.exists(VALIDATING, &name) && !t.exists(MUTATING, &name));
}
