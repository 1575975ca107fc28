//! Lists. They read the shelves that can hold a match, and only as far as the page needs.

use std::rc::Rc;

use itertools::Itertools;
use strum::VariantArray;

use super::Transaction;
use crate::reply::{Counts, TaskList};
use crate::request::{List, Order, Ready};
use crate::text::quoted;
use crate::view::{Rank, Shelf};
use crate::{Error, Record, Result, State, StoredTask, readiness, wait_graph};

pub(super) const DEFAULT_LIMIT: usize = 50;

type Test<'a> = Box<dyn Fn(&StoredTask) -> bool + 'a>;

/// Which tasks to list.
#[derive(Default)]
pub(super) struct Selection<'a> {
    states: Vec<State>,
    /// A further test for reclaimable tasks, which are few.
    reclaimable: Option<Test<'a>>,
    label: Option<&'a str>,
    owner: Option<&'a str>,
    lowercase_search: Option<String>,
}

impl<'a> Selection<'a> {
    pub fn of(states: &[State]) -> Self {
        Self { states: states.to_vec(), ..Self::default() }
    }

    /// Adds the reclaimable tasks that pass `test`.
    pub fn and_reclaimable(mut self, test: impl Fn(&StoredTask) -> bool + 'a) -> Self {
        self.states.push(State::Reclaimable);
        Self { reclaimable: Some(Box::new(test)), ..self }
    }

    fn shelves(&self) -> impl Iterator<Item = Shelf> {
        let has_any = |shelf: &Shelf| readiness::states_on(*shelf).iter().any(|state| self.states.contains(state));
        Shelf::VARIANTS.iter().copied().filter(has_any)
    }

    fn takes_all_of(&self, shelf: Shelf) -> bool {
        (self.label, self.owner, &self.lowercase_search) == (None, None, &None)
            && (shelf != Shelf::InProgress || self.reclaimable.is_none())
            && readiness::states_on(shelf).iter().all(|state| self.states.contains(state))
    }

    fn takes(&self, task: &StoredTask, state: State) -> bool {
        let texts = || [task.id.as_str(), &task.subject].into_iter().chain(task.description.as_deref());
        self.states.contains(&state)
            && (state != State::Reclaimable || self.reclaimable.as_ref().is_none_or(|test| test(task)))
            && self.label.is_none_or(|label| task.labels.iter().any(|own| own == label.trim()))
            && self.owner.is_none_or(|owner| task.owner.as_deref() == Some(owner))
            && self.lowercase_search.as_ref().is_none_or(|part| texts().any(|text| text.to_lowercase().contains(part)))
    }
}

