//! Finding the cluster as kubectl does.

use std::path::PathBuf;

use kube::Config;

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
        Ok(windlass_cluster::load_config(self.kubeconfig.as_deref(), self.context.as_deref())?)
    }
}
