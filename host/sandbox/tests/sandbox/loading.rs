//! Files that are refused, each with its cause and remedy.

use serde_json::{Value, json};
use windlass_core::{
    plugin::limits::{COMPONENT_BYTES, Limits},
    text::sha256_hex,
};
use windlass_sandbox::{Compiler, LoadError, Sandbox, read_manifest, with_manifest};

use crate::{guest::*, support::*};

async fn error(file: impl Into<Vec<u8>>) -> LoadError {
    let (sandbox, _dir) = sandbox();
    sandbox.load(file.into()).await.unwrap_err()
}

fn with_changed_manifest(change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut manifest = manifest();
    change(&mut manifest);
    with_manifest(&Guest::default().component(), manifest.to_string().as_bytes()).unwrap()
}

#[tokio::test]
async fn a_plugin_is_known_by_its_manifest_and_the_hash_of_its_file() {
    let file = Guest::default().plugin();
    let plugin = Subject::of(Guest::default()).await.plugin;
    assert_eq!(*plugin.manifest(), read_manifest(&file).unwrap());
    assert_eq!(plugin.manifest().name, "web");
    assert_eq!(plugin.digest(), format!("sha256:{}", sha256_hex(&file)));
}

#[tokio::test]
async fn other_files_are_refused() {
    let plugin = Guest::default().plugin();
    assert_says(error("").await, &["not a WebAssembly component", "empty", "windlass build"]);
    assert_says(error("kind: Site").await, &["not a WebAssembly component"]);
    assert_says(error(&plugin[..plugin.len() - 1]).await, &["cut short"]);
    assert_says(error(Guest::default().core_module()).await, &["core WebAssembly module", "--from"]);
    assert_says(error(vec![0; COMPONENT_BYTES + 1]).await, &["the limit is 128 MiB"]);
    assert!(matches!(error(vec![0; COMPONENT_BYTES]).await, LoadError::NotAComponent(_)));
}

#[test]
fn no_cut_or_changed_byte_makes_reading_panic() {
    let plugin = Guest::default().plugin();
    for at in 0..plugin.len() {
        assert!(read_manifest(&plugin[..at]).is_err());
        let mut changed = plugin.clone();
        changed[at] ^= 0xff;
        let _ = read_manifest(&changed);
    }
}

#[tokio::test]
async fn another_world_is_named() {
    let command = wat::parse_str(r#"(component (instance $run) (export "wasi:cli/run@0.2.0" (instance $run)))"#);
    assert_says(error(command.unwrap()).await, &["another world", "wasi:cli/run@0.2.0", "windlass:controller/plugin"]);
}

#[tokio::test]
async fn a_newer_interface_is_named_beside_what_the_host_offers() {
    let offer = "This host offers windlass:controller@1.";
    let next_major = Guest { wit_change: Some(("1.0.0", "2.0.0")), ..Guest::default() };
    assert_says(error(next_major.component()).await, &["reconciler@2.0.0", offer]);
    let new_method = Guest {
        imports: r#"(import "windlass:controller/planning@1.0.0" "[method]child.withdraw" (func (param i32)))"#.into(),
        wit_change: Some(("withdraw", "teleport")),
        ..Guest::default()
    };
    assert_says(error(new_method.plugin()).await, &["[method]child.teleport", offer, "upgrade Windlass"]);
}

#[tokio::test]
async fn a_later_minor_version_runs_if_it_uses_nothing_new() {
    let subject = Subject::of(Guest { wit_change: Some(("1.0.0", "1.3.0")), ..Guest::default() }).await;
    subject.desire(Limits::default()).await.unwrap();
}

#[tokio::test]
async fn the_manifest_must_be_there_once_and_fit_the_component() {
    let (bare, plugin) = (Guest::default().component(), Guest::default().plugin());
    assert_says(error([&plugin[..], &plugin[bare.len()..]].concat()).await, &["more than one manifest"]);
    assert_says(error(bare).await, &["no manifest", "windlass build"]);
    assert_says(error(with_changed_manifest(|m| m["colour"] = json!(1))).await, &["unknown field `colour`"]);
    let finalizing = with_changed_manifest(|m| m["controllers"][0]["finalize"] = json!(true));
    assert_says(error(finalizing).await, &["controller site has `finalize: true`", "export it"]);
}

#[tokio::test]
async fn code_that_does_not_compile_is_refused() {
    let mut plugin = Guest::default().plugin();
    plugin.extend([99, 0]);
    assert_says(error(plugin).await, &["could not be compiled", "section"]);
}

#[tokio::test]
async fn a_compiler_process_that_fails_or_dies_is_reported() {
    let dir = tempfile::tempdir().unwrap();
    for (script, words) in [("echo no room >&2; exit 1", "no room"), ("kill -9 $$", "SIGKILL")] {
        let compiler = Compiler::ChildProcess { program: "/bin/sh".into(), args: vec!["-c".into(), script.into()] };
        let sandbox = Sandbox::new(dir.path().into(), compiler).unwrap();
        assert_says(sandbox.load(Guest::default().plugin()).await.unwrap_err(), &["could not be compiled", words]);
    }
}

#[tokio::test]
async fn one_compiler_runs_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let script = r#"mkdir "$0" && sleep 0.3 && rmdir "$0" && echo alone >&2; exit 1"#;
    let args = vec!["-c".into(), script.into(), dir.path().join("busy").into()];
    let sandbox = Sandbox::new(dir.path().into(), Compiler::ChildProcess { program: "/bin/sh".into(), args }).unwrap();
    let (one, other) = tokio::join!(sandbox.load(Guest::default().plugin()), sandbox.load(desiring("nop").plugin()));
    [one, other].into_iter().for_each(|loaded| assert_says(loaded.unwrap_err(), &["alone"]));
}
