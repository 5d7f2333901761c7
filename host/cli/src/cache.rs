//! The folder of compiled and pulled plugins.

use std::{env, path::PathBuf};

use windlass_sandbox::{Compiler, Sandbox};

#[derive(clap::Args)]
pub struct CacheOptions {
    /// Where compiled and pulled plugins are kept [default: $WINDLASS_CACHE_DIR, or ~/.cache/windlass]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheOptions {
    pub fn dir(&self) -> PathBuf {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        self.cache_dir.clone().or_else(|| set("WINDLASS_CACHE_DIR")).unwrap_or_else(|| {
            let caches = set("XDG_CACHE_HOME").or_else(|| set("HOME").map(|home| home.join(".cache")));
            caches.unwrap_or_else(env::temp_dir).join("windlass")
        })
    }

    /// A sandbox that compiles by way of `windlass compile`.
    pub fn sandbox(&self) -> anyhow::Result<Sandbox> {
        Ok(Sandbox::new(self.dir(), Compiler::this_program())?)
    }
}
