//! Serves plugins' hooks to the API server.
//!
//! Each plugin with hooks has an [`Endpoint`], on every replica. The first one opens the port and starts the keeper,
//! which follows the certificate and, on the leader, renews it and publishes its CA.

mod bundle;
mod certificate;
mod dropped_versions;
mod endpoint;
mod keeper;
mod local;
mod migration;
mod reachability;
pub mod removal;
mod reviews;
mod rotation;
mod routing;
mod seen;
mod server;
mod source;
mod webhooks;

pub use self::{
    dropped_versions::DroppedVersions,
    endpoint::{Admitter, Endpoint, Served},
    local::Registration,
    migration::Migrations,
    reachability::Problem,
    webhooks::{CertificateSource, Webhooks},
};

/// Of every write that this crate makes.
const MANAGER: &str = "windlass/webhooks";
