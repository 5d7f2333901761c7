//! A patch with the option `restore`.

use super::*;

fn restoring(object: Value) -> Value {
    entry("patch", object, json!({"mode": "patch", "restore": true}))
}

fn data(fields: Value) -> Value {
    script("p", [restoring(config_map("theirs", fields))])
}

#[test]
fn old_values_come_back_and_what_others_did_meanwhile_stays() {
    let t = Test::shared();
    let host = t.run(stepper());
    let env = |pairs: &[(&str, &str)]| {
        Value::from_iter(pairs.iter().map(|(name, value)| json!({"name": name, "value": value})))
    };
    t.create(
        deployment("web", "app:1")
            .with(container(json!({"env": env(&[("A", "old")])})))
            .with(json!({"spec": {"replicas": 3}})),
    );
    let patch = container(json!({"image": "maintenance:1", "env": env(&[("A", "new"), ("B", "added")])}));
    t.state(script(
        "p",
        [restoring(object("apps/v1", "Deployment", "web", patch.with(json!({"spec": {"replicas": 0}}))))],
    ));
    let main = || t.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0].clone();
    eventually_eq("the patch", || main()["image"].clone(), "maintenance:1");
    let later = container(json!({"image": null, "env": env(&[("C", "theirs")])}));
    t.as_manager("another").apply(object("apps/v1", "Deployment", "web", later));
    host.settle();
    host.restart();
    host.assert_quiet(secs(2));

    t.delete("Script", "p");
    t.wait_gone("Script", "p");
    assert_eq!((&main()["image"], &main()["env"]), (&json!("app:1"), &env(&[("A", "old"), ("C", "theirs")])));
    assert_eq!(t.get("Deployment", "web")["spec"]["replicas"], 3);
}

#[test]
fn each_field_gets_its_first_value_back_when_the_patch_drops_it() {
    let t = Test::shared();
    let _host = t.run(stepper());
    t.create(config_map("theirs", json!({"a": "old", "b": "old", "c": "old"})));
    for (patch, expected) in [
        (json!({"a": "1", "b": "1", "c": "1", "new": "1"}), json!({"a": "1", "b": "1", "c": "1", "new": "1"})),
        (json!({"a": "2", "c": "old", "new": "2"}), json!({"a": "2", "b": "old", "c": "old", "new": "2"})),
    ] {
        t.state(data(patch));
        t.wait_field("ConfigMap", "theirs", "/data", expected);
    }
    t.state(script("p", json!([])));
    assert_eq!(t.get("ConfigMap", "theirs")["data"], json!({"a": "old", "b": "old", "c": "old"}));
    assert_eq!(journal(&t, "p"), Value::Null);
}

#[test]
fn old_values_survive_a_crash_at_any_write() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(stepper()).through(&proxy).args(&["--kube-api-timeout", "6s"]).start();
    t.create(config_map("theirs", json!({"a": "old"})));
    t.state(script("p", json!([])));
    // The finalizer, the old values and the patch; then the values, the withdrawal and the journal.
    for write in 1..=3 {
        for (parent, expected) in [
            (data(json!({"a": "new", "b": "new"})), json!({"a": "new", "b": "new"})),
            (script("p", json!([])), json!({"a": "old"})),
        ] {
            t.wait_until("Script", "p", |now| expected["a"] == "old" || now.finalizers().is_empty());
            host.settle();
            proxy.after_write(write, host.killer());
            t.apply(parent.clone());
            _ = host.wait_exit();
            proxy.calm();
            host.restart();
            t.state(parent);
            let data = || t.get("ConfigMap", "theirs")["data"].take();
            eventually_eq(&format!("the data after a crash at write {write}"), data, expected);
        }
    }
}

#[test]
fn edited_old_values_are_not_written() {
    let t = Test::shared();
    let _host = t.run(stepper());
    t.create(config_map("theirs", json!({"a": "old"})));
    t.state(data(json!({"a": "new"})));
    t.wait_field("ConfigMap", "theirs", "/data/a", "new");
    let forged = journal(&t, "p").as_str().unwrap().replace("\"old\"", "\"forged\"");
    t.patch("Script", "p", json!({"metadata": {"annotations": {"script.windlass.dev/journal": forged}}}));
    t.state(script("p", json!([])));
    t.wait_condition_saying("Script", "p", SCRIPT_RECONCILED, "False", &["were edited", "--forget --force"]);
    assert_eq!(t.get("ConfigMap", "theirs")["data"]["a"], "new");
}
