//! A host's tables as the base of one transaction, and a table's changes as rows for them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::iter;
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use taskstore_rules::view::{Relation, Scan, Shelf};
use taskstore_rules::{Digest, Error, ErrorCode, Record, StoredTask, TaskId};

use super::host::{self, Fault, Found, Host};
use crate::commit::Entry;
use crate::table::{Base, Delta, List, Row, Stored};

const LINKS: u32 = Stored::MOST_LINKS as u32 + 1;
const LARGEST_BATCH: usize = 1_024;

pub struct Tables<H> {
    pub host: H,
    is_empty: bool,
    fetched: RefCell<HashMap<String, Fetched>>,
    /// Tasks that are likely to be asked for next, and so go along with the next look-up.
    pub wanted: RefCell<VecDeque<TaskId>>,
    pub fault: RefCell<Option<Fault>>,
}

/// A row, and its links if those were asked for. `None` once it has been handed to the table, which keeps it.
type Fetched = Option<(Option<host::Row>, Option<Vec<host::Link>>)>;

pub fn garbled(what: &str) -> Fault {
    let error = Error::new(
        ErrorCode::Corrupt,
        format!("{what} in the database is not as taskstore wrote it."),
        "Restore a backup.",
    );
    Fault::Failed(json(&error))
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a task always serializes")
}

impl<H: Host> Tables<H> {
    pub fn new(host: H, is_empty: bool) -> Self {
        Self { host, is_empty, fetched: RefCell::default(), wanted: RefCell::default(), fault: RefCell::default() }
    }

    /// After a fault, or with nothing stored, there is nothing to ask for.
    pub fn ask<T: Default>(&self, ask: impl FnOnce(&H) -> Result<T, Fault>) -> T {
        if self.is_empty || self.fault.borrow().is_some() {
            return T::default();
        }
        ask(&self.host).map_err(|fault| self.fault.replace(Some(fault))).unwrap_or_default()
    }

    fn keep(&self, ids: Vec<String>, Found { rows, links }: Found, has_links: bool) {
        let mut links = links.into_iter().into_group_map_by(|link| link.target.clone());
        let mut fetched = self.fetched.borrow_mut();
        for (id, row) in
            rows.into_iter().map(|row| (row.id.clone(), Some(row))).chain(ids.into_iter().map(|id| (id, None)))
        {
            fetched
                .entry(id)
                .or_insert_with_key(|id| Some((row, has_links.then(|| links.remove(id).unwrap_or_default()))));
        }
    }

    fn fetch(&self, id: &TaskId) {
        let (mut wanted, fetched) = (self.wanted.borrow_mut(), self.fetched.borrow());
        let others = iter::from_fn(|| wanted.pop_front()).filter(|id| !fetched.contains_key(id.as_str()));
        let ids =
            [id.clone()].into_iter().chain(others).take(LARGEST_BATCH).unique().map(|id| id.to_string()).collect_vec();
        drop(fetched);
        let found = self.ask(|host| host.tasks(&ids, LINKS));
        self.keep(ids, found, true);
    }

    fn parse(&self, row: Option<host::Row>, links: Option<Vec<host::Link>>) -> Option<Stored> {
        let link = |it: host::Link| Some((Relation::from_repr(it.relation)?, it.place, TaskId::new(&it.member).ok()?));
        let is_complete = links.as_ref().is_some_and(|links| links.len() <= Stored::MOST_LINKS);
        let mut links = links.into_iter().flatten().map(link).collect::<Option<Vec<_>>>()?;
        links.sort_unstable();
        let row = match row {
            None => None,
            Some(row) => {
                let shelf = serde_json::from_value(row.shelf.into()).ok()?;
                let mut parsed = Row::of(serde_json::from_str(&row.custody).ok()?, shelf)?;
                Rc::get_mut(&mut parsed.record)?.task = serde_json::from_str(&row.task).ok()?;
                Some(parsed)
            }
        };
        Some(Stored { row, links: is_complete.then_some(links) })
    }

