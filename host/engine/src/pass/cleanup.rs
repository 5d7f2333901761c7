//! For a parent that is being deleted or has left the selector. Works from the marks alone and never calls `desire`, so
//! it succeeds even when the plan can no longer be made.

use std::sync::Arc;

use windlass_core::{
    abi::{
        plan::Lifetime,
        report::{Next, State},
    },
    children::decide::{DeleteReason, may_delete},
};
use windlass_sandbox::Trap;

use super::{Pass, ReconcileResult, Trouble, removal::Removal, survey::Marked, timed};
use crate::world::Answer;

impl Pass {
    pub(super) async fn clean_up(self: &Arc<Self>, result: &mut ReconcileResult) {
        let finalizers = self.controller().finalizer_names(&self.owner.plugin);
        let held = self.parent.has_finalizer(&finalizers);
        // Without our finalizer a deletion is the garbage collector's alone, and most unselected objects never were parents.
        if !held && (self.parent.object.terminating || !self.has_traces().await) {
            return;
        }
        let finished = match self.release(result, held).await {
            Ok(true) => self.remove_finalizers(&finalizers).await.map(|()| true),
            unfinished => unfinished,
        };
        if self.parent.is_superseded() {
            return;
        }
        result.outcomes.error = finished.clone().err();
        if result.trouble.is_none() {
            result.trouble = result.failure().map(|failure| Trouble::new("CleanupFailed", failure));
        }
        if finished == Ok(true) && self.parent.object.terminating {
            return;
        }
        // A failed deletion leaves the status as it is; only a failure of the plugin itself becomes a condition.
        let as_condition = result.trouble.as_ref().is_none_or(|trouble| trouble.reason != "CleanupFailed");
        let published = self.publish(result, None, as_condition).await;
        result.next = match &result.report {
            _ if result.trouble.is_some() || published.is_err() => Some(Next::Retry),
            Some(not_yet) => not_yet.next.or(Some(Next::Retry)),
            None => None,
        };
    }

    async fn has_traces(&self) -> bool {
        let children = self.marked_children(|_| true).await.found;
        children.iter().any(|child| child.mark.lifetime != Lifetime::Forever)
            || !self.patched_objects().await.found.is_empty()
            || self.parent.object.json().contains(&self.controller().host_condition(&self.owner.plugin))
    }

    /// Whether nothing is left to wait for.
    async fn release(self: &Arc<Self>, result: &mut ReconcileResult, held: bool) -> Answer<bool> {
        self.check_parent_unchanged().await?;
        if self.is_orphaning().await? {
            tracing::info!("the parent was deleted with --cascade=orphan, so nothing is cleaned up");
            return Ok(true);
        }
        if held && self.controller().finalize {
            let mortal = self
                .marked_children(|_| true)
                .await
                .found
                .into_iter()
                .filter(|it| it.mark.lifetime != Lifetime::Forever);
            result.condemned = mortal.map(|child| child.mark.child).collect();
            if let Err(trap) = self.finalize(result).await {
                self.note_trap(result, &trap);
            }
            if result.report.is_some() || result.trouble.is_some() {
                return Ok(false);
            }
        }
        let children = self.marked_children(|_| true).await.complete()?;
        let grounds =
            if self.parent.object.terminating { DeleteReason::ParentDeleted } else { DeleteReason::ParentDeselected };
        let ours_to_delete =
            |child: &&Marked| may_delete(&self.owner, &child.mark.child, &child.object, grounds) != Err(State::Kept);
        let removals: Vec<_> = (children.iter().filter(ours_to_delete))
            .map(|child| Removal {
                kind: child.kind,
                mark: &child.mark,
                object: Ok(Some(child.object.clone())),
                grounds: Some(grounds),
                urgent: false,
            })
            .collect();
        let standings = self.remove_in_order(&removals).await;
        let all_gone = standings.iter().all(|standing| standing.is_gone() || standing.state == State::Kept);
        let done = removals
            .iter()
            .zip(standings)
            .map(|(removal, standing)| standing.done(removal.kind, &removal.mark.key, &removal.mark.child));
        self.note_outcomes(done.collect(), result);
        for (kind, id, object) in self.patched_objects().await.complete()? {
            self.withdraw(kind, &id, &object).await?;
        }
        Ok(all_gone)
    }

    /// The `orphan` finalizer may be gone before we look, but the references that it stripped still show. The garbage
    /// collector strips them all first, so one live read is enough.
    async fn is_orphaning(&self) -> Answer<bool> {
        if !self.parent.object.terminating || self.memory.lock().orphaning {
            return Ok(self.parent.object.terminating);
        }
        let children = self.marked_children(|_| true).await.complete()?;
        for child in children.iter().filter(|child| child.mark.owner_reference) {
            if let Some(live) = self.world.fetch(child.kind, &child.object.key, Some(&child.object)).await? {
                return Ok(live.object.meta().controller().is_none());
            }
        }
        Ok(false)
    }

    async fn finalize(self: &Arc<Self>, result: &mut ReconcileResult) -> Result<(), Trap> {
        let mut instance = timed(&mut result.guest_time, self.instantiate()).await?;
        match timed(&mut result.guest_time, instance.finalize()).await? {
            Ok(not_yet) => result.report = not_yet,
            Err(failure) => result.trouble = Some(Trouble::new("FinalizeFailed", failure)),
        }
        Ok(())
    }

    /// Once nothing needs it, the finalizer is only a way for a deletion to get stuck.
    pub(super) async fn drop_needless_finalizer(&self) -> Answer<()> {
        let ours = [self.controller().finalizer_name(&self.owner.plugin)];
        let uncertain = self.memory.lock().rare.as_ref().is_some_and(|rare| !rare.uncertain.is_empty());
        if self.controller().finalize || uncertain || !self.parent.meta.finalizers.contains(&ours[0]) {
            return Ok(());
        }
        let needs_it = |child: &Marked| !child.mark.owner_reference && child.mark.lifetime != Lifetime::Forever;
        let needed = self.marked_children(|_| true).await.complete()?.iter().any(needs_it)
            || !self.patched_objects().await.complete()?.is_empty();
        if needed { Ok(()) } else { self.remove_finalizers(&ours).await }
    }
}
