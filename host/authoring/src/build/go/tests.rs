//! The decisions of a Go build, on what `go list` would report.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Value, json};

use super::{
    compile::explain,
    identity,
    main_package::choose,
    overlay,
    packages::{MANAGER, Packages, RUNTIME_MODULE},
    rewrite::{FILTERS, rewrite},
    versions::{Versions, check_required, check_toolchain},
};

const SHIM: &str = "shop/windlassshim";

/// A package is the project's if its path starts with `shop`, and a program if it has `cmd` in it.
fn package(path: &str, imports: &[&str]) -> Value {
    let module = match path {
        MANAGER => json!({"Path": RUNTIME_MODULE, "Version": "v0.21.0"}),
        _ if path.starts_with("shop") => json!({"Path": "shop", "Main": true}),
        _ => json!({"Path": path, "Version": "v1.0.0"}),
    };
    let name = if path.contains("cmd") { "main" } else { "other" };
    json!({"ImportPath": path, "Name": name, "Imports": imports, "Module": module})
}

fn packages(all: impl IntoIterator<Item = Value>) -> Packages {
    all.into_iter().map(|package| serde_json::from_value(package).unwrap()).collect()
}

fn versions(module: Value) -> Result<Versions, String> {
    Versions::of(&packages([json!({"ImportPath": MANAGER, "Module": module})])).map_err(|error| error.to_string())
}

#[test]
fn only_real_uses_of_the_manager_are_rewritten_and_no_line_moves() {
    let source = |package: &str, filters: &str, call: &str| {
        format!(
            "// import m \"{MANAGER}\"\npackage main{package} // é\n\nimport (\n\tm \"{MANAGER}\"\n\t\"{filters}\"\n)\n\n\
             func main() {{\n\t_ = '\"' /* m.New( */\n\t_ = \"\\\" m.New(\" + `m.New(`\n\tx.m.New(); am.New(); m.NewRunnable()\n\
             \t{call}(nil)\n}}\n"
        )
    };
    let import = format!("; import windlassshim \"{SHIM}\"");
    let expected = source(&import, "shop/windlassshim/filters", "windlassshim.\nNewManager") + "\nvar _ = m.New\n";
    assert_eq!(rewrite(&source("", FILTERS, "m.\nNew"), SHIM).unwrap(), expected);
    assert_eq!(rewrite(&source("", "fmt", "manager.New"), SHIM), None);

    for (alias, call) in [("", "manager.New"), (".", "New")] {
        let source = format!("package a\nimport {alias} \"{MANAGER}\"\nfunc (T) New() {{ {call}(nil) }}");
        assert!(rewrite(&source, SHIM).unwrap().contains("func (T) New() { windlassshim.NewManager(nil) }"), "{alias}");
    }
    for cut_short in ["", "package", "package a\nvar b = \"é\\", "package a /* é", "func New"] {
        assert_eq!(rewrite(cut_short, SHIM), None);
    }
}

#[test]
fn the_overlay_has_the_shim_for_this_client_and_only_the_projects_own_files() {
    let dir = tempfile::tempdir().unwrap();
    let placed = |path: &str, folder: &str| {
        let folder = dir.path().join(folder);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("a.go"), format!("package a\nimport \"{FILTERS}\"\n")).unwrap();
        fs::write(folder.join("b.go"), "package a\n").unwrap();
        let mut package = package(path, &[FILTERS]);
        (package["Dir"], package["GoFiles"]) = (json!(folder), json!(["a.go", "b.go"]));
        package
    };
    let packages = packages([placed("shop/cmd", "cmd"), placed("library", "vendor")]);
    let shim = &[
        ("windlassshim/a_client.go", ""),
        ("windlassshim/a_client33.go", ""),
        ("windlassshim/a_client34.go", ""),
        ("windlassshim/a_test.go", ""),
    ];
    let plan = || overlay::plan(dir.path(), "shop", "shop/cmd", &packages, shim, 33);
    let expected = ["cmd/a.go", "cmd/zz_windlass.go", shim[0].0, shim[1].0].map(|name| dir.path().join(name));
    assert_eq!(Vec::from_iter(plan().unwrap().into_keys()), expected);
    fs::create_dir(dir.path().join("windlassshim")).unwrap();
    assert!(plan().unwrap_err().to_string().contains("rename it"));
}

