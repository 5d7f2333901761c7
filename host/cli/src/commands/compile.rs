//! `windlass compile`: the process in which the host compiles a plugin.

use std::{env, path::PathBuf, process::ExitCode};

use windlass_sandbox::{Compiler, Sandbox};

#[derive(clap::Args)]
pub struct Args {
    address_space: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    windlass_sandbox::compile_as_child(&args.address_space).map_err(anyhow::Error::msg)?;
    Ok(ExitCode::SUCCESS)
}

/// `$WINDLASS_CACHE_DIR`, or else `windlass` in the user's cache folder.
pub fn default_cache_dir() -> PathBuf {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    set("WINDLASS_CACHE_DIR").unwrap_or_else(|| {
        let caches = set("XDG_CACHE_HOME").or_else(|| set("HOME").map(|home| home.join(".cache")));
        caches.unwrap_or_else(env::temp_dir).join("windlass")
    })
}

/// A sandbox that compiles by way of this command.
pub fn sandbox(cache_dir: Option<PathBuf>) -> anyhow::Result<Sandbox> {
    Ok(Sandbox::new(cache_dir.unwrap_or_else(default_cache_dir), Compiler::this_program())?)
}
