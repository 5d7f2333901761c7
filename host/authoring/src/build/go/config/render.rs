//! Reads the objects of `config/`, through kustomize if the project uses it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use serde_json::Value;
use tokio::process::Command;

use super::Config;
use crate::{
    build::{
        self, cannot,
        go::{Error, tool},
    },
    documents::read_objects,
};

/// The oldest supported Go can build it.
const KUSTOMIZE: &str = "sigs.k8s.io/kustomize/kustomize/v5@v5.7.1";
const PLAIN_FILES: [&str; 3] = ["rbac/role.yaml", "webhook/manifests.yaml", "manager/manager.yaml"];

pub async fn read(go: &tool::Go, scratch: &Path) -> Result<Config, build::Error> {
    let config = go.dir.join("config");
    let default = config.join("default");
    if !["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| default.join(name).is_file()) {
        return Ok(Config { objects: objects(&plain_files(&config))?, is_rendered: false });
    }
    let Output { status, stdout, stderr } = kustomize(go, &default, scratch).await?;
    if !status.success() {
        anstream::eprint!("{}", String::from_utf8_lossy(&stderr));
        return Err(build::Error::Failed { program: "kustomize on config/default", status });
    }
    let file = scratch.join("rendered.yaml");
    fs::write(&file, stdout).map_err(cannot("write", &file))?;
    Ok(Config { objects: objects(&[file])?, is_rendered: true })
}

pub fn plain_files(config: &Path) -> Vec<PathBuf> {
    let crds = fs::read_dir(config.join("crd/bases")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(crds.filter(|file| file.extension().is_some_and(|it| it == "yaml" || it == "yml")));
    files.sort();
    files.extend(PLAIN_FILES.iter().map(|name| config.join(name)).filter(|file| file.exists()));
    files
}

pub fn objects(files: &[PathBuf]) -> Result<Vec<Value>, Error> {
    let mut all = Vec::new();
    for file in files {
        all.extend(read_objects(file)?.into_iter().map(|(_, object)| object));
    }
    Ok(all)
}

async fn kustomize(go: &tool::Go, dir: &Path, scratch: &Path) -> Result<Output, build::Error> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        match Command::new(program).arg(verb).arg(dir).stdin(Stdio::null()).kill_on_drop(true).output().await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => {
                return Err(build::Error::MissingTool { program: program.into(), cause, remedy: "install it again" });
            }
            Ok(output) => return Ok(output),
        }
    }
    anstream::eprintln!("   Rendering config/default with {KUSTOMIZE}, as neither kustomize nor kubectl is on PATH");
    let mut command = go.command();
    // It runs on this machine, and is no part of the project's module or workspace.
    command.current_dir(scratch).env("GOWORK", "off").env_remove("GOOS").env_remove("GOARCH");
    tool::output(command.args(["run", "-mod=readonly", KUSTOMIZE, "build"]).arg(dir)).await
}
