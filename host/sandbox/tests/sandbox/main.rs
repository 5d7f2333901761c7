//! The sandbox against small components that are made from WAT.

mod cache;
#[cfg(target_os = "linux")]
mod dormancy;
mod guest;
mod interface;
mod limits;
mod loading;
mod packaging;
mod resident_packaging;
mod scheduling;
mod support;
