//! A Sigstore instance on loopback, with which the real cosign makes keyless signatures.

use std::{path::PathBuf, sync::Arc, time::Duration};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DistinguishedName, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SignatureAlgorithm, SigningKey,
};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::{Value, json};

use crate::{Answer, Object, Registry, Request, Stub, run, temp_file};

const ISSUER_EXTENSION: [u64; 9] = [1, 3, 6, 1, 4, 1, 57264, 1, 8];
const TIMESTAMP_EXTENSION: [u64; 10] = [1, 3, 6, 1, 4, 1, 11129, 2, 4, 2];

/// Its CA believes any token. Its clock is an hour behind, so each certificate has expired when it is verified.
pub struct Sigstore {
    pub trusted_root: Value,
    signing_config: PathBuf,
    _server: Stub,
}

struct Services {
    authority: Issuer<'static, KeyPair>,
    certificate_log: KeyPair,
    signature_log: KeyPair,
    /// In seconds since 1970.
    time: u64,
}

impl Sigstore {
    pub fn start() -> Self {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let [certificate_log, signature_log] =
            [(); 2].map(|()| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let root = BASE64_STANDARD.encode(params.self_signed(&key).unwrap().der());
        let time = jiff::Timestamp::now().as_second() as u64 - 3600;
        let services = Arc::new(Services { authority: Issuer::new(params, key), certificate_log, signature_log, time });
        let served = services.clone();
        let server = Stub::start(move |request| match request.path.as_str() {
            "/api/v2/signingCert" => served.certify(request),
            "/api/v1/log/entries" => served.log(request),
            _ => Answer::new(404, ""),
        });

        let (url, always) = (server.url(), json!({"start": "2020-01-01T00:00:00Z"}));
        let log = |key: &KeyPair| {
            let bytes = BASE64_STANDARD.encode(key.subject_public_key_info());
            json!([{
                "baseUrl": url, "hashAlgorithm": "SHA2_256", "logId": {"keyId": BASE64_STANDARD.encode(id_of(key))},
                "publicKey": {"rawBytes": bytes, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": always},
            }])
        };
        let trusted_root = json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{
                "subject": {"organization": "test", "commonName": "test"}, "uri": url,
                "certChain": {"certificates": [{"rawBytes": root}]}, "validFor": always,
            }],
            "tlogs": log(&services.signature_log), "ctlogs": log(&services.certificate_log),
        });
        let here = json!([{"url": url, "majorApiVersion": 1, "validFor": always, "operator": "test"}]);
        let config = json!({
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": here, "rekorTlogUrls": here, "rekorTlogConfig": {"selector": "ANY"},
        });
        Self { trusted_root, signing_config: temp_file("signing_config.json", config.to_string()), _server: server }
    }

    pub fn trusted_root_file(&self) -> String {
        temp_file("trusted_root.json", self.trusted_root.to_string()).display().to_string()
    }

    /// Runs `cosign sign` or `cosign attest` as this subject of this issuer. It reaches no public service.
    #[track_caller]
    pub fn cosign(&self, registry: &Registry, [subject, issuer]: [&str; 2], arguments: &[&str]) {
        let parts = [json!({"alg": "RS256"}), json!({"sub": subject, "iss": issuer}), json!("unsigned")];
        let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut cosign = registry.command("cosign");
        cosign.args(arguments).args(["-y", "--allow-http-registry", "--oidc-disable-ambient-providers"]);
        cosign.args(["--identity-token", &token, "--trusted-root", &self.trusted_root_file()]);
        run(cosign.arg("--signing-config").arg(&self.signing_config)).succeeds();
    }
}

