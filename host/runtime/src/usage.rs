//! The `process_*` metrics, under the names that Prometheus's own client libraries use.

use std::fmt::Write;
use std::fs;

use rustix::process::{Resource, getrlimit};

/// OpenMetrics text with no end marker. Empty where there is no `/proc`.
pub(crate) fn metrics() -> String {
    read().unwrap_or_default()
}

fn read() -> Option<String> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // Numbered as in proc(5). The second field is the command, which may hold spaces and brackets.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<f64>().ok();
    let ticks = rustix::param::clock_ticks_per_second() as f64;
    let page = rustix::param::page_size() as f64;
    let boot_time = || {
        let system = fs::read_to_string("/proc/stat").ok()?;
        system.lines().find_map(|line| line.strip_prefix("btime "))?.trim().parse::<f64>().ok()
    };
    let started = boot_time().zip(field(22)).map(|(boot, since)| boot + since / ticks);
    let open_files = fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as f64);
    let max_files = getrlimit(Resource::Nofile).current.map(|limit| limit as f64);

    let mut text = format!(
        "# HELP process_cpu_seconds User and system CPU time spent.\n# TYPE process_cpu_seconds counter\n\
         process_cpu_seconds_total {}\n",
        (field(14)? + field(15)?) / ticks
    );
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory.", field(24).map(|pages| pages * page)),
        ("process_virtual_memory_bytes", "Address space in use.", field(23)),
        ("process_open_fds", "Open file descriptors.", open_files),
        ("process_max_fds", "The limit on open file descriptors.", max_files),
        ("process_threads", "Operating system threads.", field(20)),
        ("process_start_time_seconds", "When the process started, since the Unix epoch.", started),
    ] {
        if let Some(value) = value {
            let _ = write!(text, "# HELP {name} {help}\n# TYPE {name} gauge\n{name} {value}\n");
        }
    }
    Some(text)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_figures_are_those_of_this_process() {
        let text = super::metrics();
        let value =
            |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap();
        assert!((1e5..1e10).contains(&value("process_resident_memory_bytes")));
        assert!((1.0..1000.0).contains(&value("process_threads")));
        assert!(value("process_open_fds") >= 3.0);
        assert!((jiff::Timestamp::now().as_second() as f64 - value("process_start_time_seconds")).abs() < 3600.0);
    }
}
