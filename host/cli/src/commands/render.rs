//! `windlass render`: runs a plugin on files, with no cluster.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};
use windlass_authoring::{
    cases, documents,
    pass::{FinishedPass, stated},
    simulation::{Review, Simulation, Step, Validation},
};
use windlass_core::{
    abi::{guest::LogLine, report::State},
    object::{Object, pointer},
    plugin::settings::Settings,
};
use windlass_engine::Revision;

use super::runtime::block_on;
use crate::{
    cache::CacheOptions,
    input::{Packaged, not_for_resident},
    output::{Format, complain, note, print, warn},
};

const EXAMPLES: &str = "\
Examples:
  # The children of the parents in a file, and each parent with its status
  windlass render website.wasm sample.yaml

  # With settings, as JSON, for what is in a cluster
  kubectl get websites,configmaps -o yaml | windlass render website.wasm - --settings settings.yaml -o json

  # The first step of a test case, with its HTTP replies and failed writes
  windlass render website.wasm cases/quota/objects.yaml --case cases/quota/case.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The plugin's file
    plugin: PathBuf,
    /// Files, or folders of files, with the parents and whatever they read [default: standard input, also written -]
    objects: Vec<PathBuf>,
    /// A YAML or JSON file with the plugin's settings
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NS", default_value = "default")]
    namespace: String,
    /// A stream of YAML documents, or a JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    /// What the clock shows: `now`, or a time such as 2030-06-01T12:00:00Z [default: 2025-01-01T00:00:00Z]
    #[arg(long, value_parser = time)]
    time: Option<jiff::Timestamp>,
    /// Make the plugin's random values repeatable, and so unfit for passwords [default: fresh values]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    /// A test case's case.yaml, for its settings, time, limits, HTTP replies and failures
    #[arg(long, value_name = "FILE")]
    case: Option<PathBuf>,
    /// Whether an unknown field fails the command or is a warning [default: the case's, or strict]
    #[arg(long, value_name = "MODE", value_parser = ["strict", "warn"])]
    validate: Option<String>,
    /// Also print the plugin's logs and Events on standard error
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    cache: CacheOptions,
}

