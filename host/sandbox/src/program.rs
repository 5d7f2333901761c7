//! The code of a resident plugin. The crate that runs it brings its imports.

use std::sync::Arc;

use wasmtime::{Store, component::Component};
use windlass_core::plugin::limits::Limits;

use crate::scheduler::{Meter, Scheduler};

#[derive(Clone)]
pub struct Program {
    pub component: Component,
    pub(crate) scheduler: Arc<Scheduler>,
}

impl Program {
    /// Has an instance share the CPU with all other plugins.
    pub fn meter<T>(&self, store: &mut Store<T>, limits: &Limits) -> Meter {
        Meter::attach(store, self.scheduler.clone(), limits, None)
    }
}
