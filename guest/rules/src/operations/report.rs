//! Answers for a person who asks how things stand.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Transaction;
use super::list::{DEFAULT_LIMIT, Selection};
use crate::reply::{Cause, Explanation, Outlook, Summary, TaskList, Wait};
use crate::request::Why;
use crate::view::Graph;
use crate::{Result, State, Status, StoredTask, TaskId, readiness, wait_graph};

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
            State::InReview => format!("approve {id}"),
            State::Paused => format!("unpause {id}"),
            State::Failed => format!("retry {id}{force}"),
            State::Cancelled => format!("reopen {id}"),
            _ => return None,
        })
    }

    pub(super) fn forecast(&self) -> Outlook {
        let unfinished = wait_graph::topological(&self.draft, self.unfinished());
        // The length of the longest chain that ends in each task, and the task before it there.
        let (mut chains, mut stranded) = (HashMap::<&TaskId, (usize, Option<&TaskId>)>::default(), Vec::new());
        for record in &unfinished {
            let (mut longest, mut is_stranded) = ((0, None), false);
            for (id, _) in readiness::waits(&self.draft, &record.task) {
                match chains.get_key_value(&id) {
                    Some((id, (length, _))) if *length > longest.0 => longest = (*length, Some(*id)),
                    Some(_) => {}
                    None => is_stranded |= self.draft.get(&id).is_none_or(|it| it.task.status == Status::Cancelled),
                }
            }
            chains.insert(&record.task.id, (longest.0 + 1, longest.1));
            stranded.extend(is_stranded.then(|| record.clone()));
        }
        let last = unfinished.iter().rev().map(|record| &record.task.id).max_by_key(|id| chains[id].0);
        let mut longest_chain = std::iter::successors(last, |id| chains[id].1).cloned().collect_vec();
        longest_chain.reverse();
        let held = unfinished.iter().filter(|record| record.task.status == Status::InProgress);
        let shown = stranded.iter().take(DEFAULT_LIMIT).map(|it| readiness::derive(&self.draft, &it.task, self.now));
        Outlook {
            now: self.now,
            held_since: held.filter_map(|it| Some((it.task.id.clone(), it.custody.holder.as_ref()?.since?))).collect(),
            stranded: TaskList { tasks: shown.collect(), total: stranded.len() as u64, cursor: None },
            longest_chain,
        }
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
