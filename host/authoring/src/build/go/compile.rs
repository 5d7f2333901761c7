//! Runs `go build`, and explains its failure.

use std::{collections::BTreeMap, fs, path::Path};

use serde::Deserialize;

use super::{
    Error,
    overlay::{SHIM, Written},
    packages::{Package, Packages},
    tool::{Go, output},
    versions::Versions,
};
use crate::build;

/// Of each dependency that does not compile.
const SHOWN_LINES: usize = 4;
const SHOWN_PACKAGES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    import_path: String,
    output: String,
}

pub async fn run(
    go: &Go,
    module: &str,
    main: &str,
    versions: &Versions,
    overlay: &Written,
    file: &Path,
) -> Result<(), build::Error> {
    let mut command = go.for_wasm("build", Some(&overlay.index));
    // A shared library exports functions, where a program would run and end. The shim links to the runtime's internals.
    command.args(["-json", "-buildmode=c-shared", "-ldflags=-s -w -checklinkname=0", "-o"]).arg(file).arg(main);
    let built = output(&mut command).await?;
    if built.status.success() {
        return Ok(());
    }
    let mut messages = BTreeMap::<String, String>::new();
    for event in serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Event>().map_while(Result::ok) {
        *messages.entry(event.import_path).or_default() += &with_real_paths(&event.output, overlay, &go.dir);
    }
    let packages = Packages::of(go, main, Some(&overlay.index)).await?;
    let (shown, error) = explain(&messages, &packages, main, &format!("{module}/{SHIM}"), versions);
    anstream::eprint!("{shown}");
    Err(error.map_or(build::Error::Failed { program: "go", status: built.status }, Into::into))
}

/// The compiler names the copy of a file, by an absolute or a relative path.
fn with_real_paths(text: &str, overlay: &Written, dir: &Path) -> String {
    let restore = |line: &str| {
        let (file, rest) = line.split_once(".go:")?;
        let name = format!("{}.go", file.rsplit('/').next()?);
        let (path, _) = overlay.copies.iter().find(|(_, copy)| copy.ends_with(&name))?;
        Some(format!("{}:{rest}", path.strip_prefix(dir).unwrap_or(path).display()))
    };
    text.split_inclusive('\n').map(|line| restore(line).unwrap_or_else(|| line.into())).collect()
}

/// Takes the messages by package. Returns those to show as they are, and an error if there is more to say.
pub(super) fn explain(
    messages: &BTreeMap<String, String>,
    packages: &Packages,
    main: &str,
    shim: &str,
    versions: &Versions,
) -> (String, Option<Error>) {
    let (mut shown, mut unfit, mut is_in_shim) = (String::new(), Vec::new(), false);
    for (path, text) in messages {
        let chain = packages.chain(main, path).unwrap_or_default();
        match packages.get(path) {
            Some(package) if !path.starts_with(shim) && is_unfit(package) => {
                unfit.push(describe(package, &chain, text))
            }
            package => {
                // What only the shim imports may be missing from go.sum or vendor/.
                let is_missing = package.is_some_and(|package| package.error.is_some());
                is_in_shim |= path.starts_with(shim) || (is_missing && chain.iter().any(|it| it.starts_with(shim)));
                shown += text;
            }
        }
    }
    let error = match (unfit.len(), is_in_shim) {
        (0, false) => None,
        (0, true) if versions.is_new => Some(Error::NewRuntime(versions.runtime.clone())),
        (0, true) => Some(Error::Shim(versions.runtime.clone())),
        (count, _) => {
            unfit.truncate(SHOWN_PACKAGES);
            unfit.extend((count > SHOWN_PACKAGES).then(|| format!("So do {} more.", count - SHOWN_PACKAGES)));
            Some(Error::NotForWasm(unfit.join("\n")))
        }
    };
    (shown, error)
}

/// Whether the target is to blame, rather than a mistake in the project or a module that is missing.
fn is_unfit(package: &Package) -> bool {
    let is_edited = package.module.as_ref().is_some_and(|module| module.main);
    package.is_excluded() || (package.error.is_none() && (!is_edited || uses_cgo(package)))
}

fn uses_cgo(package: &Package) -> bool {
    let mut sources =
        package.ignored_go_files.iter().filter_map(|name| fs::read_to_string(package.dir.join(name)).ok());
    sources.any(|source| source.lines().any(|line| line.trim().trim_start_matches("import ").starts_with("\"C\"")))
}

fn describe(package: &Package, chain: &[&str], messages: &str) -> String {
    let why = match (uses_cgo(package), package.is_excluded()) {
        (true, _) => ": it uses cgo",
        (false, true) => ": build constraints exclude all of its Go files",
        (false, false) => "",
    };
    let mut text = format!("{} cannot be built for WebAssembly{why}", package.import_path);
    if !package.is_excluded() {
        for line in messages.lines().filter(|line| !line.starts_with('#')).take(SHOWN_LINES) {
            text += &format!("\n    {line}");
        }
    }
    text + "\n  " + &chain.join("\n    imports ")
}
