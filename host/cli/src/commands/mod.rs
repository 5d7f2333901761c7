//! One module per subcommand.

mod build;
pub mod compile;
mod dev;
mod inspect;
mod install;
mod new;
mod pull;
mod push;
mod release;
mod remote;
mod run;
mod serve;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a plugin project.
    New(new::Args),
    /// Build a project into a plugin file.
    Build(build::Args),
    /// Run plugins from files against a cluster, reloading them when they change.
    Run(run::Args),
    /// Run plugins on a throwaway local control plane.
    Dev(dev::Args),
    /// Run the plugins that ControllerPlugins name, as an operator.
    Serve(serve::Args),
    /// Take a plugin's finalizers off its parents when no host can.
    Release(release::Args),
    #[command(hide = true)]
    Compile(compile::Args),
    /// Publish a plugin to an OCI registry.
    Push(push::Args),
    /// Download a plugin from an OCI registry.
    Pull(pull::Args),
    /// Show what a plugin declares: controllers, kinds, settings and CRDs.
    Inspect(inspect::Args),
    /// Print the CRDs, RBAC and ControllerPlugin that run a plugin.
    Install(install::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args),
            Self::Build(args) => build::run(args),
            Self::Run(args) => run::run(args),
            Self::Dev(args) => dev::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Release(args) => release::run(args),
            Self::Compile(args) => compile::run(args),
            Self::Push(args) => push::run(args),
            Self::Pull(args) => pull::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Install(args) => install::run(args),
        }
    }
}

/// Runs a command that needs an async runtime.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
