//! Looks for a signature in the three places where cosign leaves one.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use windlass_core::text::some_of;

use crate::{
    artifact::{ImageManifest, digest_hex},
    error::Error,
    session::{DOCUMENT_BYTES, Session},
    signature::Signature,
    trust::{Refusal, Trust},
};

/// Referrers that are looked into, and signatures that are fetched, for one digest.
const CANDIDATES: usize = 256;
const PAGES: usize = 16;

struct Search<'s, 'a> {
    session: &'s mut Session<'a>,
    trust: &'s Trust,
    digest: &'s str,
    fetched: usize,
    refusals: BTreeSet<Refusal>,
    /// Some registries fail on the referrers API where they should say 404, so the tags are still looked at.
    api_failure: Option<Error>,
}

/// A signature of the digest by somebody who is trusted.
pub(crate) async fn find(session: &mut Session<'_>, trust: &Trust, digest: &str) -> Result<Signature, Error> {
    let tag = digest.replace(':', "-");
    let image = format!("{}@{digest}", session.repository());
    let mut search = Search { session, trust, digest, fetched: 0, refusals: BTreeSet::new(), api_failure: None };
    let mut names = search.referrers(&tag).await?;
    names.push(format!("{tag}.sig"));
    for name in names {
        if let Some(signature) = search.look_into(&name).await? {
            return Ok(signature);
        }
    }
    let found = some_of(&search.refusals.iter().map(Refusal::to_string).collect::<Vec<_>>(), 3);
    let error = if search.fetched == 0 { Error::Unsigned(image) } else { Error::BadSignature { image, found } };
    Err(search.api_failure.unwrap_or(error))
}

/// Something unreadable beside a plugin must not hide its signature, but an outage must not read as "unsigned".
fn unless_broken<T>(result: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    result.or_else(|error| if error.is_transient() { Err(error) } else { Ok(None) })
}

impl Search<'_, '_> {
    /// From the referrers API and from the tag that stands in for it. Registries report `artifactType` unreliably, so
    /// it decides only the order.
    async fn referrers(&mut self, tag: &str) -> Result<Vec<String>, Error> {
        let mut entries = Vec::new();
        let mut add = |index: &[u8]| {
            let index: Value = serde_json::from_slice(index).unwrap_or_default();
            for entry in index["manifests"].as_array().into_iter().flatten() {
                let is_other = !entry["artifactType"].as_str().is_some_and(|kind| kind.contains("sigstore"));
                let digest = entry["digest"].as_str().filter(|digest| digest_hex(digest).is_some());
                entries.extend(digest.map(|digest| (is_other, digest.to_owned())));
            }
        };
        let mut page = None;
        for _ in 0..PAGES {
            let answer = unless_broken(self.session.referrers(self.digest, page).await);
            self.api_failure = answer.as_ref().err().cloned();
            let Ok(Some((index, next))) = answer else { break };
            add(&index);
            page = next;
            if page.is_none() {
                break;
            }
        }
        add(&unless_broken(self.session.manifest(tag).await)?.unwrap_or_default());
        entries.sort();
        entries.dedup();
        Ok(entries.into_iter().take(CANDIDATES).map(|(_, digest)| digest).collect())
    }

    async fn look_into(&mut self, name: &str) -> Result<Option<Signature>, Error> {
        let manifest = unless_broken(self.session.manifest(name).await)?.unwrap_or_default();
        let layers = serde_json::from_slice::<ImageManifest>(&manifest).map(|it| it.layers).unwrap_or_default();
        // cosign appends, and the newest signature is the likeliest to be by a current key.
        for layer in layers.iter().rev().filter(|layer| layer.size <= DOCUMENT_BYTES as i64) {
            let detached = layer.annotations.as_ref().and_then(|all| all.get("dev.cosignproject.cosign/signature"));
            let is_bundle = layer.media_type.starts_with("application/vnd.dev.sigstore.bundle");
            if (!is_bundle && detached.is_none()) || self.fetched == CANDIDATES {
                continue;
            }
            self.fetched += 1;
            let blob = unless_broken(self.session.blob(layer, None).await.map(Some))?;
            let Some(payload) = blob.and_then(|blob| String::from_utf8(blob).ok()) else {
                self.refusals.insert(Refusal::Unreadable);
                continue;
            };
            let signature = match detached {
                Some(detached) if !is_bundle => {
                    Signature::Simple { payload, signature: STANDARD.decode(detached).unwrap_or_default() }
                }
                _ => Signature::Bundle(payload),
            };
            match self.trust.verify(&signature, self.digest) {
                Ok(()) => return Ok(Some(signature)),
                Err(refusal) => _ = self.refusals.insert(refusal),
            }
        }
        Ok(None)
    }
}
