//! Keeping the values of Secrets out of what is shown or saved, wherever a plugin has copied them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::difference::{self, FieldChange};

const MASK: &str = "***";
/// A shorter value is hidden only where it is a whole word, or it would blot out unrelated text.
const DISTINCTIVE_BYTES: usize = 8;
/// A shorter value, such as `1`, is hidden only in its Secret: that it occurs elsewhere is chance.
const COPY_BYTES: usize = 4;

/// The values of the Secrets seen so far, in each spelling that a copy is likely to have.
#[derive(Default)]
pub struct SecretValues {
    /// From a spelling to the same spelling of its stand-in.
    spellings: BTreeMap<String, String>,
    count: usize,
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

impl SecretValues {
    /// Does nothing unless `object` is a Secret.
    pub fn learn(&mut self, object: &Value) {
        if !is_secret(object) {
            return;
        }
        let values = |field| object[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
        for encoded in values("data") {
            self.learn_value(&BASE64_STANDARD.decode(encoded).unwrap_or_else(|_| encoded.into()));
        }
        values("stringData").for_each(|text| self.learn_value(text.as_bytes()));
    }

    fn learn_value(&mut self, value: &[u8]) {
        let encoded = BASE64_STANDARD.encode(value);
        if value.is_empty() || self.spellings.contains_key(&encoded) {
            return;
        }
        self.count += 1;
        let stand_in = format!("replaced-{}", self.count);
        self.spellings.insert(encoded, BASE64_STANDARD.encode(&stand_in));
        let Ok(text) = str::from_utf8(value) else { return };
        let quoted = Value::from(text).to_string();
        let in_url: String = url::form_urlencoded::byte_serialize(text.trim().as_bytes()).collect();
        let whole = [text, text.trim(), &quoted[1..quoted.len() - 1], &in_url, &in_url.replace('+', "%20")];
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= 2 * DISTINCTIVE_BYTES);
        for spelling in whole.into_iter().chain(lines).filter(|spelling| spelling.trim().len() >= COPY_BYTES) {
            self.spellings.entry(spelling.to_owned()).or_insert_with(|| stand_in.clone());
        }
    }

    /// Stops looking for copies of the values that occur in `text`, which is public. A Secret often holds a name.
    pub fn exempt(&mut self, text: &str) {
        self.spellings.retain(|spelling, _| !text.contains(spelling.as_str()));
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.substitute(text, |_| MASK)
    }

    /// Masks every string in `value`, and all the data of each Secret in it.
    pub fn mask(&self, value: &mut Value) {
        rewrite(value, &|text| self.mask_text(text), &|_| MASK.to_owned());
    }

    /// Gives each value a stand-in, the same for all its copies, so that a plugin still finds equal what was equal.
    pub fn replace(&self, value: &mut Value) {
        let in_secret = |text: &str| self.spellings.get(text).cloned().unwrap_or(BASE64_STANDARD.encode("replaced"));
        rewrite(value, &|text| self.substitute(text, |stand_in| stand_in), &in_secret);
    }

    /// The differences between two states of an object. A changed value shows as changed, but masked on both sides.
    pub fn masked_changes(&self, before: &Value, after: &Value) -> Vec<FieldChange> {
        let secret = is_secret(before) || is_secret(after);
        let mut changes = difference::between(before, after);
        let (references, earlier_references) = (secret_references(after), secret_references(before));
        for change in &mut changes {
            // A variable that gives way to a reference held the value of a Secret that the pass may never have read.
            let gives_way = references > earlier_references
                || change.after.as_ref().is_none_or(|new| new.as_str().is_some_and(|new| new.contains("$(")));
            if let Some(old) = change.before.as_mut().filter(|_| references > 0 && gives_way) {
                mask_variables(
                    old,
                    change.path.split(['.', '[']).any(|part| part == "env"),
                    change.path.ends_with(".value"),
                );
            }
            let data = matches!(change.path.split(['.', '[']).next(), Some("data" | "stringData"));
            let annotation = change.path.starts_with("metadata.annotations");
            // A field that is to hold a copy probably holds one of the Secret's previous value, which nothing teaches.
            if let (Some(Value::String(old)), Some(Value::String(new))) = (&mut change.before, &change.after)
                && self.mask_text(new) != *new
                && self.mask_text(old) == *old
            {
                *old = MASK.to_owned();
            }
            for value in change.before.iter_mut().chain(&mut change.after) {
                if secret && data {
                    rewrite_strings(value, &|_| MASK.to_owned());
                } else if secret && annotation {
                    rewrite_strings(value, &|text| if embeds_data(text) { MASK.to_owned() } else { text.to_owned() });
                }
                self.mask(value);
            }
            if let Some((start, rest)) = change.path.split_once('=') {
                change.path = format!("{start}={}", self.mask_text(rest));
            }
        }
        changes
    }

