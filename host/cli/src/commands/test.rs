//! `windlass test`: runs a plugin's cases.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
use windlass_authoring::{
    build::{Language, Options, Project},
    cases::{Case, Outcome, Report},
};

use super::runtime::block_on;
use crate::{
    cache::CacheOptions,
    changes,
    input::{Packaged, not_for_resident, read_component},
    output::show,
    style::{BAD, DIM, GOOD, NOTICE, printable},
};

const EXAMPLES: &str = "\
A case is a folder with objects.yaml and expected.yaml, and perhaps settings.yaml and case.yaml.

Examples:
  # Build the project in this folder and run the cases in ./cases
  windlass test

  # Accept what the plugin does now as the expectation
  windlass test --update

  # Run one case on a plugin that is already built
  windlass test cases/quota --plugin website.wasm";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Cases, or folders of cases [default: cases]
    cases: Vec<PathBuf>,
    /// The plugin's file [default: build the project in this folder]
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// Write each expected.yaml anew where it differs
    #[arg(short, long)]
    update: bool,
    #[command(flatten)]
    cache: CacheOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut folders = args.cases;
    let is_go = |dir: &Path| Project::open(dir).is_ok_and(|project| project.language() == Language::Go);
    let is_resident = match &args.plugin {
        Some(file) => Packaged::read(file).is_ok_and(|plugin| plugin.manifest.resident.is_some()),
        None => is_go(Path::new(".")) || folders.iter().any(|folder| is_go(folder)),
    };
    ensure!(!is_resident, not_for_resident("test"));
    if let Some(file) = folders.iter().find(|path| path.is_file()) {
        bail!("{} is a file; name a case by its folder, and a plugin with --plugin", file.display());
    }
    if folders.is_empty() {
        ensure!(Path::new("cases").is_dir(), "there is no folder `cases` here; name the folder with the cases");
        folders.push("cases".into());
    }
    let mut cases = Vec::new();
    for folder in folders {
        let found = Case::find(&if folder.join("cases").is_dir() { folder.join("cases") } else { folder.clone() })?;
        ensure!(!found.is_empty(), "{} holds no case; a case is a folder with objects.yaml", folder.display());
        cases.extend(found);
    }
    let sandbox = args.cache.sandbox()?;
    block_on(async {
        let file = match args.plugin {
            Some(file) => file,
            None => {
                let project = Project::open(Path::new(".")).context("no --plugin FILE was given")?;
                project.build(&sandbox, &Options::default()).await?.file
            }
        };
        let plugin = sandbox.load(read_component(&file)?).await.with_context(|| file.display().to_string())?;
        let mut failed = 0;
        for case in &cases {
            let name = printable(&case.folder.display().to_string());
            let report = case.run(&plugin, args.update).await;
            let good = |report: &Report| matches!(report.outcome, Outcome::Passed | Outcome::Updated);
            failed += usize::from(!report.as_ref().is_ok_and(good));
            show(&match report {
                Ok(report) => describe(&name, &report),
                Err(error) => format!("{BAD}FAILED{BAD:#}  {name}\n  {}\n", printable(&error.to_string())),
            })?;
        }
        show(&format!("\n{} passed, {failed} failed\n", cases.len() - failed))?;
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

fn describe(name: &str, report: &Report) -> String {
    let mut text = match report.outcome {
        Outcome::Passed => format!("{GOOD}ok{GOOD:#}      {name}\n"),
        Outcome::Updated => format!("{NOTICE}updated{NOTICE:#} {name}\n"),
        _ => format!("{BAD}FAILED{BAD:#}  {name}\n"),
    };
    for warning in &report.warnings {
        let _ = writeln!(text, "  {NOTICE}warning:{NOTICE:#} {}", printable(warning));
    }
    for failure in &report.failures {
        let _ =
            writeln!(text, "  {DIM}the pass fails: {}{DIM:#}", printable(failure.lines().next().unwrap_or_default()));
    }
    for refusal in &report.refusals {
        let _ = writeln!(text, "  {DIM}{}{DIM:#}", printable(refusal));
    }
    match &report.outcome {
        Outcome::Passed | Outcome::Updated => {}
        Outcome::NoExpectation => text += "  there is no expected.yaml; write it with --update, and then review it\n",
        Outcome::Typos(typos) => {
            for typo in typos {
                let _ = writeln!(text, "  {}", printable(typo));
            }
            text += "  Correct these. If they are meant, put `validate: warn` in case.yaml.\n";
        }
        Outcome::Flawed(flaws) => {
            for flaw in flaws {
                let _ = write!(text, "  {}\n{}", printable(&flaw.summary), changes::render(&flaw.changes, "    "));
            }
        }
        Outcome::Differs(steps) => {
            for (title, fields) in steps {
                let legend = format!("({BAD}- expected{BAD:#}, {GOOD}+ actual{GOOD:#})");
                let _ = write!(text, "  {} {legend}\n{}", printable(title), changes::render(fields, "    "));
            }
            text += "  If the plugin is right, accept this with --update.\n";
        }
    }
    text
}
