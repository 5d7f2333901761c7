//! The compile cache on disk.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use windlass_core::plugin::limits::Limits;
use windlass_sandbox::{Compiler, Sandbox};

use crate::{guest::*, support::*};

fn only_entry(dir: &Path) -> PathBuf {
    let files = fs::read_dir(dir.join("compiled")).unwrap().map(|entry| entry.unwrap().path());
    let entries: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "cwasm")).collect();
    <[PathBuf; 1]>::try_from(entries).unwrap().into_iter().next().unwrap()
}

#[tokio::test]
async fn a_later_process_needs_no_compiler_for_what_was_packaged() {
    let (first, dir) = sandbox();
    let guest = Guest { describes: Some(manifest()), ..Guest::default() };
    let plugin = first.package(guest.core_module()).await.unwrap().component;
    let no_compiler = Compiler::ChildProcess { program: dir.path().join("missing"), args: Vec::new() };
    let second = Sandbox::new(dir.path().into(), no_compiler).unwrap();
    Subject::load(&second, plugin).await.desire(Limits::default()).await.unwrap();
    assert_says(second.load(desiring("nop").plugin()).await.unwrap_err(), &["compiler process cannot start"]);
}

#[tokio::test]
async fn a_damaged_entry_is_compiled_again_into_a_new_file() {
    let (sandbox, dir) = sandbox();
    drop(sandbox.load(Guest::default().plugin()).await.unwrap());
    let damages: [fn(&mut Vec<u8>); 3] = [|bytes| bytes[5000] ^= 1, |bytes| bytes.truncate(5000), Vec::clear];
    for damage in damages {
        let entry = only_entry(dir.path());
        let sound = fs::read(&entry).unwrap();
        let mut damaged = sound.clone();
        damage(&mut damaged);
        fs::write(&entry, damaged).unwrap();
        let old_file = fs::File::open(&entry).unwrap();

        Subject::load(&sandbox, Guest::default().plugin()).await.desire(Limits::default()).await.unwrap();
        assert!(fs::read(only_entry(dir.path())).unwrap() == sound);
        assert_eq!(old_file.metadata().unwrap().nlink(), 0);
    }
}

#[tokio::test]
async fn clearing_the_cache_disturbs_neither_running_plugins_nor_later_loads() {
    let (sandbox, dir) = sandbox();
    let running = Subject::load(&sandbox, Guest::default().plugin()).await;
    fs::remove_dir_all(dir.path()).unwrap();
    running.desire(Limits::default()).await.unwrap();
    Subject::load(&sandbox, Guest::default().plugin()).await.desire(Limits::default()).await.unwrap();
}

#[test]
fn the_folder_is_made_private_or_refused() {
    let dir = tempfile::tempdir().unwrap();
    let compiled = dir.path().join("compiled");
    fs::create_dir(&compiled).unwrap();
    fs::set_permissions(&compiled, fs::Permissions::from_mode(0o777)).unwrap();
    Sandbox::new(dir.path().into(), Compiler::InProcess).unwrap();
    assert_eq!(fs::metadata(&compiled).unwrap().mode() & 0o777, 0o700);

    let file = dir.path().join("file");
    fs::write(&file, "").unwrap();
    assert_says(Sandbox::new(file, Compiler::InProcess).err().unwrap(), &["not usable", "--cache-dir"]);
}
