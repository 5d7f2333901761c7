//! Runs the cases in the folder `test/assets/bundle-verify` of sigstore/sigstore-conformance.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use sigstore_types::HashAlgorithm;
use sigstore_verify::crypto::{self as library, CryptoProvider, HashContext, SigningScheme};

use super::*;
use crate::crypto::Ring;

const USUAL_SUBJECT: &str = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main";
const USUAL_ISSUER: &str = "https://token.actions.githubusercontent.com";

/// Most cases sign a plain file, which the host never accepts and [`Ring`] cannot verify by its digest. They would all
/// be refused for that, and test nothing, so this verifies the file that has the digest.
#[derive(Debug)]
struct WithFile(Mutex<Vec<u8>>);

static PROVIDER: WithFile = WithFile(Mutex::new(Vec::new()));

impl CryptoProvider for WithFile {
    fn hash(&self, algorithm: HashAlgorithm) -> library::Result<Box<dyn HashContext>> {
        Ring.hash(algorithm)
    }

    fn verify_raw(&self, scheme: SigningScheme, key: &[u8], data: &[u8], signature: &[u8]) -> library::Result<()> {
        Ring.verify_raw(scheme, key, data, signature)
    }

    fn verify_prehashed(&self, scheme: SigningScheme, key: &[u8], digest: &[u8], signed: &[u8]) -> library::Result<()> {
        let file = self.0.lock();
        let mut hasher = self.hash(scheme.hash_algorithm().unwrap())?;
        hasher.update(&file);
        assert_eq!(hasher.finalize(), digest);
        Ring.verify_raw(scheme, key, &file, signed)
    }
}

fn verify(case: &Path) -> Result<(), String> {
    let text = |name| fs::read_to_string(case.join(name)).ok();
    let line = |name, usual: &str| text(name).map_or(usual.into(), |text| text.trim().to_owned());
    let artifact = fs::read(case.join("artifact")).or_else(|_| fs::read(case.with_file_name("a.txt")));
    let artifact = artifact.expect("the case's artifact, or a.txt beside the cases");
    PROVIDER.0.lock().clone_from(&artifact);
    let json = text("bundle.sigstore.json").expect("the case's bundle.sigstore.json");

    let (issuer, subject) = (line("issuer", USUAL_ISSUER), Some(line("identity", USUAL_SUBJECT)));
    let identity = Identity { issuer, subject, subject_reg_exp: None };
    let identities = Identities::parse(&[identity], text("trusted_root.json").as_deref());
    let identities = identities.map_err(|error| error.to_string())?;
    let bundle = Bundle::from_json(&json).map_err(|error| error.to_string())?;
    identities.verify(&bundle, json.len(), artifact.as_slice().into()).map_err(|refusal| refusal.to_string())
}

#[test]
#[ignore = "needs a checkout of sigstore-conformance; run `make test-sigstore`"]
fn sigstore_conformance() {
    let folder = env::var("SIGSTORE_CONFORMANCE").unwrap_or_default();
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| {
        panic!("set SIGSTORE_CONFORMANCE to the full path of test/assets/bundle-verify; {folder:?}: {error}")
    });
    library::install_default_provider(&PROVIDER).expect("this test has to run by itself");
    let mut cases: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    cases.sort();
    let (with_key, keyless): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.join("key.pub").exists());
    assert!(!keyless.is_empty(), "{folder} holds no keyless case");

    let mut wrong = Vec::new();
    for case in &keyless {
        let name = case.file_name().unwrap().to_string_lossy();
        let outcome = verify(case);
        println!("{name}: {}", outcome.as_ref().map_or_else(|why| format!("refused: {why}"), |()| "accepted".into()));
        if outcome.is_err() != name.ends_with("_fail") {
            wrong.push(name);
        }
    }
    let (all, left_out) = (keyless.len(), with_key.len());
    println!("{} of {all} keyless cases pass; {left_out} with a key are left out", all - wrong.len());
    assert!(wrong.is_empty(), "wrong outcome: {wrong:#?}");
}
