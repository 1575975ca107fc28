//! How the rules read tasks: one at a time, or along a list that the store keeps in order.
//!
//! Nothing here asks for all tasks, so a view may load them on demand. The methods cannot fail: a view that meets
//! an I/O error answers "absent" and remembers the error, and its store then throws the decision away.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use strum::{FromRepr, VariantArray};

use crate::{Digest, Record, StoredTask, TaskId};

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

    /// The same tasks, for reads that the decision does not rest on. Other commits may change what these saw.
    fn unwatched(&self) -> &dyn View;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromRepr)]
#[repr(u8)]
pub enum Relation {
    /// Tasks that name this one as a blocker.
    Dependents,
    /// Tasks that name this one as their parent.
    Children,
    /// Those children that are neither completed nor cancelled.
    UnfinishedChildren,
}

impl Relation {
    /// Each task that `task` stands in a relation to.
    pub fn all_of(task: &StoredTask) -> impl Iterator<Item = (Self, &TaskId)> {
        let unfinished_child_of = task.parent.iter().filter(|_| !task.status.is_finished());
        (task.blocked_by.iter().map(|blocker| (Self::Dependents, blocker)))
            .chain(task.parent.iter().map(|parent| (Self::Children, parent)))
            .chain(unfinished_child_of.map(|parent| (Self::UnfinishedChildren, parent)))
    }
}

/// A task's state as far as it does not depend on the clock, so that a store can keep it between commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, FromRepr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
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

impl Shelf {
    pub(crate) const FINISHED: [Self; 2] = [Self::Completed, Self::Cancelled];
}

/// A task's place in every list: priority, then creation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// See [`StoredTask::priority`].
    pub priority: u8,
    /// See [`Record::order`].
    pub order: u64,
}

impl Rank {
    /// Where `record` sorts.
    pub fn of(record: &Record) -> Self {
        Self { priority: record.task.priority, order: record.order }
    }
}
