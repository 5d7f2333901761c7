//! Writes the status or the scale of an object other than by its main resource.

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::Subresource,
        report::State,
    },
    children::{decide::Action, desired::DesiredChild, op::Op, result::ChildResult, steps::status_holds},
    object::{Object, quick_hash},
};

use super::{
    error::{ATTEMPTS, StepResult, unless_stale},
    parent::Pass,
    restore,
    send::send,
    state::{ParentState, WriteNote},
    write::ChildWrite,
};
use crate::client::Lookup;

pub(super) async fn write_subresource(
    pass: &Pass,
    child: &DesiredChild,
    part: Subresource,
    state: &ParentState,
) -> StepResult<ChildWrite> {
    let context = &pass.context;
    let mut existing = match context.reader.get(&child.kind, child.key(), Lookup::Any).await?.object() {
        Some(cached) => context.full(&child.kind, cached).await?,
        None => None,
    };
    let mut failure = Error::new(Cause::Conflict, "it keeps changing, so it was not written");
    for _ in 0..ATTEMPTS {
        let Some(live) = existing.clone() else { return Ok(ChildResult::new(State::Absent, None).into()) };
        let written = match part {
            Subresource::Status => status(pass, child, &live, state).await,
            Subresource::Scale => scale(pass, child, &live).await,
        };
        match unless_stale(written)? {
            Ok(None) => return Ok(ChildResult::new(State::Unchanged, Some(live)).into()),
            Ok(Some(written)) => {
                let accepted = (part == Subresource::Status).then(|| fingerprint(child, &written));
                let note = WriteNote::Written { action: Action::Patch, accepted, other_managers: Vec::new() };
                return Ok(ChildWrite { result: ChildResult::new(State::Updated, Some(written)), note });
            }
            Err(error) if error.is_stale() => {
                existing = context.fetch(&child.kind, child.key(), Some(&live)).await?;
                if error.is(404) && existing.is_some() {
                    failure = lacks(part);
                    break;
                }
            }
            // A built-in kind's 404 names no object, so it is not known to be about this one.
            Err(error) if error.message.contains("could not find the requested resource") => {
                failure = lacks(part);
                break;
            }
            Err(error) => {
                failure = error.into();
                break;
            }
        }
    }
    Ok(ChildResult::new(State::Failed(failure.about(child.id())), existing).into())
}

fn lacks(part: Subresource) -> Error {
    Error::invalid(format!("its kind has no subresource {}; use a plain patch", part.name()))
}

/// The API server may store a status otherwise than it is stated, and writing it again would change nothing.
fn fingerprint(child: &DesiredChild, live: &Object) -> u64 {
    quick_hash((live.uid_hash, child.body().to_string(), live.field("status").to_string()))
}

/// None if there is nothing to write.
async fn status(
    pass: &Pass,
    child: &DesiredChild,
    live: &Object,
    state: &ParentState,
) -> StepResult<Option<Arc<Object>>> {
    if status_holds(&live.field("status"), &child.body()["status"])
        || state.has_accepted(child, fingerprint(child, live))
    {
        return Ok(None);
    }
    let mut status = child.body()["status"].to_string();
    pass.context.mask_body(&mut status);
    let mut body = Arc::unwrap_or_clone(child.body());
    body["status"] = serde_json::from_str(&status).map_err(|_| Error::invalid("its status holds a credential"))?;
    body["metadata"]["resourceVersion"] = live.meta().resource_version.as_str().into();
    send(pass, child, Op::PatchStatus { body }).await.map(Some)
}

async fn scale(pass: &Pass, child: &DesiredChild, live: &Object) -> StepResult<Option<Arc<Object>>> {
    let replicas = child.body()["spec"]["replicas"].as_i64().unwrap_or_default();
    let present = pass.context.reader.replicas(&child.kind, live).await?;
    if present == replicas {
        return Ok(None);
    }
    if child.options.restore {
        restore::before_scale(pass, child, live, present, replicas).await?;
    }
    send(pass, child, Op::Scale { replicas, resource_version: live.meta().resource_version.clone() }).await.map(Some)
}