    fn page(&self, list: &List, start: u64, limit: u32) -> Vec<(u64, TaskId)> {
        let members = match list {
            List::Shelf(shelf, priority) => {
                // Each claim looks through these for a lapsed lease, and seldom at anything around them.
                let has_links = *shelf != Shelf::InProgress;
                let links = if has_links { LINKS } else { 0 };
                let found = self.ask(|host| host.shelf(&shelf_name(*shelf), *priority, start, limit, links));
                let members = found.rows.iter().map(|row| (row.place, row.id.clone())).collect_vec();
                self.keep(Vec::new(), found, has_links);
                members
            }
            List::Related(id, relation) => {
                let links = self.ask(|host| host.links(id, *relation as u8, start, limit));
                links.into_iter().map(|link| (link.place, link.member)).collect()
            }
        };
        let members = members.into_iter().filter_map(|(place, id)| Some((place, TaskId::new(&id).ok()?)));
        members.sorted_unstable().inspect(|(_, id)| self.wanted.borrow_mut().push_back(id.clone())).collect()
    }
}

impl<H: Host> Base for Tables<H> {
    fn task(&self, id: &TaskId) -> Stored {
        if self.fetched.borrow().get(id.as_str()).is_none_or(Option::is_none) {
            self.fetched.borrow_mut().remove(id.as_str());
            self.fetch(id);
        }
        let (row, links) = self.fetched.borrow_mut().get_mut(id.as_str()).and_then(Option::take).unwrap_or_default();
        let is_passing = links.is_none();
        let stored = self.parse(row, links).unwrap_or_else(|| self.ask(|_| Err(garbled(&format!("The task {id}")))));
        let awaited = stored.row.iter().flat_map(|row| Relation::all_of(&row.record.task)).map(|(_, id)| id);
        let neighbours = awaited.chain(stored.links.iter().flatten().map(|(_, _, id)| id));
        self.wanted.borrow_mut().extend(neighbours.filter(|_| !is_passing).cloned());
        stored
    }

    fn list(&self, list: &List, from: u64) -> Scan<'_, (u64, TaskId)> {
        let (list, mut next) =
            (list.clone(), Some((from, if matches!(list, List::Shelf(Shelf::Ready, _)) { 2 } else { 128 })));
        let pages = iter::from_fn(move || {
            let (start, limit) = next?;
            let page = self.page(&list, start, limit as u32);
            next = page.get(limit - 1).map(|(last, _)| (last + 1, (8 * limit).min(LARGEST_BATCH)));
            Some(page)
        });
        Box::new(pages.flatten())
    }

    fn was_deleted(&self, id: Digest) -> bool {
        self.ask(|host| host.was_deleted(&id.0))
    }

    fn has_failed(&self) -> bool {
        self.fault.borrow().is_some()
    }
}

fn shelf_name(shelf: Shelf) -> String {
    json(&shelf).trim_matches('"').to_owned()
}

/// The part of a commit that brings the tables up to date. A shelf is no list of its own there, but three columns.
pub fn changes(delta: &Delta) -> host::Commit {
    let mut commit =
        host::Commit { deleted: delta.deleted.iter().map(|id| id.0.to_vec()).collect(), ..Default::default() };
    for (id, row) in &delta.rows {
        let Some(Row { record, sequence, shelf: Some(shelf) }) = row else {
            commit.removed_rows.push(id.to_string());
            continue;
        };
        let bare = Record { task: StoredTask::blank(id.clone()), custody: record.custody.clone(), order: record.order };
        commit.rows.push(host::Row {
            id: id.to_string(),
            task: json(&record.task),
            custody: json(&Entry::whole(&bare, *sequence)),
            shelf: shelf_name(*shelf),
            priority: record.task.priority,
            place: record.order,
        });
    }
    for (list, changes) in &delta.links {
        let List::Related(target, relation) = list else { continue };
        for (place, member) in changes {
            let links = if member.is_some() { &mut commit.links } else { &mut commit.removed_links };
            let member = member.as_deref().unwrap_or_default().to_owned();
            links.push(host::Link { target: target.to_string(), relation: *relation as u8, place: *place, member });
        }
    }
    commit
}
