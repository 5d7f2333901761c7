//! A live pass within the safeguards of `windlass serve`, and the preview of one parent.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, LogLine},
    },
    children::op::Op,
    crd::{effects::Effects, fields::removed_fields, rollout::Comparison},
    object::{Id, Key, Kind, Object, mark::Reading, owner::Owner, write::ApiError},
};

use super::{client::LiveClient, informers::Informers};
use crate::{
    client::{Answer, Client, Outbound, Reader, Writer, Written},
    pass::{self, Options, ParentState, ReconcileResult},
    preview,
    safeguards::{HeldParent, Safeguards},
};

/// What a pass would do, found without a write or an HTTP request that has side effects. The API server validates each
/// change to an existing object by a dry run, and with `validate_creates` each new child too.
pub async fn preview_parent(informers: &Arc<Informers>, parent: Arc<Object>, validate_creates: bool) -> Effects {
    let controller = informers.spec.controller();
    let id = Id::new(&controller.parent, &parent.key);
    let is_deselected = !parent.terminating && !controller.selects(&parent);
    let client = Arc::new(LiveClient::unsubscribed(informers.clone(), parent.key.clone()));
    let mut effects =
        preview::dry_run_live(client, informers.spec.clone(), parent, validate_creates).await.effects(&id);
    if is_deselected && effects.withheld.is_some() {
        effects.removals.insert(id, vec!["whatever its finalize step deletes".into()]);
    }
    effects
}

/// An error means that no pass may run, and that the parent must not be written to.
pub(super) async fn run(
    informers: &Arc<Informers>,
    client: Arc<LiveClient>,
    mut parent: Arc<Object>,
    mut options: Options,
    state: &mut ParentState,
) -> Result<ReconcileResult, Error> {
    let spec = informers.spec.clone();
    let Some(safeguards) = &informers.safeguards else {
        return Ok(pass::run(Client::new(client), spec, parent, &options, state).await);
    };
    let started = Instant::now();
    check_crds(informers, None).await?;
    let controller = informers.spec.controller();
    if safeguards.crds.was_recently_hidden() && controller.has_parent() {
        let Some(live) = client.fetch(&controller.parent, &parent.key, Some(&parent)).await? else {
            return Ok(ReconcileResult::default());
        };
        parent = live.object.into();
    }
    options.finalize_only = !informers.covers(&parent);

    let id = Id::new(&controller.parent, &parent.key);
    let mut withheld = None;
    let approvals = safeguards.gate.approvals();
    if !options.finalize_only && !safeguards.gate.is_open(&controller.name, &parent) {
        let tag = informers.tag(&parent.key);
        if parent.terminating || parent.meta().is_paused() {
            safeguards.gate.unless_approved_since(approvals, |gate| gate.lift_hold(tag));
        } else if informers.is_untouched(&parent) {
            withheld = Some(Withheld { only: safeguards.gate.undecided(&tag), wanted: Mutex::default() });
        } else {
            let only = safeguards.gate.undecided(&tag);
            let mut effects = preview_parent(informers, parent.clone(), false).await;
            if let Some(children) = &only {
                effects.limit_to(children);
            }
            let is_certain = effects.is_conclusive() || effects.removals.contains_key(&id);
            match describe_loss(&id, &effects) {
                _ if !is_certain => withheld = Some(Withheld { only, wanted: Mutex::default() }),
                None if effects.undecided.is_empty() => safeguards.gate.open_except(tag, effects.undecided),
                // The real pass may get further than its preview did.
                None => withheld = Some(Withheld { only: Some(effects.undecided), wanted: Mutex::default() }),
                Some(loss) => {
                    options.hold = Some(format!(
                        "the plugin's revision has not run for this parent yet, and would {loss}. Its ControllerPlugin's \
                         status says how to approve that"
                    ));
                    let held = HeldParent { id: id.clone(), effects };
                    safeguards.gate.unless_approved_since(approvals, |gate| gate.hold(tag, held));
                }
            }
        }
    }

    let writer = Arc::new(GuardedWriter {
        informers: informers.clone(),
        safeguards: safeguards.clone(),
        client: client.clone(),
        started,
        withheld,
    });
    let result = pass::run(Client { reader: client, writer: writer.clone() }, spec, parent, &options, state).await;
    if let Some(withheld) = &writer.withheld {
        let pending_deletions = result.pending_deletions.iter().cloned().collect();
        let undecided = result.undecided.iter().cloned().collect();
        let mut effects = Effects { pending_deletions, undecided, ..withheld.wanted.lock().clone() };
        if let Some(children) = &withheld.only {
            effects.limit_to(children);
        }
        let tag = informers.tag(&id.key);
        let has_failed = result.error.is_some() || result.outcomes.error.is_some();
        let saw_every_child = result.plan.is_some() && result.stale.is_none() && !has_failed;
        safeguards.gate.unless_approved_since(approvals, |gate| match describe_loss(&id, &effects) {
            Some(_) => gate.hold(tag, HeldParent { id, effects }),
            None if saw_every_child => gate.open_except(tag, effects.undecided),
            None if result.plan.is_some() => gate.lift_hold(tag),
            None => {}
        });
    }
    Ok(result)
}

