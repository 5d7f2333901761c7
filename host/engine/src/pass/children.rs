//! Works through a plan in order: writes, then the deletions that it asks for, and pruning last.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::{Lifetime, Mode},
        report::{Outcome, State},
    },
    children::{
        decide::DeleteReason,
        desired::{Desired, DesiredChild},
        order,
    },
    object::{Id, Kind, Object},
};

use super::{Pass, removal::Removal, survey::Marked};
use crate::world::{Answer, Lookup};

pub(super) const CHILDREN_AT_ONCE: usize = 16;

pub(super) type OutcomeObject = Answer<Option<(Kind, Arc<Object>)>>;

pub(super) struct Done {
    pub outcome: Outcome,
    pub object: OutcomeObject,
}

/// How one child stands. `object` is an error if it is not known whether the child exists.
#[derive(Clone)]
pub(super) struct Standing {
    pub state: State,
    pub object: Answer<Option<Arc<Object>>>,
}

impl Standing {
    pub fn new(state: State, object: Option<Arc<Object>>) -> Self {
        Self { state, object: Ok(object) }
    }

    pub fn unknown(id: &Id, failure: Error) -> Self {
        let failure = failure.about(id);
        let object = if failure.cause == Cause::NotInstalled { Ok(None) } else { Err(failure.clone()) };
        Self { state: State::Failed(failure), object }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Deleted | State::Absent)
    }

    fn succeeded(&self, mode: Mode) -> bool {
        match mode {
            Mode::Delete => self.is_gone() || self.state == State::Kept,
            _ => matches!(self.state, State::Created | State::Updated | State::Unchanged | State::Kept),
        }
    }

    pub fn done(self, kind: &Kind, key: &str, id: &Id) -> Done {
        let outcome = Outcome { key: key.into(), kind: id.kind.clone(), name: id.key.name().into(), state: self.state };
        Done { outcome, object: self.object.map(|object| object.map(|object| (kind.clone(), object))) }
    }
}

struct Progress<'a> {
    desired_children: &'a [DesiredChild],
    standings: Vec<Option<Standing>>,
    /// Children that have left the plan.
    strays: Vec<(Marked<'a>, Standing)>,
    /// Planned children that are to go because one that they require is absent.
    doomed: HashSet<usize>,
}

impl Progress<'_> {
    fn mode(&self, index: usize) -> Mode {
        self.desired_children[index].options.mode
    }

    /// A child that this one waits for. Among children that are all being deleted the order is the reverse.
    fn awaited(&self, index: usize) -> Option<&DesiredChild> {
        let waits = |&&earlier: &&usize| {
            let reversed = self.mode(index) == Mode::Delete && self.mode(earlier) == Mode::Delete;
            let required_away =
                self.mode(earlier) == Mode::Delete && self.desired_children[index].requires.contains(&earlier);
            let succeeded =
                self.standings[earlier].as_ref().is_some_and(|standing| standing.succeeded(self.mode(earlier)));
            !reversed && (required_away || !succeeded)
        };
        self.desired_children[index].after.iter().find(waits).map(|&earlier| &self.desired_children[earlier])
    }

    fn all_written(&self) -> bool {
        self.standings.iter().enumerate().all(|(index, standing)| {
            match standing.as_ref().map(|standing| &standing.state) {
                Some(State::Failed(_)) => false,
                None | Some(State::Blocked(_)) => self.mode(index) == Mode::Delete,
                Some(_) => !self.doomed.contains(&index),
            }
        })
    }
}

impl Pass {
    /// The failure, if any, is why pruning could not see everything.
    pub(super) async fn settle_children(&self, plan: &Desired, condemned: &mut Vec<Id>) -> (Vec<Done>, Option<Error>) {
        let desired_children = &plan.children[..];
        for desired in desired_children {
            self.note_secret(&desired.kind, || desired.body.to_string().into());
        }
        let planned: HashSet<&Id> = desired_children.iter().map(DesiredChild::id).collect();
        let survey = self.marked_children(|id| !planned.contains(id)).await;
        let kept = |stray: &Marked| Standing::new(State::Kept, Some(stray.object.clone()));
        let strays =
            survey.found.into_iter().map(|stray| (kept(&stray), stray)).map(|(kept, stray)| (stray, kept)).collect();
        let mut progress = Progress {
            desired_children,
            standings: vec![None; desired_children.len()],
            strays,
            doomed: HashSet::new(),
        };
        let waves = order::waves(&desired_children.iter().map(|desired| &desired.after[..]).collect::<Vec<_>>());

        self.write_waves(&mut progress, &waves).await;
        self.find_doomed(&mut progress, &waves).await;
        self.remove(&mut progress, false).await;
        self.write_waves(&mut progress, &waves).await;
        let prune = plan.prune && survey.unseen.is_none() && progress.all_written();
        if prune && !progress.strays.is_empty() {
            self.remove(&mut progress, true).await;
            self.write_waves(&mut progress, &waves).await;
        }

        let mut done = Vec::new();
        for (index, desired) in desired_children.iter().enumerate() {
            let mut standing = match progress.standings[index].clone() {
                Some(standing) => standing,
                None => self.blocked(desired, progress.awaited(index)).await,
            };
            let asked_away = desired.options.mode == Mode::Delete && matches!(standing.state, State::Blocked(_));
            if asked_away && matches!(standing.object, Ok(Some(_))) {
                condemned.push(desired.id().clone());
            }
            self.restore_reference(&desired.kind, desired.id(), &mut standing).await;
            done.push(standing.done(&desired.kind, &desired.mark.key, desired.id()));
        }
        for (stray, mut standing) in progress.strays {
            if stray.mark.lifetime == Lifetime::Managed && !standing.is_gone() {
                condemned.push(stray.mark.child.clone());
            }
            self.restore_reference(stray.kind, &stray.mark.child, &mut standing).await;
            done.push(standing.done(stray.kind, &stray.mark.key, &stray.mark.child));
        }
        let mut unseen = survey.unseen;
        if prune {
            let patches = self.patched_objects().await;
            unseen = patches.unseen;
            for (kind, id, object) in patches.found.into_iter().filter(|(_, id, _)| !planned.contains(id)) {
                unseen = unseen.or(self.withdraw(kind, &id, &object).await.err());
            }
        }
        (done, unseen)
    }

