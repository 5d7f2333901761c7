//! What a release pushed to a registry.

use super::*;

#[test]
fn the_artifact_still_pulls_and_verifies_and_a_push_gives_its_digest() {
    let registry = Registry::plain();
    for release in Frozen::rust() {
        let (image, stored) = (release.upload(&registry), release.controller_plugin());
        let digest = stored.text("/status/activeDigest");
        let (key, file) = (temp_file("key.pem", stored.text("/spec/verify/keys/0")), temp_dir().join("pulled.wasm"));

        let pull = ["pull", &image, "--verify-key", key.to_str().unwrap(), "-o", file.to_str().unwrap()];
        assert_mentions(registry.run("windlass", &pull).succeeds(), &[digest]);
        assert!(fs::read(file).unwrap() == *release.plugin().bytes);
        assert_eq!(registry.push(release.plugin(), "again:latest"), digest);
    }
}
