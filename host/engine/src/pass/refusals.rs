//! Keeps a pass from sending hundreds of writes that the API server would all refuse for one reason.

use std::collections::HashMap;

use parking_lot::Mutex;
use windlass_core::{
    children::desired::DesiredChild,
    object::{Kind, write::ApiError},
};

/// Fewer may be about the objects themselves, as with a quota that only large Pods exceed.
const ENOUGH: usize = 8;

/// The kind, the namespace, and whether the write creates.
type Place = (Kind, Option<String>, bool);

#[derive(Default)]
pub(super) struct Refusals(Mutex<HashMap<Place, (usize, ApiError)>>);

fn place(child: &DesiredChild, creates: bool) -> Place {
    (child.kind.clone(), child.key().namespace().map(Into::into), creates)
}

impl Refusals {
    pub fn note(&self, child: &DesiredChild, creates: bool, error: &ApiError) {
        if error.is_about_the_place() {
            self.0.lock().entry(place(child, creates)).or_insert_with(|| (0, error.clone())).0 += 1;
        }
    }

    /// A later wave is not rotated to the front, so it gets tries of its own.
    pub fn begin_wave(&self) {
        self.0.lock().clear();
    }

    /// Why the write is not to be tried.
    pub fn forbid(&self, child: &DesiredChild, creates: bool) -> Option<ApiError> {
        let refusals = self.0.lock();
        let known = if refusals.is_empty() { None } else { refusals.get(&place(child, creates)) };
        let (_, first) = known.filter(|(count, _)| *count >= ENOUGH)?;
        Some(ApiError { message: format!("not tried after {ENOUGH} others had failed: {first}"), ..first.clone() })
    }
}
