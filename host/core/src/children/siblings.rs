//! Clears the fields that forbid a planned value and that the plan does not state, such as the default `rollingUpdate`
//! beside the strategy `Recreate`. An apply leaves them in place, and is refused.

use serde_json::{Map, Value};

use crate::object::Kind;

/// How the API server words a change that no clearing can make valid.
const IMMUTABLE: [&str; 3] = ["immutable", "updates to", "may not change"];
/// How it words fields that exclude one another.
const EXCLUSIVE: [&str; 5] = ["Forbidden", "may not", "one of", "only one", "exclusive"];

/// How many sets of fields are tried.
const GUESSES: usize = 8;

/// Guesses at the live object without those fields, and with the planned values beside them, for a dry run to choose from.
/// Those that remove less come first. `message` is the refusal of the apply.
pub fn cleared(kind: &Kind, live: &Value, body: &Value, message: &str) -> Vec<Value> {
    let mut targets = Vec::new();
    if IMMUTABLE.iter().any(|words| message.contains(words)) {
        return targets;
    }
    for guess in 0..GUESSES {
        let rejection = Rejection { message, paths: refused_paths(message), custom: kind.is_custom(), guess };
        let mut target = live.clone();
        for (name, stated) in body.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata") {
            if let Some(live) = target.get_mut(name) {
                rejection.clear(name, live, stated);
            }
        }
        if target == *live || targets.contains(&target) {
            break;
        }
        targets.push(target);
    }
    targets
}

struct Rejection<'a> {
    message: &'a str,
    paths: Vec<String>,
    custom: bool,
    guess: usize,
}

/// Each cause in the message begins with a path and a colon. The paths are returned without their indexes.
fn refused_paths(message: &str) -> Vec<String> {
    let without_indexes = |path: &str| path.split('[').map(|part| part.rsplit(']').next().unwrap_or(part)).collect();
    message.split(' ').filter_map(|word| word.trim_start_matches('[').strip_suffix(':')).map(without_indexes).collect()
}

impl Rejection<'_> {
    fn clear(&self, path: &str, live: &mut Value, stated: &Value) {
        match (live, stated) {
            (Value::Array(items), Value::Array(stated)) => {
                for (index, stated) in stated.iter().enumerate() {
                    let index = match stated.get("name") {
                        Some(name) => items.iter().position(|item| item["name"] == *name),
                        None => Some(index),
                    };
                    if let Some(item) = index.and_then(|index| items.get_mut(index)) {
                        self.clear(path, item, stated);
                    }
                }
            }
            (Value::Object(live), Value::Object(stated)) => {
                let siblings = self.siblings(path, live, stated);
                for (name, stated) in stated {
                    match live.get_mut(name) {
                        Some(inner) if inner.is_object() || inner.is_array() => {
                            self.clear(&format!("{path}.{name}"), inner, stated);
                        }
                        _ if siblings.is_empty() => {}
                        _ => _ = live.insert(name.clone(), stated.clone()),
                    }
                }
                live.retain(|name, _| !siblings.contains(name));
            }
            _ => {}
        }
    }

    /// The unstated fields of one object to remove in this guess: each of the suspects alone, and then all that the
    /// refusal names.
    fn siblings(&self, path: &str, live: &Map<String, Value>, stated: &Map<String, Value>) -> Vec<String> {
        let last_segment = |refused: &'_ String| -> Option<String> {
            let rest = refused.strip_prefix(path)?;
            let name = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
            (!name.contains('.')).then(|| name.to_owned())
        };
        let refused: Vec<String> = self.paths.iter().filter_map(last_segment).collect();
        if refused.is_empty() {
            return Vec::new();
        }
        let unstated: Vec<String> = live.keys().filter(|name| !stated.contains_key(*name)).cloned().collect();
        // A path may have the server's internal name, such as webhookClientConfig. A CRD's rule names fields in its text.
        let words = || self.message.split(|c: char| !c.is_alphanumeric());
        let is_named = |name: &&String| {
            refused.iter().any(|refused| refused.starts_with(*name))
                || (self.custom && words().any(|word| word == *name))
        };
        let named: Vec<String> = unstated.iter().filter(is_named).cloned().collect();
        let changed =
            stated.iter().any(|(name, value)| live.get(name).is_none_or(|old| !old.is_object() && old != value));
        // A CRD's rule about several fields is reported on the object that has them.
        let exclusive = (self.custom && refused.iter().any(String::is_empty))
            || (path.contains('.') && EXCLUSIVE.iter().any(|words| self.message.contains(words)));
        let suspects = if named.is_empty() && changed && exclusive { &unstated } else { &named };
        match suspects.get(self.guess).or(suspects.last().filter(|_| named.is_empty())) {
            Some(suspect) => vec![suspect.clone()],
            None => named,
        }
    }
}
