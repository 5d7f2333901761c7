//! How much memory this process's container has, and has left.

use std::{fs, path::Path};

const ROOT: &str = "/sys/fs/cgroup";
const MEMBERSHIP: &str = "/proc/self/cgroup";
/// Version 1 writes "no limit" as a number near 2⁶³.
const NO_LIMIT: u64 = 1 << 60;

/// None where there is no limit, or none that can be read.
pub(crate) fn free_memory() -> Option<u64> {
    least(Path::new(ROOT), &fs::read_to_string(MEMBERSHIP).ok()?, free_in)
}

pub(crate) fn memory_limit() -> Option<u64> {
    least(Path::new(ROOT), &fs::read_to_string(MEMBERSHIP).ok()?, |group, limit, _| limit_of(group, limit))
}

/// The resident memory of this process that is not a mapped file; 0 where that cannot be read.
pub(crate) fn own_memory() -> u64 {
    let text = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = |field| text.split(' ').nth(field).and_then(|pages| pages.parse::<u64>().ok()).unwrap_or(0);
    pages(1).saturating_sub(pages(2)) * rustix::param::page_size() as u64
}

/// The least over the process's groups and those above them. `membership` is the text of `/proc/self/cgroup`.
fn least(root: &Path, membership: &str, amount: fn(&Path, &str, &[&str]) -> Option<u64>) -> Option<u64> {
    let least_in_hierarchy = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (top, limit, held) = match controllers {
            "" => (root.to_owned(), "memory.max", ["anon", "shmem", "kernel"].as_slice()),
            "memory" => (root.join("memory"), "memory.limit_in_bytes", ["total_rss", "total_shmem"].as_slice()),
            _ => return None,
        };
        Path::new(group).ancestors().filter_map(|group| amount(&top.join(group), limit, held)).min()
    };
    membership.lines().filter_map(least_in_hierarchy).min()
}

fn limit_of(group: &Path, file: &str) -> Option<u64> {
    fs::read_to_string(group.join(file)).ok()?.trim().parse().ok().filter(|limit| *limit < NO_LIMIT)
}

/// Only the counters named in `held` count as used: the kernel gives up cached files before it kills.
fn free_in(group: &Path, limit: &str, held: &[&str]) -> Option<u64> {
    let limit = limit_of(group, limit)?;
    let counters = fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
    let counters = counters.lines().filter_map(|line| line.split_once(' ')).filter(|(name, _)| held.contains(name));
    Some(limit.saturating_sub(counters.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        least(root.path(), membership, free_in)
    }

    #[test]
    fn the_tightest_limit_counts_less_what_cannot_be_reclaimed() {
        let container = [("memory.max", "1000\n"), ("memory.stat", "anon 100\nfile 800\nshmem 10\n")];
        assert_eq!(free("0::/\n", &container), Some(890));
        let nested = [("a/memory.max", "500\n"), ("a/b/memory.max", "max\n"), ("a/b/c/memory.max", "700\n")];
        assert_eq!(free("0::/a/b/c\n", &nested), Some(500));
        assert_eq!(free("0::/\n", &[("memory.max", "max\n")]), None);
        let version_1 = [("memory/memory.limit_in_bytes", "1000\n"), ("memory/memory.stat", "total_rss 300\n")];
        assert_eq!(free("5:cpu:/pod\n4:memory:/pod\n", &version_1), Some(700));
        assert_eq!(free("4:memory:/\n", &[("memory/memory.limit_in_bytes", "9223372036854771712\n")]), None);
    }
}
