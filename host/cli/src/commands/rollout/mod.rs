//! `windlass rollout`: follows and steers the way of a new revision.

mod edit;
mod status;

use std::process::ExitCode;

use anyhow::bail;
use windlass_cluster::Options;

use super::runtime::block_on;
use crate::{
    dry_run::{Cluster, ClusterArgs},
    live::Installed,
    output::complain,
};

/// As for a wrong flag. `status` gives other codes a meaning.
const FAILED: u8 = 2;

const EXAMPLES: &str = "\
Each command exits with 2 on an error, and then has changed nothing.

Examples:
  # Upgrade and wait
  windlass install registry.example.com/team/website:1.1 --apply
  windlass rollout status website --timeout 30m

  # Go back from a rollout that has stopped
  windlass rollout undo website

  # See what a held revision would do, and let it run
  windlass diff website --pending
  windlass rollout approve website";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Wait until the wanted revision has every parent, and show its progress.
    Status(status::Args),
    /// Let a revision run that is held for what it would delete or break.
    Approve {
        #[command(flatten)]
        plugin: Plugin,
        /// Approve only if this is what is held: a revision's name, or the value of status.pendingRevision
        #[arg(long, value_name = "NAME")]
        revision: Option<String>,
    },
    /// Start no new revision and no further wave.
    Pause {
        #[command(flatten)]
        plugin: Plugin,
    },
    /// Go on with a paused rollout, or give a stopped wave another deadline.
    Resume {
        #[command(flatten)]
        plugin: Plugin,
        /// Go on although the parents that stopped the rollout stay unhealthy
        #[arg(long)]
        skip_unhealthy: bool,
        /// Roll out again a revision that was undone
        #[arg(long, conflicts_with = "skip_unhealthy")]
        redo: bool,
    },
    /// Give the parents back to the revision before. If the rollout has not ended, the children that it added are deleted.
    Undo {
        #[command(flatten)]
        plugin: Plugin,
    },
}

#[derive(clap::Args)]
struct Plugin {
    /// The name of a ControllerPlugin
    name: String,
    /// The same as --operator-namespace
    #[arg(short, long, value_name = "NS", conflicts_with = "operator_namespace")]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Plugin {
    async fn find(&self) -> anyhow::Result<(Cluster, Installed)> {
        let mut cluster = self.cluster.connect_with(Options::default()).await?;
        cluster.operator_namespace = cluster.operator_namespace.or(self.namespace.clone());
        let mut found = cluster.installed().await?;
        found.retain(|it| it.key.name() == self.name);
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().map(|it| it.key.to_string())).join(", ");
            bail!("choose one of the ControllerPlugins {names} with --operator-namespace");
        }
        match found.pop() {
            Some(installed) => Ok((cluster, installed)),
            None => bail!("there is no ControllerPlugin {}; `windlass status` lists them", self.name),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let result = block_on(async {
        match &args.action {
            Action::Status(args) => return status::run(args).await,
            Action::Approve { plugin, revision } => {
                edit::run(plugin, |it| edit::approve(it, revision.as_deref())).await
            }
            Action::Pause { plugin } => edit::run(plugin, edit::pause).await,
            Action::Resume { plugin, redo: true, .. } => edit::run(plugin, edit::redo).await,
            Action::Resume { plugin, skip_unhealthy, .. } => {
                edit::run(plugin, |it| edit::resume(it, *skip_unhealthy)).await
            }
            Action::Undo { plugin } => edit::run(plugin, edit::undo).await,
        }
        .map(|()| 0)
    });
    Ok(ExitCode::from(result.unwrap_or_else(|error| {
        complain(&format!("{error:#}"));
        FAILED
    })))
}
