//! Runs cargo.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::error::Error;

const DEFAULT_TARGET: &str = "wasm32-unknown-unknown";

fn cargo(dir: &Path) -> Command {
    let program = PathBuf::from(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // A relative path means relative to where the user is, not to the project.
    let is_path = program.components().count() > 1;
    let mut command = Command::new(if is_path { std::path::absolute(&program).unwrap_or(program) } else { program });
    command.current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

fn missing_cargo(cause: std::io::Error) -> Error {
    let remedy = "install Rust from https://rustup.rs, then run `rustup target add wasm32-unknown-unknown`";
    Error::MissingTool { program: "cargo".into(), cause, remedy }
}

/// The workspace's profile `plugin` if it has one, as projects from `windlass new` do.
async fn profile(dir: &Path) -> Result<&'static str, Error> {
    let mut locate = cargo(dir);
    let located = locate.args(["locate-project", "--workspace", "--message-format", "plain"]).output().await;
    let root = String::from_utf8_lossy(&located.map_err(missing_cargo)?.stdout).trim_end().to_owned();
    // If the manifest is broken, the build says how.
    let manifest = fs::read_to_string(root).unwrap_or_default();
    Ok(if manifest.lines().any(|line| line.trim().starts_with("[profile.plugin]")) { "plugin" } else { "release" })
}

/// Returns the module or component that cargo wrote.
pub async fn compile(dir: &Path, target: Option<&str>) -> Result<PathBuf, Error> {
    let target = target.unwrap_or(DEFAULT_TARGET);
    let mut command = cargo(dir);
    command.args(["build", "--lib", "--profile", profile(dir).await?, "--target", target]);
    let mut child = command.arg("--message-format=json-diagnostic-rendered-ansi").spawn().map_err(missing_cargo)?;
    let mut messages = Messages { manifest: dir.join("Cargo.toml"), ..Messages::default() };
    if let Some(stdout) = child.stdout.take() {
        let mut lines = BufReader::new(stdout).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            if let Some(diagnostic) = messages.read(&line) {
                anstream::eprint!("{diagnostic}");
            }
        }
    }
    match child.wait().await.map_err(missing_cargo)? {
        status if status.success() => messages.wasm.ok_or(Error::NoLibrary(messages.manifest)),
        _ if messages.lacks_target => Err(Error::MissingTarget(target.into())),
        status => Err(Error::Failed { program: "cargo", status }),
    }
}

#[derive(Default)]
struct Messages {
    manifest: PathBuf,
    wasm: Option<PathBuf>,
    lacks_target: bool,
}

impl Messages {
    /// Returns what the user should see of this line.
    fn read(&mut self, line: &[u8]) -> Option<String> {
        let message: Value = serde_json::from_slice(line).ok()?;
        if message["reason"] == "compiler-artifact" && message["manifest_path"].as_str() == self.manifest.to_str() {
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            self.wasm = Some(files.find(|file| file.ends_with(".wasm"))?.into());
        }
        let diagnostic = message["message"]["rendered"].as_str()?;
        self.lacks_target |= diagnostic.contains("target may not be installed");
        // Without a standard library, hundreds of errors follow that only hide the cause.
        (!self.lacks_target).then(|| diagnostic.to_owned())
    }
}
