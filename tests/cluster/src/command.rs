//! Running `windlass` and other programs.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    thread,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{
    assert_mentions, eventually_within,
    files::{SCRATCH, parse_yaml, repo, temp_dir, windlass_binary},
    patience,
};

/// `windlass`, or a tool from `KUBEBUILDER_ASSETS`, `.tools/bin` or `PATH`. It knows no cluster until given one.
pub fn command(program: &str) -> Command {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = assets.into_iter().chain([repo(".tools/bin")]).chain(env::split_paths(&inherited));
    let mut command = if program == "windlass" { Command::new(windlass_binary()) } else { Command::new(program) };
    command.env("PATH", env::join_paths(path).unwrap()).env("NO_COLOR", "1");
    command.env("KUBECONFIG", SCRATCH.path().join("no-kubeconfig")).env("KUBECACHEDIR", SCRATCH.path().join("kubectl"));
    command.env("XDG_CACHE_HOME", repo("target/test-cache"));
    for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
        command.env_remove(proxy).env_remove(proxy.to_lowercase());
    }
    command
}

/// Runs `windlass` to its end, with no cluster.
#[track_caller]
pub fn windlass(arguments: &[impl AsRef<OsStr>]) -> Output {
    run(command("windlass").args(arguments))
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Process::spawn(command).wait()
}

#[derive(Debug)]
#[must_use = "say how it should have ended, with `succeeds` or `fails`"]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Output {
    /// Asserts exit code 0, and returns the standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.status.success(), "{} ended with {}:\n{}{}", self.command, self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// As [`Self::succeeds`], parsed as YAML or JSON documents.
    #[track_caller]
    pub fn documents(self) -> Vec<Value> {
        parse_yaml(&self.succeeds())
    }

    /// Asserts an orderly failure that mentions each of the words, and returns all that was printed.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> String {
        let text = self.stdout + &self.stderr;
        let orderly = self.status.code().is_some_and(|code| code != 0) && !text.contains("panicked at");
        assert!(orderly, "{} should have failed in order and ended with {}:\n{text}", self.command, self.status);
        assert_mentions(&text, words);
        text
    }
}

/// A program in the background. It is killed when this is dropped or the test process ends, and the end of its output
/// is shown if the test fails.
pub struct Process {
    child: Mutex<Child>,
    folder: PathBuf,
    command: String,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let folder = temp_dir();
        command.stdout(File::create(folder.join("stdout")).unwrap());
        command.stderr(File::create(folder.join("stderr")).unwrap());
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let text = format!("`{}`", words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "));
        match SCRATCH.spawn(command) {
            Ok(child) => Self { child: Mutex::new(child), folder, command: text },
            Err(error) => panic!("cannot start {text}: {error}; `make tools` installs what the tests need"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(stream)).unwrap()).into_owned()
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// The standard output so far, followed by the standard error.
    pub fn log(&self) -> String {
        self.stdout() + &self.read("stderr")
    }

    /// Waits for a line that holds all of the words, and returns it.
    #[track_caller]
    pub fn wait_log(&self, words: &[&str]) -> String {
        eventually_within(patience() * 2, &format!("a line with {words:?} from {}", self.command), || {
            let ended = self.status();
            let line = self.log().lines().find(|line| words.iter().all(|word| line.contains(word))).map(String::from);
            assert!(line.is_some() || ended.is_none(), "{} ended before it printed {words:?}", self.command);
            line
        })
    }

    /// None while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Waits for it to end by itself. This is patient, since commands compile things.
    #[track_caller]
    pub fn wait(&self) -> Output {
        let status = eventually_within(patience() * 5, &format!("{} to end", self.command), || self.status());
        Output { status, stdout: self.stdout(), stderr: self.read("stderr"), command: self.command.clone() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let status = self.status().map_or_else(|| "was running".into(), |status| format!("ended with {status}"));
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().map(|line| &line[..line.floor_char_boundary(1000)]).collect();
            eprintln!("---- {} {status}:\n{}", self.command, lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
