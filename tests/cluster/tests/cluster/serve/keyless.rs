//! Keyless signatures, made by cosign with a Sigstore instance of the test's own.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const ISSUER: &str = "https://login.example.com";
const WORKFLOW: &str = "https://git.example.com/team/web/release.yaml@refs/tags/v1.2";
const RELEASES: &str = r"https://git\.example\.com/team/web/release\.yaml@refs/tags/v[0-9.]+";
const ANN: &str = "ann@example.com";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";

struct Setup<'a> {
    registry: &'a Registry,
    sigstore: Sigstore,
}

impl<'a> Setup<'a> {
    fn new(registry: &'a Registry) -> Self {
        Self { registry, sigstore: Sigstore::start() }
    }

    /// Gives the digest.
    fn push(&self, version: &str) -> String {
        self.registry.push(Plugin::built("script").versioned(version), &format!("script:{version}"))
    }

    fn image(&self, digest: &str) -> String {
        self.registry.image(&format!("script@{digest}"))
    }

    fn sign(&self, digest: &str, signer: [&str; 2]) {
        self.sigstore.cosign(self.registry, signer, &["sign", &self.image(digest)]);
    }

    fn bundle_of(&self, digest: &str) -> Value {
        let tag = self.registry.image(&format!("script:{}", digest.replace(':', "-")));
        let index: Value =
            serde_json::from_str(&self.registry.run("oras", &["manifest", "fetch", &tag]).succeeds()).unwrap();
        let referrer = self.registry.manifest(index.text("/manifests/0/digest"));
        serde_json::from_slice(&fs::read(self.registry.blob_file(referrer.text("/layers/0/digest"))).unwrap()).unwrap()
    }

    fn attach(&self, digest: &str, bundle: &Value) {
        let layer = format!("{}:{BUNDLE}", temp_file("bundle.json", bundle.to_string()).display());
        let attach = ["attach", "--disable-path-validation", "--artifact-type", BUNDLE, &self.image(digest), &layer];
        self.registry.run("oras", &attach).succeeds();
    }

    /// The file is there exactly if the command has succeeded.
    fn pull_with(&self, digest: &str, options: &[&str]) -> Output {
        let file = temp_dir().join("pulled.wasm");
        let output = self
            .registry
            .run("windlass", &[&["pull", &self.image(digest), "-o", file.to_str().unwrap()], options].concat());
        assert_eq!(file.exists(), output.stderr.contains("Pulled"), "{}", output.stderr);
        output
    }

    fn pull(&self, digest: &str, [subject, issuer]: [&str; 2], root: &Value) -> Output {
        let root = temp_file("trusted_root.json", root.to_string());
        let identity = ["--certificate-identity", subject, "--certificate-oidc-issuer", issuer];
        self.pull_with(digest, &[&identity[..], &["--trusted-root", root.to_str().unwrap()]].concat())
    }
}

#[test]
fn a_pull_needs_the_identity_its_issuer_and_every_part_of_the_root() {
    let registry = Registry::plain();
    let s = Setup::new(&registry);
    let (digest, root) = (s.push("1"), &s.sigstore.trusted_root);
    s.pull(&digest, [ANN, ISSUER], root).fails(&["has no signature"]);
    s.sign(&digest, [ANN, ISSUER]);
    s.pull(&digest, [ANN, ISSUER], root).succeeds();

    let found = [ANN, ISSUER, "matches no identity"];
    s.pull(&digest, ["bob@example.com", ISSUER], root).fails(&found);
    s.pull(&digest, [ANN, "https://login.example.org"], root).fails(&found);
    let other = Sigstore::start().trusted_root;
    let untrusted = [ANN, "does not verify against the trusted root"];
    for part in ["certificateAuthorities", "tlogs", "ctlogs"] {
        s.pull(&digest, [ANN, ISSUER], &root.with(json!({part: other[part]}))).fails(&untrusted);
    }
    s.pull_with(&digest, &["--certificate-identity", ANN, "--certificate-oidc-issuer", ISSUER]).fails(&untrusted);
    let key = SigningKey::generate();
    s.pull_with(&digest, &["--verify-key", &key.public_file()]).fails(&[ANN, "no identity is given"]);
}

