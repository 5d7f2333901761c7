//! Who made a keyless signature, and whether that is one of the identities. Only the bundle and the trusted root are
//! consulted.

#[cfg(test)]
mod conformance;

use std::fmt;

use regex::bytes::{Regex, RegexBuilder};
use sigstore_types::{Artifact, Bundle, SignatureContent, Statement};
use sigstore_verify::{
    TransparencyLogError, VerificationPolicy, Verifier,
    trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot},
};
use windlass_core::{
    crd::verify::{Identity, NEEDS_ONE_SUBJECT, TRUSTED_ROOT_BYTES},
    text::cut,
};

use crate::{crypto, error::Error};

/// Whoever can push to the repository chooses the bundle, and each of its proofs costs a signature check.
const BUNDLE_BYTES: usize = 128 * 1024;
const PROOFS: usize = 8;
const COMPILED_REGEXP_BYTES: usize = 256 * 1024;
/// Of a stranger's text in a message.
const QUOTED_BYTES: usize = 300;

pub(crate) struct Identities {
    allowed: Vec<Allowed>,
    verifier: Verifier,
}

struct Allowed {
    issuer: String,
    subject: Regex,
}

/// As a certificate names one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Signer {
    subject: String,
    issuer: String,
}

/// Why a bundle does not count. The most telling come first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    OtherSigner(Signer),
    Unproven { claimed: Signer, cause: String },
    NoIdentity,
}

impl Identities {
    pub fn parse(identities: &[Identity], trusted_root: Option<&str>) -> Result<Self, Error> {
        let parse = |(index, it)| Allowed::parse(it).map_err(|cause| Error::Identity { number: index + 1, cause });
        let allowed = identities.iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        let verifier = verifier(trusted_root.unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT));
        Ok(Self { allowed, verifier: verifier.map_err(|cause| Error::TrustedRoot(cut(&cause, QUOTED_BYTES)))? })
    }

    /// Whether one of the identities signed the artifact, with a certificate from the root's authority that was valid
    /// then, and whether the root's logs hold both. What the signer meant by it is for the caller to check.
    pub fn verify(&self, bundle: &Bundle, bytes: usize, artifact: Artifact) -> Result<(), Refusal> {
        let signer = Signer::claimed_by(bundle).ok_or(Refusal::NoIdentity)?;
        let proof = check_form(bundle, bytes).and_then(|()| {
            // The library takes one exact identity, so the identities are matched below.
            self.verifier.verify(artifact, bundle, &VerificationPolicy::any_identity()).map_err(steady_message)
        });
        match proof {
            Err(cause) => Err(Refusal::Unproven { claimed: signer, cause }),
            Ok(_) if self.allowed.iter().any(|allowed| allowed.matches(&signer)) => Ok(()),
            Ok(_) => Err(Refusal::OtherSigner(signer)),
        }
    }
}

fn verifier(json: &str) -> Result<Verifier, String> {
    if json.len() > TRUSTED_ROOT_BYTES {
        return Err(format!("it is larger than the limit of {TRUSTED_ROOT_BYTES} bytes"));
    }
    crypto::install();
    let root = TrustedRoot::from_json(json).map_err(|error| error.to_string())?;
    let parts = [
        ("certificateAuthorities", root.certificate_authorities.len()),
        ("tlogs", root.tlogs.len()),
        ("ctlogs", root.ctlogs.len()),
    ];
    if let Some((name, _)) = parts.iter().find(|(_, count)| *count == 0) {
        return Err(format!("it has no {name}, so nothing could be verified"));
    }
    Verifier::new(&root).map_err(|error| error.to_string())
}

fn check_form(bundle: &Bundle, bytes: usize) -> Result<(), String> {
    let material = &bundle.verification_material;
    let proofs = material.tlog_entries.len() + material.timestamp_verification_data.rfc3161_timestamps.len();
    if bytes > BUNDLE_BYTES || proofs > PROOFS {
        return Err(format!("it is over the limit of {BUNDLE_BYTES} bytes, or of {PROOFS} log entries and timestamps"));
    }
    let SignatureContent::DsseEnvelope(envelope) = &bundle.content else { return Ok(()) };
    // The library reads a statement of any type as one of these.
    let is_known = |it: Statement| [Statement::TYPE_V1, "https://in-toto.io/Statement/v0.1"].contains(&&*it.type_);
    let is_known = serde_json::from_slice(envelope.payload.as_bytes()).is_ok_and(is_known);
    if is_known { Ok(()) } else { Err("it holds no in-toto statement".into()) }
}

