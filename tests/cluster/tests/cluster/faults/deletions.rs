//! What must survive, and what must go.

use super::*;

#[test]
fn a_kept_child_outlasts_a_trap_and_a_plan_that_does_not_parse() {
    let t = Test::shared();
    let host = t.run(map_probe());
    let waiting = plain("b").with(json!({"after": ["a"]}));
    t.state(probe("p", json!({"children": [plain("a"), waiting]})));
    let before = t.list("ConfigMap", MARKED);
    assert_eq!(before.len(), 2);

    t.state(probe("p", json!({"children": [plain("a"), waiting.with(json!({"mode": "keep"}))]})));
    t.apply(probe("p", json!({"fail": "trap"})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["Trap"]);
    t.apply(probe("p", json!({"rawChildren": [{"key": "a", "text": "{\"kind\": "}]})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["PlanRefused"]);
    assert!(deletes(&host.settle()).is_empty());
    assert_eq!(t.list("ConfigMap", MARKED), before);
}

#[test]
fn no_child_comes_before_the_finalizer_and_none_outlasts_it() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).start();
    let adding = proxy.add(on("patch", "scripts"), Fault::Status(500));
    t.create(script("p", [unowned(config_map("a", json!({})))]));
    eventually("a second try at the finalizer", || adding.hits() > 1);
    assert_eq!(t.maps(), [""; 0]);
    adding.release();
    t.wait_condition("Script", "p", "Ready", "True");

    let deleting = proxy.add(on("delete", "configmaps"), Fault::Status(500));
    t.hold("ConfigMap", "a");
    t.delete("Script", "p");
    eventually("a second try at the child, with the parent still there", || deleting.hits() > 1);
    deleting.release();
    t.wait_until("ConfigMap", "a", Value::is_terminating);
    host.settle();
    assert_eq!(t.get("Script", "p").finalizers(), [SCRIPT_FINALIZER]);
    t.let_go("ConfigMap", "a");
    t.wait_gone("Script", "p");
}

#[test]
fn clean_up_needs_no_plan_no_input_and_no_crd() {
    let t = Test::shared();
    let crd = gadget_crd(&t, &["v1"]);
    t.install_crds(std::slice::from_ref(&crd));
    let host = t.run(writing_gadgets(&t, map_probe()));
    t.create(config_map("input", json!({})));
    let spec = json!({
        "logs": [{"message": "asked for a plan"}],
        "reads": [{"kind": "ConfigMap", "name": "input", "required": true}],
        "children": [unowned(config_map("held", json!({}))), unowned(gadget(&t, json!({})))],
    });
    t.create(probe("p", spec));
    t.wait_condition("Probe", "p", "Ready", "True");
    host.wait_log(&["asked for a plan"]);

    t.hold("ConfigMap", "held");
    t.delete("ConfigMap", "input");
    t.delete("CustomResourceDefinition", crd.name());
    t.wait_gone("CustomResourceDefinition", crd.name());
    t.delete("Probe", "p");
    t.wait_until("ConfigMap", "held", Value::is_terminating);
    host.restart();
    eventually("a pass", || passes(&host) > 0);
    assert!(t.exists("Probe", "p"));
    t.let_go("ConfigMap", "held");
    t.wait_gone("Probe", "p");
    assert_eq!(host.logged(&["asked for a plan"]), [""; 0]);
}

#[test]
fn a_child_at_a_version_that_is_no_longer_served_does_not_pass_for_gone() {
    let t = Test::shared();
    t.install_crds(&[gadget_crd(&t, &["v1", "v2"])]);
    let _host = t.run(writing_gadgets(&t, map_script()));
    t.plan("p", &[unowned(gadget(&t, json!({})))], "gadget=created");
    let serve_v1 = |served: bool| {
        let patch = json!([{"op": "replace", "path": "/spec/versions/0/served", "value": served}]);
        t.patch("CustomResourceDefinition", gadget_crd(&t, &["v1"]).name(), patch);
    };

    serve_v1(false);
    t.wait_condition_saying("Script", "p", "Ready", "False", &["does not serve", "upgrade the plugin"]);
    t.delete("Script", "p");
    t.wait_event("p", &["CleanupFailed", "does not serve"]);
    assert_eq!(t.get("Script", "p").finalizers(), [SCRIPT_FINALIZER]);

    // Passes keep coming while the CRD serves the version again and the cache has yet to find out.
    serve_v1(true);
    let mut round = 0;
    eventually("the parent to go", || {
        round += 1;
        let patch = json!({"metadata": {"annotations": {"example.com/round": round.to_string()}}});
        t.try_patch("Script", "p", &patch).is_err_and(|refusal| refusal.code == 404)
    });
    assert!(!t.exists(&t.unique("gadgets.example.com/v2/Gadget"), "gadget"), "the child has outlasted its parent");
}

