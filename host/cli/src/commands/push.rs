//! `windlass push`: publishes a plugin.

use std::{path::PathBuf, process::ExitCode};

use super::runtime::block_on;
use crate::{
    input::Packaged,
    output::{note, print},
    remote::Access,
};

const EXAMPLES: &str = "\
Examples:
  # Publish a plugin, and print its reference by digest
  windlass push website.wasm registry.example.com/team/website:1.0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The plugin's .wasm file
    file: PathBuf,
    /// Where to publish it, such as registry.example.com/team/plugin:1.0
    #[arg(value_name = "REF")]
    image: String,
    #[command(flatten)]
    access: Access,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Packaged { component, manifest, .. } = Packaged::read(&args.file)?;
    let pushed = block_on(async {
        let target = args.access.source(&args.image, None);
        Ok(args.access.registries("Pushing")?.push(&target, component, &manifest).await?)
    })?;
    note(&format!("Pushed {} {} to {}", manifest.name, manifest.version, args.image));
    print(format!("{pushed}\n"))?;
    Ok(ExitCode::SUCCESS)
}
