//! A serving certificate with its key and its CA.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};
use serde_json::{Value, json};
use webpki::{EndEntityCert, KeyUsage};
use windlass_core::text::random_key;

use crate::bundle::Bundle;

const DAY: Duration = Duration::from_secs(24 * 3600);
const LIFETIME: Duration = DAY.saturating_mul(365);
/// Long enough for a person to act if a CA bundle cannot be written.
pub(crate) const RENEW_BEFORE: Duration = DAY.saturating_mul(120);

#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub key: Arc<CertifiedKey>,
    pub authorities: Bundle,
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.key.cert == other.key.cert && self.authorities == other.authorities
    }
}

pub(crate) fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
    rustls::crypto::ring::default_provider()
}

/// The `data` of a TLS Secret. The CA's key is dropped, so nothing else can ever be signed with it.
pub(crate) fn issue(hosts: &BTreeSet<String>, now: SystemTime) -> Result<Value, rcgen::Error> {
    let params = |names: Vec<String>, subject: String| {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, subject);
        // The API server's clock may be behind.
        params.not_before = (now - DAY).into();
        params.not_after = (now + LIFETIME).into();
        Ok::<_, rcgen::Error>(params)
    };
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let mut authority = params(Vec::new(), format!("windlass-webhooks-ca-{}", &random_key()[..8]))?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;
    let mut leaf = params(hosts.iter().cloned().collect(), "windlass-webhooks".into())?;
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = new_key()?;
    let leaf = leaf.signed_by(&key, &authority)?;
    let [ca, leaf, key] = [authority.pem(), leaf.pem(), key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
    Ok(json!({"ca.crt": ca, "tls.crt": leaf, "tls.key": key}))
}

impl Certificate {
    /// From the `data` of a TLS Secret. Without `ca.crt`, the last certificate of the chain is the one to trust.
    pub fn parse(data: &Value) -> Result<Self, String> {
        let file = |name: &str| BASE64_STANDARD.decode(data[name].as_str().unwrap_or_default()).unwrap_or_default();
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&file("tls.crt")).flatten().collect();
        let last = chain.last().ok_or("its tls.crt holds no certificate in PEM")?;
        let mut authorities = Bundle::parse(&data["ca.crt"]);
        if authorities.is_empty() {
            authorities = Bundle::from_iter([last.to_vec()]);
        }
        let key = PrivateKeyDer::from_pem_slice(&file("tls.key")).map_err(|_| "its tls.key holds no key in PEM")?;
        let key = CertifiedKey::from_der(chain, key, &provider());
        let key = key.map_err(|error| format!("its tls.key is not the key of its tls.crt: {error}"))?;
        Ok(Self { key: key.into(), authorities })
    }

    pub fn covers(&self, host: &str) -> bool {
        let leaf = EndEntityCert::try_from(&self.key.cert[0]);
        leaf.is_ok_and(|leaf| {
            ServerName::try_from(host).is_ok_and(|name| leaf.verify_is_valid_for_subject_name(&name).is_ok())
        })
    }

    pub fn has_expired_by(&self, time: SystemTime) -> bool {
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        validity(&self.key.cert[0]).is_some_and(|validity| time > validity.end)
    }

    /// In Unix seconds, of the certificate or of its CA, whichever ends first. Of several CAs, the latest counts.
    pub fn validity(&self) -> Option<Range<u64>> {
        let authority = self.authorities.certificates().filter_map(validity).max_by_key(|validity| validity.end);
        validity(&self.key.cert[0]).into_iter().chain(authority).min_by_key(|validity| validity.end)
    }
}

/// webpki gives the dates only in its refusals. It checks them first, so no trust anchor is needed.
fn validity(der: &[u8]) -> Option<Range<u64>> {
    let der = CertificateDer::from(der);
    let certificate = EndEntityCert::try_from(&der).ok()?;
    let refusal_at = |second| {
        let time = UnixTime::since_unix_epoch(Duration::from_secs(second));
        certificate.verify_for_usage(&[], &[], &[], time, KeyUsage::server_auth(), None, None).err()
    };
    let start = match refusal_at(0) {
        Some(webpki::Error::CertNotValidYet { not_before, .. }) => not_before.as_secs(),
        _ => 0,
    };
    match refusal_at(u64::MAX)? {
        webpki::Error::CertExpired { not_after, .. } => Some(start..not_after.as_secs()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_certificate_covers_its_hosts_for_a_year() {
        let now = SystemTime::now();
        let data = issue(&["hooks.ops.svc".into(), "::1".into()].into(), now).unwrap();
        let certificate = Certificate::parse(&data).unwrap();
        assert!(certificate.covers("hooks.ops.svc") && certificate.covers("::1") && !certificate.covers("other"));
        assert!(!certificate.has_expired_by(now + DAY * 364) && certificate.has_expired_by(now + DAY * 366));
    }

    #[test]
    fn a_ca_that_ends_before_its_certificate_decides_the_end() {
        let issued_on = |day: u32| issue(&["a".into()].into(), UNIX_EPOCH + DAY * day).unwrap();
        let days = |data: &Value| {
            let validity = Certificate::parse(data).unwrap().validity().unwrap();
            validity.start / DAY.as_secs()..validity.end / DAY.as_secs()
        };
        let mut data = issued_on(20_000);
        assert_eq!(days(&data), 19_999..20_365);
        data["ca.crt"] = issued_on(20_100)["ca.crt"].take();
        assert_eq!(days(&data), 19_999..20_365);
        data["ca.crt"] = issued_on(19_900)["ca.crt"].take();
        assert_eq!(days(&data), 19_899..20_265);
    }

    #[test]
    fn a_given_secret_may_lack_its_ca_but_not_its_own_key() {
        let new = || issue(&["a".into()].into(), SystemTime::now()).unwrap();
        let mut data = new();
        data["ca.crt"].take();
        assert_eq!(Certificate::parse(&data).unwrap().authorities, Bundle::parse(&data["tls.crt"]));
        data["tls.key"] = new()["tls.key"].take();
        assert!(Certificate::parse(&data).unwrap_err().contains("is not the key"));
    }
}
