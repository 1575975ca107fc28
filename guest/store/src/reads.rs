//! Notes what a decision read, so that it need not be made again when unrelated commits get in first. Without
//! this, a big plan would never win against a stream of small writers.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashSet;
use taskstore_rules::view::{Graph, Outline, Rank, Relation, Scan, Shelf};
use taskstore_rules::{Change, Record, TaskId, View};

#[derive(Default)]
pub struct Reads {
    /// Tasks that were read whole, or whose children's progress was read.
    tasks: HashSet<TaskId>,
    /// Tasks of which only the existence and the edges, in either direction, were read.
    outlines: HashSet<TaskId>,
    /// Whether something was read that any commit can change.
    everything: bool,
    room: usize,
}

impl Reads {
    /// The reads of a decision that any other commit overturns.
    pub fn everything() -> Self {
        Self { everything: true, ..Self::default() }
    }

    /// Whether `change` could have led to another decision.
    pub fn overlap(&self, change: &Change) -> bool {
        let versions = || change.before.iter().chain(&change.after).map(|record| &record.task);
        let parents = || versions().filter_map(|task| task.parent.as_ref());
        if self.everything || parents().chain([&change.id]).any(|id| self.tasks.contains(id)) {
            return true;
        }
        let edges =
            [&change.before, &change.after].map(|it| it.as_ref().map(|it| (&it.task.blocked_by, &it.task.parent)));
        let mut ends = versions().flat_map(|task| &task.blocked_by).chain(parents()).chain([&change.id]);
        edges[0] != edges[1] && ends.any(|id| self.outlines.contains(id))
    }

    /// Whether the tasks that the decision creates still fit.
    pub fn fit(&self, view: &dyn View) -> bool {
        self.room == 0 || view.has_room(self.room)
    }
}

pub struct Watched<'a> {
    view: &'a dyn View,
    reads: RefCell<Reads>,
}

impl<'a> Watched<'a> {
    pub fn new(view: &'a dyn View) -> Self {
        Self { view, reads: RefCell::default() }
    }

    pub fn into_reads(self) -> Reads {
        self.reads.into_inner()
    }
}

impl Graph for Watched<'_> {
    fn get(&self, id: &TaskId) -> Option<Rc<Record>> {
        self.reads.borrow_mut().tasks.insert(id.clone());
        self.view.get(id)
    }

    fn outline(&self, id: &TaskId) -> Option<Outline> {
        self.reads.borrow_mut().outlines.insert(id.clone());
        self.view.outline(id)
    }

    fn related(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId> {
        let mut reads = self.reads.borrow_mut();
        match relation {
            Relation::Dependents | Relation::Children => reads.outlines.insert(id.clone()),
            Relation::UnfinishedChildren => reads.tasks.insert(id.clone()),
        };
        self.view.related(relation, id)
    }
}

impl View for Watched<'_> {
    fn shelf(&self, shelf: Shelf, after: Option<Rank>) -> Scan<'_, Rc<Record>> {
        self.reads.borrow_mut().everything = true;
        self.view.shelf(shelf, after)
    }

    fn count(&self, shelf: Shelf) -> usize {
        self.reads.borrow_mut().everything = true;
        self.view.count(shelf)
    }

    fn last_claim(&self) -> u64 {
        self.reads.borrow_mut().everything = true;
        self.view.last_claim()
    }

    fn was_deleted(&self, id: &TaskId) -> bool {
        self.reads.borrow_mut().outlines.insert(id.clone());
        self.view.was_deleted(id)
    }

    fn unwatched(&self) -> &dyn View {
        self.view
    }

    fn has_room(&self, more: usize) -> bool {
        self.reads.borrow_mut().room = more;
        self.view.has_room(more)
    }
}
