//! From a module or component to a plugin.

use serde_json::{Value, json};
use windlass_core::{abi::report::Report, plugin::limits::Limits};

use crate::{guest::*, support::*};

fn describing(change: impl FnOnce(&mut Value)) -> Guest {
    let mut manifest = manifest();
    change(&mut manifest);
    Guest { describes: Some(manifest), ..Guest::default() }
}

#[tokio::test]
async fn a_core_module_becomes_the_same_plugin_each_time() {
    let (sandbox, _dir) = sandbox();
    let guest = describing(|manifest| manifest["controllers"][0]["finalize"] = json!(true));
    let plugin = sandbox.package(guest.core_module()).await.unwrap().component;
    assert!(sandbox.package(guest.core_module()).await.unwrap().component == plugin);
    assert!(sandbox.package(plugin.clone()).await.unwrap().component == plugin);

    let mut instance = Subject::load(&sandbox, plugin).await.instance(Limits::default()).await.unwrap();
    assert_eq!(instance.finalize().await, Ok(Ok(Some(Report::default()))));
}

#[tokio::test]
async fn an_older_manifest_is_replaced_and_kept_only_without_a_describer() {
    let (sandbox, _dir) = sandbox();
    let newer = describing(|manifest| manifest["version"] = json!("2"));
    assert_eq!(sandbox.package(newer.plugin()).await.unwrap().manifest.version, "2");
    assert_eq!(sandbox.package(Guest::default().plugin()).await.unwrap().manifest.version, "1");
}

#[tokio::test]
async fn what_cannot_be_packaged_is_explained() {
    let (sandbox, _dir) = sandbox();
    let error = async |wasm| sandbox.package(wasm).await.err().unwrap();
    let for_browsers = wat::parse_str(r#"(module (import "wbg" "alert" (func)))"#).unwrap();
    assert_says(error(for_browsers).await, &["cannot be made into a component", "wbg"]);
    assert_says(error(wat::parse_str("(module)").unwrap()).await, &["exports nothing", "Windlass SDK"]);
    assert_says(error(Guest::default().core_module()).await, &["describer"]);
    assert_says(error(describing(|m| m["name"] = json!("Web")).core_module()).await, &["lower-case"]);
    let trapping = Guest { items: "(func $start unreachable) (start $start)".into(), ..describing(|_| {}) };
    assert_says(error(trapping.core_module()).await, &["while stating its manifest", "unreachable"]);
}

#[tokio::test]
async fn a_parents_crd_gains_what_the_host_writes_and_loses_nothing() {
    let (sandbox, _dir) = sandbox();
    let crd = |name: &str, roots: &[Value]| {
        let versions = Vec::from_iter(roots.iter().map(|root| json!({"schema": {"openAPIV3Schema": root}})));
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {"versions": versions},
        })
    };
    let own_conditions =
        json!({"type": "array", "items": {"properties": {"severity": {}, "reason": {"type": "string"}}}});
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let roots = [
        json!({"type": "object"}),
        json!({"x-kubernetes-preserve-unknown-fields": true}),
        json!({"properties": {"status": {"properties": {"id": {}, "conditions": own_conditions}}}}),
        json!({"properties": {"status": map}}),
    ];
    let other = crd("themes.example.com", &roots);
    let guest = describing(|manifest| manifest["crds"] = json!([crd("sites.example.com", &roots), other]));
    let crds = sandbox.package(guest.core_module()).await.unwrap().manifest.crds;

    assert_eq!(crds[1], other);
    let versions = crds[0]["spec"]["versions"].as_array().unwrap();
    assert!(versions.iter().all(|version| version["subresources"] == json!({"status": {}})));
    let status = |index: usize| &versions[index]["schema"]["openAPIV3Schema"]["properties"]["status"];
    let names = |schema: &Value| Vec::from_iter(schema["properties"].as_object().unwrap().keys().cloned());
    assert_eq!(names(status(0)), ["conditions", "observedGeneration"]);
    assert_eq!(status(1)["x-kubernetes-preserve-unknown-fields"], true);
    assert_eq!(names(status(2)), ["conditions", "id", "observedGeneration"]);
    let condition = &status(2)["properties"]["conditions"]["items"];
    assert_eq!(
        names(condition),
        ["lastTransitionTime", "message", "observedGeneration", "reason", "severity", "status", "type"]
    );
    assert_eq!((&condition["properties"]["reason"], condition.get("required")), (&json!({"type": "string"}), None));
    assert_eq!(*status(3), map);
}
