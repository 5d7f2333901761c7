//! `windlass dev`: `run` on a throwaway control plane.

use std::{path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use tokio::task::{JoinSet, spawn_blocking};
use windlass_envtest::{Component, ControlPlane};
use windlass_runtime::init_logging;

use super::runtime::block_on;
use crate::{
    connect::Connection,
    hosting::{HostOptions, stop_on_signal},
    output::print,
    plugin_files::{PluginOptions, host_files},
    project_watch::ProjectWatch,
};

#[derive(clap::Args)]
#[command(after_help = "\
Needs etcd, kube-apiserver and kube-controller-manager on PATH or in $KUBEBUILDER_ASSETS.

Examples:
  # Build the project in this folder, and again on every save
  windlass dev

  # Run a plugin file, and reload it when it changes
  windlass dev site.wasm --settings site=settings.yaml")]
pub struct Args {
    /// Project folders or plugin files; their CRDs are installed, and one that changes is rebuilt and reloaded
    #[arg(default_value = ".", value_name = "DIR-or-FILE")]
    paths: Vec<PathBuf>,
    /// The Go package with the manager's main, as for `windlass build`
    #[arg(long, value_name = "PKG")]
    main: Option<String>,
    #[command(flatten)]
    plugins: PluginOptions,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _logging = init_logging(&args.host.log)?;
    block_on(async {
        let stop = stop_on_signal()?;
        let sandbox = args.host.cache.sandbox()?;
        let mut builders = JoinSet::new();
        let load = async {
            let mut files = Vec::new();
            for path in &args.paths {
                if path.is_dir() {
                    let (watch, file) = ProjectWatch::start(path, args.main.clone(), &sandbox).await?;
                    builders.spawn(watch.keep_building(file.clone()));
                    files.push(file);
                } else {
                    files.push(path.clone());
                }
            }
            args.plugins.load(&files, &sandbox).await
        };
        let Some(mut plugins) = stop.run_until_cancelled(load).await.transpose()? else {
            return Ok(ExitCode::SUCCESS);
        };
        let plane = Arc::new(spawn_blocking(|| ControlPlane::start(Default::default())).await??);
        let connection = Connection { kubeconfig: Some(plane.kubeconfig()), context: None };
        let host = args.host.connect(connection.config().await?, None).await?;

        // Started afresh, the garbage collector knows the new kinds at once and not after half a minute.
        plane.stop(Component::ControllerManager);
        for plugin in &mut plugins {
            plugin.installs_crds = true;
            plugin.install_crds(&host).await?;
        }
        let resumed = plane.clone();
        spawn_blocking(move || resumed.resume(Component::ControllerManager)).await??;
        print(format!("export KUBECONFIG={}\n", shell_word(&plane.kubeconfig().to_string_lossy())))?;

        let ended = tokio::select! {
            result = host_files(&host, plugins, &args.plugins, &args.host, &stop) => result.map(|()| ExitCode::SUCCESS),
            error = first_failure(&plane) => Err(error.into()),
        };
        // This ends a compiler that is still running.
        builders.shutdown().await;
        ended
    })
}

async fn first_failure(plane: &ControlPlane) -> windlass_envtest::Error {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        if let Err(error) = plane.check() {
            return error;
        }
    }
}

fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
