//! `windlass diff`: compares the cluster with what a revision would make of it.

use std::{path::Path, process::ExitCode, sync::Arc, time::SystemTime};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, stream};
use serde_json::json;
use windlass_core::{
    object::selector::Selector,
    plugin::{parents::stand_in, rbac::parent_namespaces},
};
use windlass_resident::{Launch, rehearsal::rehearse};

use super::runtime::block_on;
use crate::{
    dry_run::{Cluster, ClusterArgs, DryRunArgs, Given, Prepared},
    live::{
        self, Installed,
        diff::{self, ObjectChange},
        rehearsed,
    },
    output::{Format, complain, note, show, warn},
};

const PASSES_AT_ONCE: usize = 8;
const DIFFERENT: u8 = 1;
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Exits with 0 if nothing would change, 1 if something would, and 2 on an error, on a failed pass, or if there was no parent to compare.

Examples:
  # What a new build would change, with the settings that run now
  windlass diff website.wasm

  # What new settings would change, with the code that runs now
  windlass diff website --settings new.yaml

  # What the revision would do that is held, or on its way
  windlass diff website --pending

  # Check a port against the children that its old operator keeps in one namespace
  windlass diff ghcr.io/acme/website:1.0.0 --settings settings.yaml -n shop";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A plugin's file or OCI reference, or the name of a ControllerPlugin [default: the only ControllerPlugin]
    plugin: Option<String>,
    /// Compare with the ControllerPlugin's revision that is held for approval, or still being rolled out
    #[arg(long, conflicts_with = "settings")]
    pending: bool,
    /// Only the parents in this namespace
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// The parents in all namespaces that the plugin covers, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only the parents with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Print the changes as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    dry_run: DryRunArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Default)]
struct Findings {
    parents: usize,
    changes: Vec<ObjectChange>,
    failures: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    Ok(ExitCode::from(compare(&args).unwrap_or_else(|error| {
        complain(&format!("{error:#}"));
        FAILED
    })))
}

fn compare(args: &Args) -> anyhow::Result<u8> {
    let is_code = |text: &&str| text.contains(['/', ':']) || text.ends_with(".wasm") || Path::new(text).is_file();
    ensure!(
        !args.pending || args.plugin.as_deref().filter(is_code).is_none(),
        "--pending takes the name of a ControllerPlugin, and not a plugin's file or reference"
    );
    let Findings { parents, changes, failures } = block_on(async {
        let given = args.dry_run.given(args.plugin.as_deref().filter(is_code)).await?;
        let cluster = args.cluster.connect().await?;
        let mut findings = Findings::default();
        for installed in choose(args, &cluster, &given).await? {
            let prepared = args.dry_run.prepare(&cluster, &given, installed.as_ref()).await?;
            dry_run_all(args, &cluster, &prepared, &mut findings).await?;
        }
        if findings.parents == 0 && findings.failures.is_empty() {
            findings.failures.push(
                "nothing was compared, since no parent was found; check the context, --namespace and --selector".into(),
            );
        }
        Ok(findings)
    })?;
    match args.output {
        Some(format) => format.print(&json!({"parents": parents, "changes": changes, "failures": failures}))?,
        None => show(&diff::render(&changes, ""))?,
    }
    for failure in &failures {
        complain(failure);
    }
    note(&format!("{parents} parent{}: {}", if parents == 1 { "" } else { "s" }, diff::summary(&changes)));
    Ok(match (failures.is_empty(), changes.is_empty()) {
        (false, _) => FAILED,
        (true, false) => DIFFERENT,
        (true, true) => 0,
    })
}

/// The ControllerPlugins to stand in for; shards have one each. None stands for a plugin that is not installed.
async fn choose(args: &Args, cluster: &Cluster, given: &Given) -> anyhow::Result<Vec<Option<Installed>>> {
    let mut installed = match (cluster.installed().await, &given.plugin) {
        (Err(error), Some(_)) => {
            warn(&format!("the plugin is taken to be not installed: {error}"));
            Vec::new()
        }
        (installed, _) => installed?,
    };
    installed.retain(|it| args.namespace.is_none() || it.covers_namespace(args.namespace.as_deref()));
    if let Some(plugin) = &given.plugin {
        installed.retain(|it| it.plugin_name() == Some(&plugin.manifest().name));
        return Ok(if installed.is_empty() { vec![None] } else { installed.into_iter().map(Some).collect() });
    }
    let names = installed.iter().map(|it| it.key.to_string()).collect::<Vec<_>>().join(", ");
    ensure!(!installed.is_empty(), "no ControllerPlugin covers the parents; give a plugin's file or reference");
    installed.retain(|it| args.plugin.as_ref().is_none_or(|name| name == it.key.name()));
    match installed.len() {
        0 => bail!("there is no file or ControllerPlugin of that name; the ControllerPlugins are {names}"),
        1 if args.pending => {
            let none = || {
                format!(
                    "{} has no revision that is held or on its way; see `windlass rollout status`",
                    installed[0].key
                )
            };
            Ok(vec![Some(installed[0].pending().with_context(none)?)])
        }
        1 => Ok(vec![installed.pop()]),
        _ => bail!("choose one of the ControllerPlugins {names}, by its name and --operator-namespace"),
    }
}

