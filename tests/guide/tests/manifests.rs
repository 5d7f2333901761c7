//! The SDK does not depend on the host, so this is where the two must agree.

use serde_json::json;
use windlass_core::plugin::{manifest::Manifest, settings::Settings};

#[test]
fn the_host_takes_the_guides_manifest_and_checks_its_settings() {
    let manifest = Manifest::parse(guide::windlass_manifest().to_string().as_bytes()).unwrap();
    let controllers = manifest.controllers.iter().map(|each| (each.name.as_str(), each.owns_status, each.finalize));
    assert_eq!(Vec::from_iter(controllers), [("guide", true, false), ("directory", false, true)]);

    let filled = Settings::check(&manifest, json!({"image": "web:2"})).unwrap();
    assert_eq!(*filled.value(), json!({"image": "web:2", "recheckAfter": "5m"}));
    let refusal =
        Settings::check(&manifest, json!({"imgae": "web:2", "recheckAfter": "soon"})).unwrap_err().to_string();
    assert!(refusal.contains("imgae") && refusal.contains("recheckAfter"), "{refusal}");
}

#[test]
fn the_host_takes_the_guides_hooks() {
    let manifest = Manifest::parse(guide::hooks::windlass_manifest().to_string().as_bytes()).unwrap();
    let hooks = manifest.hooks.iter().map(|hook| format!("{} {} {}", hook.type_, hook.name, hook.reads.len()));
    assert_eq!(Vec::from_iter(hooks), ["mutate pool 0", "validate pool 1"]);
    assert_eq!(manifest.conversions, ["pools.example.com"]);
}

#[test]
fn the_host_takes_the_manifest_in_the_reference() {
    let mut blocks = include_str!("../../../docs/manifest.md").split("```");
    Manifest::parse(blocks.find_map(|block| block.strip_prefix("json\n")).unwrap().as_bytes()).unwrap();
}
