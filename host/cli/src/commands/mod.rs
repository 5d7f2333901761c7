//! One module per subcommand.

mod build;
mod compile;
mod completions;
mod dev;
mod diff;
mod inspect;
mod install;
mod new;
mod pull;
mod push;
mod release;
mod render;
mod resolve;
mod rollout;
mod run;
mod runtime;
mod serve;
mod status;
mod test;
mod why;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a plugin project.
    New(new::Args),
    /// Build a project into a plugin file.
    Build(build::Args),
    /// Run a plugin offline on objects from files, and print the children and the status.
    Render(render::Args),
    /// Run a plugin's test cases.
    Test(test::Args),
    /// Compare the cluster with what another build or other settings would make of it.
    Diff(diff::Args),
    /// Explain one parent: its children, reads, HTTP calls, pending writes and errors.
    Why(why::Args),
    /// List the plugins in a cluster, and their parents that need attention.
    Status(status::Args),
    /// Follow, approve, pause, resume or undo the rollout of a new revision.
    Rollout(rollout::Args),
    /// Settle a create that is in doubt, or import a resource that exists outside the cluster.
    Resolve(resolve::Args),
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
    /// Install or upgrade a plugin, or print the objects that run it.
    Install(Box<install::Args>),
    /// Print a completion script for a shell.
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args),
            Self::Build(args) => build::run(args),
            Self::Render(args) => render::run(args),
            Self::Test(args) => test::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Why(args) => why::run(args),
            Self::Status(args) => status::run(args),
            Self::Rollout(args) => rollout::run(args),
            Self::Resolve(args) => resolve::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Run(args) => run::run(args),
            Self::Dev(args) => dev::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Release(args) => release::run(args),
            Self::Compile(args) => compile::run(args),
            Self::Push(args) => push::run(args),
            Self::Pull(args) => pull::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Install(args) => install::run(*args),
        }
    }
}
