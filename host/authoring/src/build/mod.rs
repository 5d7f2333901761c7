//! From a project's sources to a plugin file.

mod error;
mod go;
mod layout;
mod python;
mod rust;
mod sources;

use std::{
    fs,
    path::{Path, PathBuf},
};

use windlass_core::{
    plugin::{limits::COMPONENT_BYTES, manifest::Manifest},
    text::is_dns_subdomain,
};
use windlass_sandbox::{LoadError, Package, Sandbox};

use self::layout::OUTPUT_DIR;
pub use self::{
    error::Error,
    layout::{Files, Language},
    sources::Sources,
};
pub(crate) use self::{error::cannot, layout::SDK_DIR};
use crate::{documents::to_yaml, files::replace};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default `dist/NAME.wasm` in the project.
    pub output: Option<PathBuf>,
    /// A folder for the CRDs. If neither this nor `output` is set, `dist/crds` in the project, except for Go.
    pub crds: Option<PathBuf>,
    /// For Rust; by default `wasm32-unknown-unknown`.
    pub target: Option<String>,
    /// For Go, the package with the manager's `main`; by default it is searched for.
    pub main: Option<String>,
    /// For Go, the package that connects the program to the host.
    pub go_shim: Files,
}

#[derive(Clone, Debug)]
pub struct Built {
    pub file: PathBuf,
    pub manifest: Manifest,
    pub crd_files: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Project {
    dir: PathBuf,
    language: Language,
}

impl Project {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let markers = [("Cargo.toml", Language::Rust), ("plugin.py", Language::Python), ("go.mod", Language::Go)];
        match markers.into_iter().find(|(marker, _)| dir.join(marker).is_file()) {
            Some((_, language)) => Ok(Self { dir: dir.to_owned(), language }),
            None => Err(Error::NotAProject(std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned()))),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn language(&self) -> Language {
        self.language
    }

    /// The source files as they are now. When two answers differ, a build is due.
    pub fn sources(&self) -> Sources {
        Sources::of(&self.dir, self.language)
    }

    /// The compiler's messages go to standard error. A failed build leaves the previous plugin file as it was.
    pub async fn build(&self, sandbox: &Sandbox, options: &Options) -> Result<Built, Error> {
        let dir = self.dir.canonicalize().map_err(cannot("open", &self.dir))?;
        let scratch = tempfile::tempdir().map_err(cannot("write in", &std::env::temp_dir()))?;
        let project = self.dir.strip_prefix(".").unwrap_or(&self.dir);
        let wasm = match self.language {
            Language::Rust | Language::Python if options.main.is_some() => return Err(Error::MainWithoutGo),
            Language::Python | Language::Go if options.target.is_some() => return Err(Error::TargetWithoutRust),
            // The project has its CRDs as files already.
            Language::Go => {
                return write(go::build(&dir, scratch.path(), options).await?, project, options.crds.clone(), options);
            }
            Language::Rust => rust::compile(&dir, options.target.as_deref()).await?,
            Language::Python => python::compile(&dir, scratch.path()).await?,
        };
        anstream::eprintln!("   Packaging {}", dir.display());
        package(sandbox, &wasm, project, options).await
    }
}

/// Makes a plugin of a module or component that is already built. Default paths are within `project`.
pub async fn package(sandbox: &Sandbox, wasm: &Path, project: &Path, options: &Options) -> Result<Built, Error> {
    let refused = |cause| Error::Package { file: wasm.to_owned(), cause };
    let size = fs::metadata(wasm).map_err(cannot("read", wasm))?.len() as usize;
    if size > COMPONENT_BYTES {
        return Err(refused(LoadError::TooLarge(size)));
    }
    let package = sandbox.package(fs::read(wasm).map_err(cannot("read", wasm))?).await.map_err(refused)?;
    for line in &package.log {
        anstream::eprintln!("{}", line.message);
    }
    let crd_dir =
        options.crds.clone().or_else(|| options.output.is_none().then(|| project.join(OUTPUT_DIR).join("crds")));
    write(package, project, crd_dir, options)
}

fn write(package: Package, project: &Path, crd_dir: Option<PathBuf>, options: &Options) -> Result<Built, Error> {
    let dist = project.join(OUTPUT_DIR);
    let crd_files = crd_dir.map_or(Ok(Vec::new()), |dir| write_crds(&package.manifest, &dir))?;
    let file = options.output.clone().unwrap_or_else(|| dist.join(format!("{}.wasm", package.manifest.name)));
    replace(&file, &package.component).map_err(cannot("write", &file))?;
    Ok(Built { file, manifest: package.manifest, crd_files })
}

fn write_crds(manifest: &Manifest, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let write = |crd: &serde_json::Value| {
        // The name becomes part of a path, and the plugin may be someone else's.
        let name = crd["metadata"]["name"].as_str().unwrap_or_default();
        if !is_dns_subdomain(name) {
            return Err(Error::CrdName(name.into()));
        }
        let file = dir.join(format!("{name}.yaml"));
        replace(&file, to_yaml(crd).as_bytes()).map_err(cannot("write", &file))?;
        Ok(file)
    };
    manifest.crds.iter().map(write).collect()
}
