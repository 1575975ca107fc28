//! Answers for a person who asks how things stand.

use foldhash::HashSet;
use itertools::Itertools;

use super::Transaction;
use super::list::{DEFAULT_LIMIT, Selection};
use crate::reply::{Cause, Explanation, Summary, Wait};
use crate::request::Why;
use crate::view::Graph;
use crate::{Result, State, StoredTask, readiness};

impl Transaction<'_> {
    pub(super) fn why(&self, request: &Why) -> Result<Explanation> {
        let record = self.find(&request.id)?;
        let waits_of = |task: &StoredTask, reached_as: Wait, depth: u32| {
            // What a child inherits is listed already, under its parent.
            let waits = if reached_as == Wait::Child { readiness::own_waits } else { readiness::waits };
            let waits = waits(&self.draft, task).unique_by(|(id, _)| id.clone()).collect_vec();
            waits.into_iter().rev().map(move |(id, wait)| (id, wait, depth))
        };
        let mut stack = waits_of(&record.task, Wait::Blocker, 1).collect_vec();
        let mut seen = HashSet::from_iter([record.task.id.clone()]);
        let (mut causes, mut shelver) = (Vec::new(), readiness::Shelver::new(&self.draft));
        while let Some((id, wait, depth)) = stack.pop() {
            let awaited = self.draft.get(&id);
            let awaited = awaited.as_ref().map(|record| &record.task);
            let repeated = !seen.insert(id.clone());
            // A halted ancestor is a root cause: its own waits lead back down to its descendants.
            if let Some(awaited) = awaited.filter(|_| !repeated && wait != Wait::Ancestor) {
                stack.extend(waits_of(awaited, wait, depth + 1));
            }
            let state = awaited.map(|task| shelver.state(task, self.now));
            causes.push(Cause { id, subject: awaited.map(|task| task.subject.clone()), state, wait, depth, repeated });
        }
        Ok(Explanation { task: self.shown(&record.task), causes })
    }

    pub(super) fn status(&self) -> Summary {
        let first = |selection: Selection<'_>| self.page(&selection, None, DEFAULT_LIMIT);
        let stuck = Selection::of(&[State::Paused, State::InReview, State::Failed]);
        let counts = self.counts();
        Summary {
            store: None,
            total: counts.values().sum(),
            counts,
            in_progress: first(Selection::of(&[State::Running, State::Reclaimable])),
            ready: first(self.claimable(None)),
            needs_person: first(stuck.and_reclaimable(StoredTask::is_exhausted)),
        }
    }
}
