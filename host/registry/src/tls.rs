//! Which servers are trusted: those with a certificate from a listed CA, and those whose own certificate is listed.

use std::sync::{Arc, OnceLock};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

/// Trusts the system's certificates and these.
pub(crate) fn client_config(extra: Vec<CertificateDer<'static>>) -> ClientConfig {
    #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if a provider is installed already.
    let _ = provider.clone().install_default();
    let verifier = Verifier { extra, trusted: OnceLock::new(), algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.expect("ring supports TLS 1.2 and 1.3");
    builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth()
}

/// rustls refuses a server whose certificate is marked as a CA, as every one from `openssl req -x509` is. Go, and so
/// Docker and oras, accept it if that very certificate is trusted.
#[derive(Debug)]
struct Verifier {
    extra: Vec<CertificateDer<'static>>,
    /// Read at the first handshake.
    trusted: OnceLock<(Vec<CertificateDer<'static>>, RootCertStore)>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// webpki checks a certificate's dates before either of these.
fn is_about_the_issuer(error: &CertificateError) -> bool {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity),
        other => *other == CertificateError::UnknownIssuer,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (listed, roots) = self.trusted.get_or_init(|| {
            let listed = [self.extra.clone(), rustls_native_certs::load_native_certs().certs].concat();
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(listed.iter().cloned());
            (listed, roots)
        });
        let parsed = ParsedCertificate::try_from(end_entity)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
            Err(rustls::Error::InvalidCertificate(error)) if is_about_the_issuer(&error) => {
                if !listed.iter().any(|certificate| certificate == end_entity) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            verified => verified?,
        }
        verify_server_name(&parsed, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(until: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["registry.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(until, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn a_self_signed_certificate_must_be_listed_current_and_for_that_name() {
        let current = self_signed(4000);
        let expired = self_signed(2001);
        #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
        let algorithms = rustls::crypto::ring::default_provider().signature_verification_algorithms;
        let verifier = Verifier { extra: vec![current.clone(), expired.clone()], trusted: OnceLock::new(), algorithms };
        let accepts = |certificate: &CertificateDer, name: &str| {
            verifier.verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        assert!(accepts(&current, "registry.example"));
        assert!(!accepts(&current, "other.example"));
        assert!(!accepts(&expired, "registry.example"));
        assert!(!accepts(&self_signed(4000), "registry.example"));
    }
}
