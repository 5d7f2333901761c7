//! Serves plugins' hooks to the API server.
//!
//! Each plugin with hooks has an [`Endpoint`], on every replica. The first one opens the port and starts the keeper,
//! which follows the certificate and, on the leader, renews it and publishes its CA.

mod bundle;
mod certificate;
mod endpoint;
mod keeper;
mod local;
mod migration;
pub mod removal;
mod reviews;
mod rotation;
mod routing;
mod server;
mod webhooks;

pub use self::{
    endpoint::{Endpoint, Problem, Served},
    local::Registration,
    migration::Migrations,
    webhooks::{CertificateSource, Webhooks},
};

/// Of every write that this crate makes.
const MANAGER: &str = "windlass/webhooks";
