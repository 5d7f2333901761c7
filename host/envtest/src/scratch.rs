//! A folder and processes that cannot outlive their owner.

use std::{
    fs::Permissions,
    io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

/// A private temporary folder with a process group. Both go when this is dropped, and also when this process ends in
/// any other way, SIGKILL included.
///
/// Two small shells see to that. The *keeper* leads the group and waits on a pipe from us; when the pipe closes it
/// kills the group, itself included. The *sweeper* waits on a pipe from the keeper and then removes the folder.
/// Neither is in our own group, so Ctrl-C at a terminal does not stop them halfway.
#[derive(Debug)]
pub struct Scratch {
    folder: PathBuf,
    keeper: Child,
    sweeper: Child,
}

const KEEPER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// A process that is being killed can still finish creating a file, which makes the first attempt fail.
const SWEEPER: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin");
    command.current_dir("/").stderr(Stdio::null()).process_group(0);
    command
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("windlass-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let (from_keeper, to_sweeper) = io::pipe()?;
        let sweeper = shell(SWEEPER).arg(folder.path()).stdin(from_keeper).stdout(Stdio::null()).spawn()?;
        let keeper = shell(KEEPER).stdin(Stdio::piped()).stdout(to_sweeper).spawn()?;
        Ok(Self { folder: folder.keep(), keeper, sweeper })
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Starts the command in the group, with no standard input.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.stdin(Stdio::null()).process_group(self.keeper.id().cast_signed()).spawn()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `wait` first closes the keeper's pipe.
        let _ = self.keeper.wait();
        let _ = self.sweeper.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn dropping_ends_the_processes_and_removes_the_folder() {
        let scratch = Scratch::new().unwrap();
        let folder = scratch.path().to_owned();
        std::fs::write(folder.join("file"), "text").unwrap();
        let mut child = scratch.spawn(Command::new("sleep").arg("600")).unwrap();
        drop(scratch);
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        assert!(!folder.exists());
    }
}
