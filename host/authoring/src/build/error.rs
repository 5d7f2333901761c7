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
        "{} is not a plugin project: it has no Cargo.toml, plugin.py or go.mod; go to a project's folder, \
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
    #[error("only a Rust plugin has a choice of target; leave out --target")]
    TargetWithoutRust,
    #[error("only a Go project has a main package; leave out --main")]
    MainWithoutGo,
    #[error(transparent)]
    Go(#[from] super::go::Error),
    #[error("the CRD name {0:?} is not of the form plural.example.com; correct it in the plugin")]
    CrdName(String),
    #[error("{}: {cause}", file.display())]
    Package { file: PathBuf, cause: LoadError },
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    /// Whether an edit to the project can cure it.
    pub fn is_in_sources(&self) -> bool {
        match self {
            Self::Go(error) => !matches!(error, super::go::Error::Toolchain(_) | super::go::Error::SeveralMains(_)),
            other => matches!(other, Self::Failed { .. } | Self::Package { .. }),
        }
    }
}

pub(crate) fn cannot(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { verb, path: path.to_owned(), cause }
}
