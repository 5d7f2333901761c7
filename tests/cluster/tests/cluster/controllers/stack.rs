use super::*;

const VERSION: &str = "locostack.com/v1alpha1";
const COMPONENTS: &str = "ComponentsReconciled";
const VOLUMES: &str = "SharedVolumesResolved";
const CLAIM: &str = "PersistentVolumeClaim";
const USUAL: [(&str, &str); 3] = [("Gateway", "litellm"), ("VectorStore", "qdrant"), ("Database", "postgresql")];

fn stack(name: &str, spec: Value) -> Value {
    object(VERSION, "Stack", name, json!({"spec": spec}))
}

fn component(category: &str, template: &str) -> Value {
    let labels = json!({
        "locostack.com/stack": "s",
        "locostack.com/component": category,
        "locostack.com/name": "s",
        "stack.locostack.com/default": "true",
    });
    let spec = json!({"category": category, "template": {"name": template}, "stackRef": {"name": "s"}});
    object(
        VERSION,
        "Component",
        &format!("{}-s", category.to_lowercase()),
        json!({"metadata": {"labels": labels}, "spec": spec}),
    )
}

fn member(kind: &str, name: &str, stack: Option<&str>) -> Value {
    object(VERSION, kind, name, json!({"spec": {"stackRef": stack.map(|name| json!({"name": name}))}}))
}

fn volume(name: &str, size: &str, mode: &str) -> Value {
    let spec = json!({"capacity": {"storage": size}, "accessModes": [mode], "hostPath": {"path": "/data"}});
    object("v1", "PersistentVolume", name, json!({"spec": spec}))
}

fn claim(volume: &str, size: &str) -> Value {
    let labels =
        json!({"locostack.com/stack": "s", "locostack.com/component": "SharedVolume", "locostack.com/name": volume});
    let spec = json!({
        "volumeName": volume,
        "storageClassName": "",
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": size}},
    });
    object("v1", CLAIM, &format!("s-{volume}"), json!({"metadata": {"labels": labels}, "spec": spec}))
}

fn set_available(t: &Test, name: &str, status: &str) {
    let condition = json!({
        "type": "Available", "status": status, "reason": "Test", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
        "observedGeneration": t.get("Component", name)["metadata"]["generation"],
    });
    t.patch_status("Component", name, json!({"conditions": [condition]}));
}

/// Runs the plugin and creates `s`.
fn start(t: &Test, spec: Value) -> Host {
    let host = t.run("stack");
    t.create(stack("s", spec));
    t.wait_condition_saying("Stack", "s", COMPONENTS, "False", &["waiting for 3"]);
    host
}

fn make_all_available(t: &Test) {
    t.names("Component", "").iter().for_each(|name| set_available(t, name, "True"));
    t.wait_condition_saying("Stack", "s", COMPONENTS, "True", &["ReconcileSucceeded"]);
}

fn add_members(t: &Test) {
    t.create(member("ManagedTool", "t", Some("s")));
    t.create(member("ExternalModel", "z", Some("s")));
    t.create(member("ExternalModel", "a", Some("s")));
    t.create(member("ManagedModel", "elsewhere", Some("other")));
    t.create(member("ExternalTool", "nowhere", None));
}

const MEMBERS: [(&str, &str); 3] = [("ExternalModel", "a"), ("ExternalModel", "z"), ("ManagedTool", "t")];

#[track_caller]
fn wait_listed(t: &Test, gateway: &str, members: &[(&str, &str)]) -> Value {
    let entry = |(kind, name): &(&str, &str)| json!({"kind": kind, "name": name, "namespace": t.namespace});
    let expected: Vec<_> = members.iter().map(entry).collect();
    t.wait_until("Component", gateway, |gateway| gateway.items("/spec/dependencies") == expected)
}

