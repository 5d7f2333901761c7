//! Runs componentize-py.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::Command;

use super::{error::Error, layout::SDK_DIR};

const PROGRAM: &str = "componentize-py";

/// Returns the component, which is written into `scratch`.
pub async fn compile(dir: &Path, scratch: &Path) -> Result<PathBuf, Error> {
    let sdk = dir.join(SDK_DIR);
    if !sdk.join("windlass").is_dir() {
        return Err(Error::NoSdk(sdk));
    }
    let component = scratch.join("plugin.wasm");
    let venv = dir.join(".venv");
    let own_program = venv.join("bin").join(PROGRAM);
    let mut command = Command::new(if own_program.is_file() { own_program } else { PROGRAM.into() });
    if venv.is_dir() {
        // This is how componentize-py finds the packages that the plugin imports.
        command.env("VIRTUAL_ENV", venv);
    }
    command.current_dir(dir).stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
    command.arg("--quiet").arg("--wit-path").arg(sdk.join("wit")).args(["--world", "full-plugin", "componentize"]);
    command.arg("--python-path").arg(dir).arg("--python-path").arg(&sdk);
    let status = command.arg("windlass_entry").arg("--output").arg(&component).status().await.map_err(|cause| {
        let remedy = "in the project, run `python3 -m venv .venv && .venv/bin/pip install 'componentize-py~=0.25.1'`";
        Error::MissingTool { program: PROGRAM.into(), cause, remedy }
    })?;
    if status.success() { Ok(component) } else { Err(Error::Failed { program: PROGRAM, status }) }
}
