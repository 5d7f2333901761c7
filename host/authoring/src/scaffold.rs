//! A new plugin project, with its own copy of the SDK.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use windlass_core::text::is_dns_label;

use crate::build::{self, Files, Language, Project, SDK_DIR, cannot};

/// Stands for the plugin's name in the templates.
const PLACEHOLDER: &str = "my-plugin";
const NAME_BYTES: usize = 40;

/// The SDKs are on no registry, so the binary carries them.
pub struct Sdks {
    pub rust: Files,
    pub python: Files,
    /// It is added while a project is built, and never copied into one.
    pub go: Files,
    /// The versions of crates with which the Rust SDK is tested. Cargo drops the others at the first build.
    pub cargo_lock: &'static str,
}

impl Sdks {
    fn files(&self, language: Language) -> Result<Files, Error> {
        match language {
            Language::Rust => Ok(self.rust),
            Language::Python => Ok(self.python),
            Language::Go => Err(Error::Go),
        }
    }
}

const COMMON: Files = &[
    ("README.md", include_str!("../templates/common/README.md")),
    ("sample.yaml", include_str!("../templates/common/sample.yaml")),
    ("cases/welcome/objects.yaml", include_str!("../templates/common/sample.yaml")),
    ("cases/welcome/expected.yaml", include_str!("../templates/common/expected.yaml")),
];

struct Template {
    files: Files,
    source: &'static str,
    setup: &'static str,
}

const RUST: Template = Template {
    files: &[
        (".gitignore", include_str!("../templates/rust/gitignore")),
        (".cargo/config.toml", include_str!("../templates/rust/config.toml")),
        ("Cargo.toml", include_str!("../templates/rust/Cargo.toml.in")),
        ("src/lib.rs", include_str!("../templates/rust/lib.rs")),
    ],
    source: "src/lib.rs",
    setup: "rustup target add wasm32-unknown-unknown",
};

const PYTHON: Template = Template {
    files: &[
        (".gitignore", include_str!("../templates/python/gitignore")),
        ("pyproject.toml", include_str!("../templates/python/pyproject.toml.in")),
        ("plugin.py", include_str!("../templates/python/plugin.py")),
    ],
    source: "plugin.py",
    setup: "python3 -m venv .venv && .venv/bin/pip install 'componentize-py~=0.25.1'",
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} cannot name a plugin; use up to {NAME_BYTES} lower-case letters, digits and inner hyphens, \
         starting with a letter"
    )]
    Name(String),
    #[error("{} exists and is not an empty folder; choose another name", .0.display())]
    Taken(PathBuf),
    #[error("a Go operator becomes a resident plugin, which has no copy of an SDK; just run `windlass build` on it")]
    Go,
    #[error(transparent)]
    Project(#[from] build::Error),
}

/// Makes the project in `dir`, whose last part names the plugin. No existing file is changed.
pub fn create(dir: &Path, language: Language, sdks: &Sdks) -> Result<String, Error> {
    let absolute = std::path::absolute(dir).unwrap_or_default();
    let name = absolute.file_name().unwrap_or(dir.as_os_str()).to_string_lossy().into_owned();
    if !is_dns_label(&name) || name.len() > NAME_BYTES || !name.starts_with(char::is_alphabetic) {
        return Err(Error::Name(name));
    }
    if !is_free(dir) {
        return Err(Error::Taken(dir.into()));
    }
    sdks.files(language)?;
    let template = if language == Language::Rust { RUST } else { PYTHON };
    for (path, text) in COMMON.iter().chain(template.files) {
        let text = text.replace("@SETUP@", template.setup).replace("@SOURCE@", template.source);
        write(&dir.join(path), &text.replace(PLACEHOLDER, &name))?;
    }
    if language == Language::Rust {
        write(&dir.join("Cargo.lock"), sdks.cargo_lock)?;
    }
    update_sdk(dir, sdks)?;
    Ok(name)
}

/// A repository that was just initialised counts as empty.
fn is_free(dir: &Path) -> bool {
    match fs::read_dir(dir) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// Replaces the project's copy of the SDK, and returns its folder.
pub fn update_sdk(dir: &Path, sdks: &Sdks) -> Result<PathBuf, Error> {
    let files = sdks.files(Project::open(dir)?.language())?;
    let sdk = dir.join(SDK_DIR);
    if sdk.symlink_metadata().is_ok() {
        fs::remove_dir_all(&sdk).map_err(cannot("replace", &sdk))?;
    }
    for (path, text) in files {
        write(&sdk.join(path), text)?;
    }
    Ok(sdk)
}

fn write(file: &Path, text: &str) -> Result<(), build::Error> {
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text)).map_err(cannot("write", file))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SDKS: Sdks = Sdks { rust: &[("src/lib.rs", "new")], python: &[], go: &[], cargo_lock: "" };

    #[test]
    fn a_bad_name_or_a_folder_in_use_is_refused_and_nothing_is_written() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["Web", "web_site", "2web", "web-", "wéb", "a\"b", &"a".repeat(41), "web/.."] {
            let error = create(&dir.path().join(name), Language::Rust, &SDKS);
            assert!(matches!(error, Err(Error::Name(_))), "{name}: {error:?}");
        }
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);

        let readme = dir.path().join("web/README.md");
        write(&readme, "mine").unwrap();
        assert!(matches!(create(&dir.path().join("web"), Language::Rust, &SDKS), Err(Error::Taken(_))));
        assert_eq!(fs::read_to_string(readme).unwrap(), "mine");
    }

    #[test]
    fn updating_replaces_the_sdk_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let project = dir.path().join("a".repeat(40));
        create(&project, Language::Rust, &Sdks { rust: &[("src/old.rs", "old")], ..SDKS }).unwrap();
        fs::write(project.join("src/lib.rs"), "mine").unwrap();

        let sdk = update_sdk(&project, &SDKS).unwrap();
        assert!(!sdk.join("src/old.rs").exists());
        assert_eq!(fs::read_to_string(sdk.join("src/lib.rs")).unwrap(), "new");
        assert_eq!(fs::read_to_string(project.join("src/lib.rs")).unwrap(), "mine");
    }
}
