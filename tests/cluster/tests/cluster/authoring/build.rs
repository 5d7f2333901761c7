//! What `windlass new` and `windlass build` refuse, and packaging alone.

use super::*;

#[test]
fn a_missing_toolchain_comes_with_the_way_to_get_it() {
    let nothing = temp_dir();
    for (language, remedy) in [("rust", "rustup.rs"), ("python", "pip install")] {
        let project = new_project("bare", language);
        run(windlass_in(&project, &["build"]).env_remove("CARGO").env("PATH", &nothing)).fails(&[remedy]);
    }
}

#[test]
fn a_missing_target_comes_with_the_way_to_get_it() {
    let project = temp_dir();
    let manifest = "[package]\nname = 'bare'\nedition = '2024'\n[lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n";
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("lib.rs"), "").unwrap();
    let mut build = windlass_in(&project, &["build"]);
    build.env_remove("CARGO_TARGET_DIR");
    run(&mut build).fails(&["exports nothing", "Windlass SDK"]);
    // An empty sysroot has no standard library for any target.
    build.env("RUSTFLAGS", format!("--sysroot={}", temp_dir().display()));
    run(&mut build).fails(&["rustup target add wasm32-unknown-unknown"]);
}

#[test]
fn a_python_error_is_shown_with_its_line() {
    let project = new_project("slip", "python");
    edit(&project.join("plugin.py"), "Annotated[str, Field(\"The page's first line.\")]", "bytes");
    run(&mut windlass_in(&project, &["build"])).fails(&["plugin.py", "in PageSpec has no schema"]);
    assert!(!project.join("dist").exists());
}

#[test]
fn a_missing_sdk_can_be_restored() {
    let project = new_project("lost", "python");
    fs::remove_dir_all(project.join("vendor")).unwrap();
    run(&mut windlass_in(&project, &["build"])).fails(&["windlass new --update-sdk"]);
    run(&mut windlass_in(&project, &["new", "--update-sdk", "."])).succeeds();
    let wit = fs::read(project.join("vendor/windlass-sdk/wit/controller.wit")).unwrap();
    assert!(wit == fs::read(repo("wit/controller.wit")).unwrap());
}

#[test]
fn packaging_repeats_itself_and_a_failure_keeps_the_last_file() {
    let (dir, plugin) = (temp_dir(), Plugin::built("hello"));
    let package = |from: &Path| {
        run(&mut windlass_in(&dir, &["build", "--from", from.to_str().unwrap(), "-o", "out.wasm", "--crds", "crds"]))
    };
    package(&plugin.with_manifest(|manifest| manifest["version"] = "stale".into()).file()).succeeds();
    package(&temp_file("notes.wasm", "text")).fails(&["notes.wasm", "not a WebAssembly component"]);
    package(Path::new("absent.wasm")).fails(&["cannot read absent.wasm"]);

    assert!(fs::read(dir.join("out.wasm")).unwrap() == *plugin.bytes);
    let crd = &plugin.manifest()["crds"][0];
    assert_eq!(read_yaml(dir.join(format!("crds/{}.yaml", crd.name()))), std::slice::from_ref(crd));
}
