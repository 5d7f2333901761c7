//! `windlass why`: one parent's pass on the live cluster, explained.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::json;
use windlass_authoring::{
    cases::{self, SaveOptions, Saved},
    pass::{FinishedPass, mark_of},
    simulation::Step,
};
use windlass_cluster::crd_kind;
use windlass_core::{
    abi::guest::HttpResponse,
    object::{Id, Key, Kind, Object},
    plugin::parents::{stand_in, stand_in_kind},
    text::is_object_name,
};
use windlass_resident::rehearsal::rehearse;

use super::runtime::block_on;
use crate::{
    dry_run::{Cluster, ClusterArgs, DryRunArgs, Given},
    live::{self, Installed, rehearsed, why::Explanation},
    output::{Format, note, show, warn},
};

const EXAMPLES: &str = "\
Nothing is written to the cluster. The only HTTP requests sent are those free of side effects: GET, HEAD and OPTIONS,
and any that the plugin flags as such, whatever its method.

Examples:
  # Why is this parent not ready?
  windlass why website/shop -n team

  # The same for a plugin that runs from a file, or for a fix that is not installed yet
  windlass why website/shop --plugin website.wasm --settings settings.yaml

  # Keep the failure as a test case, with Secret values replaced
  windlass why website/shop --save cases/stuck-shop";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The parent. KIND may be a plural or a short name, with or without its group
    #[arg(value_name = "KIND/NAME")]
    parent: String,
    /// The name, if it is not given after a slash
    name: Option<String>,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// A plugin's file or OCI reference [default: the one that a ControllerPlugin runs for this parent]
    #[arg(long, value_name = "FILE-or-REF")]
    plugin: Option<String>,
    /// Write a case for `windlass test` into this new folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Also save the bodies and headers of HTTP calls, which may hold credentials that cannot be recognised
    #[arg(long, requires = "save")]
    save_http_bodies: bool,
    /// Print the explanation as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    dry_run: DryRunArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (typed, name) = match (args.parent.split_once('/'), &args.name) {
        (Some(parts), None) => parts,
        (None, Some(name)) => (args.parent.as_str(), name.as_str()),
        _ => bail!("name the parent as KIND/NAME, such as website/shop"),
    };
    ensure!(is_object_name(name), "{name:?} is not the name of an object");
    block_on(async {
        let given = args.dry_run.given(args.plugin.as_deref()).await?;
        let cluster = args.cluster.connect().await?;
        explain(&args, &cluster, &given, typed, name).await
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn explain(args: &Args, cluster: &Cluster, given: &Given, typed: &str, name: &str) -> anyhow::Result<()> {
    let installed = match (cluster.installed().await, &given.plugin) {
        (Err(error), Some(_)) => {
            if args.dry_run.settings.is_none() {
                warn(&format!("the default settings are used, since those that run cannot be found: {error}"));
            }
            Vec::new()
        }
        (installed, _) => installed.context("cannot find the plugin, and no --plugin FILE was given")?,
    };
    let is_parent_kind = |kind: &&Kind| match &given.plugin {
        Some(plugin) => plugin.manifest().controllers.iter().any(|controller| controller.parent.same_objects(kind)),
        None => installed.iter().any(|it| it.controls(kind)),
    };
    // A controller with no parent is asked about as `plugin/NAME`.
    let is_named = given.plugin.as_ref().map_or_else(
        || installed.iter().any(|it| it.plugin_name() == Some(name)),
        |plugin| plugin.manifest().name == name,
    );
    let is_plugin = typed.eq_ignore_ascii_case("plugin") && is_named && is_parent_kind(&&stand_in_kind());
    let kinds = if is_plugin { vec![stand_in_kind()] } else { live::resolve_kind(&cluster.api, typed).await? };
    let kind = kinds.iter().find(is_parent_kind).or(kinds.first()).context("no such kind")?;
    let key = Key::new(if kind.namespaced { args.namespace.as_ref().unwrap_or(&cluster.namespace) } else { "" }, name);
    let id = Id::new(kind, &key);
    let parent = match is_plugin {
        true => Some(stand_in(name).into()),
        false => cluster.api.get(kind, &key).await.with_context(|| format!("cannot read {id}"))?,
    };
    let parent = parent.with_context(|| format!("{id} does not exist; check the name and -n"))?.object;

    let installed = Vec::from_iter(installed.iter().map(|it| it.serving(&id)));
    let is_declared = installed.iter().any(|it| it.controls(kind));
    let may_control =
        |it: &Installed| it.controls(kind) || (it.is_resident() && (!is_declared || given.plugin.is_some()));
    let mut chosen: Vec<_> = installed.iter().filter(|it| may_control(it) && it.covers(&parent)).map(Some).collect();
    chosen.retain(|it| !is_plugin || it.and_then(Installed::plugin_name) == Some(name));
    if let Some(plugin) = &given.plugin {
        let namesake = chosen.into_iter().flatten().find(|it| it.plugin_name() == Some(&plugin.manifest().name));
        chosen = vec![namesake];
    }
    let now = SystemTime::now();
    let mut passes = Vec::new();
    let mut explanations = Vec::new();
    for installed in chosen {
        let prepared = args.dry_run.prepare(cluster, given, installed).await?;
        let problems = installed
            .iter()
            .flat_map(|it| it.problems().into_iter().map(|problem| format!("ControllerPlugin {}: {problem}", it.key)));
        let notes: Vec<_> = problems.chain(prepared.notes).collect();
        if let Some(launch) = &prepared.launch {
            ensure!(args.save.is_none(), "a Go operator's pass cannot be saved as a case, since it cannot run offline");
            let rehearsal = rehearse(launch, Some(&[key.to_string()]), true).await?;
            let notes = Vec::from_iter(notes.iter().cloned().chain(rehearsed::skipped(&rehearsal)));
            for pass in rehearsal.passes.iter().filter(|pass| pass.parent.as_ref() == Some(&id)) {
                let (manifest, source) = (prepared.revision.manifest(), prepared.source.clone());
                explanations.push(Explanation::of_rehearsal(
                    &rehearsal,
                    pass,
                    &parent,
                    manifest,
                    source,
                    notes.clone(),
                ));
            }
        }
        let controller_specs = prepared.revision.controller_specs(&prepared.policy.limits);
        for spec in controller_specs.filter(|spec| spec.controller().parent.same_objects(kind)) {
            let pass = live::dry_run(&cluster.api, &prepared.cluster, Arc::new(spec), &parent, now, false).await?;
            let pass = pass.with_context(|| format!("{id} has just been deleted"))?;
            if pass.is_relevant() {
                explanations.push(Explanation::new(&pass, prepared.source.clone(), notes.clone()));
                passes.push((pass, installed));
            }
        }
    }
    if explanations.is_empty() {
        return Err(uncovered(&id, &parent, given));
    }
    match args.output {
        Some(format) => format.print(&json!({"passes": explanations}))?,
        None => show(&explanations.iter().map(Explanation::render).collect::<Vec<_>>().join("\n"))?,
    }
    let failing = passes.iter().find(|(pass, _)| pass.failure().is_some());
    match args.save.as_ref().zip(failing.or(passes.first())) {
        Some((folder, (pass, installed))) => save(cluster, pass, *installed, now, folder, args.save_http_bodies).await,
        None => Ok(()),
    }
}

fn uncovered(id: &Id, object: &Object, given: &Given) -> anyhow::Error {
    if let Some(Id { kind, key, .. }) = mark_of(object).map(|mark| mark.parent) {
        let namespace = key.namespace().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        return anyhow!(
            "{id} is a child; ask about its parent: windlass why {}/{}{namespace}",
            kind.to_lowercase(),
            key.name()
        );
    }
    match &given.plugin {
        Some(plugin) => anyhow!(
            "{id} is not a parent for plugin {}; `windlass inspect` shows its kinds and selectors",
            plugin.manifest().name
        ),
        None => anyhow!(
            "no running plugin covers {id}; `windlass status` shows the plugins and why one does not run. Check their \
             namespaces and selectors, or give --plugin FILE"
        ),
    }
}

async fn save(
    cluster: &Cluster,
    pass: &FinishedPass,
    installed: Option<&Installed>,
    now: SystemTime,
    folder: &Path,
    http_bodies: bool,
) -> anyhow::Result<()> {
    let mut kinds = vec![pass.parent_kind()];
    kinds.extend(pass.dry_run.consulted.iter().map(|(kind, _)| kind));
    kinds.sort();
    kinds.dedup();
    // Offline, the plugin's own CRDs shape objects and status, unless the case has the cluster's.
    let mut crds = Vec::new();
    for kind in kinds {
        let own = pass.spec.revision.manifest().crds.iter().find(|crd| crd["metadata"]["name"] == kind.resource());
        if (own.is_some() || kind == pass.parent_kind())
            && let Ok(Some(live)) = cluster.api.get(&crd_kind(), &Key::new("", &kind.resource())).await
            && let spec = live.object.field("spec")
            && own.is_none_or(|own| own["spec"]["versions"] != spec["versions"])
        {
            let Kind { api_version, kind: name, .. } = crd_kind();
            let metadata = json!({"name": kind.resource()});
            crds.push(json!({"apiVersion": api_version, "kind": name, "metadata": metadata, "spec": spec}));
        }
    }
    let limits = serde_json::from_value(json!(installed.map(|it| &it.spec.limits)))?;
    let base = Step { time: Some(now.try_into()?), limits, ..Step::default() };
    let Saved { report, live_failure } = cases::save(pass, SaveOptions { base, crds, http_bodies }, folder).await?;
    note(&format!(
        "Saved a case in {}. Secret values are replaced; look it over before you share it.",
        folder.display()
    ));
    let has_body = |answer: &HttpResponse| !answer.body.is_empty();
    if !http_bodies && pass.dry_run.calls.iter().any(|(_, answer)| answer.as_ref().is_ok_and(has_body)) {
        note("HTTP bodies are left out. If the plugin needs them, write them in case.yaml or use --save-http-bodies.");
    }
    // A trap's later lines are a backtrace.
    let first_line = |failure: &String| failure.lines().next().unwrap_or_default().to_owned();
    match (live_failure.as_ref().map(first_line), report.failures.first().map(first_line)) {
        (Some(live), Some(offline)) if live == offline => note(&format!("It fails in the same way offline: {offline}")),
        (None, None) => {}
        _ => warn(
            "the pass ends differently offline, perhaps because the plugin needs a Secret's real value or an HTTP body",
        ),
    }
    if let cases::Outcome::Flawed(flaws) = report.outcome {
        flaws.iter().for_each(|flaw| note(&format!("`windlass test` will report: {}", flaw.summary)));
    }
    Ok(())
}
