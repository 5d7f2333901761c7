//! Why a build fails.

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use windlass_sandbox::LoadError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{} is not a plugin project: it has neither Cargo.toml nor plugin.py; go to a project's folder, \
         or start one with `windlass new NAME`",
        .0.display()
    )]
    NotAProject(PathBuf),
    #[error("{program} cannot be run: {cause}; {remedy}")]
    MissingTool { program: String, cause: io::Error, remedy: &'static str },
    #[error("Rust's standard library for {0} is not installed; run `rustup target add {0}`")]
    MissingTarget(String),
    #[error("{program} failed ({status}); correct what it reports above")]
    Failed { program: &'static str, status: ExitStatus },
    #[error("{} makes no plugin; in its [lib] section set crate-type = [\"cdylib\"], or go to the plugin's own crate", .0.display())]
    NoLibrary(PathBuf),
    #[error("{} is missing; restore it with `windlass new --update-sdk FOLDER`", .0.display())]
    NoSdk(PathBuf),
    #[error("a Python plugin has no choice of target; leave out --target")]
    TargetForPython,
    #[error("the CRD name {0:?} is not of the form plural.example.com; correct it in the plugin")]
    CrdName(String),
    #[error("{}: {cause}", file.display())]
    Package { file: PathBuf, cause: LoadError },
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: io::Error },
}

pub(crate) fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { verb, path: path.to_owned(), cause }
}
