//! The graph's share of doctor and prune. The store adds what concerns files and history.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Transaction;
use crate::reply::{Diagnosis, Finding, FindingKind, Problem, ProblemKind, Pruned};
use crate::request::{Doctor, Prune};
use crate::view::{Graph, Relation, Shelf};
use crate::{Change, Error, Record, Result, Role, TaskId};

impl Transaction<'_> {
    pub(super) fn doctor(&self, request: &Doctor) -> Result<Diagnosis> {
        if request.repair {
            self.require_role(Role::Operator, "repair the store")?;
        }
        let problems =
            self.flaws_around(&self.unfinished()).into_iter().filter_map(|flaw| self.finding(flaw)).collect();
        Ok(Diagnosis { problems, ..Diagnosis::default() })
    }

    fn finding(&self, Problem { kind, ids, message }: Problem) -> Option<Finding> {
        let (kind, remedy) = match (kind, ids.as_slice()) {
            (ProblemKind::MissingBlocker, [id, blocker]) => (
                FindingKind::MissingBlocker,
                format!("Create {blocker}, or run: taskstore edit {id} --remove-blocker {blocker}"),
            ),
            (ProblemKind::MissingParent, [id, parent]) => {
                (FindingKind::MissingParent, format!("Create {parent}, or run: taskstore edit {id} --parent ''"))
            }
            _ => (FindingKind::Cycle, format!("Remove one of these edges, as in: {}", self.unlinking(&ids)?)),
        };
        Some(Finding::new(kind, message, remedy).about(ids))
    }

    /// A command that breaks a cycle. There is none if all of it is finished, and so holds nobody up.
    fn unlinking(&self, cycle: &[String]) -> Option<String> {
        cycle.iter().circular_tuple_windows().find_map(|(id, awaited)| {
            let record = self.find(id).ok().filter(|record| !record.task.status.is_finished())?;
            Some(match record.task.blocked_by.iter().any(|blocker| blocker.as_str() == awaited) {
                true => format!("taskstore edit {id} --remove-blocker {awaited}"),
                false => record.task.parent.as_ref().map(|_| format!("taskstore edit {id} --parent ''"))?,
            })
        })
    }

    pub(super) fn prune(&mut self, request: &Prune) -> Result<Pruned> {
        self.require_role(Role::Operator, "prune the store")?;
        let hint = "Give a number of days. 0 takes all that is finished.";
        let days = request.older_than.ok_or_else(|| Error::invalid("olderThan", "A prune needs an age.", hint))?;
        let cutoff = self.now.minus_days(days);
        let is_old = |record: &Rc<Record>| record.task.status.is_finished() && record.task.updated_at <= cutoff;

        // Chosen first and confirmed afterwards, so that work on the tasks that stay does not overturn the decision.
        let all = self.draft.committed.unwatched();
        let chosen =
            unneeded(all, Shelf::FINISHED.iter().flat_map(|&shelf| all.shelf(shelf, None)).filter(is_old).collect());
        let chosen = chosen.iter().filter_map(|record| self.draft.get(&record.task.id)).collect();
        let removed = unneeded(&self.draft, chosen).into_iter().sorted_by_key(|record| record.order).collect_vec();

        let ids = removed.iter().map(|record| record.task.id.clone()).collect_vec();
        let is_removed: HashSet<&TaskId> = ids.iter().collect();
        let dependents = ids.iter().flat_map(|id| self.draft.related(Relation::Dependents, id));
        let staying = dependents.filter(|id| !is_removed.contains(id)).unique().filter_map(|id| self.draft.get(&id));
        for before in staying.collect_vec() {
            // It keeps its time, so that it is pruned when it would have been.
            let mut after = Record::clone(&before);
            after.task.blocked_by.retain(|blocker| !is_removed.contains(blocker));
            after.task.version += 1;
            self.draft.push(Change { id: after.task.id.clone(), before: Some(before), after: Some(Rc::new(after)) });
        }
        for record in removed {
            self.draft.push(Change { id: record.task.id.clone(), before: Some(record), after: None });
        }
        Ok(Pruned { removed: ids, events: 0, dry_run: request.dry_run })
    }
}

/// Those of the finished `candidates` that hand nothing over to unfinished work, and leave no child behind.
fn unneeded(graph: &dyn Graph, mut candidates: Vec<Rc<Record>>) -> Vec<Rc<Record>> {
    let mut is_live = HashMap::default();
    candidates.retain(|record| {
        let parent = record.task.parent.as_ref().and_then(|parent| graph.get(parent));
        parent.is_none_or(|parent| parent.task.status.is_finished())
            && !graph.related(Relation::Dependents, &record.task.id).any(|id| has_work_left(graph, id, &mut is_live))
    });
    let mut going: HashSet<TaskId> = candidates.iter().map(|record| record.task.id.clone()).collect();
    let has_staying_child = |id: &&TaskId| graph.related(Relation::Children, id).any(|child| !going.contains(&child));
    let mut staying = going.iter().filter(has_staying_child).cloned().collect_vec();
    while let Some(id) = staying.pop() {
        if going.remove(&id) {
            staying.extend(graph.outline(&id).and_then(|task| task.parent().cloned()));
        }
    }
    candidates.retain(|record| going.contains(&record.task.id));
    candidates
}

/// Whether the task, or one below it, is unfinished.
fn has_work_left(graph: &dyn Graph, id: TaskId, known: &mut HashMap<TaskId, bool>) -> bool {
    if let Some(&answer) = known.get(&id) {
        return answer;
    }
    // Ends a loop of parents in adopted files.
    known.insert(id.clone(), false);
    let answer = graph.get(&id).is_some_and(|record| !record.task.status.is_finished())
        || graph.related(Relation::Children, &id).any(|child| has_work_left(graph, child, known));
    known.insert(id, answer);
    answer
}
