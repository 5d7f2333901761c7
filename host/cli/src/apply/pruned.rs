//! Notices an older ControllerPlugin CRD, under which a merge patch would lose fields without a word.

use anyhow::bail;
use serde_json::Value;
use windlass_core::object::{Object, write::Write};

/// `tried` is the answer to a dry run of `write`.
pub fn ensure_kept(write: &Write, tried: Option<&Object>) -> anyhow::Result<()> {
    if let (Write::Merge { body, .. }, Some(tried)) = (write, tried)
        && let Some(path) = first_missing(&body["spec"], &tried.field("spec"))
    {
        bail!("the cluster's ControllerPlugin CRD has no spec{path}; upgrade the host and its CRD first");
    }
    Ok(())
}

fn first_missing(patch: &Value, stored: &Value) -> Option<String> {
    patch.as_object()?.iter().find_map(|(name, value)| {
        let rest = match stored.get(name) {
            Some(kept) => first_missing(value, kept)?,
            None if value.is_null() => return None,
            None => String::new(),
        };
        Some(format!(".{name}{rest}"))
    })
}
