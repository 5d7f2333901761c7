//! Events in the form of `events.k8s.io/v1`.

use serde_json::{Value, json};

use crate::{
    abi::report::Event,
    object::{Object, kind::Kind},
    text::{cut, is_dns_subdomain, short_hash},
};

const NOTE_BYTES: usize = 1024;
const WORD_BYTES: usize = 128;
/// Leaves room for the hash within the 253 bytes of a name.
const NAME_BYTES: usize = 200;

pub fn kind() -> Kind {
    Kind::new("events.k8s.io/v1", "Event", "events", true)
}

pub struct Occasion<'a> {
    pub kind: &'a Kind,
    pub parent: &'a Object,
    pub source: &'a str,
    pub time: jiff::Timestamp,
}

impl Occasion<'_> {
    /// The same Event about the same generation of the parent gets the same name.
    pub fn event(&self, event: &Event) -> Value {
        let (key, meta) = (&self.parent.key, self.parent.meta());
        let hash = short_hash(json!([meta.uid, self.parent.generation, self.source, event]).to_string().as_bytes());
        let stem =
            Some(key.name()).filter(|name| name.len() <= NAME_BYTES && is_dns_subdomain(name)).unwrap_or("event");
        let action = if event.action.is_empty() { &event.reason } else { &event.action };
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{stem}.{hash}"), "namespace": key.namespace().unwrap_or("default")},
            "eventTime": format!("{:.6}", self.time),
            "reportingController": self.source,
            "reportingInstance": "windlass",
            "type": event.type_,
            "reason": cut(&event.reason, WORD_BYTES),
            "action": cut(action, WORD_BYTES),
            "note": cut(&event.note, NOTE_BYTES),
            "regarding": {
                "apiVersion": self.kind.api_version, "kind": self.kind.kind, "uid": meta.uid,
                "namespace": key.namespace().unwrap_or_default(), "name": key.name(),
            },
        })
    }
}
