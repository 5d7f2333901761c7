//! What to do about one child, given what exists.

use crate::{
    abi::{
        error::{Cause, Error},
        plan::{Lifetime, Mode},
        report::State,
    },
    children::{desired::DesiredChild, drift},
    object::{
        Id, Object,
        owner::{Claim, Owner},
        quick_hash,
    },
};

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Nothing(State),
    Create,
    Update(Why),
    /// Correct the mark, label and owner reference of a child whose content is never changed.
    CorrectMetadata,
    Patch,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Why {
    /// It has no mark yet.
    TakingOver,
    Changed,
    /// With the pointer of a field that was lost.
    Drifted(String),
}

const TERMINATING: &str = "it is terminating";

/// For every mode but `delete` and `evict`. `accepted` tells whether a `fingerprint` is known to be what writing gives.
pub fn decide(
    owner: &Owner,
    desired: &DesiredChild,
    existing: Option<&Object>,
    accepted: impl Fn(u64) -> bool,
) -> Action {
    let mode = desired.options.mode;
    let Some(live) = existing else {
        return if matches!(mode, Mode::Apply | Mode::Create) {
            Action::Create
        } else {
            Action::Nothing(State::Absent)
        };
    };
    if live.terminating {
        return Action::Nothing(State::Blocked(TERMINATING.into()));
    }
    if desired.is_known_settled(live) {
        return Action::Nothing(State::Unchanged);
    }
    let settled = || accepted(fingerprint(owner, desired, live));
    let unchanged = Action::Nothing(State::Unchanged);
    let meta = live.meta();
    let reference_fits = owner.reference_fits(meta, desired.mark.owner_reference);
    match (mode, owner.claim(desired.id(), meta)) {
        (Mode::Keep | Mode::Delete | Mode::Evict, _) => Action::Nothing(State::Kept),
        (Mode::Patch, _) => {
            let withdraw = desired.options.withdraw;
            let holds = drift::patch_holds(&desired.body(), live, &owner.patch_manager(withdraw)) || settled();
            if holds && !live.has_manager(&owner.patch_manager(!withdraw)) { unchanged } else { Action::Patch }
        }
        (Mode::Create, Claim::Ours(Some(mark))) => {
            let findable = live.is_marked() || mark.lifetime == Lifetime::Forever;
            if mark.has_plan_of(&desired.mark) && reference_fits && findable {
                unchanged
            } else {
                Action::CorrectMetadata
            }
        }
        (Mode::Create, Claim::Ours(None)) => Action::CorrectMetadata,
        (Mode::Create, Claim::Unowned) if desired.options.adopt => Action::CorrectMetadata,
        (Mode::Create, _) => unchanged,
        (Mode::Apply, Claim::Theirs(whose)) => conflict(
            desired.id(),
            &format!("belongs to {whose}; use another name, or, once that has gone, let the plugin adopt it"),
        ),
        (Mode::Apply, Claim::Unowned) if !desired.options.adopt => conflict(
            desired.id(),
            "is not owned by this parent; delete it, use another name, or let the plugin adopt it",
        ),
        (Mode::Apply, Claim::Unowned | Claim::Ours(None)) => Action::Update(Why::TakingOver),
        (Mode::Apply, Claim::Ours(Some(mark))) if !mark.has_plan_of(&desired.mark) => Action::Update(Why::Changed),
        (Mode::Apply, Claim::Ours(Some(_))) => {
            let enforced = desired.enforced();
            let lost = drift::lost_field(&desired.kind, &enforced, live, &owner.manager());
            let path = match lost.or_else(|| drift::reordered_list(&enforced, live)) {
                Some(path) if !settled() => path,
                _ if !reference_fits => "/metadata/ownerReferences".into(),
                _ if live.has_manager(&owner.repair_manager()) => "/metadata/managedFields".into(),
                _ => return unchanged,
            };
            Action::Update(Why::Drifted(path))
        }
    }
}

fn conflict(id: &Id, why: &str) -> Action {
    Action::Nothing(State::Failed(Error::new(Cause::Conflict, format!("conflict: it exists and {why}")).about(id)))
}

/// Stands for a desired object together with the fields that we own. The API server can answer a write with an object that
/// still looks drifted (a field that it resets, a patch that it normalises), and writing again would change nothing.
pub fn fingerprint(owner: &Owner, desired: &DesiredChild, live: &Object) -> u64 {
    match desired.options.mode {
        Mode::Patch => {
            let manager = owner.patch_manager(desired.options.withdraw);
            quick_hash((live.uid_hash, desired.body().to_string(), live.applied_by(&manager)))
        }
        _ => quick_hash((live.uid_hash, &desired.mark.hash, live.applied_by(&owner.manager()))),
    }
}

/// Whether a child that a pass left in this state could be replaced, deleted or taken over once its turn comes.
/// `existing` is its object, as far as that is known to be ours.
pub fn is_undecided(desired: &DesiredChild, state: &State, existing: Option<&Object>) -> bool {
    let options = &desired.options;
    let is_written = matches!(options.mode, Mode::Apply | Mode::Create);
    match (state, existing) {
        (State::Blocked(_) | State::Failed(_), Some(live)) => {
            let takes_over = !live.is_marked() || !options.take_fields_from.is_empty();
            let replaces = options.replace || options.once.is_some();
            !live.terminating && (!desired.requires.is_empty() || (is_written && (replaces || takes_over)))
        }
        // Nothing has looked for an object without a mark.
        (State::Blocked(_), None) => is_written || matches!(options.mode, Mode::Delete | Mode::Evict),
        (State::Failed(_), None) => is_written && options.adopt,
        _ => false,
    }
}

/// Why an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteReason {
    /// It has left the plan.
    Pruned,
    /// The plan says so, by `delete`, `requires` or `replace`, and gives it this lifetime, explicitly or by default.
    Planned { lifetime: Lifetime, explicit: bool },
    /// The parent is being deleted.
    ParentDeleted,
    /// The parent no longer matches the controller's selector.
    ParentDeselected,
}

impl DeleteReason {
    pub fn of(desired: &DesiredChild) -> Self {
        Self::Planned { lifetime: desired.mark.lifetime, explicit: desired.options.lifetime.is_some() }
    }
}

/// The one gate for every deletion. The error is the state in which the object is left.
pub fn may_delete(owner: &Owner, id: &Id, live: &Object, reason: DeleteReason) -> Result<(), State> {
    let Claim::Ours(mark) = owner.claim(id, live.meta()) else { return Err(State::Kept) };
    let allowed = match (reason, mark) {
        (DeleteReason::Planned { lifetime, explicit }, _) => {
            let marked = mark.filter(|_| !explicit).map(|mark| mark.lifetime);
            if marked.unwrap_or(lifetime) == Lifetime::Forever {
                return Err(State::Blocked("its lifetime is forever; give it another to have it deleted".into()));
            }
            true
        }
        (_, None) => false,
        (DeleteReason::Pruned | DeleteReason::ParentDeselected, Some(mark)) => mark.lifetime == Lifetime::Managed,
        (DeleteReason::ParentDeleted, Some(mark)) => mark.lifetime != Lifetime::Forever,
    };
    match (allowed, live.terminating) {
        (false, _) => Err(State::Kept),
        (true, true) => Err(State::Blocked(TERMINATING.into())),
        (true, false) => Ok(()),
    }
}
