//! YAML that readers of both YAML 1.1 and 1.2 take for the same value.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, SerializerOptions};

/// One document, ending in a line break.
pub fn to_yaml(value: &Value) -> String {
    let mut options = SerializerOptions::default();
    // A folded line is hard to search for and to compare.
    options.folded_wrap_chars = usize::MAX / 2;
    serde_saphyr::to_string_with_options(&Ordered(value), options).expect("YAML can hold any JSON value")
}

/// Documents with `---` between them.
pub fn to_yaml_stream(values: &[Value]) -> String {
    values.iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// A value whose objects start with `apiVersion`, `kind` and `metadata`.
struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                if self.0.get("apiVersion").is_some() {
                    let first = ["apiVersion", "kind", "metadata"];
                    fields.sort_by_key(|(key, _)| first.iter().position(|name| name == key).unwrap_or(first.len()));
                }
                serializer.collect_map(fields.into_iter().map(|(key, value)| (key, Ordered(value))))
            }
            Value::String(text) if text.contains(needs_escape) => DoubleQuoted(text).serialize(serializer),
            scalar => scalar.serialize(serializer),
        }
    }
}

/// Characters that some reader takes for a line break, drops or refuses.
fn needs_escape(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
