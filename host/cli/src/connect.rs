//! Finding the cluster as kubectl does.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

#[derive(clap::Args, Clone, Default)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's own ServiceAccount]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    /// Its `default_namespace` is the context's.
    pub async fn config(&self) -> anyhow::Result<Config> {
        let file = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Kubeconfig::read_from(path),
            (None, Some(_)) => Kubeconfig::read(),
            (None, None) => {
                let advice = |error| anyhow!("no cluster is configured: set KUBECONFIG or pass --kubeconfig ({error})");
                return Config::infer().await.map_err(advice);
            }
        };
        let file = file.context("cannot read the kubeconfig; check --kubeconfig or KUBECONFIG")?;
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(file, &options)
            .await
            .context("cannot use the kubeconfig; `kubectl config get-contexts` lists its contexts")
    }
}
