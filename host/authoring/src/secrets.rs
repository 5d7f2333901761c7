//! Applies the masker to objects and their differences, before they are shown or saved.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use windlass_core::mask::Masker;

use crate::difference::{self, FieldChange};

/// Stands for a value in a difference, as in `kubectl diff`.
const MASK: &str = "***";

/// The Secrets and credentials that one pass came across.
#[derive(Default)]
pub struct SecretValues {
    pub(crate) masker: Masker,
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

impl SecretValues {
    /// Does nothing unless `object` is a Secret.
    pub fn learn(&mut self, object: &Value) {
        if is_secret(object) {
            self.masker.learn_secret(object);
        }
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.masker.replace(text, |_| MASK.to_owned())
    }

    /// Masks every key, string and number in `value`, and all the data of each Secret in it.
    pub fn mask(&self, value: &mut Value) {
        rewrite(value, &mut |text, is_data| if is_data { MASK.to_owned() } else { self.mask_text(text) });
    }

    /// The differences between two states of an object. A changed value shows as changed, but masked on both sides.
    pub fn masked_changes(&self, before: &Value, after: &Value) -> Vec<FieldChange> {
        let secret = is_secret(before) || is_secret(after);
        let references = secret_references(after);
        let gains_reference = references > secret_references(before);
        let mut changes = difference::between(before, after);
        for change in &mut changes {
            // A variable that gives way to a reference held the value of a Secret that the pass may never have read.
            let is_gone_or_expanded =
                change.after.as_ref().is_none_or(|new| new.as_str().is_some_and(|new| new.contains("$(")));
            if references > 0
                && (gains_reference || is_gone_or_expanded)
                && let Some(old) = &mut change.before
            {
                let in_env = change.path.split(['.', '[']).any(|part| part == "env");
                mask_variables(old, in_env, change.path.ends_with(".value"));
            }
            if let (Some(Value::String(old)), Some(Value::String(new))) = (&mut change.before, &change.after) {
                self.mask_rotated(old, new);
            }
            let is_data = secret && matches!(change.path.split(['.', '[']).next(), Some("data" | "stringData"));
            let is_annotation = secret && change.path.starts_with("metadata.annotations");
            for value in change.before.iter_mut().chain(&mut change.after) {
                if is_data {
                    rewrite_data(value, &mut |_| MASK.to_owned());
                } else if is_annotation {
                    rewrite_data(value, &mut |text| if embeds_data(text) { MASK } else { text }.to_owned());
                }
                self.mask(value);
            }
            // The names of fields stay. A key in brackets, or the name of a list's item, is data.
            if let Some((fields, rest)) = change.path.split_once('[') {
                change.path = format!("{fields}[{}", self.mask_text(rest));
            }
        }
        changes
    }

    /// Lines that give way to a copy of a Secret probably hold its previous value, which no live object teaches.
    fn mask_rotated(&self, old: &mut String, new: &str) {
        let old_lines: HashSet<_> = old.lines().collect();
        let new_lines: HashSet<_> = new.lines().collect();
        if new_lines.difference(&old_lines).any(|line| self.mask_text(line) != *line) {
            let shown = |line| if new_lines.contains(line) { line } else { MASK };
            *old = old.lines().map(shown).collect::<Vec<_>>().join("\n");
        }
    }

    pub(crate) fn stand_ins(&self) -> StandIns<'_> {
        StandIns { masker: &self.masker, numbers: HashMap::new() }
    }
}

/// Replaces each secret by `replaced-N`. Its copies get the same number, so a plugin still finds equal what was equal.
pub(crate) struct StandIns<'a> {
    masker: &'a Masker,
    numbers: HashMap<Vec<u8>, usize>,
}