#[test]
fn the_main_package_is_the_one_that_reaches_the_manager() {
    let common = [package("shop/cmd/tool", &[]), package("shop/run", &[MANAGER]), package(MANAGER, &[])];
    let with = |mains: &[&str]| {
        let all = packages(common.clone().into_iter().chain(mains.iter().map(|main| package(main, &["shop/run"]))));
        choose(&all, "shop").unwrap_or_else(|error| error.to_string())
    };
    assert_eq!(with(&["shop/cmd/a"]), "shop/cmd/a");
    assert!(with(&["shop/cmd/a", "shop/cmd/b"]).contains("./cmd/a, ./cmd/b; choose one with --main"));
    assert!(with(&[]).contains("no main package"));
}

#[test]
fn versions_outside_the_range_are_refused_or_tried() {
    for (version, is_supported) in
        [("go1.23.9", false), ("go1.24rc1", true), ("go1.26.8 X:a", true), ("go1.27.0", false)]
    {
        assert_eq!(check_toolchain(version).is_ok(), is_supported, "{version}");
    }
    assert!(check_required("1.22.0").is_ok() && check_required("1.27").is_err());
    let at = |version: &str, replace: Value| {
        versions(json!({"Path": RUNTIME_MODULE, "Version": version, "Replace": replace}))
    };
    assert!(at("v0.18.7", Value::Null).unwrap_err().contains("needs 0.19 or later"));
    assert!(at("v0.26.0", Value::Null).unwrap().is_new);
    assert_eq!(at("v0.18.7", json!({"Path": RUNTIME_MODULE, "Version": "v0.20.1"})).unwrap().client_minor, 32);
    assert_eq!(at("v0.21.0", json!({"Path": "fork", "Version": "v0.1.0"})).unwrap().client_minor, 33);
}

#[test]
fn a_failure_is_laid_at_the_right_door() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("c.go"), "package sqlite\n\nimport \"C\"\n").unwrap();
    let mut sqlite = package("sqlite", &[]);
    sqlite["Error"] = json!({"Err": "build constraints exclude all Go files in there"});
    (sqlite["Dir"], sqlite["IgnoredGoFiles"]) = (json!(dir.path()), json!(["c.go"]));
    let all = packages([
        package("shop/cmd", &["shop/long", "shop/store", "absent", SHIM]),
        package("shop/long", &["shop/store"]),
        package("shop/store", &["flock", "sqlite"]),
        package("flock", &[]),
        package(SHIM, &[]),
        json!({"ImportPath": "absent", "Error": {"Err": "missing go.sum entry"}}),
        sqlite,
    ]);
    let failing = |path: &str, runtime: &str| {
        let messages = BTreeMap::from([(path.into(), "a.go:1: undefined: x\n".into())]);
        let (shown, error) =
            explain(&messages, &all, "shop/cmd", SHIM, &versions(json!({"Version": runtime})).unwrap());
        (!shown.is_empty(), error.map(|error| error.to_string()).unwrap_or_default())
    };
    let (is_shown, error) = failing("flock", "v0.21.0");
    assert!(
        !is_shown && error.contains("undefined: x\n  shop/cmd\n    imports shop/store\n    imports flock\n"),
        "{error}"
    );
    assert!(failing("sqlite", "v0.21.0").1.contains("sqlite cannot be built for WebAssembly: it uses cgo"));
    assert_eq!(failing("shop/store", "v0.21.0"), (true, String::new()));
    assert_eq!(failing("absent", "v0.21.0"), (true, String::new()));
    assert!(failing(SHIM, "v0.26.0").1.contains("the newest that it knows is 0.25"));
}

#[test]
fn any_project_gets_a_valid_name() {
    assert_eq!(identity::name(Path::new("/nonexistent"), "example.com/My_Shop.operator/v2"), "my-shop-operator");
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("PROJECT"), format!("projectName: {}-b", "a".repeat(39))).unwrap();
    assert_eq!(identity::name(dir.path(), "shop"), "a".repeat(39));
}
