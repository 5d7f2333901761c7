//! `windlass status`: what runs, and which parents need attention.

use std::process::ExitCode;

use futures::future::join_all;
use serde_json::json;

use super::runtime::block_on;
use crate::{
    dry_run::ClusterArgs,
    live::status::{self, PluginStatus},
    output::{Format, note, show},
};

const EXAMPLES: &str = "\
Examples:
  # Every plugin, with its parents that are failing, not ready, held in deletion or paused
  windlass status

  # One plugin, for the parents in one namespace, as JSON
  windlass status website -n shop -o json

  # Pause one parent, and resume it
  kubectl annotate website/shop windlass.dev/paused=true
  kubectl annotate website/shop windlass.dev/paused-";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The names of ControllerPlugins [default: all]
    names: Vec<String>,
    /// Only the plugins in this namespace, and those with parents in it
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// All namespaces, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Print the status as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let plugins = block_on(async {
        let mut cluster = args.cluster.connect().await?;
        cluster.namespace = args.namespace.clone().unwrap_or(cluster.namespace);
        let mut installed = cluster.installed().await?;
        let namespace = args.namespace.as_deref();
        if let Some(name) = args.names.iter().find(|name| installed.iter().all(|it| it.key.name() != *name)) {
            anyhow::bail!("there is no ControllerPlugin {name}; `windlass status` lists them");
        }
        installed.retain(|it| args.names.is_empty() || args.names.iter().any(|name| name == it.key.name()));
        installed.retain(|it| namespace.is_none() || it.key.namespace() == namespace || it.covers_namespace(namespace));
        let gathered = installed.iter().map(|it| {
            let only = if it.key.namespace() == namespace { None } else { namespace };
            PluginStatus::gather(&cluster.api, it, only)
        });
        Ok(join_all(gathered).await)
    })?;
    match args.output {
        Some(format) => format.print(&json!({"plugins": plugins}))?,
        None if plugins.is_empty() => note("No ControllerPlugins found. `windlass install --apply` adds one."),
        None => show(&status::render(&plugins))?,
    }
    Ok(ExitCode::SUCCESS)
}
