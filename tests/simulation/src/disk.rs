//! A file system that promises no more than POSIX does.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::rc::Rc;

use taskstore_rules::Timestamp;

#[derive(Default)]
pub struct Inode {
    /// What readers see.
    pub bytes: RefCell<Vec<u8>>,
    stored: RefCell<Vec<u8>>,
    /// The sectors that a sync would store.
    dirty: RefCell<BTreeSet<usize>>,
    /// How many syncs have failed. Whoever had the file open hears of each, and nobody else does.
    pub failures: Cell<u64>,
    pub modified: Cell<Timestamp>,
    /// How much of it the checker has seen to be whole commits.
    pub committed: Cell<usize>,
}

#[derive(Clone)]
pub enum Node {
    Folder,
    File(Rc<Inode>),
}

/// One atomic change of names.
type Renaming = Vec<(String, Option<Node>)>;

/// A store's folder, in memory.
pub struct Disk {
    names: RefCell<BTreeMap<String, Node>>,
    stored: RefCell<BTreeMap<String, Node>>,
    unsynced: RefCell<Vec<Renaming>>,
    sector: usize,
    pub(crate) random: RefCell<fastrand::Rng>,
    /// The time that all processes see.
    pub clock: Cell<Timestamp>,
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(parent, _)| parent)
}

fn apply(names: &mut BTreeMap<String, Node>, renaming: Renaming) {
    for (path, node) in renaming {
        match node {
            Some(node) => names.insert(path, node),
            None => names.remove(&path),
        };
    }
}

impl Disk {
    /// An empty folder. A power cut keeps or loses `sector` bytes at a time.
    pub fn new(seed: u64, sector: usize) -> Rc<Self> {
        let (names, stored, unsynced) = Default::default();
        let (random, clock) = (fastrand::Rng::with_seed(seed).into(), Timestamp::from_unix_millis(1 << 40).into());
        Rc::new(Self { names, stored, unsynced, sector, random, clock })
    }