#[test]
fn a_regexp_matches_the_whole_subject_and_a_key_will_do_beside_it() {
    let (registry, key) = (Registry::plain(), SigningKey::generate());
    let s = Setup::new(&registry);
    let (keyless, keyed, root) = (s.push("1"), s.push("2"), s.sigstore.trusted_root_file());
    s.sign(&keyless, [ANN, ISSUER]);
    s.sign(&keyless, [WORKFLOW, ISSUER]);
    registry.sign(&format!("script@{keyed}"), &key, SignatureForm::Tag);
    let by = |pattern| {
        ["--certificate-identity-regexp", pattern, "--certificate-oidc-issuer", ISSUER, "--trusted-root", &root]
    };

    let inspected = registry.run("windlass", &[&["inspect", &s.image(&keyless)], &by(RELEASES)[..]].concat());
    assert_mentions(inspected.succeeds(), &["verified"]);
    s.pull_with(&keyless, &by(r"^https://git\.example\.com/team/")).fails(&[WORKFLOW, ANN]);
    s.pull_with(&keyed, &by(".*")).fails(&["older form"]);
    for digest in [keyless, keyed] {
        s.pull_with(&digest, &[&by(RELEASES)[..], &["--verify-key", &key.public_file()]].concat()).succeeds();
    }
}

#[test]
fn a_bundle_counts_only_as_a_logged_signature_of_its_own_digest() {
    let registry = Registry::plain();
    let s = Setup::new(&registry);
    let pull = |digest: &str| s.pull(digest, [ANN, ISSUER], &s.sigstore.trusted_root);
    let (signed, other) = (s.push("1"), s.push("2"));
    s.sign(&signed, [ANN, ISSUER]);
    let bundle = s.bundle_of(&signed);

    let predicate = temp_file("scan.json", "{}");
    let attest = ["attest", "--type", "https://example.com/scan", "--predicate", predicate.to_str().unwrap()];
    s.sigstore.cosign(&registry, [ANN, ISSUER], &[&attest[..], &[&s.image(&other)]].concat());
    pull(&other).fails(&["is an attestation"]);
    s.attach(&other, &bundle);
    pull(&other).fails(&["for another digest"]);
    let statement = String::from_utf8(BASE64_STANDARD.decode(bundle.text("/dsseEnvelope/payload")).unwrap()).unwrap();
    let redirected = BASE64_STANDARD.encode(statement.replace(&signed[7..], &other[7..]));
    s.attach(&other, &bundle.with(json!({"dsseEnvelope": {"payload": redirected}})));
    pull(&other).fails(&[ANN, "invalid DSSE envelope signature"]);

    // In another registry the same digest has only the bundles that are attached there.
    let entry = &bundle["verificationMaterial"]["tlogEntries"][0];
    for (entries, refusal) in [
        (json!([]), Some("does not verify")),
        (json!([entry.with(json!({"inclusionProof": null}))]), Some("inclusion proof")),
        (json!([entry.with(json!({"integratedTime": "1700000000"}))]), Some("inclusion promise")),
        (json!(vec![entry; 9]), Some("over the limit")),
        (json!([entry]), None),
    ] {
        let registry = Registry::plain();
        let copy = Setup::new(&registry);
        copy.attach(&copy.push("1"), &bundle.with(json!({"verificationMaterial": {"tlogEntries": entries}})));
        let output = copy.pull(&signed, [ANN, ISSUER], &s.sigstore.trusted_root);
        match refusal {
            Some(words) => _ = output.fails(&[words]),
            None => _ = output.succeeds(),
        }
    }
}

#[test]
fn half_an_identity_is_an_error_and_never_an_unverified_pull() {
    let registry = Registry::plain();
    let s = Setup::new(&registry);
    let (digest, root, nonsense) = (s.push("1"), s.sigstore.trusted_root_file(), temp_file("root.json", "{}"));
    let issuer = format!("--certificate-oidc-issuer={ISSUER}");
    for (options, words) in [
        (&["--certificate-identity", ANN][..], "--certificate-oidc-issuer"),
        (&[&issuer], "--certificate-identity"),
        (&["--trusted-root", &root], "--certificate-identity"),
        (&[&issuer, "--certificate-identity", ""], "is empty"),
        (&[&issuer, "--certificate-identity-regexp", "("], "unclosed group"),
        (&[&issuer, "--certificate-identity", ANN, "--trusted-root", nonsense.to_str().unwrap()], "root is not usable"),
    ] {
        s.pull_with(&digest, options).fails(&[words]);
    }
}

