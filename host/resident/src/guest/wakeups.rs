//! The tokens that have news for an instance.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Wakeups {
    ready: Mutex<BTreeSet<u64>>,
    pub due: Notify,
}

#[derive(Clone)]
pub(crate) struct Bell(Arc<Wakeups>, u64);

impl Wakeups {
    pub fn bell(self: &Arc<Self>, token: u64) -> Bell {
        Bell(self.clone(), token)
    }

    /// 0 if there is none.
    pub fn next(&self) -> u64 {
        self.ready.lock().pop_first().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.ready.lock().is_empty()
    }
}

impl Bell {
    pub fn token(&self) -> u64 {
        self.1
    }

    pub fn ring(&self) {
        let Self(wakeups, token) = self;
        if *token != 0 {
            wakeups.ready.lock().insert(*token);
        }
        wakeups.due.notify_one();
    }
}
