//! Turns references into edges. Another tool's hierarchy means less than ours, so it is kept only where ours can hold it.

use std::iter;

use foldhash::{HashMap, HashSet};
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::{Status, TaskId, limits};

use crate::ids::Names;
use crate::{Found, Kind};

/// The reason of a task that its source calls blocked, with nothing in the graph to say why.
pub const BLOCKED: &str = "Imported as blocked, with no unfinished blocker.";

pub fn link(mut records: Vec<Found>, names: &Names, problems: &mut Vec<Problem>) -> Vec<Found> {
    for record in &mut records {
        let id = names.id(&record.name);
        if id != record.name.as_str()
            && record.incoming.task.extra.as_ref().is_none_or(|it| it.get("originalId").is_none())
        {
            record.keep("originalId", record.name.clone());
        }
        let task = &mut record.incoming.task;
        task.id = id;
        task.blocked_by = record.blocked_by.iter().map(|name| names.id(name)).collect();
        task.parent = record.parent.as_deref().map(|name| names.id(name));
    }
    let positions: HashMap<TaskId, usize> =
        records.iter().zip(0..).map(|(it, index)| (it.incoming.task.id.clone(), index)).collect();
    let mut graph = Graph { records, positions, names, problems };
    let all = 0..graph.records.len();
    all.clone().for_each(|index| graph.reverse_blocks(index));
    all.clone().for_each(|index| graph.check_parent(index));
    all.clone().for_each(|index| graph.check_blockers(index));

    let hidden =
        graph.records.iter().filter(|it| it.kind == Kind::Bookkeeping && it.incoming.task.status == Status::Cancelled);
    let hidden = hidden.map(|it| it.incoming.task.id.to_string()).collect();
    graph.problems.extend(Problem::about_all(
        ProblemKind::Bookkeeping,
        hidden,
        "are bookkeeping records, and come in cancelled",
    ));
    graph.records
}

struct Graph<'a> {
    records: Vec<Found>,
    positions: HashMap<TaskId, usize>,
    names: &'a Names,
    problems: &'a mut Vec<Problem>,
}

impl Graph<'_> {
    fn get(&self, id: &TaskId) -> Option<&Found> {
        self.positions.get(id).map(|&index| &self.records[index])
    }

    /// One more than a task may have, if there are more.
    fn ancestors(&self, record: &Found) -> impl Iterator<Item = &TaskId> + use<'_> {
        let first =
            record.incoming.task.parent.as_ref().and_then(|id| self.positions.get_key_value(id)).map(|(id, _)| id);
        iter::successors(first, |id| self.get(id)?.incoming.task.parent.as_ref()).take(limits::PARENT_DEPTH + 1)
    }

    /// Some tools erase an edge from one end and leave it at the other.
    fn reverse_blocks(&mut self, index: usize) {
        let id = self.records[index].incoming.task.id.clone();
        let mut absent = Vec::new();
        for name in std::mem::take(&mut self.records[index].blocks) {
            match self.positions.get(&self.names.id(&name)) {
                Some(&waiter) => self.records[waiter].incoming.task.blocked_by.push(id.clone()),
                None => absent.push(name),
            }
        }
        if !absent.is_empty() {
            let message =
                format!("{id} blocks {}, which the source lacks. That is kept in extra.blocks.", absent.join(", "));
            self.problems.push(Problem::new(ProblemKind::Adjusted, [&id], message));
            self.records[index].keep("blocks", absent);
        }
    }

    fn check_parent(&mut self, index: usize) {
        let record = &self.records[index];
        let (id, Some(parent)) = (&record.incoming.task.id, &record.incoming.task.parent) else { return };
        let flaw = match self.get(parent) {
            _ if record.kind == Kind::Native => return,
            None => "the source lacks it",
            Some(it) if it.kind == Kind::Bookkeeping && it.incoming.task.status == Status::Cancelled => {
                "it is a bookkeeping record"
            }
            Some(_) if self.ancestors(record).any(|ancestor| ancestor == id) => "the parents form a loop",
            Some(_) if self.ancestors(record).count() > limits::PARENT_DEPTH => "it lies too deep",
            Some(_) => return,
        };
        let message = format!("{id} is not put under {parent}, because {flaw}. That is kept in extra.originalParent.");
        self.problems.push(Problem::new(ProblemKind::MissingParent, [id, parent], message));
        let record = &mut self.records[index];
        record.incoming.task.parent = None;
        record.keep("originalParent", record.parent.clone());
    }

    fn check_blockers(&mut self, index: usize) {
        let record = &self.records[index];
        let id = record.incoming.task.id.clone();
        let mut seen = HashSet::default();
        // A parent waits for its descendants anyway, and as their ancestor's blocker each would wait for itself.
        let is_descendant = |blocker: &TaskId| {
            record.kind != Kind::Native
                && self.get(blocker).is_some_and(|it| self.ancestors(it).any(|above| *above == id))
        };
        let distinct = record.incoming.task.blocked_by.iter().filter(|blocker| seen.insert(*blocker));
        let (implied, blockers): (Vec<TaskId>, Vec<TaskId>) = distinct.cloned().partition(is_descendant);
        let is_met = |id: &TaskId| self.get(id).is_some_and(|it| it.incoming.task.status == Status::Completed);
        let is_explained = !implied.iter().chain(&blockers).all(is_met);

        let record = &mut self.records[index];
        if !implied.is_empty() {
            let message =
                format!("{id} names its own subtasks as blockers. It waits for them as their parent instead.");
            self.problems.push(Problem::new(ProblemKind::Adjusted, [&id].into_iter().chain(&implied), message));
            record.keep("originalBlockers", record.blocked_by.clone());
        }
        let task = &mut record.incoming.task;
        task.blocked_by = blockers;
        let mut labels = HashSet::default();
        task.labels.retain(|label| labels.insert(label.clone()));
        if is_explained && record.kind != Kind::Native && task.reason.as_deref() == Some(BLOCKED) {
            (task.status, task.reason) = (Status::Pending, None);
        }
    }
}
