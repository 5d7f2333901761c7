//! The plugin's name and version, which a Go project does not state.

use std::{path::Path, process::Stdio};

use tokio::process::Command;
use windlass_core::{
    plugin::manifest::{Manifest, NAME_BYTES},
    text::{cut, sha256_hex},
};

use crate::documents::read_value;

pub fn name(dir: &Path, module: &str) -> String {
    let project = read_value(&dir.join("PROJECT")).unwrap_or_default();
    let is_major = |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let candidates = project["projectName"].as_str().into_iter().chain(module.rsplit('/').skip_while(is_major));
    candidates.map(|name| label(name, NAME_BYTES)).find(|name| !name.is_empty()).unwrap_or_else(|| "operator".into())
}

/// A DNS label of up to `limit` bytes, or nothing.
pub fn label(text: &str, limit: usize) -> String {
    let words = text.split(|each: char| !each.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut label = Vec::from_iter(words).join("-").to_ascii_lowercase();
    label.truncate(limit);
    label.trim_end_matches('-').into()
}

/// The latest release in the project's history, with the distance from it, if Git knows one.
pub async fn tag(dir: &Path) -> Option<String> {
    let mut git = Command::new("git");
    git.current_dir(dir).stdin(Stdio::null()).kill_on_drop(true);
    let output = git.args(["describe", "--tags", "--abbrev=8", "--match", "v[0-9]*"]).output().await.ok()?;
    Some(cut(String::from_utf8(output.stdout).ok()?.trim().strip_prefix('v')?, 100))
}

/// The hash tells apart the builds of edits that are not committed.
pub fn version(tag: Option<&str>, wasm: &[u8], manifest: &Manifest) -> String {
    let content = sha256_hex(wasm) + &serde_json::to_string(manifest).expect("JSON has string keys");
    format!("{}+{}", tag.unwrap_or("0.0.0"), &sha256_hex(content.as_bytes())[..8])
}
