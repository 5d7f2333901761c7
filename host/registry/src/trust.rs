//! Whether a signature vouches for a digest, under a spec's keys and identities.

use std::fmt;

use sigstore_types::{Bundle, Sha256Hash};
use windlass_core::crd::verify::{NAMES_NOBODY, ROOT_IS_UNUSED, Verify};

use crate::{
    artifact::digest_hex,
    error::Error,
    keyless::{self, Identities, Signer},
    signature::{Keys, Signature, signing_envelope},
};

/// It is built for each use and holds at least one key or identity.
pub struct Trust {
    keys: Keys,
    identities: Option<Identities>,
}

/// Why a signature does not count. The most telling come first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    Keyless(keyless::Refusal),
    UnaskedKeyless(Signer),
    OtherKey,
    OlderForm,
    OtherClaim,
    Unreadable,
}

impl Trust {
    pub fn parse(verify: &Verify) -> Result<Self, Error> {
        if verify.names_nobody() {
            return Err(Error::Verify(NAMES_NOBODY));
        }
        let identities = match (&verify.identities[..], verify.trusted_root.as_deref()) {
            ([], None) => None,
            ([], Some(_)) => return Err(Error::Verify(ROOT_IS_UNUSED)),
            (identities, root) => Some(Identities::parse(identities, root)?),
        };
        Ok(Self { keys: Keys::parse(&verify.keys)?, identities })
    }

    pub(crate) fn verify(&self, signature: &Signature, digest: &str) -> Result<(), Refusal> {
        if self.keys.verify(signature, digest) {
            return Ok(());
        }
        let Signature::Bundle(json) = signature else {
            return Err(if self.identities.is_some() { Refusal::OlderForm } else { Refusal::OtherKey });
        };
        let bundle = Bundle::from_json(json).map_err(|_| Refusal::Unreadable)?;
        signing_envelope(&bundle, digest).ok_or(Refusal::OtherClaim)?;
        let hash = digest_hex(digest).and_then(|hex| Sha256Hash::from_hex(hex).ok()).ok_or(Refusal::OtherClaim)?;
        match self.identities.as_ref().filter(|_| bundle.signing_certificate().is_some()) {
            Some(identities) => identities.verify(&bundle, json.len(), hash.into()).map_err(Refusal::Keyless),
            None => Err(Signer::claimed_by(&bundle).map_or(Refusal::OtherKey, Refusal::UnaskedKeyless)),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keyless(refusal) => refusal.fmt(f),
            Self::UnaskedKeyless(signer) => write!(f, "one claims to be by {signer}, but no identity is given"),
            Self::OtherKey => f.write_str("one does not verify with any given key"),
            Self::OlderForm => f.write_str("one is in cosign's older form, which counts only with a given key"),
            Self::OtherClaim => f.write_str("one is an attestation, or is for another digest"),
            Self::Unreadable => f.write_str("one is not a readable Sigstore bundle"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_that_name_nobody_or_leave_their_root_unused_are_refused() {
        assert_eq!(Trust::parse(&Verify::default()).err(), Some(Error::Verify(NAMES_NOBODY)));
        let root = Verify { trusted_root: Some("{}".into()), ..Verify::default() };
        assert_eq!(Trust::parse(&root).err(), Some(Error::Verify(NAMES_NOBODY)));
        let keys = vec![rcgen::KeyPair::generate().unwrap().public_key_pem()];
        assert_eq!(Trust::parse(&Verify { keys, ..root }).err(), Some(Error::Verify(ROOT_IS_UNUSED)));
    }
}
