//! What a task waits for, and so whether it may start. Every command gets its answer here.

use std::iter;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::reply::Wait;
use crate::view::{Graph, Relation, Scan, Shelf};
use crate::{State, Status, StoredTask, Task, TaskId, Timestamp, limits};

/// The ids of a task's ancestors, nearest first. The bound also ends a loop of parents in adopted files.
pub(crate) fn lineage<'a>(graph: &'a dyn Graph, task: &StoredTask) -> impl Iterator<Item = TaskId> + use<'a> {
    iter::successors(task.parent.clone(), move |id| graph.outline(id)?.parent().cloned()).take(limits::PARENT_DEPTH)
}

type Waits<'a> = Scan<'a, (TaskId, Wait)>;

/// What `task` waits for and why. A task can appear more than once.
pub(crate) fn waits<'a>(graph: &'a dyn Graph, task: &'a StoredTask) -> Waits<'a> {
    if task.status.is_finished() {
        return Box::new(iter::empty());
    }
    let inherited = lineage(graph, task).flat_map(move |ancestor| imposed_by(graph, ancestor));
    Box::new(blocker_waits(graph, task).chain(inherited).chain(child_waits(graph, task)))
}

/// The waits of an unfinished task that do not come from its ancestors.
pub(crate) fn own_waits<'a>(graph: &'a dyn Graph, task: &'a StoredTask) -> Waits<'a> {
    Box::new(blocker_waits(graph, task).chain(child_waits(graph, task)))
}

fn blocker_waits<'a>(graph: &'a dyn Graph, task: &'a StoredTask) -> impl Iterator<Item = (TaskId, Wait)> + 'a {
    task.blocked_by.iter().filter(move |id| is_unmet(graph, id)).map(|id| (id.clone(), Wait::Blocker))
}

fn child_waits<'a>(graph: &'a dyn Graph, task: &StoredTask) -> impl Iterator<Item = (TaskId, Wait)> + use<'a> {
    graph.related(Relation::UnfinishedChildren, &task.id).map(|id| (id, Wait::Child))
}

/// What an ancestor makes all its descendants wait for. A missing one could have had any blocker.
fn imposed_by(graph: &dyn Graph, id: TaskId) -> Waits<'_> {
    let Some(ancestor) = graph.get(&id) else { return Box::new(iter::once((id, Wait::Ancestor))) };
    let halted = halts_children(ancestor.task.status).then_some((id, Wait::Ancestor));
    let blockers = (0..ancestor.task.blocked_by.len()).map(move |index| ancestor.task.blocked_by[index].clone());
    Box::new(halted.into_iter().chain(blockers.filter(|id| is_unmet(graph, id)).map(|id| (id, Wait::InheritedBlocker))))
}

fn is_unmet(graph: &dyn Graph, blocker: &TaskId) -> bool {
    graph.get(blocker).is_none_or(|blocker| blocker.task.status != Status::Completed)
}

fn halts_children(status: Status) -> bool {
    matches!(status, Status::Paused | Status::Cancelled)
}

pub(crate) fn waiting_on(graph: &dyn Graph, task: &StoredTask) -> Vec<TaskId> {
    waits(graph, task).map(|(id, _)| id).unique().collect()
}

/// Sorts tasks onto shelves. It looks at each ancestor once, however many descendants it is asked about.
pub struct Shelver<'a> {
    graph: &'a dyn Graph,
    imposes_waits: HashMap<TaskId, bool>,
}

impl<'a> Shelver<'a> {
    /// For one unchanging `graph`.
    pub fn new(graph: &'a dyn Graph) -> Self {
        Self { graph, imposes_waits: HashMap::default() }
    }

    /// The shelf that `task` belongs on.
    pub fn shelf(&mut self, task: &StoredTask) -> Shelf {
        match task.status {
            Status::Pending if self.is_waiting(task) => Shelf::Blocked,
            Status::Pending if task.not_before.is_some() => Shelf::Delayed,
            Status::Pending => Shelf::Ready,
            Status::InProgress => Shelf::InProgress,
            Status::InReview => Shelf::InReview,
            Status::Paused => Shelf::Paused,
            Status::Failed => Shelf::Failed,
            Status::Completed => Shelf::Completed,
            Status::Cancelled => Shelf::Cancelled,
        }
    }

    pub(crate) fn state(&mut self, task: &StoredTask, now: Timestamp) -> State {
        state_on(self.shelf(task), task, now)
    }

