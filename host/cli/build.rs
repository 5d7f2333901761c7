//! Lists the SDKs' files for `windlass new` and `windlass build`. They are embedded here, in the last crate to be built, so that editing an
//! SDK rebuilds nothing else of the host.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("../..").canonicalize()?;
    let sdk = |folder: &str, parts: &[&str]| -> io::Result<String> {
        let mut files = entries(&root, "wit")?;
        for part in parts {
            files += &entries(&root.join("plugins").join(folder), part)?;
        }
        Ok(files)
    };
    let rust = sdk("sdk-rust", &["Cargo.toml", "src"])?;
    let python = sdk("sdk-python", &["windlass", "windlass_entry.py"])?;
    let shim = root.join("plugins/sdk-go");
    // In Go, no file names the others of its package.
    println!("cargo::rerun-if-changed={}", shim.join("windlassshim").display());
    let go = entries(&shim, "windlassshim")?;
    let lock = root.join("Cargo.lock");
    let sdks =
        format!("Sdks {{ rust: &[{rust}], python: &[{python}], go: &[{go}], cargo_lock: include_str!({lock:?}) }}");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("sdks.rs"), sdks)
}

/// A pair of name and `include_str!` for the file `name` in `base`, or for each source file under that folder.
fn entries(base: &Path, name: &str) -> io::Result<String> {
    let path = base.join(name);
    if !path.is_dir() {
        // Folders are not watched, because Python litters them. A new file comes with an edit to one that names it.
        println!("cargo::rerun-if-changed={}", path.display());
        return Ok(format!("({name:?}, include_str!({path:?})),\n"));
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(path)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.') && !name.ends_with('~') && name != "__pycache__");
    // Only Go operators are resident, and their shim's tests are of no use in a project.
    names.retain(|inner| !inner.ends_with("_test.go") && (name, inner.as_str()) != ("wit", "resident"));
    names.sort();
    names.iter().map(|inner| entries(base, &format!("{name}/{inner}"))).collect()
}
