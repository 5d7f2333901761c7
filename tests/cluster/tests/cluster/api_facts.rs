//! What the API server does that the host's design rests on. No host runs here: if one of these fails on a new
//! version of Kubernetes, the design needs another look.

use windlass_cluster_tests::*;

use crate::stated::*;

fn fields_of(object: &Value, manager: &str) -> Value {
    let entry = object.items("/metadata/managedFields").iter().find(|entry| entry["manager"] == manager);
    entry.map(|entry| entry["fieldsV1"].clone()).unwrap_or_default()
}

#[test]
fn edits_removals_and_scaling_take_a_field_from_its_manager_and_nothing_else_does() {
    let t = Test::shared();
    let desired = deployment("web", "app:1")
        .with(container(json!({"resources": {"limits": {"cpu": "0.5"}}})))
        .with(json!({"spec": {"replicas": 2, "minReadySeconds": 3, "revisionHistoryLimit": 4}}));
    let ours = fields_of(&t.as_manager("ours").apply(desired), "ours");
    assert!(ours["f:spec"].get("f:strategy").is_none(), "a default is nobody's");
    assert_mentions(&ours, &["f:cpu"]);
    assert_eq!(fields_of(&t.touch("Deployment", "web"), "ours"), ours);

    t.patch("Deployment", "web", json!({"spec": {"revisionHistoryLimit": 5, "minReadySeconds": null}}));
    t.patch("Deployment", "web/scale", json!({"spec": {"replicas": 7}}));
    let lost = json!({"f:spec": {"f:replicas": null, "f:minReadySeconds": null, "f:revisionHistoryLimit": null}});
    assert_eq!(fields_of(&t.get("Deployment", "web"), "ours"), ours.with(lost));
}

#[test]
fn string_data_hides_drift_and_removed_keys() {
    let t = Test::shared();
    let ours = t.as_manager("ours");
    let fields = fields_of(&ours.apply(secret("s", json!({"a": "1", "b": "2"}))), "ours");
    assert_eq!(fields_of(&t.patch("Secret", "s", json!({"data": {"a": "Mw=="}})), "ours"), fields);
    assert_eq!(ours.apply(secret("s", json!({"a": "1"}))).secret("b"), "2");
}

#[test]
fn an_apply_at_version_one_only_creates_and_one_with_a_uid_never_does() {
    let t = Test::shared();
    let only_if_absent = config_map("a", json!({})).with(json!({"metadata": {"resourceVersion": "1"}}));
    let created = t.apply(only_if_absent.clone());
    assert_eq!(t.try_apply(&only_if_absent).unwrap_err().code, 409);

    t.delete("ConfigMap", "a");
    let only_this_one = config_map("a", json!({})).with(json!({"metadata": {"uid": created.uid()}}));
    assert_eq!(t.try_apply(&only_this_one).unwrap_err().code, 409);
    assert!(!t.exists("ConfigMap", "a"));
}

#[test]
fn a_post_owns_fields_that_it_did_not_state_and_an_apply_does_not() {
    let t = Test::shared();
    let posted = fields_of(&t.create(deployment("posted", "app:1")), "test");
    let applied = fields_of(&t.apply(deployment("applied", "app:1")), "test");
    let empty_struct = "/f:spec/f:template/f:spec/f:securityContext";
    assert_eq!((posted.pointer(empty_struct), applied.pointer(empty_struct)), (Some(&json!({})), None));
}

#[test]
fn a_field_left_out_of_an_apply_is_deleted_and_not_restored_and_that_can_be_refused() {
    let t = Test::shared();
    t.create(deployment("web", "app:1").with(json!({"spec": {"replicas": 3}})));
    let (ours, nothing) = (t.as_manager("ours"), object("apps/v1", "Deployment", "web", json!({})));
    ours.apply(nothing.with(json!({"spec": {"replicas": 5}})));
    assert_eq!(ours.apply(nothing.clone())["spec"]["replicas"], 1);

    ours.apply(nothing.with(container(json!({"image": "app:2"}))));
    assert_mentions(ours.try_apply(&nothing).unwrap_err(), &["422", "image"]);
}

#[test]
fn a_forced_apply_cannot_undo_an_edited_service_port() {
    let t = Test::shared();
    let ours = t.as_manager("ours");
    ours.apply(service("front", 80));
    t.patch("Service", "front", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    assert_mentions(ours.try_apply(&service("front", 80)).unwrap_err(), &["422", "Duplicate value"]);
}

#[test]
fn only_a_dry_run_tells_an_immutable_field_from_an_invalid_one() {
    let t = Test::shared();
    let set = deployment("db", "app:1").with(json!({"kind": "StatefulSet", "spec": {"serviceName": "a"}}));
    t.apply(set.clone());
    let dry_run = |object: &Value| {
        let path = format!("{}?dryRun=All", t.path("StatefulSet", ""));
        t.request("POST", &path, Some(("application/json", object))).unwrap_err().code
    };
    let valid = set.with(json!({"spec": {"serviceName": "b"}}));
    // Not a fault in the Pod template, which older API servers accept in a new StatefulSet.
    let invalid = valid.with(json!({"spec": {"replicas": -1}}));
    for (object, code) in [(valid, 409), (invalid, 422)] {
        let refusal = t.try_apply(&object).unwrap_err();
        assert!(refusal.code == 422 && !refusal.message.contains("immutable"), "{refusal}");
        assert_eq!(dry_run(&object), code);
    }
}

#[test]
fn a_manager_is_only_a_name_that_any_program_may_share() {
    let t = Test::shared();
    let [one, another] = [t.administrator(), t.administrator()].map(|user| t.as_user(&user).as_manager("manager"));
    one.create(config_map("a", json!({"one": "1"})));
    let shared = another.patch("ConfigMap", "a", json!({"metadata": {"finalizers": ["example.com/another"]}}));
    assert_eq!(shared.managers(), ["manager"]);
    assert_mentions(fields_of(&shared, "manager"), &["f:one", "f:finalizers"]);
}

#[test]
fn errors_echo_the_values_of_a_secret() {
    let t = Test::shared();
    let wrong_shape = object("v1", "Secret", "s", json!({"data": {"pin": 73914628}}));
    assert_mentions(t.try_apply(&wrong_shape).unwrap_err(), &["73914628"]);
}

#[test]
fn a_job_orphans_its_pods_unless_the_deletion_has_a_policy() {
    let t = Test::shared();
    let job = t.create(job("work", "app:1"));
    let pod = json!({"metadata": {"ownerReferences": [job.as_owner()]}, "spec": job["spec"]["template"]["spec"]});
    t.create(object("v1", "Pod", "work", pod));
    assert_eq!(t.request("DELETE", &t.path("Job", "work"), None).unwrap().finalizers(), ["orphan"]);
}

#[test]
fn list_items_of_built_in_kinds_lack_their_kind() {
    let t = Test::shared();
    let item = &t.request("GET", &t.path("ServiceAccount", ""), None).unwrap()["items"][0];
    assert_eq!((item.name(), item.get("apiVersion"), item.get("kind")), ("default", None, None));
}

#[test]
fn a_deleted_service_account_can_be_impersonated_for_as_long_as_its_binding_lasts() {
    let t = Test::shared();
    let robot = t.service_account("robot");
    let binding = t.grant(&robot.name, &[rule("core", "configmaps", "list")]);
    t.delete("ServiceAccount", "robot");
    let list = || t.kubectl(&["get", "configmaps", "--as", &robot.name]);
    list().succeeds();

    t.delete("RoleBinding", &binding);
    eventually("the right to go", || list().stderr.contains("Forbidden"));
}
