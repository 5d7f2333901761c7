//! The files of a case.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::documents;

pub(super) const OBJECTS: &str = "objects";
pub(super) const SETTINGS: &str = "settings";
pub(super) const CASE: &str = "case";
pub(super) const EXPECTED: &str = "expected.yaml";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] documents::Error),
    #[error("{}: {cause}", path.display())]
    Case { path: PathBuf, cause: String },
}

pub(super) fn at<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Case { path: path.to_owned(), cause: cause.to_string() }
}

pub(super) fn file(folder: &Path, stem: &str) -> Option<PathBuf> {
    ["yaml", "yml", "json"]
        .iter()
        .map(|extension| folder.join(format!("{stem}.{extension}")))
        .find(|file| file.exists())
}

pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(at(folder))?;
    let mut paths: Vec<_> = entries.iter().map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

/// A file that looks like part of a case but would be ignored, such as `cases.yaml` or `case.yaml.txt`.
pub(super) fn unread_file(folder: &Path, stems: &[&str]) -> Result<Option<PathBuf>, Error> {
    let mut read: Vec<_> = stems.iter().filter_map(|stem| file(folder, stem)).collect();
    if stems.contains(&OBJECTS) {
        read.push(folder.join(EXPECTED));
    }
    let looks_like_part = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let stem = name.split('.').next().unwrap_or_default();
        let is_backup = ["~", ".bak", ".orig", ".rej"].iter().any(|end| name.ends_with(end));
        let is_data = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
        !stem.is_empty()
            && !is_backup
            && (is_data || ([OBJECTS, SETTINGS, CASE].contains(&stem) && !name.ends_with(".md")))
    };
    Ok(entries(folder)?.into_iter().find(|path| path.is_file() && looks_like_part(path) && !read.contains(path)))
}