#[test]
fn only_a_revision_signed_by_a_listed_identity_runs() {
    let t = Test::shared();
    let op = t.operator();
    let s = Setup::new(&op.registry);
    let (root, first) = (s.sigstore.trusted_root_file(), s.push("1"));
    s.sign(&first, [WORKFLOW, ISSUER]);
    let options = ["--certificate-identity-regexp", RELEASES, "--certificate-oidc-issuer", ISSUER];
    let options = [&options[..], &["--trusted-root", &root]].concat();
    op.apply_all(op.manifests("script", &s.image(&first), &options));
    let verify = op.wait_running("script", &first)["spec"]["verify"].clone();
    assert_eq!(verify["identities"], json!([{"issuer": ISSUER, "subjectRegExp": RELEASES}]));

    let second = s.push("2");
    s.attach(&second, &s.bundle_of(&first));
    op.edit("script", json!({"image": s.image(&second)}));
    wait_stalled(&op, "script", &first, &["SignatureInvalid", "for another digest"]);
    s.sign(&second, [ANN, ISSUER]);
    wait_stalled(&op, "script", &first, &["SignatureInvalid", ANN]);
    s.sign(&second, [WORKFLOW, "https://login.example.org"]);
    wait_stalled(&op, "script", &first, &["SignatureInvalid", "https://login.example.org"]);
    s.sign(&second, [WORKFLOW, ISSUER]);
    op.wait_running("script", &second);

    // Having been verified under other terms vouches for nothing.
    for (change, words) in [
        (json!({"trustedRoot": Sigstore::start().trusted_root.to_string()}), ["SignatureInvalid", "the trusted root"]),
        (json!({"identities": [{"issuer": ISSUER, "subject": "bob@example.com"}]}), [WORKFLOW, "matches no identity"]),
        (json!({"trustedRoot": "{}"}), ["InvalidTrustedRoot", "trusted_root.json"]),
        (json!({"identities": [{"issuer": ISSUER, "subjectRegExp": "("}]}), ["InvalidIdentity", "unclosed group"]),
    ] {
        op.edit("script", json!({"verify": verify.with(change)}));
        wait_stalled(&op, "script", &second, &words);
        op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["Unverified"]);
    }
    op.edit("script", json!({"verify": verify}));
    assert_ne!(op.wait_running("script", &second).condition("Ready").unwrap()["reason"], "Unverified");

    op.registry.stop();
    op.host.restart();
    assert_served(&t, one_child("web", "offline"));
}

#[test]
fn the_schema_refuses_terms_that_name_nobody() {
    let t = Test::shared();
    let object = json!({"apiVersion": "windlass.dev/v1alpha1", "kind": CONTROLLER_PLUGIN, "metadata": {"name": "web"}});
    for (verify, words) in [
        (json!({}), "name a signer"),
        (json!({"identities": []}), "spec.verify.identities"),
        (json!({"keys": ["k"], "trustedRoot": "{}"}), "is only for"),
        (json!({"identities": [{"subject": ANN}]}), "issuer"),
        (json!({"identities": [{"issuer": ISSUER}]}), "either subject"),
        (json!({"identities": [{"issuer": ISSUER, "subject": ANN, "subjectRegExp": ".*"}]}), "either subject"),
    ] {
        let spec = json!({"image": "r.invalid/web:1", "verify": verify});
        assert_mentions(t.try_create(&object.with(json!({"spec": spec}))).unwrap_err(), &["422", words]);
    }
}

#[test]
fn an_upgrade_applies_nothing_of_an_artifact_that_the_installed_terms_refuse_and_an_undo_is_held_to_them() {
    let t = Test::shared();
    let op = t.operator();
    let s = Setup::new(&op.registry);
    let (root, [first, second]) = (s.sigstore.trusted_root_file(), ["1", "2"].map(|version| s.push(version)));
    let install = |digest: &str, options: &[&str]| {
        let image = s.image(digest);
        let arguments =
            ["install", &image, "--apply", "--skip-crds", "-n", &op.namespace, "--namespaces", &t.namespace];
        op.windlass(&[&arguments[..], &["--plain-http"], options].concat())
    };
    s.sign(&first, [ANN, ISSUER]);
    let signers = ["--certificate-identity", ANN, "--certificate-identity", WORKFLOW];
    install(&first, &[&signers[..], &["--certificate-oidc-issuer", ISSUER, "--trusted-root", &root]].concat())
        .succeeds();
    let before = op.wait_running("script", &first);

    install(&second, &[]).fails(&["demands a signature"]);
    assert_eq!(op.plugin("script")["spec"], before["spec"]);
    s.sign(&second, [WORKFLOW, ISSUER]);
    install(&second, &[]).succeeds();
    op.wait_running("script", &second);

    let undo = ["rollout", "undo", "script", "--operator-namespace", &op.namespace];
    op.windlass(&undo).succeeds();
    assert_eq!(op.wait_behind("script", &["Undone"])["status"]["activeDigest"], first);
    op.edit("script", json!({"verify": {"identities": [{"issuer": ISSUER, "subject": WORKFLOW}]}}));
    op.wait_condition_saying(CONTROLLER_PLUGIN, "script", "Ready", "True", &["Unverified"]);

    op.edit("script", json!({"rollout": null}));
    op.wait_running("script", &second);
    op.windlass(&undo).succeeds();
    wait_stalled(&op, "script", &second, &["SignatureInvalid", ANN]);
}
