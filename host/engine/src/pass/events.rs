//! Records Events about the parent, each once.

use serde_json::Value;
use windlass_core::{
    abi::report::Event,
    object::{Key, quick_hash},
    status::event::Occasion,
};

use super::{parent::Pass, state::ParentState};

/// Records the Events that the previous pass did not report.
pub(super) async fn record_new(pass: &Pass, events: Vec<Event>, state: &mut ParentState) {
    let earlier = state.events.replace(events.iter().map(quick_hash).collect());
    // An earlier process may have recorded them, unless the status has just changed.
    let maybe_recorded = earlier.is_none()
        && !events.is_empty()
        && pass.parent.latest().field("status") == pass.parent.object.field("status");
    let mut known = earlier.unwrap_or_default();
    for event in &events {
        if !known.contains(&quick_hash(event)) {
            known.push(quick_hash(event));
            record(pass, event, maybe_recorded).await;
        }
    }
}

fn key_of(event: &Value) -> Key {
    let text = |field: &str| event["metadata"][field].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

/// The name follows from the Event and the parent's generation, so after a restart a read shows whether it has been
/// recorded. Failing to record an Event does not fail the pass.
async fn record(pass: &Pass, event: &Event, maybe_recorded: bool) {
    let context = &pass.context;
    let source = context.controller().event_source(&context.owner.plugin);
    let parent = pass.parent.latest();
    let occasion = Occasion { kind: &context.controller().parent, parent: &parent, source: &source, time: pass.now() };
    let mut body = occasion.event(event);
    if maybe_recorded && context.writer.is_recorded(&key_of(&body)).await == Ok(true) {
        return;
    }
    let mut result = context.writer.record(&context.owner, &key_of(&body), body.clone()).await;
    if !maybe_recorded && result.as_ref().is_err_and(|error| error.is(409)) {
        // It has happened again in the same generation.
        body["metadata"]["name"] = format!("{}{:08x}", key_of(&body).name(), fastrand::u32(..)).into();
        result = context.writer.record(&context.owner, &key_of(&body), body).await;
    }
    if let Err(error) = result
        && !error.is(409)
        && !parent.terminating
    {
        tracing::warn!(reason = event.reason, error = context.mask(&error.message), "cannot record an Event");
    }
}
