//! A bad revision stops, and a good one arrives.

use super::*;

#[test]
fn large_numbers_of_parents_are_spared_a_revision_whose_deployments_never_become_available() {
    let parents = sized(12, 200);
    let t = Test::shared();
    let fleet = Fleet::start(&t, parents);
    let op = &fleet.op;
    let good = op.plugin(PLUGIN)["status"]["active"]["revision"].clone();
    fleet.set_image("bad", Value::Null);
    stop_once_it_waits_for(op, PLUGIN, "old replicas");
    let first = fleet.on("bad").remove(0);
    let words = ["RolloutStopped", &format!("KeaAPI {}/{first}: Deployment", t.namespace), "old replicas"];
    assert_exit(fleet.rollout(&["status"]), 1, &words);
    op.wait_condition(CONTROLLER_PLUGIN, PLUGIN, "Stalled", "True");
    op.wait_event(PLUGIN, &words);
    let metric = |name| op.host.metric(&format!("windlass_rollout_{name}"), &[]);
    assert_eq!(["stopped", "updated_parents", "parents"].map(metric), [1.0, 1.0, parents as f64]);

    op.host.restart();
    let other = fleet.on("old").remove(0);
    for (name, image) in [(&first, "bad"), (&other, "old")] {
        t.patch("KeaAPI", name, json!({"spec": {"replicas": 2}}));
        assert_eq!(image_of(&t.wait_field("Deployment", name, "/spec/replicas", 2)), image);
        let why =
            t.windlass(&["why", &format!("keaapi/{name}"), "-n", &t.namespace, "--operator-namespace", &op.namespace]);
        assert!(!why.succeeds().contains("image"), "the revision that has {name} would change it");
    }
    t.create(kea("new"));
    assert_eq!(image_of(&t.wait_for("Deployment", "new")), "old");
    let stopped = fleet.wait_stopped();
    assert_eq!(stopped["status"]["active"]["revision"], good);
    assert_eq!(stopped.condition("Ready").unwrap()["status"], "True");
    assert_eq!(fleet.on("bad"), [first.as_str()]);

    fleet.rollout(&["undo"]).succeeds();
    assert_exit(fleet.rollout(&["status"]), 1, &["Undone"]);
    assert_eq!(fleet.on("old").len(), parents + 1);
    let undone = op.plugin(PLUGIN);
    assert_eq!(
        (&undone["status"]["rollout"], &undone.condition("Stalled").unwrap()["status"]),
        (&Value::Null, &json!("False"))
    );
    for (name, images) in images_written(&[&op.host]) {
        assert_eq!(images, if name == first { &["old", "bad", "old"][..] } else { &["old"] }, "{name}");
    }
}

#[test]
fn large_numbers_of_parents_get_a_good_revision_in_waves_though_the_leader_is_killed() {
    let (parents, waves) = sized((24, [1, 2, 6, 24]), (200, [1, 10, 50, 200]));
    let t = Test::shared();
    let proxy = t.proxy();
    // The third wave lasts until this leader is killed, however late that is.
    let last_wave = |request: &ApiRequest| request.http.json().to_string().contains("\"wave\":4");
    proxy.add(on("write", "controllerplugins/status").matching(last_wave), Fault::Status(500));
    let fleet = Fleet::under(&t, t.operator_with(|host| host.through(&proxy).args(&["--leader-elect"])), parents);
    let op = &fleet.op;
    let standby = op.another_host().args(&["--leader-elect"]).user(&t.administrator()).start();
    fleet.set_image("new", Value::Null);

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        // A child that is edited is written again by whichever revision serves its parent at that moment.
        scope.spawn(|| {
            let start = std::time::Instant::now();
            for edit in (0..).take_while(|_| !is_done.load(SeqCst) && start.elapsed() < patience() * 5) {
                let labels = json!({"metadata": {"labels": {"app.kubernetes.io/name": "edited"}}});
                t.patch("Deployment", &format!("p{}", edit % parents), labels);
                thread::sleep(Duration::from_millis(100));
            }
        });
        eventually_within(patience() * 3, "the third wave", || op.plugin(PLUGIN)["status"]["rollout"]["wave"] == 3);
        op.host.kill();
        assert!(!fleet.on("old").is_empty());
        fleet.wait_rolled_out();
        is_done.store(true, SeqCst);
    });

    assert_eq!(fleet.on("new").len(), parents);
    assert_eq!(Fleet::waves(&[&op.host, &standby]), waves);
    let written = images_written(&[&op.host, &standby]);
    assert_eq!(written.len(), parents);
    assert!(written.values().all(|images| *images == ["old", "new"]), "{written:?}");
    let repairs = standby.writes().iter().filter(|it| it.resource == "deployments").count();
    assert!(repairs > parents, "the edits were not repaired, so they show nothing");
}

