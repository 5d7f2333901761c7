//! Compiles a component, by default in a process of its own: the compiler's memory then goes back to the system, and
//! a component that exhausts it takes nothing else down.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{io::AsyncWriteExt, process::Command};
use windlass_core::{
    plugin::limits::{COMPONENT_BYTES, KIB, MIB},
    text::cut,
};

use crate::{
    cgroup,
    engine::AddressSpace,
    error::{LoadError, one_line},
};

pub(crate) const DEADLINE: Duration = Duration::from_secs(15 * 60);
const MEMORY_BYTES: u64 = 4096 * MIB as u64;
const OUTPUT_BYTES: u64 = 1024 * MIB as u64;
/// Each thread adds to the compiler's peak memory.
const THREADS: usize = 4;
const NICENESS: i32 = 5;

#[derive(Clone, Debug)]
pub enum Compiler {
    /// A program that calls [`compile_as_child`] with the one argument that follows `args`.
    ChildProcess {
        program: PathBuf,
        args: Vec<OsString>,
    },
    InProcess,
}

impl Compiler {
    /// The running program's hidden subcommand `compile`.
    pub fn this_program() -> Self {
        // This link leads to the running binary even after an upgrade has replaced it on disk.
        let link = Path::new("/proc/self/exe");
        let program = if link.exists() { Ok(link.to_owned()) } else { std::env::current_exe() };
        program.map_or(Self::InProcess, |program| Self::ChildProcess { program, args: vec!["compile".into()] })
    }

    pub(crate) async fn compile(&self, space: AddressSpace, code: Vec<u8>, output: File) -> Result<(), LoadError> {
        let compiled = match self {
            Self::InProcess => tokio::task::spawn_blocking(move || compile(space, &code, output))
                .await
                .unwrap_or_else(|crash| Err(crash.to_string())),
            Self::ChildProcess { program, args } => {
                let mut command = Command::new(program);
                command.args(args).arg(space.name()).stdout(output);
                tokio::time::timeout(DEADLINE, run_child(command, code))
                    .await
                    .unwrap_or_else(|_| Err(format!("the compiler did not finish in {DEADLINE:?}")))
            }
        };
        compiled.map_err(|why| LoadError::CompileFailed(cut(&why, 2 * KIB)))
    }
}

async fn run_child(mut command: Command, code: Vec<u8>) -> Result<(), String> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(THREADS);
    command.env_clear().env("RAYON_NUM_THREADS", threads.to_string());
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| format!("the compiler process cannot start: {error}"))?;
    let stdin = child.stdin.take();
    let feed = async move {
        // A compiler that stops reading says why when it exits.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(&code).await;
        }
    };
    let ((), ended) = tokio::join!(feed, child.wait_with_output());
    let ended = ended.map_err(|error| format!("the compiler process was lost: {error}"))?;
    let said = one_line(String::from_utf8_lossy(&ended.stderr));
    match (ended.status.code(), said.trim_start_matches("error: ")) {
        (Some(0), _) => Ok(()),
        (_, "") => Err(format!("the compiler process ended with {}", ended.status)),
        (_, said) => Err(said.to_owned()),
    }
}

fn compile(space: AddressSpace, code: &[u8], mut output: impl Write) -> Result<(), String> {
    let compiled = space.engine().map_err(one_line)?.precompile_component(code).map_err(one_line)?;
    output
        .write_all(&compiled)
        .and_then(|()| output.flush())
        .map_err(|error| format!("the result cannot be written to the cache folder: {error}"))
}

/// The compiler process: limits itself, then compiles standard input to standard output.
pub fn compile_as_child(address_space: &str) -> Result<(), String> {
    let space = AddressSpace::named(address_space).ok_or("only the host runs this command")?;
    limit_this_process().map_err(|error| format!("the compiler cannot limit itself: {error}"))?;
    let mut code = Vec::new();
    io::stdin().take(COMPONENT_BYTES as u64).read_to_end(&mut code).map_err(one_line)?;
    compile(space, &code, io::stdout().lock())
}

fn limit_this_process() -> io::Result<()> {
    // When a container runs out of memory, all of its processes may be killed. The compiler must fail before that, and
    // leave a quarter of the room to the passes that run meanwhile.
    let memory = cgroup::free_memory().map_or(MEMORY_BYTES, |free| (free / 4 * 3).min(MEMORY_BYTES));
    let limits = [
        (Resource::Data, memory),
        (Resource::Fsize, OUTPUT_BYTES),
        (Resource::Cpu, DEADLINE.as_secs()),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        let limit = Some(getrlimit(resource).current.map_or(limit, |inherited| inherited.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // Courtesies to the host, which not every system allows: yield the CPU, and be the first to go if memory runs out.
    let _ = rustix::process::nice(NICENESS);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}
