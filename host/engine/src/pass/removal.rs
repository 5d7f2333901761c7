//! Every deletion goes through here: the parent confirmed live, ownership proved, and preconditions on the request.

use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::json;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        report::{Event, EventType, State},
    },
    children::{
        decide::{DeleteReason, may_delete},
        order,
    },
    object::{
        Id, Kind, Object,
        mark::Mark,
        owner::Claim,
        write::{ApiError, Write},
    },
};

use super::{
    Pass,
    children::{CHILDREN_AT_ONCE, Standing},
    parent::ATTEMPTS,
};
use crate::world::Answer;

pub(super) struct Removal<'a> {
    pub kind: &'a Kind,
    pub mark: &'a Mark,
    pub object: Answer<Option<Arc<Object>>>,
    /// None if it is to go, but not yet.
    pub grounds: Option<DeleteReason>,
    /// It must not exist without what it requires, so it does not wait for one that may not go yet.
    pub urgent: bool,
}

impl Pass {
    pub(super) fn is_ours(&self, id: &Id, object: &Object) -> bool {
        matches!(self.owner.claim(id, object.meta()), Claim::Ours(_))
    }

    pub(super) async fn remove_in_order(&self, removals: &[Removal<'_>]) -> Vec<Standing> {
        // The plan that wrote a child may have ordered it differently from the one that deletes it.
        let after: Vec<Vec<String>> = removals.iter().map(|removal| self.order_of(removal)).collect();
        let keyed: Vec<_> =
            removals.iter().zip(&after).map(|(removal, after)| (removal.mark.key.as_str(), &after[..])).collect();
        let gone_first = order::removal_order(&keyed);
        let mut standings: Vec<Option<Standing>> = vec![None; removals.len()];
        for wave in order::waves(&gone_first.iter().map(Vec::as_slice).collect::<Vec<_>>()) {
            let remains = |&&other: &&usize| {
                let foreign = |standing: &Standing| standing.state == State::Kept && removals[other].grounds.is_some();
                !standings[other].as_ref().is_some_and(|standing| standing.is_gone() || foreign(standing))
            };
            let steps = wave.into_iter().map(|index| {
                let awaited = gone_first[index]
                    .iter()
                    .filter(|&&other| !removals[index].urgent || removals[other].grounds.is_some())
                    .find(remains)
                    .map(|&other| &removals[other].mark.child);
                async move { (index, self.remove_one(&removals[index], awaited).await) }
            });
            let results: Vec<_> =
                stream::iter(steps.collect::<Vec<_>>()).buffer_unordered(CHILDREN_AT_ONCE).collect().await;
            results.into_iter().for_each(|(index, standing)| standings[index] = Some(standing));
        }
        standings.into_iter().map(|standing| standing.expect("a removal order has no cycle")).collect()
    }

    fn order_of(&self, removal: &Removal) -> Vec<String> {
        let live = removal.object.as_ref().ok().and_then(Option::as_ref);
        match live
            .filter(|_| removal.mark.after.is_empty())
            .map(|live| self.owner.claim(&removal.mark.child, live.meta()))
        {
            Some(Claim::Ours(Some(written))) => written.after.clone(),
            _ => removal.mark.after.clone(),
        }
    }

    async fn remove_one(&self, removal: &Removal<'_>, awaited: Option<&Id>) -> Standing {
        let id = &removal.mark.child;
        let (object, grounds) = match (&removal.object, removal.grounds) {
            (Err(failure), _) => return Standing::unknown(id, failure.clone()),
            (Ok(None), _) => return Standing::new(State::Absent, None),
            (Ok(Some(object)), None) => return Standing::new(State::Kept, Some(object.clone())),
            (Ok(Some(object)), Some(grounds)) => (object.clone(), grounds),
        };
        match awaited.filter(|_| self.is_ours(id, &object)) {
            Some(other) => Standing::new(State::Blocked(format!("it waits for {other} to be gone")), Some(object)),
            None => self.delete(removal.kind, id, object, grounds).await,
        }
    }

    pub(super) async fn delete(
        &self,
        kind: &Kind,
        id: &Id,
        mut object: Arc<Object>,
        grounds: DeleteReason,
    ) -> Standing {
        let failed = |failure: Error, object| Standing::new(State::Failed(failure.about(id)), Some(object));
        for _ in 0..ATTEMPTS {
            let meta = object.meta();
            if let Err(state) = may_delete(&self.owner, id, &object, grounds) {
                return Standing::new(state, Some(object).filter(|object| self.is_ours(id, object)));
            }
            if let Err(failure) = self.confirm_parent_unchanged().await {
                return failed(failure, object);
            }
            let write = Write::Delete {
                uid: meta.uid.clone(),
                resource_version: meta.resource_version.clone(),
                propagation: windlass_core::object::write::Propagation::Background,
            };
            let error = match self.world.write(kind, &id.key, &write).await {
                Ok(None) => return Standing::new(State::Deleted, None),
                Ok(left) => return Standing::new(State::Blocked("it is terminating".into()), left),
                Err(error) if error.cause == Cause::NotInstalled => {
                    return Standing::new(State::Absent, None);
                }
                Err(error) => error,
            };
            if !error.is_stale() {
                return failed(error.into(), object);
            }
            object = match self.world.fetch(kind, &id.key, Some(&object)).await {
                Ok(Some(live)) => live.object.into(),
                Ok(None) => return Standing::new(State::Absent, None),
                Err(failure) => return failed(failure, object),
            };
        }
        failed(Error::new(Cause::Conflict, "it keeps changing, so it was not deleted"), object)
    }

    /// Gives up the fields of one of our patch managers.
    pub(super) async fn apply_nothing(
        &self,
        kind: &Kind,
        object: &Object,
        manager: String,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let metadata = json!({"name": object.key.name(), "uid": object.meta().uid});
        let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
        self.world.write(kind, &object.key, &Write::Apply { body, manager, replaceable: false }).await
    }

    /// Only a failure that may pass is an error. A refusal must hold no finalizer, so it becomes an Event.
    pub(super) async fn withdraw(&self, kind: &Kind, id: &Id, object: &Object) -> Answer<()> {
        let attempt = format!("withdraw {}", String::from(id.clone()));
        if self.memory.lock().rare.as_ref().is_some_and(|rare| rare.accepted.get(&attempt) == Some(&object.version)) {
            return Ok(());
        }
        self.confirm_parent_unchanged().await?;
        match self.apply_nothing(kind, object, self.owner.patch_manager(true)).await {
            Err(error) if error.is_uncertain() || error.is(429) => Err(error.about(id)),
            Err(error) if !error.is_stale() => {
                self.memory.lock().rare().accepted.insert(attempt, object.version);
                let note = format!("{id} keeps the patched fields, since removing them was refused: {error}");
                let (reason, action) = ("WithdrawRefused".into(), "Withdraw".into());
                self.record(&Event { type_: EventType::Warning, reason, action, note: self.redact(&note) }, false)
                    .await;
                Ok(())
            }
            // A conflict does not say that the object has gone or been replaced; only a read does.
            Err(error) => match self.world.fetch(kind, &id.key, Some(object)).await.map_err(|why| why.about(id))? {
                Some(live) if live.object.has_manager(&self.owner.patch_manager(true)) => Err(error.about(id)),
                _ => Ok(()),
            },
            Ok(_) => Ok(()),
        }
    }
}
