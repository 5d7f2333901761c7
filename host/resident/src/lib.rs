//! Runs resident plugins: whole programs, such as unchanged Go operators, that live in one instance.
//!
//! | Module | Job |
//! | --- | --- |
//! | `guest` | One instance, and its imports: channels, collections, files and output |
//! | `gateway` | Checks each request to the API server and each connection, and carries it out |
//! | `keeper` | Keeps an instance running in the role that is wanted, and restarts it |
//! | `rehearsal` | Passes as dry runs, for previews, `diff` and `why` |

mod gateway;
mod guest;
mod handover;
mod keeper;
mod launch;
mod metrics;
mod process;
pub mod rehearsal;
mod resident;

pub use self::{
    handover::Handover,
    launch::{Launch, Problem},
    resident::{Leadership, Resident, Residents},
};
