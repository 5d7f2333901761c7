//! The Rust plugin of each release, on all that it stored.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use super::*;

#[test]
fn a_settled_cluster_needs_no_write_and_its_records_still_count() {
    for frozen in Frozen::rust() {
        let deletion_code = Arc::new(AtomicU16::new(202));
        let code = deletion_code.clone();
        let catalogue = Stub::start(move |request| match request.method.as_str() {
            "DELETE" => Answer::new(code.load(Ordering::Relaxed), ""),
            _ => Answer::new(200, "listed").header("x-shelf", "7"),
        });
        let cluster = Restored::start(&frozen, &catalogue.url());
        let museum = cluster.t.within("museum");
        let has_registrar = frozen.is_since(0, 2);

        cluster.resumes_quietly(&["curator", "guide", "registrar"][..if has_registrar { 3 } else { 2 }]);
        let search = &catalogue.requests()[0];
        assert_eq!((search.header("x-title"), &search.body[..]), (Some("dawn"), &b"search"[..]));
        if has_registrar {
            its_hooks_answer(&museum);
            a_child_that_has_run_is_not_made_again(&cluster.op.host, &museum);
        }
        a_change_goes_by_the_stored_marks_and_managers(&cluster.op.host, &museum);
        if has_registrar {
            the_change_has_taken_its_steps(&museum);
        }
        a_deletion_goes_by_the_stored_finalizers(&museum, &deletion_code);
        if has_registrar {
            the_deletion_went_by_the_stored_journal(&museum, &catalogue);
        }
        cluster.uninstalls();
    }
}

fn its_hooks_answer(museum: &Api) {
    let titled = |title| json!({"spec": {"title": title}});
    wait_answer(museum, "Exhibit", "fossil", titled("NOON"), &[r#""title":"noon""#]);
    museum.create(config_map("no-night", json!({})));
    let refusal = ["spec.title", "banned: Update of dawn by", "system:masters", "dry run: true"];
    wait_answer(museum, "Exhibit", "fossil", titled("night"), &refusal);
    let old = json!({"spec": {"caption": "NOON"}});
    wait_answer(museum, "frozen.windlass.dev/v1alpha1/Exhibit", "fossil", old, &[r#""caption":"noon""#]);
}

fn a_child_that_has_run_is_not_made_again(host: &Host, museum: &Api) {
    museum.delete("ConfigMap", "receipt");
    host.settle();
    assert!(!museum.exists("ConfigMap", "receipt"));
}

fn the_change_has_taken_its_steps(museum: &Api) {
    museum.wait_condition_saying("Exhibit", "fossil", "Registered", "True", &["dusk is number 7"]);
    assert_eq!(museum.get("ConfigMap", "notice")["data"], json!({"own": "dusk"}));
    let lift = museum.get("Deployment", "lift");
    assert_eq!([&lift["spec"]["replicas"], &lift["status"]["collisionCount"]], [0, 2]);
    // One has a new token, and the other's group has failed.
    assert!(museum.exists("ConfigMap", "receipt") && museum.exists("ConfigMap", "sign"));
}

/// An entry counts only if its signature does.
fn the_deletion_went_by_the_stored_journal(museum: &Api, catalogue: &Stub) {
    assert_eq!(museum.get("ConfigMap", "notice")["data"], json!({"own": "theirs"}));
    assert_eq!(museum.get("Deployment", "lift")["spec"]["replicas"], 2);
    let requests = catalogue.requests();
    assert!(requests.iter().all(|request| request.method != "PUT"), "it was registered again");
    let deletion = requests.iter().find(|request| request.header("x-number") == Some("7")).expect("a deletion");
    assert_eq!(deletion.header("x-session").map(|token| token.split('.').count()), Some(3));
}

fn a_change_goes_by_the_stored_marks_and_managers(host: &Host, museum: &Api) {
    let before = museum.list("ConfigMap", "");
    let token = museum.get("Secret", "token");
    museum.patch("Exhibit", "fossil", json!({"spec": {"title": "dusk", "extras": false}}));
    museum.wait_condition_saying("Exhibit", "fossil", "Ready", "True", &["dusk"]);
    museum.wait_condition_saying("Exhibit", "fossil", "Guided", "True", &["dusk"]);
    host.settle();

    // The old key goes only if today's field manager is the stored one.
    let (ours, shared) = (json!({"dusk": "shown"}), json!({"dusk": "shown", "own": "theirs"}));
    for (names, data) in [
        (&["label", "archive", "seal", "cast"][..], ours),
        (&["bequest", "board", "ledger"], shared),
        (&["light"], json!({"dusk": "shown", "level": "high"})),
        (&["loan"], json!({"own": "theirs"})),
        (&["plaque"], json!({"dawn": "shown"})),
    ] {
        for &name in names {
            let (now, then) = (museum.get("ConfigMap", name), before.iter().find(|each| each.name() == name).unwrap());
            assert_eq!(now["data"], data, "{name}");
            assert_eq!(BTreeSet::from_iter(now.managers()), BTreeSet::from_iter(then.managers()), "{name}");
            assert_eq!(now.uid() != then.uid(), name == "cast", "{name}");
        }
    }
    let lock = museum.get("Secret", "lock");
    assert_eq!([lock.secret("dawn"), lock.secret("dusk")], ["", "shown"]);
    assert_eq!(museum.get("Secret", "token"), token);
    assert_eq!(museum.get("Service", "door").text("/spec/ports/0/name"), "dusk");
    museum.wait_gone("ConfigMap", "leaflet");

    // The pass of the change loses its Events if another controller writes the status first. That of a repair cannot.
    museum.patch("ConfigMap", "label", json!({"data": {"dusk": "hidden"}}));
    museum.wait_field("ConfigMap", "label", "/data/dusk", "shown");
    assert_eq!(museum.wait_event("fossil", &["Renamed"])["reportingController"], "frozen.windlass.dev/curator");
}

fn a_deletion_goes_by_the_stored_finalizers(museum: &Api, deletion_code: &AtomicU16) {
    let storeroom = museum.within("storeroom");
    museum.delete("Exhibit", "fossil");
    museum.wait_condition_saying("Exhibit", "fossil", "Ready", "False", &["StillListed", "202"]);
    let held = json!(["frozen.windlass.dev/old", "curator.exhibit.windlass.dev/cleanup"]);
    museum.wait_field("Exhibit", "fossil", "/metadata/finalizers", held);
    assert!(storeroom.exists("ConfigMap", "crate"));

    deletion_code.store(204, Ordering::Relaxed);
    museum.wait_gone("Exhibit", "fossil");
    assert!(!storeroom.exists("ConfigMap", "crate") && !museum.exists("ConfigMap", "seal"));
    let ours = |kind| museum.names(kind, "windlass.dev/plugin");
    eventually_eq("what outlives the parent", || ["ConfigMap", "Secret", "Service"].map(ours).concat(), ["archive"]);
    assert_eq!(museum.get("ConfigMap", "board")["data"], json!({"own": "theirs"}));
    assert_eq!(museum.get("ConfigMap", "ledger")["data"], json!({"dusk": "shown", "own": "theirs"}));
    assert!(museum.exists("ConfigMap", "loan"));
}