#[test]
fn a_stop_outlasts_a_recovery_until_a_person_retries_or_skips() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 3);
    fleet.set_image("bad", json!({"progressDeadline": "4s", "waves": [1, 2]}));
    fleet.wait_stopped();
    fleet.set_broken("bad", false);
    fleet.op.wait_field(CONTROLLER_PLUGIN, PLUGIN, "/status/rollout/unhealthy", 0);
    consistently(secs(4), "the rollout to stay stopped", || fleet.on("bad").len() == 1);

    // From here on a wave has all the time that a busy machine needs, until the test shortens it.
    fleet.op.edit(PLUGIN, json!({"rollout": {"progressDeadline": "1h", "paused": true}}));
    assert_mentions(fleet.rollout(&["resume"]).succeeds(), &["another deadline"]);
    eventually("the second wave", || fleet.on("bad").len() >= 2);
    fleet.wait_rolled_out();

    fleet.set_broken("worse", true);
    fleet.set_image("worse", json!({"progressDeadline": "4s", "waves": [2]}));
    fleet.wait_stopped();
    eventually_eq(
        "both parents to be judged",
        || fleet.op.plugin(PLUGIN)["status"]["rollout"]["unhealthy"].clone(),
        json!(2),
    );
    fleet.rollout(&["resume", "--skip-unhealthy"]).succeeds();
    // The skipped parents proved nothing, and the old answer does not fit the next stop.
    fleet.op.wait_behind(PLUGIN, &["RolloutStopped", "wave 2"]);
    eventually_eq("the last parent", || fleet.on("worse").len(), 3);
}

#[test]
fn a_corrected_revision_takes_the_place_of_a_stopped_one_and_an_unusable_one_does_not() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 3);
    fleet.set_image("bad", json!({"progressDeadline": "4s"}));
    fleet.wait_stopped();
    fleet.op.edit(PLUGIN, json!({"settings": {"defaultImage": 7}}));
    fleet.op.wait_behind(PLUGIN, &["InvalidSettings"]);
    fleet.op.host.settle();
    assert_eq!(fleet.on("bad").len(), 1);

    fleet.set_image("fixed", json!({"progressDeadline": "1h"}));
    fleet.wait_rolled_out();
    eventually_eq("the corrected image", || fleet.on("fixed").len(), 3);
}

#[test]
fn the_parents_of_a_new_revision_that_does_not_load_are_not_given_to_the_old_one() {
    let t = Test::shared();
    let fleet = Fleet::start(&t, 2);
    let op = &fleet.op;
    let other = Registry::plain();
    let digest = other.push(Plugin::built(PLUGIN).versioned("2"), "kea-api:2");
    op.edit(PLUGIN, json!({"image": other.image("kea-api:2"), "settings": {"defaultImage": "bad"}}));
    eventually("the first wave", || fleet.on("bad").len() == 1);
    let (first, second) = (fleet.on("bad").remove(0), fleet.on("old").remove(0));

    other.stop();
    op.host.stop();
    std::fs::remove_dir_all(op.cache.join("artifacts")).unwrap();
    op.host.respawn();
    op.wait_behind(PLUGIN, &["cannot be started", "get no pass"]);
    for name in [&first, &second] {
        t.patch("KeaAPI", name, json!({"spec": {"replicas": 2}}));
    }
    t.wait_field("Deployment", &second, "/spec/replicas", 2);
    assert_eq!(t.get("Deployment", &first)["spec"]["replicas"], 1);

    other.resume();
    assert_eq!(image_of(&t.wait_field("Deployment", &first, "/spec/replicas", 2)), "bad");
    fleet.set_broken("bad", false);
    op.wait_running(PLUGIN, &digest);
}