fn describe_loss(parent: &Id, effects: &Effects) -> Option<String> {
    let mut comparison = Comparison::default();
    comparison.add(parent, &Effects::default(), &effects.losses());
    (comparison.cost() > 0).then(|| comparison.preview.summary())
}

async fn check_crds(informers: &Informers, since: Option<Instant>) -> Result<(), Error> {
    match informers.hidden_fields(since).await?.first() {
        Some(field) => Err(Error::new(Cause::Unavailable, format!("the cluster's CRD hides {field}"))),
        None => Ok(()),
    }
}

struct GuardedWriter {
    informers: Arc<Informers>,
    safeguards: Arc<Safeguards>,
    client: Arc<LiveClient>,
    started: Instant,
    withheld: Option<Withheld>,
}

/// Keeps a pass from losing what no preview could vouch for.
struct Withheld {
    /// The children in question, unless that is all of them.
    only: Option<BTreeSet<Id>>,
    /// What the pass would have lost.
    wanted: Mutex<Effects>,
}

impl GuardedWriter {
    /// The fields that the write would remove from an object that is being taken over.
    async fn removed_by(&self, owner: &Owner, kind: &Kind, key: &Key, op: &Op) -> Result<Vec<String>, ApiError> {
        if let Op::TakeFields { takeover: true, .. } = op {
            return Ok(vec!["the older manager's fields that the plugin does not state".into()]);
        }
        if let Op::Update { .. } | Op::Repair { .. } = op
            && let Some(before) = self.client.fetch(kind, key, None).await?
            && !(before.object.is_marked() && matches!(before.object.meta().mark(), Reading::Mark(_)))
            && let Some(after) = self.client.dry_run(kind, key, &op.clone().into_write(owner)).await?
        {
            return Ok(removed_fields(&before.object.value(), &after.value()));
        }
        Ok(Vec::new())
    }
}

#[async_trait]
impl Outbound for GuardedWriter {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        self.client.http(request).await
    }
}

#[async_trait]
impl Writer for GuardedWriter {
    async fn execute(&self, owner: &Owner, kind: &Kind, key: &Key, op: Op) -> Written {
        let deletes = matches!(op, Op::Delete { .. } | Op::Replace { .. } | Op::Evict { .. });
        if let Some(withheld) = &self.withheld
            && withheld.only.as_ref().is_none_or(|children| children.contains(&Id::new(kind, key)))
        {
            let removed = self.removed_by(owner, kind, key, &op).await?;
            if deletes || !removed.is_empty() {
                let mut withheld = withheld.wanted.lock();
                if deletes {
                    withheld.deletions.insert(Id::new(kind, key));
                } else {
                    withheld.removals.insert(Id::new(kind, key), removed);
                }
                return Err(ApiError::new(
                    403,
                    "no preview showed this loss, so it waits for approval on the ControllerPlugin",
                ));
            }
        }
        if deletes {
            // The watch of CRDs may lag behind the watch of the parents.
            check_crds(&self.informers, Some(self.started)).await?;
        }
        if let Op::AddFinalizer { .. } = op
            && let Some(namespace) = key.namespace()
            && !self.informers.policy.namespaces.is_empty()
        {
            self.safeguards.roles.protect(&self.informers.api, namespace).await;
        }
        self.client.execute(owner, kind, key, op).await
    }

    async fn record(&self, owner: &Owner, key: &Key, event: Value) -> Result<(), ApiError> {
        self.client.record(owner, key, event).await
    }

    async fn is_recorded(&self, key: &Key) -> Answer<bool> {
        self.client.is_recorded(key).await
    }

    fn log(&self, line: LogLine) {
        self.client.log(line);
    }
}
