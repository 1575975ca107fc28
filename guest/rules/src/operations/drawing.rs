//! Which tasks a picture of the graph has.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;
use strum::VariantArray;

use super::Transaction;
use crate::readiness::{self, Shelver};
use crate::reply::{Drawing, Node};
use crate::request::Diagram;
use crate::view::{Graph, Relation, Shelf};
use crate::{Record, Result, Status, StoredTask, TaskId, wait_graph};

impl Transaction<'_> {
    pub(super) fn drawing(&self, request: &Diagram) -> Result<Drawing> {
        let (view, limit) = (self.draft.committed, request.limit.map_or(usize::MAX, |limit| limit as usize));
        let (mut records, folded) = match &request.id {
            Some(id) => self.around(self.find(id)?, request.all),
            None if request.all => (Shelf::VARIANTS.iter().flat_map(|&shelf| view.shelf(shelf, None)).collect(), 0),
            None => {
                let mut records = self.unfinished();
                // A cancelled task is the reason why others wait.
                let awaited = records.iter().flat_map(|it| it.task.blocked_by.iter().chain(&it.task.parent));
                let cancelled = awaited.filter_map(|id| view.get(id)).filter(|it| it.task.status == Status::Cancelled);
                let cancelled = cancelled.unique_by(|it| it.order).collect_vec();
                let folded = Shelf::FINISHED.iter().map(|&shelf| view.count(shelf)).sum::<usize>() - cancelled.len();
                records.extend(cancelled);
                (records, folded)
            }
        };
        let omitted = records.len().saturating_sub(limit) as u64;
        if request.id.is_some() {
            records.truncate(limit);
        }
        let records = wait_graph::topological(&self.draft, records).into_iter().take(limit).collect_vec();
        let drawn: HashSet<&TaskId> = records.iter().map(|record| &record.task.id).collect();
        let mut shelver = Shelver::new(&self.draft);
        let node = |task: &StoredTask| Node {
            id: task.id.clone(),
            subject: task.subject.clone(),
            state: shelver.state(task, self.now),
            owner: task.owner.clone(),
            blocked_by: task.blocked_by.iter().filter(|id| drawn.contains(id)).cloned().collect(),
            children: view.related(Relation::Children, &task.id).filter(|id| drawn.contains(id)).collect(),
        };
        Ok(Drawing { nodes: records.iter().map(|it| &it.task).map(node).collect(), folded: folded as u64, omitted })
    }

    /// `focus`, then all that it waits for and all that waits for it, nearest first; and how many were folded.
    fn around(&self, focus: Rc<Record>, with_finished: bool) -> (Vec<Rc<Record>>, usize) {
        let graph = &self.draft;
        let mut queue = VecDeque::from([(focus.clone(), true), (focus.clone(), false)]);
        let (mut seen, mut records, mut folded) = (HashSet::from_iter([focus.task.id.clone()]), vec![focus], 0);
        while let Some((record, is_upstream)) = queue.pop_front() {
            let task = &record.task;
            let next = if is_upstream {
                let waits = readiness::waits(graph, task).map(|(id, _)| id);
                waits.chain(task.blocked_by.clone()).chain(graph.related(Relation::Children, &task.id)).collect_vec()
            } else {
                graph.related(Relation::Dependents, &task.id).chain(task.parent.clone()).collect()
            };
            for next in next.into_iter().filter(|id| seen.insert(id.clone())).filter_map(|id| graph.get(&id)) {
                if next.task.status == Status::Completed && !with_finished {
                    folded += 1;
                } else {
                    records.push(next.clone());
                    queue.push_back((next, is_upstream));
                }
            }
        }
        (records, folded)
    }
}
