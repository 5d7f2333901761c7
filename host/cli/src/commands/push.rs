//! `windlass push`

use std::{path::PathBuf, process::ExitCode};

use super::remote::{Access, Plugin, print};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's .wasm file.
    file: PathBuf,
    /// Where to publish it, such as registry.example.com/team/plugin:1.0.
    #[arg(value_name = "REF")]
    image: String,
    #[command(flatten)]
    access: Access,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Plugin { component, manifest, .. } = Plugin::read(&args.file)?;
    let pushed = super::block_on(async {
        let target = args.access.source(&args.image, Vec::new());
        Ok(args.access.registries("Pushing")?.push(&target, component, &manifest).await?)
    })?;
    anstream::eprintln!("Pushed {} {} to {}", manifest.name, manifest.version, args.image);
    print(format!("{pushed}\n"))?;
    Ok(ExitCode::SUCCESS)
}
