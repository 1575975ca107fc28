//! A host's tables as a base. Each look-up is a round trip, so it brings along what is likely to be asked for next.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::iter;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use taskstore_rules::view::{Relation, Scan, Shelf};
use taskstore_rules::{Digest, TaskId};

use super::host::{self, Fault, Found, Host};
use super::rows::{garbled, parse, shelf_name};
use crate::log::Mark;
use crate::state::Summary;
use crate::table::{Base, Delta, List, Stored};

const LINKS: u32 = Stored::MOST_LINKS as u32 + 1;
const LARGEST_BATCH: usize = 1_024;
/// How many ready tasks a client that claims one after another looks up at a time.
const LOOK_AHEAD: usize = 8;
const GROWTH: usize = 4;
/// With more tasks fetched, the next transaction starts afresh.
const MOST_KEPT: usize = 1 << 15;

pub struct Tables<H> {
    host: H,
    /// The commit that all below is as of.
    mark: Cell<Mark>,
    /// `None` once it has been handed to the table, which keeps it.
    fetched: RefCell<HashMap<TaskId, Option<Stored>>>,
    shelves: RefCell<HashMap<List, Window>>,
    /// For each shelf that has members, a place before which there is none.
    floors: RefCell<HashMap<List, u64>>,
    /// Tasks that are likely to be asked for next, and so go along with the next look-up.
    wanted: RefCell<VecDeque<TaskId>>,
    /// Whether ready tasks are looked up in order to work on them, which takes their neighbourhood.
    looks_ahead: Cell<bool>,
    /// Those that are wanted as dependents or children, whose other blockers are wanted in turn.
    dependents: RefCell<HashSet<TaskId>>,
    pub fault: RefCell<Option<Fault>>,
}

/// All the members of a list from one place up to another.
struct Window {
    places: Range<u64>,
    members: BTreeMap<u64, TaskId>,
    /// How many were asked for last.
    limit: usize,
}

impl<H: Host> Tables<H> {
    pub fn new(host: H, mark: Mark) -> Self {
        let (fetched, shelves, floors, wanted, looks_ahead, dependents, fault) = Default::default();
        Self { host, mark: Cell::new(mark), fetched, shelves, floors, wanted, looks_ahead, dependents, fault }
    }

    pub fn can_serve(&self, mark: Mark) -> bool {
        self.mark.get() == mark && self.fetched.borrow().len() < MOST_KEPT
    }

    /// Prepares for a transaction on `summary` that asks for `ids`.
    pub fn prepare(&self, summary: &Summary, ids: impl Iterator<Item = TaskId>, looks_ahead: bool) {
        let floors =
            summary.extents.iter().map(|((shelf, priority), it)| (List::Shelf(*shelf, *priority), it.floor.get()));
        self.floors.replace(floors.collect());
        self.shelves.borrow_mut().values_mut().for_each(|window| window.limit = window.limit.min(LOOK_AHEAD / GROWTH));
        let mut wanted = self.wanted.borrow_mut();
        wanted.truncate(LARGEST_BATCH / 4);
        wanted.extend(ids);
        self.looks_ahead.set(looks_ahead);
    }

    /// Takes in this client's own commit, which ends at `mark`.
    pub fn advance(&self, delta: &Delta, mark: Mark) {
        let (mut fetched, mut shelves) = (self.fetched.borrow_mut(), self.shelves.borrow_mut());
        fetched.extend(delta.rows.keys().map(|id| (id.clone(), None)));
        for (list, changes) in &delta.links {
            if let List::Related(id, _) = list {
                fetched.entry(id.clone()).and_modify(|stored| *stored = None);
                continue;
            }
            if !self.floors.borrow().contains_key(list) {
                shelves.insert(list.clone(), Window { places: 0..u64::MAX, members: BTreeMap::new(), limit: 0 });
            }
            if let Some(Window { places, members, .. }) = shelves.get_mut(list) {
                for (place, member) in changes.range(places.clone()) {
                    match member {
                        Some(id) => members.insert(*place, id.clone()),
                        None => members.remove(place),
                    };
                }
            }
        }
        self.mark.set(mark);
    }