#[test]
fn an_empty_spec_gives_three_components() {
    let t = Test::shared();
    let host = start(&t, json!({}));
    let parent = t.get("Stack", "s");
    assert_eq!(t.names("Component", ""), ["database-s", "gateway-s", "vectorstore-s"]);
    for (category, template) in USUAL {
        wait_like(&t, &owned_by(&parent, &component(category, template)));
    }
    let templates = json!({
        "gateway": "litellm", "vectorStore": "qdrant", "graphStore": "disabled",
        "database": "postgresql", "observability": "disabled",
    });
    assert_eq!(parent["status"]["componentStatus"], templates);
    t.wait_condition_saying("Stack", "s", VOLUMES, "True", &["ReconcileSucceeded"]);
    t.wait_condition_saying("Stack", "s", COMPONENTS, "False", &["ReconcileFailed", "Gateway, VectorStore, Database"]);
    assert_eq!((host.settle().len(), parent.finalizers().len()), (4, 0));
}

#[test]
fn availability_is_followed_and_a_stale_one_is_not_trusted() {
    let t = Test::shared();
    let _host = start(&t, json!({}));
    make_all_available(&t);
    set_available(&t, "database-s", "False");
    let condition = t.wait_condition("Stack", "s", COMPONENTS, "False");
    assert_eq!(condition["message"], "waiting for 1 to become available: Database");
    make_all_available(&t);
    t.patch("Stack", "s", json!({"spec": {"vectorStore": {"template": {"name": "postgresql"}}}}));
    t.wait_condition_saying("Stack", "s", COMPONENTS, "False", &["1 to become available: VectorStore"]);
}

#[test]
fn slots_are_switched_on_and_off() {
    let t = Test::shared();
    let _host = start(&t, json!({}));
    t.patch("Stack", "s", json!({"spec": {"graphStore": {"enabled": true}, "database": {"enabled": false}}}));
    wait_like(&t, &component("GraphStore", "neo4j"));
    t.wait_gone("Component", "database-s");
    wait_has(
        &t,
        "Stack",
        "s",
        &json!({"status": {"componentStatus": {"graphStore": "neo4j", "database": "disabled"}}}),
    );
    make_all_available(&t);
}

#[test]
fn a_slot_that_is_off_leaves_someone_elses_component() {
    let t = Test::shared();
    let theirs = t.create(component("Observability", "theirs"));
    start(&t, json!({})).settle();
    assert_untouched(&t, &theirs);
}

#[test]
fn a_missing_volume_stops_no_other_and_its_arrival_is_seen() {
    let t = Test::shared();
    let [a, b] = ["a", "b"].map(|name| t.unique(name));
    t.create(volume(&b, "1Gi", "ReadWriteMany"));
    let _host = start(&t, json!({"sharedVolumes": [a, b]}));
    let parent = t.get("Stack", "s");
    wait_like(&t, &owned_by(&parent, &claim(&b, "1Gi")));
    let condition = t.wait_condition_saying("Stack", "s", VOLUMES, "False", &["ReconcileFailed"]);
    assert_eq!(condition["message"], format!("volume {a}: it does not exist"));
    assert_eq!(t.names(CLAIM, ""), [format!("s-{b}")]);
    t.create(volume(&a, "1Gi", "ReadWriteMany"));
    wait_like(&t, &claim(&a, "1Gi"));
    t.wait_condition("Stack", "s", VOLUMES, "True");
}

#[test]
fn an_adopted_claim_keeps_its_size_and_lasts_as_long_as_the_stack() {
    let t = Test::shared();
    let a = t.unique("a");
    t.create(volume(&a, "5Gi", "ReadWriteMany"));
    let theirs = t.create(claim(&a, "5Gi").with(json!({"metadata": {"labels": null}})));
    let host = start(&t, json!({"sharedVolumes": [a]}));
    let adopted = wait_like(&t, &owned_by(&t.get("Stack", "s"), &claim(&a, "5Gi")));
    assert_eq!(adopted.uid(), theirs.uid());
    t.wait_condition("Stack", "s", VOLUMES, "True");
    t.patch("Stack", "s", json!({"spec": {"sharedVolumes": []}}));
    t.wait_condition("Stack", "s", VOLUMES, "True");
    host.settle();
    assert!(!t.get(CLAIM, theirs.name()).is_terminating());
    t.delete("Stack", "s");
    t.wait_gone(CLAIM, theirs.name());
}

