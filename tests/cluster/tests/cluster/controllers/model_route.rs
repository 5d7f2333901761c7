//! Each scenario takes the plugin, so that every implementation of ModelRoute meets the same ones.

use super::*;

const VERSION: &str = "legion.legion-platform.org/v1alpha1";
const ROUTE: &str = "ModelRoute";
const SERVICE: &str = "networking.istio.io/v1alpha3/VirtualService";

/// A module with a test for each scenario, run on `target/plugins/FILE.wasm`.
macro_rules! scenarios {
    ($module:ident, $file:literal) => {
        scenarios!($module, $file:
            a_sole_target_gets_all_traffic
            weights_and_the_mirror_keep_their_order_and_settle
            a_missing_target_joins_when_it_is_created
            a_mirror_that_is_not_ready_is_left_out
            a_target_without_a_status_gives_no_route
            a_new_revision_is_followed
            the_route_stays_while_no_target_is_ready
            an_older_operators_route_stays_while_no_target_is_ready
            edits_are_undone_and_labels_stay
            an_invalid_spec_is_reported_and_stops_no_other_route
            someone_elses_virtual_service_is_untouched
            a_target_of_weight_zero_gets_nothing
            a_trailing_slash_is_not_doubled
            an_older_operators_virtual_service_is_taken_over
        );
    };
    ($module:ident, $file:literal: $($scenario:ident)+) => {
        mod $module {$(
            #[test]
            fn $scenario() {
                super::$scenario(&super::Test::shared(), &super::Plugin::built($file));
            }
        )+}
    };
}

scenarios!(rust, "model-route");
scenarios!(python, "model-route-python");

fn start(t: &Test, plugin: &Plugin) -> Host {
    let settings = json!({"edgeHost": "https://edge.example"});
    t.host().plugin(plugin).settings(plugin.manifest().text("/name"), settings).start()
}

fn model(name: &str, state: &str) -> Value {
    let status = json!({"state": state, "serviceURL": format!("{name}.svc"), "lastRevisionName": format!("{name}-1")});
    object(VERSION, "ModelDeployment", name, json!({"spec": {"image": "model"}, "status": status}))
}

fn route(targets: &[(&str, Option<i32>)], mirror: Option<&str>) -> Value {
    let targets: Vec<_> = targets.iter().map(|(name, weight)| json!({"mdName": name, "weight": weight})).collect();
    let spec = json!({"urlPrefix": "/custom/x", "modelDeployments": targets, "mirror": mirror});
    object(VERSION, ROUTE, "r", json!({"spec": without_nulls(&spec)}))
}

fn service(t: &Test, destinations: &[(&str, i32)], mirror: Option<&str>) -> Value {
    let destination = |(name, weight): &(&str, i32)| {
        let headers =
            json!({"knative-serving-revision": format!("{name}-1"), "knative-serving-namespace": t.namespace});
        let destination = json!({"host": format!("{name}.svc"), "port": {"number": 80}});
        json!({"destination": destination, "weight": weight, "headers": {"request": {"add": headers}}})
    };
    let rule = |uri: Value, rewrite: &str| {
        let rule = json!({
            "match": [{"uri": uri}],
            "rewrite": {"uri": rewrite},
            "retries": {"attempts": 30, "perTryTimeout": "1s", "retryOn": "5xx,connect-failure,refused-stream"},
            "route": Vec::from_iter(destinations.iter().map(destination)),
        });
        rule.with(json!({"mirror": mirror.map(|name| json!({"host": format!("{name}.svc")}))}))
    };
    let http =
        [rule(json!({"exact": "/custom/x"}), "/api/model/info"), rule(json!({"prefix": "/custom/x/api"}), "/api")];
    let spec = json!({"hosts": ["*"], "gateways": ["edge"], "http": http});
    object("networking.istio.io/v1alpha3", "VirtualService", "r", json!({"spec": spec}))
}

#[track_caller]
fn wait_routed(t: &Test, destinations: &[(&str, i32)], mirror: Option<&str>) -> Value {
    t.wait_field(SERVICE, "r", "/spec", service(t, destinations, mirror)["spec"].clone())
}

#[track_caller]
fn wait_ready(t: &Test) -> Value {
    t.wait_condition(ROUTE, "r", "Ready", "True");
    t.wait_field(ROUTE, "r", "/status/state", "Ready")
}