    /// After a fault, or with nothing stored, there is nothing to ask for.
    pub fn ask<T: Default>(&self, ask: impl FnOnce(&H) -> Result<T, Fault>) -> T {
        if self.mark.get().sequence == 0 || self.has_failed() {
            return T::default();
        }
        self.note(ask(&self.host))
    }

    /// Keeps the first fault.
    pub fn note<T: Default>(&self, answer: Result<T, Fault>) -> T {
        answer.map_err(|fault| _ = self.fault.borrow_mut().get_or_insert(fault)).unwrap_or_default()
    }

    /// Returns the places and ids of the rows.
    fn keep(&self, asked: &[TaskId], Found { rows, links }: Found, has_links: bool) -> Vec<(u64, TaskId)> {
        let mut links = links.into_iter().into_group_map_by(|link| link.target.clone());
        let (mut fetched, mut members) = (self.fetched.borrow_mut(), Vec::new());
        let mut keep = |id: &str, row: Option<host::Row>| {
            let id = TaskId::new(id).ok()?;
            members.extend(row.as_ref().map(|row| (row.place, id.clone())));
            if let Entry::Vacant(place) = fetched.entry(id.clone()) {
                let stored = parse(row, has_links.then(|| links.remove(id.as_str()).unwrap_or_default()))?;
                if self.dependents.borrow_mut().remove(&id) {
                    self.wanted.borrow_mut().extend(awaited(&stored).cloned());
                }
                place.insert(Some(stored));
            }
            Some(())
        };
        let rows = rows.into_iter().map(|row| (row.id.clone(), Some(row)));
        for (id, row) in rows.chain(asked.iter().map(|id| (id.to_string(), None))) {
            self.note(keep(&id, row).ok_or_else(|| garbled(&format!("The task {id}"))));
        }
        members
    }

    fn fetch(&self, id: &TaskId) {
        let ids = {
            let (mut wanted, fetched) = (self.wanted.borrow_mut(), self.fetched.borrow());
            let others = iter::from_fn(|| wanted.pop_front()).filter(|id| !fetched.contains_key(id));
            [id.clone()].into_iter().chain(others).take(LARGEST_BATCH).unique().collect_vec()
        };
        let found = self.ask(|host| host.tasks(&ids.iter().map(TaskId::to_string).collect_vec(), LINKS));
        self.keep(&ids, found, true);
    }

    /// The members of a shelf from `start` on, as far as they are known or one look-up brings them, and where those end.
    fn shelf_page(&self, shelf: Shelf, priority: u8, start: u64) -> (Vec<(u64, TaskId)>, u64) {
        let (list, mut shelves) = (List::Shelf(shelf, priority), self.shelves.borrow_mut());
        if let Some(Window { places, members, .. }) = shelves.get(&list).filter(|it| it.places.contains(&start)) {
            // A few at a time, because a claim takes only the first.
            let page = members.range(start..).take(LOOK_AHEAD).map(|(place, id)| (*place, id.clone())).collect_vec();
            let end = page.get(LOOK_AHEAD - 1).map_or(places.end, |(last, _)| last + 1);
            return (page, end);
        }
        let is_first = self.floors.borrow().get(&list).is_none_or(|floor| start <= *floor);
        let earlier = shelves.remove(&list);
        let fewest = if shelf == Shelf::Ready { 2 } else { 128 };
        let limit = earlier.as_ref().map_or(0, |window| GROWTH * window.limit).clamp(fewest, LARGEST_BATCH);
        // Each claim looks through these for a lapsed lease, and seldom at anything around them.
        let has_links = shelf != Shelf::InProgress;
        let links = if has_links { LINKS } else { 0 };
        let found = self.ask(|host| host.shelf(&shelf_name(shelf), priority, start, limit as u32, links));
        let members = self.keep(&[], found, has_links).into_iter().sorted_unstable().collect_vec();
        if self.looks_ahead.get() && (fewest + 1..=LOOK_AHEAD).contains(&limit) {
            members.iter().for_each(|(_, id)| self.want_neighbourhood(id));
        }
        let end = members.get(limit - 1).map_or(u64::MAX, |(last, _)| last + 1);
        let adjoining = earlier.filter(|window| window.places.end == start).map(|it| (it.places.start, it.members));
        let (from, mut known) = adjoining.unwrap_or((if is_first { 0 } else { start }, BTreeMap::new()));
        known.extend(members.iter().cloned());
        shelves.insert(list, Window { places: from..end, members: known, limit });
        (members, end)
    }