    /// Each file's path and bytes.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let paths: Vec<String> = self.names.borrow().keys().cloned().collect();
        paths.into_iter().filter_map(|path| self.read(&path).map(|bytes| (path, bytes))).collect()
    }

    /// A disk that has `files` stored.
    pub fn with_files(files: &BTreeMap<String, Vec<u8>>) -> Rc<Self> {
        let disk = Self::new(files.values().fold(0, |seed, bytes| xxhash_rust::xxh64::xxh64(bytes, seed)), 512);
        files.iter().for_each(|(path, bytes)| disk.put(path, bytes));
        disk
    }

    /// A copy, as after a power cut that keeps every name and no byte that was not synced.
    pub fn with_only_synced_bytes(&self) -> Rc<Self> {
        let synced = |path: &String| self.file(path).map(|inode| inode.stored.borrow().clone()).unwrap_or_default();
        Self::with_files(&self.files().into_keys().map(|path| (path.clone(), synced(&path))).collect())
    }

    /// Stores a file at once, and the folders that lead to it.
    pub fn put(&self, path: &str, bytes: &[u8]) {
        let inode = Inode { bytes: bytes.to_vec().into(), stored: bytes.to_vec().into(), ..Inode::default() };
        let folders = path.match_indices('/').map(|(end, _)| (path[..end].to_owned(), Some(Node::Folder)));
        let renaming: Renaming = folders.chain([(path.to_owned(), Some(Node::File(Rc::new(inode))))]).collect();
        apply(&mut self.stored.borrow_mut(), renaming.clone());
        apply(&mut self.names.borrow_mut(), renaming);
    }

    /// A file's bytes.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.file(path).ok().map(|inode| inode.bytes.borrow().clone())
    }

    pub(crate) fn file(&self, path: &str) -> io::Result<Rc<Inode>> {
        match self.names.borrow().get(path) {
            Some(Node::File(inode)) => Ok(inode.clone()),
            Some(Node::Folder) => Err(ErrorKind::InvalidInput.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn require_folder(&self, path: &str) -> io::Result<()> {
        let exists = path == "." || matches!(self.names.borrow().get(path), Some(Node::Folder));
        if exists { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
    }

    pub(crate) fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.require_folder(folder)?;
        let names = self.names.borrow();
        let paths = names.keys().filter(|path| parent(path) == folder);
        let mut names: Vec<String> = paths.filter_map(|path| path.rsplit('/').next()).map(str::to_owned).collect();
        self.random.borrow_mut().shuffle(&mut names);
        Ok(names)
    }

    pub(crate) fn is_linked(&self, inode: &Rc<Inode>) -> bool {
        self.names.borrow().values().any(|node| matches!(node, Node::File(other) if Rc::ptr_eq(inode, other)))
    }

    pub(crate) fn add(&self, path: &str, node: Node) -> io::Result<()> {
        if self.names.borrow().contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.change(vec![(path.to_owned(), Some(node))])
    }

    pub(crate) fn change(&self, renaming: Renaming) -> io::Result<()> {
        renaming.iter().try_for_each(|(path, _)| self.require_folder(parent(path)))?;
        apply(&mut self.names.borrow_mut(), renaming.clone());
        self.unsynced.borrow_mut().push(renaming);
        Ok(())
    }

    pub(crate) fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.require_folder(folder)?;
        let mut left: Vec<Renaming> = Vec::new();
        for renaming in self.unsynced.take() {
            if renaming.iter().any(|(path, _)| parent(path) == folder) {
                left.iter_mut().for_each(|earlier| earlier.retain(|it| renaming.iter().all(|later| later.0 != it.0)));
                apply(&mut self.stored.borrow_mut(), renaming);
            } else {
                left.push(renaming);
            }
        }
        self.unsynced.replace(left);
        Ok(())
    }

    pub(crate) fn write(&self, inode: &Inode, offset: usize, new: &[u8]) {
        let (mut bytes, end) = (inode.bytes.borrow_mut(), offset + new.len());
        let length = bytes.len().max(end);
        bytes.resize(length, 0);
        bytes[offset..end].copy_from_slice(new);
        inode.dirty.borrow_mut().extend(offset / self.sector..end.div_ceil(self.sector));
        inode.modified.set(self.clock.get());
    }

    /// Stores each dirty sector with the chance `share`. As on Linux, the others count as clean afterwards.
    pub(crate) fn write_back(&self, inode: &Inode, share: f64) {
        let (bytes, mut stored) = (inode.bytes.borrow(), inode.stored.borrow_mut());
        let (mut random, old_length) = (self.random.borrow_mut(), stored.len());
        stored.resize(bytes.len(), 0);
        // Often just one is lost, which leaves the most that looks whole.
        let dirty = inode.dirty.take();
        let lost =
            [Some(0), Some(random.usize(..=dirty.len())), None][random.usize(..3)].filter(|_| share.fract() > 0.0);
        for (_, sector) in
            dirty.into_iter().enumerate().filter(|(index, _)| lost.map_or(random.f64() < share, |lost| lost != *index))
        {
            let range = sector * self.sector..bytes.len().min((sector + 1) * self.sector);
            stored[range.clone()].copy_from_slice(&bytes[range]);
        }
        if lost.is_none() && random.f64() >= share {
            stored.truncate(if share == 0.0 { old_length } else { random.usize(old_length..=bytes.len()) });
        }
    }

    /// Keeps any part of what was not synced: of the names, and of each file's bytes.
    pub fn cut_power(&self) {
        let (mut stored, mut random) = (self.stored.borrow_mut(), self.random.borrow_mut().fork());
        let (mut unsynced, shares) = (self.unsynced.take(), [0.0, 0.5, 1.0]);
        match random.u8(..4) {
            0 => unsynced.truncate(random.usize(..=unsynced.len())),
            1 => unsynced.truncate(unsynced.len().saturating_sub(random.usize(..4))),
            2 => unsynced.retain(|_| random.bool()),
            _ => unsynced.retain(|_| random.u8(..10) > 0),
        }
        unsynced.into_iter().for_each(|renaming| apply(&mut stored, renaming));
        let before = stored.clone();
        stored.retain(|path, _| path.match_indices('/').all(|(end, _)| before.contains_key(&path[..end])));
        for node in stored.values() {
            if let Node::File(inode) = node {
                self.write_back(inode, shares[random.usize(..shares.len())]);
                inode.bytes.replace(inode.stored.borrow().clone());
                inode.committed.set(0);
            }
        }
        self.names.replace(stored.clone());
    }
}
