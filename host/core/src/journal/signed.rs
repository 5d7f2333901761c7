//! An entry with the host's signature.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Journal;
use crate::text::{is_signed, sign};

/// What signs and verifies entries.
#[derive(Clone)]
pub enum Signer {
    Key(String),
    /// No key exists, so no entry can be the host's.
    NoKey,
    /// For a pass that changes nothing and has no access to the key.
    Trusting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signed<T> {
    #[serde(flatten)]
    value: T,
    #[serde(default)]
    signature: String,
    /// Only tells people, and so is not signed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

impl<T> Signed<T> {
    /// For showing it, and for nothing else.
    pub fn unverified(&self) -> &T {
        &self.value
    }
}

impl Journal {
    pub fn sign<T: Serialize>(&self, signer: &Signer, key: &str, value: T) -> Signed<T> {
        let signature = match signer {
            Signer::Key(secret) => sign(secret, &self.signed_text(key, &value)),
            Signer::NoKey | Signer::Trusting => String::new(),
        };
        Signed { value, signature, in_doubt: false }
    }

    /// None unless the host stored it for this controller, parent and key.
    pub fn verify<'a, T: Serialize>(&self, signer: &Signer, key: &str, entry: &'a Signed<T>) -> Option<&'a T> {
        let is_ours = match signer {
            Signer::Key(secret) => is_signed(secret, &self.signed_text(key, &entry.value), &entry.signature),
            Signer::NoKey => false,
            Signer::Trusting => true,
        };
        is_ours.then_some(&entry.value)
    }

    /// The parent's UID is left out, because a restore changes it.
    fn signed_text(&self, key: &str, value: &impl Serialize) -> String {
        json!([self.annotation, self.parent, key, value]).to_string()
    }
}
