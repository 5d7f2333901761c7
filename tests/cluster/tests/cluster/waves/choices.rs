//! Who goes first, and when there are no waves.

use super::*;

#[test]
fn the_owner_chooses_the_first_parents_and_the_waves_and_can_pause() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 6);
    let op = &fleet.op;
    for empty in [json!({}), json!({"matchLabels": {}})] {
        let refusal = op.try_patch(CONTROLLER_PLUGIN, PLUGIN, &json!({"spec": {"rollout": {"canary": empty}}}));
        assert_mentions(refusal.unwrap_err(), &["spec.rollout.canary", "an empty selector"]);
    }
    for wave in [json!(0), json!("0%"), json!("101%"), json!("half")] {
        let refusal = op.try_patch(CONTROLLER_PLUGIN, PLUGIN, &json!({"spec": {"rollout": {"waves": [wave]}}}));
        assert_mentions(refusal.unwrap_err(), &["spec.rollout.waves"]);
    }
    assert_refused(op, PLUGIN, &["resume"], &["neither paused nor stopped"]);

    fleet.rollout(&["pause"]).succeeds();
    fleet.set_image("bad", json!({"canary": {"matchLabels": {"tier": "first"}}, "waves": ["50%"]}));
    assert_exit(fleet.rollout(&["status"]), 3, &["Paused"]);
    fleet.rollout(&["resume"]).succeeds();
    op.wait_behind(PLUGIN, &["NoCanary", "none of the 6 parents"]);
    assert_exit(fleet.rollout(&["status", "--watch=false"]), 1, &["NoCanary"]);
    assert_eq!(fleet.on("old").len(), 6);

    op.edit(PLUGIN, json!({"rollout": {"paused": true}}));
    op.wait_behind(PLUGIN, &["Paused"]);
    for name in ["p2", "p4"] {
        t.patch("KeaAPI", name, json!({"metadata": {"labels": {"tier": "first"}}}));
    }
    op.host.settle();
    fleet.rollout(&["resume"]).succeeds();
    eventually_eq("the canaries", || fleet.on("bad"), ["p2", "p4"]);
    assert_exit(fleet.rollout(&["status", "--timeout", "1s"]), 4, &["in wave 1", "2 of the 6 parents"]);
    let diff = t.windlass(&["diff", PLUGIN, "--pending", "--operator-namespace", &op.namespace]);
    assert_exit(diff, 1, &["+ bad", "6 parents: 4 to update"]);

    fleet.rollout(&["pause"]).succeeds();
    op.wait_behind(PLUGIN, &["Paused", "2 of the 6"]);
    fleet.set_broken("bad", false);
    op.wait_field(CONTROLLER_PLUGIN, PLUGIN, "/status/rollout/unhealthy", 0);
    consistently(secs(4), "no further wave", || fleet.on("bad").len() == 2);
    fleet.rollout(&["resume"]).succeeds();
    fleet.wait_rolled_out();
    assert_eq!(Fleet::waves(&[&op.host]), [2, 3, 6]);
}

#[test]
fn a_parent_that_was_unhealthy_goes_last_and_stops_nothing_and_one_that_does_not_differ_does_not_count() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 5);
    t.patch("KeaAPI", "p4", json!({"spec": {"image": "own"}}));
    eventually_eq("its own image", || fleet.on("own"), ["p4"]);
    for name in ["p0", "p1", "p2"] {
        fleet.set_broken(name, true);
        t.wait_condition("KeaAPI", name, "Ready", "False");
    }
    fleet.set_image("bad", Value::Null);
    eventually_eq("the one healthy parent", || fleet.on("bad"), ["p3"]);
    fleet.set_broken("p4", true);
    fleet.set_broken("bad", false);
    fleet.wait_rolled_out();
    assert_eq!(Fleet::waves(&[&fleet.op.host]), [1, 4]);
}

#[test]
fn a_revision_swaps_at_once_if_it_changes_no_child_if_staging_is_off_or_if_nothing_is_healthy() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 3);
    let op = &fleet.op;
    op.wait_running(PLUGIN, &op.upgrade(&Plugin::built(PLUGIN).versioned("2")));

    fleet.set_image("bad", json!({"strategy": "AllAtOnce"}));
    fleet.wait_rolled_out();
    for name in ["p0", "p1", "p2"] {
        t.wait_field("Deployment", name, "/status/replicas", 2);
    }
    op.host.settle();
    fleet.set_image("fixed", Value::Null);
    fleet.wait_rolled_out();
    eventually_eq("the fix", || fleet.on("fixed").len(), 3);
    assert_eq!(Fleet::waves(&[&op.host]), [0; 0]);
}

#[test]
fn parents_whose_children_are_being_repaired_take_part_like_any_other() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = |host: HostBuilder| host.through(&proxy).args(&["--kube-api-timeout", "10m"]);
    let fleet = Fleet::under(&t, t.operator_with(host), 3);
    fleet.op.host.settle();
    let repairs = proxy.add(on("write", "deployments"), Fault::Hold);
    for name in ["p0", "p1", "p2"] {
        t.patch("Deployment", name, json!({"metadata": {"labels": {"app.kubernetes.io/name": "edited"}}}));
    }
    eventually_eq("the repairs to be on their way", || repairs.hits(), 3);

    fleet.set_image("bad", json!({"maxUpdates": 2}));
    fleet.op.wait_behind(PLUGIN, &["WouldUpdate", "update 3 children"]);
    fleet.op.edit(PLUGIN, json!({"rollout": {"maxUpdates": null}}));
    fleet.op.wait_field(CONTROLLER_PLUGIN, PLUGIN, "/status/rollout/parents", 3);
    repairs.release();
    stop_once_it_waits_for(&fleet.op, PLUGIN, "old replicas");
    assert_eq!(fleet.on("bad").len(), 1);
}

#[test]
fn turning_staging_off_gives_a_stopped_revision_every_parent() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 3);
    fleet.set_image("bad", json!({"progressDeadline": "2s"}));
    fleet.wait_stopped();
    fleet.op.edit(PLUGIN, json!({"rollout": {"strategy": "AllAtOnce"}}));
    fleet.wait_rolled_out();
    eventually_eq("every parent", || fleet.on("bad").len(), 3);
}

#[test]
fn under_an_older_crd_a_command_that_would_lose_its_field_fails() {
    let mut crd = read_yaml("crds/controllerplugins.yaml").remove(0);
    let fields =
        crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/rollout/properties");
    fields.unwrap().as_object_mut().unwrap().retain(|name, _| name == "approve");
    let t = Test::private_with(&[crd]);
    let file = Plugin::built("script").file();
    let install =
        ["install", file.to_str().unwrap(), "--image", "registry.invalid/script:1", "--apply", "-n", &t.namespace];
    t.windlass(&install).succeeds();

    let remedy = "upgrade the host and its CRD";
    t.windlass(&[&install[..], &["--progress-deadline", "1h"]].concat())
        .fails(&["spec.rollout.progressDeadline", remedy]);
    t.windlass(&["rollout", "pause", "script", "-n", &t.namespace]).fails(&["spec.rollout.paused", remedy]);
    assert_eq!(t.get(CONTROLLER_PLUGIN, "script")["metadata"]["generation"], 1);
}
