//! The namespaces that have just refused a create because they are being deleted. Each child that goes with such a
//! namespace wakes its parent, which would try to create it again.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use windlass_core::object::{Key, write::ApiError};

/// Short, since nothing tells when the namespace has been made again.
const REMEMBERED: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Terminating(Mutex<HashMap<String, Instant>>);

impl Terminating {
    pub fn check(&self, key: &Key, creates: bool) -> Result<(), ApiError> {
        match key
            .namespace()
            .filter(|name| creates && self.0.lock().get(*name).is_some_and(|at| at.elapsed() < REMEMBERED))
        {
            Some(name) => {
                Err(ApiError::new(403, format!("not sent to the namespace {name} {}", ApiError::TERMINATING)))
            }
            None => Ok(()),
        }
    }

    pub fn note(&self, key: &Key, error: &ApiError) {
        if let Some(name) = key.namespace().filter(|_| error.is_about_terminating_namespace()) {
            let mut known = self.0.lock();
            known.retain(|_, at| at.elapsed() < REMEMBERED);
            known.insert(name.into(), Instant::now());
        }
    }
}