    fn substitute<'a>(&'a self, text: &str, with: impl Fn(&'a str) -> &'a str) -> String {
        let mut found = Vec::new();
        for (spelling, stand_in) in &self.spellings {
            for (start, _) in text.match_indices(spelling.as_str()) {
                let end = start + spelling.len();
                let in_word =
                    text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
                if spelling.len() >= DISTINCTIVE_BYTES || !in_word {
                    found.push((start, std::cmp::Reverse(end), stand_in));
                }
            }
        }
        found.sort();
        let (mut result, mut done) = (String::new(), 0);
        for (start, std::cmp::Reverse(end), stand_in) in found {
            if start >= done {
                result += &text[done..start];
                result += with(stand_in);
            }
            done = done.max(end);
        }
        result + &text[done..]
    }
}

fn secret_references(value: &Value) -> usize {
    match value {
        Value::Object(fields) => {
            let own = fields.keys().filter(|name| matches!(name.as_str(), "secretKeyRef" | "secretRef" | "secretName"));
            own.count() + fields.values().map(secret_references).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(secret_references).sum(),
        _ => 0,
    }
}

/// Masks each `value` that lies within an `env`.
fn mask_variables(value: &mut Value, in_env: bool, is_value: bool) {
    match value {
        Value::String(text) if in_env && is_value => *text = MASK.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_variables(item, in_env, false)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| mask_variables(field, in_env || name == "env", name == "value"));
        }
        _ => {}
    }
}

/// Whether an annotation holds a copy of its object, as kubectl's last-applied configuration does. The copy may have
/// earlier values, which no live Secret teaches.
fn embeds_data(annotation: &str) -> bool {
    annotation.contains("\"data\"") || annotation.contains("\"stringData\"")
}

fn rewrite(value: &mut Value, text: &impl Fn(&str) -> String, secret_data: &impl Fn(&str) -> String) {
    let secret = is_secret(value);
    if secret && let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations") {
        annotations.retain(|_, annotation| !annotation.as_str().is_some_and(embeds_data));
    }
    match value {
        Value::String(string) => *string = text(string),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, text, secret_data)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match key.as_str() {
                    "data" | "stringData" if secret => rewrite_strings(field, secret_data),
                    "apiVersion" | "kind" => {}
                    _ => rewrite(field, text, secret_data),
                }
            }
        }
        _ => {}
    }
}

/// An empty string stays empty: that a key has no value is often the very fault.
fn rewrite_strings(value: &mut Value, with: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) if !text.is_empty() => *text = with(text),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_strings(field, with)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(password: &str) -> Value {
        let last_applied = r#"{"stringData":{"password":"an-earlier-password"}}"#;
        json!({"apiVersion": "v1", "kind": "Secret",
               "metadata": {"name": "db", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": last_applied}},
               "data": {"password": BASE64_STANDARD.encode(password), "empty": ""}})
    }

    fn knowing(objects: &[&Value]) -> SecretValues {
        let mut values = SecretValues::default();
        objects.iter().for_each(|object| values.learn(object));
        values
    }

    #[test]
    fn copies_are_masked_in_each_spelling() {
        let values = knowing(&[&secret("p@ss \"word\"\n"), &secret("pinn")]);
        for copy in ["p@ss \"word\"", r#"p@ss \"word\"\n"#, "p%40ss%20%22word%22", "cEBzcyAid29yZCIK", "pinn"] {
            assert_eq!(values.mask_text(&format!("db://me:{copy}@host")), "db://me:***@host");
        }
        assert_eq!(values.mask_text("spinning"), "spinning");
    }

    #[test]
    fn a_changed_secret_shows_which_key_changed_and_no_value() {
        let (before, mut after) = (secret("first-password"), secret("second-password"));
        after["metadata"]["annotations"] = json!({"note": "is second-password"});
        let changes = knowing(&[&before, &after]).masked_changes(&before, &after);
        assert_eq!(
            json!(changes),
            json!([
                {"path": "data.password", "before": "***", "after": "***"},
                {"path": "metadata.annotations[\"kubectl.kubernetes.io/last-applied-configuration\"]", "before": "***"},
                {"path": "metadata.annotations.note", "after": "is ***"},
            ])
        );
    }

    #[test]
    fn a_variable_that_gives_way_to_a_reference_is_masked() {
        let pod = |env: Value| json!({"spec": {"containers": [{"name": "app", "env": env}]}});
        let reference = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "db", "key": "key"}}});
        let variable = |name: &str, value: &str| json!({"name": name, "value": value});
        let shown =
            |before, after| json!(SecretValues::default().masked_changes(&pod(before), &pod(after))).to_string();
        let copied = json!([variable("KEY", "hunter2"), variable("URL", "db://hunter2"), variable("OLD", "hunter2")]);
        assert!(!shown(copied, json!([reference, variable("URL", "db://")])).contains("hunter2"));
        let with_port = |port| json!([reference, variable("PORT", port)]);
        assert!(shown(with_port("8080"), with_port("9090")).contains("8080"));
    }

    #[test]
    fn a_secret_is_masked_even_if_it_was_never_learnt() {
        let mut shown = json!([secret("first-password")]);
        SecretValues::default().mask(&mut shown);
        assert_eq!(shown[0]["data"], json!({"password": "***", "empty": ""}));
        assert_eq!(shown[0]["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn a_value_and_its_copies_get_the_same_stand_in() {
        let mut saved = json!([secret("first-password"), {"url": "db://first-password@host"}]);
        knowing(&[&saved[0]]).replace(&mut saved);
        assert_eq!(saved[0]["data"], json!({"password": BASE64_STANDARD.encode("replaced-1"), "empty": ""}));
        assert_eq!(saved[1]["url"], "db://replaced-1@host");
        assert!(!saved.to_string().contains("earlier"));
    }
}
