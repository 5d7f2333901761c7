//! Pulled plugins on disk, in a folder per digest.
//!
//! Nothing is believed because it is here: a manifest is checked against the digest, a component against the manifest
//! and a signature against the signers, on every read. So damage of any kind is only a miss, and so is a failed write.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use windlass_core::{plugin::limits::COMPONENT_BYTES, text::short_hash};

use crate::{
    artifact::{component_layer, digest_hex, digest_of, is_intact},
    error::Error,
    session::DOCUMENT_BYTES,
    signature::Signature,
};

const MANIFEST: &str = "manifest.json";
const COMPONENT: &str = "plugin.wasm";
const SIGNATURE: &str = "signature-";

pub(crate) struct Store {
    root: PathBuf,
    capacity: u64,
    pinned: Mutex<HashSet<String>>,
    writing: Mutex<()>,
}

/// The file which records that a repository really served the component.
fn receipt(repository: &str) -> String {
    format!("from-{}", short_hash(repository.as_bytes()))
}

impl Store {
    pub fn open(root: PathBuf, capacity: u64) -> Result<Self, Error> {
        let writable = fs::create_dir_all(&root).and_then(|()| tempfile::tempfile_in(&root));
        writable.map_err(|error| Error::Cache { path: root.display().to_string(), cause: error.kind().to_string() })?;
        Ok(Self { root, capacity, pinned: Mutex::default(), writing: Mutex::default() })
    }

    pub fn pin(&self, digests: HashSet<String>) {
        *self.pinned.lock() = digests;
    }

    fn folder(&self, digest: &str) -> Option<PathBuf> {
        digest_hex(digest).map(|hex| self.root.join(hex))
    }

    /// The component, if it is intact and, where a repository is given, was once pulled from there. Anybody can
    /// publish a copy of a manifest, so its digest alone shows no right to the component.
    pub fn component(&self, digest: &str, repository: Option<&str>) -> Option<Vec<u8>> {
        let folder = self.folder(digest)?;
        if repository.is_some_and(|repository| !folder.join(receipt(repository)).is_file()) {
            return None;
        }
        let manifest = read(&folder.join(MANIFEST), DOCUMENT_BYTES).filter(|bytes| digest_of(bytes) == digest)?;
        let layer = component_layer(digest, &manifest).ok()?;
        let component = read(&folder.join(COMPONENT), COMPONENT_BYTES).filter(|bytes| is_intact(bytes, &layer))?;
        // Failing to note the use only makes an early eviction likelier.
        let _ = fs::File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        Some(component)
    }