    /// Writes every child that has not been tried and waits for no other.
    async fn write_waves(&self, progress: &mut Progress<'_>, waves: &[Vec<usize>]) {
        let desired_children = progress.desired_children;
        for wave in waves {
            let due = |&index: &usize| {
                progress.standings[index].is_none()
                    && progress.mode(index) != Mode::Delete
                    && progress.awaited(index).is_none()
            };
            let writes = wave
                .iter()
                .copied()
                .filter(due)
                .map(|index| async move { (index, self.write_child(&desired_children[index]).await) });
            let written: Vec<_> =
                stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(CHILDREN_AT_ONCE).collect().await;
            written.into_iter().for_each(|(index, standing)| progress.standings[index] = Some(standing));
        }
    }

    async fn find_doomed(&self, progress: &mut Progress<'_>, waves: &[Vec<usize>]) {
        for &index in waves.iter().flatten() {
            if progress.standings[index].is_some() || progress.mode(index) == Mode::Delete {
                continue;
            }
            for &required in &progress.desired_children[index].requires {
                let going = progress.doomed.contains(&required)
                    || (progress.mode(required) == Mode::Delete && progress.awaited(required).is_none());
                if going || self.is_absent(progress, required).await {
                    progress.doomed.insert(index);
                    break;
                }
            }
        }
    }

    /// A deletion rests on this, so a cache's word is not enough, and an error is not absence.
    async fn is_absent(&self, progress: &Progress<'_>, index: usize) -> bool {
        let desired = &progress.desired_children[index];
        if progress.standings[index].as_ref().is_some_and(|standing| matches!(standing.object, Ok(Some(_)))) {
            return false;
        }
        match self.world.fetch(&desired.kind, desired.key(), None).await {
            Ok(live) => live.is_none(),
            Err(failure) => failure.cause == Cause::NotInstalled,
        }
    }

    /// Strays take part even when they may not go yet, because others may have to wait for them.
    async fn remove(&self, progress: &mut Progress<'_>, prune: bool) {
        let due = |&index: &usize| {
            let asked = progress.mode(index) == Mode::Delete && progress.awaited(index).is_none();
            let untried =
                progress.standings[index].as_ref().is_none_or(|standing| matches!(standing.state, State::Blocked(_)));
            untried && (asked || progress.doomed.contains(&index))
        };
        let planned: Vec<usize> = (0..progress.desired_children.len()).filter(due).collect();
        if planned.is_empty() && !prune {
            return;
        }
        let mut removals = Vec::new();
        for &index in &planned {
            let desired = &progress.desired_children[index];
            let object = self.existing(desired).await;
            removals.push(Removal {
                kind: &desired.kind,
                mark: &desired.mark,
                object,
                grounds: Some(DeleteReason::of(desired)),
                urgent: progress.doomed.contains(&index),
            });
        }
        let prunable = |stray: &Marked| stray.mark.lifetime == Lifetime::Managed;
        removals.extend(progress.strays.iter().filter(|(stray, _)| prunable(stray)).map(|(stray, _)| Removal {
            kind: stray.kind,
            mark: &stray.mark,
            object: Ok(Some(stray.object.clone())),
            grounds: prune.then_some(DeleteReason::Pruned),
            urgent: false,
        }));
        let mut results = self.remove_in_order(&removals).await.into_iter();
        for (index, mut standing) in planned.into_iter().zip(&mut results) {
            if progress.doomed.contains(&index) && matches!(standing.state, State::Absent | State::Kept) {
                standing.state = waiting_for(progress.awaited(index));
            }
            progress.standings[index] = Some(standing);
        }
        for ((_, standing), result) in progress.strays.iter_mut().filter(|(stray, _)| prunable(stray)).zip(results) {
            *standing = result;
        }
    }

    /// Whatever has the child's name. An older operator's child has no mark, so the marked ones are not enough.
    pub(super) async fn existing(&self, desired: &DesiredChild) -> Answer<Option<Arc<Object>>> {
        let found = match self.world.child(&desired.kind, desired.key()).await {
            Ok(Lookup::Found(object)) => Ok(Some(object)),
            Ok(Lookup::Absent) => Ok(None),
            Ok(Lookup::Unmarked) => self.world.occupant(&desired.kind, desired.key()).await,
            Err(failure) => Err(failure),
        };
        found.or_else(|failure| if failure.cause == Cause::NotInstalled { Ok(None) } else { Err(failure) })
    }

    async fn blocked(&self, desired: &DesiredChild, awaited: Option<&DesiredChild>) -> Standing {
        let object = match desired.options.mode {
            Mode::Patch => Ok(None),
            _ => match self.world.child(&desired.kind, desired.key()).await {
                Ok(Lookup::Found(object)) => Ok(Some(object).filter(|object| self.is_ours(desired.id(), object))),
                Ok(_) => Ok(None),
                Err(failure) => Standing::unknown(desired.id(), failure).object,
            },
        };
        Standing { state: waiting_for(awaited), object }
    }
}

fn waiting_for(awaited: Option<&DesiredChild>) -> State {
    State::Blocked(awaited.map_or("it waits for the next pass".into(), |other| {
        format!("it waits for {} (child {:?})", other.id(), other.mark.key)
    }))
}
