//! What is, and what is not, a model's key store.

use super::*;

#[test]
fn objects_that_only_have_the_key_stores_names_are_never_changed_or_deleted() {
    let t = Test::shared();
    let anothers = json!({"metadata": {"labels": {"llm.nebari.dev/model-name": "another"}}});
    let theirs = [
        t.create(secret("p-api-keys", json!({"live": "the-only-copy"}))),
        t.create(config_map("p-api-key-metadata", json!({"note": "mine"})).with(anothers)),
    ];
    let _host = host_without_hooks(&t);
    t.create(model("p"));
    wait_reasons(&t, "p", "Error", ["ApplyFailed"; 3]);
    t.wait_condition_saying(MODEL, "p", CONDITIONS[1], "False", &["p-api-keys", "p-api-key-metadata", "conflict"]);
    assert!(!t.exists("SecurityPolicy", "p-external-auth") && !t.exists("AIGatewayRoute", "p-external"));
    t.patch(MODEL, "p", json!({"spec": {"access": {"groups": []}}}));
    wait_reasons(&t, "p", "Error", ["BuildFailed"; 3]);
    t.delete(MODEL, "p");
    t.wait_gone(MODEL, "p");
    for object in &theirs {
        assert_untouched(&t, object);
    }
}

#[test]
fn a_deletion_that_began_under_an_older_operator_waits_for_its_key_store() {
    let t = Test::shared();
    t.create(model("p").with(json!({"metadata": {"finalizers": [FINALIZER]}})));
    for store in key_store() {
        create_as_older_operator(&t, &store);
    }
    t.delete(MODEL, "p");
    let _host = host(&t, json!({})).start();
    t.wait_event("p", &["Warning", "KeyStoreLeft", "Secret p-api-keys and ConfigMap p-api-key-metadata"]);
    assert_eq!(t.get(MODEL, "p").finalizers(), [FINALIZER]);
    for store in key_store() {
        t.delete(store.text("/kind"), store.name());
    }
    t.wait_gone(MODEL, "p");
}
