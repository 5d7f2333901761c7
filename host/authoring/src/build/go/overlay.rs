//! The files that Go is shown in place of, or beside, the project's own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{
    Error,
    packages::{MANAGER, Packages},
    rewrite::{FILTERS, rewrite},
};
use crate::build::{self, Files, cannot};

/// The shim's folder in the module. As a part of the module it needs no line in `go.mod`.
pub const SHIM: &str = "windlassshim";
const ENTRY: &str = "zz_windlass.go";

/// Contents, by the path at which each is to appear.
pub type Overlay = BTreeMap<PathBuf, String>;

pub fn plan(
    dir: &Path,
    module: &str,
    main: &str,
    packages: &Packages,
    shim: Files,
    client_minor: u32,
) -> Result<Overlay, build::Error> {
    let import = format!("{module}/{SHIM}");
    let entry = packages.get(main).ok_or(Error::NoRuntime)?.dir.join(ENTRY);
    if let Some(taken) = [dir.join(SHIM), entry.clone()].into_iter().find(|path| path.exists()) {
        return Err(Error::Taken(taken).into());
    }
    let files = shim.iter().filter(|(name, _)| is_for(name, client_minor));
    let mut overlay: Overlay = files.map(|(name, text)| (dir.join(name), text.to_string())).collect();
    overlay.insert(entry, format!("package main\n\nimport \"{import}\"\n\nfunc init() {{ {SHIM}.Main = main }}\n"));
    let is_concerned = |imports: &[String]| imports.iter().any(|path| path == MANAGER || path == FILTERS);
    for package in packages.iter().filter(|package| package.is_own() && is_concerned(&package.imports)) {
        for file in package.go_files.iter().map(|name| package.dir.join(name)) {
            let source = fs::read_to_string(&file).map_err(cannot("read", &file))?;
            overlay.extend(rewrite(&source, &import).map(|changed| (file, changed)));
        }
    }
    Ok(overlay)
}

/// A file called `*_client33.go` needs client-go 0.33 or later.
fn is_for(name: &str, client_minor: u32) -> bool {
    let Some(stem) = name.strip_suffix(".go").filter(|stem| !stem.ends_with("_test")) else { return false };
    let needed = stem.rsplit_once("_client").and_then(|(_, minor)| minor.parse::<u32>().ok());
    needed.is_none_or(|needed| client_minor >= needed)
}

/// The files in a scratch folder.
pub struct Written {
    /// What `-overlay` takes.
    pub index: PathBuf,
    /// Each file's place in the project, with its copy.
    pub copies: BTreeMap<PathBuf, PathBuf>,
}

pub fn write(overlay: &Overlay, scratch: &Path) -> Result<Written, build::Error> {
    let scratch = scratch.canonicalize().map_err(cannot("open", scratch))?;
    let mut copies = BTreeMap::new();
    for (number, (path, text)) in overlay.iter().enumerate() {
        let copy = scratch.join(format!("overlay-{number}.go"));
        fs::write(&copy, text).map_err(cannot("write", &copy))?;
        copies.insert(path.clone(), copy);
    }
    let texts = copies.iter().map(|(path, copy)| (path.to_string_lossy(), copy.to_string_lossy()));
    let index = scratch.join("overlay.json");
    fs::write(&index, json!({"Replace": BTreeMap::from_iter(texts)}).to_string()).map_err(cannot("write", &index))?;
    Ok(Written { index, copies })
}
