//! `windlass release`: takes a plugin's finalizers off its parents when no host can.

use std::{collections::BTreeMap, fmt::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context, bail};
use windlass_cluster::{Api, CacheKey, Filter};
use windlass_core::{
    crd::{
        controller_plugin::{self, ActiveController, USUAL_NAMESPACE},
        tracking::union,
    },
    object::{Id, Key},
};
use windlass_engine::release::{Release, Released};
use windlass_operator::Resource;

use super::runtime::block_on;
use crate::{
    connect::Connection,
    input::Packaged,
    output::{note, print},
};

const UNKNOWN_FINALIZERS: &str = "the host does not know a Go operator's finalizers, so they stay; let the operator \
    clean up, or remove them with `kubectl edit`";

#[derive(clap::Args)]
#[command(after_help = "\
Children stay in place, and nothing is cleaned up for a parent that is deleted afterwards. A host that still runs the \
plugin adds the finalizers again.

Examples:
  windlass release site -n windlass-system --dry-run
  windlass release site.wasm --namespaces team-a")]
pub struct Args {
    /// The name of a ControllerPlugin, or a plugin file if that has gone too
    #[arg(value_name = "NAME-or-FILE")]
    plugin: String,
    /// The ControllerPlugin's namespace
    #[arg(short, long, value_name = "NS", default_value = USUAL_NAMESPACE)]
    namespace: String,
    /// Release only the parents in these namespaces [default: those that the ControllerPlugin covers, or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// List the parents and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    block_on(async {
        let api = Api::new(args.connection.config().await?, Default::default())?;
        let released = if args.plugin.ends_with(".wasm") || Path::new(&args.plugin).is_file() {
            let manifest = Packaged::read(args.plugin.as_ref())?.manifest;
            if manifest.resident.is_some() {
                bail!("{UNKNOWN_FINALIZERS}");
            }
            let controllers = &ActiveController::all_of(&manifest);
            let release = Release {
                plugin: &manifest.name,
                controllers,
                namespaces: &args.namespaces,
                dry_run: args.dry_run,
                ..Release::default()
            };
            told(release.run(&api).await?)
        } else {
            release_resource(&api, &args).await?
        };
        let mut text = String::new();
        for id in &released {
            writeln!(text, "{id} released{}", if args.dry_run { " (dry run)" } else { "" })?;
        }
        print(if released.is_empty() { "no parent has a finalizer of this plugin\n" } else { &text })?;
        Ok(ExitCode::SUCCESS)
    })
}

/// A parent that is being deleted takes its journal with it, so this may be the last record of an id.
fn told(result: Released) -> Vec<Id> {
    for entry in result.left {
        note(&format!("note: left behind: {entry}"));
    }
    result.released
}

async fn release_resource(api: &Api, args: &Args) -> anyhow::Result<Vec<Id>> {
    let kind = controller_plugin::kind();
    let key = Key::new(&args.namespace, &args.plugin);
    let advice = || format!("cannot find the ControllerPlugin {key}; check --namespace, or give the plugin's file");
    let resource = Resource::new(api.get(&kind, &key).await.with_context(advice)?.with_context(advice)?.object.into());
    let mut released = Vec::new();
    if resource.is_resident() {
        note(&format!("note: {UNKNOWN_FINALIZERS}"));
    }
    if let Some(spec) = resource.effective_spec() {
        let tracked = resource.tracking().map_or_else(|| spec.namespaces.clone(), |it| it.watched_namespaces);
        let watched = union(&tracked, &spec.namespaces);
        if let Some(name) = args.namespaces.iter().find(|name| !watched.is_empty() && !watched.contains(name)) {
            bail!("{key} does not cover namespace {name}; give the plugin's file to release parents there");
        }
        let namespaces = if args.namespaces.is_empty() { &watched } else { &args.namespaces };
        let mut all = BTreeMap::new();
        let what =
            CacheKey { kind: kind.clone(), namespace: Some(args.namespace.clone()), filter: Filter::All, full: true };
        api.list(&what, |peer| _ = all.insert(peer.key.name().to_owned(), Arc::new(Resource::new(peer.into()))))
            .await?;
        released = told(resource.release_parents(api, namespaces, &all.into(), false, args.dry_run).await?);
        if !args.dry_run {
            resource.release_roles(api, namespaces).await?;
            resource.record_release(api, &args.namespaces).await.context("cannot record the release in the status")?;
        }
    }
    // With no parent left to release, the ControllerPlugin's own finalizer would only hold up its deletion.
    if resource.has_finalizer() && args.namespaces.is_empty() && !resource.keeps_webhooks() {
        if !args.dry_run {
            for left in resource.release_webhooks(api).await? {
                note(&format!("note: a conversion webhook stays and has no host, since {left}"));
            }
            resource.remove_finalizer(api).await?;
        }
        released.push(Id::new(&kind, &key));
    }
    Ok(released)
}
