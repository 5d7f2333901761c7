//! Plugin files, PEM files and trusted roots that the user names.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use windlass_core::{
    crd::verify::TRUSTED_ROOT_BYTES,
    plugin::{
        limits::{COMPONENT_BYTES, MIB},
        manifest::Manifest,
    },
};
use windlass_registry::Resolved;

/// Larger than a system's whole bundle of CAs.
const PEM_BYTES: usize = MIB;

/// A plugin that has not been compiled.
pub struct Packaged {
    pub component: Vec<u8>,
    pub manifest: Manifest,
    /// None for a file.
    pub origin: Option<Resolved>,
}

impl Packaged {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let component = read_component(path)?;
        let manifest = windlass_sandbox::read_manifest(&component).with_context(|| path.display().to_string())?;
        Ok(Self { component, manifest, origin: None })
    }
}

/// For the commands that run single passes with no cluster.
pub fn not_for_resident(command: &str) -> String {
    format!(
        "`windlass {command}` does not apply to a resident plugin, such as a Go operator, which needs an API server; \
         run the project's own tests, or try it with `windlass dev`"
    )
}

pub fn read_component(path: &Path) -> anyhow::Result<Vec<u8>> {
    read(path, COMPONENT_BYTES, "the .wasm file that `windlass build` makes")
}

/// Public keys or certificates. The text may end up in a ControllerPlugin, which many can read.
pub fn read_pem(path: &Path) -> anyhow::Result<String> {
    let text = String::from_utf8_lossy(&read(path, PEM_BYTES, "a PEM file")?).into_owned();
    ensure!(!text.contains("PRIVATE KEY"), "{} holds a private key; give only the public part", path.display());
    Ok(text)
}

pub fn read_trusted_root(path: &Path) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&read(path, TRUSTED_ROOT_BYTES, "a Sigstore trusted_root.json")?).into_owned())
}

fn read(path: &Path, limit: usize, wanted: &str) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}; give {wanted}", path.display()))?;
    ensure!(bytes.len() <= limit, "{} is larger than the limit of {limit} bytes; give {wanted}", path.display());
    Ok(bytes)
}
