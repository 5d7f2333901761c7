//! `windlass run`: plugins from files, as the kubeconfig's user.

use std::{path::PathBuf, process::ExitCode};

use windlass_engine::signing_key;
use windlass_runtime::init_logging;

use super::runtime::block_on;
use crate::{
    connect::Connection,
    hosting::{HostOptions, stop_on_signal},
    plugin_files::{PluginOptions, host_files},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  windlass install site.wasm --crds-only --apply
  windlass run site.wasm --settings site=settings.yaml
  windlass run a.wasm b.wasm --context staging --namespaces team-a --allow-http https://api.example.com")]
pub struct Args {
    /// Plugin files; one that changes is reloaded, and the old one stays if the new one is bad
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where the key is kept that signs parents' journals; whoever can read Leases there can forge an entry
    #[arg(long, value_name = "NS", default_value = signing_key::DEFAULT_NAMESPACE)]
    signing_key_namespace: String,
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
            let plugins = args.plugins.load(&args.files, &args.host.cache.sandbox()?).await?;
            anyhow::Ok((plugins, args.host.connect(args.connection.config().await?, None).await?))
        };
        if let Some((plugins, host)) = stop.run_until_cancelled(start).await.transpose()? {
            host.set_key_namespace(&args.signing_key_namespace);
            host_files(&host, plugins, &args.plugins, &args.host, &stop).await?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
