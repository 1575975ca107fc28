//! One file of the index: a B-tree that is written once, from its leaves up, and never changed.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::node::{Item, Node, Pointer, push_item};
use crate::folder::{self, CHUNK, File};
use crate::layout::RunName;
use crate::log::Mark;
use crate::seal::{seal, unseal};
use crate::state::Summary;

/// A run of any other version is passed over, and in time replaced.
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 3 << 10;
const MOST_CACHED_NODES: usize = 8 << 10;
/// Every inner node has at least two children.
const MOST_LEVELS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u32,
    /// The run holds what the commits between these two marks changed.
    pub from: Mark,
    pub to: Mark,
    pub summary: Summary,
    pub items: u64,
    root: Pointer,
    levels: usize,
}

pub struct Run<T> {
    pub name: RunName,
    pub header: Header,
    file: T,
    is_checked: bool,
    nodes: RefCell<HashMap<u64, Rc<Node>>>,
    pub has_failed: Cell<bool>,
}

impl<T: File> Run<T> {
    /// `None` unless the file starts with a header that fits its name.
    pub fn open(name: RunName, file: T, is_checked: bool) -> Option<Self> {
        let header: Header = unseal(&folder::read_exactly(&file, 0, HEADER_BYTES).ok()?)?;
        let fits = (header.version, header.from.position, header.to.position) == (VERSION, name.from, name.to);
        let (nodes, has_failed) = Default::default();
        (fits && header.levels <= MOST_LEVELS).then_some(Self { name, header, file, is_checked, nodes, has_failed })
    }

    /// The items from `key` on. They end early if the run fails.
    pub fn seek(&self, key: &[u8]) -> Cursor<'_, T> {
        let mut cursor = Cursor { run: self, path: Vec::with_capacity(self.header.levels), has_started: false };
        cursor.descend(key);
        cursor
    }

    fn node(&self, pointer: Option<Pointer>) -> Option<Rc<Node>> {
        let mut nodes = self.nodes.borrow_mut();
        if let Some(node) = pointer.and_then(|pointer| nodes.get(&pointer.offset)) {
            return Some(node.clone());
        }
        let read = |pointer: Pointer| {
            let bytes = folder::read_exactly(&self.file, pointer.offset, pointer.length.try_into().ok()?).ok()?;
            let is_whole = !self.is_checked || pointer.is_to(&bytes);
            Some((pointer, Rc::new(Node::parse(bytes).filter(|node| is_whole && node.len() > 0)?)))
        };
        let Some((pointer, node)) = pointer.and_then(read) else {
            self.has_failed.set(true);
            return None;
        };
        if nodes.len() >= MOST_CACHED_NODES {
            nodes.clear();
        }
        nodes.insert(pointer.offset, node.clone());
        Some(node)
    }

    /// For a reading from end to end, which comes back to no node.
    pub fn drop_cache(&self) {
        self.nodes.borrow_mut().clear();
    }
}

pub struct Cursor<'a, T> {
    run: &'a Run<T>,
    /// From the root to the current item. An inner item has the last key of its child.
    path: Vec<Item>,
    has_started: bool,
}

impl<T: File> Cursor<'_, T> {
    fn descend(&mut self, key: &[u8]) {
        while self.path.len() < self.run.header.levels {
            let pointer = self.path.last().map_or(Some(self.run.header.root), |item| Pointer::from_bytes(item.value()));
            let item = self.run.node(pointer).map(|node| Item { index: node.search(key), node });
            match item.filter(|item| item.index < item.node.len()) {
                Some(item) => self.path.push(item),
                None => return self.path.clear(),
            }
        }
    }
}

impl<T: File> Iterator for Cursor<'_, T> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        if std::mem::replace(&mut self.has_started, true) {
            let last = self.path.last()?.clone();
            while self.path.pop_if(|item| item.index + 1 == item.node.len()).is_some() {}
            self.path.last_mut()?.index += 1;
            self.descend(&[]);
            // Otherwise a forged run could lead round in circles.
            if self.path.last().is_some_and(|item| item.key() <= last.key()) {
                self.run.has_failed.set(true);
                self.path.clear();
            }
        }
        self.path.last().cloned()
    }
}

/// Writes a run into an empty file.
pub struct Writer<'a, T> {
    file: &'a T,
    node_bytes: usize,
    /// The node that is being filled on each level, leaves first.
    levels: Vec<Level>,
    /// Finished nodes, which belong at `offset`.
    unwritten: Vec<u8>,
    offset: u64,
    items: u64,
}

#[derive(Default)]
struct Level {
    node: Vec<u8>,
    items: usize,
    last_key: Vec<u8>,
}

impl<'a, T: File> Writer<'a, T> {
    pub fn new(file: &'a T, node_bytes: usize) -> Self {
        Self { file, node_bytes, levels: Vec::new(), unwritten: Vec::new(), offset: HEADER_BYTES as u64, items: 0 }
    }

    /// Keys must come in order.
    pub fn push(&mut self, item: &Item) -> io::Result<()> {
        self.items += 1;
        self.push_on(0, item.key(), item.value());
        if self.unwritten.len() >= 2 * CHUNK { self.write_out() } else { Ok(()) }
    }

    fn push_on(&mut self, depth: usize, key: &[u8], value: &[u8]) {
        if depth == self.levels.len() {
            self.levels.push(Level::default());
        }
        // A huge task gets a leaf to itself, so that its neighbours stay cheap to read.
        let (level, fewest) = (&self.levels[depth], if depth == 0 { 1 } else { 2 });
        if level.items >= fewest && level.node.len() + key.len() + value.len() > self.node_bytes {
            self.close_into_parent(depth);
        }
        let level = &mut self.levels[depth];
        push_item(&mut level.node, key, value);
        level.items += 1;
        key.clone_into(&mut level.last_key);
    }

    fn close(&mut self, depth: usize) -> Pointer {
        let level = &mut self.levels[depth];
        let pointer = Pointer::to(&level.node, self.offset + self.unwritten.len() as u64);
        self.unwritten.append(&mut level.node);
        level.items = 0;
        pointer
    }

    fn close_into_parent(&mut self, depth: usize) {
        let (pointer, last_key) = (self.close(depth), self.levels[depth].last_key.clone());
        self.push_on(depth + 1, &last_key, &pointer.to_bytes());
    }

    fn write_out(&mut self) -> io::Result<()> {
        folder::write_all(self.file, self.offset, &self.unwritten)?;
        self.offset += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(())
    }

    pub fn finish(mut self, from: Mark, to: Mark, summary: Summary) -> io::Result<()> {
        let mut depth = 0;
        while depth + 1 < self.levels.len() {
            self.close_into_parent(depth);
            depth += 1;
        }
        let root = if self.items == 0 { Pointer::default() } else { self.close(depth) };
        self.write_out()?;
        let (items, levels) = (self.items, self.levels.len());
        let header = seal(&Header { version: VERSION, from, to, summary, items, root, levels });
        if header.len() > HEADER_BYTES {
            return Err(io::Error::other("the header of the index is too long"));
        }
        folder::write_all(self.file, 0, &header)
    }
}
