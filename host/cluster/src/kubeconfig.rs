//! Finds the cluster as kubectl does, except that a kubeconfig which does not load is always an error.
//!
//! kube's `Config::infer` turns to the Pod's own cluster after any error, so a typo would act on the wrong cluster.

use std::{
    env,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};
use windlass_core::abi::error::Error;

/// `file` and `context` are the values of `--kubeconfig` and `--context`.
pub async fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    let files = match file {
        Some(file) => vec![file.to_owned()],
        None => default_files()?,
    };
    if files.is_empty() {
        return in_cluster(context);
    }
    let mut merged = Kubeconfig::default();
    for file in &files {
        merged = Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| unreadable(file, &error))?;
    }
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| {
        Error::invalid(format!("cannot use the kubeconfig: {error}; `kubectl config get-contexts` lists its contexts"))
    })
}

/// Empty only if `KUBECONFIG` names no file and there is no `~/.kube/config`.
fn default_files() -> Result<Vec<PathBuf>, Error> {
    let variable = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<PathBuf> = env::split_paths(&variable).filter(|file| !file.as_os_str().is_empty()).collect();
    if listed.is_empty() {
        let default = env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(default.into_iter().filter(|file| may_exist(file)).collect());
    }
    let files: Vec<PathBuf> = listed.into_iter().filter(|file| may_exist(file)).collect();
    if files.is_empty() {
        return Err(not_configured(&format!("no file of KUBECONFIG={} exists", variable.display())));
    }
    Ok(files)
}

/// A file that cannot be looked at, or a broken link, is not skipped: reading it reports the cause.
fn may_exist(file: &Path) -> bool {
    !file.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn in_cluster(context: Option<&str>) -> Result<Config, Error> {
    if let Some(context) = context {
        return Err(not_configured(&format!("there is no kubeconfig to hold the context {context:?}")));
    }
    Config::incluster()
        .map_err(|error| not_configured(&format!("there is no kubeconfig, and no Pod's account: {error}")))
}

fn not_configured(why: &str) -> Error {
    Error::invalid(format!("no cluster is configured: set KUBECONFIG or pass --kubeconfig ({why})"))
}

fn unreadable(file: &Path, error: &KubeconfigError) -> Error {
    let why = match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        // The snippet would show the lines around the error, which may hold a token or a key.
        KubeconfigError::Parse(error) => error.without_snippet().to_string(),
        error => error.to_string(),
    };
    Error::invalid(format!("cannot read the kubeconfig {}: {why}; check --kubeconfig or KUBECONFIG", file.display()))
}
