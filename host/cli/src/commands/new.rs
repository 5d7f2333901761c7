//! `windlass new`: a small plugin project that works.

use std::{path::PathBuf, process::ExitCode};

use windlass_authoring::{build::Language, scaffold};

use crate::{output::print, sdks::SDKS};

const EXAMPLES: &str = "\
Examples:
  # Start a plugin called pages in the folder pages
  windlass new pages

  # The same in Python
  windlass new pages --lang python

  # Give the project in this folder the SDK of this version of windlass
  windlass new --update-sdk .";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Lang {
    Rust,
    Python,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder to make; its last part is the plugin's name
    name: PathBuf,
    /// The plugin's language
    #[arg(long, value_enum, default_value_t = Lang::Rust)]
    lang: Lang,
    /// Only replace vendor/windlass-sdk in an existing project
    #[arg(long, conflicts_with = "lang")]
    update_sdk: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.update_sdk {
        print(format!("updated {}\n", scaffold::update_sdk(&args.name, &SDKS)?.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let language = match args.lang {
        Lang::Rust => Language::Rust,
        Lang::Python => Language::Python,
    };
    let name = scaffold::create(&args.name, language, &SDKS)?;
    print(format!("created the plugin {name} in {}\n", args.name.display()))?;
    print("there, try `windlass test` and `windlass dev`; README.md has the rest\n")?;
    Ok(ExitCode::SUCCESS)
}
