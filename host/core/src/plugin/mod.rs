//! What a plugin declares, and what it is allowed.

pub mod limits;
pub mod logins;
pub mod manifest;
pub mod origin;
pub mod parents;
pub mod proxy;
pub mod rbac;
pub mod resident;
pub mod scope;
pub mod settings;
