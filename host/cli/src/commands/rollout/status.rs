//! `windlass rollout status`: waits for a rollout to end, and says by its exit code how it did.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use windlass_core::abi::error::Cause;
use windlass_operator::host_is_running;

use super::Plugin;
use crate::{
    live::{Installed, explain},
    output::{complain, print, warn},
    style::printable,
};

const POLL: Duration = Duration::from_millis(500);
/// Longer than a change of leader takes.
const HOST_PATIENCE: Duration = Duration::from_secs(60);
/// The host tries again after these failures, and a role or a CRD that was applied with the spec takes a moment to show.
const FAILURE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "\
Exit codes:
  0  the wanted revision has every parent
  1  it has stopped, was undone or cannot run
  2  the command failed, or no host runs
  3  it waits for a person: it is held, paused or suspended
  4  it is still on its way, at --timeout or with --watch=false")]
pub struct Args {
    #[command(flatten)]
    plugin: Plugin,
    /// Wait for the rollout to end
    #[arg(short, long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    watch: bool,
    /// Give up after this long, such as 30m; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Done,
    Ended,
    /// As `Ended`, unless it passes.
    Failing,
    NeedsPerson,
    Underway,
}

impl Outcome {
    fn exit_code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Ended | Self::Failing => 1,
            Self::NeedsPerson => 3,
            Self::Underway => 4,
        }
    }
}

fn judge(installed: &Installed) -> (Outcome, String) {
    let status = &installed.status;
    if !installed.is_observed() {
        return (Outcome::Underway, "waiting for its host to see the latest spec".into());
    }
    let up_to_date = status.condition("UpToDate");
    let ready = status.condition("Ready");
    let outcome = match up_to_date["reason"].as_str().unwrap_or_default() {
        "UpToDate" if ready["status"] == "True" => Outcome::Done,
        "UpToDate" => return (Outcome::Failing, explain(ready)),
        "RolloutStopped" | "Undone" => Outcome::Ended,
        "Paused" | "Suspended" => Outcome::NeedsPerson,
        _ if status.pending_revision.is_some() => Outcome::NeedsPerson,
        _ if status.condition("Stalled")["status"] == "True" => Outcome::Failing,
        _ => Outcome::Underway,
    };
    (outcome, explain(up_to_date))
}

/// A bar on a terminal, and a line for each change anywhere else.
struct Display {
    bar: ProgressBar,
    last: String,
}

impl Display {
    fn new() -> anyhow::Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len} parents  {wide_msg}")?;
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, last: String::new() })
    }

    fn show(&mut self, installed: &Installed, message: &str) -> anyhow::Result<()> {
        if let Some(rollout) = &installed.status.rollout {
            self.bar.set_length(rollout.parents as u64);
            self.bar.set_position(rollout.updated as u64);
        }
        self.bar.set_message(printable(message));
        if self.bar.is_hidden() && self.last != message {
            print(format!("{}\n", printable(message)))?;
        }
        self.last = message.into();
        Ok(())
    }
}

/// Whether `holds` has been true at each call for this long.
fn has_lasted(since: &mut Option<Instant>, holds: bool, duration: Duration) -> bool {
    *since = since.or(Some(Instant::now())).filter(|_| holds);
    since.is_some_and(|since| since.elapsed() >= duration)
}

pub async fn run(args: &Args) -> anyhow::Result<u8> {
    let started = Instant::now();
    let (cluster, mut installed) = args.plugin.find().await?;
    let key = installed.key.clone();
    let mut display = Display::new()?;
    let (mut failing_since, mut unhosted_since, mut unreadable_since) = (None, None, None);
    let (outcome, message) = loop {
        let (outcome, message) = judge(&installed);
        let is_last_look = !args.watch || (!args.timeout.is_zero() && started.elapsed() >= args.timeout);
        let has_failed = has_lasted(&mut failing_since, outcome == Outcome::Failing, FAILURE_PATIENCE);
        if is_last_look || has_failed || !matches!(outcome, Outcome::Underway | Outcome::Failing) {
            break (outcome, message);
        }
        display.show(&installed, &message)?;
        // A user who may not read Leases waits for as long as they have asked to.
        let is_hosted =
            host_is_running(&cluster.api, key.namespace().unwrap_or_default(), installed.shard.as_deref()).await;
        if has_lasted(&mut unhosted_since, matches!(is_hosted, Ok(false)), HOST_PATIENCE) {
            anyhow::bail!("no host runs the ControllerPlugin {key}; check the host's Pods");
        }
        tokio::time::sleep(POLL).await;
        let read = Installed::get(&cluster.api, &key).await;
        let is_out_for_good = has_lasted(&mut unreadable_since, read.is_err(), HOST_PATIENCE);
        match read {
            Err(error) if error.cause == Cause::Unavailable && !is_out_for_good => {}
            read => installed = read?,
        }
    };
    drop(display);
    match outcome {
        Outcome::Done => {
            installed.problems().iter().for_each(|problem| warn(problem));
            let revision = installed.status.active.map(|active| active.revision).unwrap_or_default();
            print(format!("ControllerPlugin {key} successfully rolled out revision {}\n", printable(&revision)))?;
        }
        Outcome::Underway if args.watch => complain(&format!("the rollout of {key} has not ended in time. {message}")),
        Outcome::Underway | Outcome::NeedsPerson => print(format!("{}\n", printable(&message)))?,
        Outcome::Ended | Outcome::Failing => complain(&message),
    }
    Ok(outcome.exit_code())
}
