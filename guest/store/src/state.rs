//! All that the commits up to some mark add up to.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use taskstore_rules::Change;
use taskstore_rules::view::Shelf;

use crate::commit::{Commit, Totals};
use crate::log::Mark;
use crate::table::{Base, Extent, Table};

#[derive(Default)]
pub struct State {
    pub table: Table,
    pub head: Mark,
    pub tally: Tally,
    /// Where the table's base ends.
    pub since: Mark,
}

/// The entries in the log, by whether a new log would do without them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub heartbeats: u64,
    pub others: u64,
}

/// The part of a state that a base cannot look up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub totals: Totals,
    pub tally: Tally,
    pub extents: Vec<((Shelf, u8), Extent)>,
}

impl State {
    pub fn on(base: Rc<dyn Base>, Summary { totals, tally, extents }: Summary, mark: Mark) -> Self {
        Self { table: Table::on(base, totals, extents), head: mark, tally, since: mark }
    }

    pub fn summary(&self) -> Summary {
        Summary { totals: self.table.totals, tally: self.tally, extents: self.table.extents() }
    }

    /// How much a cold start has to do to get from the base to here.
    pub fn replay_work(&self) -> u64 {
        self.head.sequence.saturating_sub(self.since.sequence) + self.table.delta.rows.len() as u64
    }

    /// The shelves are right again after [`Table::reshelve`].
    pub fn apply(&mut self, mark: Mark, mut commit: Commit, mut observe: impl FnMut(&Change)) {
        let is_heartbeat = commit.is_heartbeat() && !commit.past;
        let count = if is_heartbeat { &mut self.tally.heartbeats } else { &mut self.tally.others };
        *count = count.saturating_add(commit.changes.len() as u64);
        match commit.snapshot.take() {
            Some(snapshot) => {
                self.table.totals = snapshot.totals;
                self.table.delta.deleted.extend(snapshot.deleted);
            }
            None if mark.position == mark.length => self.table.totals.identity = mark.checksum,
            None => {}
        }
        if !commit.past {
            commit.changes.into_iter().for_each(|entry| observe(&self.table.apply(entry, mark.sequence)));
        }
        self.head = mark;
    }
}
