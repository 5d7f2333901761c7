//! `windlass run`: plugins from files, as the kubeconfig's user.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use windlass_engine::Host;
use windlass_process::{init_logging, shutdown_signal};

use super::{block_on, compile};
use crate::{
    connect::Connection,
    hosting::HostOptions,
    plugin_files::{PluginFile, PluginOptions},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  windlass install site.wasm --crds-only | kubectl apply --server-side -f -
  windlass run site.wasm --settings site=settings.yaml
  windlass run a.wasm b.wasm --context staging --namespaces team-a --allow-http https://api.example.com")]
pub struct Args {
    /// Plugin files; one that changes is reloaded, and the old one stays if the new one is bad
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    plugins: PluginOptions,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _logging = init_logging(&args.host.log)?;
    block_on(async {
        let stop = stop_on_signal()?;
        let start = async {
            let plugins = args.plugins.load(&args.files, &compile::sandbox(Some(args.host.cache_dir()))?).await?;
            anyhow::Ok((plugins, args.host.connect(args.connection.config().await?, None).await?))
        };
        if let Some((plugins, host)) = stop.run_until_cancelled(start).await.transpose()? {
            host_files(&host, plugins, &args.host, &stop).await?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

pub(super) fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (signal, stop) = (shutdown_signal()?, CancellationToken::new());
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });
    Ok(stop)
}

/// Runs until `stop`. No plugin starts unless all can.
pub(super) async fn host_files(
    host: &Arc<Host>,
    plugins: Vec<PluginFile>,
    options: &HostOptions,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let health = options.serve_endpoints(host, ("0", "0"))?;
    let mut deployments = Vec::new();
    for plugin in &plugins {
        let Some(deployment) = stop.run_until_cancelled(plugin.prepare(host)).await else { return Ok(()) };
        deployments.push(deployment?);
    }
    let runs =
        plugins.into_iter().zip(deployments).map(|(plugin, it)| plugin.keep_running(host.clone(), it, stop.clone()));
    let runs: JoinSet<()> = runs.collect();
    health.mark_started();
    runs.join_all().await;
    Ok(())
}
