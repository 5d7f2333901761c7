//! Compiled components on disk, shared between runs and between processes.
//!
//! An entry is called `CODE-ENGINE.CHECKSUM.cwasm`. It appears by a rename and goes by an unlink, and is never written
//! in place, so a process that has it mapped is not disturbed. The checksum guards against damage; against other
//! users, the folder is private.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use ring::digest::{Context, SHA256};
use tempfile::NamedTempFile;
use wasmtime::{Engine, component::Component};
use windlass_core::{
    plugin::limits::{KIB, MIB},
    text::sha256_hex,
};

use crate::{
    compiler::DEADLINE,
    error::{LoadError, one_line},
};

const CAPACITY_BYTES: u64 = 1024 * MIB as u64;
const EXTENSION: &str = "cwasm";

#[derive(Clone)]
pub(crate) struct Cache {
    dir: PathBuf,
    engine: Engine,
}

/// An entry that has been checked. It is open, so it outlasts its eviction.
pub(crate) struct Entry {
    file: File,
    engine: Engine,
}

impl Entry {
    pub fn map_again(&self) -> wasmtime::Result<Component> {
        self.map(Path::new(&format!("/proc/self/fd/{}", self.file.as_raw_fd())))
    }

    /// Wasmtime maps a component only by a path, which must lead to this file.
    #[expect(unsafe_code, reason = "loading machine code")]
    fn map(&self, path: &Path) -> wasmtime::Result<Component> {
        // SAFETY: our own compiler wrote the file, into a private folder, and it is never changed in place.
        unsafe { Component::deserialize_file(&self.engine, path) }.or_else(|_| {
            // A volume mounted `noexec` cannot be mapped as code, but a copy in memory can.
            let mut copy = vec![0; self.file.metadata()?.len() as usize];
            self.file.read_exact_at(&mut copy, 0)?;
            // SAFETY: as above.
            unsafe { Component::deserialize(&self.engine, copy) }
        })
    }
}

pub(crate) type Mapped = (Component, Entry);

impl Cache {
    pub fn open(dir: PathBuf, engine: Engine) -> Result<Self, LoadError> {
        let cache = Self { dir, engine };
        cache.make_private().map_err(|cause| cache.unusable(cause))?;
        Ok(cache)
    }

    pub fn unusable(&self, cause: io::Error) -> LoadError {
        LoadError::Cache { dir: self.dir.clone(), cause }
    }

    /// Called before every use, because the folder may have been cleared away since the last.
    fn make_private(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let metadata = fs::metadata(&self.dir)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user, who could put code in it"));
        }
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(&self.dir, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    pub fn key(&self, code: &[u8]) -> String {
        let mut engine = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut engine);
        format!("{}-{:016x}", sha256_hex(code), engine.finish())
    }

    fn path(&self, key: &str, checksum: &str) -> PathBuf {
        self.dir.join(format!("{key}.{checksum}.{EXTENSION}"))
    }

    /// Maps the entry if there is a sound one, and removes it if it is damaged.
    pub fn find(&self, key: &str) -> io::Result<Option<Mapped>> {
        self.make_private()?;
        for entry in fs::read_dir(&self.dir)?.flatten() {
            let path = entry.path();
            if !is_entry(&path) || !entry.file_name().to_string_lossy().starts_with(key) {
                continue;
            }
            match self.check_and_map(key, &path) {
                Ok(mapped) => return Ok(Some(mapped)),
                Err(error) => {
                    tracing::warn!(file = %path.display(), %error, "compiled plugin discarded");
                    let _ = fs::remove_file(&path);
                }
            }
        }
        Ok(None)
    }

    fn check_and_map(&self, key: &str, path: &Path) -> io::Result<Mapped> {
        let file = File::open(path)?;
        if self.path(key, &checksum(&file)?) != path {
            return Err(io::Error::other("it does not match its checksum"));
        }
        // Eviction goes by this time. Failing to set it costs at most a compilation.
        let _ = file.set_modified(SystemTime::now());
        self.map(file, path)
    }

    fn map(&self, file: File, path: &Path) -> io::Result<Mapped> {
        let entry = Entry { file, engine: self.engine.clone() };
        Ok((entry.map(path).map_err(|error| io::Error::other(one_line(error)))?, entry))
    }

    /// Waits for another process that is compiling the same code. It only saves work, so the wait is bounded.
    pub async fn claim(&self, key: &str) -> io::Result<File> {
        let lock = File::create(self.dir.join(format!("{key}.lock")))?;
        let _ = tokio::time::timeout(DEADLINE, async {
            while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
        Ok(lock)
    }

    pub fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.dir)
    }

    pub fn keep(&self, key: &str, draft: NamedTempFile) -> io::Result<Mapped> {
        let file = File::open(draft.path())?;
        let path = self.path(key, &checksum(&file)?);
        let mapped = self.map(file, draft.path())?;
        draft.persist(&path)?;
        evict(&self.dir, CAPACITY_BYTES, &path)?;
        Ok(mapped)
    }
}

fn is_entry(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// Reads in pieces, so that checking a large entry does not grow the host.
fn checksum(mut file: &File) -> io::Result<String> {
    let mut hash = Context::new(&SHA256);
    let mut buffer = vec![0; 64 * KIB];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(&hash.finish().as_ref()[..16])),
            read => hash.update(&buffer[..read]),
        }
    }
}

/// Removes the entries that were used longest ago, and the drafts and locks that nobody can still be using.
fn evict(dir: &Path, capacity: u64, newest: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    for file in fs::read_dir(dir)?.flatten() {
        // Another process may be evicting too, so a file that has gone is no error.
        let Ok(metadata) = file.metadata() else { continue };
        let used = metadata.modified()?;
        if is_entry(&file.path()) {
            entries.push((used, metadata.len(), file.path()));
        } else if used.elapsed().is_ok_and(|age| age > 3 * DEADLINE) {
            let _ = fs::remove_file(file.path());
        }
    }
    entries.sort();
    let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
    for (_, bytes, path) in entries {
        if total > capacity && path != newest {
            let _ = fs::remove_file(path);
            total -= bytes;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_takes_the_least_recently_used_and_abandoned_drafts() {
        let dir = tempfile::tempdir().unwrap();
        let files = [("a.cwasm", 9), ("b.cwasm", 8), ("c.cwasm", 7), ("d.cwasm", 6), (".old", 5), (".new", 0)];
        for (name, hours_ago) in files {
            let file = File::create(dir.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours_ago)).unwrap();
        }
        evict(dir.path(), 20, &dir.path().join("a.cwasm")).unwrap();
        let left: Vec<_> = files.iter().map(|(name, _)| *name).filter(|name| dir.path().join(name).exists()).collect();
        assert_eq!(left, ["a.cwasm", "d.cwasm", ".new"]);
    }
}
