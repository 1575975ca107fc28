//! A [`View`] of the tasks: the changes since some commit in memory, over a [`Base`] that has the rest.

mod base;
mod delta;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{iter, mem};

use foldhash::HashMap;
use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use taskstore_rules::readiness::{Neighbourhood, Shelver};
use taskstore_rules::view::{Graph, Rank, Relation, Scan, Shelf};
use taskstore_rules::{Change, Digest, Record, TaskId, View};

pub use self::base::{Base, List, Row, Stored};
pub use self::delta::Delta;
use crate::commit::{Entry, Totals};

/// How many look-ups in the base are remembered: enough for a walk through the largest store.
const MOST_KNOWN: usize = 1 << 21;
const MOST_INHERITED: usize = 1 << 15;

#[derive(Default)]
pub struct Table {
    base: Option<Rc<dyn Base>>,
    known: RefCell<HashMap<TaskId, Stored>>,
    pub delta: Delta,
    pub totals: Totals,
    extents: BTreeMap<(Shelf, u8), Extent>,
    /// Each task that has changed since the last [`Table::reshelve`], as it was then.
    moved: HashMap<TaskId, Option<Rc<Record>>>,
}

/// Of one [`List::Shelf`] that is not empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub count: usize,
    /// No member comes earlier. Work is taken from the front, so without this each claim would pass all the last.
    pub floor: Cell<u64>,
}

impl Table {
    pub fn on(base: Rc<dyn Base>, totals: Totals, extents: Vec<((Shelf, u8), Extent)>) -> Self {
        Self { base: Some(base), totals, extents: extents.into_iter().collect(), ..Self::default() }
    }

    /// Saves reading again what `earlier` has. That must end just where this one's base does.
    pub fn inherit(&mut self, earlier: Self) {
        let (mut known, had_base, delta) = (earlier.known.into_inner(), earlier.base.is_some(), earlier.delta);
        if known.len() > MOST_INHERITED + delta.rows.len() {
            known.retain(|id, _| delta.rows.contains_key(id));
        }
        for (id, row) in delta.rows {
            known.entry(id).or_insert_with(|| Stored { row: None, links: (!had_base).then(Vec::new) }).row = row;
        }
        for (list, changes) in delta.links {
            if let List::Related(id, relation) = list
                && let Some(stored) = known.get_mut(&id)
            {
                stored.relink(relation, changes);
            }
        }
        self.known = known.into();
    }

    pub fn has_base(&self) -> bool {
        self.base.is_some()
    }

