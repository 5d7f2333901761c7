//! The `process_*` metrics, under the names that Prometheus's own client libraries use.

use std::{fmt, fs};

use procfs_core::{ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, process::Stat};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
};
use rustix::{
    param::{clock_ticks_per_second, page_size},
    process::{Resource, getrlimit},
};

/// Reports nothing where there is no `/proc`.
#[derive(Debug)]
pub(crate) struct ProcessMetrics;

impl Collector for ProcessMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Ok(stat) = Stat::from_file("/proc/self/stat") else { return Ok(()) };
        let system = ExplicitSystemInfo {
            boot_time_secs: 0,
            ticks_per_second: clock_ticks_per_second(),
            page_size: page_size() as u64,
            is_little_endian: cfg!(target_endian = "little"),
        };
        let cpu = ConstCounter::new((stat.utime + stat.stime) as f64 / system.ticks_per_second as f64);
        cpu.encode(encoder.encode_descriptor("process_cpu_seconds", "CPU time spent.", None, MetricType::Counter)?)?;

        let boot = KernelStats::from_file("/proc/stat", &system).ok();
        let started = boot.map(|boot| boot.btime + stat.starttime / system.ticks_per_second);
        let open_files = fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as u64);
        for (name, help, value) in [
            ("process_resident_memory_bytes", "Resident memory.", Some(stat.rss * system.page_size)),
            ("process_virtual_memory_bytes", "Address space in use.", Some(stat.vsize)),
            ("process_open_fds", "Open file descriptors.", open_files),
            ("process_max_fds", "The limit on open file descriptors.", getrlimit(Resource::Nofile).current),
            ("process_threads", "Operating system threads.", Some(stat.num_threads.unsigned_abs())),
            ("process_start_time_seconds", "When the process started, since the Unix epoch.", started),
        ] {
            if let Some(value) = value {
                ConstGauge::new(value).encode(encoder.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
            }
        }
        Ok(())
    }
}
