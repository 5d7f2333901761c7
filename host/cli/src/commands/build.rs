//! `windlass build`: from a project, or a built module, to a plugin file.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use windlass_authoring::build::{self, Options, Project};

use super::runtime::block_on;
use crate::{cache::CacheOptions, output::print, sdks::SDKS};

const EXAMPLES: &str = "\
Examples:
  # Build the project in this folder into dist/
  windlass build

  # Choose where the plugin and its CRDs go
  windlass build ./website -o website.wasm --crds chart/crds

  # Build a Go operator that has several programs
  windlass build ./operator --main ./cmd/manager

  # Make a plugin of a module that another tool has built
  windlass build --from website_core.wasm -o website.wasm";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The project: a folder with Cargo.toml, plugin.py or go.mod
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Package this core module or component instead of building a project
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dir", "target", "main"])]
    from: Option<PathBuf>,
    /// The plugin file to write [default: DIR/dist/NAME.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A folder for the plugin's CRDs, as YAML [default without -o, except for Go: DIR/dist/crds]
    #[arg(long, value_name = "DIR")]
    crds: Option<PathBuf>,
    /// The Rust target [default: wasm32-unknown-unknown]
    #[arg(long, value_parser = ["wasm32-unknown-unknown", "wasm32-wasip2"])]
    target: Option<String>,
    /// The Go package with the manager's main [default: ./cmd, . or the only one that uses controller-runtime]
    #[arg(long, value_name = "PKG")]
    main: Option<String>,
    #[command(flatten)]
    cache: CacheOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options =
        Options { output: args.output, crds: args.crds, target: args.target, main: args.main, go_shim: SDKS.go };
    let sandbox = args.cache.sandbox()?;
    let built = block_on(async {
        Ok(match &args.from {
            Some(wasm) => build::package(&sandbox, wasm, Path::new(""), &options).await?,
            None => Project::open(&args.dir)?.build(&sandbox, &options).await?,
        })
    })?;
    print(format!("built {} {}: {}\n", built.manifest.name, built.manifest.version, built.file.display()))?;
    for file in &built.crd_files {
        print(format!("wrote {}\n", file.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
