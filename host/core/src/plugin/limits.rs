//! What one pass may use. `docs/limits.md` lists these for users.

use std::time::Duration;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub const COMPONENT_BYTES: usize = 128 * MIB;
pub const MANIFEST_BYTES: usize = 8 * MIB;
pub const SETTINGS_BYTES: usize = 256 * KIB;
/// One child or status body. etcd takes 1.5 MiB by default and the API server 3 MiB.
pub const OBJECT_BYTES: usize = 3 * MIB;
/// Levels of objects and arrays in one child or status body.
pub const NESTING: usize = 100;
pub const KEY_BYTES: usize = 512;
/// Entries in each of a child's lists of options.
pub const OPTION_ENTRIES: usize = 256;
/// Pointers in one read.
pub const SELECTED_FIELDS: usize = 64;
/// Paths of one child that its mark lists.
pub const STATED_FIELDS: usize = 4096;
/// One controller's journal on one parent. All annotations of an object together may have 256 KiB.
pub const JOURNAL_BYTES: usize = 64 * KIB;
pub const JOURNAL_KEY_BYTES: usize = 128;
pub const JOURNAL_ID_BYTES: usize = KIB;
/// Writes of the journal that a plugin may ask for in one pass.
pub const JOURNAL_WRITES: usize = 200;
/// From the time in a pending entry to its create. Whoever recovers the entry counts from that time.
pub const JOURNAL_LEAD: Duration = Duration::from_secs(5);
/// The shortest lifetime that the API server gives a token.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(600);
/// One login with its key.
pub const LOGIN_BYTES: usize = 32 * KIB;
/// All logins of one revision.
pub const LOGINS_BYTES: usize = 8 * MIB;
pub const LOGIN_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Children that have run once and left the plan, whose tokens the journal still holds.
pub const FORMER_RUNS: usize = 32;
/// Controllers between an evicted Pod and the parent's child.
pub const OWNER_CHAIN: usize = 5;
pub const CONDITIONS: usize = 64;
pub const EVENTS: usize = 16;
/// An AdmissionReview, which holds an object twice.
pub const ADMISSION_BYTES: usize = 8 * MIB;
/// A ConversionReview, which holds a whole list.
pub const CONVERSION_BYTES: usize = 64 * MIB;
/// The API server waits 10 s for an admission hook and 30 s for a conversion.
pub const ADMISSION_TIMEOUT: Duration = Duration::from_secs(8);
pub const CONVERSION_TIMEOUT: Duration = Duration::from_secs(25);
const ADMISSION_CPU: Duration = Duration::from_secs(2);

/// The limits that an administrator can set for a plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Over all of the instance's memories and tables.
    pub memory_bytes: usize,
    /// The same for a resident plugin, which holds a whole program.
    pub resident_memory_bytes: usize,
    /// Time spent running the plugin's code.
    pub cpu: Duration,
    /// Time spent inside the plugin's calls, including its reads, HTTP calls and sleeps. The host's writes do not count,
    /// nor does a pass's queueing for the CPU or for memory.
    pub timeout: Duration,
    pub children: usize,
    /// Everything that the plugin hands to the host: children, options, queries, requests and the report.
    pub plan_bytes: usize,
    pub reads: usize,
    pub log_bytes: usize,
    pub http_requests: usize,
    /// For a request and for a response.
    pub http_body_bytes: usize,
    /// Parents of one controller that are in a pass at once.
    pub workers: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: 128 * MIB,
            resident_memory_bytes: 512 * MIB,
            cpu: Duration::from_secs(5),
            timeout: Duration::from_secs(30),
            children: 2000,
            plan_bytes: 32 * MIB,
            reads: 10_000,
            log_bytes: 64 * KIB,
            http_requests: 100,
            http_body_bytes: 8 * MIB,
            workers: 16,
        }
    }
}

impl Limits {
    pub fn for_admission(&self) -> Self {
        Self { cpu: self.cpu.min(ADMISSION_CPU), timeout: self.timeout.min(ADMISSION_TIMEOUT), ..self.clone() }
    }

    pub fn for_conversion(&self) -> Self {
        let plan_bytes = self.plan_bytes.max(2 * CONVERSION_BYTES);
        Self { timeout: self.timeout.min(CONVERSION_TIMEOUT), plan_bytes, ..self.clone() }
    }

    /// Sets one limit by the name that it has in a ControllerPlugin.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), String> {
        let bad = |example: &str| format!("{text:?} is not a value for the limit {name}; write it like {example}");
        let size = || parse_size(text).ok_or_else(|| bad("64Ki or 128Mi"));
        let count = || text.parse().ok().filter(|count| *count > 0).ok_or_else(|| bad("100"));
        let time = || {
            let sensible = |time: &Duration| !time.is_zero() && time.as_secs() <= 3600;
            humantime::parse_duration(text).ok().filter(sensible).ok_or_else(|| bad("500ms or 30s, up to 1h"))
        };
        match name {
            "memory" => (self.memory_bytes, self.resident_memory_bytes) = (size()?, size()?),
            "cpuTime" => self.cpu = time()?,
            "timeout" => self.timeout = time()?,
            "children" => self.children = count()?,
            "planSize" => self.plan_bytes = size()?,
            "reads" => self.reads = count()?,
            "logSize" => self.log_bytes = size()?,
            "httpRequests" => self.http_requests = count()?,
            "httpBodySize" => self.http_body_bytes = size()?,
            "workers" => self.workers = count()?,
            _ => {
                return Err(format!(
                    "there is no limit called {name:?}; choose from memory, cpuTime, timeout, children, planSize, reads, \
                     logSize, httpRequests, httpBodySize and workers"
                ));
            }
        }
        Ok(())
    }
}

/// Bytes, with an optional `Ki`, `Mi` or `Gi`.
pub fn parse_size(text: &str) -> Option<usize> {
    let units = [("Ki", KIB), ("Mi", MIB), ("Gi", 1024 * MIB), ("", 1)];
    let (digits, unit) = units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))?;
    digits.parse::<usize>().ok()?.checked_mul(unit)
}
