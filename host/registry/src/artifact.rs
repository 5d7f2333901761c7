//! The CNCF Wasm OCI layout: a config that describes the component, and one `application/wasm` layer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};
use windlass_core::{
    plugin::{limits::COMPONENT_BYTES, manifest::Manifest},
    text::sha256_hex,
};

use crate::error::Error;

pub(crate) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONTAINER_CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const TITLE: &str = "org.opencontainers.image.title";

#[derive(Deserialize)]
pub(crate) struct ImageManifest {
    config: Descriptor,
    pub layers: Vec<Descriptor>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: i64,
    pub annotations: Option<BTreeMap<String, String>>,
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256_hex(bytes))
}

/// The hex part of a well-formed digest, which is safe in a URL and as a file name.
pub(crate) fn digest_hex(digest: &str) -> Option<&str> {
    let is_hex = |hex: &&str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    digest.strip_prefix("sha256:").filter(is_hex)
}

pub(crate) fn is_intact(bytes: &[u8], descriptor: &Descriptor) -> bool {
    usize::try_from(descriptor.size) == Ok(bytes.len()) && digest_of(bytes) == descriptor.digest
}

/// The layer that holds the component. The types that oras and older Wasm tools give it are accepted too.
pub(crate) fn component_layer(image: &str, manifest: &[u8]) -> Result<Descriptor, Error> {
    let refuse = |what: &str| Error::NotAPlugin { image: image.into(), what: what.into() };
    let value: Value = serde_json::from_slice(manifest).unwrap_or_default();
    if value["manifests"].is_array() {
        return Err(refuse("an image index (a multi-platform container image)"));
    }
    let manifest: ImageManifest =
        serde_json::from_value(value).map_err(|_| refuse("something other than an OCI image manifest"))?;
    let is_component = |layer: &Descriptor| {
        let title = layer.annotations.as_ref().and_then(|annotations| annotations.get(TITLE));
        layer.media_type == LAYER_TYPE
            || layer.media_type.ends_with("+wasm")
            || title.is_some_and(|title| title.ends_with(".wasm"))
    };
    let mut components = manifest.layers.into_iter().filter(is_component);
    let is_container = CONTAINER_CONFIG_TYPES.contains(&&*manifest.config.media_type);
    match (components.next(), components.next()) {
        (None, _) if is_container => Err(refuse("a container image")),
        (None, _) => Err(refuse("an artifact with no application/wasm layer")),
        (Some(_), Some(_)) => Err(refuse("an artifact with several Wasm layers")),
        (Some(layer), None) if layer.size > COMPONENT_BYTES as i64 => {
            Err(Error::TooLarge { what: format!("the layer of {image}"), limit: COMPONENT_BYTES })
        }
        (Some(layer), None) => Ok(layer),
    }
}

/// A plugin as it is pushed. It depends on the component's bytes alone, so its digest can be reproduced.
pub(crate) struct Artifact {
    pub manifest: Vec<u8>,
    pub config: Vec<u8>,
}

impl Artifact {
    pub fn new(component: &[u8], plugin: &Manifest) -> Result<Self, wasmparser::BinaryReaderError> {
        let layer_digest = digest_of(component);
        // The layout requires a time.
        let config = canonical(json!({
            "created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2",
            "layerDigests": [layer_digest], "component": interface(component)?,
        }));
        let mut annotations =
            BTreeMap::from([(TITLE, &plugin.name), ("org.opencontainers.image.version", &plugin.version)]);
        if !plugin.description.is_empty() {
            annotations.insert("org.opencontainers.image.description", &plugin.description);
        }
        let manifest = canonical(json!({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "annotations": annotations,
            "config": {"mediaType": CONFIG_TYPE, "digest": digest_of(&config), "size": config.len()},
            "layers": [{
                "mediaType": LAYER_TYPE, "digest": layer_digest, "size": component.len(),
                "annotations": {TITLE: format!("{}.wasm", plugin.name)},
            }],
        }));
        Ok(Self { manifest, config })
    }
}

/// The digest that `windlass push` gives this component in any registry.
pub fn digest_when_pushed(component: &[u8], plugin: &Manifest) -> Option<String> {
    Artifact::new(component, plugin).ok().map(|artifact| digest_of(&artifact.manifest))
}

/// Sorted, whichever features another crate turns on in serde_json.
fn canonical(mut value: Value) -> Vec<u8> {
    value.sort_all_objects();
    value.to_string().into_bytes()
}

/// The names that the outermost component imports and exports.
fn interface(component: &[u8]) -> Result<Value, wasmparser::BinaryReaderError> {
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(json!({"imports": imports, "exports": exports}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer_of(config: &str, layers: &[(&str, &str, i64)]) -> Result<String, String> {
        let descriptor = |kind: &str, title: &str, size: i64| json!({"mediaType": kind, "digest": digest_of(b""), "size": size, "annotations": {TITLE: title}});
        let layers: Vec<_> = layers.iter().map(|(kind, title, size)| descriptor(kind, title, *size)).collect();
        let manifest = json!({"schemaVersion": 2, "config": descriptor(config, "", 2), "layers": layers});
        component_layer("r.example/p", &canonical(manifest)).map(|layer| layer.media_type).map_err(|e| e.to_string())
    }

    #[test]
    fn the_component_is_found_beside_other_files() {
        assert_eq!(layer_of(CONFIG_TYPE, &[("text/plain", "README", 1), (LAYER_TYPE, "", 8)]).unwrap(), LAYER_TYPE);
        assert_eq!(layer_of("empty", &[("tar", "p.wasm", 8)]).unwrap(), "tar");
    }

    #[test]
    fn other_things_are_named_for_what_they_are() {
        let refused = |result: Result<String, String>, words| assert!(result.unwrap_err().contains(words), "{words}");
        refused(layer_of(CONTAINER_CONFIG_TYPES[0], &[("tar", "", 8)]), "is a container image");
        refused(layer_of("chart", &[("tar", "", 8)]), "no application/wasm layer");
        refused(layer_of(CONFIG_TYPE, &[(LAYER_TYPE, "", 8), (LAYER_TYPE, "", 8)]), "several");
        refused(layer_of(CONFIG_TYPE, &[(LAYER_TYPE, "", 1 << 40)]), "larger than the limit");
        assert!(component_layer("p", br#"{"manifests": []}"#).unwrap_err().to_string().contains("image index"));
        assert_eq!(component_layer("p", b"<html>").unwrap_err().reason(), "NotAPlugin");
    }

    #[test]
    fn only_a_well_formed_digest_can_become_a_path() {
        assert!(digest_hex(&digest_of(b"")).is_some());
        assert!(digest_hex(&format!("sha256:{}a", "../".repeat(21))).is_none());
    }
}
