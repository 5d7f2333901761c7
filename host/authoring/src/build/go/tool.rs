//! Runs `go`.

use std::{
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::process::Command;

use super::{
    Error,
    versions::{check_required, check_toolchain},
};
use crate::build;

/// The toolchain that Go selects for one project.
pub struct Go {
    pub dir: PathBuf,
    /// Such as `go1.26.1`.
    pub version: String,
    /// Whether the user's GOFLAGS would let it edit `go.mod`.
    would_edit: bool,
}

impl Go {
    pub async fn select(dir: &Path) -> Result<Self, build::Error> {
        let mut go = Self { dir: dir.to_owned(), version: String::new(), would_edit: false };
        let env: Vec<Value> = json("env", go.command().args(["env", "-json", "GOVERSION", "GOFLAGS"])).await?;
        let variable = |name: &str| env.first().and_then(|env| env[name].as_str()).unwrap_or_default();
        go.version = variable("GOVERSION").into();
        go.would_edit = variable("GOFLAGS").split_whitespace().any(|flag| flag.ends_with("-mod=mod"));
        check_toolchain(&go.version)?;
        Ok(go)
    }

    /// The path of the project's module.
    pub async fn module(&self) -> Result<String, build::Error> {
        let file: Vec<Value> = json("mod edit", self.command().args(["mod", "edit", "-json"])).await?;
        // Go would only ask for a later toolchain, which would be refused in turn.
        file.first().and_then(|file| file["Go"].as_str()).map_or(Ok(()), check_required)?;
        let path = file.first().and_then(|file| file["Module"]["Path"].as_str()).filter(|path| !path.is_empty());
        Ok(path.ok_or_else(|| Error::Unloadable("go.mod names no module; add a line `module NAME`".into()))?.into())
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("go");
        // Go believes PWD if that leads to the same folder, and would then name files by way of a link.
        command.current_dir(&self.dir).env("PWD", &self.dir).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// `go list` or `go build`, which must agree on the files of each package.
    pub fn for_wasm(&self, verb: &str, overlay: Option<&Path>) -> Command {
        let mut command = self.command();
        command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
        // The repository's state would make the first build, which adds dist/, differ from the second.
        command.args([verb, "-trimpath", "-tags", "timetzdata", "-buildvcs=false"]);
        command.args(self.would_edit.then_some("-mod=readonly"));
        if let Some(overlay) = overlay {
            command.arg("-overlay").arg(overlay);
        }
        command
    }
}

/// What Go says meanwhile, such as which modules it downloads, goes to the user.
pub async fn output(command: &mut Command) -> Result<Output, build::Error> {
    let run = async { command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn()?.wait_with_output().await };
    run.await.map_err(|cause| build::Error::MissingTool {
        program: "go".into(),
        cause,
        remedy: "install Go from https://go.dev/dl and put it on PATH",
    })
}

/// The JSON values that a command prints.
pub async fn json<T: DeserializeOwned>(name: &'static str, command: &mut Command) -> Result<Vec<T>, build::Error> {
    let Output { status, stdout, .. } = output(command).await?;
    if !status.success() {
        return Err(build::Error::Failed { program: "go", status });
    }
    let values: Result<_, _> = serde_json::Deserializer::from_slice(&stdout).into_iter().collect();
    Ok(values.map_err(|cause| Error::Output { command: name, cause })?)
}
