//! Answers for a person who asks how things stand.

use foldhash::HashMap;
use itertools::Itertools;

use super::Transaction;
use super::list::{DEFAULT_LIMIT, Selection};
use crate::reply::{Outlook, Summary, TaskList};
use crate::view::Graph;
use crate::{State, Status, StoredTask, TaskId, readiness, wait_graph};

impl Transaction<'_> {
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
            now: self.now,
            total: counts.values().sum(),
            counts,
            in_progress: first(Selection::of(&[State::Running, State::Reclaimable])),
            ready: first(self.claimable(None)),
            needs_person: first(stuck.and_reclaimable(StoredTask::is_exhausted)),
        }
    }
}
