//! Why a hook gave no answer.

use windlass_sandbox::Trap;

/// It names the plugin and the hook.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct HookError {
    pub message: String,
    /// The hook trapped or reached a limit.
    pub was_stopped: bool,
}

impl HookError {
    pub fn failed(subject: &str, why: &str) -> Self {
        Self { message: format!("{subject}: {why}"), was_stopped: false }
    }

    pub(super) fn stopped(subject: &str, trap: &Trap, mask: impl Fn(&str) -> String) -> Self {
        // The API server does not wait longer, so the usual advice to raise these two would not help.
        let why = match trap {
            Trap::CpuLimit(limit) => format!("it reached its CPU limit of {limit:?}; look for an endless loop"),
            Trap::Timeout(limit) => format!("it reached its time limit of {limit:?}; look for a sleep or a slow read"),
            other => mask(&other.to_string()),
        };
        Self { was_stopped: true, ..Self::failed(subject, &why) }
    }
}
