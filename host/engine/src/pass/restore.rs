//! Keeps in the journal what a patch replaces, from before the patch until the values have been put back.

use std::sync::Arc;

use serde_json::Value;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::Subresource,
    },
    children::{desired::DesiredChild, op::Op},
    journal::{Journal, OldField, OldValues},
    object::{Id, Kind, Object},
    status::error::Stale,
};

use super::{
    error::{ATTEMPTS, StepError, StepResult},
    parent::Pass,
    send::{gone, send},
};

async fn load(pass: &Pass, key: &str) -> StepResult<Option<OldValues>> {
    let journal = pass.read_journal()?;
    let Some(entry) = journal.patches.get(key) else { return Ok(None) };
    let unsigned = || {
        Error::invalid(format!(
            "the old values in the journal were edited, or signed with a key that this host lacks; restore the Lease \
             windlass-signing-key, or give them up with `{} --forget --force`",
            journal.resolve_command(key)
        ))
    };
    Ok(Some(journal.verify(&pass.signer(false).await?, key, entry).ok_or_else(unsigned)?.clone()))
}

async fn store(pass: &Pass, key: &str, values: OldValues) -> StepResult<()> {
    let signer = pass.signer(true).await?;
    let edit = |journal: &mut Journal, _: &Object| -> StepResult<()> {
        let entry = journal.sign(&signer, key, values.clone());
        if journal.patches.insert(key.into(), entry.clone()) != Some(entry) {
            journal.check_size()?;
        }
        Ok(())
    };
    // Under a stale cache, the stored entry may hold older values than these.
    let seen = pass.read_journal()?.patches.remove(key);
    let guarded = |journal: &mut Journal, parent: &Object| match journal.patches.get(key) == seen.as_ref() {
        true => edit(journal, parent),
        false => Err(Stale::Parent.into()),
    };
    pass.edit_journal(None, guarded).await.map_err(|error| error.about("cannot store its old values"))
}

async fn put_back(pass: &Pass, kind: &Kind, fields: &[OldField], live: Arc<Object>) -> StepResult<Arc<Object>> {
    match OldField::patch(fields, &live) {
        Some(patch) => Ok(pass.context.execute(kind, &live.key, Op::Restore { patch }).await?.ok_or_else(gone)?),
        None => Ok(live),
    }
}

/// Sends a patch with the option `restore`. A field that it no longer states gets its old value back.
pub(super) async fn patch(
    pass: &Pass,
    child: &DesiredChild,
    mut body: Value,
    live: &Object,
) -> StepResult<Arc<Object>> {
    let owner = &pass.context.owner;
    let (key, manager) = (OldValues::key(child.id(), None), owner.patch_manager(true));
    let mut guarded = |live: &Object| {
        body["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
        Op::Patch { body: body.clone(), withdraw: true }
    };
    // Only the API server knows which fields the patch would own.
    let trial = guarded(live).into_write(owner);
    let after = pass.context.reader.dry_run(&child.kind, child.key(), &trial).await?.ok_or_else(gone)?;
    let stored = load(pass, &key).await?;
    let values = OldValues::of_patch(stored.as_ref(), child.id(), live, &after, &manager);
    let mut dropped = stored.map(|stored| stored.still_patched(live, &manager)).unwrap_or_default();
    dropped.retain(|field| !values.has(field));

    let live = put_back(pass, &child.kind, &dropped, live.clone().into()).await?;
    store(pass, &key, values).await?;
    let written = send(pass, child, guarded(&live)).await?;
    put_back(pass, &child.kind, &dropped, written).await
}

pub(super) async fn before_scale(
    pass: &Pass,
    child: &DesiredChild,
    live: &Object,
    from: i64,
    to: i64,
) -> StepResult<()> {
    let key = OldValues::key(child.id(), Some(Subresource::Scale));
    let values = OldValues::of_scale(load(pass, &key).await?.as_ref(), child.id(), live, from, to);
    store(pass, &key, values).await
}

/// Puts back the old values of the `wanted` patches, and withdraws those.
pub(super) async fn restore_patches(pass: &Pass, wanted: impl Fn(&Id, Option<Subresource>) -> bool) -> StepResult<()> {
    let context = &pass.context;
    for (key, entry) in pass.read_journal()?.patches {
        if !wanted(&entry.unverified().object, entry.unverified().subresource()) {
            continue;
        }
        pass.parent.confirm_unchanged().await?;
        let Some(values) = load(pass, &key).await? else { continue };
        let id = &values.object;
        let about = |error: StepError| error.about(format!("cannot restore {id}"));
        let Some(grant) = values.grant(context.controller(), &context.scope()) else {
            let command = pass.read_journal()?.resolve_command(&key);
            let message =
                format!("it is no longer among the patches; declare it again, or run `{command} --forget --force`");
            return Err(about(Error::invalid(message).into()));
        };
        for attempt in 1.. {
            match restore(pass, &grant.resource, &values).await {
                Err(StepError::Api(error)) if error.is_stale() && attempt < ATTEMPTS => {}
                Err(error) => return Err(about(error)),
                Ok(()) => break,
            }
        }
        let forget = |journal: &mut Journal, _: &Object| {
            journal.patches.remove(&key);
            Ok(())
        };
        pass.edit_journal(None, forget).await?;
    }
    Ok(())
}

async fn restore(pass: &Pass, kind: &Kind, values: &OldValues) -> StepResult<()> {
    let context = &pass.context;
    let key = &values.object.key;
    let live = match context.fetch(kind, key, None).await {
        Err(error) if error.cause == Cause::NotInstalled => None,
        live => live?,
    };
    let Some(live) = live else { return Ok(()) };
    if values.replicas.is_some() {
        if let Some(replicas) = values.scale_back(context.reader.replicas(kind, &live).await?) {
            let resource_version = live.meta().resource_version.clone();
            context.execute(kind, key, Op::Scale { replicas, resource_version }).await?;
        }
        return Ok(());
    }
    let manager = context.owner.patch_manager(true);
    let fields = values.still_patched(&live, &manager);
    let live = put_back(pass, kind, &fields, live).await?;
    if live.has_manager(&manager) {
        let withdrawn = context.execute(kind, key, Op::withdraw(kind, &live, true)).await?.ok_or_else(gone)?;
        // A field that already had its old value did not change hands, so the withdrawal has removed it.
        put_back(pass, kind, &fields, withdrawn).await?;
    }
    Ok(())
}
