//! What a process uses, from `/proc`.

use std::{
    fs,
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::Duration,
};

use windlass_cluster_tests::{eventually_within, patience};

/// Linux reports CPU time in this unit whatever its own tick.
const TICKS_A_SECOND: f64 = 100.0;
const QUIET_FOR: Duration = Duration::from_secs(1);
const SAMPLE_EVERY: Duration = Duration::from_millis(200);

/// The value on a line `NAME: VALUE`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, rest)| rest.trim())
}

pub fn megabytes(text: &str, name: &str) -> Option<f64> {
    Some(field(text, name)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_else(|error| panic!("process {pid} has gone: {error}"))
}

/// User and system time, with that of the children that have ended.
pub fn cpu_seconds(pids: &[u32]) -> f64 {
    pids.iter().map(|pid| ticks(&read(*pid, "stat"))).sum::<u64>() as f64 / TICKS_A_SECOND
}

/// Fields 14 to 17. The second is the program's name, which may hold spaces.
fn ticks(stat: &str) -> u64 {
    let (_, from_third) = stat.rsplit_once(") ").expect("a line of /proc/PID/stat");
    from_third.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// Waits for a second in which the processes use no more than this share of a core.
pub fn wait_quiet(what: &str, pids: &[u32], share: f64) {
    eventually_within(patience() * 5, &format!("{what} to be quiet"), || {
        let before = cpu_seconds(pids);
        thread::sleep(QUIET_FOR);
        cpu_seconds(pids) - before <= share * QUIET_FOR.as_secs_f64()
    });
}

/// In MB.
pub struct Memory {
    pub resident: f64,
    pub peak_resident: f64,
    /// Resident and not backed by a file, so the kernel can neither share nor drop it.
    pub private: f64,
}

impl Memory {
    pub fn of(pid: u32) -> Self {
        let status = read(pid, "status");
        let of = |name| megabytes(&status, name).unwrap_or_else(|| panic!("process {pid} has ended"));
        Self { resident: of("VmRSS"), peak_resident: of("VmHWM"), private: of("RssAnon") + of("RssShmem") }
    }
}

/// Also returns the most private memory seen meanwhile, of which the kernel keeps no record.
pub fn with_peak_private<T>(pid: u32, work: impl FnOnce() -> T) -> (T, f64) {
    thread::scope(|scope| {
        let (working, ended) = channel::<()>();
        let sampler = scope.spawn(move || {
            let mut peak = Memory::of(pid).private;
            while ended.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(Memory::of(pid).private);
            }
            peak
        });
        let result = work();
        drop(working);
        (result, sampler.join().unwrap())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_includes_children_whatever_the_program_is_called() {
        assert_eq!(ticks("42 (a) b) S 1 42 42 0 -1 4194304 90 80 70 60 1000 200 30 4 20 0 1"), 1234);
    }
}