    pub fn signatures(&self, digest: &str) -> Vec<Signature> {
        let files = self.folder(digest).into_iter().flat_map(|folder| entries(&folder));
        let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(SIGNATURE));
        files.filter_map(|file| serde_json::from_slice(&read(&file.path(), 2 * DOCUMENT_BYTES)?).ok()).collect()
    }

    pub fn put(&self, repository: &str, manifest: &[u8], component: &[u8]) {
        let digest = digest_of(manifest);
        let Some(folder) = self.folder(&digest) else { return };
        let _writing = self.writing.lock();
        self.make_room(&digest, (manifest.len() + component.len()) as u64);
        let files = [(COMPONENT, component), (MANIFEST, manifest), (&receipt(repository), repository.as_bytes())];
        if let Err(error) = files.iter().try_for_each(|(name, bytes)| write(&folder, name, bytes)) {
            tracing::warn!(%error, digest, "plugin not cached, so a restart will need the registry");
        }
    }

    /// Does nothing unless the plugin is here.
    pub fn add_signature(&self, digest: &str, signature: &Signature) {
        let _writing = self.writing.lock();
        let Some(folder) = self.folder(digest).filter(|folder| folder.is_dir()) else { return };
        let Ok(json) = serde_json::to_vec(signature) else { return };
        let name = format!("{SIGNATURE}{}", short_hash(&json));
        if read(&folder.join(&name), json.len()).as_ref() != Some(&json)
            && let Err(error) = write(&folder, &name, &json)
        {
            tracing::warn!(%error, digest, "signature not cached, so a restart will need the registry");
        }
    }

    /// Evicts the least recently used until `bytes` more fit, or until only pinned plugins are left.
    fn make_room(&self, newcomer: &str, bytes: u64) {
        let pinned = self.pinned.lock().clone();
        let mut total = bytes;
        let mut evictable = Vec::new();
        for entry in entries(&self.root) {
            let digest = format!("sha256:{}", entry.file_name().to_string_lossy());
            if digest_hex(&digest).is_none() || digest == newcomer {
                continue;
            }
            let size: u64 = entries(&entry.path()).flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            total += size;
            if !pinned.contains(&digest) {
                evictable.push((entry.metadata().and_then(|folder| folder.modified()).ok(), size, entry.path()));
            }
        }
        evictable.sort();
        for (_, size, folder) in evictable {
            if total > self.capacity && fs::remove_dir_all(folder).is_ok() {
                total -= size;
            }
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn read(path: &Path, limit: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path).ok()?.take(limit as u64 + 1).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Atomically, and over whatever is in the way.
fn write(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let path = folder.join(name);
    if folder.is_file() {
        fs::remove_file(folder)?;
    } else if path.is_dir() {
        fs::remove_dir_all(&path)?;
    }
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOME: &str = "r.example/p";

    /// Stores 10,000 times the byte, and gives the digest.
    fn put(store: &Store, byte: u8) -> String {
        let component = vec![byte; 10_000];
        let layer = json!({"mediaType": "application/wasm", "digest": digest_of(&component), "size": component.len()});
        let manifest = json!({"schemaVersion": 2, "config": layer, "layers": [layer]}).to_string();
        store.put(HOME, manifest.as_bytes(), &component);
        digest_of(manifest.as_bytes())
    }

    fn store(capacity: u64) -> (Store, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        (Store::open(root.path().into(), capacity).unwrap(), root)
    }

    #[test]
    fn the_least_recently_used_goes_first_and_a_pinned_one_never() {
        let (store, _root) = store(35_000);
        let digests = [0, 1, 2].map(|byte| put(&store, byte));
        for digest in &digests {
            fs::File::open(store.folder(digest).unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        store.pin(HashSet::from([digests[0].clone()]));
        store.component(&digests[1], None).unwrap();
        put(&store, 3);
        assert_eq!(digests.each_ref().map(|digest| store.folder(digest).unwrap().exists()), [true, true, false]);
        (4..20).for_each(|byte| drop(put(&store, byte)));
        assert_eq!(entries(&store.root).count(), 3);
        assert!(store.component(&digests[0], None).is_some());
    }

    #[test]
    fn another_repository_gets_nothing_by_naming_the_digest() {
        let (store, _root) = store(1 << 20);
        let digest = put(&store, 7);
        assert!(store.component(&digest, Some(HOME)).is_some());
        assert!(store.component(&digest, Some("r.example/other")).is_none());
    }

    #[test]
    fn any_damage_is_a_miss_that_the_next_pull_repairs() {
        let damages: [fn(&Path) -> io::Result<()>; 5] = [
            |folder| fs::write(folder.join(COMPONENT), vec![8; 10_000]),
            |folder| fs::write(folder.join(MANIFEST), "{"),
            |folder| fs::remove_file(folder.join(COMPONENT)).and_then(|()| fs::create_dir(folder.join(COMPONENT))),
            |folder| fs::remove_dir_all(folder).and_then(|()| fs::write(folder, "")),
            |folder| fs::remove_dir_all(folder.parent().unwrap()),
        ];
        let (store, _root) = store(1 << 20);
        let digest = put(&store, 7);
        for damage in damages {
            damage(&store.folder(&digest).unwrap()).unwrap();
            assert!(store.component(&digest, None).is_none());
            put(&store, 7);
            assert_eq!(store.component(&digest, Some(HOME)), Some(vec![7; 10_000]));
        }
    }
}
