//! A throwaway Kubernetes control plane on loopback: etcd, the API server, and the controller manager with the
//! garbage collector. There are no nodes, so Pods are stored and never run.
//!
//! Everything here blocks; from async code, call it through `spawn_blocking`.

mod audit;
mod control_plane;
mod credentials;
mod error;
mod find;
mod scratch;

pub use audit::Audit;
pub use control_plane::{Component, ControlPlane, Options};
pub use credentials::{ADMINISTRATOR, ServerCertificate, User, kubeconfig};
pub use error::Error;
pub use find::{find_program, free_port};
pub use scratch::Scratch;
