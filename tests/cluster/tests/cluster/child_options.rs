//! Each option of a child.

use windlass_cluster_tests::*;

use crate::stated::*;

#[test]
fn after_holds_a_child_back_until_the_other_succeeds_and_one_failure_stops_no_other() {
    let t = Test::shared();
    let host = t.run("script");
    let second = map("second", json!({"after": ["first"]}));
    let parent =
        t.plan("p", &[second.clone(), broken("first"), plain("free")], "second=blocked first=invalid free=created");
    assert_mentions(&parent["status"]["children"][0]["message"], &["waits for ConfigMap", "first"]);
    assert_eq!(t.maps(), ["free"]);

    t.plan("p", &[second.clone(), plain("first"), plain("free")], "second=created first=created free=unchanged");
    let writes = host.settle();
    let created = |name: &str| writes.iter().find(|write| write.name == name && write.code == 201).unwrap();
    assert!(created("first").answered <= created("second").received);

    t.hold("ConfigMap", "first");
    t.delete("ConfigMap", "first");
    t.wait_states("p", "second=blocked first=blocked free=unchanged");
    assert!(t.exists("ConfigMap", "second"), "unlike requires, after deletes nothing");
}

#[test]
fn a_child_is_seen_gone_before_the_one_that_it_came_after_is_pruned() {
    let t = Test::shared();
    let host = t.run("script");
    t.plan("p", &[plain("first"), map("second", json!({"after": ["first"]}))], "first=created second=created");
    t.hold("ConfigMap", "second");

    t.plan("p", &[], "first=blocked second=blocked");
    host.restart();
    assert_eq!(deletes(&host.settle()), ["second"]);
    assert!(!t.get("ConfigMap", "first").is_terminating());

    t.let_go("ConfigMap", "second");
    t.wait_gone("ConfigMap", "first");
}

#[test]
fn requires_deletes_a_child_for_as_long_as_the_other_is_absent() {
    let t = Test::shared();
    let _host = t.run("script");
    let route = map("route", json!({"requires": ["policy"]}));
    t.plan("p", &[plain("policy"), route.clone()], "policy=created route=created");
    let first = t.get("ConfigMap", "route");

    t.plan("p", &[broken("policy"), route.clone()], "policy=invalid route=blocked");
    assert_eq!(t.get("ConfigMap", "route"), first, "the policy is out of date, but it is there");

    t.delete("ConfigMap", "policy");
    t.wait_gone("ConfigMap", "route");
    t.plan("p", &[plain("policy"), route], "policy=created route=created");
}

#[test]
fn initial_fields_are_set_once_and_carried_through_later_applies() {
    let t = Test::shared();
    let host = t.run("script");
    let plan = |image, replicas: u32, password| {
        let web = deployment("web", image).with(json!({"spec": {"replicas": replicas}}));
        let login = secret("login", json!({"password": password, "image": image}));
        [
            child(web).with(json!({"initial": ["/spec/replicas"]})),
            child(login).with(json!({"initial": ["/stringData/password"]})),
        ]
    };
    t.plan("p", &plan("app:1", 2, "first"), "web=created login=created");
    t.plan("p", &plan("app:1", 3, "second"), "web=unchanged login=unchanged");
    t.plan("p", &plan("app:2", 3, "second"), "web=updated login=updated");
    assert_eq!(t.get("Deployment", "web")["spec"]["replicas"], 2);
    assert_eq!(t.get("Secret", "login").secret("password"), "first");

    host.settle();
    t.as_manager("autoscaler").patch("Deployment", "web/scale", json!({"spec": {"replicas": 5}}));
    host.restart();
    host.assert_quiet(secs(2));

    t.plan("p", &plan("app:3", 3, "second"), "web=updated login=updated");
    assert_eq!(t.get("Deployment", "web")["spec"]["replicas"], 5);
    let applies = writes_to(&host.settle(), "deployments");
    assert!(applies.len() == 1 && !applies[0].body.resource_version().is_empty(), "{applies:?}");
}

#[test]
fn only_adopt_takes_an_object_that_is_in_the_way_and_never_one_with_another_controller() {
    let t = Test::shared();
    let _host = t.run("script");
    let loose = t.create(config_map("loose", json!({"own": "x"})));
    let owner = t.create(secret("owner", json!({})));
    t.create(config_map("owned", json!({})).with(json!({"metadata": {"ownerReferences": [owner.as_owner()]}})));
    t.plan("rival", &[map("rivals", json!({"ownerReference": false}))], "rivals=created");
    let others = [t.get("ConfigMap", "owned"), t.get("ConfigMap", "rivals")];

    let names = ["loose", "owned", "rivals"];
    t.plan("p", &names.map(plain), "loose=conflict owned=conflict rivals=conflict");
    t.wait_condition_saying("Script", "p", "Ready", "False", &["adopt", "Secret owner", "rival"]);
    assert_eq!(t.get("ConfigMap", "loose"), loose);

    let adopting = names.map(|name| map(name, json!({"adopt": true})));
    let parent = t.plan("p", &adopting, "loose=updated owned=conflict rivals=conflict");
    let adopted = t.get("ConfigMap", "loose");
    assert_eq!((adopted.uid(), adopted.owners()), (loose.uid(), &[parent.as_owner()][..]));
    assert_eq!(adopted["data"], json!({"k": "v", "own": "x"}));
    assert_eq!([t.get("ConfigMap", "owned"), t.get("ConfigMap", "rivals")], others);

    t.delete("ConfigMap", "owned");
    t.wait_field("ConfigMap", "owned", "/data/k", "v");
}

