//! Faults of the control plane itself, each on one of its own.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use super::*;

fn private() -> Test {
    Test::private_with(&["script", "probe"].map(|name| Plugin::built(name).manifest().items("/crds").to_vec()).concat())
}

#[test]
fn etcd_and_the_api_server_restart_under_load_and_nothing_is_lost() {
    const PARENTS: usize = 12;
    let t = private();
    let host = t.run(narrowed("probe", &[], &["ConfigMap", "Secret"], &[]));
    let parent = |index: usize, edit: usize| {
        let name = format!("p{index}");
        let edited = child(config_map(&name, json!({"edit": edit.to_string()})));
        let renamed = unowned(config_map(&format!("{name}-{edit}"), json!({})));
        probe(&name, json!({"children": [edited, renamed], "random": {"kind": "Secret", "mode": "create"}}))
    };
    (0..PARENTS).for_each(|index| _ = t.state(parent(index, 0)));
    let (pid, secrets) = (host.pid(), t.list("Secret", ""));
    assert_eq!(secrets.len(), PARENTS);

    let edits = AtomicUsize::new(0);
    let some_edits = || {
        let before = edits.load(Ordering::Relaxed);
        eventually("more edits", || edits.load(Ordering::Relaxed) > before + PARENTS);
    };
    let mut last = [0; PARENTS];
    thread::scope(|scope| {
        let restarts = scope.spawn(|| {
            for component in [Component::Etcd, Component::ApiServer] {
                some_edits();
                t.plane().restart(component).unwrap();
            }
            some_edits();
        });
        while !restarts.is_finished() {
            let edit = edits.load(Ordering::Relaxed) + 1;
            eventually("an edit to be taken", || t.try_apply(&parent(edit % PARENTS, edit)));
            last[edit % PARENTS] = edit;
            edits.store(edit, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(50));
        }
    });

    let mut expected = Vec::new();
    for (index, edit) in last.into_iter().enumerate() {
        let name = format!("p{index}");
        t.wait_condition("Probe", &name, "Ready", "True");
        t.wait_field("ConfigMap", &name, "/data/edit", edit.to_string());
        expected.extend([format!("{name}-{edit}"), name]);
    }
    expected.sort();
    eventually_eq("exactly the planned children", || t.maps(), expected);
    t.delete("ConfigMap", "p0");
    t.wait_for("ConfigMap", "p0");
    assert_eq!(t.list("Secret", ""), secrets);
    host.wait_ready();
    assert_eq!(host.pid(), pid);
    host.settle();
}

#[test]
fn broken_discovery_stops_nothing_and_a_late_crd_needs_no_restart() {
    let t = private();
    let service = json!({"namespace": t.namespace, "name": "missing"});
    let spec = json!({
        "group": "broken.example.com", "version": "v1", "service": service,
        "insecureSkipTLSVerify": true, "groupPriorityMinimum": 100, "versionPriority": 10,
    });
    let broken =
        t.create(object("apiregistration.k8s.io/v1", "APIService", "v1.broken.example.com", json!({"spec": spec})));
    t.wait_condition("APIService", broken.name(), "Available", "False");

    let host = t.host().plugin(writing_gadgets(&t, map_probe())).plugin(map_script()).start();
    t.create(probe("waiting", json!({"children": [child(gadget(&t, json!({})))]})));
    t.wait_condition_saying("Probe", "waiting", "Ready", "False", &["NotInstalled", "Gadget"]);
    t.plan("other-plugin", &[plain("a")], "a=created");

    let pid = host.pid();
    t.install_crds(&[gadget_crd(&t, &["v1"])]);
    t.wait_condition("Probe", "waiting", "Ready", "True");
    assert!(t.exists("Gadget", "gadget") && host.pid() == pid);
}

#[test]
fn children_outside_the_parents_namespace_are_safe_from_the_garbage_collector() {
    let t = private();
    let elsewhere = t.new_namespace("elsewhere");
    let far = plain("far").with(json!({"object": {"metadata": {"namespace": elsewhere.namespace}}}));
    let role = child(object("rbac.authorization.k8s.io/v1", "ClusterRole", "role", json!({})));
    let host = t.run(map_script());
    for (name, entry) in [("p", &far), ("q", &role)] {
        t.apply(script(name, [entry.clone()]));
        t.wait_condition_saying("Script", name, SCRIPT_RECONCILED, "False", &["PlanRefused", entry.text("/key")]);
    }
    t.delete("Script", "q");
    assert!(!elsewhere.exists("ConfigMap", "far") && !t.exists("ClusterRole", "role"));

    host.reload(&Plugin::built("script"));
    t.state(script("p", [far, role]));
    let live = || [elsewhere.find("ConfigMap", "far"), t.find("ClusterRole", "role")];
    let before = live();
    assert!(before.iter().all(|child| child.as_ref().is_some_and(|child| child.owners().is_empty())));

    t.plane().restart(Component::ControllerManager).unwrap();
    t.wait_for_collector(config_map("bait", json!({})));
    assert_eq!(live(), before);

    t.delete("Script", "p");
    t.wait_gone("Script", "p");
    assert_eq!(live(), [None, None]);
    let events = t.within("").list("events.k8s.io/v1/Event", "");
    assert!(events.iter().all(|event| event["reason"] != "OwnerRefInvalidNamespace"));
}