    /// Whether all that was read from this table, and written to it, must be thrown away.
    pub fn has_failed(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.has_failed())
    }

    /// Raises each floor past the members that have left.
    pub fn raise_floors(&self) {
        for (&(shelf, priority), extent) in &self.extents {
            let list = List::Shelf(shelf, priority);
            if self.delta.changes(&list, 0).any(|(_, id)| id.is_none()) {
                self.shelved(list, extent, 0).next();
            }
        }
    }

    pub fn extents(&self) -> Vec<((Shelf, u8), Extent)> {
        self.extents.clone().into_iter().collect()
    }

    pub fn row(&self, id: &TaskId) -> Option<Row> {
        self.delta.rows.get(id).cloned().unwrap_or_else(|| self.stored(id, |stored| stored.row.clone()))
    }

    /// Looks at what the base has of a task.
    fn stored<T>(&self, id: &TaskId, look: impl FnOnce(&Stored) -> Option<T>) -> Option<T> {
        let (base, mut known) = (self.base.as_ref()?, self.known.borrow_mut());
        if let Some(stored) = known.get(id) {
            return look(stored);
        }
        if known.len() >= MOST_KNOWN {
            known.clear();
        }
        look(known.entry(id.clone()).or_insert_with(|| base.task(id)))
    }

    /// Applies one entry of commit `sequence`. The shelves are right again after [`Table::reshelve`].
    pub fn apply(&mut self, entry: Entry, sequence: u64) -> Change {
        let (id, sequence) = (entry.id.clone(), entry.sequence.unwrap_or(sequence));
        let before = self.row(&id).inspect(|row| self.shelve(row, false)).map(|row| row.record);
        let next_order = self.totals.created.saturating_add(1);
        let after = (!entry.delete).then(|| Rc::new(entry.apply(before.as_deref(), next_order)));
        match &after {
            Some(record) => {
                self.totals.created = self.totals.created.max(record.order);
                self.totals.last_claim = self.totals.last_claim.max(record.task.claim.unwrap_or(0));
            }
            None => _ = self.delta.deleted.insert(Digest::of_id(&id)),
        }
        self.relink(before.as_deref(), after.as_deref());
        self.delta.rows.insert(id.clone(), after.clone().map(|record| Row { record, sequence, shelf: None }));
        self.moved.entry(id.clone()).or_insert_with(|| before.clone());
        Change { id, before, after }
    }

    fn relink(&mut self, before: Option<&Record>, after: Option<&Record>) {
        fn links(record: Option<&Record>) -> impl Iterator<Item = (Relation, &TaskId, u64)> {
            record.into_iter().flat_map(|it| Relation::all_of(&it.task).map(|(relation, id)| (relation, id, it.order)))
        }
        if links(before).eq(links(after)) {
            return;
        }
        for (record, joins) in [(before, false), (after, true)] {
            for (relation, id, order) in links(record).sorted_unstable().dedup() {
                let member = record.filter(|_| joins).map(|record| record.task.id.clone());
                self.delta.link(List::Related(id.clone(), relation), order, member);
            }
        }
    }

    fn shelve(&mut self, row: &Row, joins: bool) {
        let Some(shelf) = row.shelf else { return };
        let Rank { priority, order } = Rank::of(&row.record);
        self.delta.link(List::Shelf(shelf, priority), order, joins.then(|| row.record.task.id.clone()));
        let extent = self.extents.entry((shelf, priority)).or_insert(Extent { count: 0, floor: Cell::new(order) });
        extent.floor.set(extent.floor.get().min(order));
        extent.count = extent.count.saturating_add_signed(if joins { 1 } else { -1 });
        if extent.count == 0 {
            self.extents.remove(&(shelf, priority));
        }
    }

    /// Asks the rules where the changed tasks and their neighbours now belong. Once for a whole run of commits, so
    /// that replaying a long history does not walk the same neighbourhoods again and again.
    pub fn reshelve(&mut self) {
        let moved = mem::take(&mut self.moved);
        let mut neighbourhood = Neighbourhood::new(self);
        for (id, before) in &moved {
            let after = self.get(id);
            neighbourhood.add(id, before.as_ref().map(|it| &it.task), after.as_ref().map(|it| &it.task));
        }
        let mut shelver = Shelver::new(self);
        let rows = neighbourhood.into_ids().into_iter().filter_map(|id| self.row(&id));
        let moves = rows.map(|row| (Some(shelver.shelf(&row.record.task)), row)).filter(|(to, row)| *to != row.shelf);
        for (shelf, mut row) in moves.collect_vec() {
            self.shelve(&row, false);
            row.shelf = shelf;
            self.shelve(&row, true);
            self.delta.rows.insert(row.record.task.id.clone(), Some(row));
        }
    }

    fn in_base(&self, list: &List, from: u64) -> Scan<'_, (u64, TaskId)> {
        let Some(base) = &self.base else { return Box::new(iter::empty()) };
        if let List::Related(id, relation) = list
            && let Some(members) = self.stored(id, |stored| stored.members(*relation))
        {
            base.expect(&members);
            return Box::new(members.into_iter());
        }
        base.list(list, from)
    }

    fn members(&self, list: List, from: u64) -> impl Iterator<Item = (u64, TaskId)> + use<'_> {
        let (in_base, changed) = (self.in_base(&list, from), self.delta.changes(&list, from));
        in_base.merge_join_by(changed, |(kept, _), (changed, _)| kept.cmp(changed)).filter_map(|both| match both {
            EitherOrBoth::Left(member) => Some(member),
            EitherOrBoth::Right((order, id)) | EitherOrBoth::Both(_, (order, id)) => Some((order, id?.clone())),
        })
    }

    fn shelved<'a>(&'a self, list: List, extent: &'a Extent, from: u64) -> impl Iterator<Item = TaskId> {
        let mut is_first = from <= extent.floor.get();
        self.members(list, from.max(extent.floor.get())).take(extent.count).map(move |(order, id)| {
            if mem::take(&mut is_first) {
                extent.floor.set(order);
            }
            id
        })
    }
}

impl Graph for Table {
    fn get(&self, id: &TaskId) -> Option<Rc<Record>> {
        self.row(id).map(|row| row.record)
    }

    fn related(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId> {
        Box::new(self.members(List::Related(id.clone(), relation), 0).map(|(_, id)| id))
    }
}

impl View for Table {
    fn shelf(&self, shelf: Shelf, after: Option<Rank>) -> Scan<'_, Rc<Record>> {
        let lists = self.extents.range((shelf, after.map_or(0, |rank| rank.priority))..=(shelf, u8::MAX));
        let ids = lists.flat_map(move |(&(_, priority), extent)| {
            let from = after.filter(|rank| rank.priority == priority).map_or(0, |rank| rank.order.saturating_add(1));
            self.shelved(List::Shelf(shelf, priority), extent, from)
        });
        Box::new(ids.filter_map(|id| self.get(&id)))
    }

    fn count(&self, shelf: Shelf) -> usize {
        self.extents.range((shelf, 0)..=(shelf, u8::MAX)).map(|(_, extent)| extent.count).sum()
    }

    fn was_deleted(&self, id: &TaskId) -> bool {
        let digest = Digest::of_id(id);
        (self.delta.deleted.contains(&digest) || self.base.as_ref().is_some_and(|base| base.was_deleted(digest)))
            && self.get(id).is_none()
    }

    fn last_claim(&self) -> u64 {
        self.totals.last_claim
    }

    fn unwatched(&self) -> &dyn View {
        self
    }
}
