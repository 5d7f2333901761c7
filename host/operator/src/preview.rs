//! Runs a new revision beside the running one on the live parents, writing nothing.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use windlass_core::{
    abi::error::Error,
    crd::{
        effects::Effects,
        reach::{lost, reach},
        rollout::Comparison,
        rollout_status::ShortHash,
        tracking::{Tracking, former_namespaces},
    },
    object::{Id, Key, Object},
};
use windlass_engine::{Duty, Informers, PluginRuntime, preview_parent};

/// Few, since the running revision's real passes go on meanwhile.
const PARENTS_AT_ONCE: usize = 4;
/// The parents that were created or edited during one round, or whose pass was stale, are previewed in the next.
const ROUNDS: usize = 4;

/// What a new revision is compared with.
#[derive(Clone, Copy)]
pub(crate) struct Baseline<'a> {
    /// Without one, everything that the new revision would do counts.
    pub running: Option<&'a PluginRuntime>,
    /// Finalizes the parents in namespaces that have left the scope.
    pub former: Option<&'a PluginRuntime>,
    /// What is on record of the last good revision, which may have failed to load.
    pub tracking: Option<&'a Tracking>,
    /// The ControllerPlugin has never had a revision.
    pub is_first: bool,
    /// The parents that came back from the revision which this one replaces.
    pub returned: &'a HashSet<ShortHash>,
}

struct Previewed {
    /// The parent's UID hash and generation.
    state: (u64, Option<i64>),
    running: Effects,
    pending: Effects,
    at_risk: Vec<Id>,
    /// The running revision holds the parent, so it was left out of the comparison.
    is_held: bool,
}

/// Which of a controller's parents to preview.
enum Choice {
    Skip,
    /// Not if the running revision has not been cleared for it. It is then held on its own, if need be.
    IfCleared,
    Always,
}

impl Previewed {
    fn holds_for(&self, parent: &Object) -> bool {
        self.state == (parent.uid_hash, parent.generation) && !self.running.is_stale && !self.pending.is_stale
    }

    fn alone(&self, parent: &Id) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.add(parent, &self.running, &self.pending);
        comparison
    }
}

/// What a preview shows of single parents.
#[derive(Default)]
pub(crate) struct Differences {
    pub changed: HashSet<ShortHash>,
    /// Those on which the new revision fails.
    pub failing: BTreeSet<ShortHash>,
    /// One for each parent that would lose something.
    pub losses: BTreeSet<ShortHash>,
}

impl Differences {
    fn add(&mut self, parent: &Id, previewed: &Previewed) {
        let comparison = previewed.alone(parent);
        let may_differ = !previewed.at_risk.is_empty() || previewed.is_held || previewed.pending.is_stale;
        if comparison.differs() || may_differ {
            self.changed.insert(ShortHash::of_parent(parent));
        }
        self.failing.extend((comparison.preview.failures.count > 0).then(|| ShortHash::of_parent(parent)));
        self.losses.extend(hash_of_losses(&comparison));
    }
}

fn hash_of_losses(comparison: &Comparison) -> Option<ShortHash> {
    (comparison.cost() > 0).then(|| ShortHash::of(&comparison.approval("", "")))
}

/// A rollout may take days, so the first preview cannot vouch for the parents that move now. One that would lose more
/// than was accepted then is held on its own.
pub(crate) async fn preview_again(
    running: &PluginRuntime,
    pending: &PluginRuntime,
    accepted: &HashSet<ShortHash>,
    is_moving: impl Fn(ShortHash) -> bool,
) -> Result<(), Error> {
    for informers in &pending.controllers {
        let kind = &informers.spec.controller().parent;
        let was_served = running.controllers.iter().any(|it| it.spec.controller().parent.same_objects(kind));
        if !was_served || !informers.spec.controller().has_parent() {
            continue;
        }
        let choose = |parent| if is_moving(parent) { Choice::Always } else { Choice::Skip };
        for (key, previewed) in
            preview_controller(running.counterpart(&informers.spec), informers, false, choose).await?
        {
            let comparison = previewed.alone(&Id::new(kind, &key));
            if previewed.pending.is_conclusive() && hash_of_losses(&comparison).is_none_or(|it| accepted.contains(&it))
            {
                informers.mark_previewed(&key, comparison.uncounted(&previewed.pending));
            } else {
                informers.mark_unpreviewed(&key);
            }
        }
    }
    Ok(())
}

