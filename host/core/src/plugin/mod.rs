//! What a plugin declares, and what it is allowed.

pub mod limits;
pub mod manifest;
pub mod origin;
pub mod rbac;
pub mod resident;
pub mod scope;
pub mod settings;
