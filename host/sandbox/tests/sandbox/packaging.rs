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
