//! The versions of Go and of controller-runtime that the shim works with.

use std::ops::RangeInclusive;

use super::{
    Error,
    main_package::no_manager,
    packages::{MANAGER, Module, Packages},
};

/// Minors of Go 1. The shim uses internals of the runtime, so a later one is not tried.
pub const GO: RangeInclusive<u32> = 24..=26;
/// Minors of controller-runtime 0. A later one is tried.
pub const RUNTIME: RangeInclusive<u32> = 19..=25;
/// controller-runtime 0.19 goes with client-go 0.31.
const CLIENT_AHEAD: u32 = 12;

pub fn check_toolchain(version: &str) -> Result<(), Error> {
    match minor(version, "go1.") {
        Some(minor) if GO.contains(&minor) => Ok(()),
        _ => Err(Error::Toolchain(if version.is_empty() { "an old Go".into() } else { version.into() })),
    }
}

/// Takes the version in the `go` line of `go.mod`.
pub fn check_required(version: &str) -> Result<(), Error> {
    match minor(version, "1.") {
        Some(minor) if minor > *GO.end() => Err(Error::NewGo(version.into())),
        _ => Ok(()),
    }
}

fn minor(version: &str, prefix: &str) -> Option<u32> {
    version.strip_prefix(prefix)?.split(|each: char| !each.is_ascii_digit()).next()?.parse().ok()
}

#[derive(Debug)]
pub struct Versions {
    /// Of controller-runtime.
    pub runtime: String,
    /// Whether that is later than any that the shim is known to work with.
    pub is_new: bool,
    pub client_minor: u32,
}

impl Versions {
    pub fn of(packages: &Packages) -> Result<Self, Error> {
        let version = |package| packages.get(package)?.module.as_ref().map(version_in_use);
        let runtime = version(MANAGER).ok_or_else(|| no_manager(packages))?;
        // A folder or a commit has no version, or 0.0.
        let known = |version: &str| minor(version, "v0.").filter(|minor| *minor > 0);
        if known(runtime).is_some_and(|minor| minor < *RUNTIME.start()) {
            return Err(Error::OldRuntime(runtime.into()));
        }
        let runtime_minor = known(runtime).unwrap_or(*RUNTIME.end());
        Ok(Self {
            runtime: if runtime.is_empty() { "from a folder".into() } else { runtime.into() },
            is_new: runtime_minor > *RUNTIME.end() || minor(runtime, "v").is_some_and(|major| major > 0),
            client_minor: version("k8s.io/client-go/rest").and_then(known).unwrap_or(runtime_minor + CLIENT_AHEAD),
        })
    }
}

/// A fork numbers its versions as it likes, so the one that it replaces says more.
fn version_in_use(module: &Module) -> &str {
    &module.replace.as_deref().filter(|replacement| replacement.path == module.path).unwrap_or(module).version
}
