//! How a pass reaches the outside. A live run, a preview and an offline render differ only in the client that they give it.

pub(crate) mod context;
pub(crate) mod secrets;
mod traits;

pub use self::traits::{
    Answer, Client, Found, Interest, Lookup, Outbound, Ownership, Phase, Reader, Wanted, Writer, Written,
};
