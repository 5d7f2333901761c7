//! Kubernetes objects: their names, their metadata, and the requests that change them.

mod cached;
pub(crate) mod cluster_scoped;
pub mod diff;
pub(crate) mod field_set;
pub(crate) mod id;
pub mod kind;
pub mod mark;
mod members;
pub(crate) mod meta;
pub mod owner;
mod packed;
mod parse;
pub mod pointer;
mod projection;
pub mod selector;
pub mod write;

pub use self::{
    cached::Object,
    id::{Id, Key, keyed_hash, quick_hash},
    kind::Kind,
    meta::{Annotations, Meta, OwnerReference},
    packed::{LabelSketch, Packed, Packer},
    projection::Projection,
};
