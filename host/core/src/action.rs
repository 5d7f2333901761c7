//! What to do about one child, given what exists.

use crate::{
    drift,
    failure::{Cause, Failure},
    intent::Intent,
    mark::{Claim, Owner},
    object::{Id, Meta, Object, quick_hash},
    plan::{Lifetime, Mode},
    report::State,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Nothing(State),
    Create,
    Update(Why),
    /// Correct the mark, label and owner reference of a child whose content is never changed.
    Remark,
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

/// For every mode but `delete`. `accepted` tells whether a `fingerprint` is known to be what writing gives.
pub fn decide(owner: &Owner, intent: &Intent, existing: Option<&Object>, accepted: impl Fn(u64) -> bool) -> Action {
    let mode = intent.options.mode;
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
    let settled = || accepted(fingerprint(owner, intent, live));
    let unchanged = Action::Nothing(State::Unchanged);
    let meta = live.meta();
    let reference_fits = meta.refers_to(&owner.reference.uid) == intent.mark.owner_reference;
    match (mode, owner.claim(intent.id(), &meta)) {
        (Mode::Keep | Mode::Delete, _) => Action::Nothing(State::Kept),
        (Mode::Patch, _) => {
            let withdraw = intent.options.withdraw;
            let holds = drift::patch_holds(&intent.body, live, &owner.patch_manager(withdraw)) || settled();
            if holds && !live.has_manager(&owner.patch_manager(!withdraw)) { unchanged } else { Action::Patch }
        }
        (Mode::Create, Claim::Ours(Some(mark))) => {
            let findable = live.is_marked() || mark.lifetime == Lifetime::Forever;
            if *mark == intent.mark && reference_fits && findable { unchanged } else { Action::Remark }
        }
        (Mode::Create, Claim::Ours(None)) => Action::Remark,
        (Mode::Create, Claim::Nobodys) if intent.options.adopt => Action::Remark,
        (Mode::Create, _) => unchanged,
        (Mode::Apply, Claim::Theirs(whose)) => conflict(intent.id(), &format!("belongs to {whose}; use another name")),
        (Mode::Apply, Claim::Nobodys) if !intent.options.adopt => conflict(
            intent.id(),
            "is not owned by this parent; delete it, use another name, or let the plugin adopt it",
        ),
        (Mode::Apply, Claim::Nobodys | Claim::Ours(None)) => Action::Update(Why::TakingOver),
        (Mode::Apply, Claim::Ours(Some(mark))) if *mark != intent.mark => Action::Update(Why::Changed),
        (Mode::Apply, Claim::Ours(Some(_))) => {
            let lost =
                drift::lost_field(&intent.kind, &intent.enforced(), live, &owner.manager()).filter(|_| !settled());
            let lost = lost
                .or_else(|| (!reference_fits).then(|| "/metadata/ownerReferences".into()))
                .or_else(|| live.has_manager(&owner.repair_manager()).then(|| "/metadata/managedFields".into()));
            lost.map_or(unchanged, |path| Action::Update(Why::Drifted(path)))
        }
    }
}

fn conflict(id: &Id, why: &str) -> Action {
    Action::Nothing(State::Failed(Failure::new(Cause::Conflict, format!("conflict: it exists and {why}")).about(id)))
}

/// Stands for an intent together with the fields that we own. The API server can answer a write with an object that
/// still looks drifted (a field that it resets, a patch that it normalises), and writing again would change nothing.
pub fn fingerprint(owner: &Owner, intent: &Intent, live: &Object) -> u64 {
    match intent.options.mode {
        Mode::Patch => {
            let manager = owner.patch_manager(intent.options.withdraw);
            quick_hash((live.incarnation, intent.body.to_string(), live.applied_by(&manager)))
        }
        _ => quick_hash((live.incarnation, &intent.mark.hash, live.applied_by(&owner.manager()))),
    }
}

/// On what grounds an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grounds {
    /// It has left the plan.
    Pruned,
    /// The plan says so, by `delete`, `requires` or `replace`, and gives it this lifetime, explicitly or by default.
    Planned { lifetime: Lifetime, explicit: bool },
    /// The parent is being deleted.
    ParentDeleted,
    /// The parent no longer matches the controller's selector.
    ParentDeselected,
}

impl Grounds {
    pub fn of(intent: &Intent) -> Self {
        Self::Planned { lifetime: intent.mark.lifetime, explicit: intent.options.lifetime.is_some() }
    }
}

/// The one gate for every deletion. The error is the state in which the object is left.
pub fn may_delete(owner: &Owner, id: &Id, live: &Object, meta: &Meta, grounds: Grounds) -> Result<(), State> {
    let Claim::Ours(mark) = owner.claim(id, meta) else { return Err(State::Kept) };
    let allowed = match (grounds, &mark) {
        (Grounds::Planned { lifetime, explicit }, _) => {
            let marked = mark.as_ref().filter(|_| !explicit).map(|mark| mark.lifetime);
            if marked.unwrap_or(lifetime) == Lifetime::Forever {
                return Err(State::Blocked("its lifetime is forever; give it another to have it deleted".into()));
            }
            true
        }
        (_, None) => false,
        (Grounds::Pruned, Some(mark)) => mark.lifetime == Lifetime::Managed,
        (Grounds::ParentDeleted, Some(mark)) => mark.lifetime != Lifetime::Forever && !mark.owner_reference,
        (Grounds::ParentDeselected, Some(mark)) => mark.lifetime != Lifetime::Forever,
    };
    match (allowed, live.terminating) {
        (false, _) => Err(State::Kept),
        (true, true) => Err(State::Blocked(TERMINATING.into())),
        (true, false) => Ok(()),
    }
}
