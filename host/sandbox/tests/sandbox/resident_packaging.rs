//! From a module for WASI preview 1 to a resident plugin.

use serde_json::json;
use windlass_core::plugin::manifest::Manifest;
use windlass_sandbox::{Package, read_manifest, with_manifest};

use crate::{guest::*, support::*};

const MODULE: &str = r#"(module
    (import "wasi_snapshot_preview1" "random_get" (func (param i32 i32) (result i32)))
    (import "windlass:resident/io@1.0.0" "next-ready" (func $next (result i64)))
    (memory (export "memory") 1)
    (func (export "windlass:resident/program@1.0.0#turn") (result i64) call $next))"#;

fn resident() -> Manifest {
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a.b.c"}});
    let manifest = json!({
        "manifestVersion": 1, "name": "shop", "version": "1", "crds": [crd], "conversions": ["a.b.c"],
        "resident": {"process": {"namespace": "shop"}},
    });
    Manifest::parse(manifest.to_string().as_bytes()).unwrap()
}

fn plugin() -> Vec<u8> {
    Package::resident(wat::parse_str(MODULE).unwrap(), &resident()).unwrap().component
}

#[tokio::test]
async fn a_module_becomes_the_same_plugin_each_time() {
    assert_eq!(read_manifest(&plugin()).unwrap(), resident());
    let (sandbox, _dir) = sandbox();
    assert!(sandbox.package(plugin()).await.unwrap().component == plugin());
}

#[test]
fn the_manifest_and_the_export_must_agree() {
    for (component, manifest) in [(plugin(), manifest()), (Guest::default().plugin(), json!(resident()))] {
        let mixed = with_manifest(&component, manifest.to_string().as_bytes()).unwrap();
        assert_says(read_manifest(&mixed).unwrap_err(), &["`resident`", "windlass:resident/program"]);
    }
    assert_says(Package::resident(wat::parse_str("(module)").unwrap(), &resident()).err().unwrap(), &["turn"]);
}
