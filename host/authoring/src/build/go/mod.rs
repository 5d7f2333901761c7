//! From an operator on controller-runtime to a resident plugin. No file of the project is changed.

mod compile;
mod config;
mod error;
mod identity;
mod main_package;
mod overlay;
mod packages;
mod rewrite;
#[cfg(test)]
mod tests;
mod tool;
mod versions;

use std::{fs, path::Path};

use windlass_core::plugin::limits::{COMPONENT_BYTES, MIB};
use windlass_sandbox::{LoadError, Package};

pub use self::error::Error;
use self::{packages::Packages, tool::Go, versions::Versions};
use crate::build::{self, Options, cannot};

/// `dir` is canonical, as Go matches an overlay's paths by their text.
pub async fn build(dir: &Path, scratch: &Path, options: &Options) -> Result<Package, build::Error> {
    let go = Go::select(dir).await?;
    let module = go.module().await?;
    let main = main_package::find(&go, &module, options.main.as_deref()).await?;
    let packages = Packages::of(&go, &main, None).await?;
    let versions = Versions::of(&packages)?;

    // This comes first because it fails sooner.
    let name = identity::name(dir, &module);
    let (mut manifest, notes) = config::manifest(&go, scratch, &name, &main).await?;

    anstream::eprintln!("   Compiling {main} with {} and controller-runtime {}", go.version, versions.runtime);
    let overlay = overlay::plan(dir, &module, &main, &packages, options.go_shim, versions.client_minor)?;
    let overlay = overlay::write(&overlay, scratch)?;
    let file = scratch.join("plugin.wasm");
    compile::run(&go, &module, &main, &versions, &overlay, &file).await?;

    anstream::eprintln!("   Packaging {}", dir.display());
    let wasm = fs::read(&file).map_err(cannot("read", &file))?;
    let tag = identity::tag(dir).await;
    let packaging = tokio::task::spawn_blocking(move || {
        manifest.version = identity::version(tag.as_deref(), &wasm, &manifest);
        Package::resident(wasm, &manifest)
    });
    let package = packaging.await.expect("packaging does not panic").map_err(|cause| match cause {
        LoadError::TooLarge(bytes) => Error::TooLarge { mib: bytes.div_ceil(MIB), limit: COMPONENT_BYTES / MIB }.into(),
        cause => build::Error::Package { file: dir.to_owned(), cause },
    })?;
    for note in notes {
        anstream::eprintln!("note: {note}");
    }
    Ok(package)
}
