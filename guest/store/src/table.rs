//! A [`View`] that holds every task in memory, kept up to date from commits.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Bound;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use strum::EnumCount;
use taskstore_rules::readiness::{Neighbourhood, Shelver};
use taskstore_rules::view::{Graph, Rank, Relation, Relations, Scan, Shelf};
use taskstore_rules::{Change, Record, TaskId, View};

use crate::commit::Entry;

#[derive(Default)]
pub struct Table {
    rows: HashMap<TaskId, Row>,
    relations: Relations,
    shelves: [BTreeMap<Rank, TaskId>; Shelf::COUNT],
    /// Each task that has changed since the last [`Table::reshelve`], as it was then.
    moved: HashMap<TaskId, Option<Rc<Record>>>,
    deleted: HashSet<TaskId>,
    created: u64,
    last_claim: u64,
}

struct Row {
    record: Rc<Record>,
    place: Option<(Shelf, Rank)>,
}

impl Table {
    /// Applies one entry. The shelves are right again after [`Table::reshelve`].
    pub fn apply(&mut self, entry: Entry) -> Change {
        let id = entry.id.clone();
        let (before, place) = self.rows.remove(&id).map_or((None, None), |row| (Some(row.record), row.place));
        if let Some((shelf, rank)) = place {
            self.shelves[shelf as usize].remove(&rank);
        }
        let after = (!entry.delete).then(|| {
            let mut record = before.as_deref().cloned().unwrap_or_else(|| {
                self.created += 1;
                Record { order: self.created, ..Record::blank(id.clone()) }
            });
            entry.apply(&mut record);
            Rc::new(record)
        });
        if let Some(record) = &after {
            self.last_claim = self.last_claim.max(record.task.claim.unwrap_or(0));
            self.rows.insert(id.clone(), Row { record: record.clone(), place: None });
        }
        match (&before, &after) {
            (_, None) => self.deleted.insert(id.clone()),
            (None, _) => self.deleted.remove(&id),
            _ => false,
        };
        self.relations.update(before.as_deref(), after.as_deref());
        self.moved.entry(id.clone()).or_insert_with(|| before.clone());
        Change { id, before, after }
    }

    /// Asks the rules where the changed tasks and their neighbours now belong. Once for a whole run of commits, so
    /// that replaying a long history does not walk the same neighbourhoods again and again.
    pub fn reshelve(&mut self) {
        let moved = mem::take(&mut self.moved);
        let mut neighbourhood = Neighbourhood::new(self);
        for (id, before) in &moved {
            let after = self.rows.get(id).map(|row| &row.record.task);
            neighbourhood.add(id, before.as_ref().map(|record| &record.task), after);
        }
        let mut shelver = Shelver::new(self);
        let place = |id: TaskId| self.get(&id).map(|record| (shelver.shelf(&record.task), Rank::of(&record), id));
        let places: Vec<_> = neighbourhood.into_ids().into_iter().filter_map(place).collect();
        for (shelf, rank, id) in places {
            let old = self.rows.get_mut(&id).and_then(|row| row.place.replace((shelf, rank)));
            if let Some((shelf, rank)) = old {
                self.shelves[shelf as usize].remove(&rank);
            }
            self.shelves[shelf as usize].insert(rank, id);
        }
    }
}

impl Graph for Table {
    fn get(&self, id: &TaskId) -> Option<Rc<Record>> {
        self.rows.get(id).map(|row| row.record.clone())
    }

    fn related(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId> {
        self.relations.get(relation, id)
    }
}

impl View for Table {
    fn shelf(&self, shelf: Shelf, after: Option<Rank>) -> Scan<'_, Rc<Record>> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        Box::new(self.shelves[shelf as usize].range(range).filter_map(|(_, id)| self.get(id)))
    }

    fn count(&self, shelf: Shelf) -> usize {
        self.shelves[shelf as usize].len()
    }

    fn was_deleted(&self, id: &TaskId) -> bool {
        self.deleted.contains(id)
    }

    fn last_claim(&self) -> u64 {
        self.last_claim
    }
}
