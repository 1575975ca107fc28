//! One process's access to the disk and the clock.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use taskstore_rules::Timestamp;
use taskstore_store::{Access, File, FileStatus, Folder, FolderStore, Machine, Safeguard, Tuning};

use crate::disk::{Disk, Inode, Node};

/// A file operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "named after the operations")]
pub enum Step {
    Open,
    Create,
    Link,
    Rename,
    Remove,
    List,
    SyncFolder,
    Read,
    Write,
    Sync,
    Status,
    Sleep,
    /// No file operation: the moment after an answer.
    Answer,
}

/// What happens to a process, and who watches it.
pub trait Surroundings {
    /// May run others first, or fail the step. For a link or a rename, `path` is the new name.
    fn before(&self, _: Step, _path: &str) -> io::Result<()> {
        Ok(())
    }

    /// Told of each name that has been changed.
    fn after(&self, _: Step, _path: &str) {}

    /// Makes a write, by calling `write` with as much of `bytes` as is to be written.
    fn write(&self, _path: &str, _offset: u64, bytes: &[u8], write: &dyn Fn(&[u8])) -> usize {
        write(bytes);
        bytes.len()
    }

    /// How much of a read is served.
    fn shorten(&self, length: usize) -> usize {
        length
    }

    /// `None` for the sizes of production.
    fn tuning(&self) -> Option<Tuning> {
        None
    }

    /// The safeguard that the store is to do without.
    fn dropped(&self) -> Option<Safeguard> {
        None
    }
}

/// No faults, and sizes so small that a few commits bring side files and an index of several runs.
pub struct Calm;

impl Surroundings for Calm {
    fn tuning(&self) -> Option<Tuning> {
        Some(Tuning { largest_inline: 700, node_bytes: 400, first_run: 8, next_run: 4, most_heartbeats: 20 })
    }
}

/// The folder and the machine of a store.
#[derive(Clone)]
pub struct Process {
    disk: Rc<Disk>,
    surroundings: Rc<dyn Surroundings>,
}

impl Process {
    /// A new handle on the store on `disk`.
    pub fn start(disk: &Rc<Disk>, surroundings: Rc<dyn Surroundings>) -> FolderStore<Self, Self> {
        let process = Self { disk: disk.clone(), surroundings };
        FolderStore::new(process.clone(), process)
    }

    fn step<T>(&self, step: Step, path: &str, action: impl FnOnce(&Disk) -> io::Result<T>) -> io::Result<T> {
        self.surroundings.before(step, path)?;
        action(&self.disk).inspect(|_| self.surroundings.after(step, path))
    }
}

impl Folder for Process {
    type File = OpenFile;

    fn open(&self, path: &str, access: Access) -> io::Result<OpenFile> {
        let creates = matches!(access, Access::Create | Access::CreateNew);
        let inode = self.step(if creates { Step::Create } else { Step::Open }, path, |disk| match disk.file(path) {
            Ok(_) if access == Access::CreateNew => Err(ErrorKind::AlreadyExists.into()),
            Err(error) if creates && error.kind() == ErrorKind::NotFound => {
                let inode = Rc::new(Inode::default());
                inode.modified.set(disk.clock.get());
                disk.add(path, Node::File(inode.clone())).map(|()| inode)
            }
            found => found,
        })?;
        let heard = inode.failures.clone();
        Ok(OpenFile { process: self.clone(), path: path.to_owned(), inode, is_writable: access != Access::Read, heard })
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        self.step(Step::Link, to, |disk| disk.add(to, Node::File(disk.file(from)?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.step(Step::Rename, to, |disk| {
            disk.change(vec![(from.to_owned(), None), (to.to_owned(), Some(Node::File(disk.file(from)?)))])
        })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.step(Step::Remove, path, |disk| disk.file(path).and_then(|_| disk.change(vec![(path.to_owned(), None)])))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        self.step(Step::Create, path, |disk| disk.add(path, Node::Folder))
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        self.step(Step::Remove, path, |disk| match disk.list(path)?.is_empty() {
            true => disk.change(vec![(path.to_owned(), None)]),
            false => Err(ErrorKind::DirectoryNotEmpty.into()),
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.step(Step::List, path, |disk| disk.list(path))
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        self.step(Step::SyncFolder, path, |disk| disk.sync_folder(path))
    }
}

pub struct OpenFile {
    process: Process,
    path: String,
    inode: Rc<Inode>,
    is_writable: bool,
    /// How many failed syncs this descriptor need no longer be told of.
    heard: Cell<u64>,
}

impl File for OpenFile {
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.process.step(Step::Read, &self.path, |_| {
            let bytes = self.inode.bytes.borrow();
            let rest = bytes.get(offset as usize..).unwrap_or_default();
            Ok(rest[..self.process.surroundings.shorten(rest.len().min(length))].to_vec())
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        assert!(self.is_writable, "{} is open for reading", self.path);
        self.process.step(Step::Write, &self.path, |disk| {
            Ok(self.process.surroundings.write(&self.path, offset, bytes, &|bytes| {
                let (start, old) = (offset as usize, self.inode.bytes.borrow());
                let committed = old.get(start..self.inode.committed.get()).unwrap_or_default();
                assert!(committed.iter().zip(bytes).all(|(a, b)| a == b), "a commit in {} is overwritten", self.path);
                drop(old);
                disk.write(&self.inode, start, bytes);
            }))
        })
    }

    fn sync(&self) -> io::Result<()> {
        let (Self { process, inode, .. }, failures) = (self, &self.inode.failures);
        let has_failed = match process.surroundings.before(Step::Sync, &self.path) {
            Err(killed) if killed.kind() == ErrorKind::Interrupted => return Err(killed),
            outcome => outcome.is_err(),
        };
        process.disk.write_back(inode, if has_failed { 0.5 } else { 1.0 });
        failures.set(failures.get() + u64::from(has_failed));
        if self.heard.replace(failures.get()) == failures.get() { Ok(()) } else { Err(io::Error::other("failed sync")) }
    }

    fn status(&self) -> io::Result<FileStatus> {
        self.process.step(Step::Status, &self.path, |disk| {
            let (length, modified) = (self.inode.bytes.borrow().len() as u64, self.inode.modified.get());
            Ok(FileStatus { is_linked: disk.is_linked(&self.inode), length, modified })
        })
    }
}

impl Machine for Process {
    fn now(&self) -> Timestamp {
        self.disk.clock.get()
    }

    fn random(&self) -> u64 {
        self.disk.random.borrow_mut().u64(..)
    }

    fn sleep(&self, _: Duration) {
        self.surroundings.before(Step::Sleep, "").ok();
    }

    fn tuning(&self) -> Tuning {
        self.surroundings.tuning().unwrap_or_default()
    }

    fn keeps(&self, safeguard: Safeguard) -> bool {
        self.surroundings.dropped() != Some(safeguard)
    }
}
