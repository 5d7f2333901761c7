//! `windlass pull`

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::Context;

use super::remote::{Access, Verification, print};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin, such as registry.example.com/team/plugin:1.0.
    #[arg(value_name = "REF")]
    image: String,
    /// The file to write, or - for standard output. The default is the plugin's name with .wasm.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    verification: Verification,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let plugin = args.access.pull(&args.image, args.verification.keys()?)?;
    let name = format!("{}.wasm", plugin.manifest.name);
    let path =
        args.output.map_or_else(|| PathBuf::from(&name), |path| if path.is_dir() { path.join(&name) } else { path });
    if path.as_os_str() == "-" {
        print(&plugin.component)?;
        return Ok(ExitCode::SUCCESS);
    }
    // A file is replaced in one step, since `windlass run` may be watching it. A device or a link is written through.
    let written = if fs::symlink_metadata(&path).is_ok_and(|found| !found.is_file()) {
        fs::write(&path, &plugin.component)
    } else {
        let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
        let moved = fs::write(&partial, &plugin.component).and_then(|()| fs::rename(&partial, &path));
        moved.inspect_err(|_| drop(fs::remove_file(&partial)))
    };
    written.with_context(|| format!("cannot write {}", path.display()))?;
    anstream::eprintln!("Pulled {} {} to {}", plugin.manifest.name, plugin.manifest.version, path.display());
    plugin.origin.iter().try_for_each(|origin| print(format!("{}\n", origin.reference)))?;
    Ok(ExitCode::SUCCESS)
}
