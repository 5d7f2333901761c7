//! Objects without what must differ between two installs of the same thing, so that they can be compared.

use std::collections::BTreeMap;

use super::*;

const MARK: &str = "windlass.dev/mark";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Value>);

impl Snapshot {
    /// UIDs of the given objects, wherever they appear, become their names; a stale one therefore shows. Each of the
    /// `renamed` texts is replaced throughout.
    pub fn of(objects: &[Value], renamed: &[(&str, &str)]) -> Self {
        let label = |object: &Value| format!("{} {}", object.text("/kind"), object.name());
        let portable = |object: &Value| {
            let mut text = without_history(object).to_string();
            for other in objects.iter().filter(|other| !other.uid().is_empty()) {
                text = text.replace(other.uid(), &format!("uid of {}", label(other)));
            }
            let text = renamed.iter().fold(text, |text, (from, to)| text.replace(from, to));
            serde_json::from_str::<Value>(&text).unwrap()
        };
        Self(objects.iter().map(portable).map(|object| (label(&object), object)).collect())
    }

    /// The error says where the first difference is.
    pub fn equals(&self, expected: &Self) -> Result<(), String> {
        difference(&json!(self.0), &json!(expected.0)).map_or(Ok(()), Err)
    }
}

fn without_history(object: &Value) -> Value {
    let generation = &object["metadata"]["generation"];
    let mut object = object.with(json!({"metadata": {
        "uid": null, "resourceVersion": null, "creationTimestamp": null, "generation": null, "managedFields": null,
    }}));
    if let Some(mark) = object["metadata"].get_mut("annotations").and_then(|all| all.get_mut(MARK)) {
        // The hashes cover names and the parent's UID.
        *mark =
            serde_json::from_str::<Value>(mark.as_str().unwrap()).unwrap().with(json!({"hash": null, "fields": null}));
    }
    let mark_current = |holder: &mut Value| {
        if let Some(observed) = holder.get_mut("observedGeneration").filter(|observed| *observed == generation) {
            *observed = "current".into();
        }
    };
    if let Some(status) = object.get_mut("status") {
        mark_current(status);
        if let Some(conditions) = status.get_mut("conditions").and_then(Value::as_array_mut) {
            for condition in conditions.iter_mut() {
                *condition = condition.with(json!({"lastTransitionTime": null}));
                mark_current(condition);
            }
            conditions.sort_by_key(|condition| condition.text("/type").to_owned());
        }
    }
    object
}

fn difference(actual: &Value, expected: &Value) -> Option<String> {
    match (actual, expected) {
        (Value::Object(ours), Value::Object(theirs)) => (ours.keys().chain(theirs.keys()))
            .find_map(|name| difference(&actual[name], &expected[name]).map(|rest| format!("/{name}{rest}"))),
        _ => (actual != expected).then(|| format!(" is {actual} and should be {expected}")),
    }
}