#[test]
fn a_volume_that_cannot_bind_is_reported_and_still_claimed() {
    let t = Test::shared();
    let c = t.unique("c");
    t.create(volume(&c, "1Gi", "ReadWriteOnce"));
    let _host = start(&t, json!({"sharedVolumes": [c]}));
    wait_like(&t, &claim(&c, "1Gi"));
    t.wait_condition_saying("Stack", "s", VOLUMES, "False", &[&c, "access mode ReadWriteMany"]);
}

#[test]
fn the_gateway_lists_its_members_in_order_and_settles() {
    let t = Test::shared();
    add_members(&t);
    let host = start(&t, json!({}));
    let gateway = wait_listed(&t, "gateway-s", &MEMBERS);
    host.settle();
    t.touch("ExternalModel", "z");
    host.assert_quiet(secs(10));
    assert_untouched(&t, &gateway);
}

#[test]
fn a_member_that_moves_leaves_one_gateway_and_joins_the_other() {
    let t = Test::shared();
    add_members(&t);
    let _host = start(&t, json!({}));
    t.create(stack("s2", json!({})));
    wait_listed(&t, "gateway-s2", &[]);
    t.patch("ManagedTool", "t", json!({"spec": {"stackRef": {"name": "s2"}}}));
    wait_listed(&t, "gateway-s2", &MEMBERS[2..]);
    wait_listed(&t, "gateway-s", &MEMBERS[..2]);
    t.delete("ExternalModel", "a");
    t.delete("ExternalModel", "z");
    wait_listed(&t, "gateway-s", &[]);
}

#[test]
fn a_users_gateway_gets_the_list_and_nothing_else() {
    let t = Test::shared();
    add_members(&t);
    let host = start(&t, json!({}));
    let before = t.create(component("Gateway", "theirs").with(json!({"metadata": {"name": "extra"}})));
    let after = wait_listed(&t, "extra", &MEMBERS);
    assert_eq!(after["spec"].with(json!({"dependencies": null})), before["spec"]);
    for field in ["labels", "annotations", "ownerReferences", "finalizers"] {
        assert_eq!(after["metadata"][field], before["metadata"][field]);
    }
    host.settle();
    t.delete_with("Stack", "s", "Foreground");
    t.wait_gone("Stack", "s");
    host.assert_quiet(secs(1));
    assert_eq!(t.names("Component", ""), ["extra"]);
    assert_untouched(&t, &after);
}

#[test]
fn an_unknown_template_stops_no_other_work() {
    let t = Test::shared();
    let _host = start(&t, json!({}));
    make_all_available(&t);
    let before = t.get("Component", "vectorstore-s");
    t.patch("Stack", "s", json!({"spec": {"vectorStore": {"template": {"name": "nope"}}}}));
    t.create(member("ManagedTool", "t", Some("s")));
    t.wait_condition_saying("Stack", "s", COMPONENTS, "False", &["VectorStore", "nope"]);
    wait_has(
        &t,
        "Stack",
        "s",
        &json!({"status": {"observedGeneration": 2, "componentStatus": {"vectorStore": "unknown"}}}),
    );
    wait_listed(&t, "gateway-s", &MEMBERS[2..]);
    assert_untouched(&t, &before);
}

#[test]
fn an_unknown_template_does_not_cost_a_restored_stack_its_components() {
    let t = Test::shared();
    let host = start(&t, json!({}));
    let unknown = json!({"template": {"name": "nope"}});
    // First the gateway is only kept, and then it is patched.
    for members in [&[], &MEMBERS[2..]] {
        host.stop();
        let unreferenced = json!({"metadata": {"ownerReferences": null}});
        let restored = ["gateway-s", "database-s"].map(|name| t.patch("Component", name, unreferenced.clone()));
        t.patch("Stack", "s", json!({"spec": {"gateway": unknown, "database": unknown}}));
        t.apply_all(members.iter().map(|(kind, name)| member(kind, name, Some("s"))));
        host.restart();
        t.wait_condition_saying("Stack", "s", COMPONENTS, "False", &["Gateway", "Database", "nope"]);
        wait_listed(&t, "gateway-s", members);
        host.settle();
        for before in restored {
            let after = t.get("Component", before.name());
            assert_eq!((after.uid(), &after["spec"]["template"]), (before.uid(), &before["spec"]["template"]));
        }
    }
}

