//! How much memory this process's container has left.

use std::{fs, path::Path};

/// None where there is no limit, or none that can be read.
pub(crate) fn free_memory() -> Option<u64> {
    free_within(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

/// The least over the process's groups and those above them. `membership` is the text of `/proc/self/cgroup`.
fn free_within(root: &Path, membership: &str) -> Option<u64> {
    let free_in_hierarchy = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (top, limit, held) = match controllers {
            "" => (root.to_owned(), "memory.max", ["anon", "shmem", "kernel"].as_slice()),
            "memory" => (root.join("memory"), "memory.limit_in_bytes", ["total_rss", "total_shmem"].as_slice()),
            _ => return None,
        };
        Path::new(group).ancestors().filter_map(|group| free_in(&top.join(group), limit, held)).min()
    };
    membership.lines().filter_map(free_in_hierarchy).min()
}

/// Only the counters named in `held` count as used: the kernel gives up cached files before it kills.
fn free_in(group: &Path, limit: &str, held: &[&str]) -> Option<u64> {
    let limit: u64 = fs::read_to_string(group.join(limit)).ok()?.trim().parse().ok()?;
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
        free_within(root.path(), membership)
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
    }
}
