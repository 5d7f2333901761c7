//! The repository's files, and a folder that lasts as long as the test process.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::Value;
use windlass_envtest::Scratch;

use crate::{eventually_within, secs};

pub(crate) static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| Scratch::new().expect("a temporary folder"));

/// A path from the top of the repository.
pub fn repo(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

pub(crate) fn next_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A new, empty folder that is removed when the test process ends.
pub fn temp_dir() -> PathBuf {
    let folder = SCRATCH.path().join(next_number().to_string());
    fs::create_dir(&folder).unwrap();
    folder
}

/// A file with this name and content in a new temporary folder.
pub fn temp_file(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let file = temp_dir().join(name);
    fs::write(&file, content).unwrap();
    file
}

/// Replaces the file in one step, so that no reader sees half of it.
pub fn replace_file(file: &Path, content: impl AsRef<[u8]>) {
    fs::rename(temp_file("new", content), file).unwrap();
}

/// `target/debug/windlass` or `WINDLASS_BINARY`, as it was at the first call: a build meanwhile changes nothing.
pub fn windlass_binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let beside_tests = || env::current_exe().unwrap().ancestors().nth(2).unwrap().join("windlass");
        let built = env::var_os("WINDLASS_BINARY").map_or_else(beside_tests, PathBuf::from);
        let ours = temp_dir().join("windlass");
        // `cp` rather than `fs::copy`: a file that a fork of this process holds open for writing cannot be run.
        let copy = || Command::new("cp").arg(&built).arg(&ours).status().is_ok_and(|status| status.success());
        let what = format!("{} to exist; run `make plugins`", built.display());
        eventually_within(secs(5), &what, || fs::hard_link(&built, &ours).is_ok() || copy());
        ours
    });
    &BINARY
}

/// The documents of a YAML or JSON text.
#[track_caller]
pub fn parse_yaml(text: &str) -> Vec<Value> {
    match serde_saphyr::from_multiple::<Value>(text) {
        Ok(documents) => documents.into_iter().filter(|document| !document.is_null()).collect(),
        Err(error) => panic!("not YAML: {error}"),
    }
}

/// The documents of a file, whose path is absolute or from the top of the repository.
#[track_caller]
pub fn read_yaml(path: impl AsRef<Path>) -> Vec<Value> {
    let path = repo(path);
    parse_yaml(&fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
}

/// The files with this extension, sorted; none if the folder is missing.
pub(crate) fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|file| file.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    files
}
