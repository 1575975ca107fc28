//! Runs that follow each other from the start of a journal, read as one.

use std::iter;
use std::rc::Rc;

use itertools::Itertools;
use taskstore_rules::view::Scan;
use taskstore_rules::{Digest, TaskId};

use super::keys::{self, Key};
use super::node::Item;
use super::run::Run;
use crate::folder::File;
use crate::state::{State, Summary};
use crate::table::{Base, List, Stored};

/// Oldest first.
pub struct Chain<T>(pub Vec<Rc<Run<T>>>);

/// Each key once, with its item from the last source that has it, and how many have it.
pub fn merged(sources: Vec<impl Iterator<Item = Item>>) -> impl Iterator<Item = (Item, usize)> {
    let mut sources: Vec<_> = sources.into_iter().map(Iterator::peekable).collect();
    iter::from_fn(move || {
        let heads = sources.iter_mut().rev().filter_map(|source| source.peek());
        let first = heads.min_by(|a, b| a.key().cmp(b.key()))?.clone();
        let count = sources.iter_mut().filter_map(|source| source.next_if(|item| item.key() == first.key())).count();
        Some((first, count))
    })
}

impl<T: File + 'static> Chain<T> {
    pub fn state(self: Rc<Self>) -> State {
        let Some(top) = self.0.last().cloned() else { return State::default() };
        State::on(self, top.header.summary.clone(), top.header.to)
    }

    /// What holds now, among the keys from `from` on that start with `prefix`.
    pub fn scan(&self, prefix: &[u8], from: &[u8]) -> impl Iterator<Item = Item> + use<'_, T> {
        let prefix: Rc<[u8]> = prefix.into();
        let is_within = move |item: &Item| item.key().starts_with(&prefix);
        let sources = self.0.iter().map(|run| run.seek(from).take_while(is_within.clone()));
        merged(sources.collect()).map(|(item, _)| item).filter(|item| !item.value().is_empty())
    }

    /// The state at the top, with every task in memory and none shelved. `None` if any part cannot be read.
    pub fn unpacked(&self) -> Option<State> {
        let top = &self.0.last()?.header;
        let mut state = State { head: top.to, ..State::default() };
        state.table.totals = top.summary.totals;
        for item in self.scan(&[], &[]) {
            match Key::parse(item.key())? {
                Key::Deleted(id) => _ = state.table.delta.deleted.insert(id),
                Key::Task => {
                    let row = keys::parse_row(item.value())?;
                    state.table.apply(row.entry(), row.sequence);
                }
                Key::Member(..) => {}
            }
        }
        (!self.has_failed()).then_some(state)
    }

    /// Whether this says just what `replayed` does, which has no base and ends where this ends.
    pub fn agrees_with(&self, replayed: &State) -> bool {
        let Some(top) = self.0.last() else { return true };
        let counts = |it: &Summary| (it.totals, it.extents.iter().map(|(list, it)| (*list, it.count)).collect_vec());
        let items = keys::items(&replayed.table.delta).filter(|item| !item.value().is_empty());
        let is_same = |(kept, item): (Item, Item)| (kept.key(), kept.value()) == (item.key(), item.value());
        self.scan(&[], &[]).zip_longest(items).all(|pair| pair.both().is_some_and(is_same))
            && counts(&top.header.summary) == counts(&replayed.summary())
            && !self.has_failed()
    }

    /// Notes a value that matched its checksum and still makes no sense.
    fn or_fail<V>(&self, parsed: Option<V>) -> Option<V> {
        if parsed.is_none() {
            self.0.iter().for_each(|run| run.has_failed.set(true));
        }
        parsed
    }
}

impl<T: File + 'static> Base for Chain<T> {
    fn task(&self, id: &TaskId) -> Stored {
        let (key, mut row, mut links) = (keys::task(id), None, Vec::new());
        for item in self.scan(&key, &key) {
            match self.or_fail(Key::parse(item.key())) {
                Some(Key::Member(..)) if links.len() == Stored::MOST_LINKS => return Stored { row, links: None },
                Some(Key::Member(Some(relation), order)) => {
                    links.extend(self.or_fail(keys::parse_id(item.value())).map(|id| (relation, order, id)));
                }
                _ => row = self.or_fail(keys::parse_row(item.value()).filter(|row| row.record.task.id == *id)),
            }
        }
        Stored { row, links: Some(links) }
    }

    fn list(&self, list: &List, from: u64) -> Scan<'_, (u64, TaskId)> {
        Box::new(self.scan(&keys::list(list), &keys::member(list, from)).map_while(|item| {
            let Some(Key::Member(_, order)) = Key::parse(item.key()) else { return self.or_fail(None) };
            Some((order, self.or_fail(keys::parse_id(item.value()))?))
        }))
    }

    fn was_deleted(&self, id: Digest) -> bool {
        let key = keys::deleted(id);
        self.scan(&key, &key).next().is_some()
    }

    fn has_failed(&self) -> bool {
        self.0.iter().any(|run| run.has_failed.get())
    }
}
