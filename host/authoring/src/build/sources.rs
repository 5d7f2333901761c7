//! The files that a build depends on.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::layout::{Language, OUTPUT_DIR};

/// Also ends the walk through a link that leads back up.
const DEPTH: usize = 12;
/// At the top of a project, these hold no source.
const OTHER_FOLDERS: [&str; 4] = [OUTPUT_DIR, "target", "cases", "samples"];

/// Each source file with its time and size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources(BTreeMap<PathBuf, (Option<SystemTime>, u64)>);

impl Sources {
    pub(super) fn of(project: &Path, language: Language) -> Self {
        let mut sources = Self::default();
        sources.walk(project, language, 0);
        sources
    }

    /// A file that goes during the walk is left out, and the next walk settles it.
    fn walk(&mut self, dir: &Path, language: Language, depth: usize) {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            let Ok(metadata) = fs::metadata(&path) else { continue };
            let is_temporary = name.starts_with(['.', '#']) || name.ends_with('~') || name == "__pycache__";
            if is_temporary
                || (depth == 0 && OTHER_FOLDERS.contains(&name.as_str()))
                || (language == Language::Go && is_beside_go_program(&name, depth))
            {
                continue;
            }
            if metadata.is_dir() && depth < DEPTH {
                self.walk(&path, language, depth + 1);
            } else if metadata.is_file() && (depth > 0 || is_top_level_source(&name, language)) {
                self.0.insert(path, (metadata.modified().ok(), metadata.len()));
            }
        }
    }
}

/// Logs, notes and kubeconfigs collect at the top of a project. Deeper down, any file may be included by the code.
fn is_top_level_source(name: &str, language: Language) -> bool {
    let endings: &[&str] = match language {
        Language::Rust => &[".toml", ".rs"],
        Language::Python => &[".toml", ".py"],
        Language::Go => &[".go", "go.mod", "go.sum", "go.work", "PROJECT"],
    };
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Tests and tools, and the vendored modules, which are too many to poll and change with `go.mod`.
fn is_beside_go_program(name: &str, depth: usize) -> bool {
    name.ends_with("_test.go")
        || ["testdata", "node_modules"].contains(&name)
        || (depth == 0 && ["bin", "vendor"].contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_builds_and_editors_write_is_not_source() {
        let dir = tempfile::tempdir().unwrap();
        let sources = ["Cargo.toml", "src/dist/page.html", "src/lib.rs"];
        let others = ["Cargo.lock", "dev.log", "dist/a.wasm", "target/a.rs", "src/.lib.rs.swp", "src/lib.rs~"];
        for file in sources.iter().chain(&others).map(|file| dir.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let before = Sources::of(dir.path(), Language::Rust);
        assert!(before.0.keys().eq(&sources.map(|file| dir.path().join(file))), "{before:?}");
        fs::write(dir.path().join("src/lib.rs"), "changed").unwrap();
        assert_ne!(Sources::of(dir.path(), Language::Rust), before);
    }
}
