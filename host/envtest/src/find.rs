//! Finding programs and ports on this machine.

use std::{
    env,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::error::Error;

/// Looks in `KUBEBUILDER_ASSETS`, on `PATH`, and in `.tools/bin` in the working directory or above this
/// executable.
pub fn find_program(name: &str) -> Result<PathBuf, Error> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let executable = env::current_exe().unwrap_or_default();
    let tools = [PathBuf::new()].into_iter().chain(executable.ancestors().skip(1).map(PathBuf::from));
    assets
        .into_iter()
        .chain(env::split_paths(&path))
        .filter(|folder| !folder.as_os_str().is_empty())
        .chain(tools.map(|folder| folder.join(".tools/bin")))
        .map(|folder| folder.join(name))
        .find(|file| file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0))
        .and_then(|file| std::path::absolute(file).ok())
        .ok_or_else(|| Error::Missing(name.into()))
}

/// A loopback port that is free now. It lies below those that the kernel gives to outgoing connections, so it stays
/// free while a server restarts. Ports are taken in turn, since the one before may not have been bound yet.
pub fn free_port() -> Result<u16, Error> {
    const PORTS: Range<u16> = 12_000..30_000;
    // Another process most likely starts far away.
    static TURN: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..PORTS.len()).into());
    (0..1000)
        .map(|_| PORTS.start + (TURN.fetch_add(1, Ordering::Relaxed) % PORTS.len()) as u16)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .ok_or(Error::NoPort)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_not_given_out_again_before_it_is_bound() {
        let ports = std::collections::HashSet::<_>::from_iter((0..2000).map(|_| free_port().unwrap()));
        assert_eq!(ports.len(), 2000);
    }

    #[test]
    fn a_missing_program_comes_with_the_remedy() {
        let message = find_program("no-such-server").unwrap_err().to_string();
        assert!(message.starts_with("no-such-server was not found") && message.contains("make tools"), "{message}");
    }
}