    fn is_waiting(&mut self, task: &StoredTask) -> bool {
        let graph = self.graph;
        let imposes_waits = |id: &TaskId| imposed_by(graph, id.clone()).next().is_some();
        // From the last blocker back: work tends to finish in the order in which it was named.
        task.blocked_by.iter().rev().any(|id| is_unmet(graph, id))
            || child_waits(graph, task).next().is_some()
            || lineage(graph, task).any(|id| *self.imposes_waits.entry(id).or_insert_with_key(imposes_waits))
    }
}

/// The states that tasks on `shelf` can have: the one before its time comes, then the one after.
pub(crate) fn states_on(shelf: Shelf) -> &'static [State] {
    match shelf {
        Shelf::Ready => &[State::Ready],
        Shelf::Delayed => &[State::Scheduled, State::Ready],
        Shelf::Blocked => &[State::Blocked],
        Shelf::InProgress => &[State::Running, State::Reclaimable],
        Shelf::InReview => &[State::InReview],
        Shelf::Paused => &[State::Paused],
        Shelf::Failed => &[State::Failed],
        Shelf::Completed => &[State::Completed],
        Shelf::Cancelled => &[State::Cancelled],
    }
}

pub(crate) fn state_on(shelf: Shelf, task: &StoredTask, now: Timestamp) -> State {
    match shelf {
        Shelf::Delayed if task.not_before <= Some(now) => State::Ready,
        Shelf::InProgress if !task.is_held(now) => State::Reclaimable,
        _ => states_on(shelf)[0],
    }
}

pub(crate) fn state(graph: &dyn Graph, task: &StoredTask, now: Timestamp) -> State {
    Shelver::new(graph).state(task, now)
}

/// Whether a task in `state` is handed out.
pub(crate) fn is_claimable(graph: &dyn Graph, task: &StoredTask, state: State) -> bool {
    match state {
        State::Ready => true,
        State::Reclaimable => !task.is_exhausted() && !Shelver::new(graph).is_waiting(task),
        _ => false,
    }
}

/// `task` as a list shows it.
pub(crate) fn derive(graph: &dyn Graph, task: &StoredTask, now: Timestamp) -> Task {
    Task { stored: task.clone(), state: state(graph, task, now), waiting_on: waiting_on(graph, task), blocks: None }
}

/// Collects the tasks whose waits may differ after some changes: the changed tasks and their neighbourhood.
pub struct Neighbourhood<'a> {
    graph: &'a dyn Graph,
    tasks: Vec<TaskId>,
    with_descendants: HashSet<TaskId>,
}

impl<'a> Neighbourhood<'a> {
    /// Starts with no tasks. `graph` already holds the changes.
    pub fn new(graph: &'a dyn Graph) -> Self {
        Self { graph, tasks: Vec::new(), with_descendants: HashSet::default() }
    }

    /// Takes in the change of one task.
    pub fn add(&mut self, id: &TaskId, before: Option<&StoredTask>, after: Option<&StoredTask>) {
        fn differs<'t, T: PartialEq>(pair: [Option<&'t StoredTask>; 2], part: impl Fn(&'t StoredTask) -> T) -> bool {
            pair[0].map(&part) != pair[1].map(&part)
        }
        let pair = [before, after];
        self.tasks.push(id.clone());
        if differs(pair, |task| (&task.blocked_by, &task.parent, halts_children(task.status))) {
            self.add_subtree(id.clone());
        }
        if differs(pair, |task| task.status == Status::Completed) {
            self.graph.related(Relation::Dependents, id).for_each(|dependent| self.add_subtree(dependent));
        }
        if differs(pair, |task| (&task.parent, task.status.is_finished())) {
            self.tasks.extend(pair.into_iter().flatten().filter_map(|task| task.parent.clone()));
        }
    }

    pub(crate) fn add_subtree(&mut self, root: TaskId) {
        let mut stack = vec![root];
        while let Some(id) = stack.pop() {
            if self.with_descendants.insert(id.clone()) {
                stack.extend(self.graph.related(Relation::Children, &id));
                self.tasks.push(id);
            }
        }
    }

    /// Each task once. Some may no longer exist.
    pub fn into_ids(self) -> Vec<TaskId> {
        let mut seen = HashSet::default();
        self.tasks.into_iter().filter(|id| seen.insert(id.clone())).collect()
    }
}
