//! Keeps a child's `initial` values in the cluster from before it is deleted until its replacement exists.

use std::collections::BTreeMap;

use windlass_core::{
    abi::{error::Error, plan::Lifetime, report::State},
    children::{
        decide::DeleteReason,
        desired::DesiredChild,
        initial::{InitialValues, SignedValues, StoredValues, stash_id},
        op::Op,
        result::OwnedChild,
    },
    object::{Id, Object},
};

use super::{delete::delete, error::StepResult, parent::Pass};

pub(super) async fn store(pass: &Pass, child: &DesiredChild, values: &InitialValues) -> StepResult<()> {
    if !child.kind.holds_data() {
        let key = pass.context.reader.signing_key().await?.unwrap_or_default();
        let signed = SignedValues::new(values.clone(), &key, &pass.context.owner, child.id());
        return edit_annotation(pass, |all| _ = all.insert(child.id().clone(), signed.clone())).await;
    }
    let mut body = values.stash(&pass.context.owner, child);
    let op = match find_stash(pass, child).await? {
        Some(stash) => {
            body["metadata"]["uid"] = stash.object.meta().uid.as_str().into();
            Op::Update { body, may_replace: false }
        }
        None => Op::Create { body },
    };
    pass.parent.confirm_alive().await?;
    pass.context.execute(&child.kind, &stash_id(child.id()).key, op).await?;
    Ok(())
}

/// Empty unless a replacement of the child is under way.
pub(super) async fn load(pass: &Pass, child: &DesiredChild) -> StepResult<InitialValues> {
    let context = &pass.context;
    if !child.kind.holds_data() {
        let mut stored = StoredValues::read(&context.owner, &pass.parent.latest());
        let Some(signed) = stored.children.remove(child.id()) else { return Ok(InitialValues::default()) };
        let key = context.reader.signing_key().await?;
        let unsigned = || {
            let name = context.owner.initial_annotation();
            Error::invalid(format!(
                "this host did not sign the parent's annotation {name}; remove it to start from the plan's initial values"
            ))
        };
        return Ok(signed.verified(key.as_deref(), &context.owner, child.id()).ok_or_else(unsigned)?);
    }
    let Some(stash) = find_stash(pass, child).await? else { return Ok(InitialValues::default()) };
    let Some(full) = context.full(&child.kind, stash.object).await? else { return Ok(InitialValues::default()) };
    let id = &stash.mark.child;
    let unreadable =
        || Error::invalid(format!("{id} no longer holds its initial values; restore it, or delete it to start afresh"));
    Ok(InitialValues::from_stash(id, &full).ok_or_else(unreadable)?)
}

/// The children whose stored values are still needed.
#[derive(Clone, Copy)]
pub(super) enum Keep<'a> {
    Only(&'a [&'a Id]),
    AllBut(&'a [&'a Id]),
}

impl Keep<'_> {
    fn includes(self, is_it: impl Fn(&Id) -> bool) -> bool {
        match self {
            Self::Only(ids) => ids.iter().any(|id| is_it(id)),
            Self::AllBut(ids) => !ids.iter().any(|id| is_it(id)),
        }
    }
}

pub(super) async fn forget(pass: &Pass, stashes: &[OwnedChild], keep: Keep<'_>) -> StepResult<()> {
    for stash in stashes {
        let id = &stash.mark.child;
        if !keep.includes(|child| stash_id(child) == *id) {
            pass.parent.confirm_unchanged().await?;
            let result = delete(
                pass,
                &stash.kind,
                id,
                stash.object.clone(),
                DeleteReason::Planned { lifetime: Lifetime::Managed, explicit: true },
            )
            .await;
            if let State::Failed(error) = result.state {
                return Err(error.into());
            }
        }
    }
    edit_annotation(pass, |all| all.retain(|stored, _| keep.includes(|child| child == stored))).await
}

async fn find_stash(pass: &Pass, child: &DesiredChild) -> Result<Option<OwnedChild>, Error> {
    let wanted = stash_id(child.id());
    Ok(pass.context.children_of_kind(&child.kind, |id| *id == wanted).await.complete()?.pop())
}

async fn edit_annotation(pass: &Pass, edit: impl Fn(&mut BTreeMap<Id, SignedValues>)) -> StepResult<()> {
    let op = |parent: &Object| Some(Op::Annotate { patch: StoredValues::patch(&pass.context.owner, parent, &edit)? });
    pass.parent.write(op).await.map(drop)
}
