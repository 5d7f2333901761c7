//! The cluster as one pass sees it, and the trace that the pass leaves.

mod reader;
mod writer;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use windlass_cluster::Api;
use windlass_core::object::Key;
use windlass_sandbox::Share;

use super::{
    informers::Informers,
    queue::{Job, OwnWrite},
    reads::{ReadId, ReadIndex, Subscription},
    wind_down::WindDown,
};

pub(crate) struct LiveClient {
    informers: Arc<Informers>,
    api: Api,
    share: Arc<Share>,
    /// The bytes of the children and patched objects that have been listed.
    listed: Mutex<HashMap<u64, usize>>,
    wind_down: WindDown,
    /// None in a preview, which nothing needs to wake.
    subscriptions: Option<Arc<Mutex<ReadIndex>>>,
    parent: Key,
    trace: Mutex<Trace>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub reads: HashMap<ReadId, Subscription>,
    pub own_writes: Vec<OwnWrite>,
    pub writes_sent: u64,
}

impl LiveClient {
    pub(crate) fn unsubscribed(informers: Arc<Informers>, parent: Key) -> Self {
        Self {
            api: informers.api.in_own_lane(),
            share: Share::for_pass(informers.spec.plugin_name()),
            listed: Mutex::default(),
            wind_down: WindDown::default(),
            informers,
            parent,
            subscriptions: None,
            trace: Mutex::default(),
        }
    }

    pub(super) fn subscribed(informers: Arc<Informers>, index: Arc<Mutex<ReadIndex>>, job: &Job) -> Self {
        let urgent = job.is_urgent.then(|| Share::for_urgent_pass(informers.spec.plugin_name()));
        let client = Self::unsubscribed(informers, job.key.clone());
        Self { subscriptions: Some(index), share: urgent.unwrap_or(client.share), ..client }
    }

    pub(super) fn take_trace(&self) -> Trace {
        std::mem::take(&mut self.trace.lock())
    }

    /// Ends once the pass can be dropped with no write on its way.
    pub(super) async fn wind_down(&self) {
        self.wind_down.run(|| self.api.close_lane()).await
    }
}