async fn rehearse_all(args: &Args, launch: &Launch, findings: &mut Findings) -> anyhow::Result<()> {
    ensure!(args.selector.is_none(), "--selector cannot choose among a Go operator's passes; use --namespace");
    let rehearsal = rehearse(launch, None, true).await?;
    findings.failures.extend(rehearsed::skipped(&rehearsal));
    let is_chosen = |key: &str| args.namespace.as_ref().is_none_or(|only| key.split_once('/').unzip().0 == Some(only));
    for pass in rehearsal.passes.iter().filter(|pass| pass.controller.is_empty() || is_chosen(&pass.key)) {
        let secrets = rehearsed::secrets(&rehearsal, pass);
        findings.parents += usize::from(!pass.controller.is_empty());
        findings.changes.extend(rehearsed::changes(pass, &secrets));
        findings.failures.extend(rehearsed::failure(pass, &secrets).map(|why| format!("{}: {why}", pass.subject())));
    }
    Ok(())
}

async fn dry_run_all(
    args: &Args,
    cluster: &Cluster,
    prepared: &Prepared,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let Prepared { revision, policy, source, notes, .. } = prepared;
    note(&format!("plugin {} {}, {source}", revision.manifest().name, revision.manifest().version));
    for text in notes {
        warn(text);
    }
    if let Some(launch) = &prepared.launch {
        return rehearse_all(args, launch, findings).await;
    }
    let namespaces = args.namespace.clone().map_or_else(|| policy.namespaces.clone(), |only| vec![only]);
    for spec in revision.controller_specs(&policy.limits).map(Arc::new) {
        let controller = spec.controller();
        if !controller.runs_in(&namespaces) {
            warn(&format!("controller {} is left out: its parents are in no namespace", controller.name));
            continue;
        }
        let listed = match controller.has_parent() {
            true => {
                live::list(&cluster.api, &controller.parent, parent_namespaces(&controller.parent, &namespaces)).await
            }
            false => Ok(vec![stand_in(spec.plugin_name())]),
        };
        let mut parents = listed.with_context(|| format!("cannot list {}", controller.parent))?;
        parents.retain(|parent| {
            parent.matches(&policy.selector) && args.selector.as_ref().is_none_or(|only| parent.matches(only))
        });
        let dry_run =
            |parent| live::dry_run(&cluster.api, &prepared.cluster, spec.clone(), parent, SystemTime::now(), true);
        let mut passes = stream::iter(&parents).map(dry_run).buffered(PASSES_AT_ONCE);
        while let Some(pass) = passes.next().await {
            let pass = pass.inspect_err(|failure| findings.failures.push(failure.to_string()));
            let Some(pass) = pass.ok().flatten().filter(|pass| pass.is_relevant()) else { continue };
            let secrets = pass.secrets();
            let parent = pass.title();
            findings.parents += 1;
            findings.changes.extend(diff::changes(&pass, &secrets));
            if pass.parent.meta().is_paused() {
                warn(&format!("{parent} is paused; this is what would change once it is resumed"));
            }
            for effect in pass.dry_run.outside.iter().filter(|effect| effect.creates.is_some()) {
                warn(&secrets.mask_text(&format!("{parent} would {effect}")));
            }
            let withheld = pass.dry_run.calls.iter().find(|(request, _)| request.has_side_effects());
            let failure = match withheld {
                Some((request, _)) => Some(format!(
                    "inconclusive: {} {} was not sent, since it may have side effects. If it has none, the plugin can mark it as side-effect free",
                    request.method, request.url
                )),
                None => pass.failure(),
            };
            findings.failures.extend(failure.map(|failure| format!("{parent}: {}", secrets.mask_text(&failure))));
        }
    }
    Ok(())
}
