//! `windlass pull`: downloads a plugin.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use windlass_authoring::files;

use super::runtime::block_on;
use crate::{
    output::{note, print},
    remote::{Access, Verification},
};

const EXAMPLES: &str = "\
Examples:
  # Download a plugin to website.wasm, if this key has signed it
  windlass pull registry.example.com/team/website:1.0 --verify-key cosign.pub

  # Or if this person has, with no key
  windlass pull registry.example.com/team/website:1.0 \\
    --certificate-identity ann@example.com --certificate-oidc-issuer https://accounts.google.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The plugin, such as registry.example.com/team/plugin:1.0
    #[arg(value_name = "REF")]
    image: String,
    /// The file to write, or - for standard output [default: the plugin's name with .wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    verification: Verification,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let plugin = block_on(args.access.pull(&args.image, args.verification.read()?))?;
    let name = format!("{}.wasm", plugin.manifest.name);
    let path =
        args.output.map_or_else(|| PathBuf::from(&name), |path| if path.is_dir() { path.join(&name) } else { path });
    if path.as_os_str() == "-" {
        print(&plugin.component)?;
        return Ok(ExitCode::SUCCESS);
    }
    files::replace(&path, &plugin.component).with_context(|| format!("cannot write {}", path.display()))?;
    note(&format!("Pulled {} {} to {}", plugin.manifest.name, plugin.manifest.version, path.display()));
    if let Some(origin) = &plugin.origin {
        print(format!("{}\n", origin.reference))?;
    }
    Ok(ExitCode::SUCCESS)
}