impl Services {
    /// As Fulcio does.
    fn certify(&self, request: &Request) -> Answer {
        let claims = request.header("authorization").unwrap().split('.').nth(1).unwrap();
        let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
        let (subject, issuer) = (claims.text("/sub"), claims.text("/iss"));
        let key = request.json().text("/publicKeyRequest/publicKey/content").to_owned();
        let key = P256(SubjectPublicKeyInfoDer::from_pem_slice(key.as_bytes()).unwrap());

        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.not_before = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(self.time - 1);
        params.not_after = params.not_before + Duration::from_secs(600);
        let name = if subject.contains("://") { SanType::URI } else { SanType::Rfc822Name };
        params.subject_alt_names = vec![name(subject.try_into().unwrap())];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        params.custom_extensions = vec![CustomExtension::from_oid_content(&ISSUER_EXTENSION, der(0x0c, issuer))];
        let timestamp = self.timestamp(params.signed_by(&key, &self.authority).unwrap().der());
        params.custom_extensions.push(CustomExtension::from_oid_content(&TIMESTAMP_EXTENSION, der(0x04, timestamp)));
        let certificate = params.signed_by(&key, &self.authority).unwrap().pem();
        Answer::json(200, json!({"signedCertificateEmbeddedSct": {"chain": {"certificates": [certificate]}}}))
    }

    /// The list of one signed certificate timestamp, as in RFC 6962, for a certificate that does not have it yet.
    fn timestamp(&self, certificate: &[u8]) -> Vec<u8> {
        // The certificate and its signed part each start with a tag and a length, in four bytes.
        let signed_part = &certificate[4..8 + usize::from(u16::from_be_bytes([certificate[6], certificate[7]]))];
        let (time, issuer) = ((self.time * 1000).to_be_bytes(), id_of(self.authority.key()));
        let entry = [&[0, 0][..], &time, &[0, 1], &issuer, &[0], &with_length(signed_part), &[0, 0]].concat();
        let signature = with_length(&self.certificate_log.sign(&entry).unwrap());
        let timestamp = [&[0][..], &id_of(&self.certificate_log), &time, &[0, 0], &[4, 3], &signature].concat();
        with_length(&with_length(&timestamp))
    }

    /// As Rekor v1 does, with the entry as the second of two.
    fn log(&self, request: &Request) -> Answer {
        let proposed = &request.json()["spec"]["proposedContent"];
        let envelope: Value = serde_json::from_str(proposed.text("/envelope")).unwrap();
        let hash = |bytes: &[u8]| json!({"algorithm": "sha256", "value": hex::encode(sha256(bytes))});
        let body = json!({"apiVersion": "0.0.1", "kind": "dsse", "spec": {
            "envelopeHash": hash(proposed.text("/envelope").as_bytes()),
            "payloadHash": hash(&BASE64_STANDARD.decode(envelope.text("/payload")).unwrap()),
            "signatures": [{"signature": envelope["signatures"][0]["sig"], "verifier": proposed["verifiers"][0]}],
        }});
        let (key, body) = (&self.signature_log, body.to_string());
        let (first, leaf) = (sha256(&[0]), sha256(&[&[0], body.as_bytes()].concat()));
        let root = sha256(&[&[1][..], &first, &leaf].concat());
        let note = format!("test - 1\n2\n{}\n", BASE64_STANDARD.encode(&root));
        let signature = BASE64_STANDARD.encode([&id_of(key)[..4], &key.sign(note.as_bytes()).unwrap()].concat());
        let mut entry = json!({
            "body": BASE64_STANDARD.encode(body), "integratedTime": self.time, "logID": hex::encode(id_of(key)),
            "logIndex": 1,
        });
        entry["verification"] = json!({
            "signedEntryTimestamp": BASE64_STANDARD.encode(key.sign(entry.to_string().as_bytes()).unwrap()),
            "inclusionProof": {
                "checkpoint": format!("{note}\n\u{2014} test {signature}\n"), "hashes": [hex::encode(first)],
                "logIndex": 1, "rootHash": hex::encode(root), "treeSize": 2,
            },
        });
        let id = hex::encode(leaf);
        Answer::json(201, json!({&id: entry})).header("etag", &id)
    }
}

struct P256(SubjectPublicKeyInfoDer<'static>);

impl PublicKeyData for P256 {
    fn der_bytes(&self) -> &[u8] {
        self.0.last_chunk::<65>().unwrap()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

fn sha256(bytes: &[u8]) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().to_vec()
}

fn id_of(key: &KeyPair) -> Vec<u8> {
    sha256(&key.subject_public_key_info())
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&u16::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

/// For up to 127 bytes.
fn der(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    [&[tag, i8::try_from(content.as_ref().len()).unwrap() as u8], content.as_ref()].concat()
}
