//! Records Events about the parent: each once, and a Warning again if it has expired while its cause lasts.

use std::time::{Duration, Instant};

use serde_json::Value;
use windlass_core::{
    abi::report::{Event, EventType},
    object::{Key, quick_hash},
    status::event::Occasion,
};

use super::{
    parent::Pass,
    state::{ParentState, RecordedEvent},
};

/// How often, at most, a read checks that a Warning still exists.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn record_events(pass: &Pass, events: Vec<Event>, state: &mut ParentState) {
    let earlier = state.events.take();
    // An earlier process may have recorded them, unless the status has just changed.
    let maybe_recorded = earlier.is_none()
        && !events.is_empty()
        && pass.parent.latest().field("status") == pass.parent.object.field("status");
    let mut recorded: Vec<RecordedEvent> = Vec::new();
    for event in &events {
        let hash = quick_hash(event);
        if recorded.iter().any(|other| other.hash == hash) {
            continue;
        }
        let mut known = earlier.iter().flatten().find(|other| other.hash == hash).cloned();
        if let Some(RecordedEvent { key, checked, warning: true, .. }) = &mut known
            && checked.elapsed() >= CHECK_INTERVAL
        {
            *checked = Instant::now();
            let is_missing = match key {
                Some(key) => pass.context.writer.is_recorded(key).await == Ok(false),
                None => true,
            };
            if is_missing {
                known = None;
            }
        }
        match known {
            Some(known) => recorded.push(known),
            None => recorded.extend(record(pass, event, maybe_recorded).await),
        }
    }
    state.events = Some(recorded);
}

fn key_of(event: &Value) -> Key {
    let text = |field: &str| event["metadata"][field].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

/// The name follows from the Event and the parent's generation, so after a restart a read shows whether it has been
/// recorded. Gives none if the next pass should try again.
async fn record(pass: &Pass, event: &Event, maybe_recorded: bool) -> Option<RecordedEvent> {
    let context = &pass.context;
    let source = context.controller().event_source(&context.owner.plugin);
    let parent = pass.parent.latest();
    let occasion = Occasion { kind: &context.controller().parent, parent: &parent, source: &source, time: pass.now() };
    let mut body = occasion.event(event);
    let recorded = |key| {
        let warning = event.type_ == EventType::Warning;
        Some(RecordedEvent { hash: quick_hash(event), key, warning, checked: Instant::now() })
    };
    if maybe_recorded && context.writer.is_recorded(&key_of(&body)).await == Ok(true) {
        return recorded(Some(key_of(&body)));
    }
    let mut result = context.writer.record(&context.owner, &key_of(&body), body.clone()).await;
    if !maybe_recorded && result.as_ref().is_err_and(|error| error.is(409)) {
        // It has happened again in the same generation.
        body["metadata"]["name"] = format!("{}{:08x}", key_of(&body).name(), fastrand::u32(..)).into();
        result = context.writer.record(&context.owner, &key_of(&body), body.clone()).await;
    }
    match result {
        Err(error) if !error.is(409) => {
            if !parent.terminating {
                tracing::warn!(reason = event.reason, error = context.mask(&error.message), "cannot record an Event");
            }
            if error.is_uncertain() || error.is(429) { None } else { recorded(None) }
        }
        _ => recorded(Some(key_of(&body))),
    }
}