#[test]
fn edited_and_deleted_components_are_restored() {
    let t = Test::shared();
    let _host = start(&t, json!({}));
    t.delete("Component", "database-s");
    t.patch("Component", "gateway-s", json!({"spec": {"category": "Other"}}));
    for (category, template) in USUAL {
        wait_like(&t, &component(category, template));
    }
}

#[test]
fn the_crd_refuses_what_cannot_work() {
    let t = Test::shared();
    assert_mentions(t.try_create(&stack(&"s".repeat(64), json!({}))).unwrap_err(), &["63"]);
    for volumes in [json!(["a", "a"]), json!([""]), json!(["v".repeat(64)])] {
        assert_mentions(t.try_create(&stack("s", json!({"sharedVolumes": volumes}))).unwrap_err(), &["sharedVolumes"]);
    }
}

#[test]
fn an_older_operators_children_are_taken_over_unchanged() {
    let t = Test::shared();
    let a = t.unique("a");
    t.create(volume(&a, "5Gi", "ReadWriteMany"));
    let parent = t.create(stack("s", json!({"sharedVolumes": [a]})));
    let older = USUAL.map(|(category, template)| component(category, template)).into_iter().chain([claim(&a, "5Gi")]);
    let older: Vec<_> = older.map(|child| create_as_older_operator(&t, &owned_by(&parent, &child))).collect();
    create_as_older_operator(&t, &owned_by(&parent, &component("Observability", "phoenix")));
    let host = t.run("stack");
    t.wait_condition("Stack", "s", VOLUMES, "True");
    t.wait_gone("Component", "observability-s");
    host.settle();
    for before in &older {
        assert_eq!(wait_taken_over(&t, before)["spec"], before["spec"]);
    }
    t.delete("Stack", "s");
    older.iter().for_each(|child| t.wait_gone(&kind_of(child), child.name()));
}

#[test]
fn a_component_gets_the_catalogues_template_with_the_stacks_overrides() {
    let t = Test::shared();
    let catalogue = json!({"catalogue": {"litellm": {"image": "litellm:1", "env": {"LOG": "info", "PORT": "4000"}}}});
    let _host = t.host().plugin("stack").settings("stack", catalogue).start();
    t.create(stack("s", json!({"gateway": {"template": {"env": {"LOG": "debug"}, "replicas": 2}}})));
    let whole = json!({"name": "litellm", "image": "litellm:1", "env": {"LOG": "info", "PORT": "4000"}});
    let overridden = whole.with(json!({"env": {"LOG": "debug"}, "replicas": 2}));
    t.wait_field("Component", "gateway-s", "/spec/template", overridden);
    t.patch("Stack", "s", json!({"spec": {"gateway": null}}));
    t.wait_field("Component", "gateway-s", "/spec/template", whole);
}

#[test]
fn an_older_operators_template_stays_whole_until_another_is_chosen() {
    let t = Test::shared();
    let parent = t.create(stack("s", json!({})));
    let whole = component("Database", "postgresql").with(json!({"spec": {"template": {"image": "postgres:17"}}}));
    let before = create_as_older_operator(&t, &owned_by(&parent, &whole));
    let _host = t.run("stack");
    assert_eq!(wait_taken_over(&t, &before)["spec"], before["spec"]);
    t.patch("Stack", "s", json!({"spec": {"database": {"template": {"name": "neo4j"}}}}));
    t.wait_field("Component", "database-s", "/spec/template", json!({"name": "neo4j"}));
}
