//! How a table differs from its base.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use foldhash::HashMap;
use taskstore_rules::{Digest, TaskId};

use super::{List, Row};

/// Who has joined a list at each place, or `None` where the base's member has left.
pub type Changes = BTreeMap<u64, Option<TaskId>>;

#[derive(Default)]
pub struct Delta {
    /// `None` for a task that was removed.
    pub rows: HashMap<TaskId, Option<Row>>,
    pub links: HashMap<List, Changes>,
    pub deleted: BTreeSet<Digest>,
}

impl Delta {
    /// Joining and leaving cancel out, so that only what differs from the base is kept.
    pub fn link(&mut self, list: List, order: u64, member: Option<TaskId>) {
        match self.links.entry(list).or_default().entry(order) {
            btree_map::Entry::Occupied(undone) => drop(undone.remove()),
            btree_map::Entry::Vacant(place) => drop(place.insert(member)),
        }
    }

    /// Those of one list, from place `from` on.
    pub fn changes(&self, list: &List, from: u64) -> impl Iterator<Item = (u64, Option<&TaskId>)> + use<'_> {
        let changes = self.links.get(list).map(|changes| changes.range(from..)).unwrap_or_default();
        changes.map(|(order, member)| (*order, member.as_ref()))
    }

    pub fn len(&self) -> usize {
        self.rows.len() + self.links.values().map(Changes::len).sum::<usize>()
    }
}
