//! Admission and conversion: what is intercepted, and what becomes of a plugin's answer.

pub mod configuration;
pub mod conversion;
pub mod mutation;
pub mod partial;
pub mod request;
mod resident;
pub mod status;
pub mod versions;