#[track_caller]
fn wait_processing(t: &Test, words: &[&str]) -> Value {
    t.wait_condition_saying(ROUTE, "r", "Ready", "False", words);
    t.wait_field(ROUTE, "r", "/status/state", "Processing")
}

/// `r` routes to `a` alone.
fn routed(t: &Test, plugin: &Plugin) -> Host {
    let host = start(t, plugin);
    t.create(model("a", "Ready"));
    t.create(route(&[("a", None)], None));
    wait_ready(t);
    host
}

fn a_sole_target_gets_all_traffic(t: &Test, plugin: &Plugin) {
    let _host = routed(t, plugin);
    let parent = t.get(ROUTE, "r");
    assert_eq!(wait_routed(t, &[("a", 100)], None).owners(), [parent.as_owner()]);
    wait_has(t, ROUTE, "r", &json!({"status": {"edgeUrl": "https://edge.example/custom/x", "observedGeneration": 1}}));
}

fn weights_and_the_mirror_keep_their_order_and_settle(t: &Test, plugin: &Plugin) {
    t.apply_all(["a", "b", "m"].map(|name| model(name, "Ready")));
    let host = start(t, plugin);
    t.create(route(&[("b", Some(70)), ("a", Some(30))], Some("m")));
    let settled = [wait_routed(t, &[("b", 70), ("a", 30)], Some("m")), wait_ready(t)];
    assert_eq!(host.settle().len(), 2);
    host.assert_quiet(secs(10));
    settled.iter().for_each(|object| assert_untouched(t, object));
}

fn a_missing_target_joins_when_it_is_created(t: &Test, plugin: &Plugin) {
    let _host = start(t, plugin);
    t.create(model("a", "Ready"));
    t.create(route(&[("a", Some(50)), ("b", Some(50))], None));
    wait_routed(t, &[("a", 50)], None);
    wait_processing(t, &["DeploymentsNotReady", ": b"]);
    t.create(model("b", "Ready"));
    wait_routed(t, &[("a", 50), ("b", 50)], None);
    wait_ready(t);
}

fn a_mirror_that_is_not_ready_is_left_out(t: &Test, plugin: &Plugin) {
    t.apply_all([model("a", "Ready"), model("m", "Processing")]);
    let _host = start(t, plugin);
    for mirror in ["m", "absent"] {
        t.apply(route(&[("a", Some(100))], Some(mirror)));
        wait_processing(t, &["DeploymentsNotReady", &format!(": {mirror}")]);
        wait_routed(t, &[("a", 100)], None);
    }
}

fn a_target_without_a_status_gives_no_route(t: &Test, plugin: &Plugin) {
    t.create(model("a", "").with(json!({"status": null})));
    let _host = start(t, plugin);
    t.create(route(&[("a", None)], None));
    assert_eq!(wait_processing(t, &["DeploymentsNotReady"])["status"]["edgeUrl"], "https://edge.example/custom/x");
    assert!(!t.exists(SERVICE, "r"));
}

fn a_new_revision_is_followed(t: &Test, plugin: &Plugin) {
    let _host = routed(t, plugin);
    t.patch("ModelDeployment", "a", json!({"status": {"lastRevisionName": "a-2"}}));
    for rule in 0..2 {
        t.wait_field(
            SERVICE,
            "r",
            &format!("/spec/http/{rule}/route/0/headers/request/add/knative-serving-revision"),
            "a-2",
        );
    }
}

fn the_route_stays_while_no_target_is_ready(t: &Test, plugin: &Plugin) {
    let _host = routed(t, plugin);
    let before = t.get(SERVICE, "r");
    t.patch("ModelDeployment", "a", json!({"status": {"state": "Processing"}}));
    wait_processing(t, &["DeploymentsNotReady", ": a"]);
    assert_untouched(t, &before);
    t.patch("ModelDeployment", "a", json!({"status": {"state": "Failed"}}));
    t.patch(ROUTE, "r", json!({"spec": {"mirror": "absent"}}));
    wait_processing(t, &["DeploymentsNotReady", ": a, absent"]);
    assert_untouched(t, &before);
    t.delete("ModelDeployment", "a");
    t.patch(ROUTE, "r", json!({"spec": {"mirror": "other"}}));
    wait_processing(t, &["DeploymentsNotReady", ": a, other"]);
    assert_untouched(t, &before);
}

