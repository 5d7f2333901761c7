//! Why a file cannot be loaded or packaged as a plugin.

use std::{io, path::PathBuf};

use windlass_core::plugin::{
    limits::{COMPONENT_BYTES, MIB},
    manifest::BadManifest,
};

use crate::{bindings::INTERFACE, trap::Trap};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is not a WebAssembly component ({0}); use the .wasm file that `windlass build` writes")]
    NotAComponent(String),
    #[error(
        "it is a core WebAssembly module, not a component; make a plugin of it with `windlass build --from FILE -o PLUGIN`"
    )]
    CoreModule,
    #[error(
        "it is a component for another world: it exports {exports}, not windlass:controller/reconciler; \
         build it with a Windlass SDK or for the world windlass:controller/plugin"
    )]
    OtherWorld { exports: String },
    #[error(
        "it needs an interface that this host lacks: {needs}. This host offers {INTERFACE} and WASI 0.2; \
         upgrade Windlass, or rebuild the plugin with this version's SDK"
    )]
    NewerInterface { needs: String },
    #[error(
        "it has no manifest; add one with `windlass build --from FILE -o PLUGIN`, and do not strip custom sections"
    )]
    NoManifest,
    #[error("it has more than one manifest; package it again with `windlass build --from FILE -o PLUGIN`")]
    SeveralManifests,
    #[error(transparent)]
    BadManifest(#[from] BadManifest),
    #[error(
        "controller {0} has `finalize: true`, but the plugin does not export windlass:controller/finalizer; \
         export it or remove the flag"
    )]
    NoFinalizer(String),
    #[error("its manifest has a hook that needs the export windlass:controller/{0}; export it or remove the hook")]
    NoHookExport(&'static str),
    #[error(
        "it has {0} bytes and the limit is {limit} MiB; build it optimised and without debug information",
        limit = COMPONENT_BYTES / MIB
    )]
    TooLarge(usize),
    #[error(
        "it could not be compiled: {0}; rebuild it with `windlass build`, or give the host more memory if it ran out"
    )]
    CompileFailed(String),
    #[error("the compile cache {} is not usable: {cause}; choose a folder of your own with --cache-dir", dir.display())]
    Cache { dir: PathBuf, cause: io::Error },
    #[error("the WebAssembly runtime cannot start: {0}; raise the process's limits on threads and memory")]
    Runtime(String),
    #[error(
        "the module cannot be made into a component: {0}; build it with a Windlass SDK for wasm32-unknown-unknown or \
         wasm32-wasip2, and without crates that need JavaScript"
    )]
    Wrap(String),
    #[error("it neither has a manifest nor exports windlass:controller/describer; build it with a Windlass SDK")]
    NoDescriber,
    #[error("it failed while stating its manifest: {0}")]
    Describe(Trap),
}

/// An error with its causes, on one line.
pub(crate) fn one_line(error: impl std::fmt::Display) -> String {
    format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" ")
}
