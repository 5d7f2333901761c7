//! Today's host on what earlier releases left behind. A failure here is a broken promise: mend the host, never the files.

mod artifact;
mod cluster;
mod interface;
mod languages;
mod upgrade;

use std::{collections::BTreeSet, fs, path::PathBuf};

use windlass_cluster_tests::*;

use self::cluster::{Restored, wait_answer};

/// One plugin of one release.
struct Frozen {
    release: (u32, u32),
    folder: PathBuf,
}

impl Frozen {
    /// One for each line of `tests/frozen/SHA256SUMS`. Its folder is the release's.
    fn rust() -> Vec<Self> {
        let frozen = |line: &str| {
            let name = line.split([' ', '/']).nth(2).unwrap();
            let (major, minor) = name.split_once('.').unwrap();
            Self { release: (major.parse().unwrap(), minor.parse().unwrap()), folder: repo("tests/frozen").join(name) }
        };
        fs::read_to_string(repo("tests/frozen/SHA256SUMS")).unwrap().lines().map(frozen).collect()
    }

    fn written_in(language: &str) -> Vec<Self> {
        let releases = Self::rust().into_iter().filter(|frozen| frozen.is_since(0, 2));
        let all = Vec::from_iter(releases.map(|frozen| Self { folder: frozen.folder.join(language), ..frozen }));
        assert!(!all.is_empty(), "no release has a plugin in {language}; run `make freeze`");
        all
    }

    fn is_since(&self, major: u32, minor: u32) -> bool {
        self.release >= (major, minor)
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.text(file)).unwrap()
    }

    fn is_compressed(&self) -> bool {
        self.folder.join("plugin.wasm.xz").exists()
    }

    fn plugin(&self) -> Plugin {
        let bytes = if self.is_compressed() {
            let xz = command("xz").arg("-dc").arg(self.folder.join("plugin.wasm.xz")).output();
            let unpacked = xz.expect("xz, which `make tools` installs");
            assert!(unpacked.status.success(), "{}", String::from_utf8_lossy(&unpacked.stderr));
            unpacked.stdout
        } else {
            fs::read(self.folder.join("exhibit.wasm")).unwrap()
        };
        Plugin::from_bytes(self.controller_plugin().name(), bytes)
    }

    fn controller_plugin(&self) -> Value {
        self.json("controllerplugin.json")
    }

    fn crds(&self) -> Vec<Value> {
        let crds = if self.is_since(0, 2) { self.json("crds.json") } else { self.plugin().manifest()["crds"].take() };
        crds.items("").into()
    }

    /// Returns the reference. An artifact is copied byte for byte, with its signature. A plugin that has none is pushed.
    fn upload(&self, registry: &Registry) -> String {
        let stored = self.controller_plugin();
        let name = format!("{}:frozen", stored.name());
        let image = registry.image(&name);
        if self.is_compressed() {
            assert_eq!(registry.push(self.plugin(), &name), stored.text("/status/activeDigest"));
        } else {
            let layout = format!("{}:frozen", self.folder.join("artifact").display());
            let copy = ["cp", "--recursive", "--from-oci-layout", "--to-plain-http", &layout, &image];
            run(registry.command("oras").args(copy)).succeeds();
        }
        image
    }
}

#[test]
fn no_frozen_file_has_changed() {
    let folders = fs::read_dir(repo("tests/frozen")).unwrap().map(|entry| entry.unwrap().path());
    let sealed: BTreeSet<_> = folders.filter(|folder| folder.join("SHA256SUMS").exists()).collect();
    assert_eq!(sealed, Frozen::rust().into_iter().map(|frozen| frozen.folder).collect());

    for folder in sealed.iter().chain([&repo("tests/frozen")]) {
        run(command("sha256sum").args(["--check", "--strict", "SHA256SUMS"]).current_dir(folder)).succeeds();
    }
}
