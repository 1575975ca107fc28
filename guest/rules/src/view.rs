//! How the rules read tasks: one at a time, or along a list that the store keeps in order.
//!
//! Nothing here asks for all tasks, so a view may load them on demand. The methods cannot fail: a view that meets
//! an I/O error answers "absent" and remembers the error, and its store then throws the decision away.

use std::collections::BTreeMap;
use std::rc::Rc;

use strum::{EnumCount, VariantArray};

use crate::{Digest, Record, TaskId};

/// A list that is read only as far as it is needed.
pub type Scan<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

/// Tasks and the edges between them.
pub trait Graph {
    /// The task with this id.
    fn get(&self, id: &TaskId) -> Option<Rc<Record>>;

    /// Only the task's place in the graph. A decision that read no more than this outlives progress on the task.
    fn outline(&self, id: &TaskId) -> Option<Outline> {
        self.get(id).map(Outline)
    }

    /// The tasks that stand in `relation` to `id`, in creation order.
    fn related(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId>;
}

/// The committed tasks of a store, at one moment.
pub trait View: Graph {
    /// The tasks that a [`Shelver`](crate::readiness::Shelver) put on `shelf`, by rank, starting after `after`.
    fn shelf(&self, shelf: Shelf, after: Option<Rank>) -> Scan<'_, Rc<Record>>;

    /// How many tasks are on `shelf`.
    fn count(&self, shelf: Shelf) -> usize;

    /// The highest claim number ever given out, or 0.
    fn last_claim(&self) -> u64;

    /// Whether a task with this id was deleted, and none was made since.
    fn was_deleted(&self, id: &TaskId) -> bool;

    /// Whether `more` new tasks would keep the store within its limit.
    fn has_room(&self, more: usize) -> bool {
        Shelf::VARIANTS.iter().map(|&shelf| self.count(shelf)).sum::<usize>() + more <= crate::limits::STORE_TASKS
    }
}

/// The parts of a task that only an edit of its edges can change.
pub struct Outline(Rc<Record>);

impl From<Rc<Record>> for Outline {
    fn from(record: Rc<Record>) -> Self {
        Self(record)
    }
}

impl Outline {
    pub(crate) fn parent(&self) -> Option<&TaskId> {
        self.0.task.parent.as_ref()
    }

    pub(crate) fn definition(&self) -> Digest {
        self.0.custody.definition
    }
}

/// An edge, seen from the end that does not store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// Tasks that name this one as a blocker.
    Dependents,
    /// Tasks that name this one as their parent.
    Children,
    /// Those children that are neither completed nor cancelled.
    UnfinishedChildren,
}

/// A task's state as far as it does not depend on the clock, so that a store can keep it between commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
#[expect(missing_docs, reason = "the rest are named after their state or status")]
pub enum Shelf {
    Ready,
    /// Pending with a `notBefore`, and not waiting: scheduled or ready, by the clock.
    Delayed,
    Blocked,
    InProgress,
    InReview,
    Paused,
    Failed,
    Completed,
    Cancelled,
}

/// A task's place in every list: priority, then creation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub(crate) priority: u8,
    pub(crate) order: u64,
}

impl Rank {
    /// Where `record` sorts.
    pub fn of(record: &Record) -> Self {
        Self { priority: record.task.priority, order: record.order }
    }
}

/// The [`Relation`]s among a set of tasks, held in memory.
#[derive(Default)]
pub struct Relations(BTreeMap<(Relation, TaskId, u64), TaskId>);

impl Relations {
    /// Follows one task's change.
    pub fn update(&mut self, before: Option<&Record>, after: Option<&Record>) {
        if let (Some(Record { task: before, .. }), Some(Record { task: after, .. })) = (before, after)
            && (&before.blocked_by, &before.parent) == (&after.blocked_by, &after.parent)
            && (before.parent.is_none() || before.status.is_finished() == after.status.is_finished())
        {
            return;
        }
        for key in before.into_iter().flat_map(Self::keys) {
            self.0.remove(&key);
        }
        if let Some(after) = after {
            self.0.extend(Self::keys(after).map(|key| (key, after.task.id.clone())));
        }
    }

    /// See [`Graph::related`].
    pub fn get(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId> {
        let range = (relation, id.clone(), 0)..=(relation, id.clone(), u64::MAX);
        Box::new(self.0.range(range).map(|(_, id)| id.clone()))
    }

    fn keys(record: &Record) -> impl Iterator<Item = (Relation, TaskId, u64)> {
        let task = &record.task;
        let unfinished_child_of = task.parent.iter().filter(|_| !task.status.is_finished());
        (task.blocked_by.iter().map(|blocker| (Relation::Dependents, blocker)))
            .chain(task.parent.iter().map(|parent| (Relation::Children, parent)))
            .chain(unfinished_child_of.map(|parent| (Relation::UnfinishedChildren, parent)))
            .map(|(relation, id)| (relation, id.clone(), record.order))
    }
}