fn an_older_operators_route_stays_while_no_target_is_ready(t: &Test, plugin: &Plugin) {
    let parent = t.create(route(&[("a", None)], None));
    let older = create_as_older_operator(t, &owned_by(&parent, &service(t, &[("a", 100)], None)));
    let _host = start(t, plugin);
    wait_processing(t, &["DeploymentsNotReady", ": a"]);
    assert_untouched(t, &older);
}

fn edits_are_undone_and_labels_stay(t: &Test, plugin: &Plugin) {
    let _host = routed(t, plugin);
    let edited =
        t.patch(SERVICE, "r", json!({"metadata": {"labels": {"theirs": "kept"}}, "spec": {"gateways": ["other"]}}));
    assert_eq!(wait_routed(t, &[("a", 100)], None)["metadata"]["labels"]["theirs"], "kept");
    t.delete(SERVICE, "r");
    assert_ne!(wait_routed(t, &[("a", 100)], None).uid(), edited.uid());
}

fn an_invalid_spec_is_reported_and_stops_no_other_route(t: &Test, plugin: &Plugin) {
    let _host = start(t, plugin);
    for (name, targets, field) in [
        ("none", &[][..], "spec.modelDeployments"),
        ("two", &[("a", Some(1)), ("b", None)], "modelDeployments[1].weight"),
    ] {
        t.create(route(targets, None).with(json!({"metadata": {"name": name}})));
        t.wait_condition_saying(ROUTE, name, "Ready", "False", &["InvalidSpec", field]);
    }
    t.create(model("a", "Ready"));
    t.create(route(&[("a", None)], None));
    wait_ready(t);
    assert_eq!(t.names(SERVICE, ""), ["r"]);
    let before = t.get(SERVICE, "r");
    t.patch(ROUTE, "r", json!({"spec": {"urlPrefix": "x"}}));
    wait_processing(t, &["InvalidSpec", "spec.urlPrefix"]);
    assert_untouched(t, &before);
}

fn someone_elses_virtual_service_is_untouched(t: &Test, plugin: &Plugin) {
    let theirs = t.create(service(t, &[("theirs", 1)], None));
    t.create(model("a", "Ready"));
    let _host = start(t, plugin);
    for target in ["a", "absent"] {
        t.apply(route(&[(target, Some(1))], None));
        wait_processing(t, &["ApplyFailed", "VirtualService"]);
        assert_untouched(t, &theirs);
    }
}

fn a_target_of_weight_zero_gets_nothing(t: &Test, plugin: &Plugin) {
    t.apply_all([model("a", "Ready"), model("b", "Failed")]);
    let _host = start(t, plugin);
    t.create(route(&[("a", Some(0)), ("b", Some(100))], None));
    wait_processing(t, &["DeploymentsNotReady", ": b"]);
    assert!(!t.exists(SERVICE, "r"));
}

fn a_trailing_slash_is_not_doubled(t: &Test, plugin: &Plugin) {
    let _host = routed(t, plugin);
    t.patch(ROUTE, "r", json!({"spec": {"urlPrefix": "/y/"}}));
    let rules = [json!({"exact": "/y/"}), json!({"prefix": "/y/api"})].map(|uri| json!({"match": [{"uri": uri}]}));
    wait_has(t, SERVICE, "r", &json!({"spec": {"http": rules}}));
    assert_eq!(wait_ready(t)["status"]["edgeUrl"], "https://edge.example/y/");
}

fn an_older_operators_virtual_service_is_taken_over(t: &Test, plugin: &Plugin) {
    t.create(model("a", "Ready"));
    let parent = t.create(route(&[("a", None)], None));
    let older = service(t, &[("a", 100)], None).with(json!({"spec": {"exportTo": ["."]}}));
    let older = create_as_older_operator(t, &owned_by(&parent, &older));
    let _host = start(t, plugin);
    wait_routed(t, &[("a", 100)], None);
    wait_taken_over(t, &older);
    wait_ready(t);
    t.delete(ROUTE, "r");
    t.wait_gone(SERVICE, "r");
}
