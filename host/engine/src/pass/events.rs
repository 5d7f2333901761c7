//! Records Events about the parent, each once.

use windlass_core::{
    abi::report::Event,
    object::{Key, quick_hash, write::Write},
    status::event::{self, Occasion},
};

use super::Pass;

impl Pass {
    /// Records those that the previous pass did not report.
    pub(super) async fn record_new(&self, events: Vec<Event>) {
        let earlier = self.memory.lock().events.replace(events.iter().map(quick_hash).collect());
        // A change of status is news, even if the same was said earlier in this generation.
        let maybe_recorded = earlier.is_none()
            && !events.is_empty()
            && self.parent.latest().field("status") == self.parent.object.field("status");
        let mut known = earlier.unwrap_or_default();
        for event in &events {
            if !known.contains(&quick_hash(event)) {
                known.push(quick_hash(event));
                self.record(event, maybe_recorded).await;
            }
        }
    }

    /// The name follows from the Event and the generation of the parent, so after a restart a read shows whether it has been
    /// recorded. Failing to record one fails nothing.
    pub(super) async fn record(&self, event: &Event, maybe_recorded: bool) {
        let (kind, source) = (event::kind(), self.controller().event_source(&self.owner.plugin));
        let parent = self.parent.latest();
        let occasion = Occasion { kind: self.parent_kind(), parent: &parent, source: &source, time: self.now() };
        let mut body = occasion.event(event);
        let key_of = |body: &serde_json::Value| {
            let text = |field: &str| body["metadata"][field].as_str().unwrap_or_default();
            Key::new(text("namespace"), text("name"))
        };
        if maybe_recorded && matches!(self.world.fetch(&kind, &key_of(&body), None).await, Ok(Some(_))) {
            return;
        }
        for last_try in [maybe_recorded, true] {
            let write = Write::Post { body: body.clone(), manager: self.owner.manager() };
            match self.world.write(&kind, &key_of(&body), &write).await {
                // It has happened again in the same generation.
                Err(error) if error.is(409) && !last_try => {
                    body["metadata"]["name"] = format!("{}{:08x}", key_of(&body).name(), fastrand::u32(..)).into();
                }
                Err(error) if !error.is(409) && !parent.terminating => {
                    return tracing::warn!(
                        reason = event.reason,
                        error = self.redact(&error.to_string()),
                        "cannot record an Event"
                    );
                }
                _ => return,
            }
        }
    }
}
