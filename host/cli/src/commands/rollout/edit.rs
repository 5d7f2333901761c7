//! The commands that change `spec.rollout`. Each is a function of the ControllerPlugin as it was last read.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use windlass_core::{crd::controller_plugin, object::write::Write};

use super::Plugin;
use crate::{apply::ensure_kept, live::Installed, output::print, style::printable};

/// The host writes the status as parents move, and each such write is a conflict.
const ATTEMPTS: usize = 10;

pub struct Edit {
    /// A merge patch of `spec.rollout`.
    rollout: Value,
    done: String,
}

pub async fn run(plugin: &Plugin, decide: impl Fn(&Installed) -> anyhow::Result<Edit>) -> anyhow::Result<()> {
    let (cluster, mut installed) = plugin.find().await?;
    let key = installed.key.clone();
    for _ in 0..ATTEMPTS {
        let Edit { rollout, done } = decide(&installed).with_context(|| format!("ControllerPlugin {key}"))?;
        let body = json!({"metadata": {"resourceVersion": installed.resource_version}, "spec": {"rollout": rollout}});
        let write = Write::Merge { body, manager: "windlass-rollout".into() };
        let kind = controller_plugin::kind();
        let tried = cluster.api.write(&kind, &key, &write, true).await;
        ensure_kept(&write, tried.as_ref().ok().and_then(Option::as_ref))?;
        match cluster.api.write(&kind, &key, &write, false).await {
            Err(error) if error.is(409) => installed = Installed::get(&cluster.api, &key).await?,
            written => {
                written.with_context(|| format!("cannot change the ControllerPlugin {key}"))?;
                return print(format!("ControllerPlugin {key} {}\n", printable(&done)));
            }
        }
    }
    bail!("the ControllerPlugin {key} keeps changing; run the command again")
}

pub fn approve(installed: &Installed, wanted: Option<&str>) -> anyhow::Result<Edit> {
    ensure!(
        installed.is_observed(),
        "its host has not judged the latest spec yet; wait with `windlass rollout status`"
    );
    let Some(pending) = &installed.status.pending_revision else {
        bail!("no revision is held, so there is nothing to approve; see `windlass rollout status`");
    };
    let revision = pending.rsplit_once('-').map_or(pending.as_str(), |(revision, _)| revision);
    if let Some(wanted) = wanted.filter(|wanted| wanted != pending && *wanted != revision) {
        bail!(
            "what is held is {pending}, and not {wanted}; look at it with `windlass diff {} --pending`",
            installed.key.name()
        );
    }
    let effects =
        installed.status.preview.as_ref().map(|it| format!(", and will {}", it.summary())).unwrap_or_default();
    Ok(Edit { rollout: json!({"approve": pending}), done: format!("approved: revision {revision} may run{effects}") })
}

pub fn pause(installed: &Installed) -> anyhow::Result<Edit> {
    let done = if installed.rollout_spec().paused { "is already paused" } else { "paused" };
    Ok(Edit { rollout: json!({"paused": true}), done: done.into() })
}

pub fn resume(installed: &Installed, skip_unhealthy: bool) -> anyhow::Result<Edit> {
    let spec = installed.rollout_spec();
    let rollout = installed.status.rollout.as_ref();
    let is_undone = rollout.is_some_and(|it| installed.spec.undoes(&it.target.record.revision))
        || installed.status.condition("UpToDate")["reason"] == "Undone";
    let (rollout, done) = match rollout.and_then(|rollout| rollout.stop.as_ref()).filter(|_| !is_undone) {
        Some(stop) if skip_unhealthy => {
            (json!({"paused": null, "skip": stop.id}), "resumed without the unhealthy parents")
        }
        Some(stop) => (json!({"paused": null, "retry": stop.id}), "resumed, with another deadline for the wave"),
        None if skip_unhealthy => bail!("its rollout has not stopped, so there is nothing to skip"),
        None if spec.paused => (json!({"paused": null}), "resumed"),
        None if is_undone => bail!("the revision was undone; to roll it out again, pass --redo"),
        None => bail!("its rollout is neither paused nor stopped"),
    };
    Ok(Edit { rollout, done: done.into() })
}

pub fn redo(installed: &Installed) -> anyhow::Result<Edit> {
    let undone = installed.rollout_spec().undo.context("no revision is undone")?;
    Ok(Edit {
        rollout: json!({"paused": null, "undo": null}),
        done: format!("resumed: revision {undone} may run again"),
    })
}

pub fn undo(installed: &Installed) -> anyhow::Result<Edit> {
    let Installed { spec, status, .. } = installed;
    let nothing = "there is nothing to go back to";
    let active = status.active.as_ref().with_context(|| format!("{nothing}, since no revision has run"))?;
    ensure!(
        !spec.undoes(&active.revision),
        "revision {} is being undone already; see `windlass rollout status`",
        active.revision
    );
    let holds_single_parents = status.pending_revision.is_some() && status.pending.is_none();
    let is_wanted = (&spec.image, &spec.settings) == (&active.spec.image, &active.spec.settings)
        && (status.condition("UpToDate")["status"] == "True" || holds_single_parents);
    let (from, to) = match (&status.rollout, &status.previous) {
        (Some(rollout), _) if rollout.returning => {
            bail!("its parents are going back already; see `windlass rollout status`")
        }
        (Some(rollout), _) => (&rollout.target.record, active),
        (None, _) if status.condition("UpToDate")["reason"] == "Undone" => {
            bail!("{nothing}, since the wanted revision is undone already")
        }
        (None, _) if !is_wanted => bail!(
            "{nothing}, since the wanted revision has reached no parent; `windlass rollout status` says why. To withdraw \
             it, set the image and the settings of status.active.spec"
        ),
        (None, None) => bail!("{nothing}, since no revision is on record from before {}", active.revision),
        (None, Some(previous)) => (active, &previous.record),
    };
    let done = format!(
        "is to go back from revision {} to {} ({} {}); `windlass rollout status` follows that",
        from.revision, to.revision, to.plugin, to.version
    );
    Ok(Edit { rollout: json!({"undo": from.revision, "paused": null}), done })
}
