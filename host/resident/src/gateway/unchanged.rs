//! Recognises the writes that would change nothing.

use std::collections::HashMap;

use http::Method;
use serde_json::Value;
use windlass_core::object::{Object, quick_hash};

use super::exchange::Call;

/// Forgetting costs one needless write for each.
const REMEMBERED: usize = 200_000;

/// For each request that is known to leave an object as it is, the version of the object for which that holds.
#[derive(Default)]
pub(super) struct Repeats(HashMap<u64, (u64, u64)>);

/// Go writes null for what the server leaves out, and the server keeps the managedFields of an update that has none.
fn is_same(sent: &Value, stored: &Value) -> bool {
    match (sent, stored) {
        (Value::Object(sent), Value::Object(stored)) => {
            let is_kept =
                |name: &String| sent.contains_key(name) || name == "managedFields" && stored.contains_key("uid");
            let agrees = |(name, value): (&String, &Value)| match stored.get(name) {
                Some(stored) => is_same(value, stored),
                None => value.is_null() && name == "creationTimestamp",
            };
            stored.keys().all(is_kept) && sent.iter().all(agrees)
        }
        _ => sent == stored,
    }
}

fn subject(call: &Call) -> u64 {
    quick_hash((&call.method, &call.target.path, &call.target.query, call.content_type()))
}

impl Repeats {
    pub fn changes_nothing(&self, call: &Call, cached: &Object) -> bool {
        if cached.version != 0 && self.0.get(&subject(call)) == Some(&(quick_hash(&call.body), cached.version)) {
            return true;
        }
        match call.method {
            // If the cache is behind, it is as if the write had come just before the change that is on its way.
            Method::PUT => is_same(&call.json(), &cached.value()),
            Method::PATCH if call.content_type().contains("merge-patch") => &call.body[..] == b"{}",
            _ => false,
        }
    }

    /// Defaults, and the rules of apply, make many a write change nothing that differs from the object.
    pub fn learn(&mut self, call: &Call, before: Option<&Object>, version_after: u64) {
        let is_apply = call.content_type().contains("apply-patch");
        // An apply that names a resourceVersion conflicts when it is repeated.
        let is_repeatable = is_apply && !call.body.windows(15).any(|word| word == b"resourceVersion");
        if is_repeatable || before.is_some_and(|before| before.version == version_after) {
            if self.0.len() >= REMEMBERED {
                self.0.clear();
            }
            self.0.insert(subject(call), (quick_hash(&call.body), version_after));
        }
    }
}

#[cfg(test)]
mod tests {
    use http::header::CONTENT_TYPE;
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;
    use crate::gateway::Target;

    fn stored(version: &str) -> Value {
        let metadata =
            json!({"name": "a", "uid": "u", "resourceVersion": version, "managedFields": [{"manager": "m"}]});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"a": 1, "template": {"metadata": {}}}})
    }

    fn cached(version: &str) -> Object {
        Object::parse_verbatim(&stored(version).to_string(), &Kind::new("v1", "Node", "nodes", false), true, true)
            .unwrap()
    }

    fn call(method: Method, content_type: &'static str, body: &Value) -> Call {
        let mut call =
            Call { method, body: body.to_string().into(), ..Call::get(Target::parse("/api/v1/nodes/a").unwrap()) };
        call.headers.insert(CONTENT_TYPE, content_type.try_into().unwrap());
        call
    }

    #[test]
    fn an_update_is_needless_only_if_it_repeats_the_object() {
        let needless = |edit: fn(&mut Value)| {
            let mut body = stored("5");
            edit(&mut body);
            Repeats::default().changes_nothing(&call(Method::PUT, "application/json", &body), &cached("5"))
        };
        assert!(needless(|_| {}));
        assert!(needless(|it| _ = it["metadata"].as_object_mut().unwrap().remove("managedFields")));
        assert!(needless(|it| it["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null));
        assert!(!needless(|it| it["metadata"]["resourceVersion"] = "4".into()));
        assert!(!needless(|it| it["metadata"]["managedFields"] = json!([{}])));
        assert!(!needless(|it| it["spec"]["a"] = Value::Null));
        assert!(!needless(|it| it["spec"]["b"] = Value::Null));
        assert!(!needless(|it| _ = it["spec"].as_object_mut().unwrap().remove("a")));
    }

    #[test]
    fn a_patch_is_needless_only_while_the_object_is_as_it_left_it() {
        let apply = call(Method::PATCH, "application/apply-patch+yaml", &json!({"spec": {"a": 1}}));
        let append = call(Method::PATCH, "application/json-patch+json", &json!([{"op": "add", "path": "/l/-"}]));
        let mut repeats = Repeats::default();
        assert!(!repeats.changes_nothing(&apply, &cached("5")));
        repeats.learn(&apply, Some(&cached("5")), 6);
        repeats.learn(&append, Some(&cached("5")), 6);
        assert!(repeats.changes_nothing(&apply, &cached("6")));
        assert!(!repeats.changes_nothing(&apply, &cached("7")) && !repeats.changes_nothing(&append, &cached("6")));
        assert!(!repeats.changes_nothing(&Call { body: "{}".into(), ..apply }, &cached("6")));
    }
}
