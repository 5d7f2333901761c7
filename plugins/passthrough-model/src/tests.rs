use windlass_sdk::{Mode, prelude::*, testing::Cluster};

use super::*;

fn cluster() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.settings(json!({
        "baseDomain": "example.com",
        "externalGatewayName": "outer",
        "externalGatewayNamespace": "",
        "internalGatewayName": "inner",
        "oidcIssuerURL": "https://id.example",
    }));
    cluster
}

fn model(pointer: &str, value: Value) -> Value {
    let mut model = json!({"metadata": {"name": "p"}, "spec": {
        "provider": {"hostname": "provider.example", "credentialSecretName": "upstream", "schemaVersion": "api/v1"},
        "access": {"groups": ["llm"]},
        "models": {"declared": ["one"]},
        "endpoints": {},
    }});
    *model.pointer_mut(pointer).unwrap() = value;
    model
}

#[test]
fn each_check_names_its_field_in_all_three_conditions() {
    for (pointer, value, words) in [
        ("/spec/access", json!({}), "spec.access"),
        ("/spec/provider/hostname", json!("https://x"), "spec.provider.hostname \"https://x\""),
        ("/spec/provider/credentialSecretName", json!(" "), "credentialSecretName"),
        ("/spec/models", json!({}), "spec.models"),
        ("/spec/models/declared", json!(["one", " "]), "declared[1]"),
        ("/metadata/name", json!("p".repeat(64)), "63"),
    ] {
        let passed = cluster().pass::<Passthrough>(model(pointer, value));
        let named =
            passed.conditions.iter().filter(|each| each.reason == "BuildFailed" && each.message.contains(words));
        assert_eq!((named.count(), passed.next), (3, Next::WhenChanged), "{:?}", passed.conditions);
    }
}

#[test]
fn empty_values_count_as_unset() {
    let passed = cluster().pass::<Passthrough>(model("/spec/provider/schemaVersion", json!("")));
    assert_eq!(passed.planned("backend/AIServiceBackend")["spec"]["schema"]["prefix"], "v1");
    let route = passed.planned("external/route");
    assert_eq!(route["spec"]["parentRefs"][0]["namespace"], "envoy-gateway-system");
}

#[test]
fn the_key_store_of_an_llm_model_is_left_alone_and_nothing_is_published() {
    let theirs =
        object::<Secret>("p-api-keys", json!({"metadata": {"labels": {"app.kubernetes.io/name": "llmmodel"}}}));
    let mut cluster = cluster();
    let passed =
        cluster.put(&theirs).pass::<Passthrough>(model("/spec/endpoints", json!({"internal": {"enabled": false}})));
    let reasons: Vec<_> = passed.conditions.iter().map(|condition| condition.reason.as_str()).collect();
    assert_eq!((reasons, passed.next), (vec!["ApplyFailed", "ApplyFailed", "EndpointDisabled"], Next::Retry));
    let plan = passed.plan.unwrap();
    let modes = ["keys/secret", "backend/Backend", "external/route", "internal/route"]
        .map(|key| plan.child(key).unwrap().mode());
    assert_eq!(modes, [Mode::Create, Mode::Keep, Mode::Keep, Mode::Delete]);
}

#[test]
fn a_failed_gateway_write_is_retried_in_a_minute_and_the_key_store_sooner() {
    for (kind, next) in [("Backend", Next::After(Duration::seconds(60))), ("ConfigMap", Next::Retry)] {
        let passed =
            cluster().fail_writes(kind, Cause::Forbidden).pass::<Passthrough>(model("/spec/endpoints", json!({})));
        assert!(passed.condition("BackendConfigured").message.starts_with(kind));
        assert_eq!(passed.next, next);
    }
}

#[test]
fn a_missing_crd_of_llm_models_is_no_collision_and_any_other_read_error_refuses() {
    for (cause, is_admitted) in [(Cause::NotInstalled, true), (Cause::Unavailable, false)] {
        let model = model("/spec/endpoints", json!({}));
        let reviewed = cluster().fail_reads("LLMModel", cause).hooks::<Passthrough>().create(model);
        assert_eq!(reviewed.is_admitted(), is_admitted);
    }
}
