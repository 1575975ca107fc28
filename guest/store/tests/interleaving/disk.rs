//! A folder in memory. Before any step of one process, a test can let others run, or kill it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use taskstore_rules::Timestamp;
use taskstore_store::{Access, File, Folder, FolderStore, Machine};

/// Writes are cut to this, so that others can see half a commit.
const SHORT_WRITE: usize = 400;

#[derive(Default)]
pub struct Inode {
    bytes: RefCell<Vec<u8>>,
    synced: RefCell<Vec<u8>>,
}

#[derive(Default)]
pub struct Disk {
    names: RefCell<BTreeMap<String, Rc<Inode>>>,
    random: Cell<u64>,
    /// Each task file's contents, in the order in which they were renamed into place.
    pub published: RefCell<Vec<(String, Vec<u8>)>>,
}

impl Disk {
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.names.borrow().get(path).map(|inode| inode.bytes.borrow().clone())
    }

    pub fn paths(&self) -> Vec<String> {
        self.names.borrow().keys().cloned().collect()
    }

    /// The disk after a power cut that keeps every name, and no byte that was not synced.
    pub fn after_power_cut(&self) -> Rc<Self> {
        let survivor = |inode: &Inode| Rc::new(Inode { bytes: inode.synced.clone(), synced: inode.synced.clone() });
        let names = self.names.borrow().iter().map(|(path, inode)| (path.clone(), survivor(inode))).collect();
        Rc::new(Self { names: RefCell::new(names), random: self.random.clone(), published: RefCell::default() })
    }
}

/// What happens before a process's step with a given number.
pub enum Fate {
    Undisturbed,
    Frozen(usize, Box<dyn Fn()>),
    Killed(usize),
}

#[derive(Clone)]
pub struct Process {
    disk: Rc<Disk>,
    fate: Rc<Fate>,
    pub steps: Rc<Cell<usize>>,
}

impl Process {
    pub fn new(disk: &Rc<Disk>, fate: Fate) -> Self {
        Self { disk: disk.clone(), fate: Rc::new(fate), steps: Rc::default() }
    }

    pub fn store(&self) -> FolderStore<Self, Self> {
        FolderStore::new(self.clone(), self.clone())
    }

    /// A killed process runs on, but nothing that it does has any effect.
    fn step(&self) -> io::Result<()> {
        let step = self.steps.replace(self.steps.get() + 1);
        match &*self.fate {
            Fate::Killed(at) if step >= *at => return Err(io::Error::other("killed")),
            Fate::Frozen(at, others) if step == *at => others(),
            _ => {}
        }
        Ok(())
    }

    fn inode(&self, path: &str) -> io::Result<Rc<Inode>> {
        self.step()?;
        self.disk.names.borrow().get(path).cloned().ok_or_else(|| ErrorKind::NotFound.into())
    }
}

impl Folder for Process {
    type File = OpenFile;

    fn open(&self, path: &str, access: Access) -> io::Result<Self::File> {
        let inode = match (self.inode(path), access) {
            (Ok(_), Access::CreateNew) => return Err(ErrorKind::AlreadyExists.into()),
            (Err(error), Access::Create | Access::CreateNew) if error.kind() == ErrorKind::NotFound => {
                self.disk.names.borrow_mut().entry(path.to_owned()).or_default().clone()
            }
            (found, _) => found?,
        };
        Ok(OpenFile(self.clone(), inode))
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        let inode = self.inode(from)?;
        if self.disk.read(to).is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.disk.names.borrow_mut().insert(to.to_owned(), inode);
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let inode = self.inode(from)?;
        self.disk.published.borrow_mut().push((to.to_owned(), inode.bytes.borrow().clone()));
        let mut names = self.disk.names.borrow_mut();
        names.remove(from);
        names.insert(to.to_owned(), inode);
        Ok(())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.inode(path).map(|_| drop(self.disk.names.borrow_mut().remove(path)))
    }

    fn make_folder(&self, _: &str) -> io::Result<()> {
        self.step()
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.step()?;
        let in_folder = |file: &String| {
            let (folder, name) = file.rsplit_once('/').unwrap_or((".", file));
            (folder == path).then(|| name.to_owned())
        };
        Ok(self.disk.paths().iter().filter_map(in_folder).collect())
    }

    fn sync_folder(&self, _: &str) -> io::Result<()> {
        self.step()
    }
}

pub struct OpenFile(Process, Rc<Inode>);

impl File for OpenFile {
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.0.step()?;
        let bytes = self.1.bytes.borrow();
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(length)].to_vec())
    }

    fn write_at(&self, offset: u64, new: &[u8]) -> io::Result<usize> {
        self.0.step()?;
        let (start, count) = (offset as usize, new.len().min(SHORT_WRITE.max(new.len() / 2)));
        let mut bytes = self.1.bytes.borrow_mut();
        let length = bytes.len().max(start + count);
        bytes.resize(length, 0);
        bytes[start..start + count].copy_from_slice(&new[..count]);
        Ok(count)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.step()?;
        self.1.synced.borrow_mut().clone_from(&self.1.bytes.borrow());
        Ok(())
    }

    fn is_linked(&self) -> io::Result<bool> {
        Ok(self.0.disk.names.borrow().values().any(|inode| Rc::ptr_eq(inode, &self.1)))
    }
}

impl Machine for Process {
    fn now(&self) -> Timestamp {
        Timestamp::default()
    }

    fn random(&self) -> u64 {
        self.disk.random.replace(self.disk.random.get() + 1)
    }

    fn sleep(&self, _: Duration) {}
}
