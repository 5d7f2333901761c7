//! The packages of a program, as `go list` reports them.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::tool::{Go, json};
use crate::build;

pub const RUNTIME_MODULE: &str = "sigs.k8s.io/controller-runtime";
pub const MANAGER: &str = "sigs.k8s.io/controller-runtime/pkg/manager";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Package {
    pub import_path: String,
    pub name: String,
    pub dir: PathBuf,
    pub go_files: Vec<String>,
    /// Left out by build constraints, or for using cgo.
    pub ignored_go_files: Vec<String>,
    pub imports: Vec<String>,
    pub module: Option<Module>,
    pub error: Option<Problem>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Module {
    pub path: String,
    pub version: String,
    /// The project's, or another of its workspace.
    pub main: bool,
    pub replace: Option<Box<Module>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Problem {
    pub pos: String,
    pub err: String,
}

impl Package {
    /// Whether its source is the user's: in the module, in its workspace, or in a folder that replaces a module.
    pub fn is_own(&self) -> bool {
        self.module.as_ref().is_some_and(|module| {
            let is_folder = module.replace.as_ref().is_some_and(|it| it.version.is_empty());
            module.path != RUNTIME_MODULE && (module.main || is_folder)
        })
    }

    pub fn is_excluded(&self) -> bool {
        self.error.as_ref().is_some_and(|problem| problem.err.contains("build constraints exclude all Go files"))
    }
}

/// By import path.
pub struct Packages(BTreeMap<String, Package>);

impl FromIterator<Package> for Packages {
    fn from_iter<I: IntoIterator<Item = Package>>(packages: I) -> Self {
        Self(packages.into_iter().map(|package| (package.import_path.clone(), package)).collect())
    }
}

impl Packages {
    /// Those that match the pattern and all that they import, including those with errors.
    pub async fn of(go: &Go, pattern: &str, overlay: Option<&Path>) -> Result<Self, build::Error> {
        Ok(list(go, &["-deps", "--", pattern], overlay).await?.into_iter().collect())
    }

    pub fn get(&self, path: &str) -> Option<&Package> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Package> {
        self.0.values()
    }

    /// A shortest chain of imports, with both ends.
    pub fn chain<'a>(&'a self, from: &'a str, to: &str) -> Option<Vec<&'a str>> {
        let mut importers = BTreeMap::from([(from, None)]);
        let mut queue = VecDeque::from([from]);
        while let Some(path) = queue.pop_front() {
            if path == to {
                let mut chain = Vec::from_iter(std::iter::successors(Some(path), |path| importers[path]));
                chain.reverse();
                return Some(chain);
            }
            for import in self.get(path).iter().flat_map(|package| &package.imports) {
                importers.entry(import).or_insert_with(|| {
                    queue.push_back(import);
                    Some(path)
                });
            }
        }
        None
    }
}

pub async fn list(go: &Go, arguments: &[&str], overlay: Option<&Path>) -> Result<Vec<Package>, build::Error> {
    let fields = "-json=ImportPath,Name,Dir,GoFiles,IgnoredGoFiles,Imports,Module,Error";
    json("list", go.for_wasm("list", overlay).args(["-e", fields]).args(arguments)).await
}
