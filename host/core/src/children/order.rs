//! The order of children. `after[i]` lists those that child `i` comes after.

use super::result::OwnedChild;
use crate::abi::plan::Lifetime;

/// Groups in which every child comes after children of earlier groups only. Children on or behind a cycle are in none.
pub fn waves(after: &[&[usize]]) -> Vec<Vec<usize>> {
    let mut waiting_for: Vec<usize> = after.iter().map(|earlier| earlier.len()).collect();
    let mut followers = vec![Vec::new(); after.len()];
    for (child, earlier) in after.iter().enumerate() {
        for &first in *earlier {
            followers[first].push(child);
        }
    }
    let mut waves = Vec::new();
    let mut wave: Vec<usize> = (0..after.len()).filter(|&child| waiting_for[child] == 0).collect();
    while !wave.is_empty() {
        let mut next = Vec::new();
        for &follower in wave.iter().flat_map(|&child| &followers[child]) {
            waiting_for[follower] -= 1;
            if waiting_for[follower] == 0 {
                next.push(follower);
            }
        }
        waves.push(std::mem::replace(&mut wave, next));
    }
    waves
}

/// A path that ends where it starts, if there is one.
pub fn find_cycle(after: &[&[usize]]) -> Option<Vec<usize>> {
    let mut stuck = vec![true; after.len()];
    for child in waves(after).into_iter().flatten() {
        stuck[child] = false;
    }
    let mut path = vec![stuck.iter().position(|stuck| *stuck)?];
    loop {
        let next = *after[*path.last()?].iter().find(|&&earlier| stuck[earlier])?;
        let start = path.iter().position(|&child| child == next);
        path.push(next);
        if let Some(start) = start {
            return Some(path.split_off(start));
        }
    }
}

/// For children that are all to be deleted, given each one's key and the keys that it comes after: who must be gone
/// before each may go. Marks written by different plans can form a cycle; the order is then given up for those on it,
/// since nothing could ever be deleted otherwise.
pub fn removal_order(children: &[(&str, &[String])]) -> Vec<Vec<usize>> {
    let mut with_key = std::collections::HashMap::<&str, Vec<usize>>::new();
    for (index, (key, _)) in children.iter().enumerate() {
        with_key.entry(key).or_default().push(index);
    }
    let mut gone_first = vec![Vec::new(); children.len()];
    for (follower, (_, after)) in children.iter().enumerate() {
        for &earlier in after.iter().filter_map(|key| with_key.get(key.as_str())).flatten() {
            gone_first[earlier].push(follower);
        }
    }
    while let Some(cycle) = find_cycle(&gone_first.iter().map(Vec::as_slice).collect::<Vec<_>>()) {
        gone_first[cycle[0]].retain(|&follower| follower != cycle[1]);
    }
    gone_first
}

/// Which children of a deleted parent the host deletes itself: those that the garbage collector would leave, and every child
/// that comes after one of them and so has to go first.
pub fn deleted_by_host(children: Vec<OwnedChild>) -> Vec<OwnedChild> {
    // A restore may have stripped a reference.
    let is_collected = |child: &OwnedChild| child.mark.owner_reference && child.object.meta().controller().is_some();
    let not_retained = children.into_iter().filter(|child| child.mark.lifetime != Lifetime::Forever);
    let (mut collected, mut deleted): (Vec<_>, Vec<_>) = not_retained.partition(is_collected);
    let mut next = 0;
    while let Some(key) = deleted.get(next).map(|child| child.mark.key.clone()) {
        deleted.extend(collected.extract_if(.., |child| child.mark.after.contains(&key)));
        next += 1;
    }
    deleted
}
