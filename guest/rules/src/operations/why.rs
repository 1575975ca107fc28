//! What a task waits for, and what would move it on.

use foldhash::HashSet;
use itertools::Itertools;

use super::Transaction;
use crate::reply::{Cause, Explanation, Wait};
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
        Ok(Explanation { task: self.shown(&record.task), remedies: self.remedies(&record.task, &causes), causes })
    }

    fn remedies(&self, task: &StoredTask, causes: &[Cause]) -> Vec<String> {
        let (mut path, mut remedies) = (vec![&task.id], Vec::new());
        for cause in causes {
            path.truncate(cause.depth as usize);
            let (waiter, id) = (path[path.len() - 1], &cause.id);
            path.push(id);
            match self.draft.get(id) {
                Some(awaited) => remedies.extend(self.next_step(&awaited.task)),
                None if cause.wait == Wait::Blocker => remedies.push(format!("edit {waiter} --remove-blocker {id}")),
                None => remedies.push(format!("create SUBJECT --id {id}")),
            }
        }
        let own = self.next_step(task).filter(|_| !task.status.is_finished());
        remedies.into_iter().chain(own).unique().map(|command| format!("taskstore {command}")).collect()
    }

    /// The command that moves a task on, unless that takes only time or other tasks.
    fn next_step(&self, task: &StoredTask) -> Option<String> {
        let (id, force) = (&task.id, if task.is_exhausted() { " --force" } else { "" });
        Some(match readiness::state(&self.draft, task, self.now) {
            State::Reclaimable if task.is_exhausted() => format!("release {id} --force"),
            state if readiness::is_claimable(&self.draft, task, state) => format!("claim {id}"),
            State::InReview if readiness::waits(&self.draft, task).next().is_none() => format!("approve {id}"),
            State::Paused => format!("unpause {id}"),
            State::Failed => format!("retry {id}{force}"),
            State::Cancelled => format!("reopen {id}"),
            _ => return None,
        })
    }
}