/// Without the present time, since a status is written whenever its message changes.
fn steady_message(error: sigstore_verify::Error) -> String {
    match error {
        sigstore_verify::Error::TransparencyLog(TransparencyLogError::IntegratedTimeInFuture { time, .. }) => {
            format!("it was logged at {time}, which is in the future by this machine's clock")
        }
        sigstore_verify::Error::TransparencyLog(TransparencyLogError::LogKeyNotValidAt { log_id, .. }) => {
            format!("the key of transparency log {log_id} is outside its period of validity")
        }
        other => cut(&other.to_string(), QUOTED_BYTES).replace(char::is_control, " "),
    }
}

impl Allowed {
    fn parse(identity: &Identity) -> Result<Self, String> {
        let pattern = match (&identity.subject, &identity.subject_reg_exp) {
            (Some(subject), None) => regex::escape(subject),
            (None, Some(pattern)) => pattern.clone(),
            _ => return Err(NEEDS_ONE_SUBJECT.into()),
        };
        if identity.issuer.is_empty() || pattern.is_empty() {
            return Err("its issuer or its subject is empty; give both as the signer's certificate has them".into());
        }
        // A certificate's names are ASCII.
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern).unicode(false).size_limit(COMPILED_REGEXP_BYTES).build().map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("its regular expression is wrong ({cause}); write it in RE2's syntax")
            })
        };
        // By itself first, or `a)|(b` would break out of the anchors.
        compile(&pattern)?;
        Ok(Self { issuer: identity.issuer.clone(), subject: compile(&format!(r"\A(?:{pattern})\z"))? })
    }

    fn matches(&self, signer: &Signer) -> bool {
        self.issuer == signer.issuer && self.subject.is_match(signer.subject.as_bytes())
    }
}

impl Signer {
    /// Nothing is verified. None unless there is a certificate with both names.
    pub fn claimed_by(bundle: &Bundle) -> Option<Self> {
        crypto::install();
        let certificate = sigstore_verify::crypto::parse_certificate_info(bundle.signing_certificate()?).ok()?;
        Some(Self { subject: certificate.identity?.to_string(), issuer: certificate.issuer? })
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of issuer {:?}", cut(&self.subject, QUOTED_BYTES), cut(&self.issuer, QUOTED_BYTES))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherSigner(signer) => write!(f, "one is by {signer}, who matches no identity"),
            Self::Unproven { claimed, cause } => {
                write!(f, "one claims to be by {claimed}, but does not verify against the trusted root: {cause}")
            }
            Self::NoIdentity => f.write_str("one has no certificate with an email address or a URI, and an issuer"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn allowed(identity: Value) -> Result<Allowed, String> {
        Allowed::parse(&serde_json::from_value(identity).unwrap())
    }

    #[test]
    fn a_subject_and_an_issuer_match_only_as_a_whole() {
        let signer = |subject: &str, issuer: &str| Signer { subject: subject.into(), issuer: issuer.into() };
        for identity in [
            json!({"issuer": "i", "subject": "ann@a.example"}),
            json!({"issuer": "i", "subjectRegExp": r"\w{3}@a\.example"}),
            json!({"issuer": "i", "subjectRegExp": r"bob|ann@a\.example|eve"}),
            json!({"issuer": "i", "subjectRegExp": r"(?m)^ann@a\.example$"}),
        ] {
            let allowed = allowed(identity).unwrap();
            assert!(allowed.matches(&signer("ann@a.example", "i")));
            assert!(!allowed.matches(&signer("ann@a.example", "i2")));
            for other in ["joann@a.example", "ann@a.example.org", "ann@a-example", "ann@a.example\nx", "bobby", "steve"]
            {
                assert!(!allowed.matches(&signer(other, "i")), "{other}");
            }
        }
    }

    #[test]
    fn an_identity_that_is_vague_or_malformed_is_refused() {
        for (identity, words) in [
            (json!({"issuer": "i"}), "either"),
            (json!({"issuer": "i", "subject": "a", "subjectRegExp": "a"}), "either"),
            (json!({"issuer": "", "subject": "a"}), "empty"),
            (json!({"issuer": "i", "subjectRegExp": ""}), "empty"),
            (json!({"issuer": "i", "subjectRegExp": "a)|(b"}), "unopened group"),
            (json!({"issuer": "i", "subjectRegExp": "(a{1000}){1000}"}), "size limit"),
        ] {
            let error = allowed(identity).err().unwrap();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn the_built_in_root_is_usable_and_a_broken_one_is_not_replaced_by_it() {
        Identities::parse(&[], None).unwrap();
        let mut unlogged: Value = serde_json::from_str(SIGSTORE_PRODUCTION_TRUSTED_ROOT).unwrap();
        unlogged["tlogs"] = json!([]);
        let padded = SIGSTORE_PRODUCTION_TRUSTED_ROOT.to_owned() + &" ".repeat(TRUSTED_ROOT_BYTES);
        for root in ["", "{}", &unlogged.to_string(), &padded] {
            assert!(matches!(Identities::parse(&[], Some(root)), Err(Error::TrustedRoot(_))));
        }
    }
}
