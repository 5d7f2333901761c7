//! A kind goes from one version to another.

use super::*;

#[test]
fn large_numbers_of_widgets_move_to_v2_and_v1_is_dropped() {
    let objects = sized(40, 1000);
    let t = bare_cluster();
    t.install_crds(with_only("widget", "v1").manifest().items("/crds"));
    // With no pass to write its status, only the migration stores an object again.
    let paused = json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}});
    t.apply_all(
        (0..objects).map(|index| widget("v1", &format!("w{index}"), json!({"size": index % 10})).with(paused.clone())),
    );
    let op = t.operator();
    let digest = apply(&op, "widget", &[]);
    let migration = eventually_within(patience() * 8, "the migration", || {
        let status = op.plugin("widget")["status"].take();
        let migration = status["webhooks"]["migrations"][0].clone();
        if migration["done"] == true { Ok(migration) } else { Err(format!("{status:#}")) }
    });
    op.wait_running("widget", &digest);
    assert_eq!(
        migration,
        json!({"crd": WIDGETS, "storageVersion": "v2", "migrated": objects, "total": objects, "done": true})
    );
    assert_eq!(t.get(CRD, WIDGETS)["status"]["storedVersions"], json!(["v2"]));

    install(&op, with_only("widget", "v2"));
    assert_eq!(t.get(CRD, WIDGETS)["spec"]["conversion"], json!({"strategy": "None"}));
    let all = t.list(&at("v2", "Widget"), "");
    assert_eq!(all.len(), objects);
    for stored in all {
        assert_eq!(stored["spec"], json!({"replicas": stored.name()[1..].parse::<usize>().unwrap() % 10}));
    }
    // Its field manager last applied it at v1, and still owns the annotation that it now leaves out.
    let applied = wait_admitted(&t, &widget("v2", "w1", json!({"replicas": 7})));
    assert_eq!((&applied["spec"], &applied["metadata"]["annotations"]), (&json!({"replicas": 7}), &Value::Null));
}

#[test]
fn a_cold_start_with_no_leader_converts_and_an_uninstall_waits_for_the_objects() {
    let t = bare_cluster();
    t.install_crds(with_only("widget", "v1").manifest().items("/crds"));
    t.create(widget("v1", "old", json!({"size": 3})));
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    install(&op, "widget");
    op.host.kill();
    let hold_lease = |seconds: u32| {
        op.patch("Lease", "windlass", json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": seconds}}))
    };
    hold_lease(3600);
    op.host.restart();
    assert_eq!(wait_admitted(&t, &widget("v1", "new", json!({})))["spec"], json!({"size": 1}));
    assert_eq!(t.get(&at("v1", "Widget"), "old")["spec"], json!({"size": 3}));
    assert_eq!(op.get("Lease", "windlass")["spec"]["holderIdentity"], "another");
    hold_lease(1);
    t.wait_condition(&at("v2", "Widget"), "new", "Ready", "True");

    op.delete(CONTROLLER_PLUGIN, "widget");
    op.wait_behind("widget", &["ConversionInUse", WIDGETS, "v1 and v2"]);
    for name in ["old", "new"] {
        t.delete(&at("v1", "Widget"), name);
    }
    op.wait_gone(CONTROLLER_PLUGIN, "widget");
    assert_eq!([t.names(VALIDATING, ""), t.names(MUTATING, "")].concat(), [""; 0]);
    let spec = t.get(CRD, WIDGETS)["spec"].take();
    assert_eq!(spec["conversion"], json!({"strategy": "None"}));
    let served = spec.items("/versions").iter().filter(|version| version["served"] == true);
    assert_eq!(Vec::from_iter(served.map(|version| version.text("/name"))), ["v2"]);
}
