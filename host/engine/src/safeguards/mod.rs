//! What `windlass serve` puts around the passes of one revision, so that a change of scope or of a CRD, or a deleted
//! namespace, does no harm. `windlass run` has none of it.

mod crds;
mod gate;
pub mod roles;

use std::sync::Arc;

use parking_lot::RwLock;
use windlass_core::{crd::tracking::ParentScope, object::Object};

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
    /// The scopes of the other ControllerPlugins that run the same plugin.
    peers: RwLock<Vec<ParentScope>>,
}

impl Safeguards {
    pub fn new(gate: Gate, crds: CrdCheck, roles: Arc<RoleGuard>, peers: Vec<ParentScope>) -> Arc<Self> {
        Arc::new(Self { gate, crds, roles, peers: peers.into() })
    }

    pub(crate) fn peers(&self) -> Vec<ParentScope> {
        self.peers.read().clone()
    }

    /// Returns whether they have changed.
    pub fn set_peers(&self, peers: Vec<ParentScope>) -> bool {
        std::mem::replace(&mut *self.peers.write(), peers.clone()) != peers
    }

    pub(crate) fn is_covered_by_peer(&self, parent: &Object) -> bool {
        self.peers.read().iter().any(|peer| peer.covers(parent))
    }
}
