//! The journal's entry for something that a plugin creates outside the cluster.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Journal, Signer, in_doubt};
use crate::{
    abi::{
        error::{Cause, Error},
        guest::{HttpResponse, JournalEntry},
    },
    plugin::limits::{JOURNAL_ID_BYTES, JOURNAL_KEY_BYTES},
    text::{random_key, sha256_hex},
};

const NOT_SENT: &str = "; nothing was sent";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub token: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub begun: Timestamp,
    /// Of the last attempt, or of learning the id.
    pub changed: Timestamp,
}

impl Resource {
    pub fn new(token: String, id: Option<String>, now: Timestamp) -> Self {
        Self { token, id, begun: now, changed: now }
    }

    /// A time in the future, from a host whose clock is ahead, counts as now.
    pub fn entry(&self, now: Timestamp) -> JournalEntry {
        let since = |then| now.duration_since(then).try_into().unwrap_or_default();
        JournalEntry {
            token: self.token.clone(),
            id: self.id.clone(),
            age: since(self.begun),
            idle: since(self.changed),
        }
    }
}

impl Journal {
    pub fn resource(&self, signer: &Signer, key: &str) -> Result<Option<&Resource>, Error> {
        let Some(entry) = self.resources.get(key) else { return Ok(None) };
        let unsigned = || {
            in_doubt(format!(
                "the journal's entry {key:?} is in doubt: it was edited, or signed with a key that this host lacks. Restore \
                 the Lease windlass-signing-key, or check the resource and run `{}` with --id ID or --forget",
                self.resolve_command(key)
            ))
        };
        self.verify(signer, key, entry).map(Some).ok_or_else(unsigned)
    }

    pub fn put_resource(&mut self, signer: &Signer, key: &str, resource: Resource) {
        let entry = self.sign(signer, key, resource);
        self.resources.insert(key.into(), entry);
    }

    /// The error for a pending entry that the plugin has no way to settle.
    pub fn unconfirmed(&self, key: &str) -> Error {
        in_doubt(format!(
            "the create of {key:?} is in doubt: it may have been sent, and no id was stored. Look for the resource, and \
             run `{}` with --id ID if it exists or --forget if it does not",
            self.resolve_command(key)
        ))
    }
}

/// A version 4 UUID. With a `seed`, as in a test case, it follows from that.
pub fn token(seed: Option<String>) -> String {
    let hex = seed.map_or_else(random_key, |seed| sha256_hex(seed.as_bytes()));
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

pub fn check_key(key: &str) -> Result<(), Error> {
    check_text("a key", key, JOURNAL_KEY_BYTES)
}

pub fn check_id(id: &str) -> Result<(), Error> {
    check_text("an id", id, JOURNAL_ID_BYTES)
}

fn check_text(what: &str, text: &str, limit: usize) -> Result<(), Error> {
    if (1..=limit).contains(&text.len()) && !text.chars().any(char::is_control) {
        return Ok(());
    }
    let cause = if text.len() > limit { Cause::TooLarge } else { Cause::Invalid };
    Err(Error::new(cause, format!("{what} in the journal must have 1 to {limit} bytes and no control character")))
}

/// Marks the error of a request that never left the host.
pub fn not_sent(error: Error) -> Error {
    Error { message: error.message + NOT_SENT, ..error }
}

/// False only if the request is known to have changed nothing. A 409 may be about an attempt that is still under way, and
/// 408 and 499 are how proxies give up on one.
pub fn may_have_had_effect(answer: &Result<HttpResponse, Error>) -> bool {
    match answer {
        Ok(response) => !(400..500).contains(&response.status) || matches!(response.status, 408 | 409 | 499),
        Err(error) => !matches!(error.cause, Cause::NotDeclared | Cause::Invalid) && !error.message.ends_with(NOT_SENT),
    }
}
