//! One log line as text or JSON. Whatever its fields hold, it stays one line and drives no terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use serde_json::Value;
use tracing::Level;

const MAX_VALUE_BYTES: usize = 16 * 1024;

pub(crate) struct Line {
    time: Timestamp,
    level: Level,
    message: String,
    fields: Vec<(String, Value)>,
}

impl Line {
    pub fn new(time: Timestamp, level: Level) -> Self {
        Self { time, level, message: String::new(), fields: Vec::new() }
    }

    /// The first field of a name keeps it. A later one with another value gets underscores appended.
    pub fn add(&mut self, name: &str, mut value: Value) {
        if let Value::String(text) = &mut value {
            if text.len() > MAX_VALUE_BYTES {
                text.truncate(text.floor_char_boundary(MAX_VALUE_BYTES));
                text.push_str("...");
            }
            if name == "message" && self.message.is_empty() {
                self.message = std::mem::take(text);
                return;
            }
        }
        if self.fields.iter().any(|field| field.0 == name && field.1 == value) {
            return;
        }
        let mut name = name.to_owned();
        while ["time", "level", "message"].contains(&name.as_str()) || self.fields.iter().any(|field| field.0 == name) {
            name.push('_');
        }
        self.fields.push((name, value));
    }

    pub fn json(&self) -> String {
        let level = self.level.as_str().to_ascii_lowercase();
        let message = Value::from(self.message.as_str());
        let mut line = format!(r#"{{"time":"{:.6}","level":"{level}","message":{message}"#, self.time);
        for (name, value) in &self.fields {
            let _ = write!(line, ",{}:{value}", Value::from(name.as_str()));
        }
        escaped(&line) + "}\n"
    }

    pub fn text(&self, colour: bool) -> String {
        let styled = |style: Style| if colour { style } else { Style::new() };
        let dim = styled(Style::new().dimmed());
        let loud = styled(match self.level {
            Level::ERROR => AnsiColor::Red.on_default().bold(),
            Level::WARN => AnsiColor::Yellow.on_default(),
            Level::INFO => AnsiColor::Green.on_default(),
            _ => AnsiColor::Blue.on_default(),
        });
        let time = self.time;
        let level = self.level.as_str();
        let mut line = format!("{dim}{time:.3}{dim:#} {loud}{level:>5}{loud:#} {}", escaped(&self.message));
        for (name, value) in &self.fields {
            let value = match value.as_str() {
                Some(word) if is_bare_word(word) => word.to_owned(),
                _ => escaped(&value.to_string()),
            };
            let _ = write!(line, " {dim}{name}={dim:#}{value}");
        }
        line + "\n"
    }
}

fn is_bare_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"=\\".contains(&byte))
}

/// Writes controls, line separators and changes of direction as JSON escapes.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => out.push_str("\\n"),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                let _ = write!(out, "\\u{:04x}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const AWKWARD: &str = "a\nERROR b\r\x1b[31m\u{9b}\u{2028}\u{202e} \"é\"";

    fn line(fields: &[(&str, Value)]) -> Line {
        let mut line = Line::new(Timestamp::UNIX_EPOCH, Level::INFO);
        for (name, value) in fields {
            line.add(name, value.clone());
        }
        line
    }

    #[test]
    fn text_quotes_only_what_needs_it() {
        let line =
            line(&[("message", json!("done")), ("name", json!("a")), ("error", json!("x y=1")), ("n", json!(2))]);
        assert_eq!(line.text(false), "1970-01-01T00:00:00.000Z  INFO done name=a error=\"x y=1\" n=2\n");
        assert!(line.text(true).contains('\x1b'));
    }

    #[test]
    fn users_text_stays_on_its_line() {
        let line = line(&[("message", json!(AWKWARD)), ("name", json!(AWKWARD))]);
        for written in [line.text(false), line.json()] {
            let body = written.strip_suffix('\n').unwrap();
            assert!(body.chars().all(|c| c == 'é' || (c.is_ascii() && !c.is_control())), "{body:?}");
        }
        let parsed: Value = serde_json::from_str(&line.json()).unwrap();
        assert_eq!((&parsed["message"], &parsed["name"]), (&json!(AWKWARD), &json!(AWKWARD)));
    }

    #[test]
    fn a_later_field_replaces_no_earlier_one() {
        let line = line(&[("name", json!("a")), ("name", json!("a")), ("name", json!("b")), ("level", json!(9))]);
        let expected =
            r#"{"time":"1970-01-01T00:00:00.000000Z","level":"info","message":"","name":"a","name_":"b","level_":9}"#;
        assert_eq!(line.json().trim_end(), expected);
    }

    #[test]
    fn a_huge_value_is_cut() {
        assert!(line(&[("error", json!("é".repeat(MAX_VALUE_BYTES)))]).json().len() < MAX_VALUE_BYTES + 100);
    }
}