#[test]
fn take_fields_from_drops_an_old_managers_fields_but_not_its_data_finalizers_or_owners() {
    let t = Test::shared();
    let env = |names: &[&str]| {
        let env: Vec<_> = names.iter().map(|name| json!({"name": name, "value": "1"})).collect();
        deployment("web", "app:1").with(container(json!({"env": env})))
    };
    let taking = |object| child(object).with(json!({"takeFieldsFrom": ["manager"]}));
    let parent = t.apply(script("p", [taking(env(&["A"])), taking(secret("keys", json!({"ours": "v"})))]));
    let bystander = t.create(config_map("bystander", json!({}))).as_owner().with(json!({"controller": null}));
    let old = json!({"metadata": {
        "ownerReferences": [parent.as_owner(), bystander], "finalizers": ["example.com/old"], "labels": {"dropped": "x"},
    }});
    let before = t.as_manager("manager").create(env(&["A", "B"]).with(old.clone()));
    t.as_manager("manager").create(secret("keys", json!({"theirs": "precious"})).with(old));
    let addition = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "C"}}]);
    t.as_manager("other").patch("Deployment", "web", addition);

    let host = t.run("script");
    t.wait_states("p", "web=updated keys=updated");
    let (web, keys) = (t.get("Deployment", "web"), t.get("Secret", "keys"));
    let names: Vec<_> = web.items("/spec/template/spec/containers/0/env").iter().map(|env| env.text("/name")).collect();
    assert_eq!((names, web.uid()), (vec!["A", "C"], before.uid()));
    assert_eq!((keys.secret("ours"), keys.secret("theirs")), ("v".into(), "precious".into()));
    for object in [web, keys] {
        assert_eq!((object.finalizers(), object.owners().len()), (vec!["example.com/old"], 2));
        assert_eq!(object["metadata"]["labels"].get("dropped"), None);
    }
    host.settle();
    host.restart();
    host.assert_quiet(secs(2));
}

#[test]
fn replace_deletes_only_for_a_valid_change_that_cannot_be_made_in_place() {
    let t = Test::shared();
    let host = t.run("script");
    let plan = |object: Value| [child(object).with(json!({"replace": true}))];
    t.plan("p", &[child(job("work", "app:1"))], "work=created");
    let uid = || t.get("Job", "work").uid().to_owned();
    let first = uid();

    t.plan("p", &plan(job("work", "app:1").with(json!({"spec": {"parallelism": 2}}))), "work=updated");
    t.plan("p", &[child(job("work", "app:2"))], "work=invalid");
    t.plan("p", &plan(job("work", "app:2").with(json!({"spec": {"backoffLimit": -1}}))), "work=invalid");
    t.wait_condition_saying("Script", "p", "Ready", "False", &["backoffLimit"]);
    assert_eq!(uid(), first);

    t.plan("p", &plan(job("work", "app:2")), "work=created");
    assert_ne!(uid(), first);
    assert_eq!(deletes(&host.settle()), ["work"]);
}

#[test]
fn withdraw_removes_a_patch_when_it_leaves_the_plan_or_the_parent_goes() {
    let t = Test::shared();
    let host = t.run("script");
    for name in ["a", "b"] {
        t.create(config_map(name, json!({"k": "before", "own": "x"})));
    }
    let plan = ["a", "b"].map(|name| map(name, json!({"mode": "patch", "withdraw": true})));
    assert_eq!(t.plan("p", &plan, "a=updated b=updated").finalizers(), [SCRIPT_FINALIZER]);

    t.plan("p", &plan[1..], "b=unchanged");
    assert_eq!(t.get("ConfigMap", "a")["data"], json!({"own": "x"}), "the old value does not come back");

    host.stop();
    t.delete("Script", "p");
    host.restart();
    t.wait_gone("Script", "p");
    assert_eq!(t.get("ConfigMap", "b")["data"], json!({"own": "x"}));
}

#[test]
fn a_withdrawal_that_is_refused_gives_an_event_and_holds_no_finalizer() {
    let t = Test::shared();
    let _host = t.run("script");
    t.create(deployment("web", "app:1"));
    let image = object("apps/v1", "Deployment", "web", container(json!({"image": "app:2"})));
    t.plan("p", &[child(image).with(json!({"mode": "patch", "withdraw": true}))], "web=updated");

    t.delete("Script", "p");
    t.wait_gone("Script", "p");
    t.wait_event("p", &["Warning", "WithdrawRefused", "image"]);
    assert_eq!(t.get("Deployment", "web").text("/spec/template/spec/containers/0/image"), "app:2");
}
