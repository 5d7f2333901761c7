//! An instance's files. They live in memory, so that no Secret reaches a disk and they count against the memory limit.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::charge::{Charge, Ledger};

const ENTRIES: usize = 10_000;
const PATH_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) enum Node {
    Folder,
    File(File),
}

#[derive(Clone)]
pub(super) struct File(Arc<Mutex<(Bytes, Charge)>>, Ledger);

impl File {
    fn new(content: Bytes, ledger: &Ledger) -> Self {
        let charge = ledger.charge(content.len());
        Self(Arc::new(Mutex::new((content, charge))), ledger.clone())
    }

    pub fn size(&self) -> u64 {
        self.0.lock().0.len() as u64
    }

    pub fn read(&self, offset: u64, most: u64) -> Bytes {
        let content = &self.0.lock().0;
        let within = |at: u64| at.min(content.len() as u64) as usize;
        content.slice(within(offset)..within(offset.saturating_add(most)))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), ErrorCode> {
        let size = self.size().max(offset.saturating_add(bytes.len() as u64));
        self.edit(size, |content| content[offset as usize..][..bytes.len()].copy_from_slice(bytes))
    }

    pub fn resize(&self, size: u64) -> Result<(), ErrorCode> {
        self.edit(size, |_| {})
    }

    fn edit(&self, size: u64, edit: impl FnOnce(&mut [u8])) -> Result<(), ErrorCode> {
        let mut held = self.0.lock();
        if !self.1.has_room((size as usize).saturating_sub(held.0.len())) {
            return Err(ErrorCode::InsufficientSpace);
        }
        let mut content = Vec::from(std::mem::take(&mut held.0));
        content.resize(size as usize, 0);
        edit(&mut content);
        if content.capacity() > 2 * content.len() {
            content.shrink_to_fit();
        }
        *held = (content.into(), self.1.charge(size as usize));
        Ok(())
    }
}

/// By paths with no slash at either end. The root's is empty.
pub(super) struct Tree {
    nodes: BTreeMap<String, Node>,
    ledger: Ledger,
}

/// As in a container, `..` at the root stays there.
pub(super) fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Tree {
    pub fn new(files: &BTreeMap<String, Bytes>, ledger: &Ledger) -> Self {
        let mut nodes = BTreeMap::from([(String::new(), Node::Folder), ("tmp".into(), Node::Folder)]);
        for (path, content) in files {
            let path = join("", path);
            for (end, _) in path.match_indices('/') {
                nodes.insert(path[..end].into(), Node::Folder);
            }
            nodes.entry(path).or_insert_with(|| Node::File(File::new(content.clone(), ledger)));
        }
        Self { nodes, ledger: ledger.clone() }
    }

    pub fn get(&self, path: &str) -> Result<&Node, ErrorCode> {
        self.nodes.get(path).ok_or(ErrorCode::NoEntry)
    }

    fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = (&'a String, &'a Node)> + use<'a> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let within = self.nodes.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix));
        within.filter(|(path, _)| !path.is_empty())
    }

    pub fn entries(&self, folder: &str) -> Vec<(String, Node)> {
        let direct = self.below(folder).filter(|(path, _)| parent(path) == folder);
        direct.map(|(path, node)| (path[folder.len()..].trim_start_matches('/').into(), node.clone())).collect()
    }

    fn check_place(&self, path: &str) -> Result<(), ErrorCode> {
        match self.get(parent(path))? {
            Node::File(_) => Err(ErrorCode::NotDirectory),
            Node::Folder if path.len() > PATH_BYTES => Err(ErrorCode::NameTooLong),
            Node::Folder => Ok(()),
        }
    }

    pub fn create(&mut self, path: &str, is_folder: bool) -> Result<(), ErrorCode> {
        self.check_place(path)?;
        if self.nodes.contains_key(path) {
            return Err(ErrorCode::Exist);
        }
        if self.nodes.len() >= ENTRIES {
            return Err(ErrorCode::InsufficientSpace);
        }
        let node = if is_folder { Node::Folder } else { Node::File(File::new(Bytes::new(), &self.ledger)) };
        self.nodes.insert(path.into(), node);
        Ok(())
    }

    pub fn remove(&mut self, path: &str, is_folder: bool) -> Result<(), ErrorCode> {
        match (self.get(path)?, is_folder) {
            (Node::Folder, false) => Err(ErrorCode::IsDirectory),
            (Node::File(_), true) => Err(ErrorCode::NotDirectory),
            _ if path.is_empty() || self.below(path).next().is_some() => Err(ErrorCode::NotEmpty),
            _ => self.nodes.remove(path).map(drop).ok_or(ErrorCode::NoEntry),
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<(), ErrorCode> {
        let is_folder = matches!(self.get(from)?, Node::Folder);
        self.check_place(to)?;
        if from == to {
            return Ok(());
        }
        let moved = Vec::from_iter(self.below(from).map(|(path, _)| path.clone()).chain([from.to_owned()]));
        if moved.iter().any(|path| path == parent(to) || path.len() - from.len() + to.len() > PATH_BYTES) {
            return Err(ErrorCode::Invalid);
        }
        if self.nodes.contains_key(to) {
            self.remove(to, is_folder)?;
        }
        for path in moved {
            let node = self.nodes.remove(&path);
            self.nodes.extend(node.map(|node| (format!("{to}{}", &path[from.len()..]), node)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(tree: &Tree, folder: &str) -> Vec<String> {
        tree.entries(folder).into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_folder_moves_whole_and_is_removed_only_when_empty() {
        let files = [("/etc/a/x", "1"), ("/etc/a.b", "2")].map(|(path, text)| (path.to_owned(), Bytes::from(text)));
        let mut tree = Tree::new(&files.into(), &Ledger::new(100));
        assert_eq!(
            (names(&tree, ""), names(&tree, "etc")),
            (vec!["etc".into(), "tmp".into()], vec!["a".into(), "a.b".into()])
        );
        assert_eq!(tree.remove("etc/a", true), Err(ErrorCode::NotEmpty));
        assert_eq!(tree.rename("etc", "etc/a/in"), Err(ErrorCode::Invalid));
        tree.rename("etc/a", &join("tmp", "../../tmp/./b")).unwrap();
        assert_eq!((names(&tree, "tmp/b"), names(&tree, "etc")), (vec!["x".into()], vec!["a.b".into()]));
    }

    #[test]
    fn a_file_counts_against_the_limit_until_it_is_removed() {
        let ledger = Ledger::new(10);
        let mut tree = Tree::new(&BTreeMap::new(), &ledger);
        tree.create("tmp/a", false).unwrap();
        let Node::File(file) = tree.get("tmp/a").unwrap().clone() else { panic!() };
        file.write(2, b"abc").unwrap();
        assert_eq!((&file.read(1, 99)[..], ledger.used()), (&b"\0abc"[..], 5));
        assert_eq!(file.write(u64::MAX, b"x"), Err(ErrorCode::InsufficientSpace));
        drop(file);
        tree.remove("tmp/a", false).unwrap();
        assert_eq!(ledger.used(), 0);
    }
}
