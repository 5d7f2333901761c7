//! Decides whether an accepted revision goes out in waves, and picks the first.

use windlass_core::crd::{
    rollout_spec::Staging,
    rollout_status::{Hashes, Recorded, RolloutStatus},
    waves::MOST_STAGED,
};

use crate::{preview::Differences, reason::Reason, situation::Situation};

/// None if the revision is to have every parent at once.
pub(crate) async fn first_wave(
    situation: &Situation<'_>,
    staging: &Staging,
    target: &Recorded,
    Differences { changed, failing, losses }: Differences,
) -> Result<Option<RolloutStatus>, Reason> {
    // A Go operator has no controllers here, so a change to or from one finds no parent that differs.
    let Some(instance) = situation.instance.filter(|_| staging.is_enabled && !changed.is_empty()) else {
        return Ok(None);
    };
    let running = instance.runtime();
    let cannot_preview = |error| Reason::new("CannotPreview", error);
    // Nobody could stay on a revision that cannot work.
    if instance.problem().is_some() || !running.hidden_fields().await.map_err(cannot_preview)?.is_empty() {
        return Ok(None);
    }
    let survey =
        running.survey(staging.canary.as_ref(), |hash| changed.contains(&hash)).await.map_err(cannot_preview)?;
    let replaced = situation.resource.status.rollout.clone().unwrap_or_default();
    let mut rollout = RolloutStatus {
        target: target.clone(),
        // A failure that a person has approved is no reason to stop.
        excused: Hashes(failing.into_iter().chain(replaced.excused.0).collect()),
        inherited: replaced.moved,
        accepted_losses: Hashes(losses.into_iter().take(MOST_STAGED).collect()),
        ..RolloutStatus::default()
    };
    rollout.line_up(&changed, &survey);
    let wave = rollout.next_wave(staging, &survey);
    if wave.is_empty() && !survey.is_empty() {
        let message = format!(
            "spec.rollout.canary selects none of the {} parents that revision {} would change; label one of them, or \
             remove the selector",
            survey.len(),
            target.record.revision
        );
        return Err(Reason::new("NoCanary", message));
    }
    if rollout.witnesses(&survey).is_empty() {
        return Ok(None);
    }
    rollout.begin_wave(&wave, &survey, jiff::Timestamp::now());
    Ok(Some(rollout))
}
