//! Lets go of the pages of the binary that start-up has touched. Most hold code that runs once, such as the command
//! line's parser and the loader of plugins, or only lie next to it.

use std::{ops::Range, time::Duration};

use procfs_core::{
    FromRead,
    process::{MMPermissions, MemoryMap, MemoryMaps},
};

const START_UP: Duration = Duration::from_secs(5);

/// A page that is needed again comes back from the page cache, at the cost of one minor fault.
pub async fn release_once() {
    tokio::time::sleep(START_UP).await;
    release();
}

#[allow(unsafe_code)]
fn release() {
    for map in unchanged_parts_of_binary() {
        let Range { start, end } = range(&map);
        // The first makes them the kernel's first choice when it needs room, and the second unmaps them.
        for advice in [libc::MADV_COLD, libc::MADV_DONTNEED] {
            // SAFETY: the pages are read-only and the same as the file's, so the next access finds the same bytes.
            unsafe { libc::madvise(start as *mut libc::c_void, end - start, advice) };
        }
    }
}

fn range(map: &MemoryMap) -> Range<usize> {
    map.address.0 as usize..map.address.1 as usize
}

/// Relocation, or a debugger's breakpoint, leaves private copies in a read-only mapping, and those would be lost.
fn unchanged_parts_of_binary() -> Vec<MemoryMap> {
    let mut maps = Vec::from_iter(MemoryMaps::from_file("/proc/self/smaps").into_iter().flatten());
    let code = maps.iter().find(|map| range(map).contains(&(release as *const ()).addr()));
    let binary = code.map(|map| (map.dev, map.inode)).filter(|(_, inode)| *inode != 0);
    maps.retain(|map| {
        let has_no_copies = ["Anonymous", "Swap"].iter().all(|name| map.extension.map.get(*name) == Some(&0));
        Some((map.dev, map.inode)) == binary && !map.perms.contains(MMPermissions::WRITE) && has_no_copies
    });
    maps
}

#[cfg(test)]
mod tests {
    use std::{fs::File, hint::black_box, os::unix::fs::FileExt};

    use super::*;

    #[test]
    fn the_code_leaves_the_resident_set_and_relocated_data_stays() {
        static RELOCATED: [&str; 1] = ["intact"];
        let resident = || unchanged_parts_of_binary().iter().map(|map| map.extension.map["Rss"]).sum::<u64>();
        let memory = File::open("/proc/self/mem").unwrap();
        for page in unchanged_parts_of_binary().iter().flat_map(|map| range(map).step_by(4096)) {
            memory.read_exact_at(&mut [0], page as u64).unwrap();
        }
        let before = resident();
        release();
        assert!(resident() < before, "{} of {before} bytes are left", resident());
        assert_eq!(black_box(&RELOCATED)[0], "intact");
    }
}
