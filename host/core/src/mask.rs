//! Keeps the values of Secrets out of text. The API server echoes rejected values in its errors.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

pub const MASK: &str = "[redacted]";
/// A shorter value is masked only in quotes, since it may well be an ordinary word or number.
const DISTINCTIVE_BYTES: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Masker {
    /// Longest first, so that a value inside another does not leave the rest of that one visible.
    forms: Vec<String>,
}

impl Masker {
    pub fn learn(&mut self, secret: &Value) {
        let values = ["data", "stringData"].into_iter().filter_map(|name| secret[name].as_object()).flatten();
        for value in values.map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned)) {
            let decoded = BASE64_STANDARD.decode(&value).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            for text in decoded.into_iter().chain([value]).filter(|text| !text.trim().is_empty()) {
                let quoted = Value::from(text.as_str()).to_string();
                if text.trim().len() >= DISTINCTIVE_BYTES {
                    self.forms.extend([quoted[1..quoted.len() - 1].to_owned(), text.trim().to_owned()]);
                    // Output reaches the log line by line, and a panic message with its white space folded.
                    let lines = text.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_BYTES);
                    let folded = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
                    self.forms.extend(lines.flat_map(|line| [folded(line), line.to_owned()]));
                } else {
                    self.forms.extend([quoted, format!("Value:{text}}}")]);
                }
            }
        }
        self.forms.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.forms.dedup();
    }

    pub fn redact(&self, text: &str) -> String {
        self.forms.iter().fold(text.to_owned(), |text, form| text.replace(form, MASK))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_line_of_a_value_goes_on_its_own() {
        let mut masker = Masker::default();
        masker.learn(&json!({"stringData": {"pem": "first-line\n  second  line\n"}}));
        assert_eq!(masker.redact("a first-line, a second line"), format!("a {MASK}, a {MASK}"));
    }

    #[test]
    fn values_go_in_every_spelling_and_ordinary_words_stay() {
        let mut masker = Masker::default();
        masker.learn(&json!({"data": {"a": BASE64_STANDARD.encode("hunter\"2\n"), "b": "a2V5", "c": 1234}}));
        assert_eq!(
            masker.redact(r#"key aHVudGVyIjIK hunter"2 "hunter\"2\n" "key" {Value:1234}"#),
            format!(r#"key {MASK} {MASK} "{MASK}" {MASK} {{{MASK}"#)
        );
    }
}
