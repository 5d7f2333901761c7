//! How a pass reaches the outside. A live run, a preview and an offline render differ only in the client that they give it.

pub(crate) mod context;
mod traits;

pub use self::traits::{Answer, Client, Found, Lookup, Outbound, Ownership, Phase, Reader, Writer, Written};
