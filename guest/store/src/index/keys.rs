//! A table's rows and lists as keys and values. A task and the lists that hang on it lie side by side.

use itertools::Itertools;
use taskstore_rules::view::{Relation, Shelf};
use taskstore_rules::{Digest, TaskId};

use super::node::Item;
use crate::table::{Delta, List, Row};

const DELETED: u8 = b'd';
const SHELF: u8 = b's';
const TASK: u8 = b't';

/// Also what the keys of the task's lists start with.
pub fn task(id: &TaskId) -> Vec<u8> {
    [&[TASK], id.as_bytes(), &[0]].concat()
}

/// What the keys of a list's members start with.
pub fn list(list: &List) -> Vec<u8> {
    match list {
        List::Shelf(shelf, priority) => vec![SHELF, *shelf as u8, *priority],
        List::Related(id, relation) => [&[TASK], id.as_bytes(), &[0, *relation as u8]].concat(),
    }
}

pub fn member(of: &List, order: u64) -> Vec<u8> {
    let mut key = list(of);
    key.extend(order.to_be_bytes());
    key
}

pub fn deleted(id: Digest) -> Vec<u8> {
    [&[DELETED], &id.0[..]].concat()
}

/// What a key stands for.
pub enum Key {
    Deleted(Digest),
    Task,
    /// A member of a shelf, or of the list with this relation to a task.
    Member(Option<Relation>, u64),
}

impl Key {
    pub fn parse(key: &[u8]) -> Option<Self> {
        let order = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_be_bytes);
        match key {
            [DELETED, digest @ ..] => Some(Self::Deleted(Digest(digest.try_into().ok()?))),
            [SHELF, _, _, place @ ..] => Some(Self::Member(None, order(place)?)),
            [TASK, rest @ ..] => match &rest[memchr::memchr(0, rest)? + 1..] {
                [] => Some(Self::Task),
                [relation, place @ ..] => Some(Self::Member(Some(Relation::from_repr(*relation)?), order(place)?)),
            },
            _ => None,
        }
    }
}

pub fn parse_id(value: &[u8]) -> Option<TaskId> {
    TaskId::new(str::from_utf8(value).ok()?).ok()
}

pub fn parse_row(value: &[u8]) -> Option<Row> {
    let (shelf, entry) = value.split_first()?;
    Row::of(serde_json::from_str(str::from_utf8(entry).ok()?).ok()?, Shelf::from_repr(*shelf)?)
}

fn row_value(row: &Row) -> Vec<u8> {
    let mut value = Vec::with_capacity(512);
    value.push(row.shelf.expect("a table is reshelved before it is kept") as u8);
    serde_json::to_writer(&mut value, &row.entry()).expect("an entry always serializes");
    value
}

/// In the order of their keys.
pub fn items(delta: &Delta) -> impl Iterator<Item = Item> {
    let deleted = delta.deleted.iter().map(|id| Item::new(&deleted(*id), b"1"));
    let links = delta.links.keys().sorted_unstable().flat_map(|list| {
        let item =
            |(order, id): (u64, Option<&TaskId>)| Item::new(&member(list, order), id.map_or(&[], |id| id.as_bytes()));
        delta.changes(list, 0).map(item)
    });
    let rows = delta.rows.iter().sorted_unstable_by_key(|(id, _)| *id);
    let rows = rows.map(|(id, row)| Item::new(&task(id), &row.as_ref().map(row_value).unwrap_or_default()));
    deleted.chain(links.merge_by(rows, |link, row| link.key() < row.key()))
}
