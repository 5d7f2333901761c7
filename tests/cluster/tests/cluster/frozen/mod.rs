//! Today's host on what earlier releases left behind. A failure here is a broken promise: mend the host, never the files.

mod artifact;
mod interface;
mod upgrade;

use std::{collections::BTreeSet, fs, path::PathBuf};

use windlass_cluster_tests::*;

/// Each folder of `tests/frozen`, with the checksum of its `SHA256SUMS`.
const RELEASES: [(&str, &str); 1] = [("0.1", "b07cf1792358ef3f83b91c60d1650376fc2ed200ba9941f71515705c0ae12dd0")];

struct Release(PathBuf);

impl Release {
    fn all() -> [Self; RELEASES.len()] {
        RELEASES.map(|(name, _)| Self(repo("tests/frozen").join(name)))
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    fn plugin(&self) -> Plugin {
        Plugin::from_bytes("exhibit", fs::read(self.0.join("exhibit.wasm")).unwrap())
    }

    fn controller_plugin(&self) -> Value {
        serde_json::from_str(&self.text("controllerplugin.json")).unwrap()
    }

    /// Copies the artifact and its signature byte for byte, and returns the reference.
    fn upload(&self, registry: &Registry) -> String {
        let (layout, image) =
            (format!("{}:frozen", self.0.join("artifact").display()), registry.image("exhibit:frozen"));
        let copy = ["cp", "--recursive", "--from-oci-layout", "--to-plain-http", &layout, &image];
        run(registry.command("oras").args(copy)).succeeds();
        image
    }
}

#[test]
fn no_frozen_file_has_changed() {
    let folders = fs::read_dir(repo("tests/frozen")).unwrap().map(|entry| entry.unwrap().path());
    let sealed: BTreeSet<_> = folders.filter(|folder| folder.join("SHA256SUMS").exists()).collect();
    assert_eq!(sealed, BTreeSet::from(Release::all().map(|release| release.0)));

    for (release, (_, checksum)) in Release::all().iter().zip(RELEASES) {
        let sha256sum =
            |arguments: &[&str]| run(command("sha256sum").args(arguments).current_dir(&release.0)).succeeds();
        assert_eq!(sha256sum(&["SHA256SUMS"]), format!("{checksum}  SHA256SUMS\n"));
        sha256sum(&["--check", "--strict", "SHA256SUMS"]);
    }
}
