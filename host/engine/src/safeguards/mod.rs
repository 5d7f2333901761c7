//! What `windlass serve` puts around the passes of one revision, so that a change of scope or of a CRD, or a deleted
//! namespace, does no harm. `windlass run` has none of it.

mod crds;
mod gate;
pub mod roles;

use std::sync::Arc;

use parking_lot::RwLock;
use windlass_core::{
    crd::{controller_plugin::ActiveController, peers::Peers},
    object::Object,
};

use self::roles::RoleGuard;
pub use self::{
    crds::CrdCheck,
    gate::{Gate, HeldParent, Tag},
};

pub struct Safeguards {
    pub gate: Gate,
    pub crds: CrdCheck,
    /// Shared by all revisions of one ControllerPlugin.
    pub roles: Arc<RoleGuard>,
    /// Controllers of earlier revisions, with the finalizers that this one does not name.
    pub(crate) predecessors: Vec<ActiveController>,
    /// The other ControllerPlugins that run the same plugin.
    peers: RwLock<Peers>,
}

impl Safeguards {
    pub fn new(
        gate: Gate,
        crds: CrdCheck,
        roles: Arc<RoleGuard>,
        predecessors: Vec<ActiveController>,
        peers: Peers,
    ) -> Arc<Self> {
        Arc::new(Self { gate, crds, roles, predecessors, peers: peers.into() })
    }

    pub fn peers(&self) -> Peers {
        self.peers.read().clone()
    }

    /// Returns whether they have changed.
    pub fn set_peers(&self, peers: Peers) -> bool {
        std::mem::replace(&mut *self.peers.write(), peers.clone()) != peers
    }

    pub(crate) fn is_left_to_peer(&self, parent: &Object) -> bool {
        self.peers.read().answer_for(parent)
    }
}