/// Also opens the gate of `pending` for each parent whose preview was conclusive, but for the children that it left
/// undecided. The rest is previewed again before its first pass.
pub(crate) async fn preview(
    baseline: Baseline<'_>,
    pending: &PluginRuntime,
) -> Result<(Comparison, Differences), Error> {
    let mut comparison = Comparison::default();
    let mut differences = Differences::default();
    for informers in &pending.controllers {
        let running = baseline.running.and_then(|running| running.counterpart(&informers.spec));
        informers.settled().await;
        let choose = |parent| if baseline.returned.contains(&parent) { Choice::Always } else { Choice::IfCleared };
        for (key, previewed) in preview_controller(running, informers, baseline.is_first, choose).await? {
            let id = Id::new(&informers.spec.controller().parent, &key);
            differences.add(&id, &previewed);
            comparison.add(&id, &previewed.running, &previewed.pending);
            comparison.add_at_risk(previewed.at_risk);
            if previewed.pending.is_conclusive() {
                informers.mark_previewed(&key, comparison.uncounted(&previewed.pending));
            }
        }
    }
    if let Some(tracking) = baseline.tracking.filter(|_| !baseline.is_first) {
        for object in stranded(baseline, tracking, pending).await {
            comparison.add_stranded(object);
        }
    }
    if let Some(cleaning_up) = baseline.running.and_then(PluginRuntime::next) {
        left_behind_by(cleaning_up, pending).await.into_iter().for_each(|object| comparison.add_stranded(object));
    }
    Ok((comparison, differences))
}

/// What `from` would clean up one day and `to` would not.
pub(crate) async fn left_behind_by(from: &PluginRuntime, to: &PluginRuntime) -> Vec<String> {
    let mut left = Vec::new();
    for informers in &from.controllers {
        left.extend(informers.stranded_by(to.counterpart(&informers.spec).map(|it| &*it.spec)).await);
    }
    left
}

/// What the last good revision would clean up one day and `pending` would not. What cannot be looked at counts.
async fn stranded(baseline: Baseline<'_>, tracking: &Tracking, pending: &PluginRuntime) -> Vec<String> {
    let lost = lost(&tracking.reach, &reach(pending.revision.manifest(), &pending.revision.settings));
    let Some(running) = baseline.running else {
        let lost = if tracking.reach.is_empty() { vec!["anything"] } else { lost };
        return lost
            .iter()
            .map(|entry| format!("what the last good revision, which does not load, may have ({entry})"))
            .collect();
    };
    if lost.is_empty() {
        return Vec::new();
    }
    let left = left_behind(running, tracking);
    let runtimes = Vec::from_iter([running].into_iter().chain(baseline.former).chain(&left));
    let mut stranded = Vec::new();
    for runtime in runtimes {
        for informers in &runtime.controllers {
            informers.settled().await;
            let mut specs = pending.revision.controller_specs(&pending.policy.limits);
            let next = specs.find(|spec| spec.is_same_controller(&informers.spec));
            stranded.extend(informers.stranded_by(next.as_ref()).await);
            let name = &informers.spec.controller().name;
            if lost.iter().any(|entry| entry.starts_with(&format!("{name}: "))) {
                for place in informers.unseen_places().await {
                    stranded.push(format!("what controller {name} may have left in {place}, which it cannot list"));
                }
            }
        }
    }
    stranded
}

/// Looks into every namespace that has left the scope. One with no finalizers is not watched, and yet may come back.
fn left_behind(running: &PluginRuntime, tracking: &Tracking) -> Option<PluginRuntime> {
    let mut namespaces = former_namespaces(&tracking.ever_covered(), &running.policy.namespaces)?;
    let peers = running.safeguards()?.peers();
    let is_everywhere = namespaces.is_empty();
    namespaces.retain(|name| !peers.cover_namespace(name));
    let duty = Duty::FinalizeOutside(running.policy.scope());
    (is_everywhere || !namespaces.is_empty()).then(|| running.with_duty(duty, namespaces))
}

