//! What the caller of a pass decides.

use std::time::{Duration, Instant};

use windlass_sandbox::Environment;

#[derive(Clone, Default)]
pub struct Options {
    pub environment: Environment,
    /// Runs a paused parent as if it were not, for a preview.
    pub ignore_pause: bool,
    /// For a parent outside the ControllerPlugin's scope: it is cleaned up if it is being deleted, and otherwise left alone.
    pub finalize_only: bool,
    /// Why no child may be written or pruned. It is reported on the parent, and does not hold up a deletion.
    pub hold: Option<String>,
    /// A watch has shown the parent with the finalizer `orphan`, which is often gone again before the pass begins.
    pub seen_orphaning: bool,
    /// How long the API server may go on with a request.
    pub request_timeout: Duration,
    /// When the controller started. A create that an earlier process sent may land for `request_timeout` after that.
    pub started: Option<Instant>,
}