fn time(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    if text == "now" { Ok(jiff::Timestamp::now()) } else { text.parse() }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let files = files(&args)?;
    let Packaged { component, manifest, .. } = Packaged::read(&args.plugin)?;
    ensure!(manifest.resident.is_none(), not_for_resident("render"));
    let mut step = args.case.as_deref().map(Step::read).transpose()?.unwrap_or_default();
    step.time = args.time.or(step.time);
    let settings = match (&args.settings, &args.case) {
        (Some(file), _) => {
            Settings::check(&manifest, documents::read_value(file)?).with_context(|| documents::display_name(file))?
        }
        (None, Some(case)) => cases::settings(&manifest, case.parent().unwrap_or(case), &step)?,
        (None, None) => Settings::check(&manifest, Value::Null).context("no --settings FILE was given")?,
    };
    step.settings = None;
    let sandbox = args.cache.sandbox()?;
    let (simulation, passes) = block_on(async {
        let plugin = sandbox.load(component).await.with_context(|| args.plugin.display().to_string())?;
        let mut simulation = Simulation::load(Revision { plugin, settings }, &files, &args.namespace)?;
        simulation
            .take_step(&step, args.seed)
            .await
            .map_err(|cause| anyhow!("{}: {cause}", args.case.clone().unwrap_or_default().display()))?;
        simulation.warnings.iter().for_each(|warning| warn(warning));
        simulation.reviews.iter().for_each(|review| remark_on_write(review, args.verbose));
        let passes = simulation.run_round(args.seed).await;
        // A later step of the case may be what meets a rule.
        simulation.unmatched_rules().iter().for_each(|rule| warn(rule));
        let only_warns = args.validate.as_ref().map_or(step.validate == Some(Validation::Warn), |mode| mode == "warn");
        if only_warns {
            simulation.typos.iter().for_each(|typo| warn(typo));
        } else if !simulation.typos.is_empty() {
            simulation.typos.iter().for_each(|typo| complain(typo));
            bail!("correct these, or pass --validate warn if they are meant");
        }
        Ok((simulation, passes))
    })?;
    let admitted = simulation.reviews.iter().filter_map(|review| review.stored.clone());
    let objects = objects(&passes, admitted.chain(simulation.convertible()));
    ensure!(!objects.is_empty() || !simulation.reviews.is_empty(), simulation.lack_of_parents());
    match args.output {
        Format::Yaml => print(documents::to_yaml_stream(&objects))?,
        Format::Json => Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
    }
    passes.iter().for_each(|pass| remark_on(pass, args.verbose));
    let is_refused = simulation.reviews.iter().any(|review| review.refusal().is_some());
    Ok(if is_refused || passes.iter().any(|pass| pass.failure().is_some()) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn files(args: &Args) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if args.objects.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file with the parents, or pipe them in");
        files.push("-".into());
    }
    for path in &args.objects {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut inside: Vec<_> =
            entries.with_context(|| format!("cannot read {}", path.display()))?.iter().map(|it| it.path()).collect();
        inside.retain(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"));
        inside.sort();
        files.extend(inside);
    }
    let from_input = files.iter().chain(&args.settings).chain(&args.case).filter(|file| *file == Path::new("-"));
    ensure!(from_input.count() <= 1, "standard input (-) can be read only once; put the rest in files");
    Ok(files)
}

/// Each parent's children and then the parent, and at the end whatever else hooks or conversions saw. An object that
/// is touched several times is printed once, as it ends up.
fn objects(passes: &[FinishedPass], written: impl Iterator<Item = Arc<Object>>) -> Vec<Value> {
    let id = |object: &Value| {
        json!([object["apiVersion"], object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]])
    };
    let mut touched = Vec::new();
    for pass in passes {
        let mut parent = pass.parent_after().value();
        pointer::remove(&mut parent, "/metadata/resourceVersion");
        touched.extend(pass.children().into_iter().filter_map(|child| child.object.map(|object| stated(object))));
        touched.push(parent);
    }
    let in_passes: HashSet<_> = touched.iter().map(id).collect();
    touched.extend(written.map(|object| stated(&object)).filter(|object| !in_passes.contains(&id(object))));
    let mut objects = Vec::new();
    let mut places = HashMap::new();
    for object in touched {
        let place = *places.entry(id(&object)).or_insert(objects.len());
        if place == objects.len() { objects.push(object) } else { objects[place] = object }
    }
    objects
}

fn show_logs(subject: &str, logs: &[LogLine]) {
    for line in logs {
        let fields: String = line.fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        note(&format!("{subject}: {:?}: {}{fields}", line.level, line.message));
    }
}

fn remark_on_write(review: &Review, verbose: bool) {
    // A panic's message is in the log alone.
    if verbose || review.error.is_some() {
        show_logs(&review.id.to_string(), &review.logs);
    }
    review.warnings.iter().for_each(|warning| warn(&format!("{}: {warning}", review.id)));
    if let Some(refusal) = review.refusal() {
        complain(&refusal);
    }
}

/// Prints on standard error whatever the objects do not show.
fn remark_on(pass: &FinishedPass, verbose: bool) {
    let parent = pass.title();
    if pass.parent.meta().is_paused() {
        note(&format!("{parent}: it is paused by the annotation windlass.dev/paused"));
    }
    if verbose {
        show_logs(&parent, &pass.dry_run.logs);
        for event in &pass.dry_run.events {
            let [type_, reason, text] =
                ["type", "reason", "note"].map(|field| event[field].as_str().unwrap_or_default());
            note(&format!("{parent}: {type_} Event {reason}: {text}"));
        }
    }
    for child in pass.children() {
        match &child.outcome.state {
            State::Deleted => note(&format!("{parent}: {} is deleted", child.name)),
            State::Blocked(why) => note(&format!("{parent}: {} is blocked: {why}", child.name)),
            State::Failed(failure) => complain(&format!("{parent}: {failure}")),
            _ => {}
        }
    }
    pass.errors().iter().for_each(|error| complain(&format!("{parent}: {error}")));
}
