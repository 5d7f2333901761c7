//! Why a Go project does not become a plugin.

use std::path::PathBuf;

use windlass_core::plugin::manifest::BadManifest;

use super::versions::{GO, RUNTIME};
use crate::documents;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this project is built with {0}, and Windlass supports Go 1.{oldest} to 1.{newest}; install one of those, \
         or choose it with GOTOOLCHAIN=go1.{newest}.0",
        oldest = GO.start(), newest = GO.end()
    )]
    Toolchain(String),
    #[error(
        "go.mod asks for Go {0}, and Windlass supports 1.{oldest} to 1.{newest}; upgrade Windlass, or build an earlier \
         release of the project",
        oldest = GO.start(), newest = GO.end()
    )]
    NewGo(String),
    #[error("`go {command}` printed something unexpected: {cause}; check that `go` is the Go toolchain")]
    Output { command: &'static str, cause: serde_json::Error },
    #[error(
        "no main package of this module uses sigs.k8s.io/controller-runtime, and only such operators can be built; \
         go to the folder with the operator's go.mod, or name its package with --main"
    )]
    NoRuntime,
    #[error(
        "the project uses controller-runtime {0}, and Windlass needs 0.{oldest} or later; \
         upgrade it with `go get sigs.k8s.io/controller-runtime@v0.{oldest}`",
        oldest = RUNTIME.start()
    )]
    OldRuntime(String),
    #[error("several programs use controller-runtime: {}; choose one with --main", .0.join(", "))]
    SeveralMains(Vec<String>),
    #[error("--main {package}: {problem}; name the folder with the operator's func main, such as ./cmd/manager")]
    NotMain { package: String, problem: String },
    #[error("{0}")]
    Unloadable(String),
    #[error("{} is a name that the build needs for a file of its own; rename it", .0.display())]
    Taken(PathBuf),
    #[error(
        "{0}\nA plugin is built for GOOS=wasip1 without cgo. Move the import to a file with `//go:build !wasip1`, \
         or use a `replace` directive for a version that builds"
    )]
    NotForWasm(String),
    #[error(
        "the code that Windlass adds does not compile with controller-runtime {0}, as reported above, and the newest \
         that it knows is 0.{newest}; upgrade Windlass, or use that version",
        newest = RUNTIME.end()
    )]
    NewRuntime(String),
    #[error(
        "the code that Windlass adds does not compile with controller-runtime {0}, as reported above; run `go mod tidy`, \
         keep the k8s.io modules at the versions that controller-runtime asks for, and if there is a vendor folder, \
         try GOFLAGS=-mod=readonly"
    )]
    Shim(String),
    #[error(
        "the program has {mib} MiB and the limit is {limit} MiB; leave large dependencies out with `//go:build !wasip1`"
    )]
    TooLarge { mib: usize, limit: usize },
    #[error(transparent)]
    Document(#[from] documents::Error),
    #[error("config/ cannot be used: {0}")]
    Config(String),
    #[error("config/ cannot be used: {0}")]
    Manifest(#[from] BadManifest),
}
