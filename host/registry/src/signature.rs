//! cosign's signatures, and whether a key made one. No transparency log is consulted: the keys are the trust.

use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sigstore_types::{Bundle, DsseEnvelope, SignatureContent, Statement};
use webpki::RawPublicKeyEntity;

use crate::{artifact::digest_hex, error::Error};

const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// Ed25519 is missing because cosign signs with its prehashed variant, which ring cannot verify.
static ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    webpki::ring::ECDSA_P256_SHA256,
    webpki::ring::ECDSA_P384_SHA384,
    webpki::ring::ECDSA_P384_SHA256,
    webpki::ring::RSA_PKCS1_2048_8192_SHA256,
];

pub(crate) struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

/// As found in a registry, and as stored beside a cached plugin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Signature {
    /// A Sigstore bundle, as JSON.
    Bundle(String),
    /// A layer of the older `.sig` tag.
    Simple { payload: String, signature: Vec<u8> },
}

impl Keys {
    /// Each text holds one or more PEM public keys.
    pub fn parse(texts: &[String]) -> Result<Self, Error> {
        // A key of a supported type gets as far as finding the signature wrong.
        let is_supported = |key| outcomes(key, b"", b"").any(|o| o == Err(webpki::Error::InvalidSignatureForPublicKey));
        let mut keys = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let found: Result<Vec<_>, _> = SubjectPublicKeyInfoDer::pem_slice_iter(text.trim().as_bytes()).collect();
            let found = found.unwrap_or_default();
            if found.is_empty() || !found.clone().into_iter().all(is_supported) {
                return Err(Error::Key(index + 1));
            }
            keys.extend(found);
        }
        Ok(Self(keys))
    }

    fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.iter().any(|key| outcomes(key.clone(), message, signature).any(|outcome| outcome.is_ok()))
    }

    /// Whether one of the keys made this signature, for this digest, as a signature and not as an attestation.
    pub(crate) fn verify(&self, signature: &Signature, digest: &str) -> bool {
        match signature {
            Signature::Bundle(json) => Bundle::from_json(json).is_ok_and(|bundle| {
                signing_envelope(&bundle, digest).is_some_and(|it| self.signed(&it.pae(), it.signature.sig.as_bytes()))
            }),
            Signature::Simple { payload, signature } => {
                let claims: Value = serde_json::from_str(payload).unwrap_or_default();
                self.signed(payload.as_bytes(), signature)
                    && claims["critical"]["type"] == "cosign container image signature"
                    && claims["critical"]["image"]["docker-manifest-digest"] == digest
            }
        }
    }
}

/// The bundle's envelope, if it says what `cosign sign` says of this digest. Its signature is not checked.
pub(crate) fn signing_envelope<'a>(bundle: &'a Bundle, digest: &str) -> Option<&'a DsseEnvelope> {
    let SignatureContent::DsseEnvelope(envelope) = &bundle.content else { return None };
    let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
    let mut subjects = statement.subject.iter().filter_map(|subject| subject.digest.sha256.as_ref());
    let signs = envelope.payload_type == "application/vnd.in-toto+json"
        && statement.predicate_type == SIGNATURE_PREDICATE
        && subjects.any(|subject| Some(subject.to_hex().as_str()) == digest_hex(digest));
    signs.then_some(envelope)
}

/// The outcome under each algorithm. Those that do not fit the key fail.
fn outcomes(
    key: SubjectPublicKeyInfoDer<'static>,
    message: &[u8],
    signature: &[u8],
) -> impl Iterator<Item = Result<(), webpki::Error>> {
    ALGORITHMS.iter().map(move |how| RawPublicKeyEntity::try_from(&key)?.verify_signature(*how, message, signature))
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use rcgen::{KeyPair, SigningKey};
    use serde_json::json;

    use super::*;
    use crate::artifact::digest_of;

    fn bundle(key: &KeyPair, digest: &str, predicate: &str) -> Signature {
        let subject = json!([{"digest": {"sha256": digest_hex(digest)}}]);
        let payload = json!({"_type": Statement::TYPE_V1, "subject": subject, "predicateType": predicate}).to_string();
        let kind = "application/vnd.in-toto+json";
        let signature = key.sign(format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()).as_bytes());
        let bundle = json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json", "verificationMaterial": {"publicKey": {}},
            "dsseEnvelope": {
                "payloadType": kind, "payload": STANDARD.encode(payload),
                "signatures": [{"sig": STANDARD.encode(signature.unwrap())}],
            },
        });
        Signature::Bundle(bundle.to_string())
    }

    fn simple(key: &KeyPair, digest: &str, kind: &str) -> Signature {
        let payload = json!({"critical": {"type": kind, "image": {"docker-manifest-digest": digest}}}).to_string();
        Signature::Simple { signature: key.sign(payload.as_bytes()).unwrap(), payload }
    }

    #[test]
    fn a_signature_counts_only_for_its_key_its_digest_and_its_purpose() {
        type Form = fn(&KeyPair, &str, &str) -> Signature;
        let forms: [(Form, _); 2] = [(bundle, SIGNATURE_PREDICATE), (simple, "cosign container image signature")];
        let digest = digest_of(b"plugin");
        let other = digest_of(b"another");
        for algorithm in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384] {
            let [spare, key, stranger] = [(); 3].map(|()| KeyPair::generate_for(algorithm).unwrap());
            let keys = Keys::parse(&[spare.public_key_pem(), key.public_key_pem()]).unwrap();
            for (sign, purpose) in forms {
                assert!(keys.verify(&sign(&key, &digest, purpose), &digest));
                assert!(!keys.verify(&sign(&stranger, &digest, purpose), &digest));
                assert!(!keys.verify(&sign(&key, &other, purpose), &digest));
                assert!(!keys.verify(&sign(&key, &digest, "https://slsa.dev/provenance/v1"), &digest));
            }
        }
    }

    #[test]
    fn whatever_is_not_a_public_key_is_refused_rather_than_skipped() {
        let key = KeyPair::generate().unwrap();
        let nonsense = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----".into();
        let unsupported = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().public_key_pem();
        for bad in [String::new(), key.serialize_pem(), nonsense, unsupported] {
            assert_eq!(Keys::parse(&[key.public_key_pem(), bad]).err(), Some(Error::Key(2)));
        }
    }
}
