//! Brings one child into line with the plan, and sends nothing if it already is.

use std::{sync::Arc, time::Instant};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::Mode,
        report::State,
    },
    children::{
        decide::{Action, Why, decide, fingerprint},
        desired::DesiredChild,
        drift,
        op::Op,
        result::{ChildResult, Existing},
    },
    object::{Object, write::ApiError},
    status::error::Stale,
};

use super::{
    error::{ATTEMPTS, StepResult, unless_stale},
    evict::evict,
    once::create_once,
    parent::Pass,
    replace::create,
    restore,
    send::send,
    state::{ParentState, WriteNote},
    subresource::write_subresource,
    update::{correct_metadata, update},
};
use crate::{
    client::{Answer, Found, Lookup, context::Context},
    guest::ReadSet,
};

pub(super) struct ChildWrite {
    pub result: ChildResult,
    pub note: WriteNote,
}

impl From<ChildResult> for ChildWrite {
    fn from(result: ChildResult) -> Self {
        Self { result, note: WriteNote::Nothing }
    }
}

pub(super) async fn write_child(
    pass: &Pass,
    child: &DesiredChild,
    reads: &ReadSet,
    state: &ParentState,
) -> Result<ChildWrite, Stale> {
    let written = match (child.options.mode, child.options.subresource, &child.options.once) {
        (Mode::Evict, ..) => Box::pin(evict(pass, child)).await.map(Into::into),
        (Mode::Patch, Some(part), _) => Box::pin(write_subresource(pass, child, part, state)).await,
        (Mode::Create, _, Some(token)) => Box::pin(create_once(pass, child, token)).await,
        _ => decide_and_write(pass, child, reads, state).await,
    };
    let written = unless_stale(written)?;
    Ok(written.unwrap_or_else(|error| ChildResult::unknown(child.id(), error.into()).into()))
}

/// Decides again from a live read whenever a write shows that the object was not as the cache had it. The error is
/// from a read.
async fn decide_and_write(
    pass: &Pass,
    child: &DesiredChild,
    reads: &ReadSet,
    state: &ParentState,
) -> StepResult<ChildWrite> {
    let context = &pass.context;
    let (mut existing, mut watched) = look_up(pass, child).await?;
    let mut last_error = Error::new(Cause::Conflict, "it keeps changing, so it was not written");
    for _ in 0..=ATTEMPTS {
        if child.options.mode == Mode::Patch
            && let Some(object) = existing
        {
            existing = context.full(&child.kind, object).await?;
        }
        let action = if !adopts_leftover(context, child, existing.as_deref()).await {
            decide(&context.owner, child, existing.as_deref(), |print| state.has_accepted(child, print))
        } else if child.options.mode == Mode::Create {
            Action::CorrectMetadata
        } else {
            Action::Update(Why::TakingOver)
        };
        if let (Action::Nothing(State::Unchanged), Some(live)) = (&action, &existing) {
            child.remember_settled(live, context.controller(), &context.spec.memo);
        } else if !matches!(action, Action::Nothing(_))
            && let Some(refusal) = pass.refusals.forbid(child, existing.is_none())
        {
            return Ok(left_as(context, child, State::Failed(refusal.about(child.id())), existing).into());
        }
        let other_managers = other_managers(context, child, &action, state).await;
        let result = match (&action, existing.clone()) {
            (Action::Nothing(_), Some(_)) if !watched => {
                // It is someone else's and stays so. Only a watch of its whole kind can tell when that changes.
                existing = context.reader.get(&child.kind, child.key(), Lookup::Any).await?.object();
                watched = true;
                continue;
            }
            (Action::Nothing(state), _) => return Ok(left_as(context, child, state.clone(), existing).into()),
            (Action::Create, _) | (_, None) => create(pass, child).await,
            (Action::Update(Why::Drifted(_)), Some(live)) if reads.has_earlier_state_of(&live) => {
                return Err(Stale::Child.into());
            }
            (Action::Update(why), Some(live)) => Box::pin(update(pass, child, live, why)).await,
            (Action::CorrectMetadata, Some(live)) => correct_metadata(pass, &child.kind, &child.mark, &live).await,
            (Action::Patch, Some(live)) => patch(pass, child, &live).await,
        };
        match unless_stale(result)? {
            Ok(written) if written.terminating => return Ok(ChildResult::terminating(written).into()),
            Ok(written) => {
                let next = decide(&context.owner, child, Some(&written), |_| false);
                // Before the body is shed: a dry run keeps the version, by which metadata alone would be known.
                if next == Action::Nothing(State::Unchanged) {
                    child.remember_settled(&written, context.controller(), &context.spec.memo);
                }
                let settled = matches!(next, Action::Nothing(_));
                let accepted = if settled { None } else { Some(fingerprint(&context.owner, child, &written)) };
                let same = existing.is_some_and(|before| before.uid_hash == written.uid_hash);
                let result = ChildResult::new(if same { State::Updated } else { State::Created }, Some(written));
                return Ok(ChildWrite { result, note: WriteNote::Written { action, accepted, other_managers } });
            }
            // A create answers 404 when the namespace is missing, which reading again cannot mend.
            Err(error) if error.is_stale() && (existing.is_some() || error.is(409)) => {
                existing = context.fetch(&child.kind, child.key(), existing.as_deref()).await?;
                watched |= is_watched_as_ours(context, child, &existing);
                last_error = error.into();
            }
            Err(error) => {
                pass.refusals.note(child, existing.is_none(), &error);
                let creates = child.mark.needs_finalizer() && (action == Action::Create || child.options.replace);
                let lands_until = creates.then(|| Instant::now() + pass.options.request_timeout);
                let note = if error.is_uncertain() { WriteNote::Uncertain { lands_until } } else { WriteNote::Nothing };
                let state = State::Failed(explained(error).about(child.id()));
                return Ok(ChildWrite { result: left_as(context, child, state, existing), note });
            }
        }
    }
    Ok(left_as(context, child, State::Failed(last_error.about(child.id())), existing).into())
}

