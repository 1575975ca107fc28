//! The unit in which a run is read: keys in order, each with a value.

use std::rc::Rc;

use xxhash_rust::xxh64::xxh64;

/// The lengths of the key and of the value, which precede them.
const PREFIX: usize = 1 + 4;

pub struct Node {
    bytes: Vec<u8>,
    /// Where each item starts, and where the last ends.
    starts: Vec<usize>,
}

impl Node {
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (mut starts, mut rest) = (Vec::with_capacity(64), bytes.as_slice());
        starts.push(0);
        while let Some((&[key, ref value @ ..], after)) = rest.split_first_chunk::<PREFIX>() {
            rest = after.get(usize::from(key)..)?.get(u32::from_le_bytes(*value) as usize..)?;
            starts.push(bytes.len() - rest.len());
        }
        rest.is_empty().then_some(Self { bytes, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The first item whose key is not before `key`. Keys differ too early for a call of `memcmp` to pay.
    pub fn search(&self, key: &[u8]) -> usize {
        self.starts[..self.len()].partition_point(|&start| self.key_at(start).iter().lt(key))
    }

    fn key_at(&self, start: usize) -> &[u8] {
        &self.bytes[start + PREFIX..][..usize::from(self.bytes[start])]
    }
}

pub fn push_item(node: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    node.push(u8::try_from(key.len()).expect("ids are short"));
    node.extend(u32::try_from(value.len()).expect("tasks are limited").to_le_bytes());
    node.extend(key);
    node.extend(value);
}

/// A key and its value, which is empty where it undoes an older one.
#[derive(Clone)]
pub struct Item {
    pub node: Rc<Node>,
    pub index: usize,
}

impl Item {
    pub fn new(key: &[u8], value: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(PREFIX + key.len() + value.len());
        push_item(&mut bytes, key, value);
        Self { node: Rc::new(Node { starts: vec![0, bytes.len()], bytes }), index: 0 }
    }

    pub fn key(&self) -> &[u8] {
        self.node.key_at(self.node.starts[self.index])
    }

    pub fn value(&self) -> &[u8] {
        &self.node.bytes[self.node.starts[self.index] + PREFIX + self.key().len()..self.node.starts[self.index + 1]]
    }
}

/// Where a node lies, and its checksum. A parent holds this for each child, so the header vouches for every byte.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Pointer {
    pub offset: u64,
    pub length: u64,
    checksum: u64,
}

impl Pointer {
    pub fn to(node: &[u8], offset: u64) -> Self {
        Self { offset, length: node.len() as u64, checksum: xxh64(node, 0) }
    }

    pub fn is_to(&self, node: &[u8]) -> bool {
        self.checksum == xxh64(node, 0)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [self.offset, self.length, self.checksum].map(u64::to_le_bytes).concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&[offset, length, checksum], []) = bytes.as_chunks() else { return None };
        let [offset, length, checksum] = [offset, length, checksum].map(u64::from_le_bytes);
        Some(Self { offset, length, checksum })
    }
}
