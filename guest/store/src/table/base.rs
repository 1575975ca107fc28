//! What a table stands on: the tasks as of an earlier commit, kept where they can be read one at a time.

use std::rc::Rc;

use taskstore_rules::view::{Relation, Scan, Shelf};
use taskstore_rules::{Digest, Record, TaskId};

use super::delta::Changes;
use crate::commit::Entry;

/// A base keeps what the rules worked out, and works out nothing itself.
pub trait Base {
    fn task(&self, id: &TaskId) -> Stored;

    /// The members of `list` with their places in creation order, from place `from` on.
    fn list(&self, list: &List, from: u64) -> Scan<'_, (u64, TaskId)>;

    /// Hears of the members of a list that was read from a [`Stored`], which are likely to be asked for next.
    fn expect(&self, _members: &[(u64, TaskId)]) {}

    fn was_deleted(&self, id: Digest) -> bool;

    /// Whether a read has failed, so that an answer may have been "absent" for no other reason.
    fn has_failed(&self) -> bool;
}

/// Tasks in creation order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum List {
    /// Those on a shelf that have one priority.
    Shelf(Shelf, u8),
    Related(TaskId, Relation),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub record: Rc<Record>,
    /// The commit that last changed it.
    pub sequence: u64,
    /// `None` only between a change and the reshelving.
    pub shelf: Option<Shelf>,
}

impl Row {
    pub fn entry(&self) -> Entry {
        Entry::whole(&self.record, self.sequence)
    }

    pub fn of(entry: Entry, shelf: Shelf) -> Option<Self> {
        let (sequence, order) = entry.sequence.zip(entry.order)?;
        Some(Self { record: Rc::new(entry.apply(None, order)), sequence, shelf: Some(shelf) })
    }
}

/// All that one look-up brings.
#[derive(Default)]
pub struct Stored {
    pub row: Option<Row>,
    /// Every member of the task's lists, in order, unless there are more than [`Stored::MOST_LINKS`].
    pub links: Option<Vec<(Relation, u64, TaskId)>>,
}

impl Stored {
    pub const MOST_LINKS: usize = 16;

    /// One of the task's lists, if they are known.
    pub fn members(&self, relation: Relation) -> Option<Vec<(u64, TaskId)>> {
        let links = self.links.as_ref()?.iter().filter(|link| link.0 == relation);
        Some(links.map(|(_, order, id)| (*order, id.clone())).collect())
    }

    pub fn relink(&mut self, relation: Relation, changes: Changes) {
        if let Some(links) = &mut self.links {
            links.retain(|(own, order, _)| *own != relation || !changes.contains_key(order));
            links.extend(changes.into_iter().filter_map(|(order, member)| Some((relation, order, member?))));
            links.sort_unstable();
        }
        self.links.take_if(|links| links.len() > Self::MOST_LINKS);
    }
}