/// What exists, and whether a change to it would wake the parent.
async fn look_up(pass: &Pass, child: &DesiredChild) -> Answer<(Option<Arc<Object>>, bool)> {
    let context = &pass.context;
    let found = match child.options.mode {
        Mode::Patch => context.reader.get(&child.kind, child.key(), Lookup::Any).await?,
        Mode::Keep | Mode::Delete | Mode::Evict => find(context, child).await?.into(),
        Mode::Apply | Mode::Create => context.reader.get(&child.kind, child.key(), Lookup::Child).await?,
    };
    match found {
        // A new parent just tries to create. An older one looks first, or each restart would repeat a refused write.
        Found::Unmarked if context.controller().owns_status && !pass.parent.had_status() => Ok((None, false)),
        // It would not be created anyway.
        Found::Unmarked if pass.refusals.forbid(child, true).is_some() => Ok((None, false)),
        Found::Unmarked => {
            let live = context.fetch(&child.kind, child.key(), None).await?;
            let watched = is_watched_as_ours(context, child, &live);
            Ok((live, watched))
        }
        found => Ok((found.object(), true)),
    }
}

/// Whatever has the child's name. An older operator's child has no mark, so the marked objects are not enough.
pub(super) async fn find(context: &Context, child: &DesiredChild) -> Existing {
    let found = match context.reader.get(&child.kind, child.key(), Lookup::Child).await {
        Ok(Found::Unmarked) => context.reader.get(&child.kind, child.key(), Lookup::Any).await,
        other => other,
    };
    match found {
        Err(error) if error.cause == Cause::NotInstalled => Ok(None),
        other => other.map(Found::object),
    }
}

/// Whether the plan adopts an object whose marked parent a live read shows to have gone. The plugin's manifest has to name
/// that parent's kind.
async fn adopts_leftover(context: &Context, child: &DesiredChild, existing: Option<&Object>) -> bool {
    let Some(live) = existing else { return false };
    if !child.options.adopt || !matches!(child.options.mode, Mode::Apply | Mode::Create) || live.terminating {
        return false;
    }
    let Some(parent) = context.owner.other_parent(child.id(), live.meta()) else { return false };
    match context.spec.revision.manifest().kind_of(parent) {
        Some(kind) => matches!(context.fetch(kind, &parent.key, None).await, Ok(None)),
        None => false,
    }
}

fn is_watched_as_ours(context: &Context, child: &DesiredChild, object: &Option<Arc<Object>>) -> bool {
    object.as_ref().is_some_and(|object| object.is_marked() && context.owns(child.id(), object))
}

/// An object that is in the way is not shown to the plugin.
fn left_as(context: &Context, child: &DesiredChild, state: State, object: Option<Arc<Object>>) -> ChildResult {
    let unwritten = child.options.mode == Mode::Apply && state != State::Unchanged;
    ChildResult::new(state, object.filter(|object| !unwritten || context.owns(child.id(), object)))
}

async fn patch(pass: &Pass, child: &DesiredChild, live: &Object) -> StepResult<Arc<Object>> {
    let withdraw = child.options.withdraw;
    let mut body = Arc::unwrap_or_clone(child.body());
    body["metadata"]["uid"] = live.meta().uid.as_str().into();
    let written = match child.options.restore {
        true => Box::pin(restore::patch(pass, child, body, live)).await?,
        false => send(pass, child, Op::Patch { body, withdraw }).await?,
    };
    // The option is part of the manager's name, so a change of it leaves an earlier manager behind.
    if written.has_manager(&pass.context.owner.patch_manager(!withdraw)) {
        return send(pass, child, Op::withdraw(&child.kind, &written, !withdraw)).await;
    }
    Ok(written)
}

/// The managers that took a field. Finding them costs a read, so it waits until the child has been repaired before.
async fn other_managers(context: &Context, child: &DesiredChild, action: &Action, state: &ParentState) -> Vec<String> {
    if let Action::Update(Why::Drifted(path)) = action
        && state.was_rewritten(child)
        && let Ok(Some(live)) = context.reader.fetch(&child.kind, child.key(), None).await
    {
        return drift::managers_of(&live.managed_fields(), &child.body(), path);
    }
    Vec::new()
}

/// Adds the remedy, or the right cause, where the API server's answer lacks it.
fn explained(error: ApiError) -> Error {
    let message = &error.message;
    if message.contains("failed to create typed patch object") {
        Error::invalid(message)
    } else if message.contains("invalid group/version") {
        Error::invalid(format!(
            "{message}; an entry of metadata.managedFields names a version that is no longer served: remove that entry"
        ))
    } else {
        error.into()
    }
}
