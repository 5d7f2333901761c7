//! Conditions in words.

use serde_json::Value;

/// A condition's reason and message.
pub fn explain(condition: &Value) -> String {
    let parts = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}