    fn want<'a>(&self, ids: impl Iterator<Item = &'a TaskId>) {
        let fetched = self.fetched.borrow();
        self.wanted.borrow_mut().extend(ids.filter(|id| !fetched.contains_key(id)).cloned());
    }

    /// All that claiming and completing a task reads.
    fn want_neighbourhood(&self, id: &TaskId) {
        if let Some(Some(stored)) = self.fetched.borrow().get(id) {
            self.want(awaited(stored));
            self.want_dependents(stored.links.iter().flatten().map(|(_, _, id)| id));
        }
    }

    fn want_dependents<'a>(&self, ids: impl Iterator<Item = &'a TaskId> + Clone) {
        self.want(ids.clone());
        self.dependents.borrow_mut().extend(ids.cloned());
    }

    fn related_page(&self, id: &TaskId, relation: Relation, start: u64) -> (Vec<(u64, TaskId)>, u64) {
        let links = self.ask(|host| host.links(id, relation as u8, start, LARGEST_BATCH as u32));
        let end = links.get(LARGEST_BATCH - 1).map_or(u64::MAX, |last| last.place + 1);
        let members = links.into_iter().filter_map(|link| Some((link.place, TaskId::new(&link.member).ok()?)));
        let members = members.collect_vec();
        self.expect(&members);
        (members, end)
    }
}

/// The blockers and the parent of a task that is unfinished.
fn awaited(stored: &Stored) -> impl Iterator<Item = &TaskId> {
    let unfinished = stored.row.iter().map(|row| &row.record.task).filter(|task| !task.status.is_finished());
    unfinished.flat_map(Relation::all_of).map(|(_, id)| id)
}

impl<H: Host> Base for Tables<H> {
    fn task(&self, id: &TaskId) -> Stored {
        if self.fetched.borrow().get(id).is_none_or(Option::is_none) {
            self.fetched.borrow_mut().remove(id);
            self.fetch(id);
        }
        let stored = self.fetched.borrow_mut().get_mut(id).and_then(Option::take).unwrap_or_default();
        // One that a claim only passes over.
        let is_passing =
            stored.links.is_none() && stored.row.as_ref().is_some_and(|it| it.shelf == Some(Shelf::InProgress));
        self.want(awaited(&stored).filter(|_| !is_passing));
        stored
    }

    fn list(&self, list: &List, from: u64) -> Scan<'_, (u64, TaskId)> {
        let (list, mut next) = (list.clone(), from);
        let pages = iter::from_fn(move || {
            let (page, end) = match &list {
                _ if next == u64::MAX => return None,
                List::Shelf(shelf, priority) => self.shelf_page(*shelf, *priority, next),
                List::Related(id, relation) => self.related_page(id, *relation, next),
            };
            next = end;
            Some(page)
        });
        Box::new(pages.flatten())
    }

    fn expect(&self, members: &[(u64, TaskId)]) {
        self.want_dependents(members.iter().map(|(_, id)| id));
    }

    fn was_deleted(&self, id: Digest) -> bool {
        self.ask(|host| host.was_deleted(&id.0))
    }

    fn has_failed(&self) -> bool {
        self.fault.borrow().is_some()
    }
}