async fn preview_controller(
    running: Option<&Arc<Informers>>,
    pending: &Arc<Informers>,
    is_first: bool,
    choose: impl Fn(ShortHash) -> Choice,
) -> Result<BTreeMap<Key, Previewed>, Error> {
    // What the running revision would do only because a CRD hides fields from it excuses nothing.
    let is_misled = match running {
        Some(running) => !running.hidden_fields(None).await?.is_empty(),
        None => false,
    };
    // This records which fields the CRDs lack as the new revision starts.
    pending.hidden_fields(None).await?;
    let mut results = BTreeMap::<Key, Previewed>::new();
    for _ in 0..ROUNDS {
        let mut due = Vec::new();
        for parent in pending.parents().await? {
            let is_left_out =
                match choose(ShortHash::of_parent(&Id::new(&pending.spec.controller().parent, &parent.key))) {
                    Choice::Skip => true,
                    Choice::IfCleared => running.is_some_and(|running| is_closed(running, &parent)),
                    Choice::Always => false,
                };
            let is_done = results.get(&parent.key).is_some_and(|it| it.holds_for(&parent));
            let is_ordinary_deletion = running.is_none() && parent.terminating;
            let is_left_to_its_pass = is_first && pending.is_untouched(&parent);
            if !(is_done || is_left_out || is_ordinary_deletion || is_left_to_its_pass) {
                due.push(parent.key.clone());
            }
        }
        if due.is_empty() {
            break;
        }
        let compare = |key: Key| async move {
            let Some(parent) = pending.parent(&key).await? else { return Ok::<_, Error>(None) };
            Ok(Some((key, compare(running, pending, parent, is_first, is_misled).await)))
        };
        let mut previews = stream::iter(due).map(compare).buffer_unordered(PARENTS_AT_ONCE);
        while let Some(previewed) = previews.next().await {
            results.extend(previewed?);
        }
    }
    Ok(results)
}

fn is_closed(running: &Informers, parent: &Object) -> bool {
    !running.is_previewed(parent) && running.undecided(&parent.key).is_none()
}

/// The running revision goes first, so that what its real passes do meanwhile is not blamed on the new one.
async fn compare(
    baseline: Option<&Arc<Informers>>,
    informers: &Arc<Informers>,
    parent: Arc<Object>,
    is_first: bool,
    is_misled: bool,
) -> Previewed {
    let is_held = baseline.is_some_and(|baseline| is_closed(baseline, &parent));
    let mut running = match baseline {
        Some(baseline) => preview_parent(baseline, parent.clone(), true).await,
        None => Effects::default(),
    };
    running.leave_undecided(baseline.and_then(|baseline| baseline.undecided(&parent.key)).unwrap_or_default());
    let mut pending = preview_parent(informers, parent.clone(), !is_first).await;
    pending.allow_for_writes_of(&running);
    let mut at_risk = Vec::new();
    if let Some(baseline) = baseline
        && pending.withheld.is_some()
        && !parent.terminating
        && (!running.has_no_plan || (running.withheld.is_some() && baseline.plans_live(&parent.key)))
    {
        at_risk = baseline.children_of(&parent).await;
    }
    // What it would do outside is unknown beyond the point where it stopped. More than `running` does is held anyway.
    let stops_early = pending.withheld.is_some() || pending.has_no_plan;
    if baseline.is_some_and(|it| it.has_outside_resource(&parent))
        && stops_early
        && !parent.terminating
        && running.has_no_plan == pending.has_no_plan
        && pending.outside.is_subset(&running.outside)
    {
        at_risk.push(Id::new(&informers.spec.controller().parent, &parent.key));
    }
    // What the running revision is kept from doing excuses nothing either.
    if is_misled || is_held {
        running = Effects { failure: running.failure, has_no_plan: running.has_no_plan, ..Effects::default() };
    }
    Previewed { state: (parent.uid_hash, parent.generation), running, pending, at_risk, is_held }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    #[test]
    fn a_stale_preview_is_made_again_and_never_shows_that_nothing_changes() {
        let kind = Kind::new("v1", "Service", "services", true);
        let parent = Object::from_value(&json!({"metadata": {"namespace": "n", "name": "p"}}), &kind).unwrap();
        for is_stale in [false, true] {
            let previewed = Previewed {
                state: (parent.uid_hash, parent.generation),
                running: Effects::default(),
                pending: Effects { is_stale, ..Effects::default() },
                at_risk: Vec::new(),
                is_held: false,
            };
            let mut differences = Differences::default();
            differences.add(&Id::new(&kind, &parent.key), &previewed);
            assert_eq!((previewed.holds_for(&parent), differences.changed.is_empty()), (!is_stale, !is_stale));
        }
    }
}
