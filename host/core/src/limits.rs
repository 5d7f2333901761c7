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
pub const CONDITIONS: usize = 64;
pub const EVENTS: usize = 16;

/// The limits that an administrator can set for a plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Over all of the instance's memories and tables.
    pub memory_bytes: usize,
    /// Time spent running the plugin's code.
    pub cpu: Duration,
    /// Time spent inside the plugin's calls, including its reads, HTTP calls and sleeps but not the host's writes.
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