impl Transaction<'_> {
    pub(super) fn list(&self, request: &List) -> Result<TaskList> {
        let states = if request.states.is_empty() {
            State::VARIANTS.iter().copied().filter(|state| request.all || !state.status().is_finished()).collect()
        } else {
            request.states.iter().map(|word| states_called(word)).flatten_ok().try_collect()?
        };
        let selection = Selection {
            states,
            reclaimable: None,
            label: request.label.as_deref(),
            owner: request.owner.as_deref(),
            lowercase_search: request.search.as_deref().map(str::to_lowercase),
        };
        let limit = request.limit.map_or(if request.all { usize::MAX } else { DEFAULT_LIMIT }, |limit| limit as usize);
        let cursor = request.cursor.as_deref();
        match request.order {
            Order::Priority => Ok(self.page(&selection, cursor.map(parse_rank).transpose()?, limit)),
            Order::Topological => {
                let skipped = cursor.map_or(Ok(0), |cursor| cursor.parse().map_err(|_| bad_cursor(cursor)))?;
                let sorted = wait_graph::topological(&self.draft, self.select(&selection, None).collect());
                let total = sorted.len();
                Ok(self.cut(sorted.into_iter().skip(skipped), total, limit, |_| (skipped + limit).to_string()))
            }
        }
    }

    pub(super) fn ready(&self, request: &Ready) -> Result<TaskList> {
        let after = request.cursor.as_deref().map(parse_rank).transpose()?;
        let limit = request.limit.map_or(DEFAULT_LIMIT, |limit| limit as usize);
        Ok(self.page(&self.claimable(request.label.as_deref()), after, limit))
    }

    /// What a claim may hand out. `ready` lists the same selection, so the two cannot disagree.
    pub(super) fn claimable<'s>(&'s self, label: Option<&'s str>) -> Selection<'s> {
        let is_claimable = |task: &StoredTask| readiness::is_claimable(&self.draft, task, State::Reclaimable);
        Selection { label, ..Selection::of(&[State::Ready]).and_reclaimable(is_claimable) }
    }

    pub(super) fn counts(&self) -> Counts {
        State::VARIANTS.iter().map(|&state| (state, self.total(&Selection::of(&[state])) as u64)).collect()
    }

    pub(super) fn select<'s>(
        &'s self,
        selection: &'s Selection<'s>,
        after: Option<Rank>,
    ) -> impl Iterator<Item = Rc<Record>> + 's {
        let shelves = selection.shelves().map(move |shelf| self.select_on(shelf, selection, after));
        shelves.kmerge_by(|a, b| Rank::of(a) < Rank::of(b))
    }

    fn select_on<'s>(
        &'s self,
        shelf: Shelf,
        selection: &'s Selection<'s>,
        after: Option<Rank>,
    ) -> impl Iterator<Item = Rc<Record>> + 's {
        let records = self.draft.committed.shelf(shelf, after);
        records.filter(move |it| selection.takes(&it.task, readiness::state_on(shelf, &it.task, self.now)))
    }

    fn total(&self, selection: &Selection<'_>) -> usize {
        let on_shelf = |shelf| match selection.takes_all_of(shelf) {
            true => self.draft.committed.count(shelf),
            false => self.select_on(shelf, selection, None).count(),
        };
        selection.shelves().map(on_shelf).sum()
    }

    pub(super) fn page(&self, selection: &Selection<'_>, after: Option<Rank>, limit: usize) -> TaskList {
        let cursor_after = |last: &Record| format!("{}-{}", last.task.priority, last.order);
        self.cut(self.select(selection, after), self.total(selection), limit, cursor_after)
    }

    fn cut(
        &self,
        mut records: impl Iterator<Item = Rc<Record>>,
        total: usize,
        limit: usize,
        cursor_after: impl FnOnce(&Record) -> String,
    ) -> TaskList {
        let page = records.by_ref().take(limit).collect_vec();
        TaskList {
            cursor: page.last().filter(|_| records.next().is_some()).map(|last| cursor_after(last)),
            tasks: page.iter().map(|record| readiness::derive(&self.draft, &record.task, self.now)).collect(),
            total: total as u64,
        }
    }
}

/// The states that a state's or a status's name stands for.
fn states_called(word: &str) -> Result<Vec<State>> {
    let name = word.trim().to_ascii_lowercase().replace('-', "_");
    let is_called = |state: &State| name.parse() == Ok(*state) || name.parse() == Ok(state.status());
    let states = State::VARIANTS.iter().copied().filter(is_called).collect_vec();
    if states.is_empty() {
        let hint = format!("Use one of: {}, pending, in_progress.", State::VARIANTS.iter().format(", "));
        return Err(Error::invalid("state", format!("There is no state {}.", quoted(word)), hint));
    }
    Ok(states)
}

fn parse_rank(cursor: &str) -> Result<Rank> {
    let parts = cursor.split_once('-');
    let rank = parts.and_then(|(a, b)| Some(Rank { priority: a.parse().ok()?, order: b.parse().ok()? }));
    rank.ok_or_else(|| bad_cursor(cursor))
}

fn bad_cursor(cursor: &str) -> Error {
    let message = format!("{} is not a cursor of this list.", quoted(cursor));
    Error::invalid("cursor", message, "Pass the cursor of the previous page, with the same order.")
}