#[test]
fn a_namespace_with_a_parent_in_it_goes_and_gets_nothing_new_meanwhile() {
    let t = Test::shared();
    let host = t.run(map_script());
    let parent = t.plan("p", &[plain("a"), unowned(config_map("b", json!({})))], "a=created b=created");
    assert_eq!(parent.finalizers(), [SCRIPT_FINALIZER]);
    host.settle();
    t.delete("Namespace", &t.namespace);
    eventually_within(secs(60), "the namespace to go", || !t.exists("Namespace", &t.namespace));

    // The server refuses to create anything there, so what can go wrong is a host that keeps trying.
    let writes = host.settle();
    assert!(writes.iter().all(|write| write.code != 201) && writes.len() < 40, "{writes:#?}");
    assert!(summaries(&writes).contains(&"patch scripts p".into()), "{writes:#?}");
}

#[test]
fn of_parents_that_want_one_name_one_wins_and_the_others_delete_nothing() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(map_script()).through(&proxy).start();
    let hand_made = t.create(config_map("hand-made", json!({"k": "mine"})));
    let wanting = |parent: &str, names: &[&str]| {
        let entry =
            |(index, name)| unowned(config_map(name, json!({"k": parent}))).with(json!({"key": format!("c{index}")}));
        script(parent, Vec::from_iter(names.iter().copied().enumerate().map(entry)))
    };
    let race = proxy.add(on("write", "configmaps").named("shared"), Fault::Hold);
    t.apply_all([wanting("one", &["shared"]), wanting("two", &["shared"])]);
    t.apply_all([wanting("third", &["hand-made"]), wanting("twice", &["shared", "shared"])]);
    eventually_eq("both to try at once", || race.hits(), 2);
    race.release();

    let shared = t.wait_for("ConfigMap", "shared");
    let (winner, loser) = if shared["data"]["k"] == "one" { ("one", "two") } else { ("two", "one") };
    t.wait_condition("Script", winner, "Ready", "True");
    t.wait_condition_saying("Script", loser, "Ready", "False", &["conflict", "belongs to", winner]);
    t.wait_condition_saying("Script", "third", "Ready", "False", &["conflict", "not owned by this parent"]);
    t.wait_condition_saying("Script", "twice", SCRIPT_RECONCILED, "False", &["PlanRefused", "shared"]);
    // Asking outright is no licence either.
    let asking = |name| plain(name).with(json!({"mode": "delete"}));
    t.state(script("asking", [asking("shared"), asking("hand-made")]));

    for name in [loser, "third", "twice", "asking"] {
        t.delete("Script", name);
        t.wait_gone("Script", name);
    }
    assert!(deletes(&host.settle()).is_empty());
    assert_eq!([t.get("ConfigMap", "shared"), t.get("ConfigMap", "hand-made")], [shared, hand_made]);
}

#[test]
fn nothing_that_a_parents_author_can_edit_directs_a_deletion() {
    let t = Test::shared();
    let host = t.run(map_script());
    let victim = t.create(config_map("victim", json!({"k": "mine"})));
    t.plan("p", &[unowned(config_map("own", json!({})))], "own=created");
    let mark = t.get("ConfigMap", "own")["metadata"]["annotations"]["windlass.dev/mark"].clone();
    let named = json!({"name": "victim", "uid": victim.uid()});
    let entry = plain("victim").with(json!({"ownerReference": false, "object": {"metadata": named}}));

    for options in
        [json!({"mode": "keep"}), json!({"mode": "create"}), json!({"mode": "delete"}), json!({"replace": true})]
    {
        for entry in [entry.clone(), entry.with(json!({"object": {"metadata": {"uid": null}}}))] {
            t.state(script("p", [unowned(config_map("own", json!({}))), entry.with(options.clone())]));
        }
    }
    t.state(script("p", [unowned(config_map("own", json!({})))]));
    host.stop();
    let forged = mark.as_str().unwrap().replace("own\"", "victim\"");
    let metadata = json!({
        "annotations": {"windlass.dev/mark": forged, "windlass.dev/children": named.to_string()},
        "labels": {MARKED: "script", "victim": victim.uid()},
        "ownerReferences": [victim.as_owner()],
    });
    t.patch("Script", "p", json!({"metadata": metadata}));
    let listed =
        json!({"key": "victim", "kind": "ConfigMap", "name": "victim", "state": "created", "message": victim.uid()});
    t.patch_status("Script", "p", json!({"children": [listed]}));
    host.restart();
    t.wait_states("p", "own=unchanged");
    t.delete("Script", "p");
    t.wait_gone("Script", "p");

    assert_eq!(deletes(&host.writes()), ["own"]);
    assert_eq!(t.get("ConfigMap", "victim"), victim);
}

#[test]
fn a_conflict_does_not_pass_for_a_withdrawn_patch() {
    let t = Test::shared();
    let proxy = t.proxy();
    let _host = t.host().plugin(narrowed("script", &[], &[], &["ConfigMap"])).through(&proxy).start();
    t.create(config_map("theirs", json!({"own": "kept"})));
    let patch = child(config_map("theirs", json!({"added": "v"}))).with(json!({"mode": "patch", "withdraw": true}));
    t.plan("p", &[patch], "theirs=updated");
    let conflict = proxy.add(on("write", "configmaps").once(), Fault::Status(409));
    t.delete("Script", "p");
    t.wait_gone("Script", "p");
    assert_eq!((conflict.hits(), &t.get("ConfigMap", "theirs")["data"]), (1, &json!({"own": "kept"})));
}
