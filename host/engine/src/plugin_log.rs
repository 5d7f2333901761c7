//! Puts a plugin's log lines into the host's log.

use windlass_core::abi::guest::{Level, LogLine};

pub(crate) fn write(LogLine { level, message, fields }: LogLine) {
    let fields = fields.into_iter().map(|(name, value)| (name, value.into())).collect::<serde_json::Map<_, _>>();
    let fields = (!fields.is_empty()).then(|| tracing::field::display(serde_json::Value::from(fields)));
    match level {
        Level::Debug => tracing::debug!(target: "plugin", fields, "{message}"),
        Level::Info => tracing::info!(target: "plugin", fields, "{message}"),
        Level::Warn => tracing::warn!(target: "plugin", fields, "{message}"),
        Level::Error => tracing::error!(target: "plugin", fields, "{message}"),
    }
}