impl StandIns<'_> {
    /// The Secrets come first, so that a copy in another spelling can be traced to its value.
    pub fn replace_objects(&mut self, objects: &mut [Value]) {
        let (secrets, others): (Vec<_>, Vec<_>) = objects.iter_mut().partition(|object| is_secret(object));
        for object in secrets.into_iter().chain(others) {
            self.replace(object);
        }
    }

    pub fn replace(&mut self, value: &mut Value) {
        rewrite(value, &mut |text, is_data| if is_data { self.for_base64(text) } else { self.replace_text(text) });
    }

    pub fn replace_text(&mut self, text: &str) -> String {
        let masker = self.masker;
        masker.replace(text, |copy| self.for_copy(copy))
    }

    fn for_copy(&mut self, copy: &str) -> String {
        let is_known = |value: &[u8]| self.numbers.contains_key(value.trim_ascii());
        if BASE64_STANDARD.decode(copy).is_ok_and(|decoded| is_known(&decoded)) {
            return self.for_base64(copy);
        }
        let in_url = |text: &str| percent_encoding::percent_decode_str(text).collect::<Vec<_>>();
        let quoted = serde_json::from_str::<String>(&format!("\"{copy}\"")).unwrap_or_default();
        let readings = [in_url(copy), in_url(&copy.replace('+', " ")), quoted.into_bytes()];
        let value = readings.into_iter().find(|reading| is_known(reading)).unwrap_or_else(|| copy.into());
        self.for_value(&value)
    }

    /// A final line break stays, as it does in a plain copy.
    fn for_base64(&mut self, encoded: &str) -> String {
        let value = BASE64_STANDARD.decode(encoded).unwrap_or_else(|_| encoded.into());
        let ending = &value[value.trim_ascii_end().len()..];
        BASE64_STANDARD.encode([self.for_value(&value).as_bytes(), ending].concat())
    }

    fn for_value(&mut self, value: &[u8]) -> String {
        let next = self.numbers.len() + 1;
        format!("replaced-{}", self.numbers.entry(value.trim_ascii().to_vec()).or_insert(next))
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

/// `with` is given each text, and whether it is a value of a Secret's data.
fn rewrite(value: &mut Value, with: &mut dyn FnMut(&str, bool) -> String) {
    let secret = is_secret(value);
    if secret && let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations") {
        annotations.retain(|_, annotation| !annotation.as_str().is_some_and(embeds_data));
    }
    match value {
        Value::String(text) => *text = with(text, false),
        Value::Number(number) => {
            let rewritten = with(&number.to_string(), false);
            if rewritten != number.to_string() {
                *value = rewritten.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, with)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                match key.as_str() {
                    "data" | "stringData" if secret => rewrite_data(&mut field, &mut |text| with(text, true)),
                    "apiVersion" | "kind" if field.is_string() => {}
                    _ => rewrite(&mut field, with),
                }
                // A key of only letters is a field's name, even where a weak password is the same word.
                let is_name = key.trim_start_matches("f:").bytes().all(|byte| byte.is_ascii_alphabetic());
                fields.insert(if is_name { key } else { with(&key, false) }, field);
            }
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// An empty string stays empty: that a key has no value is often the very fault.
fn rewrite_data(value: &mut Value, with: &mut dyn FnMut(&str) -> String) {
    match value {
        Value::String(text) if !text.is_empty() => *text = with(text),
        Value::Number(number) => *value = with(&number.to_string()).into(),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_data(field, with)),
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
        for copy in ["p@ss \"word\"", r#"p@ss \"word\""#, "p%40ss%20%22word%22", "cEBzcyAid29yZCIK", "pinn"] {
            assert_eq!(values.mask_text(&format!("db://me:{copy}@host")), "db://me:***@host");
        }
        // A value's final line break is no secret.
        assert_eq!(values.mask_text(r#"p@ss \"word\"\n"#), r"***\n");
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
    fn a_rotated_value_is_masked_beside_one_that_stays() {
        let file = |password: &str| json!({"file": format!("a = kept-value\nb = {password}\nport = 80")});
        let values = knowing(&[&secret("kept-value"), &secret("second-password")]);
        let changes = values.masked_changes(&file("first-password"), &file("second-password"));
        assert_eq!(changes[0].before, Some(json!("a = ***\n***\nport = 80")));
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
        let copies = json!({"url": "db://first%2Dpassword@host", "keys": {"first-password": "Zmlyc3QtcGFzc3dvcmQ="}});
        let mut saved = json!([secret("first-password"), copies]);
        knowing(&[&saved[0]]).stand_ins().replace(&mut saved);
        assert_eq!(saved[1]["keys"], json!({"replaced-1": BASE64_STANDARD.encode("replaced-1")}));
        assert_eq!(saved[0]["data"], json!({"password": BASE64_STANDARD.encode("replaced-1"), "empty": ""}));
        assert_eq!(saved[1]["url"], "db://replaced-1@host");
        assert!(!saved.to_string().contains("earlier"));
    }
}
