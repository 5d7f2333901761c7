//! What the guest's handles to outcomes stand for.

use std::sync::Arc;

use windlass_core::abi::report::Outcomes;

pub struct SharedOutcomes(pub Arc<Outcomes>);

/// A handle copies nothing, however often the guest asks for the list.
pub struct OutcomeAt {
    pub outcomes: Arc<Outcomes>,
    pub index: usize,
}
