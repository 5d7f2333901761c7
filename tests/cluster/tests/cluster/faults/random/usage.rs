//! What a host holds on to between rounds.

use std::{fmt, thread, time::Duration};

use super::{Rig, kibibytes};

/// Each figure, and the share and the amount by which it may grow and still count as flat.
const FIGURES: [(&str, f64, f64); 5] = [
    // Most of it is mapped code, which comes and goes with the machine's page cache.
    ("MiB resident", 0.3, 0.0),
    ("MiB of it anonymous", 0.05, 1.0),
    ("threads", 0.0, 2.0),
    ("open files", 0.0, 4.0),
    // Secrets and Deployments each get a second watch once an object of that kind has been in the way.
    ("watches", 0.0, 2.0),
];
const FEWEST_SAMPLES: usize = 12;

pub struct Usage([f64; FIGURES.len()]);

impl Usage {
    pub fn of(Rig { host, proxy, .. }: &Rig) -> Self {
        // A watch that is being renewed is not open.
        let watches = (0..5).map(|_| {
            thread::sleep(Duration::from_millis(100));
            proxy.watches().len()
        });
        let watches = watches.max().unwrap() as f64;
        let [bytes, threads, files] =
            ["process_resident_memory_bytes", "process_threads", "process_open_fds"].map(|name| host.metric(name, &[]));
        assert!(bytes > 0.0 && threads > 0.0 && files > 0.0, "the host reports no process metrics");
        let anonymous = kibibytes(host.pid(), "RssAnon") as f64;
        Self([bytes / f64::from(1 << 20), anonymous / 1024.0, threads, files, watches])
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        FIGURES.iter().zip(self.0).try_for_each(|((name, ..), value)| write!(f, "{value:6.1} {name}"))
    }
}

/// Compares the medians of the second and the last quarter. The first is for warming up.
pub fn assert_flat(samples: &[Usage]) {
    if samples.len() < FEWEST_SAMPLES {
        return println!("{} samples are too few to show a trend; it takes {FEWEST_SAMPLES}", samples.len());
    }
    let quarter = samples.len() / 4;
    let mut growing = Vec::new();
    for (index, (name, share, amount)) in FIGURES.into_iter().enumerate() {
        let [early, late] = [quarter, samples.len() - quarter].map(|start| {
            let mut values: Vec<_> = samples[start..start + quarter].iter().map(|usage| usage.0[index]).collect();
            values.sort_by(f64::total_cmp);
            values[quarter / 2]
        });
        println!("{name}: {early:.1} in the second quarter, {late:.1} in the last");
        growing.extend((late > early * (1.0 + share) + amount).then_some(name));
    }
    assert!(growing.is_empty(), "these are not flat: {growing:?}");
}
