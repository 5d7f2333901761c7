//! The last stage: puts the conclusion on the parent, as its status and as Events.

use serde_json::Value;
use windlass_core::{
    abi::{
        error::Cause,
        report::{Condition, ConditionStatus},
    },
    children::op::Op,
    object::{Object, quick_hash, write::ApiError},
    status::{
        conclude::{Attempt, Conclusion, HostCondition},
        error::{PassError, Reason, Stale},
        merge::Update,
        schema::StatusSchema,
    },
};

use super::{
    error::{StepError, StepResult, unless_stale},
    events::record_events,
    finalizer,
    parent::Pass,
    state::{ParentState, UnstoredStatus},
};

/// Gives the error that kept the status from being stored, if there was one.
pub(super) async fn publish(
    pass: &Pass,
    conclusion: &Conclusion,
    state: &mut ParentState,
) -> Result<Option<PassError>, Stale> {
    let Some((update, condition)) = &conclusion.status else { return Ok(None) };
    let context = &pass.context;
    let generation = pass.parent.object.generation;
    let released = pass.parent.object.terminating && !finalizer::is_held(context, &pass.parent.latest());
    let written =
        if released { Ok(Vec::new()) } else { write_status(pass, update, condition, generation, state).await };
    // A status that was built from an unstored status holds that one's results of outside calls too.
    if conclusion.irreplaceable || (state.unstored.is_some() && update.body.is_some()) {
        state.unstored = written.is_err().then(|| UnstoredStatus { update: update.clone(), generation }.into());
    }

    let mut events = conclusion.events.clone();
    let mut warnings = Vec::new();
    let error = match unless_stale(written)? {
        Ok(dropped) if dropped.is_empty() => None,
        Ok(dropped) => {
            let kind = &context.controller().parent.kind;
            let message =
                format!("the schema of {kind} has no {}; add it to the CRD or stop reporting it", dropped.join(", "));
            warnings.push(Reason::StatusFieldDropped.because(context.mask(&message)));
            None
        }
        // With no report the write held only the host's condition, which a schema may refuse. The Event remains.
        Err(error) if error.cause == Cause::Invalid && conclusion.attempt.report.is_none() => None,
        Err(error) if matches!(error.cause, Cause::Invalid | Cause::TooLarge) => {
            Some(write_rejection(pass, update, condition, error, state).await?)
        }
        Err(error) => {
            // The plugin reports its Events again for as long as the status does not show them.
            events.clear();
            Some(Reason::StatusNotWritten.because(context.mask(&format!("cannot write the status: {error}"))))
        }
    };
    events.extend(warnings.iter().chain(&error).chain(&conclusion.warnings).map(PassError::event));
    record_events(pass, events, state).await;
    Ok(error)
}

/// Comes before the plugin runs again, which would otherwise repeat the outside call that the status tells of. If the API
/// server refuses the status for good, the plugin is shown it all the same.
pub(super) async fn store_unstored(pass: &mut Pass, state: &mut ParentState) -> Result<(), Attempt> {
    let Some(unstored) = state.unstored.clone() else { return Ok(()) };
    match write_status(pass, &unstored.update, &HostCondition::Leave, unstored.generation, state).await {
        Ok(_) => state.unstored = None,
        Err(StepError::Api(error)) if pass.parent.object.terminating || !(error.is_uncertain() || error.is(429)) => {}
        Err(error) => return Err(error.about("cannot write the status").into_attempt(Reason::StatusNotWritten)),
    }
    let mut parent = pass.parent.object.value_with_fields();
    let stored = pass.parent.latest().field("status");
    parent["status"] = match state.unstored {
        Some(_) => unstored.update.merge(&stored, unstored.generation, &StatusSchema::open(), &timestamp(pass)).status,
        None => stored,
    };
    let parent = Object::from_value(&parent, &pass.context.controller().parent);
    pass.parent.object = parent.map_err(|error| Attempt::failed(Reason::StatusNotWritten.because(error)))?.into();
    Ok(())
}

fn timestamp(pass: &Pass) -> String {
    pass.now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Stores as much of a rejected status as the API server takes, with a condition that says so.
async fn write_rejection(
    pass: &Pass,
    update: &Update,
    condition: &HostCondition,
    error: ApiError,
    state: &mut ParentState,
) -> Result<PassError, Stale> {
    let message = pass.context.mask(&format!("the API server rejected the status: {error}"));
    let rejected = Reason::StatusRejected.because(message);
    let condition = match condition {
        HostCondition::Remove if pass.context.controller().owns_status => HostCondition::Set(rejected.clone()),
        other => other.clone(),
    };
    for smaller in [Update { body: None, ..update.clone() }, Update::default()] {
        if unless_stale(write_status(pass, &smaller, &condition, pass.parent.object.generation, state).await)?.is_ok() {
            break;
        }
    }
    Ok(rejected)
}

/// Returns the fields that the schema drops.
async fn write_status(
    pass: &Pass,
    update: &Update,
    condition: &HostCondition,
    generation: Option<i64>,
    state: &mut ParentState,
) -> StepResult<Vec<String>> {
    let context = &pass.context;
    if !context.controller().has_parent() {
        return Ok(Vec::new());
    }
    let schema = context.reader.status_schema(&context.controller().parent).await?;
    let type_ = context.controller().host_condition(&context.owner.plugin);
    let mut update = update.clone();
    match condition {
        HostCondition::Set(error) if schema.keeps(&["conditions", "type"]) => update.conditions.push(Condition {
            type_,
            status: ConditionStatus::False,
            reason: error.reason.to_string(),
            message: error.message.clone(),
        }),
        HostCondition::Set(_) | HostCondition::Remove => update.removed_conditions.push(type_),
        HostCondition::Leave => {}
    }

    let now = timestamp(pass);
    let fingerprint = |wanted: &Value, stored: &Value| quick_hash((wanted.to_string(), stored.to_string()));
    let mut wanted = Value::Null;
    let mut dropped = Vec::new();
    // The status names the generation that it is about, so after a conflict it is true of a newer parent too.
    let op = |parent: &Object| {
        let stored = parent.field("status");
        let merged = update.merge(&stored, generation, &schema, &now);
        dropped = merged.dropped;
        wanted = merged.status;
        if wanted == stored || state.accepted_status == Some(fingerprint(&wanted, &stored)) {
            return None;
        }
        Some(Op::Status { status: wanted.clone(), resource_version: parent.meta().resource_version.clone() })
    };
    if pass.parent.write(op).await? {
        let stored = pass.parent.latest().field("status");
        if stored != wanted {
            state.accepted_status = Some(fingerprint(&wanted, &stored));
        }
    }
    Ok(dropped)
}
