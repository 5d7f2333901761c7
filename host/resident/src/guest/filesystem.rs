//! `wasi:filesystem` on the tree in memory. Wasmtime's own knows only real folders.

use bytes::Bytes;
use wasmtime::{
    Result,
    component::{Resource, ResourceTableError},
};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult, InputStream, OutputStream, Pollable, StreamError, StreamResult,
    bindings::filesystem::{
        preopens,
        types::{
            self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
            DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
        },
    },
};
use windlass_core::{object::quick_hash, plugin::limits::MIB};

use super::{
    bindings::Guest,
    charge::Charge,
    tree::{File, Node, join},
};

type Fd = Resource<Descriptor>;

struct Open {
    path: String,
    node: Node,
    flags: DescriptorFlags,
}

struct Listing(std::vec::IntoIter<(String, Node)>, #[expect(dead_code, reason = "held")] Charge);

/// A place in a file, or none to append.
struct Cursor(File, Option<u64>);

fn type_of(node: &Node) -> DescriptorType {
    if matches!(node, Node::Folder) { DescriptorType::Directory } else { DescriptorType::RegularFile }
}

fn stat(node: &Node) -> DescriptorStat {
    DescriptorStat {
        type_: type_of(node),
        link_count: 1,
        size: if let Node::File(file) = node { file.size() } else { 0 },
        data_access_timestamp: None,
        data_modification_timestamp: None,
        status_change_timestamp: None,
    }
}

fn identity(path: &str) -> MetadataHashValue {
    MetadataHashValue { lower: quick_hash(path), upper: 0 }
}

impl Guest {
    /// The table holds our own types under Wasmtime's handles.
    fn open(&self, fd: &Fd) -> Result<&Open, ResourceTableError> {
        self.table.get(&Resource::new_borrow(fd.rep()))
    }

    fn keep<T: Send + 'static, H: 'static>(&mut self, value: T) -> Result<Resource<H>, ResourceTableError> {
        Ok(Resource::new_own(self.table.push(value)?.rep()))
    }

    fn path(&self, fd: &Fd, path: &str) -> FsResult<String> {
        Ok(join(&self.open(fd)?.path, path))
    }

    fn file(&self, fd: &Fd, needs: DescriptorFlags) -> FsResult<File> {
        match self.open(fd)? {
            Open { node: Node::File(file), flags, .. } if flags.contains(needs) => Ok(file.clone()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    fn writer(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(Cursor(self.file(fd, DescriptorFlags::WRITE)?, offset));
        Ok(self.table.push(stream)?)
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> Result<Vec<(Fd, String)>> {
        let root = Open { path: String::new(), node: Node::Folder, flags: DescriptorFlags::all() };
        Ok(vec![(self.keep(root)?, "/".into())])
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().copied())
    }
}

impl types::HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let path = self.path(&fd, &path)?;
        if how.contains(OpenFlags::CREATE) && (how.contains(OpenFlags::EXCLUSIVE) || self.tree.get(&path).is_err()) {
            self.tree.create(&path, false)?;
        }
        let node = self.tree.get(&path)?.clone();
        match &node {
            Node::File(_) if how.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NotDirectory.into()),
            Node::File(file) if how.contains(OpenFlags::TRUNCATE) => file.resize(0)?,
            Node::Folder if flags.contains(DescriptorFlags::WRITE) => return Err(ErrorCode::IsDirectory.into()),
            _ => {}
        }
        Ok(self.keep(Open { path, node, flags })?)
    }

    fn drop(&mut self, fd: Fd) -> Result<()> {
        self.table.delete(Resource::<Open>::new_own(fd.rep()))?;
        Ok(())
    }

    async fn read(&mut self, fd: Fd, most: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = self.file(&fd, DescriptorFlags::READ)?.read(offset, most);
        Ok((bytes.to_vec(), bytes.is_empty() && most > 0))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.file(&fd, DescriptorFlags::WRITE)?.write(offset, &bytes)?;
        Ok(bytes.len() as u64)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream = Box::new(Cursor(self.file(&fd, DescriptorFlags::READ)?, Some(offset)));
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.file(&fd, DescriptorFlags::WRITE)?.resize(size)?)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let entries = self.tree.entries(&self.open(&fd)?.path);
        let charge = self.ledger.charge(entries.iter().map(|entry| size_of_val(entry) + entry.0.len()).sum());
        self.ledger.check().map_err(FsError::trap)?;
        Ok(self.keep(Listing(entries.into_iter(), charge))?)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.tree.create(&self.path(&fd, &path)?, true)?)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.tree.remove(&self.path(&fd, &path)?, true)?)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.tree.remove(&self.path(&fd, &path)?, false)?)
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        Ok(self.tree.rename(&self.path(&fd, &from)?, &self.path(&to_fd, &to)?)?)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        Ok(stat(&self.open(&fd)?.node))
    }

    async fn stat_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(stat(self.tree.get(&self.path(&fd, &path)?)?))
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(type_of(&self.open(&fd)?.node))
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.open(&fd)?.flags)
    }

    async fn is_same_object(&mut self, one: Fd, other: Fd) -> Result<bool> {
        Ok(self.open(&one)?.path == self.open(&other)?.path)
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.open(&fd)?.path))
    }

    async fn metadata_hash_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.path(&fd, &path)?))
    }

    async fn advise(&mut self, _: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    async fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn set_times(&mut self, _: Fd, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn set_times_at(&mut self, _: Fd, _: PathFlags, _: String, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn symlink_at(&mut self, _: Fd, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn readlink_at(&mut self, _: Fd, _: String) -> FsResult<String> {
        Err(ErrorCode::Invalid.into())
    }
}

impl types::HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let Listing(entries, _) = self.table.get_mut(&Resource::new_borrow(stream.rep()))?;
        Ok(entries.next().map(|(name, node)| DirectoryEntry { type_: type_of(&node), name }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> Result<()> {
        self.table.delete(Resource::<Listing>::new_own(stream.rep()))?;
        Ok(())
    }
}

impl Cursor {
    /// Returns where it was.
    fn advance(&mut self, bytes: usize) -> u64 {
        let at = self.1.unwrap_or_else(|| self.0.size());
        self.1 = self.1.map(|at| at.saturating_add(bytes as u64));
        at
    }
}

#[async_trait::async_trait]
impl Pollable for Cursor {
    async fn ready(&mut self) {}
}

impl InputStream for Cursor {
    fn read(&mut self, most: usize) -> StreamResult<Bytes> {
        let bytes = self.0.read(self.1.unwrap_or_default(), most as u64);
        self.advance(bytes.len());
        if bytes.is_empty() && most > 0 { Err(StreamError::Closed) } else { Ok(bytes) }
    }
}

impl OutputStream for Cursor {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let at = self.advance(bytes.len());
        self.0.write(at, &bytes).map_err(|code| StreamError::LastOperationFailed(code.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MIB)
    }
}
